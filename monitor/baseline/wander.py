"""A residual that moves slowly has shown little of its range in a short history."""

from collections.abc import Callable

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.times import DAY

_PROJECTED = 10 * DAY
_POWER = 5  # so that only a residual that is mostly slow counts


def wander(find_errors: Callable[[], Floats], meters: int, span: int) -> Floats:
    """For each column, the variance of its level that a random walk would add beyond this span of time."""
    if span >= _PROJECTED:
        return np.zeros(meters)
    errors = find_errors()
    slow = np.mean([_mean(part) ** 2 for part in np.array_split(errors, 8)], axis=0)
    whole = _mean(errors**2) + 1e-300
    variance = slow * np.minimum(slow / whole, 1) ** _POWER * (_PROJECTED / max(span, 1) - 1)
    return np.where(variance > 1e-2 * whole, variance, 0.0)


def _mean(values: Floats) -> Floats:
    mean: Floats = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
    return mean
