"""How far the scores stray on this site when nothing is wrong, and the limits that follow from it."""

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.saved import Saved, carry_arrays, copy_arrays
from monitor.domain.times import DAY, WEEK
from monitor.network.leaks.angles import HORIZONS

YEAR = 365 * DAY
_MEMORY = 91 * DAY
_TRUST = 2 * DAY  # what the priors' spread of 1 counts for
_TAIL = 1.5  # begins this far below the threshold of a normal score
_NORMAL_EXCESS, _NORMAL_PEAKS = 0.25, 4.0  # a normal tail's mean excess, and the peaks that it counts for
_FURTHEST = 1.5  # times the limit: a gross score counts for no more


class Spread:
    """Each score has its own width, and a horizon's peaks share an exponential tail.

    An excursion counts only once it is over, so a growing leak cannot raise its own limit.
    """

    def __init__(self, causes: int) -> None:
        self.squares = np.zeros((2, len(HORIZONS), causes))  # over time: counted, and still under way
        self.watched = np.zeros(causes)
        self.tails = np.zeros((3, len(HORIZONS)))  # peaks counted, their excess, and the excess under way

    def limits(self, normal: Floats, false_events: float) -> Floats:
        """`normal` holds the horizons' thresholds for standard normal scores, below which none falls."""
        peaks, excess, _ = self.tails[:, :, None]
        mean_excess = (excess + _NORMAL_EXCESS * _NORMAL_PEAKS) / (peaks + _NORMAL_PEAKS)
        allowed = false_events / len(HORIZONS) * max(self.watched.max(), WEEK) / YEAR
        reach = mean_excess * np.log(np.maximum(peaks / allowed, 1.0))
        limits: Floats = (normal + np.maximum(reach - _TAIL, 0.0)) * self._widths()
        return limits

    def learn(self, scores: Floats, normal: Floats, limits: Floats, span: int) -> None:
        """`scores` are without sign."""
        scores, kept = np.minimum(scores, _FURTHEST * limits), np.exp(-span / _MEMORY)
        excess = (scores / self._widths() - normal).max(axis=1) + _TAIL
        self.tails[:2] *= kept
        self.tails[2] = np.maximum(self.tails[2], excess)
        over = (self.tails[2] > 0) & (excess < -0.5)
        self.tails += over * np.array([np.ones(len(over)), self.tails[2], -self.tails[2]])

        self.squares[1] += span * scores**2
        ended = self.squares[1] * (scores < 1)
        self.squares[0] = kept * self.squares[0] + ended
        self.squares[1] -= ended
        self.watched = kept * self.watched + span

    def excuse(self) -> None:
        """The excursions under way had a lasting cause, so they say nothing of the noise."""
        self.squares[1], self.tails[2] = 0.0, 0.0

    def save(self) -> Saved:
        return copy_arrays(self, ("squares", "watched", "tails"))

    def restore(self, saved: Saved, was_at: Ints) -> None:
        carry_arrays(self, ("squares", "watched"), saved, was_at)
        self.tails[:] = saved["tails"]

    def _widths(self) -> Floats:
        widths: Floats = np.sqrt(np.maximum((self.squares[0] + _TRUST) / (self.watched + _TRUST), 1.0))
        return widths
