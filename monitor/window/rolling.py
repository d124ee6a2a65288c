"""The rolling matrix that a baseline is learned from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Ints
from monitor.domain.saved import Saved, moved

MOST_ROWS = 12_288
RUN = 16  # rows that stay together when the matrix is thinned, so that lags survive


@dataclass(frozen=True, slots=True)
class RollingMatrix:
    """Usable rows, oldest first. A long window keeps one run of rows in `stride`, so memory is fixed."""

    number: Ints  # counts usable rows, so gaps in time leave none here
    local: Ints  # the local time
    follows: Bools  # the row before it in time is the one before it here
    values: NDArray[np.float32]
    real: Bools  # measured, not filled in
    stride: int = 1

    @classmethod
    def empty(cls, meters: int) -> Self:
        none = np.empty(0, np.int64)
        return cls(
            none, none, np.empty(0, bool), np.empty((0, meters), np.float32), np.empty((0, meters), bool)
        )

    def save(self) -> Saved:
        """It is large, and never changed in place, so it is not copied."""
        rows = {"number": self.number, "local": self.local, "follows": self.follows}
        return rows | {"values": self.values, "real": self.real, "stride": self.stride}

    @classmethod
    def restore(cls, saved: Saved, was_at: Ints) -> Self:
        values, real = saved["values"], saved["real"]
        if not np.array_equal(was_at, np.arange(values.shape[1])):
            values, real = moved(values, was_at, np.nan), moved(real, was_at, False)
        return cls(saved["number"], saved["local"], saved["follows"], values, real, int(saved["stride"]))

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __len__(self) -> int:
        return len(self.number)

    @property
    def end(self) -> int:
        """The number that the next row would have."""
        return int(self.number.max(initial=-1)) + 1

    def extended(self, new: Self, window: int | None = None) -> Self:
        """With later rows, and without those that have left the window."""
        number, stride = np.concatenate([self.number, new.number]), max(self.stride, new.stride)
        kept = np.ones(len(number), bool) if window is None else number >= max(self.end, new.end) - window
        kept[len(self) :] &= new.number // RUN % stride == 0
        while kept.sum() > MOST_ROWS:
            stride *= 2
            kept &= number // RUN % stride == 0
        old, added = kept[: len(self)], kept[len(self) :]
        follows = np.concatenate([self.follows, new.follows]) & np.roll(kept, 1)
        follows[1:] &= np.diff(number) <= 1
        return type(self)(
            number[kept],
            np.concatenate([self.local[old], new.local[added]]),
            follows[kept],
            _stacked(self.values, old, new.values[added]),
            _stacked(self.real, old, new.real[added]),
            stride,
        )

    def only(self, kept: Bools) -> Self:
        follows = self.follows & np.append(True, kept[:-1])
        return type(self)(
            self.number[kept],
            self.local[kept],
            follows[kept],
            self.values[kept],
            self.real[kept],
            self.stride,
        )

    def of_group(self, columns: Ints, step: int) -> tuple[Self, int]:
        """The rows in which these meters reported, and the usual time between them: maybe many steps."""
        rows = np.flatnonzero(self.real[:, columns].any(axis=1))
        gaps = np.diff(self.local[rows], prepend=self.local[rows[:1]])
        usual = max(int(np.sort(gaps)[len(gaps) // 2]), step) if len(rows) else step
        number = self.number[rows] * len(rows) // len(self)
        cells = np.ix_(rows, columns)
        follows = (gaps > 0) & (gaps < 1.5 * usual)
        return type(self)(
            number, self.local[rows], follows, self.values[cells], self.real[cells], self.stride
        ), usual


def _stacked(old: NDArray[Any], kept: Bools, new: NDArray[Any]) -> NDArray[Any]:
    """With no copy in between, as a whole site's history can be most of the memory in use."""
    rows = np.flatnonzero(kept)
    stacked = np.empty((len(rows) + len(new), old.shape[1]), np.result_type(old, new))
    old.take(rows, axis=0, out=stacked[: len(rows)], mode="clip")  # the default mode makes a copy
    stacked[len(rows) :] = new
    return stacked
