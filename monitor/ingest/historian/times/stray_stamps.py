"""Finds the stamps that lie far from the rest, as a file's rows go by."""

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.times import DAY
from monitor.ingest.historian.runs import Shelf, Shelved

_FAR = 30 * DAY
_NEVER_SET = 3652 * DAY  # a clock that shows a year before 1980 has lost its setting
_USUAL_OF = 50  # the earliest gaps, which give the usual one


def distinct(time: Ints) -> Ints:
    """As `np.unique`, but far quicker for what is nearly in order."""
    time = np.sort(time, kind="stable")
    return time[np.diff(time, prepend=time[:1] - 1) > 0]


class Instants:
    """What times there are, whatever their order."""

    def __init__(self) -> None:
        self._earliest = self._ends_of_days = np.empty(0, np.int64)
        self._recent = 0  # how many more are of our own age than before it

    def add(self, time: Ints) -> None:
        time = distinct(time)
        self._recent += len(time) - 2 * int(time.searchsorted(2 * _NEVER_SET, "right"))
        self._earliest = distinct(np.append(self._earliest, time[: _USUAL_OF + 1]))[: _USUAL_OF + 1]
        time = distinct(np.append(self._ends_of_days, time))
        midnight = np.diff(time // DAY) > 0
        self._ends_of_days = time[np.append(True, midnight) | np.append(midnight, True)]

    @property
    def far(self) -> int | None:
        """None if there are too few to tell."""
        gaps = np.diff(self._earliest)
        return max(_FAR, 100 * int(np.quantile(gaps, 0.5, method="lower"))) if len(gaps) > 1 else None

    def lone(self, far: int) -> Ints:
        apart = np.concatenate([[True], np.diff(self._ends_of_days) > far, [True]])
        return self._ends_of_days[np.flatnonzero(apart[:-1] & apart[1:])]

    def never_set(self, time: Ints) -> Bools:
        return (time < _NEVER_SET) & (self._recent >= 0)


class Steps:
    """How time moves from each row to the next of its series, such as a tag's in a long file."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._first_line = self._last_line = self._last_time = np.empty(0, np.int64)  # line 0 is none yet
        self._count = self._forward = self._back = 0
        self._leaps: list[Shelved] = []  # the lines before and after each long step, and its length

    def add(self, line: Ints, time: Ints, series: Ints) -> None:
        if (more := int(series.max()) + 1 - len(self._last_line)) > 0:
            self._first_line, self._last_line, self._last_time = (
                np.pad(each, (0, more)) for each in (self._first_line, self._last_line, self._last_time)
            )
        order = np.argsort(series, kind="stable")
        line, time, series = line[order], time[order], series[order]
        starts = np.append(0, np.flatnonzero(series[1:] != series[:-1]) + 1)
        ends, present = np.append(starts[1:], len(series)) - 1, series[starts]
        new = self._last_line[present] == 0
        self._first_line[present[new]] = line[starts[new]]
        before, step = np.roll(line, 1), time - np.roll(time, 1)
        before[starts] = self._last_line[present]
        step[starts] = np.where(new, 0, time[starts] - self._last_time[present])
        self._last_line[present], self._last_time[present] = line[ends], time[ends]
        self._count += len(step) - int(new.sum())
        self._forward += int(np.count_nonzero(step > 0))
        self._back += int(np.count_nonzero(step < 0))
        if (leap := np.abs(step) > _FAR).any():
            self._leaps.append(self._shelf.put(np.stack([before[leap], line[leap], step[leap]], axis=1)))

    @property
    def newest_first(self) -> bool:
        return self._back > self._forward

    def strays(self, far: int) -> Ints:
        """A wild stamp may land among good ones. Then only the file's order shows it, if it has one."""
        if not self._leaps or min(self._back, self._forward) > 0.1 * self._count:
            return np.empty(0, np.int64)
        before, after, step = np.concatenate([leaps[:] for leaps in self._leaps]).T
        against, along = (-step, step)[:: -1 if self.newest_first else 1]
        left, reached = before[against > far], after[against > far]
        inner = np.union1d(
            np.intersect1d(reached, before[along > far]), np.intersect1d(left, after[along > far])
        )
        # At either end of a series, a good stamp beside a wild one looks wild too.
        first = left[np.isin(left, self._first_line) & ~np.isin(reached, inner)]
        last = reached[np.isin(reached, self._last_line) & ~np.isin(left, inner)]
        return np.concatenate([inner, first, last])
