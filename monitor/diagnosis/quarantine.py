"""A source's latest rows, which it does not learn from until any fault in them has had time to show."""

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.saved import Saved, moved


class Quarantine:
    """Times rise. `run` counts the rows for which a reading has not changed, other than at zero."""

    def __init__(self, meters: int, first: int = 0) -> None:
        self.first = first  # the oldest row's number, among all the source's rows
        self.time, self.local = np.empty((2, 0), np.int64)
        self.readings, self.run = np.empty((0, meters)), np.empty((0, meters), np.int32)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def end(self) -> int:
        return self.first + len(self)

    def row(self, time: int) -> int:
        """The first at or after this time."""
        return int(np.searchsorted(self.time, time))

    def follows(self, step: int) -> Bools:
        """Whether each row comes straight after the one before."""
        follows = np.ones(len(self), bool)
        follows[1:] = self.time[1:] - self.time[:-1] < 1.5 * step
        return follows

    def append(self, time: Ints, local: Ints, readings: Floats) -> None:
        before = self.readings[-1:] if len(self) else readings[:1] * np.nan
        same = (readings == np.vstack([before, readings[:-1]])) & (readings != 0)
        place = np.arange(len(time), dtype=np.int32)[:, None]
        began = np.maximum.accumulate(np.where(same, -1 - self.run[-1:].sum(axis=0, dtype=np.int32), place))
        self.time, self.local = np.concatenate([self.time, time]), np.concatenate([self.local, local])
        self.readings, self.run = np.vstack([self.readings, readings]), np.vstack([self.run, place - began])

    def keep(self, rows: slice) -> None:
        self.first += rows.indices(len(self))[0]
        self.time, self.local = self.time[rows], self.local[rows]
        self.readings, self.run = self.readings[rows], self.run[rows]

    def save(self) -> Saved:
        """Its arrays are replaced and never changed, so they need no copy. Runs follow from the first."""
        rows = {"time": self.time, "local": self.local, "readings": self.readings}
        return rows | {"first": self.first, "run": self.run[:1]}

    def restore(self, saved: Saved, was_at: Ints) -> None:
        readings = moved(saved["readings"], was_at, np.nan)
        self.first, self.run = int(saved["first"]), moved(saved["run"], was_at, 0)
        self.time, self.local, self.readings = saved["time"][:1], saved["local"][:1], readings[:1]
        if len(readings) > 1:
            self.append(saved["time"][1:], saved["local"][1:], readings[1:])
