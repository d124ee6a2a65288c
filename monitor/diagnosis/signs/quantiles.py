"""The quantiles of many series at once. `numpy.nanquantile` would loop over them in Python."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from monitor.domain.arrays import Floats, Singles


class Sample:
    """Each column's values in order. Results have the shape of a row."""

    def __init__(self, values: Singles, every: int = 1, like: Singles | None = None) -> None:
        """From one row in `every`, without the places where `values` or `like` is NaN."""
        values = values[::every]
        if like is not None:
            values = np.where(np.isnan(like[::every]), np.nan, values)
        self._shape = values.shape[1:]
        self._ordered = values.reshape(len(values), -1).T.copy()
        self._ordered.sort()  # NaN goes last
        self.count = len(values) - np.isnan(self._ordered).sum(axis=1)

    def quantiles(self, shares: Sequence[float]) -> Floats:
        """NaN for a column without values."""
        return self._at(self._ordered, shares)

    def between(self, shares: Sequence[float]) -> Floats:
        """Quantiles that are interpolated. No column may be empty."""
        place, part = np.divmod(np.multiply.outer(shares, self.count - 1), 1)
        below, each = place.astype(int), np.arange(len(self.count))
        above = np.minimum(below + 1, self.count - 1)
        found: Floats = (1 - part) * self._ordered[each, below] + part * self._ordered[each, above]
        return found

    def gaps(self) -> tuple[Floats, Floats]:
        """The least gap between a column's different values, and how many gaps there are."""
        gaps = np.diff(self._ordered).astype(float)
        return gaps.min(axis=1, where=gaps > 0, initial=np.inf), (gaps > 0).sum(axis=1, dtype=float)

    def spreads(self, *shares: float) -> Floats:
        """The standard deviation, were the column normal about zero, by each of these quantiles."""
        sizes = np.abs(self._ordered)
        sizes.sort()
        return _as_normal(self._at(sizes, shares), shares)

    def _at(self, ordered: Singles, shares: Sequence[float]) -> Floats:
        places = np.multiply.outer(shares, self.count).astype(int)
        found: Floats = ordered[np.arange(len(ordered)), places].astype(float)
        return found.reshape(-1, *self._shape)


def tail_spreads(values: Singles, *shares: float, like: Singles | None = None) -> Floats:
    """A sample's `spreads`, from one sort and not two."""
    return _as_normal(Sample(np.abs(values), like=like).quantiles(shares), shares)


def _as_normal(sizes: Floats, shares: Sequence[float]) -> Floats:
    """Zero for a column without values."""
    spreads: Floats = (np.where(np.isnan(sizes), 0.0, sizes).T / ndtri(0.5 + np.array(shares) / 2)).T
    return spreads
