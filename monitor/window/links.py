"""Whether each source's link is up, and was at a given time."""

from collections import deque

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.saved import Saved
from monitor.window.samples import NEVER

_REMEMBERED = 256  # changes; rows older than these have long closed


class Link:
    def __init__(self) -> None:
        self.up = False
        self.since: int | None = None  # by the wall clock; None until anything is known
        self._changes: deque[int] = deque(maxlen=_REMEMBERED)

    def save(self) -> Saved:
        return {"up": self.up, "since": self.since, "changes": list(self._changes)}

    def restore(self, saved: Saved) -> None:
        self.up, self.since = saved["up"], saved["since"]
        self._changes.extend(saved["changes"])

    @property
    def ever_up(self) -> bool:
        return bool(self._changes)

    def set(self, up: bool, time: int) -> None:
        if up != self.up:
            # The first values that a source gives stand for the rows that were waiting for it.
            self._changes.append(max(time, self._changes[-1]) if self.ever_up else NEVER)
            self.up, self.since = up, time

    def set_back(self, by: int) -> None:
        """The wall clock went back, and the past goes with it."""
        self._changes = deque((change - by for change in self._changes), _REMEMBERED)
        self.since = None if self.since is None else self.since - by

    def was_up(self, times: Ints) -> Bools:
        changes_since = len(self._changes) - np.searchsorted(
            np.array(self._changes, np.int64), times, side="right"
        )
        was_up: Bools = (changes_since % 2 == 0) == self.up
        return was_up
