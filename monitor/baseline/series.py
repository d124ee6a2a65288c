"""How residuals run in time. Each array is rows by views by meters."""

import numpy as np

from monitor.baseline.horizons import CLIP
from monitor.baseline.quantiles import tail_spreads
from monitor.domain.arrays import Floats, Ints, Singles
from monitor.domain.compiled import compiled
from monitor.domain.times import DAY, HOUR

TAIL, BULK = 0.99, 0.9  # the quantiles that a spread is read from
_HOUR_TRUST = 20.0


def spread_by_hour(z: Singles, local: Ints) -> Floats:
    """Relative to the whole day's."""
    if np.ptp(local) < 2 * DAY:
        return np.ones((24, *z.shape[1:]))
    distance = np.abs(np.arange(24)[:, None] - np.arange(24))
    near = np.maximum(1 - np.minimum(distance, 24 - distance) / 2, 0)
    # Rows within an hour are far from independent, so it is the days that count.
    near *= min(1.0, len(np.unique(local // HOUR)) * 2 / len(z))
    usual = np.maximum(tail_spreads(z, BULK).ravel(), 0.3)
    squares, counts = near @ _hourly_squares(_flat(z), 1 / usual, local % DAY // HOUR)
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


def carried(z: Singles, less_level: Singles) -> tuple[Floats, Singles]:
    """How much of its slow level each series carries on, and its changes from that."""
    carry, changes = _carry(_flat(z), _flat(less_level))
    return carry.reshape(z.shape[1:]), changes.reshape(z.shape)


@compiled
def _carry(z: Singles, less_level: Singles) -> tuple[Floats, Singles]:
    rows, series = z.shape
    shared, squares, changes = np.zeros(series), np.full(series, 1e-9), np.empty_like(z)
    for row in range(rows):
        for each in range(series):
            value = 0.0 if np.isnan(z[row, each]) else z[row, each]
            level = value - less_level[row, each]
            shared[each] += min(max(value, -CLIP), CLIP) * level
            squares[each] += level * level
    for each in range(series):
        shared[each] = min(max(shared[each] / squares[each], 0.0), 1.0)
    for row in range(rows):
        for each in range(series):
            changes[row, each] = z[row, each] - shared[each] * (z[row, each] - less_level[row, each])
    return shared, changes


def independent(series: Singles, span: int) -> Floats:
    """How many independent values the series is worth."""
    likeness = _likeness(_flat(series), span).reshape(series.shape[1:])
    count: Floats = len(series[::span]) * (1 - likeness**2) / (1 + likeness**2)
    return count


@compiled
def _likeness(values: Singles, span: int) -> Floats:
    """Of each value to the one a span before."""
    shared, squares = np.zeros(values.shape[1]), np.full(values.shape[1], 1e-12)
    for row in range(span, len(values), span):
        now, then = values[row], values[row - span]
        for each in range(len(now)):
            later = min(max(now[each], -2 * CLIP), 2 * CLIP)
            earlier = min(max(then[each], -2 * CLIP), 2 * CLIP)
            shared[each] += later * earlier
            squares[each] += (later * later + earlier * earlier) / 2
    likeness: Floats = shared / squares
    return likeness


def stretch_peaks(statistic: Singles, length: int) -> Singles:
    """The worst of each stretch: one for each event that there could have been."""
    return _peaks(_flat(statistic), length).reshape(-1, *statistic.shape[1:])


@compiled
def _peaks(statistic: Singles, length: int) -> Singles:
    peaks = np.zeros(((len(statistic) + length - 1) // length, statistic.shape[1]), np.float32)
    for row in range(len(statistic)):
        peak = peaks[row // length]
        for each in range(len(peak)):
            peak[each] = max(peak[each], abs(statistic[row, each]))
    return peaks


def _flat(values: Singles) -> Singles:
    return values.reshape(len(values), -1)
