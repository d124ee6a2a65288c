"""A linear map as a list of steps `row[target] += weight * row[source]`.

One list gives both the map and its transpose, so the two cannot disagree, and no matrix is ever formed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.jacobian.operator_loops import sweep

Part = tuple[Ints | int, Ints | int, Ints | int, int]  # of `Steps`; one number stands for all

_LANES = 48  # the most vectors that go through side by side, so that the loops over them vectorise


class LinearOperator(NamedTuple):
    targets: Ints
    sources: Ints
    weights: Floats

    def run(self, work: Floats) -> None:
        sweep(work, *self, False)

    def run_back(self, work: Floats) -> None:
        sweep(work, *self, True)


class Steps(NamedTuple):
    """An operator but for its weights, each of which is an entry of a table, times a sign."""

    targets: Ints
    sources: Ints
    entries: Ints
    signs: Ints

    @classmethod
    def of(cls, *parts: Part) -> "Steps":
        sizes = [np.broadcast(*part).size for part in parts]
        table, first = np.empty((4, sum(sizes)), dtype=np.int64), 0
        for part, size in zip(parts, sizes, strict=True):
            for row, values in zip(table, part, strict=True):
                row[first : first + size] = values
            first += size
        return cls(*table)

    def operator(self, table: Floats) -> LinearOperator:
        return LinearOperator(self.targets, self.sources, table[self.entries] * self.signs)


class WorkArrays:
    """Room for operators to run in. All the arrays that it gives share that room."""

    def __init__(self, rows: int) -> None:
        self.rows, self._room = rows, np.zeros(rows * _LANES)
        self.vector = np.zeros(rows)

    def blocks(self, columns: int) -> Iterator[tuple[slice, Floats]]:
        """The columns that go through an operator together, and an array with a lane for each."""
        for first in range(0, columns, _LANES):
            lanes = min(_LANES, columns - first)
            yield slice(first, first + lanes), self._room[: self.rows * lanes].reshape(self.rows, lanes)
