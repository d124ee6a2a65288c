"""The days on which customers may not keep to the site's calendar and clocks."""

from dataclasses import dataclass
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.calendar import Calendar
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND, to_datetime

_ADJUSTING = 3  # days, for which people and their timers may keep the old time
_MUDDLED = 2 * HOUR  # either side of a change of the clocks
_SUNDAY = 3  # days after the epoch
_calendar = cache(Calendar)


@dataclass(frozen=True, slots=True)
class Clocks:
    zone: str = "UTC"
    holidays: str = ""

    def others(self, time: Ints, local: Ints) -> list[Ints]:
        """Other local times whose demand these rows may have. On an ordinary day there are none.

        A holiday may be like a Sunday. After the clocks have changed, customers may keep the old time,
        and a logger that does so makes them seem an hour out the other way.
        """
        others = [
            local + way * shift * ((time >= at) & (time < at + _ADJUSTING * DAY))
            for at, shift in self._changes(time)
            for way in (1, -1)
        ]
        if self.holidays:
            day, calendar = local // DAY, _calendar(self.holidays)
            if free := [each for each in set(day.tolist()) if calendar.is_holiday(each)]:
                others.append(local + (_SUNDAY - day) % 7 * DAY * np.isin(day, free))
        return [each for each in others if (each != local).any()]

    def muddled(self, time: Ints) -> Bools:
        """Loggers and historians change their clocks at different moments, and so double or split an hour."""
        near = np.zeros(len(time), bool)
        for at, _ in self._changes(time):
            near |= np.abs(time - at) < _MUDDLED
        return near

    def _changes(self, time: Ints) -> set[tuple[int, int]]:
        days = () if self.zone == "UTC" else set((time // DAY).tolist())
        return {change for day in days if (change := _change_near(self.zone, day))}


@lru_cache(4096)
def _change_near(zone: str, day: int) -> tuple[int, int] | None:
    """When the clocks change, and how far ahead the old time is, if that bears on this day."""

    def offset(time: int) -> int:
        ahead = to_datetime(time).astimezone(ZoneInfo(zone)).utcoffset()
        return int(ahead.total_seconds()) * SECOND if ahead else 0

    first, last = (day - _ADJUSTING) * DAY, (day + 1) * DAY + _MUDDLED
    if (old := offset(first)) == (new := offset(last)):
        return None
    return next(at for at in range(first, last + 1, 30 * MINUTE) if offset(at) != old), old - new
