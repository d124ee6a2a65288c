"""How far the demands and the meters stray from row to row, learned from the rows' own fits."""

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.saved import Fields
from monitor.network.calibration.priors import DEMANDS, LASTING, Beliefs
from monitor.network.estimation.fit import Evidence, Fit
from monitor.network.plant import Plant

_BELIEF = 4.0  # the observations that the present figure counts for, at each update
_LEAST_USUAL = 0.1**2  # of the variance of a meter with no sigma; one with a sigma is never better than that
_DRIFTING = (0.3, 0.6)  # correlations between one row's residuals and the next
_MOST_NOISE = 10.0**2
# A node whose spread were wider would often be asked to give water. A pattern can be far out at some hours.
_MOST_DEMAND = np.array([2.0, 8.0, 30.0]) ** 2
_LEAST_DEMAND = np.array([1.0, 0.25, 1.0])  # meters see the sum of many demands, and little of each


class Scatter:
    def __init__(self, plant: Plant, beliefs: Beliefs) -> None:
        self._beliefs, gauges = beliefs, len(plant.metering.gauges)
        self._least = np.where(plant.metering.has_sigma, 1.0, _LEAST_USUAL)
        self.noise, self.demands = np.ones(gauges), np.ones(len(DEMANDS))  # multiples of the usual variances
        self.sound = np.zeros(
            gauges
        )  # the rows in which each was fitted, less those in which it was set aside
        self.last, self.lagged = (
            np.zeros(gauges),
            np.zeros(2),
        )  # residuals; their products with the next, and own
        # What each has explained since the last update, and what it should have.
        self.of_gauges, self.of_demands = np.zeros((2, gauges)), np.zeros((2, len(DEMANDS)))

    @property
    def gauge_fields(self) -> Fields:
        return {"noise": self.noise, "of_gauges": self.of_gauges, "sound": self.sound, "last": self.last}

    @property
    def demand_fields(self) -> Fields:
        return {"demands": self.demands, "of_demands": self.of_demands}

    @property
    def persistence(self) -> float:
        """From 0 where the meters' residuals are noise, to 1 where they drift, as a real network's do."""
        correlation = self.lagged[0] / (self.lagged[1] + _BELIEF)
        return float(np.interp(correlation, _DRIFTING, (0.0, 1.0)))

    @property
    def variance(self) -> Floats:
        """Of each unknown."""
        kind: Ints = np.where(self._beliefs.of_demand, self._beliefs.kind, 0)
        return (1 - LASTING) * self.demands[kind] * self._beliefs.of_demand

    def add(self, fit: Fit, evidence: Evidence, stated: Floats, time: int) -> None:
        weights = fit.precision @ np.where(fit.used, fit.innovation, 0.0)
        own = stated**2 * self.noise * (evidence.readings != 0)  # a still pipe's clean zero shows no noise
        self.of_gauges += own * np.array([weights**2, fit.precision.diagonal()])
        residuals = (weights / np.sqrt(fit.precision.diagonal().clip(1e-12))).clip(-3, 3)
        self.lagged += residuals @ self.last, residuals @ residuals
        self.last[:] = residuals
        self.sound += 1.0 * fit.used - fit.screening.aside
        # One that is only just set aside counts too, or its noise could never be seen to be more.
        near = fit.screening.aside & ((evidence.readings - fit.trial.predicted) ** 2 < 100 * fit.noise)
        self.of_gauges += near * np.array([[9.0], [1.0]]) * own / fit.noise
        # A row of pure noise shows what the demands should explain. The trace would cost a pass a gauge.
        chance = fit.whitener @ np.random.default_rng(abs(time)).standard_normal(fit.whitener.shape[1])
        share = self.variance / evidence.spread**4 * ~self._beliefs.followed
        for sums, each in zip(self.of_demands, (weights, chance), strict=True):
            sums += np.bincount(self._beliefs.kind, share * fit.linear.pull(each) ** 2, len(DEMANDS))[
                : len(DEMANDS)
            ]

    def update(self) -> None:
        for scales, sums in ((self.noise, self.of_gauges), (self.demands, self.of_demands)):
            scales *= (sums[0] + _BELIEF) / (sums[1] + _BELIEF)
            sums[:] = 0.0
        self.lagged /= 4
        self.noise[:] = self.noise.clip(self._least, _MOST_NOISE)
        learned = self._beliefs.learned[: len(DEMANDS)]
        self.demands[:] = np.where(learned, self.demands.clip(_LEAST_DEMAND, _MOST_DEMAND), 1.0)
