"""How far residuals really stray, by the hour of the day. Nights are the quiet hours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.baseline.layout import VIRTUAL
from monitor.diagnosis.signs.time_series import BULK, spreads
from monitor.domain.arrays import Floats, Ints, Singles
from monitor.domain.compiled import compiled
from monitor.domain.times import DAY, HOUR

_HOUR_TRUST = 20.0


@dataclass(frozen=True, slots=True)
class Spreads:
    by_hour: Floats  # hours by views by meters
    coverage: Floats  # for each meter, what its bounds need to hold 95% of readings, relative to a normal's

    @classmethod
    def learn(cls, z: Singles, local: Ints) -> tuple[Self, Singles]:
        """From held-out residuals, as rows by views by meters. Also gives them evened out over the day."""
        by_hour = spread_by_hour(z, local)
        z = z / by_hour.astype(np.float32)[local % DAY // HOUR]
        return cls(by_hour, np.maximum(spreads(z[:, VIRTUAL], 0.95)[0], 0.05)), z


def spread_by_hour(z: Singles, local: Ints) -> Floats:
    """Relative to the whole day's."""
    if np.ptp(local) < 2 * DAY:
        return np.ones((24, *z.shape[1:]))
    distance = np.abs(np.arange(24)[:, None] - np.arange(24))
    near = np.maximum(1 - np.minimum(distance, 24 - distance) / 2, 0)
    # Rows within an hour are far from independent, so it is the days that count.
    near *= min(1.0, len(np.unique(local // HOUR)) * 2 / len(z))
    usual = np.maximum(spreads(z, BULK).ravel(), 0.3)
    squares, counts = near @ _hourly_squares(z.reshape(len(z), -1), 1 / usual, local % DAY // HOUR)
    overall = (squares.sum(axis=0) + 1e-9) / (counts.sum(axis=0) + 1e-9)
    relative: Floats = (squares / overall + _HOUR_TRUST) / (counts + _HOUR_TRUST)
    return np.sqrt(relative).reshape(24, *z.shape[1:])


@compiled
def _hourly_squares(z: Singles, weight: Floats, hour: Ints) -> Floats:
    """Their sums and their counts, each as hours by series."""
    sums = np.zeros((2, 24, z.shape[1]))
    for row in range(len(z)):
        squares, counts = sums[0, hour[row]], sums[1, hour[row]]
        for each in range(z.shape[1]):
            present, square = not np.isnan(z[row, each]), min((z[row, each] * weight[each]) ** 2, 9.0)
            squares[each] += square if present else 0.0
            counts[each] += present
    return sums
