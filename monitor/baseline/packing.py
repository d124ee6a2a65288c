"""Sums of products, packed so that they are quick to add up and to invert.

A plant with many pumps needs an inverse for each of its modes, at every fit. Half of a symmetric matrix is
enough, in LAPACK's rectangular full packed form, and a meter that has never moved has only zeros to add.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dpftrf, dpftri, dtrttf

from monitor.baseline.layout import Layout
from monitor.domain.arrays import Floats, Ints


class Packing:
    def __init__(self, layout: Layout) -> None:
        floor = np.diag(layout.floor)
        floor[layout.blocks[:, None], layout.blocks] += layout.wander
        self._still = layout.blocks[:, layout.still & (layout.wander == 0)].ravel()
        self._entries, self._places, self._counts = _tables(len(floor), tuple(self._still.tolist()))
        self._floor, self._packed_floor, self._rows = floor, floor.take(self._entries), self._places[-1, -1]
        columns = np.r_[: layout.meters, layout.timing.start : len(floor)]
        self._unlagged = self._places[columns][:, columns], floor[columns][:, columns]
        self.size = len(self._entries)

    def products(self, rows: Floats) -> Floats:
        return (rows.T @ rows).take(self._entries)

    def rows(self, sums: Floats) -> Floats:
        """How many each of these sums is of."""
        return sums[..., self._rows]

    def means(self, sums: Floats, lagged: bool = True) -> Floats:
        """The square matrix of mean products, with the noise floor."""
        places, floor = (self._places, self._floor) if lagged else self._unlagged
        means: Floats = _unpacked(sums, places) * (1 / self.rows(sums)) + floor
        return means

    def precision(self, sums: Floats, own: Floats) -> tuple[Floats, float]:
        """The inverse of those means, and the squared distances by it of some rows, from their `own` sums."""
        order, means = len(self._floor) - len(self._still), sums * (1 / self.rows(sums)) + self._packed_floor
        factor, failed = dpftrf(order, means, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the rows' mean products are not positive definite")
        inverse = dpftri(order, factor, overwrite_a=True)[0]
        square = _unpacked(inverse, self._places)
        square[self._still, self._still] = 1 / self._floor[self._still, self._still]
        return square, float(inverse * self._counts @ own)


def _unpacked(packed: Floats, places: Ints) -> Floats:
    return np.append(packed, 0.0).take(places)


@lru_cache(64)
def _tables(columns: int, still: tuple[int, ...]) -> tuple[Ints, Ints, Floats]:
    """Where each packed entry is in the square, where each of the square's is packed, and how often."""
    moving = np.delete(np.arange(columns), still)
    entries = dtrttf(moving[:, None] * float(columns) + moving)[0].astype(np.int64)
    row, column = np.divmod(entries, columns)
    places = np.full((columns, columns), len(entries))
    places[row, column] = places[column, row] = np.arange(len(entries))
    return entries, places, np.where(row == column, 1.0, 2.0)
