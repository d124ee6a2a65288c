"""Residuals over several spans of time: a burst shows in one row, a creeping fault in a long mean."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats, Ints
from monitor.domain.compiled import compiled

CLIP = 5.0  # so that one wild row cannot pass for a lasting change
SINGLE, SCATTER, LEVEL = 0, 1, -1  # among the tests; the means lie between the last two
_LEVEL_CLIP = 12.0
_SCATTER_SPAN = 4
_UNTRIED = 0.5
_LEAST_SEEN = 0.3

Singles = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Trace:
    """Where the running means stand. Each is views by meters."""

    means: Floats  # one for each test; the first is not used
    seen: Floats  # the running share of rows with a value

    @property
    def level(self) -> Floats:
        level: Floats = self.means[LEVEL] / np.maximum(self.seen, _LEAST_SEEN)
        return level


@dataclass(frozen=True, slots=True)
class Traces:
    statistic: Singles  # rows by tests by views by meters; 0 where there is no value
    end: Trace
    again: Callable[[int], "Traces"]  # over only so many rows

    def at(self, row: int) -> Trace:
        return self.end if row in (-1, len(self.statistic) - 1) else self.again(row + 1).end


def spans_for(longest: int) -> Ints:
    """In rows, for each test."""
    return np.array([1, _SCATTER_SPAN, *(4**power for power in range(1, 8) if 4**power < longest), longest])


@dataclass(frozen=True, slots=True)
class Horizons:
    """Short tests look at the change from the slow level, as far as history shows that level to persist."""

    spans: Ints
    carry: Floats  # views by meters: how far it does
    scale: Floats  # tests by views by meters: each statistic's usual spread

    def follow(
        self, z: Floats, doubt: Floats, start: Trace | None = None, reference: Floats | None = None
    ) -> Traces:
        """With `reference`, changes are taken from that level throughout."""
        return self._follow(z, doubt, start, reference, len(z))

    def _follow(
        self, z: Floats, doubt: Floats, start: Trace | None, reference: Floats | None, rows: int
    ) -> Traces:
        tests, series = len(self.spans), self.carry.size
        end = Trace(np.zeros(self.scale.shape), np.zeros(self.carry.shape))
        if start is not None:
            end.means[:], end.seen[:] = start.means, start.seen
        statistic = np.empty((rows, *self.scale.shape), np.float32)
        _run(
            np.ascontiguousarray(z[:rows]).reshape(rows, series),
            np.ascontiguousarray(doubt[:rows]).reshape(rows, series),
            1.0 / self.spans,
            self.carry.flatten(),
            self.scale.reshape(tests, series).copy(),
            np.empty(0) if reference is None else reference.flatten(),
            end.means.reshape(tests, series),
            end.seen.reshape(series),
            statistic.reshape(rows, tests, series),
        )
        return Traces(statistic, end, partial(self._follow, z, doubt, start, reference))


@compiled
def _run(
    z: Floats,
    doubt: Floats,
    gain: Floats,
    carry: Floats,
    scale: Floats,
    reference: Floats,
    means: Floats,
    seen: Floats,
    statistic: Singles,
) -> None:
    last = len(gain) - 1
    for row in range(z.shape[0]):
        for each in range(z.shape[1]):
            present, unsure = not np.isnan(z[row, each]), doubt[row, each]
            level = reference[each] if len(reference) else means[last, each] / max(seen[each], _LEAST_SEEN)
            value = z[row, each] if present else 0.0
            # History has not tried the tails of an estimate that lacks its usual neighbours.
            change = (value - carry[each] * level) * (1 - _UNTRIED * unsure) * present
            clipped = min(max(change, -CLIP * scale[SINGLE, each]), CLIP * scale[SINGLE, each])
            seen[each] += gain[last] * (present - seen[each])
            means[SCATTER, each] += gain[SCATTER] * (clipped * clipped - means[SCATTER, each])
            statistic[row, SINGLE, each] = change
            statistic[row, SCATTER, each] = np.sqrt(means[SCATTER, each]) * present
            for test in range(SCATTER + 1, last + 1):
                counted = clipped if test < last else value
                if unsure > 0:  # and what they would have explained may not average out
                    counted /= np.sqrt(1 + unsure * (1 / min(scale[test, each], 1.0) ** 2 - 1))
                if test == last:
                    counted = min(max(counted, -_LEVEL_CLIP), _LEVEL_CLIP)
                means[test, each] += gain[test] * (counted - means[test, each])
                statistic[row, test, each] = means[test, each] * present
