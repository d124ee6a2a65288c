"""Time zones, as people name them."""

import zoneinfo

from monitor.tables.names import closest


def check_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        zones = sorted(zoneinfo.available_timezones())
        by_city = {zone.rpartition("/")[2]: zone for zone in zones} | {zone: zone for zone in zones}
        match = closest(name, by_city, 0.8)
        remedy = f"did you mean {by_city[match]!r}?" if match else "use a name such as Europe/London or UTC"
        raise ValueError(f"unknown time zone {name!r}: {remedy}") from None
    return name
