"""Residuals over several spans of time: a burst shows in one row, a creeping fault in a long mean."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from monitor.domain.arrays import Floats, Ints

CLIP = 5.0  # so that one wild row cannot pass for a lasting change
_LEVEL_CLIP = 12.0
_SCATTER_SPAN = 4
_UNTRIED = 0.5
_LEAST_SEEN = 0.3
SINGLE, SCATTER, LEVEL = 0, 1, -1  # among the tests; the means lie between the last two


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
    statistic: Floats  # rows by tests by views by meters
    means: Floats
    seen: Floats

    def at(self, row: int) -> Trace:
        return Trace(self.means[row].copy(), self.seen[row].copy())


def spans_for(longest: int) -> Ints:
    """In rows, for each test."""
    return np.array([1, _SCATTER_SPAN, *(4**power for power in range(1, 8) if 4**power < longest), longest])


def running_mean(values: Floats, span: float, start: Floats | float = 0.0) -> Floats:
    keep = 1 - 1 / span
    if len(values) == 1:
        return keep * start + values / span
    before = np.broadcast_to(keep * start, values.shape[1:])[None]
    return np.asarray(lfilter([1 / span], [1, -keep], values, axis=0, zi=before)[0])


def slow_level(z: Floats, span: float, start: Trace | None = None) -> tuple[Floats, Floats, Floats]:
    """The slow mean, the share of rows in it, and the level as it stood before each row."""
    present = ~np.isnan(z)
    bounded = np.where(present, np.clip(z, -_LEVEL_CLIP, _LEVEL_CLIP), 0.0)
    total = running_mean(bounded, span, 0.0 if start is None else start.means[LEVEL])
    seen = running_mean(present.astype(float), span, 0.0 if start is None else start.seen)
    first = np.zeros(z.shape[1:]) if start is None else start.level
    return total, seen, np.concatenate([first[None], total[:-1] / np.maximum(seen[:-1], _LEAST_SEEN)])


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
        before = np.zeros(self.scale.shape) if start is None else start.means
        missing, doubtful = np.isnan(z), doubt.any()
        means = np.empty((len(z), *self.scale.shape))
        # What a missing neighbour would have explained may not average out, so it counts for less in a mean.
        discount = (1 + doubt[:, None] * (np.minimum(self.scale, 1) ** -2 - 1)) ** -0.5 if doubtful else None
        slow = z if discount is None else z * discount[:, LEVEL]
        means[:, LEVEL], seen, level = slow_level(slow, self.spans[LEVEL], start)
        change = np.where(missing, 0.0, z - self.carry * (level if reference is None else reference))
        if doubtful:  # nor has history tried its tails
            change *= 1 - _UNTRIED * doubt
        clipped = np.clip(change, -CLIP * self.scale[SINGLE], CLIP * self.scale[SINGLE])
        means[:, SINGLE] = change
        means[:, SCATTER] = running_mean(clipped**2, self.spans[SCATTER], before[SCATTER])
        for test in range(SCATTER + 1, len(self.spans) - 1):
            counted = clipped if discount is None else clipped * discount[:, test]
            means[:, test] = running_mean(counted, self.spans[test], before[test])
        statistic = means * ~missing[:, None]
        statistic[:, SCATTER] = np.sqrt(statistic[:, SCATTER])
        return Traces(statistic, means, seen)
