"""Readings in columns, and the grid of rows that they fall on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints

_Times = TypeVar("_Times", int, Ints)


@dataclass(frozen=True, slots=True)
class Samples:
    meter: Ints
    time: Ints
    value: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([np.empty(0, np.int64), *(part.meter for part in parts)]),
            np.concatenate([np.empty(0, np.int64), *(part.time for part in parts)]),
            np.concatenate([np.empty(0), *(part.value for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Bools | Ints) -> Self:
        if which.dtype == bool and which.all():
            return self
        return type(self)(self.meter[which], self.time[which], self.value[which])


NO_SAMPLES = Samples.join([])


@dataclass(frozen=True, slots=True)
class Grid:
    """A row takes the step that leads up to its time, shifted by a tenth so that jitter does not cross rows."""

    step: int
    origin: int

    def row(self, time: _Times) -> _Times:
        return -((self.origin + self.step // 10 - time) // self.step)

    def time(self, row: _Times) -> _Times:
        return self.origin + row * self.step

    def last_row_by(self, time: int) -> int:
        return (time - self.origin) // self.step
