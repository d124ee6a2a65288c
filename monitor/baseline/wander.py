"""A residual that moves slowly has shown little of its range in a short history."""

from collections.abc import Callable

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.averages import mean_or_zero
from monitor.domain.times import DAY

_PROJECTED = 10 * DAY
_POWER = 5  # so that only a residual that is mostly slow counts


def wander(find_errors: Callable[[], Floats], meters: int, span: int) -> Floats:
    """For each column, the variance of its level that a random walk would add beyond this span of time."""
    if span >= _PROJECTED:
        return np.zeros(meters)
    errors = find_errors()
    slow = np.mean([mean_or_zero(part) ** 2 for part in np.array_split(errors, 8)], axis=0)
    whole = mean_or_zero(errors**2) + 1e-300
    variance = slow * np.minimum(slow / whole, 1) ** _POWER * (_PROJECTED / max(span, 1) - 1)
    return np.where(variance > 1e-2 * whole, variance, 0.0)
