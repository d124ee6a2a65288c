"""The quantiles of many series at once, from one sort."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from monitor.domain.arrays import Floats, Ints, Singles
from monitor.domain.compiled import compiled


class Sample:
    """Each column's values in order. Results have the shape of a row."""

    def __init__(self, values: Singles, every: int = 1, like: Singles | None = None) -> None:
        """From one row in `every`, without the places where `like`, or else `values`, is NaN."""
        self._shape = values.shape[1:]
        self.ordered, self.count = _transposed(values, like, every, np.inf)
        self.ordered.sort()

    def quantiles(self, shares: Sequence[float]) -> Floats:
        """NaN for a column without values."""
        places = np.multiply.outer(shares, self.count).astype(int)
        found = np.where(self.count, self.ordered[np.arange(len(self.count)), places], np.nan)
        return found.reshape(-1, *self._shape).astype(float)

    def between(self, shares: Sequence[float]) -> Floats:
        """Quantiles that are interpolated. No column may be empty."""
        place, part = np.divmod(np.multiply.outer(shares, self.count - 1), 1)
        below, each = place.astype(int), np.arange(len(self.count))
        above = np.minimum(below + 1, self.count - 1)
        found: Floats = (1 - part) * self.ordered[each, below] + part * self.ordered[each, above]
        return found

    def gaps(self) -> tuple[Floats, Floats]:
        """The least gap between a column's different values, and how many gaps there are."""
        return _gaps(self.ordered, self.count)

    def spreads(self, *shares: float) -> Floats:
        """The standard deviation, were the column normal about zero, by each of these quantiles."""
        sizes = _sizes(self.ordered, self.count, np.array(shares))
        return _as_normal(sizes, shares).reshape(-1, *self._shape)


def tail_spreads(values: Singles, *shares: float, like: Singles | None = None) -> Floats:
    """A sample's `spreads`, by ordering only the largest sizes."""
    sizes, count = _transposed(values, like, 1, 0.0)
    above = np.maximum(count - np.multiply.outer(shares, count).astype(int), 1)  # each is among them
    np.abs(sizes, out=sizes).partition(-above.max())
    largest = np.sort(sizes[:, -above.max() :])
    return _as_normal(largest[np.arange(len(count)), -above], shares).reshape(-1, *values.shape[1:])


def _as_normal(sizes: Floats | Singles, shares: Sequence[float]) -> Floats:
    spreads: Floats = sizes / ndtri(0.5 + np.array(shares) / 2)[:, None]
    return spreads


def _transposed(values: Singles, like: Singles | None, every: int, blank: float) -> tuple[Singles, Ints]:
    """Each column as a row, with `blank` for what is left out, and the count of the rest."""
    flat = values.reshape(len(values), -1)
    return _columns(flat, flat if like is None else like.reshape(flat.shape), every, np.float32(blank))


@compiled
def _columns(values: Singles, like: Singles, every: int, blank: np.float32) -> tuple[Singles, Ints]:
    rows, series = (len(values) + every - 1) // every, values.shape[1]
    columns, count = np.empty((series, rows), np.float32), np.zeros(series, np.int64)
    block = np.empty((16, series), np.float32)  # a cache line of each column at a time
    for start in range(0, rows, len(block)):
        filled = min(len(block), rows - start)
        for place in range(filled):
            row = (start + place) * every
            for each in range(series):
                absent, value = np.isnan(like[row, each]), values[row, each]
                block[place, each] = blank if absent else value
                count[each] += not absent
        for each in range(series):
            part = columns[each, start:]
            for place in range(filled):
                part[place] = block[place, each]
    return columns, count


@compiled
def _sizes(ordered: Singles, count: Ints, shares: Floats) -> Floats:
    """Quantiles of the absolute values. Those below one are a run of the ordered values, found by halving."""
    sizes = np.zeros((len(shares), len(count)))
    for each in range(len(count)):
        for which in range(len(shares) if count[each] else 0):
            place = int(shares[which] * count[each])
            low, high = 0, count[each] - 1 - place
            while low < high:
                middle = (low + high) // 2
                if -ordered[each, middle] > ordered[each, middle + place + 1]:
                    low = middle + 1
                else:
                    high = middle
            sizes[which, each] = max(abs(ordered[each, low]), abs(ordered[each, low + place]))
    return sizes


@compiled
def _gaps(ordered: Singles, count: Ints) -> tuple[Floats, Floats]:
    least, gaps = np.full(len(count), np.inf), np.zeros(len(count))
    for each in range(len(count)):
        column, smallest, found = ordered[each], np.float32(np.inf), 0
        for place in range(count[each] - 1):
            gap = column[place + 1] - column[place]
            smallest, found = min(smallest, gap if gap > 0 else smallest), found + (gap > 0)
        least[each], gaps[each] = smallest, found
    return least, gaps
