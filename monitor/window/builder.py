"""Sorts readings into the live rows and the late, and decides when the live rows close."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.inputs import OLDEST, Flush, Input, Readings, SourceStatus, Tick
from monitor.domain.meters import Meter, Reporting
from monitor.domain.results import Rows
from monitor.domain.saved import Saved, nest, part, places
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY
from monitor.window.arrivals import Arrivals
from monitor.window.assembly import Assembler
from monitor.window.clocks import DataClock, WallClock
from monitor.window.links import Link
from monitor.window.samples import NEVER, NO_SAMPLES, Grid, Samples
from monitor.window.silence import Silence

LARGEST_VALUE = 1e15  # beyond this it is a device's error code, and its square would swamp the baseline


@dataclass(frozen=True, slots=True)
class Closed:
    rows: Rows
    reports: list[Report]  # of `no_data`
    late: Samples  # those of meters that are always late, and new ones of any meter that missed their rows
    flushed: bool


def learned_until(time: int | None) -> Saved:
    """The state of a window that has had no live reading, after files that ended at this time."""
    return {} if time is None else {"learned_until": time}


class RowBuilder:
    def __init__(self, meters: Sequence[Meter], settings: Settings, saved: Saved | None = None) -> None:
        self._grid, self._tags = Grid.of(settings), [meter.tag for meter in meters]
        self._timing = [settings.step, settings.origin, settings.clock.value]
        self._links = {meter.source: Link() for meter in meters}
        self._names = list(self._links)
        self._source_of = places([meter.source for meter in meters], self._names)
        clock = WallClock if settings.clock is Clock.WALL else DataClock
        self._clock = clock(self._grid, settings.lateness, self._links, self._source_of)
        self._rows = Assembler(meters, self._grid, self.reject)
        self._on_change = np.array([meter.reporting is Reporting.ON_CHANGE for meter in meters])
        self._late: list[Samples] = []
        self.silence = Silence(meters, self._grid.patience, settings.timezone)
        self.arrivals = Arrivals(meters, self._grid, settings.lateness)
        self.rejected: Counter[tuple[str, str]] = Counter()
        self.restamped: Counter[str] = Counter()
        self._learned_until: int = (saved or {}).get("learned_until", NEVER)
        if (
            saved and saved.get("timing") == self._timing
        ):  # under another step, its counts of rows mean nothing
            self._restore(saved)

    def save(self) -> Saved:
        links = {name: link.save() for name, link in self._links.items()}
        return (
            {"tags": list(self._tags), "timing": list(self._timing), "links": links}
            | {"learned_until": self._learned_until}
            | nest("clock", self._clock.save())
            | nest("rows", self._rows.save())
            | nest("silence", self.silence.save())
            | nest("arrivals", self.arrivals.save())
        )

    def _restore(self, saved: Saved) -> None:
        was_at, now_at = places(self._tags, saved["tags"]), places(saved["tags"], self._tags)
        for name in self._links.keys() & saved["links"].keys():
            self._links[name].restore(saved["links"][name])
        self._clock.restore(part(saved, "clock"), was_at, now_at)
        self._rows.restore(part(saved, "rows"), was_at, now_at)
        self.silence.restore(part(saved, "silence"), was_at)
        self.arrivals.restore(part(saved, "arrivals"), was_at)

    @property
    def now(self) -> int | None:
        """By the wall clock, or as far as the stamps have got."""
        return self._clock.now

    @property
    def latest(self) -> Floats:
        """Each meter's value in the last live row that had one."""
        return self._rows.latest

    @property
    def live_until(self) -> int:
        """The time up to which the live rows are done. With no live meter, there are none to wait for."""
        return -NEVER if self.arrivals.late.all() else self._rows.closed_until

    def reject(self, meters: Ints, reason: str) -> None:
        if len(meters):
            for source, count in zip(*np.unique(self._source_of[meters], return_counts=True), strict=True):
                self.rejected[self._names[source], reason] += int(count)

    def step(self, inputs: Sequence[Input]) -> Closed:
        if self.now is None:  # readings that came before the first tick are judged by it too
            for tick in [item for item in inputs if isinstance(item, Tick)][:1]:
                self._tick(tick.time)
        for item in inputs:
            match item:
                case Readings():
                    self._take(item)
                case SourceStatus() if item.source in self._links:
                    self._links[item.source].set(item.up, item.time)
                case Tick():
                    self._tick(item.time)
        flush = any(isinstance(item, Flush) for item in inputs)
        for verdict in self._clock.flush() if flush else []:
            self.reject(verdict.wild.meter, "wild_stamp")
            self._sort(verdict.accepted)

        reports: list[Report] = []
        blocks = [self._close(rows, reports) for rows in self._rows.blocks(self._rows_to_close(flush))]
        last = None if self._rows.closed is None else self._grid.time(self._rows.closed)
        for down in self._clock.lost_links(last):
            reports += self.silence.link_down(*down)
        late, self._late = Samples.join(self._late), []
        return Closed(Rows.join(blocks, len(self._tags)), reports, late, flush)

    def _tick(self, time: int) -> None:
        if by := self._clock.tick(time):
            for link in self._links.values():
                link.set_back(by)
            self.arrivals.set_back(by)
            self._begin_again(np.ones(len(self._tags), bool))
        if self._rows.closed is None and not len(self._rows.cells):
            self._rows.closed = self._clock.floor()

    def _begin_again(self, meters: Bools) -> None:
        """Time went back. What these meters sent for the open rows now lies in the future."""
        samples = self._rows.cells.samples()
        dropped = meters[samples.meter]
        standing = samples[dropped & self._on_change[samples.meter]]
        self._rows.holder.last[standing.meter] = standing.value
        self.reject(samples.meter[dropped], "wild_stamp")
        self._rows.cells.discard(dropped)
        self._rows.newest[meters], self._rows.closed = NEVER, None

    def _take(self, readings: Readings) -> None:
        if not len(readings.time):
            return
        meter, time = _plain(readings.meter, np.int64), _plain(readings.time, np.int64)
        value = _plain(readings.value, np.float64)
        if (absurd := np.abs(value) > LARGEST_VALUE).any():
            self.reject(meter[absurd], "absurd_value")
            value = np.where(absurd, np.nan, value)
        samples, source = Samples(meter, time, value), self._source_of[meter[0]]
        self._rows.holder.refusals.heard(samples)
        # An upload says nothing of what time it is.
        if (upload := self._rows.is_closed(samples)).any():
            upload &= (self.arrivals.late | (self._rows.newest == NEVER))[meter] | self._learned(samples)
        if upload.all():
            self._sort(samples)
            return
        verdict = self._clock.admit(self._names[source], samples[~upload])
        if verdict.restamped:
            self.restamped[self._names[source]] += verdict.restamped
        if verdict.rewound:
            self.arrivals.forget(self._source_of == source)
            self._begin_again(self._source_of == source)
        self._sort(Samples.join([samples[upload], verdict.accepted]) if upload.any() else verdict.accepted)
        # A logger whose clock is a little fast still has its readings in order.
        wild = verdict.wild
        fast = self.arrivals.late[wild.meter] & (np.abs(wild.time - (self.now or 0)) < DAY)
        self._late.append(wild[fast])
        self.reject(wild.meter[~fast], "wild_stamp")
        self._rows.holder.refusals.refused(wild)

    def _sort(self, samples: Samples) -> None:
        rows, now = self._rows, self.now
        if not len(samples) or now is None:
            rows.add(samples[~rows.is_closed(samples)])
            return
        closed = rows.is_closed(samples)
        ancient = closed & (samples.time < now - OLDEST)
        behind = samples.time <= rows.closed_until
        if (past := ancient | (closed & self._learned(samples))).any():
            new = np.zeros(len(samples), bool)
            new[~past] = self.arrivals.note(samples[~past], behind[~past], now)
        else:
            new = self.arrivals.note(samples, behind, now)
        always_late = self.arrivals.late[samples.meter] & ~past
        refused = NO_SAMPLES
        if closed.any() or always_late.any():
            missed = closed & ~always_late
            # Too late for its own row, a value that is reported on change still stands for the rows to come.
            stands = missed & (samples.time >= rows.newest[samples.meter])
            stands &= self._on_change[samples.meter] | ~behind
            repeated = missed & (samples.time == rows.newest[samples.meter]) & ~stands
            self._stand(samples[stands])
            kept = always_late | (missed & new & behind)
            kept &= always_late | ~stands | (samples.time < rows.newest[samples.meter])
            self._late.append(samples[kept])
            lost = missed & ~kept & ~stands & ~repeated & behind
            self.reject(samples.meter[repeated], "duplicate")
            self.reject(samples.meter[lost & ancient], "wild_stamp")
            self.reject(samples.meter[lost & ~ancient], "late")
            refused = samples[missed & ~stands & ~(kept & (samples.time < rows.newest[samples.meter]))]
        rows.add(samples[~closed & ~always_late])
        rows.holder.refusals.refused(refused)

    def _learned(self, samples: Samples) -> Bools:
        """Which of them the files had, now that time has moved on from those."""
        return (samples.time <= self._learned_until) & ((self.now or 0) > self._learned_until)

    def _stand(self, samples: Samples) -> None:
        samples = samples[np.argsort(samples.time, kind="stable")]
        self._rows.holder.refusals.taken(samples, self._rows.newest)
        self._rows.holder.last[samples.meter] = samples.value
        self._rows.newest[samples.meter] = samples.time

    def _rows_to_close(self, flush: bool) -> Ints:
        closed, live, due = self._rows.closed, ~self.arrivals.late, self._clock.due()
        forced = -NEVER if flush else self._rows.overflow()
        all_reported = self._grid.last_row_by(int(self._rows.newest[live].min(initial=-NEVER)))
        if closed is not None and max(NEVER if due is None else due, forced, all_reported) <= closed:
            return np.empty(0, np.int64)
        rows, meters = self._rows.cells.census()
        closing = rows[rows <= max(NEVER if due is None else due, forced)]
        if due is not None:
            closing = np.union1d(closing, self._clock.empty_rows(closed, int(closing.max(initial=due))))

        # Complete rows need not wait, unless an earlier row is still open.
        previous = closing[-1] if len(closing) else closed
        if previous is None:
            return closing
        rest = slice(np.searchsorted(rows, previous, side="right"), None)
        follows = np.diff(rows[rest], prepend=previous) == 1
        complete = follows & (meters[rest] >= live.sum()) & (rows[rest] <= all_reported)
        return np.concatenate([closing, rows[rest][np.logical_and.accumulate(complete)]])

    def _close(self, rows: Ints, reports: list[Report]) -> Rows:
        late = self.arrivals.late
        link_up = np.column_stack([self._clock.link_was_up(name, rows) for name in self._names])
        link_up = link_up[:, self._source_of]
        closed, held = self._rows.close(rows, link_up & ~late)
        usable, overdue = np.isfinite(held.values), held.overdue
        if late.any():
            overdue[:, late] = self.arrivals.overdue(self.now or 0)[late]
            usable[:, late] = link_up[:, late] & ~overdue[:, late]
        since = np.where(late, self.arrivals.newest, NEVER)
        reports += self.silence.watch(closed.time, usable, overdue, self._rows.holder.gap, since)
        return closed


def _plain(column: NDArray[Any], kind: type) -> NDArray[Any]:
    """The compiled loops would be compiled again for each other kind of array."""
    return np.require(column, kind, ("C", "A", "W"))
