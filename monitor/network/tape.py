"""A linear map as a list of steps `row[target] += weight * row[source]`.

One list gives both the map and its transpose, so the two cannot disagree, and no matrix is ever formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network import kernels
from monitor.network.kernels import LANES

Steps = tuple[Ints, Ints, Floats]  # targets, sources and weights


def steps(targets: Ints | int, sources: Ints | int, weights: Floats | float) -> Steps:
    """One number stands for all."""
    size = np.broadcast(targets, sources, weights).size
    return (
        targets if isinstance(targets, np.ndarray) else np.full(size, targets),
        sources if isinstance(sources, np.ndarray) else np.full(size, sources),
        weights if isinstance(weights, np.ndarray) else np.full(size, weights),
    )


@dataclass(frozen=True, slots=True)
class Tape:
    targets: Ints
    sources: Ints
    weights: Floats

    @classmethod
    def of(cls, parts: list[Steps]) -> "Tape":
        targets, sources, weights = zip(*parts, strict=True)
        return cls(np.concatenate(targets), np.concatenate(sources), np.concatenate(weights))

    def between(self, given: slice | Ints, wanted: slice, rows: int) -> "Tape":
        """Only the steps by which these rows bear on those."""
        live, needed = np.zeros((2, rows), dtype=bool)
        live[given] = needed[wanted] = True
        kept = np.empty(len(self.weights), dtype=bool)
        kernels.prune(self.targets, self.sources, self.weights, live, needed, kept)
        return Tape(self.targets[kept], self.sources[kept], self.weights[kept])

    def run(self, work: Floats) -> None:
        kernels.sweep(self.targets, self.sources, self.weights, work, False)

    def run_back(self, work: Floats) -> None:
        kernels.sweep(self.targets, self.sources, self.weights, work, True)


def new_work(rows: int) -> Floats:
    """Rows for a tape to run on, each starting on a cache line."""
    store = np.zeros(rows * LANES + 8)
    skip = -store.ctypes.data % 64 // 8
    return store[skip : skip + rows * LANES].reshape(rows, LANES)


def blocks(columns: int) -> Iterator[tuple[slice, int]]:
    """The columns that go through a tape together, and how many they are."""
    for first in range(0, columns, LANES):
        yield slice(first, first + LANES), min(LANES, columns - first)
