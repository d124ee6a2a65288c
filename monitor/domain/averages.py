"""Averages of the values that are known. numpy's own are slow on small arrays, and warn where none is."""

import numpy as np

from monitor.domain.arrays import Floats, Singles


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN unless `bottom` is above zero."""
    return top / np.where(bottom > 0, bottom, np.nan)


def mean(values: Floats | Singles, axis: int = -1) -> Floats:
    known = np.isfinite(values)
    return ratio(np.where(known, values, 0.0).sum(axis, float), known.sum(axis))


def mean_or_zero(values: Floats) -> Floats:
    """Of each column."""
    means: Floats = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
    return means


def median(values: Floats) -> Floats:
    """Of each row."""
    ordered, count, rows = np.sort(values), np.isfinite(values).sum(1), np.arange(len(values))
    middle: Floats = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return middle


def median_of_the_others(values: Floats, least: int) -> Floats:
    """For each value, the median of the rest. NaN where fewer than `least` of those are known."""
    known = np.isfinite(values)
    ordered, count = np.sort(values), known.sum() - known
    rank = np.where(known, np.searchsorted(ordered, values), len(values))
    low, high = (
        ordered[(at + (at >= rank)).clip(0, len(values) - 1)] for at in ((count - 1) // 2, count // 2)
    )
    return np.where(count >= least, (low + high) / 2, np.nan)
