"""One pass over a file whose layout is known, which turns its cells into runs of readings."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.wording import name_some
from monitor.ingest.historian.cell_units import read_with_units
from monitor.ingest.historian.clocks import IMPOSSIBLE, UNSTAMPED, Times
from monitor.ingest.historian.layout import Layout
from monitor.ingest.historian.quality import Qualities
from monitor.ingest.historian.runs import EMPTY, Run, Shelf
from monitor.ingest.historian.stamps import Stamps
from monitor.ingest.historian.tags import Tags
from monitor.ingest.historian.tally import Rows, Unstamped, Words
from monitor.ingest.historian.timeline import Timeline
from monitor.tables import Table
from monitor.tables.marks import Marks


@dataclass(frozen=True, slots=True)
class Habits:
    """How a file writes its cells. Any row may show that, so earlier ones are read as seems likeliest."""

    stamps: Stamps
    marks: Marks = field(default_factory=Marks)
    qualities: defaultdict[int, Qualities] = field(default_factory=lambda: defaultdict(Qualities))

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
        zone = habits.stamps.timezone
        self._timelines = [Timeline(shelf) for _ in layout.blocks]
        self._unstamped = [Unstamped(block.time) for block in layout.blocks]
        self._numeric = np.zeros(len(self._columns), bool)
        self._usable = False
        self._words = Words()
        self._bad, self._no_time = Rows("found bad quality in {}"), Rows("skipped {} with no readable time")
        self._no_tag = Rows("skipped {} with no tag")
        self._impossible = Rows(f"skipped {{}} at a time that the clocks of {zone} jump over")

    def add(self, piece: Table) -> None:
        line, times = piece.lines.cast(int).to_numpy(), self.habits.stamps.read(piece)
        numbers, cell_units = read_with_units(piece, self._columns, self.habits.marks)
        values, unread = numbers.values, np.isnan(numbers.values)
        self._numeric |= ~unread.all(axis=0)
        words = numbers.filled & unread
        values[~numbers.filled] = EMPTY
        self._condemn(piece, line, values)
        no_time, impossible, start = [], [], 0
        for at, block in enumerate(self.layout.blocks):
            own = slice(start, start := start + len(block.channels))
            stamped = times[at].early != UNSTAMPED
            without = np.flatnonzero(~stamped)
            words[without, own] = False
            without = without[(values[without, own] != EMPTY).any(axis=1)]
            self._unstamped[at].add(piece, stamped, without)
            no_time.append(line[without])
            series = self.tags.series_of(piece, stamped)
            for column in (channel.column for channel in block.channels if channel.column in cell_units):
                self.tags.note_units(piece, series, column, cell_units[column])
            if self.layout.tag is not None:
                self._no_tag.add(line[stamped & piece.columns[self.layout.tag].is_null().to_numpy()])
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
        placed = [timeline.finish() for timeline in self._timelines]
        parts = [
            Part(self.tags.of(table, block.channels), each.runs)
            for block, each in zip(self.layout.blocks, placed, strict=True)
        ]
        if blank := [table.label(self._columns[at]) for at in np.flatnonzero(~self._numeric)]:
            notes.append(f"no number in {name_some(blank, 5)}: --ignore any that is not a meter")
        hint = "; give --timezone if the clocks went back" if self.habits.stamps.timezone == "UTC" else ""
        wild = Rows("skipped {} with a time far from the rest")
        repeated = Rows(f"found a time repeated in {{}}{hint}")
        wild.add(*(each.wild for each in placed))
        repeated.add(*(each.repeated for each in placed))
        for tally in (self._words, self._bad, self._no_time, self._no_tag, self._impossible, wild, repeated):
            notes += tally.notes()
        if not (self._usable and any(part.runs for part in parts)):
            raise table.error("; ".join(["no usable reading is in the file", *notes]))
        return parts

    def _condemn(self, piece: Table, line: Ints, values: Floats) -> None:
        """A reading of bad quality has no value, even where its cell is empty."""
        judged = [
            (at, each.quality) for at, each in enumerate(self.layout.channels) if each.quality is not None
        ]
        columns = dict.fromkeys(column for _, column in judged)
        bad = {column: self.habits.qualities[column].read_bad(piece, column) for column in columns}
        for at, column in judged:
            values[bad[column], at] = np.nan
        self._bad.add(*(line[rows] for rows in bad.values()))
