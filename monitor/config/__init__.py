"""The config file and the meters table."""

from typing import TYPE_CHECKING

from monitor.tables.lazy import lazy_names

if TYPE_CHECKING:
    from monitor.config.meters import read_meters
    from monitor.config.reading import read_config
    from monitor.config.schema import Config
    from monitor.config.site import Site, load_config
else:
    __getattr__ = lazy_names(
        __name__,
        Config="schema",
        Site="site",
        load_config="site",
        read_config="reading",
        read_meters="meters",
    )

__all__ = ["Config", "Site", "load_config", "read_config", "read_meters"]
