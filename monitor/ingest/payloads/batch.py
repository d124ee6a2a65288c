"""What every format does with a value once it has found it: the rules of time, quality and number."""

from collections.abc import Sequence
from datetime import datetime
from itertools import compress
from math import isfinite, nan
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MILLISECOND, SECOND, to_instant
from monitor.ingest.inbox import now
from monitor.ingest.source import Feed, Reason

MANY = 8  # values in a message, from which it pays to take them together
_FIRST_MILLISECONDS = 10**11  # 1973 in milliseconds, and the year 5138 in seconds
_BOOLEANS = {"true": 1.0, "false": 0.0}

Faults = Sequence[Reason | None] | None  # one a value, or None if no value has any


class Columns:
    """Samples, as lists that become arrays cheaply."""

    def __init__(self) -> None:
        self.meter: list[int] = []
        self.time: list[int] = []
        self.value: list[float] = []

    def __len__(self) -> int:
        return len(self.meter)

    def append(self, meter: int, time: int, value: float) -> None:
        self.meter.append(meter)
        self.time.append(time)
        self.value.append(value)

    def pop(self) -> tuple[int, int, float]:
        return self.meter.pop(), self.time.pop(), self.value.pop()

    def arrays(self) -> tuple[Ints, Ints, Floats]:
        count = len(self)
        return (
            np.fromiter(self.meter, np.int64, count),
            np.fromiter(self.time, np.int64, count),
            np.fromiter(self.value, np.float64, count),
        )


class Batch:
    """The samples found since the last delivery, and the message that is being read."""

    def __init__(self, feed: Feed, settings: Settings) -> None:
        self.samples = Columns()
        self.replies: list[tuple[str, bytes]] = []  # to publish
        self.topic = ""
        self.aged = False  # the broker has held this message for an unknown time
        self.played = settings.clock is Clock.DATA
        self._feed, self._zone = feed, ZoneInfo(settings.timezone)
        self._last_stamp: object = nan  # readings in a row often share one
        self._last_instant = 0

    def reject(self, reason: Reason, detail: object) -> None:
        self._feed.reject(reason, self.topic, detail)

    def deliver(self) -> None:
        if self.samples:
            self._feed.put(*self.samples.arrays())
            self.samples = Columns()

    def add_all(self, meters: list[Any], values: list[Any], stamps: list[Any], faults: Faults = None) -> None:
        """As `add_each`, but sooner where there are many."""
        if len(meters) >= MANY and (times := self._instants(stamps)):
            self.add_all_at(meters, values, times, faults)
        else:
            self.add_each(meters, values, stamps, faults)

    def add_each(
        self, meters: list[Any], values: list[Any], stamps: list[Any], faults: Faults = None
    ) -> None:
        """`add` for each value whose meter is not None."""
        for meter, value, stamp, fault in zip(
            meters, values, stamps, faults or [None] * len(meters), strict=True
        ):
            if meter is not None:
                self.add(meter, value, stamp, fault)

    def add_all_at(
        self, meters: list[Any], values: list[Any], times: list[int], faults: Faults = None
    ) -> None:
        """`add_at` for each value whose meter is not None."""
        if None in meters:
            wanted = [meter is not None for meter in meters]
            meters, values, times = (list(compress(column, wanted)) for column in (meters, values, times))
            faults = faults and list(compress(faults, wanted))
        if not (faults and any(faults)) and _are_numbers(values):
            self.samples.meter += meters
            self.samples.time += times
            self.samples.value += values
            return
        for meter, value, time, fault in zip(
            meters, values, times, faults or [None] * len(meters), strict=True
        ):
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
        if time is None and self.aged:
            self.reject(Reason.RETAINED, "the broker kept this message, and it has no timestamp")
            return
        number, fault = (nan, fault) if fault else _number(value)
        if fault:
            self.reject(fault, value)
        if time is None:
            if fault and self.played:  # our clock is no guide to the data's
                return
            time = now()
            self._feed.unstamped += 1
        self.samples.append(meter, time, number)

    def _instants(self, stamps: list[Any]) -> list[int] | None:
        """None unless they are all the same, or all whole numbers in one unit."""
        try:
            if stamps.count(stamps[0]) == len(stamps):
                return [self._instant(stamps[0])] * len(stamps)
            if type(sum(stamps)) is int and (unit := _unit(min(stamps))) == _unit(max(stamps)):
                return [stamp * unit for stamp in stamps]
        except (ValueError, TypeError, OverflowError):
            pass
        return None

    def _instant(self, stamp: Any) -> int:
        if stamp != self._last_stamp or stamp is True or stamp is False:
            if isinstance(stamp, str) and not stamp.replace(".", "", 1).isdecimal():
                self._last_instant = self._from_calendar(datetime.fromisoformat(stamp))
            else:
                number = float(stamp) if isinstance(stamp, str) else stamp
                self._last_instant = round(_unit(number) * number)
            self._last_stamp = stamp
        return self._last_instant

    def _from_calendar(self, moment: datetime) -> int:
        if moment.tzinfo:
            return to_instant(moment)
        # An autumn hour comes twice. Take the second once the clock, or the data's, is near or past it.
        first, second = (to_instant(moment.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        clock = self._last_instant if self.played else now()
        return second if first < second and clock - first >= (second - first) / 2 else first


def _unit(stamp: Any) -> int:
    """Of a stamp that counts from the epoch."""
    if type(stamp) not in (int, float) or not 0 <= stamp < 1000 * _FIRST_MILLISECONDS:
        raise ValueError(stamp)
    return SECOND if stamp < _FIRST_MILLISECONDS else MILLISECOND


def _are_numbers(values: list[Any]) -> bool:
    try:
        return isfinite(sum(values, 0.0))
    except (TypeError, OverflowError):
        return False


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
