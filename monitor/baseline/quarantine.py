"""The latest rows, kept out of the baseline until any fault in them has had time to show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.baseline.layout import Residuals
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled


@dataclass(frozen=True, slots=True)
class Examined:
    baseline: object
    values: Floats
    residuals: Residuals


class Quarantine:
    """Rows are addressed by their number, which counts a group's usable rows from its first."""

    def __init__(self, meters: int, capacity: int, first: int) -> None:
        self.first = self.end = first
        self.time = np.empty(capacity, np.int64)
        self.local = np.empty(capacity, np.int64)
        self.follows = np.empty(capacity, bool)
        self.raw = np.empty((capacity, meters))
        self.aside = np.empty((capacity, meters), bool)  # not trusted, as a case has blamed the meter
        self.pardoned = np.empty((capacity, meters), bool)  # set aside, but fit to learn from after all
        self.run = np.empty((capacity, meters), np.int32)  # rows for which the value has not changed
        self.shift: Floats | None = None  # the lasting changes that open events account for, if there are any
        self.examined: Examined | None = None  # the last look at them all, to save working it out again

    def since(self, number: int) -> slice:
        return slice(max(number - self.first, 0), self.end - self.first)

    @property
    def now(self) -> int:
        return int(self.time[self.end - self.first - 1])

    def readings(self, rows: slice) -> Floats:
        """Less their shifts."""
        return self.raw[rows] if self.shift is None else self.raw[rows] - self.shift[rows]

    def trusted(self, rows: slice, aside: Bools) -> Floats:
        """Not to be written to."""
        return (
            np.where(aside[rows], np.nan, self.readings(rows)) if aside[rows].any() else self.readings(rows)
        )

    def present(self, first: int, aside: Bools) -> Bools:
        """Whether each meter has a trusted reading since that row."""
        return np.asarray(np.isfinite(self.trusted(self.since(first), aside)).any(axis=0))

    def trusting(self, first: int, meters: list[int]) -> Bools:
        """What would be set aside, were these meters trusted from that row on."""
        aside = self.aside.copy()
        aside[self.since(first), meters] = False
        return aside

    def set_aside(self, first: int, meters: list[int]) -> None:
        self.aside[self.since(first), meters] = True

    def trust(self, first: int, meters: list[int]) -> None:
        self.aside[self.since(first), meters] = False

    def append(self, time: Ints, local: Ints, follows: Bools, values: Floats, shift: Floats) -> None:
        start = self.end - self.first
        new = slice(start, start + len(time))
        self.time[new], self.local[new], self.follows[new], self.raw[new] = time, local, follows, values
        self.aside[new] = self.pardoned[new] = False
        if self.shift is not None or shift.any():
            self._shifts()[new] = shift
        if not start:
            self.run[0] = 0
        self.end += len(time)
        count_runs(self.raw[: new.stop], self.run, max(start, 1))

    def add_shift(self, first: int, meters: list[int], change: Floats) -> None:
        self._shifts()[self.since(first), meters] += change

    def forget_before(self, number: int) -> None:
        kept, self.examined = self.since(number), None
        if self.shift is not None and not self.shift[kept].any():
            self.shift = None
        columns = (self.time, self.local, self.follows, self.raw, self.aside, self.pardoned, self.run)
        for column in columns if self.shift is None else (*columns, self.shift):
            column[: kept.stop - kept.start] = column[kept]
        self.first += kept.start

    def _shifts(self) -> Floats:
        if self.shift is None:
            self.shift = np.zeros(self.raw.shape)
        return self.shift


@compiled
def count_runs(raw: Floats, run: NDArray[np.int32], start: int) -> None:
    """Carry `run` on from the row before `start`. Zero is left out: it is where a stopped pump rests."""
    for row in range(start, len(raw)):
        for meter in range(raw.shape[1]):
            same = (raw[row, meter] == raw[row - 1, meter]) & (raw[row, meter] != 0)
            run[row, meter] = (run[row - 1, meter] + 1) * same
