"""The two ways to tell which rows are due: by the wall clock, or by the readings' own stamps."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.saved import Saved, nest, part
from monitor.domain.times import MINUTE, SECOND
from monitor.window.links import Link
from monitor.window.samples import NEVER, NO_SAMPLES, Grid, Samples
from monitor.window.skew import Skew
from monitor.window.watermark import Sorted, Watermark

_LEAST_STALL = 10 * SECOND
_LINK_PATIENCE = (5 * SECOND, MINUTE)


class _Clock:
    def __init__(self, grid: Grid, lateness: int, links: Mapping[str, Link], link_patience: int) -> None:
        self._grid, self._lateness, self._links, self._link_patience = grid, lateness, links, link_patience
        self._wall: int | None = None
        self._started = 0  # when the ticks began, or began again

    def _long_down(self) -> Iterator[tuple[str, int, int]]:
        """Each with its onset and the present time. After a restart, a link has time to come back."""
        for name, link in self._links.items():
            since = self._started if link.since is None else link.since
            patience = self._link_patience * (1 if link.ever_up else 2)
            if self._wall is not None and not link.up and self._wall - max(since, self._started) >= patience:
                yield name, since, self._wall


class WallClock(_Clock):
    """Time that no tick saw, as in a restart or a step of the clock, has rows only where it has readings."""

    def __init__(self, grid: Grid, lateness: int, links: Mapping[str, Link], source_of: Ints) -> None:
        super().__init__(grid, lateness, links, int(np.clip(5 * grid.step, *_LINK_PATIENCE)))
        self._jump = max(4 * grid.step, 2 * MINUTE)
        leeway = max(grid.step, MINUTE)  # clocks differ, and the last tick is a little old
        self._skew = Skew(source_of, leeway)
        self._earlier: list[list[int]] = []  # the spans of time that ticks saw, before the present one

    def save(self) -> Saved:
        spans = [[*span] for span in self._earlier]
        return {"wall": self._wall, "started": self._started, "earlier": spans} | self._skew.save()

    def restore(self, saved: Saved, was_at: Ints, now_at: Ints) -> None:
        self._wall, self._started = saved["wall"], saved["started"]
        self._earlier = [[*span] for span in saved["earlier"]]
        self._skew.restore(saved, was_at)

    @property
    def now(self) -> int | None:
        return self._wall

    def tick(self, time: int) -> int:
        """How far the clock was set back, if that is too far to wait for it; otherwise 0."""
        before, self._wall = self._wall, time
        if before is not None and abs(time - before) <= self._jump:
            return 0
        if before is not None and time > before:
            self._earlier.append([self._started, before])
        else:
            self._earlier = []
        self._started = time
        return 0 if before is None else max(before - time, 0)

    def admit(self, source: str, samples: Samples) -> Sorted:
        return Sorted(samples, NO_SAMPLES) if self._wall is None else self._skew.admit(samples, self._wall)

    def flush(self) -> list[Sorted]:
        return []

    def due(self) -> int | None:
        if self._wall is None:
            return None
        # What was sent while we were away gets the usual time to arrive.
        waiting = self._earlier and self._wall < self._started + self._lateness
        return self._grid.last_row_by((self._earlier[-1][1] if waiting else self._wall) - self._lateness)

    def floor(self) -> int | None:
        """The last row that is past before any has closed."""
        return None if self._wall is None else self._grid.last_row_by(self._started - self._lateness) - 1

    def empty_rows(self, closed: int | None, due: int) -> Ints:
        """The rows up to `due` that close even with no sample."""
        grid = self._grid
        done = grid.row(self._started) - 1 if closed is None else closed
        self._earlier = [span for span in self._earlier if grid.last_row_by(span[1]) > done]
        return np.concatenate(
            [
                np.arange(max(grid.row(first), done + 1), min(grid.last_row_by(last), due) + 1)
                for first, last in self._spans()
            ]
        )

    def link_was_up(self, source: str, rows: Ints) -> Bools:
        seen = np.zeros(len(rows), bool)
        for first, last in self._spans():
            seen |= (rows >= self._grid.row(first)) & (rows <= self._grid.row(last))
        return seen & self._links[source].was_up(self._grid.time(rows))

    def lost_links(self, last_row_time: int | None) -> Iterator[tuple[str, int, int]]:
        return self._long_down()

    def _spans(self) -> list[list[int]]:
        return [*self._earlier, [self._started, self._wall or 0]]


class DataClock(_Clock):
    """Rows wait for the slowest source, unless by the wall clock it has stalled."""

    def __init__(self, grid: Grid, lateness: int, links: Mapping[str, Link], source_of: Ints) -> None:
        super().__init__(grid, lateness, links, _LINK_PATIENCE[0])
        self._watermarks = {name: Watermark(grid, lateness) for name in links}
        self._heard: dict[str, int] = {}  # by the wall clock
        self._fresh: set[str] = set()  # heard since the last tick
        self._leader: tuple[int | None, int] = (None, 0)  # the furthest row, and when it was reached
        self._stall = _LEAST_STALL

    def save(self) -> Saved:
        saved: Saved = {
            "times": [self._wall, self._started, self._stall, *self._leader],
            "sources": list(self._watermarks),
            "heard": dict(self._heard),
            "fresh": sorted(self._fresh),
        }
        for number, watermark in enumerate(self._watermarks.values()):
            saved |= nest(f"front{number}", watermark.save())
        return saved

    def restore(self, saved: Saved, was_at: Ints, now_at: Ints) -> None:
        self._wall, self._started, self._stall, furthest, reached = saved["times"]
        self._leader, self._heard = (furthest, reached), dict(saved["heard"])
        self._fresh = set(saved["fresh"]) & set(self._watermarks)
        for number, name in enumerate(saved["sources"]):
            if name in self._watermarks:
                self._watermarks[name].restore(part(saved, f"front{number}"), now_at)

    @property
    def now(self) -> int | None:
        return self._grid.time(max(rows)) if (rows := self._rows()) else None

    def tick(self, time: int) -> int:
        if self._wall is None or not 0 <= time - self._wall < self._stall:  # then silence proves nothing
            self._started, self._heard = time, {}
        self._wall = time
        furthest = max(self._rows(), default=None)
        if furthest != self._leader[0]:
            if self._leader[0] is not None:  # data that comes at a slow pace has not stalled
                self._stall = max(_LEAST_STALL, 3 * min(time - self._leader[1], self._grid.step))
            self._leader = (furthest, time)
        if self._fresh and not self._awaited():  # after a pause, the others get their time to resume too
            self._fresh.update(name for name, link in self._links.items() if link.up)
        self._heard.update(dict.fromkeys(self._fresh, time))
        self._fresh.clear()
        return 0

    def admit(self, source: str, samples: Samples) -> Sorted:
        self._fresh.add(source)
        return self._watermarks[source].admit(samples)

    def flush(self) -> list[Sorted]:
        return [watermark.flush() for watermark in self._watermarks.values()]

    def due(self) -> int | None:
        awaited = [self._watermarks[name].row for name in self._fresh.union(self._awaited())]
        if not awaited:
            return max(self._rows(), default=None)
        rows = [row for row in awaited if row is not None]
        # A row also waits for the source's next, as the rest of its own samples may be in the next batch.
        wait = max(-(-self._lateness // self._grid.step), 1)
        return min(rows) - wait - 1 if len(rows) == len(awaited) else None

    def floor(self) -> int | None:
        return None

    def empty_rows(self, closed: int | None, due: int) -> Ints:
        return np.empty(0, np.int64)

    def link_was_up(self, source: str, rows: Ints) -> Bools:
        watermark = self._watermarks[source].row
        return np.logical_or(rows <= (NEVER if watermark is None else watermark), self._links[source].up)

    def lost_links(self, last_row_time: int | None) -> Iterator[tuple[str, int, int]]:
        for name, since, now in self._long_down():
            if name not in self._awaited():
                yield (name, since, now) if last_row_time is None else (name, last_row_time, last_row_time)

    def _rows(self) -> list[int]:
        return [watermark.row for watermark in self._watermarks.values() if watermark.row is not None]

    def _awaited(self) -> list[str]:
        now = self._started if self._wall is None else self._wall
        return [name for name in self._watermarks if now - self._heard.get(name, self._started) < self._stall]
