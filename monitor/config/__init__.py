"""The config file and the meters table."""

from monitor.config.meters import read_meters
from monitor.config.schema import Config
from monitor.config.site import Site, load_config

__all__ = ["Config", "Site", "load_config", "read_meters"]
