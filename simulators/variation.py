"""How a real network departs from its model."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.times import DAY, HOUR, MINUTE

_YEAR = 365.2425 * DAY
_SUMMER_PEAK = 200 * DAY  # after New Year


@dataclass(frozen=True, slots=True)
class Variation:
    """Standard deviations of the logarithm of the truth over the model, other than `season`."""

    roughness: float = 0.07  # each pipe; fixed
    base_demand: float = 0.20  # each junction; fixed
    node_noise: float = 0.25  # each junction; forgotten in about 20 minutes
    common_noise: float = 0.05  # all junctions together; about 3 hours
    weather: float = 0.04  # all junctions together; about 4 days
    season: float = 0.12  # amplitude of the yearly wave in demand, highest in July


EXACT = Variation(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def lognormal(sigma: float, standard_normal: Floats) -> Floats:
    """Factors whose mean is 1."""
    return np.exp(sigma * standard_normal - sigma**2 / 2)


class _Wander:
    """Positive factors that wander about 1, with the same spread and memory at any step."""

    def __init__(self, count: int, sigma: float, memory: int, step: int, rng: np.random.Generator) -> None:
        self._sigma, self._rng = sigma, rng
        self._kept = math.exp(-step / memory)
        self._fresh = math.sqrt(1 - self._kept**2)
        self._state = rng.standard_normal(count)

    def next(self, rows: int) -> Floats:
        path = self._fresh * self._rng.standard_normal((rows, len(self._state)))
        for row in path:
            row += self._kept * self._state
            self._state = row
        return lognormal(self._sigma, path)


class DemandFactors:
    """True demand over the model's, for each junction at successive steps."""

    def __init__(self, junctions: int, variation: Variation, step: int, rng: np.random.Generator) -> None:
        base, node, common, weather = rng.spawn(4)
        self._season = variation.season
        self._base = lognormal(variation.base_demand, base.standard_normal(junctions))
        self._node = _Wander(junctions, variation.node_noise, 20 * MINUTE, step, node)
        self._common = _Wander(1, variation.common_noise, 3 * HOUR, step, common)
        self._weather = _Wander(1, variation.weather, 4 * DAY, step, weather)

    def next(self, time: Floats) -> Floats:
        rows = len(time)
        season = 1 + self._season * np.cos(2 * np.pi * (time[:, None] - _SUMMER_PEAK) / _YEAR)
        shared = season * self._common.next(rows) * self._weather.next(rows)
        return self._node.next(rows) * self._base * shared
