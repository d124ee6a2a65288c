"""A sudden fall of several pressures together. No one meter's test sees it: each agrees with the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.diagnosis.tuning import CLIP
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled

AFTER, BEFORE = 3, 8  # rows, whose means are compared
SEVERAL = 3
_DOWN = -0.5  # of the fall that matters: a meter is at least so far down, whatever the others did


@dataclass(frozen=True, slots=True)
class Falls:
    meters: Ints
    covariance: Floats  # of their steps
    least: Floats  # the fall that matters, at each

    @classmethod
    def learn(cls, departures: Floats, states: Bools, follows: Bools, watched: Bools, least: Floats) -> Self:
        """`departures` are rows by meters: how far each is from its routine."""
        meters = np.flatnonzero(watched & (watched.sum() >= SEVERAL))
        steps = _steps(departures.take(meters, axis=1), states, follows)
        steps = steps[np.isfinite(steps).all(axis=1)]
        if len(steps) < 4 * len(meters) or not len(meters):
            return cls(meters[:0], np.empty((0, 0)), least[:0])
        bound = CLIP * np.abs(steps).mean(axis=0)
        steps = steps.clip(-bound, bound)
        return cls(meters, steps.T @ steps / len(steps) + np.diag((least[meters] / 10) ** 2), least[meters])

    def steps(self, departures: Floats, states: Bools, follows: Bools) -> Floats:
        return _steps(departures.take(self.meters, axis=1), states, follows)

    def that_matter(self, steps: Floats) -> Ints:
        """The rows in which several meters fall far enough."""
        steps = steps / self.least
        if not len(rows := np.flatnonzero((steps < _DOWN).sum(axis=1) >= SEVERAL)):
            return rows
        # Where all have been rising, a fall is measured from the two that rose most.
        risen = np.sort(np.fmax(steps[rows], 0), axis=1)[:, -2:-1]
        return rows.compress((steps[rows] < np.minimum(risen - 1, _DOWN)).sum(axis=1) >= SEVERAL)

    def z(self, steps: Floats) -> Floats:
        """Each row's step along the falls that it shows, less the one meter that explains the most of it."""
        z = np.full(len(steps), np.nan)
        present = np.isfinite(steps)
        usable = np.flatnonzero(present.sum(axis=1) >= SEVERAL)
        patterns = np.packbits(present[usable], axis=1)
        for rows in np.split(usable, np.flatnonzero((patterns[1:] != patterns[:-1]).any(axis=1)) + 1):
            if len(rows):
                seen = present[rows[0]]
                z[rows] = _along_the_falls(
                    steps[rows][:, seen], np.linalg.inv(self.covariance[seen][:, seen])
                )
        return z


def _along_the_falls(steps: Floats, precision: Floats) -> Floats:
    falls, own, row = np.minimum(steps, 0), precision.diagonal(), np.arange(len(steps))
    pull, felt = steps @ precision, falls @ precision
    worst = (pull**2 / own).argmax(axis=1)
    along = (falls * pull).sum(axis=1) - felt[row, worst] * pull[row, worst] / own[worst]
    length = (falls * felt).sum(axis=1) - felt[row, worst] ** 2 / own[worst]
    z: Floats = along / np.sqrt(np.abs(length) + 1e-6)
    return z


@compiled
def _steps(departures: Floats, states: Bools, follows: Bools) -> Floats:
    """At each row, the mean of the latest rows less that of those before.

    NaN where either has no value, over a gap, and where a pump has started or stopped.
    """
    rows, meters = departures.shape
    steps, unbroken = np.full((rows, meters), np.nan), 0
    sums, counts = np.empty((2, meters)), np.empty((2, meters))
    for row in range(1, rows):
        unbroken = (unbroken + 1) * follows[row]
        for switch in range(states.shape[1]):
            unbroken *= states[row, switch] == states[row - 1, switch]
        if meters and unbroken >= AFTER + BEFORE - 1:
            sums[:], counts[:] = 0.0, 0.0
            for back in range(AFTER + BEFORE):
                side = int(back >= AFTER)
                for meter in range(meters):
                    value = departures[row - back, meter]
                    sums[side, meter] += value if np.isfinite(value) else 0.0
                    counts[side, meter] += np.isfinite(value)
            for meter in range(meters):
                steps[row, meter] = sums[0, meter] / counts[0, meter] - sums[1, meter] / counts[1, meter]
    return steps
