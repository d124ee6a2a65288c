"""A totaliser's count becomes a flow."""

import math
from dataclasses import dataclass
from typing import Self

from monitor.domain.times import SECOND

_PLAUSIBLE = 20  # times the highest recent flow
_FORGETTING = 0.999
_OUTAGE = 4  # times the usual interval


@dataclass(slots=True)
class Totaliser:
    """Tells a wrap from a glitch or a replacement. Where it cannot yet tell, the flow is unknown."""

    good_time: float = math.nan  # of the last count that was believed; microseconds fit a float exactly
    good_count: float = math.nan
    last_time: float = math.nan
    last_count: float = math.nan
    last_rate: float = math.nan  # between the last two counts, believed or not
    peak: float = 0.0
    interval: float = math.inf

    def save(self) -> tuple[float, ...]:
        good, last = (self.good_time, self.good_count), (self.last_time, self.last_count, self.last_rate)
        return *good, *last, self.peak, self.interval

    @classmethod
    def restore(cls, saved: list[float]) -> Self:
        totaliser = cls()
        totaliser.good_time, totaliser.good_count, totaliser.last_time, totaliser.last_count = saved[:4]
        totaliser.last_rate, totaliser.peak, totaliser.interval = saved[4:]
        return totaliser

    def rate(self, time: int, count: float) -> float:
        """The mean counts a second since the last good count."""
        if math.isnan(count) or time == self.last_time:
            return math.nan
        since_good = _rate(self.good_time, self.good_count, time, count)
        since_last = _rate(self.last_time, self.last_count, time, count)
        if self._plausible(since_good, self.good_count):
            rate, elapsed = since_good, time - self.good_time
        elif self._plausible(since_last, self.last_count) or _agree(since_last, self.last_rate):
            rate, elapsed = since_last, time - self.last_time  # a new meter, or a new regime
        else:
            rate = elapsed = math.nan
        if not math.isnan(rate) or math.isnan(self.good_time):
            self.good_time, self.good_count = time, count
        self.last_time, self.last_count, self.last_rate = time, count, since_last
        if math.isnan(rate):
            return rate
        self.peak = max(self.peak * _FORGETTING, abs(rate))
        usual = self.interval
        self.interval = elapsed if math.isinf(usual) else usual + (min(elapsed, _OUTAGE * usual) - usual) / 4
        return rate if elapsed <= _OUTAGE * usual else math.nan  # a whole outage's mean belongs to no one row

    def _plausible(self, rate: float, from_count: float) -> bool:
        if self.peak:
            return 0 <= rate <= _PLAUSIBLE * self.peak
        return rate == 0 or (rate > 0 and from_count != 0)  # with nothing to go by, a zero may be a glitch


def _agree(rate: float, earlier: float) -> bool:
    return rate * earlier > 0 and 1 / 3 < rate / earlier < 3


def _rate(then: float, previous: float, time: int, count: float) -> float:
    if not time > then:
        return math.nan
    passed = count - previous
    if passed < 0 and count > 0 and previous > 0:  # an exact zero is more likely a glitch than a wrap
        tops = sorted((10 ** (math.floor(math.log10(previous)) + 1), 2**16, 2**31, 2**32))
        passed += next((top for top in tops if previous < top and top + passed < 0.05 * top), 0)
    return passed * SECOND / (time - then)
