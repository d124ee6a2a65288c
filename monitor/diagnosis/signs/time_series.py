"""How residuals run in time. Each array is rows by probes."""

import numpy as np
from scipy.special import ndtri

from monitor.diagnosis.tuning import CLIP
from monitor.domain.arrays import Floats, Singles
from monitor.domain.compiled import compiled

TAIL, BULK = 0.99, 0.9  # the quantiles that a spread is read from


def quantiles(values: Singles, *shares: float) -> Floats:
    """Of each series. They are zero for one without values."""
    found, read = np.zeros((len(shares), *values.shape[1:])), ~np.isnan(values).all(axis=0)
    if read.any():
        found[:, read] = np.nanquantile(values[:, read], shares, axis=0, method="inverted_cdf")
    return found


def spreads(values: Singles, *shares: float) -> Floats:
    """Each series' standard deviation, were it normal about zero, by these quantiles of its sizes."""
    found: Floats = (quantiles(np.abs(values), *shares).T / ndtri(0.5 + np.array(shares) / 2)).T
    return found


@compiled
def carried(z: Singles, less_level: Singles) -> tuple[Floats, Singles]:
    """How much of its slow level each series carries on, and its changes from that."""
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
    likeness = _likeness(series, span)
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


@compiled
def stretch_peaks(statistic: Singles, length: int) -> Singles:
    """The worst of each stretch: one for each event that there could have been."""
    peaks = np.zeros(((len(statistic) + length - 1) // length, statistic.shape[1]), np.float32)
    for row in range(len(statistic)):
        peak = peaks[row // length]
        for each in range(len(peak)):
            peak[each] = max(peak[each], abs(statistic[row, each]))
    return peaks
