"""Whether each source's link is up, and was at a given time."""

from collections import deque

import numpy as np

from monitor.domain.arrays import Bools, Ints

_REMEMBERED = 256  # changes; rows older than these have long closed


class Link:
    def __init__(self) -> None:
        self.up = False
        self.since: int | None = None  # by the wall clock; None until anything is known
        self.ever_up = False
        self._changes: deque[int] = deque(maxlen=_REMEMBERED)

    def set(self, up: bool, time: int) -> None:
        if up != self.up:
            # The first values that a source gives stand for the rows that were waiting for it.
            self._changes.append(max([time, *self._changes]) if self.ever_up else np.iinfo(np.int64).min)
            self.up, self.since, self.ever_up = up, time, True

    def was_up(self, times: Ints) -> Bools:
        changes_since = len(self._changes) - np.searchsorted(
            np.array(self._changes, np.int64), times, side="right"
        )
        was_up: Bools = (changes_since % 2 == 0) == self.up
        return was_up
