"""Instants and durations are whole microseconds; instants count from the Unix epoch, in UTC."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

MILLISECOND = 1_000
SECOND = 1_000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "min": MINUTE, "s": SECOND, "ms": MILLISECOND}
_TERM = r"\s*(\d{1,9}(?:\.\d+)?)\s*(min|ms|[wdhms])\s*"


def parse_duration(text: str) -> int:
    """Read `90s`, `14d` or `1h30m`."""
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError(
            f"{text!r} is not a duration: write a number and a unit, such as 500ms, 30s, 5m, 8h or 14d"
        )
    return round(sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text)))


def format_duration(duration: int) -> str:
    """Write a duration in its two largest units, such as `2d3h`."""
    terms = []
    for unit in ("d", "h", "m", "s", "ms"):
        count, duration = divmod(duration, _UNITS[unit])
        if count:
            terms.append(f"{count}{unit}")
    return "".join(terms[:2]) or "0s"


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(instant))


def format_instant(instant: int) -> str:
    """ISO 8601 in UTC, with a fraction only where there is one."""
    precision = "seconds" if instant % SECOND == 0 else "milliseconds"
    return to_datetime(instant).isoformat(timespec=precision).replace("+00:00", "Z")


def format_local(instant: int, zone: str) -> str:
    """For people, in the site's zone: `3 Mar 2025 08:00 GMT`, with seconds only where there are any."""
    local = to_datetime(instant).astimezone(ZoneInfo(zone))
    return f"{local.day} {local:%b %Y %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"
