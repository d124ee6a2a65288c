"""One pass over a file whose layout is known, which turns its cells into runs of readings."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.wording import name_some
from monitor.ingest.historian.cell_units import read_with_units
from monitor.ingest.historian.columns.layout import Layout
from monitor.ingest.historian.columns.quality import Qualities
from monitor.ingest.historian.runs import EMPTY, Run, Shelf
from monitor.ingest.historian.tags import Tags
from monitor.ingest.historian.tally import Rows, Unstamped, Words
from monitor.ingest.historian.times.clocks import IMPOSSIBLE, UNSTAMPED, Times
from monitor.ingest.historian.times.stamps import Stamps
from monitor.ingest.historian.times.timeline import Timeline
from monitor.ingest.historian.times.zones import Stated
from monitor.ingest.historian.zeros import Zeros
from monitor.tables import Table
from monitor.tables.marks import Marks


@dataclass(frozen=True, slots=True)
class Habits:
    """How a file writes its cells. Any row may show that, so earlier ones are read as seems likeliest."""

    stamps: Stamps
    qualities: dict[int, Qualities]  # by column
    marks: Marks = field(default_factory=Marks)

    def revised(self) -> bool:
        """At the file's end: whether some rows were misread. Raises InputError for what stays unclear."""
        habits: tuple[Stamps | Marks | Qualities, ...] = (self.stamps, self.marks, *self.qualities.values())
        for habit in habits:
            habit.check()
        return any(habit.revised for habit in habits)


@dataclass(frozen=True, slots=True)
class Part:
    """What one time column stamps."""

    tags: list[tuple[str, str]]  # with their units: each series in turn, and within it each column
    runs: list[Run]


class Reader:
    def __init__(self, layout: Layout, habits: Habits, shelf: Shelf, ignore: Collection[str]) -> None:
        self.layout, self.habits, self.tags = layout, habits, Tags(layout, ignore)
        self._columns = [channel.column for channel in layout.channels]
        self._timelines = [Timeline(shelf) for _ in layout.blocks]
        self._unstamped = [Unstamped(block.time) for block in layout.blocks]
        self._numeric = np.zeros(len(self._columns), bool)
        self._usable, self._rows = False, 0
        self._words, self._zeros = Words(), Zeros(layout.doubted)
        self._bad, self._no_time = Rows("found bad quality in {}"), Rows("skipped {} with no readable time")
        self._no_tag = Rows("skipped {} with no tag")
        self._impossible = Rows("skipped {} at a time that the clocks jump over")

    def add(self, piece: Table) -> None:
        piece, self._rows = self._with_spares(piece), self._rows + len(piece.lines)
        line, times = piece.lines.cast(int).to_numpy(), self.habits.stamps.read(piece)
        numbers, cell_units = read_with_units(piece, self._columns, self.habits.marks)
        values, unread = numbers.values, np.isnan(numbers.values)
        self._numeric |= ~unread.all(axis=0)
        words = numbers.filled & unread
        values[~numbers.filled] = EMPTY
        self._condemn(piece, line, times, values)
        no_time, impossible, start = [], [], 0
        for at, block in enumerate(self.layout.blocks):
            own = slice(start, start := start + len(block.channels))
            stamped = times[at].early != UNSTAMPED
            without = np.flatnonzero(~stamped)
            words[without, own] = False
            without = without[(values[without, own] != EMPTY).any(axis=1)]
            self._unstamped[at].add(piece, stamped, without)
            no_time.append(line[without])
            series = stamped - 1
            if self.layout.tags:
                series = self.tags.series_of(piece, names := self.tags.names(piece), stamped)
                self._no_tag.add(line[stamped & names.is_null().to_numpy()])
                self._zeros.add(piece, series, values)
            for column in (channel.column for channel in block.channels if channel.column in cell_units):
                self.tags.note_units(piece, series, column, cell_units[column])
            jumped = times[at].early == IMPOSSIBLE
            impossible.append(line[jumped & (series >= 0)])
            rows = slice(None) if (kept := ~jumped & (series >= 0)).all() else kept
            placed, readings = Times(times[at].early[rows], times[at].late[rows]), values[rows, own]
            self._usable = self._usable or bool(np.isfinite(readings).any())
            self._timelines[at].add(line[rows], placed, series[rows], readings)
        self._words.add(piece, self._columns, words)
        self._no_time.add(*no_time)
        self._impossible.add(*impossible)

    def finish(self, table: Table, notes: list[str]) -> list[Part]:
        """Adds to the notes."""
        for unstamped in self._unstamped:
            unstamped.check()
        self._zeros.check(table)
        placed = [timeline.finish() for timeline in self._timelines]
        parts = [
            Part(self.tags.of(table, block.channels), each.runs)
            for block, each in zip(self.layout.blocks, placed, strict=True)
        ]
        if blank := [table.label(self._columns[at]) for at in np.flatnonzero(~self._numeric)]:
            notes.append(f"no number in {name_some(blank, 5)}: --ignore any that is not a meter")
        stamps, hint = self.habits.stamps, ""
        if sum(len(each.repeated) for each in placed) > max(4, self._rows // 10):
            hint = ", of which the last stands; give --tag-column if a column tells them apart"
        elif stamps.local and stamps.timezone == "UTC" and stamps.stated == Stated():
            hint = "; give --timezone if the clocks went back"
        wild = Rows("skipped {} with a time far from the rest")
        repeated = Rows(f"found a time repeated in {{}}{hint}")
        wild.add(*(each.wild for each in placed))
        repeated.add(*(each.repeated for each in placed))
        for tally in (self._words, self._bad, self._no_time, self._no_tag, self._impossible, wild, repeated):
            notes += tally.notes()
        if not (self._usable and any(part.runs for part in parts)):
            raise table.error("; ".join(["no usable reading is in the file", *notes]))
        return parts

    def _with_spares(self, piece: Table) -> Table:
        if not self.layout.spares:
            return piece
        column, cells = self._columns[0], list(piece.columns)
        choices = pl.DataFrame([piece.text(at) for at in (column, *self.layout.spares)])
        held = pl.when(~pl.all().str.contains(r"(?i)^(null|none|nan?|\\N)$")).then(pl.all())
        cells[column] = choices.select(pl.coalesce(held, pl.first())).to_series()
        return replace(piece, columns=tuple(cells))

    def _condemn(self, piece: Table, line: Ints, times: list[Times], values: Floats) -> None:
        """A reading of bad quality has no value, even where its cell is empty."""
        judged: dict[int, tuple[Times, list[int]]] = {}
        channels = (
            (own, channel)
            for own, block in zip(times, self.layout.blocks, strict=True)
            for channel in block.channels
        )
        for at, (own, channel) in enumerate(channels):
            for quality in channel.quality:
                judged.setdefault(quality.column, (own, []))[1].append(at)
        bad: dict[int, Bools] = {}
        for column, (own, places) in judged.items():
            valued = np.count_nonzero(np.isfinite(values[:, places]), axis=1) > 0
            bad[column] = self.habits.qualities[column].read_bad(piece, own.early != UNSTAMPED, valued)
        for column, (_, places) in judged.items():
            values[np.flatnonzero(bad[column])[:, None], places] = np.nan
        self._bad.add(*(line[rows] for rows in bad.values()))
