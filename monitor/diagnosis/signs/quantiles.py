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
        places = np.multiply.outer(shares, self.count).astype(int)
        found: Floats = self._ordered[np.arange(len(self.count)), places].astype(float)
        return found.reshape(-1, *self._shape)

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
        """The standard deviation, were the column normal about zero, by each of these quantiles of its sizes.

        It is zero for a column without values.
        """
        spreads = np.array([self._size_at(share) / ndtri(0.5 + share / 2) for share in shares])
        return np.where(np.isnan(spreads), 0.0, spreads).reshape(-1, *self._shape)

    def _size_at(self, share: float) -> Floats:
        """The smallest values by size are a run of those in order, so they need no second sort."""
        length, each = (share * self.count).astype(int)[:, None], np.arange(len(self.count))[:, None]
        spare = np.maximum(self.count[:, None] - length, 1)
        first = np.minimum(np.arange(spare.max(initial=1)), spare - 1)
        sizes: Floats = np.maximum(-self._ordered[each, first], self._ordered[each, first + length]).min(
            axis=1
        )
        return sizes.astype(float)
