"""The samples of rows that are still open."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled
from monitor.window.samples import NEVER, NO_SAMPLES, Grid, Samples

_THIN_FROM = 200_000  # samples
_DENSE = 8  # cells a sample, up to which it is quicker to count them than to sort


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

    def census(self) -> tuple[Ints, Ints]:
        """The rows that have samples, and how many meters each has."""
        samples = self.samples()
        return _census(self._grid.row(samples.time), samples.meter)

    def discard(self, which: Bools) -> None:
        self._keep(self.samples()[~which])

    def take(self, rows: Ints) -> Block:
        """Remove these rows, which are the oldest."""
        samples, shape = self.samples(), (len(rows), self._meters)
        value, last = np.full((2, *shape), np.nan)
        reported, time = np.zeros(shape, bool), np.zeros(shape, np.int64)
        columns = samples.meter, samples.time, samples.value
        taken = _fill(self._grid.end(0) + self._grid.step * rows, *columns, reported, value, time, last)
        self._keep(Samples(samples.meter[taken:], samples.time[taken:], samples.value[taken:]))
        return Block(rows, reported, value, time, last)

    def _keep(self, samples: Samples) -> None:
        self._parts = [samples]
        self._size = self._thinned_size = len(samples)

    def _thin(self, samples: Samples) -> Samples:
        if not len(samples):
            return NO_SAMPLES
        row = self._grid.row(samples.time)
        cell = (row - row.min()) * self._meters + samples.meter
        if (cell[1:] > cell[:-1]).all():
            return samples
        cells = int(cell.max()) + 1
        order, sound = _count_out(cell, samples.time, cells) if cells <= _DENSE * len(cell) else (cell, False)
        if not sound:
            order = np.lexsort((samples.time, cell))
        kept, repeated = _choose(order, cell, samples.time - self._grid.time(row))
        self._on_duplicates(samples.meter[repeated])
        return samples[kept]


@compiled
def _count_out(cell: Ints, time: Ints, cells: int) -> tuple[Ints, bool]:
    """The stable order by cell, and whether that leaves each cell's samples in order of time."""
    place, order = np.zeros(cells + 1, np.int64), np.empty(len(cell), np.int64)
    for each in cell:
        place[each + 1] += 1
    for each in range(cells):
        place[each + 1] += place[each]
    newest = np.full(cells, NEVER)
    for at, each in enumerate(cell):
        if time[at] < newest[each]:
            return order, False
        order[place[each]], newest[each] = at, time[at]
        place[each] += 1
    return order, True


@compiled
def _choose(order: Ints, cell: Ints, offset: Ints) -> tuple[Ints, Ints]:
    """Each cell's nearest sample and its last, and then those that a later one with their stamp replaces."""
    kept, repeated = np.empty_like(order), np.empty_like(order)
    keeps = repeats = 0
    nearest = -1
    for place, at in enumerate(order):
        last = place + 1 == len(order) or cell[order[place + 1]] != cell[at]
        # Of two with one stamp the later to arrive stands: it may be a correction, or a loss of quality.
        if not last and offset[order[place + 1]] == offset[at]:
            repeated[repeats], repeats = at, repeats + 1
            continue
        if nearest < 0 or abs(offset[at]) < abs(offset[nearest]):  # a tie goes to the earlier
            nearest = at
        if last:
            if nearest != at:
                kept[keeps], keeps = nearest, keeps + 1
            kept[keeps], keeps, nearest = at, keeps + 1, -1
    return kept[:keeps], repeated[:repeats]


@compiled
def _census(row: Ints, meter: Ints) -> tuple[Ints, Ints]:
    rows, meters, count = np.empty_like(row), np.empty_like(row), 0
    for at in range(len(row)):
        if at == 0 or row[at] != row[at - 1]:
            rows[count], meters[count], count = row[at], 1, count + 1
        elif meter[at] != meter[at - 1]:
            meters[count - 1] += 1
    return rows[:count], meters[:count]


@compiled
def _fill(
    ends: Ints,
    meters: Ints,
    times: Ints,
    values: Floats,
    reported: Bools,
    value: Floats,
    time: Ints,
    last: Floats,
) -> int:
    """Put samples in the rows that end at these instants, and say how many went in."""
    row = 0
    for at, meter in enumerate(meters):
        while times[at] > ends[row]:
            row += 1
            if row == len(ends):
                return at
        if not reported[row, meter]:
            reported[row, meter], value[row, meter], time[row, meter] = True, values[at], times[at]
        last[row, meter] = values[at]
    return len(meters)
