"""What the residuals are when nothing is wrong: the model's lasting error, and the scatter about it."""

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.saved import Fields, Saved, carry_fields, copy_fields
from monitor.domain.times import DAY

_MEMORY = 28 * DAY
_RIDGE = 0.05  # in rows: what the model as drawn counts for
_FLAT = 0.3  # in rows for each gauge: what it counts for that the error does not follow the predictions
_TRUST = 12.0  # in rows: what a stated sigma counts for at first
_FURTHEST = 2.0  # the leverage up to which a young regression is followed
_LEAST_NOISE = 0.05**2  # of a stated variance


class LastingError:
    """A regression of the residuals on the model's own predictions, which carry the hour and the pumps."""

    def __init__(self, gauges: int) -> None:
        self._gauges = gauges
        self.moments = np.zeros((gauges + 1, 2 * gauges + 1))
        self.guessed = np.zeros(gauges)  # how many of its rows stand in for readings never seen
        self.centre, self.sigma = np.full(gauges, np.nan), np.ones(gauges)
        self._solve()

    @property
    def rows(self) -> float:
        return float(self.moments[0, 0]) + _RIDGE

    def expect(self, nominal: Floats, amiss: bool) -> tuple[Floats, float]:
        """The residuals, and the variance of that forecast as a multiple of one row's.

        Its youth is no excuse for a row that the estimator, too, finds `amiss`.
        """
        self.centre = np.where(np.isnan(self.centre), nominal, self.centre)
        usual, leverage = self._forecast(self._features(nominal[None]), amiss)
        return usual[0], float(leverage[0])

    def learn(self, nominal: Floats, residuals: Floats, idle: Bools, sigma: Floats, span: int) -> None:
        """From rows that cover this span of time. An `idle` link's meter shows nothing of its error."""
        features, missing, kept = self._features(nominal), np.isnan(residuals) | idle, np.exp(-span / _MEMORY)
        filled = np.where(missing, self._forecast(features, bounded=True)[0], residuals)
        # A pump rests for so long that forecasts would outweigh its readings, and confirm themselves.
        filled = np.where(idle, self.moments[0, self._gauges + 1 :] / self.rows, filled)
        self.moments = kept * self.moments + features.T @ np.hstack([features, filled])
        self.guessed, self.sigma = kept * self.guessed + missing.sum(axis=0) * self.ignorance, sigma
        self._solve()

    def shift(self, amounts: Floats) -> None:
        """One amount only roughly stands for a change, so what was learned counts for less."""
        self.moments[:, self._gauges + 1 :] += self.moments[:, :1] * np.nan_to_num(amounts)
        self.guessed = np.where(np.isnan(amounts), self.moments[0, 0], self.guessed)
        kept = min(_TRUST / self.rows, 1.0) ** 0.5
        self.moments, self.guessed = kept * self.moments, kept * self.guessed
        self._solve()

    def save(self) -> Saved:
        return copy_fields(self._fields() | {"moments": self.moments})

    def restore(self, saved: Saved, was_at: Ints) -> None:
        before, kept = len(saved["centre"]), np.flatnonzero(was_at >= 0)
        rows, old_rows = np.r_[0, 1 + kept], np.r_[0, 1 + was_at[kept]]
        columns = np.r_[rows, 1 + self._gauges + kept]
        old_columns = np.r_[old_rows, 1 + before + was_at[kept]]
        self.moments[rows[:, None], columns] = saved["moments"][old_rows[:, None], old_columns]
        self.guessed[:] = self.moments[0, 0]
        carry_fields(self._fields(), saved, was_at)
        self._solve()

    def _fields(self) -> dict[str, Floats]:
        return {"guessed": self.guessed, "centre": self.centre, "sigma": self.sigma}

    def _features(self, nominal: Floats) -> Floats:
        return np.column_stack([np.ones(len(nominal)), np.nan_to_num(nominal - self.centre)])

    def _forecast(self, features: Floats, bounded: bool) -> tuple[Floats, Floats]:
        usual, leverage = features @ self._slopes, (features @ self._inverse * features).sum(axis=1)
        if not bounded or self.rows > 2 * _TRUST:
            return usual, leverage
        # A line through a few rows says less of a far one than their mean does.
        mean, trust = self.moments[0, self._gauges + 1 :] / self.rows, np.minimum(_FURTHEST / leverage, 1.0)
        return mean + (usual - mean) * trust[:, None], np.maximum(leverage * trust, 1 / self.rows)

    def _solve(self) -> None:
        gram, cross = np.split(self.moments, [self._gauges + 1], axis=1)
        variance = np.diag(gram)[1:] / self.rows - (gram[0, 1:] / self.rows) ** 2
        # A few rows must not be made to look sure of far ones, so at first their slopes are held loosely.
        flat = _FLAT if self.rows > 2 * _TRUST else _RIDGE
        # A prediction that moves by less than a tenth of its gauge's noise tells nothing.
        ridge = flat * self._gauges * (variance + self.sigma**2) + self.rows * (0.1 * self.sigma) ** 2
        steadied = gram + np.diag(np.r_[_RIDGE, ridge])
        scale = np.outer(*[np.diag(steadied) ** -0.5] * 2)
        self._inverse = np.linalg.inv(steadied * scale) * scale
        self._slopes = self._inverse @ cross
        self.ignorance = (self.guessed + _RIDGE) / self.rows  # 1 for a gauge that has never been read


class Scatter:
    """The residuals' covariance, from their changes between rows, which no lasting leak can inflate."""

    def __init__(self, gauges: int) -> None:
        self.products, self.counts = np.zeros((gauges, gauges)), np.zeros(gauges)  # in stated sigmas
        self.last = np.full(gauges, np.nan)

    def covariance(self, stated: Floats) -> Floats:
        unit, rows = (np.diag(self.products) + 1e-9) ** -0.5, self.counts.max()
        correlation = self.products * np.outer(unit, unit) * rows / (rows + 8 * len(unit))
        np.fill_diagonal(correlation, 1.0)
        sigma = stated * np.sqrt(self._variance())
        covariance: Floats = correlation * np.outer(sigma, sigma)
        return covariance

    def learn(self, residuals: Floats, stated: Floats, span: int) -> None:
        changes, self.last = (
            np.diff(residuals, axis=0, prepend=[self.last]) / stated / np.sqrt(2),
            residuals[-1],
        )
        known, limit, kept = ~np.isnan(changes), 4 * np.sqrt(self._variance()), np.exp(-span / _MEMORY)
        changes = np.where(known, np.clip(changes, -limit, limit), 0.0)
        self.products = kept * self.products + changes.T @ changes
        self.counts = kept * self.counts + known.sum(axis=0)

    def save(self) -> Saved:
        return copy_fields({**self._fields(), "products": self.products})

    def restore(self, saved: Saved, was_at: Ints) -> None:
        kept = np.flatnonzero(was_at >= 0)
        self.products[np.ix_(kept, kept)] = saved["products"][np.ix_(was_at[kept], was_at[kept])]
        carry_fields(self._fields(), saved, was_at)

    def _fields(self) -> Fields:
        return {"counts": self.counts, "last": self.last}

    def _variance(self) -> Floats:
        trust = _TRUST * np.exp(-self.counts / 50)
        learned: Floats = (np.diag(self.products) + trust) / (self.counts + trust)
        return np.maximum(learned, _LEAST_NOISE)
