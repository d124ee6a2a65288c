"""Readings in columns, and the grid of rows that they fall on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.saved import Saved
from monitor.domain.settings import Settings
from monitor.domain.times import SECOND

NEVER = -(2**62)  # before any instant, yet safe to subtract
_PATIENCE_ROWS, _PATIENCE = 5, 5 * SECOND  # whichever is longer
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

    @classmethod
    def restore(cls, saved: Saved, now_at: Ints) -> Self:
        """`now_at` is the present position of each meter of the time, or −1 if it has gone."""
        return cls(saved["meter"], saved["time"], saved["value"]).moved(now_at)

    def save(self) -> Saved:
        return {"meter": self.meter.copy(), "time": self.time.copy(), "value": self.value.copy()}

    def moved(self, position: Ints) -> Self:
        """With meters at other positions. Those at −1 are left out."""
        meter = position[self.meter]
        return type(self)(meter, self.time, self.value)[meter >= 0]

    def span(self, meters: int) -> tuple[Ints, Ints]:
        """Each meter's oldest and newest stamp; −NEVER and NEVER for one that has none."""
        oldest, newest = np.full(meters, -NEVER), np.full(meters, NEVER)
        np.minimum.at(oldest, self.meter, self.time)
        np.maximum.at(newest, self.meter, self.time)
        return oldest, newest

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, which: Bools | Ints) -> Self:
        if which.dtype == bool and which.all():
            return self
        return type(self)(self.meter[which], self.time[which], self.value[which])


NO_SAMPLES = Samples.join([])


@dataclass(frozen=True, slots=True)
class Grid:
    """A row takes the step that leads up to its time, shifted by a tenth to allow for jitter."""

    step: int
    origin: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.step, settings.origin)

    @property
    def patience(self) -> int:
        """The rows that any meter may miss."""
        return max(_PATIENCE_ROWS, -(-_PATIENCE // self.step))

    def row(self, time: _Times) -> _Times:
        return (time - (self.end(-1) + 1)) // self.step

    def end(self, row: int) -> int:
        """The last instant that falls in a row."""
        return self.time(row) + self.step // 10

    def time(self, row: _Times) -> _Times:
        return self.origin + row * self.step

    def last_row_by(self, time: int) -> int:
        return (time - self.origin) // self.step
