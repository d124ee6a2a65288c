"""The config file and the meters table."""

import importlib
from typing import TYPE_CHECKING

from monitor.config.meters import read_meters

if TYPE_CHECKING:
    from monitor.config.schema import Config
    from monitor.config.site import Site, load_config
else:

    def __getattr__(name: str) -> object:
        """A replay may have no config, and is then spared the time that pydantic takes to load."""
        if name not in __all__:
            raise AttributeError(name)
        return getattr(importlib.import_module("monitor.config.site"), name)


__all__ = ["Config", "Site", "load_config", "read_meters"]
