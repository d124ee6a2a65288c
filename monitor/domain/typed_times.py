"""Times as an operator types them, by the site's clock."""

import contextlib
import re
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from monitor.domain.times import to_datetime, to_instant

_CLOCK = re.compile(r"(?:(today|tomorrow)\s+)?([01]?\d|2[0-3])[:.]([0-5]\d)")
_DATED = ("%d %b %Y %H:%M", "%d %B %Y %H:%M", "%Y-%m-%d %H:%M")


def parse_start(text: str, zone: str, now: int, duration: int) -> int | None:
    """When something that lasts so long begins; None for at once. Raises ValueError, with the remedy.

    A bare time of day is today's, or tomorrow's if today's would be over by now.
    """
    text, site = " ".join(text.split()), ZoneInfo(zone)
    if text.lower() in ("", "now"):
        return None
    if clock := _CLOCK.fullmatch(text.lower()):
        moment = datetime.combine(to_datetime(now).astimezone(site), time(int(clock[2]), int(clock[3])))
        over = to_instant(moment.replace(tzinfo=site)) + duration <= now
        moment += timedelta(days=clock[1] == "tomorrow" or (not clock[1] and over))
    else:
        moment = _dated(text)
    if not 1970 < moment.year < 9000:
        raise ValueError(f"{text!r} is too far off")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=site)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(
                f"the clocks change at {text}: give the date and the offset from UTC, as in"
                f" {moment.isoformat(timespec='minutes')}"
            )
    return to_instant(moment)


def _dated(text: str) -> datetime:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    for form in _DATED:
        with contextlib.suppress(ValueError):
            return datetime.strptime(text, form)
    raise ValueError(f"{text!r} is not a time: write now, 08:00, tomorrow 08:00 or 2025-03-03 08:00")
