"""The latest rows, kept out of the baseline until any fault in them has had time to show."""

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Ints


def run_lengths(same: Bools, before: NDArray[np.int32] | int = 0) -> NDArray[np.int32]:
    """Down each column, for how many rows on end `same` has held. `before` is the run that leads in."""
    count = np.cumsum(same, axis=0, dtype=np.int32) + before
    lengths: NDArray[np.int32] = count - np.maximum.accumulate(count * ~same, axis=0)
    return lengths


class Recent:
    """Rows are addressed by their number, which counts a group's usable rows from its first."""

    def __init__(self, meters: int, capacity: int, first: int) -> None:
        self.first = self.end = first
        self.time = np.empty(capacity, np.int64)
        self.local = np.empty(capacity, np.int64)
        self.follows = np.empty(capacity, bool)
        self.raw = np.empty((capacity, meters))
        self.shift = np.empty((capacity, meters))  # the lasting changes that open events account for
        self.trusted = np.empty((capacity, meters))  # raw less shift; NaN for meters that are set aside
        self.pardoned = np.empty((capacity, meters), bool)  # set aside, but fit to learn from after all
        self.run = np.empty((capacity, meters), np.int32)  # rows for which the value has not changed

    def since(self, number: int) -> slice:
        return slice(max(number - self.first, 0), self.end - self.first)

    @property
    def now(self) -> int:
        return int(self.time[self.end - self.first - 1])

    def append(self, time: Ints, local: Ints, follows: Bools, values: Floats, shift: Floats) -> None:
        start = self.end - self.first
        new = slice(start, start + len(time))
        self.time[new], self.local[new], self.follows[new] = time, local, follows
        self.raw[new], self.shift[new], self.trusted[new] = values, shift, values - shift
        self.pardoned[new] = False
        previous = np.vstack([self.raw[start - 1] if start else values[0] * np.nan, values[:-1]])
        same = (values == previous) & (values != 0)
        self.run[new] = run_lengths(same, self.run[start - 1] if start else 0)
        self.end += len(time)

    def restore(self, values: Floats, first: int, meters: list[int]) -> Floats:
        """Put these meters' readings back into `values`."""
        rows = self.since(first)
        values[rows, meters] = self.raw[rows, meters] - self.shift[rows, meters]
        return values

    def add_shift(self, first: int, meters: list[int], change: Floats) -> None:
        rows = self.since(first)
        self.shift[rows, meters] += change
        self.trusted[rows] = np.where(np.isnan(self.trusted[rows]), np.nan, self.raw[rows] - self.shift[rows])

    def forget_before(self, number: int) -> None:
        kept = self.since(number)
        for column in (
            self.time,
            self.local,
            self.follows,
            self.raw,
            self.shift,
            self.trusted,
            self.pardoned,
            self.run,
        ):
            column[: kept.stop - kept.start] = column[kept]
        self.first += kept.start
