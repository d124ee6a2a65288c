"""What the residuals are when nothing leaks: the model's lasting error, and the scatter about it."""

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.saved import Saved, carry_arrays, copy_arrays
from monitor.domain.times import DAY
from monitor.network.leaks.observations import Look

_MEMORY = 28 * DAY
_WAIT_SHARE, _LONGEST_WAIT = 1 / 6, DAY  # of the baseline's age
_RIDGE = 0.05  # in looks: what the model as drawn counts for
_TRUST = 12.0  # in looks: what a stated sigma counts for at first
_LEAST_NOISE = 0.05**2  # of a stated variance


class Baseline:
    """A regression of the residuals on the model's own predictions, which carry the hour and the pumps.

    Looks wait in two batches before they count, so that a leak can be found before it is learned.
    """

    def __init__(self, gauges: int) -> None:
        self._gauges = gauges
        self.moments = np.zeros((3, gauges + 1, 2 * gauges + 1))  # counted, waiting and filling
        self.guessed = np.zeros((3, gauges))  # how much of each batch stands in for readings never seen
        self.centre, self.sigma = np.full(gauges, np.nan), np.ones(gauges)
        self.clock = np.zeros(3, dtype=np.int64)  # its age; the filling batch's span, and its start
        self._solve()

    @property
    def looks(self) -> float:
        return float(self.moments[0, 0, 0]) + _RIDGE

    def expect(self, look: Look) -> tuple[Floats, float]:
        """The residuals, and the variance of that forecast as a multiple of one look's."""
        self.centre = np.where(np.isnan(self.centre), look.predicted, self.centre)
        features = self._features(look)
        return features @ self._slopes, float(features @ self._inverse @ features)

    def learn(self, look: Look, residual: Floats) -> None:
        features, missing = self._features(look), np.isnan(residual)
        if not self.clock[1]:
            self.clock[2] = look.time
        self.moments[2] += np.outer(
            features, np.concatenate([features, np.where(missing, features @ self._slopes, residual)])
        )
        self.guessed[2] += missing * self.ignorance
        self.clock[:2] += look.span
        if self.clock[1] >= min(_WAIT_SHARE * self.clock[0], _LONGEST_WAIT):
            for batches in (self.moments, self.guessed):
                batches[0] = batches[0] * np.exp(-self.clock[1] / _MEMORY) + batches[1]
                batches[1], batches[2] = batches[2], 0.0
            self.clock[1], self.sigma = 0, look.sigma
            self._solve()

    def forget_since(self, onset: int) -> None:
        first = 1 if onset <= self.clock[2] or not self.clock[1] else 2
        self.moments[first:], self.guessed[first:], self.clock[1] = 0.0, 0.0, 0

    def save(self) -> Saved:
        return copy_arrays(self, ("moments", "guessed", "centre", "sigma", "clock"))

    def restore(self, saved: Saved, was_at: Ints) -> None:
        before, kept = len(saved["centre"]), np.flatnonzero(was_at >= 0)
        rows, old_rows = np.r_[0, 1 + kept], np.r_[0, 1 + was_at[kept]]
        columns = np.r_[rows, 1 + self._gauges + kept]
        old_columns = np.r_[old_rows, 1 + before + was_at[kept]]
        self.moments[:, rows[:, None], columns] = saved["moments"][:, old_rows[:, None], old_columns]
        self.guessed[:], self.clock[:] = self.moments[:, 0, :1], saved["clock"]
        carry_arrays(self, ("guessed", "centre", "sigma"), saved, was_at)
        self._solve()

    def _features(self, look: Look) -> Floats:
        change = look.predicted - self.centre
        return np.concatenate([[1.0], np.where(np.isnan(change), 0.0, change)])

    def _solve(self) -> None:
        gram, cross = np.split(self.moments[0], [self._gauges + 1], axis=1)
        variance = np.diag(gram)[1:] / self.looks - (gram[0, 1:] / self.looks) ** 2
        # A prediction that moves by less than a tenth of its gauge's noise tells nothing.
        ridge = _RIDGE * self._gauges * (variance + self.sigma**2) + self.looks * (0.1 * self.sigma) ** 2
        steadied = gram + np.diag(np.r_[_RIDGE, ridge])
        scale = np.outer(*[np.diag(steadied) ** -0.5] * 2)
        self._inverse = np.linalg.inv(steadied * scale) * scale
        self._slopes = self._inverse @ cross
        self.ignorance = (self.guessed[0] + _RIDGE) / self.looks  # 1 for a gauge that has never been read


class Scatter:
    """The residuals' covariance, from their changes between looks, which no lasting leak can inflate."""

    def __init__(self, gauges: int) -> None:
        self.products, self.counts = np.zeros((gauges, gauges)), np.zeros(gauges)  # in stated sigmas
        self.last = np.full(gauges, np.nan)

    def covariance(self, look: Look) -> Floats:
        squares = np.diag(self.products)
        unit = (squares + 1e-9) ** -0.5
        looks = self.counts.max()
        correlation = self.products * np.outer(unit, unit) * looks / (looks + 8 * len(unit))
        np.fill_diagonal(correlation, 1.0)
        sigma = look.sigma * np.sqrt(self._variance())
        covariance: Floats = correlation * np.outer(sigma, sigma)
        return covariance

    def learn(self, look: Look, residual: Floats) -> None:
        # A flow meter on a still pipe shows a clean zero, which says nothing of its noise.
        now = np.where(look.still, np.nan, residual)
        change, self.last = (now - self.last) / look.sigma / np.sqrt(2), now
        known, limit, kept = ~np.isnan(change), 4 * np.sqrt(self._variance()), np.exp(-look.span / _MEMORY)
        change = np.where(known, np.clip(change, -limit, limit), 0.0)
        self.products = kept * self.products + np.outer(change, change)
        self.counts = kept * self.counts + known

    def save(self) -> Saved:
        return copy_arrays(self, ("products", "counts", "last"))

    def restore(self, saved: Saved, was_at: Ints) -> None:
        kept = np.flatnonzero(was_at >= 0)
        self.products[np.ix_(kept, kept)] = saved["products"][np.ix_(was_at[kept], was_at[kept])]
        carry_arrays(self, ("counts", "last"), saved, was_at)

    def _variance(self) -> Floats:
        trust = _TRUST * np.exp(-self.counts / 50)
        learned: Floats = (np.diag(self.products) + trust) / (self.counts + trust)
        return np.maximum(learned, _LEAST_NOISE)
