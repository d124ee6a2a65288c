"""A totaliser's count becomes a flow."""

import math

from monitor.domain.times import SECOND

_PLAUSIBLE = 20  # times the highest recent flow
_FORGETTING = 0.999


class Totaliser:
    """Tells a wrap from a glitch or a replacement. Where it cannot yet tell, the flow is unknown."""

    def __init__(self, to_si: float) -> None:
        self._to_si = to_si
        self._good: tuple[int, float] | None = None
        self._doubted: tuple[int, float] | None = None
        self._peak = 0.0  # counts a second

    def flow(self, time: int, count: float) -> float:
        """The mean flow in m³/s since the last good count, which is in the meter's own unit."""
        if math.isnan(count):
            return math.nan
        rate = self._rate(self._good, time, count)
        if math.isnan(rate):  # two counts that agree with each other are a new meter, or a new regime
            rate = self._rate(self._doubted, time, count, trusting=True)
        if math.isnan(rate) and self._good is not None:
            self._doubted = (time, count)
            return math.nan
        self._good, self._doubted = (time, count), None
        self._peak = max(self._peak * _FORGETTING, 0.0 if math.isnan(rate) else rate)
        return rate * self._to_si

    def _rate(
        self, earlier: tuple[int, float] | None, time: int, count: float, trusting: bool = False
    ) -> float:
        if earlier is None or time <= earlier[0]:
            return math.nan
        then, previous = earlier
        passed = count - previous
        if passed < 0:
            passed = _wrapped(previous, count)
        rate = passed * SECOND / (time - then)
        return rate if trusting or not self._peak or rate <= _PLAUSIBLE * self._peak else math.nan


def _wrapped(previous: float, count: float) -> float:
    """What passed if a dial or register near its top rolled over. An exact zero is more likely a glitch."""
    if previous > 0 and count > 0:
        for top in sorted((10 ** math.ceil(math.log10(previous + 1e-9)), 2**16, 2**31, 2**32)):
            if previous < top and top - previous + count < 0.05 * top:
                return float(top - previous + count)
    return math.nan
