"""Decides when rows close, and turns their samples into values in SI."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.inputs import Flush, Input, Readings, SourceStatus, Tick
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.results import Rows
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import SECOND
from monitor.window.cells import OpenCells
from monitor.window.clocks import DataClock, WallClock
from monitor.window.holding import Holder
from monitor.window.links import Link
from monitor.window.samples import Grid, Samples
from monitor.window.silence import Silence
from monitor.window.totaliser import Totaliser

MOST_OPEN_SAMPLES = 4_000_000  # past this the oldest rows close without waiting for a slow source
LARGEST_VALUE = 1e15  # beyond this it is a device's error code, and its square would swamp the baseline
_BLOCK_CELLS = 1_000_000
_PATIENCE_ROWS, _PATIENCE = 5, 5 * SECOND  # whichever is longer


@dataclass(frozen=True, slots=True)
class Closed:
    rows: Rows
    reports: list[Report]


class RowBuilder:
    def __init__(self, meters: Sequence[Meter], settings: Settings) -> None:
        self._grid = Grid(settings.step, settings.origin)
        self._names = list(dict.fromkeys(meter.source for meter in meters))
        position = {name: index for index, name in enumerate(self._names)}
        self._source_of = np.array([position[meter.source] for meter in meters])
        self._links = {name: Link() for name in self._names}
        clock = WallClock if settings.clock is Clock.WALL else DataClock
        self._clock = clock(self._grid, settings.lateness, self._links)
        self._cells = OpenCells(self._grid, len(meters), lambda which: self._reject(which, "duplicate"))
        patience = max(_PATIENCE_ROWS, -(-_PATIENCE // settings.step))
        self._holder = Holder(meters, self._source_of, patience)
        self._silence = Silence(meters, patience)
        self._to_si = np.array([meter.to_si for meter in meters])
        self._on_change = np.array([meter.reporting is Reporting.ON_CHANGE for meter in meters])
        self._totalisers = {
            column: Totaliser(meter.to_si)
            for column, meter in enumerate(meters)
            if meter.quantity is Quantity.VOLUME
        }
        self._newest = np.full(len(meters), np.iinfo(np.int64).min)
        self._closed: int | None = None  # the latest closed row
        self._latest = np.full(len(meters), np.nan)
        self.rejected: Counter[tuple[str, str]] = Counter()

    @property
    def latest(self) -> Floats:
        """Each meter's latest usable value, until it is overdue."""
        return np.where(self._silence.lost, np.nan, self._latest)

    def step(self, inputs: Iterable[Input]) -> Iterator[Closed]:
        flush = False
        for item in inputs:
            match item:
                case Readings():
                    self._take(item)
                case SourceStatus() if item.source in self._links:
                    self._links[item.source].set(item.up, item.time)
                case Tick():
                    if self._clock.tick(item.time):
                        self._rewind(np.ones(len(self._newest), bool))
                case Flush():
                    flush = True
        if flush:
            for verdict in self._clock.flush():
                self._reject(verdict.wild.meter, "wild_stamp")
                self._add(verdict.accepted)
        rows = self._rows_to_close(flush)
        size = max(_BLOCK_CELLS // len(self._newest), 1)
        for start in range(0, len(rows), size):
            yield self._close(rows[start : start + size])
        last = None if self._closed is None else self._grid.time(self._closed)
        reports = [
            report for down in self._clock.lost_links(last) for report in self._silence.link_down(*down)
        ]
        yield Closed(Rows(np.empty(0, np.int64), np.empty((0, len(self._newest)))), reports)

    def _take(self, readings: Readings) -> None:
        if not len(readings.time):
            return
        absurd = np.abs(readings.value) > LARGEST_VALUE
        self._reject(readings.meter[absurd], "absurd_value")
        samples = Samples(readings.meter, readings.time, np.where(absurd, np.nan, readings.value))
        source = self._source_of[readings.meter[0]]
        verdict = self._clock.admit(self._names[source], samples)
        self._reject(verdict.wild.meter, "wild_stamp")
        if verdict.rewound:
            self._rewind(self._source_of == source)
        self._add(verdict.accepted)

    def _rewind(self, meters: Bools) -> None:
        samples = self._cells.samples()
        self._reject(samples.meter[meters[samples.meter]], "wild_stamp")
        self._cells.discard(meters[samples.meter])
        self._newest[meters] = np.iinfo(np.int64).min
        self._holder.last[meters] = np.nan
        if self._closed is not None and self._clock.left_behind(self._closed):
            self._closed = None

    def _add(self, samples: Samples) -> None:
        if self._closed is not None:
            closed = self._grid.row(samples.time) <= self._closed
            if closed.any():
                self._add_late(samples[closed], self._grid.time(self._closed))
                samples = samples[~closed]
        np.maximum.at(self._newest, samples.meter, samples.time)
        self._cells.add(samples)

    def _add_late(self, samples: Samples, closed_at: int) -> None:
        """Too late for its own row, a value that is reported on change still stands for the rows to come."""
        samples = samples[np.argsort(samples.time, kind="stable")]
        newest = self._newest[samples.meter]
        stands = (samples.time >= newest) & (self._on_change[samples.meter] | (samples.time > closed_at))
        self._holder.last[samples.meter[stands]] = samples.value[stands]
        self._newest[samples.meter[stands]] = samples.time[stands]
        self._reject(samples.meter[~stands & (samples.time == newest)], "duplicate")
        self._reject(samples.meter[~stands & (samples.time != newest) & (samples.time <= closed_at)], "late")

    def _reject(self, meters: Ints, reason: str) -> None:
        for source, count in zip(*np.unique(self._source_of[meters], return_counts=True), strict=True):
            self.rejected[self._names[source], reason] += int(count)

    def _rows_to_close(self, flush: bool) -> Ints:
        due, all_reported = self._clock.due(), self._grid.last_row_by(int(self._newest.min()))
        crowded = len(self._cells) > MOST_OPEN_SAMPLES
        if not (flush or crowded or self._closed is None or max(due or 0, all_reported) > self._closed):
            return np.empty(0, np.int64)
        samples = self._cells.samples()
        row = self._grid.row(samples.time)
        if len(row) and (flush or len(row) > MOST_OPEN_SAMPLES):
            forced = int(row[-1 if flush else len(row) // 2])
            due = forced if due is None else max(due, forced)
        new_cell = (np.diff(row, prepend=0) != 0) | (np.diff(samples.meter, prepend=-1) != 0)
        rows, meters = np.unique(row[new_cell], return_counts=True)
        closing = np.empty(0, np.int64)
        if due is not None:
            closing = np.union1d(rows[rows <= due], self._clock.empty_rows(self._closed, due))

        # Complete rows need not wait, unless an earlier row is still open.
        previous = closing[-1] if len(closing) else self._closed
        rest = slice(0 if previous is None else np.searchsorted(rows, previous, side="right"), None)
        follows = np.diff(rows[rest], prepend=rows[:1] - 1 if previous is None else previous) == 1
        complete = follows & (meters[rest] == len(self._newest)) & (rows[rest] <= all_reported)
        return np.concatenate([closing, rows[rest][np.logical_and.accumulate(complete)]])

    def _close(self, rows: Ints) -> Closed:
        block, times = self._cells.take(rows), self._grid.time(rows)
        self._closed = int(rows[-1])
        link_up = np.column_stack([self._clock.link_was_up(name, rows) for name in self._names])
        held = self._holder.fill(block, link_up)
        reports = self._silence.watch(times, held, self._holder.gap)
        values = held.values * self._to_si
        for column, totaliser in self._totalisers.items():
            stamps = np.where(block.reported[:, column], block.time[:, column], times)
            values[:, column] = list(map(totaliser.flow, stamps.tolist(), held.values[:, column].tolist()))

        known = np.isfinite(values) | block.reported
        newest = len(rows) - 1 - np.argmax(known[::-1], axis=0)
        self._latest = np.where(known.any(axis=0), values[newest, np.arange(values.shape[1])], self._latest)
        return Closed(Rows(times, values), reports)
