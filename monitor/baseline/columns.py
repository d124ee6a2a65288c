"""A rolling matrix's columns, and what each amounts to, taken alone."""

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.domain.compiled import compiled
from monitor.window.rolling import RollingMatrix


class Columns:
    """A meter whose history has holes is not ready, and stands here as zeros."""

    def __init__(self, history: RollingMatrix) -> None:
        self.history, self.follows = history, history.follows
        self.values, self.real = history.values.astype(float), history.real
        self.ready = np.ones(self.values.shape[1], bool)
        if np.isnan(history.values).any():
            self.ready = np.asarray(~np.isnan(history.values).any(axis=0))
            self.values[:, ~self.ready], self.real = 0.0, history.real & self.ready
        # The change is the mean from row to row. The range is that of the real readings, if there are any.
        self.centre, self.spread, self.change, self.low, self.high = _sum_up(self.values, self.real)
        for meter in np.flatnonzero(self.low > self.high):
            self.low[meter], self.high[meter] = self.values[:, meter].min(), self.values[:, meter].max()

    def longest_believable_run(self, grain: Floats, chance: float) -> Floats:
        """Of values that stay within one grain. Zero is left out: it is where a stopped pump rests."""
        longest, repeated, compared = _runs(self.values, self.real, self.follows, 1 / grain)
        repeats = (repeated + 1) / (compared + 1.001)
        believable: Floats = np.maximum(np.maximum(np.log(chance) / np.log(repeats), 4.0 * longest), 5.0)
        return believable


@compiled
def _sum_up(values: Floats, real: Bools) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    rows, meters = values.shape
    total, squares, change = np.zeros(meters), np.zeros(meters), np.zeros(meters)
    low, high = np.full(meters, np.inf), np.full(meters, -np.inf)
    for row in range(rows):
        before = values[max(row - 1, 0)]
        for meter in range(meters):
            moved = values[row, meter] - values[0, meter]  # so that a constant has no spread at all
            total[meter] += moved
            squares[meter] += moved * moved
            change[meter] += abs(values[row, meter] - before[meter])
        for meter in range(meters):
            value = values[row, meter]
            low[meter] = min(low[meter], value if real[row, meter] else np.inf)
            high[meter] = max(high[meter], value if real[row, meter] else -np.inf)
    for meter in range(meters):
        mean = total[meter] / rows
        total[meter], change[meter] = values[0, meter] + mean, change[meter] / (rows - 1)
        squares[meter] = np.sqrt(max(squares[meter] / rows - mean * mean, 0.0))
    return total, squares, change, low, high


@compiled
def _runs(values: Floats, real: Bools, follows: Bools, per_grain: Floats) -> tuple[Floats, Floats, Floats]:
    meters = values.shape[1]
    run, longest, repeated, compared = np.zeros(meters), np.zeros(meters), np.zeros(meters), np.zeros(meters)
    last = np.full(meters, np.nan)
    for row in range(len(values)):
        for meter in range(meters):
            grains = np.rint(values[row, meter] * per_grain[meter])
            grains = grains if real[row, meter] & follows[row] else np.nan
            same = (grains == last[meter]) & (grains != 0)
            compared[meter] += (abs(grains) > 0) & (last[meter] == last[meter])
            repeated[meter] += same
            run[meter], last[meter] = (run[meter] + 1) * same, grains
        for meter in range(meters):
            longest[meter] = max(longest[meter], run[meter])
    return longest, repeated, compared
