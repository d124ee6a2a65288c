"""A file's rows on disk, as runs that are each in order of time, and the merging of those."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Ints
from monitor.tables.scratch import discard, scratch_file, writing_scratch

EMPTY = np.inf  # among values: the cell is no reading
MARK_CELLS = 1024  # between the times of a run that stay in memory


class Shelf:
    """Keeps arrays until nothing refers to them."""

    def __init__(self) -> None:
        self.file = scratch_file()
        self.end = 0  # set it back to give up what was put since
        weakref.finalize(self, discard, self.file)

    def put(self, array: NDArray[Any]) -> "Shelved":
        with writing_scratch():
            start = self.file.seek(self.end)
            self.end += self.file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            self.file.flush()
        return Shelved(self, start, array.dtype, array.shape)


@dataclass(frozen=True, slots=True)
class Shelved:
    shelf: Shelf
    start: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        first, end, _ = rows.indices(len(self))
        row = self.dtype.itemsize * prod(self.shape[1:])
        self.shelf.file.seek(self.start + first * row)
        content = self.shelf.file.read((end - first) * row)
        return np.frombuffer(content, self.dtype).reshape(end - first, *self.shape[1:])


@dataclass(frozen=True, slots=True)
class Run:
    """Some rows of one time column. Those of one instant are in the order that they were logged."""

    line: Shelved  # in the file
    time: Shelved
    series: Shelved  # which of a long file's tags each row has; otherwise zero
    values: Shelved  # a column for each column of values
    marks: Ints  # the time of every `stride`th row
    stride: int
    last: int  # time

    @classmethod
    def put(cls, shelf: Shelf, line: Ints, time: Ints, series: NDArray[Any], values: NDArray[Any]) -> "Run":
        stride = max(1, MARK_CELLS // values.shape[1])
        marks, last = time[::stride].copy(), int(time[-1])
        return cls(
            shelf.put(line), shelf.put(time), shelf.put(series), shelf.put(values), marks, stride, last
        )


def merge(runs: Sequence[Run], cells: int) -> Iterator[tuple[list[tuple[int, slice]], float]]:
    """Stretches of about so many cells, oldest first: which rows of which runs, and the share done."""
    if not runs:
        return
    following, done = np.array([run.marks[0] for run in runs]), [0] * len(runs)
    ends = _ends(runs, cells)
    for count, end in enumerate(ends.tolist(), 1):
        taken = []
        for at in np.flatnonzero(following <= end).tolist():
            run, start = runs[at], done[at]
            passed = int(run.marks.searchsorted(end, "right"))
            near = max(start, (passed - 1) * run.stride)
            time = run.time[near : passed * run.stride + 1]
            within = int(time.searchsorted(end, "right"))
            following[at] = time[within] if within < len(time) else np.iinfo(np.int64).max
            done[at] = near + within
            taken.append((at, slice(start, done[at])))
        yield taken, count / len(ends)


def _ends(runs: Sequence[Run], cells: int) -> Ints:
    """Where many runs overlap, stretches are longer, so that each gives enough to be worth a read."""
    firsts, lasts = np.sort([run.marks[0] for run in runs]), np.sort([run.last for run in runs])
    overlapping = int((np.arange(1, len(runs) + 1) - lasts.searchsorted(firsts)).max())
    marks = np.concatenate([run.marks for run in runs])
    sizes = [
        np.diff(np.arange(len(run.marks)) * run.stride, append=len(run.time)) * run.values.shape[1]
        for run in runs
    ]
    order = np.argsort(marks, kind="stable")
    total, cells = np.cumsum(np.concatenate(sizes)[order]), max(cells, overlapping * MARK_CELLS)
    cuts = order[total.searchsorted(np.arange(cells, total[-1], cells), "right")]
    return np.unique(np.append(marks[cuts], lasts[-1]))
