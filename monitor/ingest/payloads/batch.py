"""What every format does with a value once it has found it: the rules of time, quality and number."""

from datetime import datetime
from math import isfinite, nan
from typing import Any
from zoneinfo import ZoneInfo

from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MILLISECOND, SECOND, to_instant
from monitor.ingest.inbox import now
from monitor.ingest.source import Feed, Reason, Sample

_FIRST_MILLISECONDS = 10**11  # 1973 in milliseconds, and the year 5138 in seconds
_BOOLEANS = {"true": 1.0, "false": 0.0}


class Batch:
    """The samples found since the last delivery, and the message that is being read."""

    def __init__(self, feed: Feed, settings: Settings) -> None:
        self.samples: list[Sample] = []
        self.replies: list[tuple[str, bytes]] = []  # to publish
        self.topic = ""
        self.aged = False  # the broker has held this message for an unknown time
        self.played = settings.clock is Clock.DATA
        self._feed, self._zone = feed, ZoneInfo(settings.timezone)
        self._last_stamp: object = None  # readings in a row often share one
        self._last_instant = 0

    def reject(self, reason: Reason, detail: object) -> None:
        self._feed.reject(reason, self.topic, detail)

    def add(self, meter: int, value: object, stamp: object, fault: Reason | None = None) -> None:
        """Take a value and its stamp as a payload wrote them. With a `fault`, the meter has no value."""
        if stamp is None:
            self.add_at(meter, value, None, fault)
            return
        if stamp != self._last_stamp or stamp is True or stamp is False:
            try:
                self._last_instant, self._last_stamp = self._instant(stamp), stamp
            except (ValueError, OverflowError):
                self.add_at(meter, stamp, None, Reason.BAD_TIMESTAMP)
                return
        if type(value) is float and fault is None and isfinite(value):
            self.samples.append((meter, self._last_instant, value))
        else:
            self.add_at(meter, value, self._last_instant, fault)

    def add_at(self, meter: int, value: object, time: int | None, fault: Reason | None = None) -> None:
        if type(value) is float and time is not None and fault is None and isfinite(value):
            self.samples.append((meter, time, value))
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
        self.samples.append((meter, time, number))

    def _instant(self, stamp: object) -> int:
        if isinstance(stamp, str):
            if not stamp.replace(".", "", 1).isdecimal():
                return self._from_calendar(datetime.fromisoformat(stamp))
            stamp = float(stamp)
        if isinstance(stamp, bool) or not isinstance(stamp, int | float):
            raise ValueError(stamp)
        if not 0 <= stamp < 1000 * _FIRST_MILLISECONDS:
            raise ValueError(stamp)
        return round(stamp * (SECOND if stamp < _FIRST_MILLISECONDS else MILLISECOND))

    def _from_calendar(self, moment: datetime) -> int:
        if moment.tzinfo:
            return to_instant(moment)
        # An autumn hour comes twice. Take the second once the clock, or the data's, is near or past it.
        first, second = (to_instant(moment.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        clock = self._last_instant if self.played else now()
        return second if first < second and clock - first >= (second - first) / 2 else first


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
