"""What every format does with a value once it has found it: the rules of time, quality and number."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import compress, repeat
from math import isfinite, nan
from typing import Any
from zoneinfo import ZoneInfo

from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MILLISECOND, SECOND, to_instant
from monitor.ingest.inbox import now
from monitor.ingest.payloads.columns import Columns, Times
from monitor.ingest.payloads.latest import Latest
from monitor.ingest.source import Feed, Reason

MANY = 8  # values in a message, from which it pays to take them together
_FIRST_MILLISECONDS = 10**11  # 1973 in milliseconds, and the year 5138 in seconds
_LONGEST_STAMP = 100  # characters
_BOOLEANS = {"true": 1.0, "false": 0.0}

Faults = Sequence[Reason | None] | None  # one a value, or None if no value has any


class Batch:
    """The samples found since the last delivery, and the message that is being read."""

    def __init__(self, feed: Feed, settings: Settings, latest: Latest | None = None) -> None:
        self.samples = Columns()
        self.replies: list[tuple[str, bytes]] = []  # to publish
        self.topic = ""
        self.aged = False  # the broker has held this message for an unknown time
        self.queued = False  # and did so for us, so that it is not one that we may have had
        self.played = settings.clock is Clock.DATA
        self._feed, self._zone = feed, ZoneInfo(settings.timezone)
        self._latest, self._noted = latest, 0  # and how many of the samples it has
        self._last_stamp: object = nan  # readings in a row often share one
        self._last_instant = 0

    def reject(self, reason: Reason, detail: object) -> None:
        self._feed.reject(reason, self.topic, detail)

    def deliver(self) -> None:
        if self.samples:
            self._note()
            self._feed.put(*self.samples.arrays())
            self.samples, self._noted = Columns(), 0

    def withdraw(self, meters: Collection[int], unless: float = nan, on_change: bool = False) -> None:
        """We could not use what these meters last said, so what they said before must not stand for it."""
        if self._latest is None or self.played:
            return
        self._note()
        for meter in self._latest.at_odds(
            self._latest.on_change & set(meters) if on_change else meters, unless
        ):
            # Our own clock could outdate a good value that is still on its way.
            self.samples.append(meter, int(self._latest.time[meter]) + 1, nan)

    def _note(self) -> None:
        if self._latest and self._noted < len(self.samples):
            (meter, time, value), new = self.samples.arrays(), slice(self._noted, None)
            self._latest.note(meter[new], time[new], value[new])
            self._noted = len(self.samples)

    def add_all(self, meters: list[Any], values: list[Any], stamps: list[Any], faults: Faults = None) -> None:
        """As `add_each`, but sooner where there are many."""
        if len(meters) >= MANY and (times := self._instants(stamps)) is not None:
            self.add_all_at(meters, values, times, faults)
        else:
            self.add_each(meters, values, stamps, faults)

    def add_each(
        self, meters: list[Any], values: list[Any], stamps: list[Any], faults: Faults = None
    ) -> None:
        """`add` for each value whose meter is not None."""
        for at, meter in enumerate(meters):
            if meter is not None:
                self.add(meter, values[at], stamps[at], faults[at] if faults else None)

    def add_all_at(self, meters: list[Any], values: list[Any], times: Times, faults: Faults = None) -> None:
        """`add_at` for each value whose meter is not None."""
        if not (faults and any(faults)) and self.samples.extend(meters, times, values):
            return
        each = repeat(times) if isinstance(times, int) else times
        if None in meters:
            wanted = [meter is not None for meter in meters]
            meters, values, times = (list(compress(column, wanted)) for column in (meters, values, each))
            self.add_all_at(meters, values, times, faults and list(compress(faults, wanted)))
            return
        for meter, value, time, fault in zip(meters, values, each, faults or repeat(None), strict=False):
            self.add_at(meter, value, time, fault)

    def add(self, meter: int, value: object, stamp: object, fault: Reason | None = None) -> None:
        """Take a value and its stamp as a payload wrote them. With a `fault`, the meter has no value."""
        try:
            time = None if stamp is None else self._instant(stamp)
        except (ValueError, OverflowError):
            value, time, fault = stamp, None, Reason.BAD_TIMESTAMP
        self.add_at(meter, value, time, fault)

    def add_at(self, meter: int, value: object, time: int | None, fault: Reason | None = None) -> None:
        if type(value) is float and time is not None and fault is None and isfinite(value):
            self.samples.append(meter, time, value)
            return
        number, fault = (nan, fault) if fault else _number(value)
        if time is None and self.aged:
            reason = Reason.UNDATED if self.queued else Reason.RETAINED
            self.reject(reason, "the broker kept this message, and it has no timestamp")
            self.withdraw([meter], unless=number)
            return
        if fault:
            self.reject(fault, value)
        if time is None:
            if fault and self.played:  # our clock is no guide to the data's
                return
            time = now()
            self._feed.unstamped += 1
        self.samples.append(meter, time, number)

    def _instants(self, stamps: list[Any]) -> Times | None:
        """None if any is missing or unreadable."""
        before = self._last_stamp, self._last_instant
        try:
            if stamps.count(first := stamps[0]) == len(stamps):
                return self._instant(first)
            if (
                type(first) is int
                and type(sum(stamps)) is int
                and (unit := _unit(min(stamps))) == _unit(max(stamps))
            ):
                return [stamp * unit for stamp in stamps]
            return list(map(self._instant, stamps))
        except (ValueError, TypeError, OverflowError):
            self._last_stamp, self._last_instant = before
            return None

    def _instant(self, stamp: Any) -> int:
        if stamp != self._last_stamp or stamp is True or stamp is False:
            read = _from_text(stamp) if type(stamp) is str else round(_unit(stamp) * stamp)
            self._last_instant = read if isinstance(read, int) else self._from_local(read)
            self._last_stamp = stamp
        return self._last_instant

    def _from_local(self, moment: datetime) -> int:
        # An autumn hour comes twice. Take the second once the clock, or the data's, is near or past it.
        first, second = (to_instant(moment.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        clock = self._last_instant if self.played else now()
        return second if first < second and clock - first >= (second - first) / 2 else first


def _unit(stamp: Any) -> int:
    """Of a stamp that counts from the epoch."""
    if type(stamp) not in (int, float) or not 0 <= stamp < 1000 * _FIRST_MILLISECONDS:
        raise ValueError(stamp)
    return SECOND if stamp < _FIRST_MILLISECONDS else MILLISECOND


@lru_cache(256)  # a message's values are of a few scans
def _from_text(stamp: str) -> int | datetime:
    """An instant, or a local time."""
    if len(stamp) > _LONGEST_STAMP:
        raise ValueError(stamp)
    if stamp.replace(".", "", 1).isdecimal():
        return round(_unit(number := float(stamp)) * number)
    moment = datetime.fromisoformat(stamp)
    return to_instant(moment) if moment.tzinfo else moment


def _number(value: Any) -> tuple[float, Reason | None]:
    if value is None:
        return nan, Reason.NOT_A_NUMBER
    if isinstance(value, str):
        value = _BOOLEANS.get(value.strip().lower(), value)
    try:
        number = float(value)
    except (ValueError, TypeError, OverflowError):
        return nan, Reason.MALFORMED
    return (number, None) if isfinite(number) else (nan, Reason.NOT_A_NUMBER)
