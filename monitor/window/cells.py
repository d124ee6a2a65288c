"""The samples of rows that are still open."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.window.samples import NO_SAMPLES, Grid, Samples

_THIN_FROM = 200_000  # samples


@dataclass(frozen=True, slots=True)
class Block:
    """Rows by meters. A cell's value is its sample nearest to the row's time; its last is the one to hold."""

    row: Ints
    reported: Bools
    value: Floats
    time: Ints
    last: Floats


class OpenCells:
    """Keeps at most two samples a cell, however fast a meter reports."""

    def __init__(self, grid: Grid, meters: int, on_duplicates: Callable[[Ints], None]) -> None:
        self._grid, self._meters, self._on_duplicates = grid, meters, on_duplicates
        self._parts: list[Samples] = []
        self._size = self._thinned_size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, samples: Samples) -> None:
        self._parts.append(samples)
        self._size += len(samples)
        if self._size > max(_THIN_FROM, 2 * self._thinned_size):
            self.samples()

    def samples(self) -> Samples:
        """In order of row, meter and time."""
        if len(self._parts) != 1 or self._size != self._thinned_size:
            self._keep(self._thin(Samples.join(self._parts)))
        return self._parts[0]

    def discard(self, which: Bools) -> None:
        self._keep(self.samples()[~which])

    def take(self, rows: Ints) -> Block:
        """Remove these rows, which are the oldest."""
        samples = self.samples()
        taken = self._grid.row(samples.time) <= rows[-1]
        self._keep(samples[~taken])
        samples = samples[taken]
        shape = (len(rows), self._meters)
        cell = np.searchsorted(rows, self._grid.row(samples.time)) * self._meters + samples.meter
        block = Block(
            rows,
            np.zeros(shape, bool),
            np.full(shape, np.nan),
            np.zeros(shape, np.int64),
            np.full(shape, np.nan),
        )
        is_last = np.diff(cell, append=-1) != 0
        is_nearest = np.diff(cell, prepend=-1) != 0
        block.reported.put(cell, True)
        block.last.put(cell[is_last], samples.value[is_last])
        block.value.put(cell[is_nearest], samples.value[is_nearest])
        block.time.put(cell[is_nearest], samples.time[is_nearest])
        return block

    def _keep(self, samples: Samples) -> None:
        self._parts = [samples]
        self._size = self._thinned_size = len(samples)

    def _thin(self, samples: Samples) -> Samples:
        if not len(samples):
            return NO_SAMPLES
        row = self._grid.row(samples.time)
        cell = (row - row.min()) * self._meters + samples.meter
        if (np.diff(cell) > 0).all():
            return samples
        order = np.lexsort((samples.time, cell))
        samples, cell = samples[order], cell[order]
        # Of two with one stamp the later to arrive stands: it may be a correction, or a loss of quality.
        repeated = (np.diff(cell, append=-1) == 0) & (np.diff(samples.time, append=0) == 0)
        self._on_duplicates(samples.meter[repeated])
        samples, cell = samples[~repeated], cell[~repeated]

        # Twice the distance, and one more after the row's time, so that a tie goes to the earlier sample.
        offset = samples.time - self._grid.time(self._grid.row(samples.time))
        distance = 2 * np.abs(offset) + (offset > 0)
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        least = np.repeat(np.minimum.reduceat(distance, starts), np.diff(starts, append=len(cell)))
        return samples[(distance == least) | (np.diff(cell, append=-1) != 0)]
