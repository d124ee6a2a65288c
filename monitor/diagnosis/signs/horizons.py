"""Residuals over several spans of time: a burst shows in one row, a creeping fault in a long mean."""

from dataclasses import dataclass

import numpy as np

from monitor.diagnosis.tuning import CLIP
from monitor.domain.arrays import Floats, Ints, Singles
from monitor.domain.compiled import compiled

SINGLE, SCATTER, LEVEL = 0, 1, -1  # among the tests; the means lie between the last two
_LEVEL_CLIP = 2 * CLIP
_SCATTER_SPAN = 4
_UNTRIED = 0.5
_LEAST_SEEN = 0.3


@dataclass(frozen=True, slots=True)
class Trace:
    """Where the running means stand. Each is by probe."""

    means: Floats  # one for each test; the first is not used
    seen: Floats  # the running share of rows with a value

    @property
    def level(self) -> Floats:
        level: Floats = self.means[LEVEL] / np.maximum(self.seen, _LEAST_SEEN)
        return level


@dataclass(frozen=True, slots=True)
class Traces:
    statistic: Singles  # tests by rows by probes; 0 where there is no value
    end: Trace


def spans_for(longest: int) -> Ints:
    """In rows, for each test."""
    return np.array([1, _SCATTER_SPAN, *(4**power for power in range(1, 8) if 4**power < longest), longest])


@dataclass(frozen=True, slots=True)
class Horizons:
    """Short tests look at the change from the slow level, as far as history shows that level to persist."""

    spans: Ints
    carry: Floats  # for each probe, how far it does
    scale: Floats  # tests by probes: each statistic's usual spread

    def follow(self, z: Singles, doubt: Singles, start: Trace | None = None) -> Traces:
        end = Trace(np.zeros(self.scale.shape), np.zeros(self.carry.shape))
        if start is not None:
            end.means[:], end.seen[:] = start.means, start.seen
        statistic = np.empty((len(self.spans), *z.shape), np.float32)
        carry, scale = np.ascontiguousarray(self.carry), np.ascontiguousarray(self.scale)
        z, doubt = np.ascontiguousarray(z), np.ascontiguousarray(doubt)
        _run(z, doubt, 1.0 / self.spans, carry, scale, end.means, end.seen, statistic)
        return Traces(statistic, end)


@compiled
def _run(
    z: Singles,
    doubt: Singles,
    gain: Floats,
    carry: Floats,
    scale: Floats,
    means: Floats,
    seen: Floats,
    statistic: Singles,
) -> None:
    """One short loop for each step, so that each vectorises."""
    last, series = len(gain) - 1, z.shape[1]
    present, level, counted = np.empty(series), np.empty(series), np.empty((3, series))
    clipped, value, damped = 0, 1, 2  # what may be counted in a mean
    for row in range(len(z)):
        doubted = 0
        for each in range(series):
            known = z[row, each] == z[row, each]
            present[each], counted[value, each] = known, z[row, each] if known else np.float32(0)
        for each in range(series):
            doubted += doubt[row, each] > 0
        for each in range(series):
            level[each] = means[last, each] / max(seen[each], _LEAST_SEEN)
            seen[each] += gain[last] * (present[each] - seen[each])
        for each in range(series):
            # History has not tried the tails of an estimate that lacks its usual neighbours.
            change = (counted[value, each] - carry[each] * level[each]) * (1 - _UNTRIED * doubt[row, each])
            statistic[SINGLE, row, each] = change = change * present[each]
            counted[clipped, each] = min(max(change, -CLIP * scale[SINGLE, each]), CLIP * scale[SINGLE, each])
        rate = gain[SCATTER]
        for each in range(series):
            means[SCATTER, each] += rate * (counted[clipped, each] ** 2 - means[SCATTER, each])
            statistic[SCATTER, row, each] = np.sqrt(np.float32(means[SCATTER, each] * present[each]))
        for test in range(SCATTER + 1, last + 1):
            source, bound = (clipped, np.inf) if test < last else (value, _LEVEL_CLIP)
            rate = gain[test]
            if doubted:  # and what they would have explained may not average out
                for each in range(series):
                    usual = min(scale[test, each], 1.0) ** 2
                    counted[damped, each] = counted[source, each] * np.sqrt(
                        usual / (usual + doubt[row, each] * (1 - usual))
                    )
                source = damped
            for each in range(series):
                mean = means[test, each] + rate * (
                    min(max(counted[source, each], -bound), bound) - means[test, each]
                )
                means[test, each], statistic[test, row, each] = mean, mean * present[each]
