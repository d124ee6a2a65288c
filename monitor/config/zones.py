"""Time zones, as people name them, and the places whose public holidays a site keeps."""

import zoneinfo
from importlib.resources import files

from monitor.tables.names import closest, suggest

NO_HOLIDAYS = "none"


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


def country_of(zone: str) -> str:
    """The code of the zone's country; empty if it has none, or its public holidays are not known."""
    lines = files("tzdata").joinpath("zoneinfo/zone.tab").read_text(encoding="utf-8").splitlines()
    cells = (line.split("\t") for line in lines if not line.startswith("#"))
    if country := next((each[0] for each in cells if each[2] == zone), ""):
        from holidays.registry import COUNTRIES  # slow to import

        return country if any(country in codes for codes in COUNTRIES.values()) else ""
    return ""


def check_holidays(place: str) -> str:
    from holidays import country_holidays

    if place.lower() == NO_HOLIDAYS:
        return NO_HOLIDAYS
    country, _, region = place.upper().partition("-")
    try:
        regions = country_holidays(country).subdivisions
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"no holidays are known for {country!r}: give a code such as IT or GB-SCT, or none"
        ) from None
    if region and region not in regions:
        raise ValueError(f"{country} has no region {region!r}: {suggest(region, regions)}")
    return place.upper()


def holidays_for(stated: str | None, zone: str) -> str:
    return "" if stated == NO_HOLIDAYS else stated or country_of(zone)
