"""The two ways to tell which rows are due: by the wall clock, or by the readings' own stamps."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.times import MINUTE, SECOND
from monitor.window.front import Front, Verdict
from monitor.window.links import Link
from monitor.window.samples import Grid, Samples

_MOST_EMPTY_ROWS = 1000  # after a long suspension, only these are made up
_LEAST_STALL = 10 * SECOND
_LINK_PATIENCE = (5 * SECOND, MINUTE)


class _Clock:
    def __init__(self, grid: Grid, lateness: int, links: Mapping[str, Link], link_patience: int) -> None:
        self._grid, self._lateness, self._links, self._link_patience = grid, lateness, links, link_patience
        self._now: int | None = None
        self._started = 0

    def _set_time(self, time: int) -> None:
        if self._now is None or time < self._started:
            self._started = time
        self._now = time

    def _long_down(self) -> Iterator[tuple[str, int, int]]:
        for name, link in self._links.items():
            since = self._started if link.since is None else link.since
            patience = self._link_patience * (1 if link.ever_up else 2)
            if self._now is not None and not link.up and self._now - since >= patience:
                yield name, since, self._now


class WallClock(_Clock):
    def __init__(self, grid: Grid, lateness: int, links: Mapping[str, Link]) -> None:
        super().__init__(grid, lateness, links, int(np.clip(5 * grid.step, *_LINK_PATIENCE)))
        self._leeway = max(lateness, grid.step, MINUTE)  # clocks differ, and the last tick is a little old

    def tick(self, time: int) -> bool:
        """Whether the clock was set back too far to wait for it."""
        set_back = self._now is not None and time < self._now - self._leeway
        self._set_time(time)
        return set_back

    def admit(self, source: str, samples: Samples) -> Verdict:
        future = samples.time > (
            np.iinfo(np.int64).max if self._now is None else self._now + 2 * self._leeway
        )
        return Verdict(samples[~future], samples[future])

    def flush(self) -> list[Verdict]:
        return []

    def due(self) -> int | None:
        return None if self._now is None else self._grid.last_row_by(self._now - self._lateness)

    def left_behind(self, closed: int) -> bool:
        return True

    def empty_rows(self, closed: int | None, due: int) -> Ints:
        first = self._grid.row(self._started) if closed is None else closed + 1
        return np.arange(max(first, due - _MOST_EMPTY_ROWS), due + 1)

    def link_was_up(self, source: str, rows: Ints) -> Bools:
        return self._links[source].was_up(self._grid.time(rows))

    def lost_links(self, last_row_time: int | None) -> Iterator[tuple[str, int, int]]:
        """Each with its onset and the present time."""
        return self._long_down()


class DataClock(_Clock):
    """Rows wait for the slowest source, unless by the wall clock it has stalled."""

    def __init__(self, grid: Grid, lateness: int, links: Mapping[str, Link]) -> None:
        super().__init__(grid, lateness, links, _LINK_PATIENCE[0])
        self._fronts = {name: Front(grid, lateness) for name in links}
        self._heard: dict[str, int] = {}  # by the wall clock
        self._fresh: set[str] = set()  # heard since the last tick
        self._leader: tuple[int | None, int] = (None, 0)  # the furthest row, and when it was reached
        self._stall = _LEAST_STALL

    def tick(self, time: int) -> bool:
        self._set_time(time)
        furthest = max(self._rows(), default=None)
        if furthest != self._leader[0]:
            if self._leader[0] is not None:  # data that comes at a slow pace has not stalled
                self._stall = max(_LEAST_STALL, 3 * min(time - self._leader[1], self._grid.step))
            self._leader = (furthest, time)
        if self._fresh and not self._awaited():  # after a pause, the others get their time to resume too
            self._fresh.update(name for name, link in self._links.items() if link.up)
        self._heard.update(dict.fromkeys(self._fresh, time))
        self._fresh.clear()
        return False

    def admit(self, source: str, samples: Samples) -> Verdict:
        self._fresh.add(source)
        return self._fronts[source].admit(samples)

    def flush(self) -> list[Verdict]:
        return [front.flush() for front in self._fronts.values()]

    def due(self) -> int | None:
        awaited = [self._fronts[name].row for name in self._fresh.union(self._awaited())]
        if not awaited:
            return max(self._rows(), default=None)
        rows = [row for row in awaited if row is not None]
        # A row also waits for the source's next, as the rest of its own samples may be in the next batch.
        return (
            min(rows) - max(-(-self._lateness // self._grid.step), 1) if len(rows) == len(awaited) else None
        )

    def left_behind(self, closed: int) -> bool:
        return min(self._rows(), default=closed) < closed

    def empty_rows(self, closed: int | None, due: int) -> Ints:
        return np.empty(0, np.int64)

    def link_was_up(self, source: str, rows: Ints) -> Bools:
        front = self._fronts[source].row
        return np.full(len(rows), self._links[source].up) | (front is not None and rows <= front)

    def lost_links(self, last_row_time: int | None) -> Iterator[tuple[str, int, int]]:
        for name, since, now in self._long_down():
            if name not in self._awaited():
                yield (name, since, now) if last_row_time is None else (name, last_row_time, last_row_time)

    def _rows(self) -> list[int]:
        return [front.row for front in self._fronts.values() if front.row is not None]

    def _awaited(self) -> list[str]:
        now = self._started if self._now is None else self._now
        return [name for name in self._fronts if now - self._heard.get(name, self._started) < self._stall]
