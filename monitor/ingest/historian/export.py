"""One exported file as readings."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.errors import InputError
from monitor.domain.meters import Reporting
from monitor.domain.units import same_unit
from monitor.domain.wording import name_some
from monitor.ingest.historian.cell_units import CellUnits, read_with_units
from monitor.ingest.historian.dates import Dates
from monitor.ingest.historian.layout import Block, Layout, find_layout, split_unit
from monitor.ingest.historian.quality import read_bad
from monitor.ingest.historian.stamps import read_stamps
from monitor.ingest.historian.timeline import Timeline, place_in_time
from monitor.tables import Table, read_table
from monitor.tables.names import counted

MAX_TAGS = 100_000


@dataclass(frozen=True, slots=True)
class Part:
    """The rows of one time column, oldest first, with a column for each column of values."""

    time: Ints
    first: Ints  # the tag of each row's first column; the others follow it
    values: Floats
    filled: Bools


@dataclass(slots=True)
class Export:
    path: Path
    reporting: Reporting
    date_order: str  # empty if it was no matter
    names: list[str]  # all that --ignore could name
    notes: list[str]
    tags: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)


def name_key(name: str) -> str:
    return " ".join(name.split()).casefold()


def read_export(path: Path, timezone: str, date_order: str | None, ignore: Collection[str]) -> Export:
    """`ignore` holds the `name_key` of each column or tag to leave out."""
    table = read_table(path)
    names = [(table.label(column), split_unit(name)[0]) for column, name in enumerate(table.names)]
    columns = [column for column, both in enumerate(names) if not any(name_key(n) in ignore for n in both)]
    layout = find_layout(table, columns)
    dates, order = read_stamps(table, [block.time for block in layout.blocks], timezone, date_order)
    wide = layout.tag is None and len(layout.blocks) == 1
    reporting = Reporting.PERIODIC if wide else Reporting.AUTO
    export = Export(path, reporting, order, [name for both in names for name in both if name], [*table.notes])
    if order and not date_order:
        export.notes.append(f"read the dates with the {'day' if order == 'dmy' else 'month'} first")
    used = layout.columns()
    if skipped := [table.label(column) for column in columns if column not in used]:
        export.notes.append(f"columns not used: {name_some(skipped, 5)}")
    _Reader(table, layout, export, timezone, ignore).read(dates)
    return export


@dataclass(slots=True)
class _Reader:
    table: Table
    layout: Layout
    export: Export
    timezone: str
    ignore: Collection[str]
    skipped: dict[str, list[Ints]] = field(default_factory=dict)  # rows, by what became of them
    cell_units: CellUnits = field(default_factory=dict)

    def read(self, dates: Dates) -> None:
        values, filled, words = self._read_values()
        height, start = len(self.table.lines), 0
        for at, block in enumerate(self.layout.blocks):
            own = slice(start, start := start + len(block.channels))
            clock, offset = (part.slice(at * height, height) for part in (dates.clock, dates.offset))
            unstamped = clock.is_null().to_numpy() & filled[:, own].any(axis=1)
            words[:, own] &= clock.is_not_null().to_numpy()[:, None]
            self._skip_unstamped(block, np.flatnonzero(unstamped), clock)
            first = self._name_tags(block, clock.is_not_null())
            clock = clock.clone().scatter(np.flatnonzero(first < 0), None)
            timeline = place_in_time(clock, offset, first, self.timezone)
            self._note_timeline(timeline, first)
            self._take_cell_units(block, timeline.rows, first)
            as_saved = np.array_equal(timeline.rows, np.arange(height))  # then nothing need be copied
            rows = slice(None) if as_saved else timeline.rows
            self.export.parts.append(Part(timeline.time, first[rows], values[rows, own], filled[rows, own]))
        self._note_words(words)
        for what, found in self.skipped.items():
            if len(all_rows := np.unique(np.concatenate(found))):
                lines = name_some(self.table.lines.gather(all_rows[:3]), 5) + (
                    ", ..." if len(all_rows) > 3 else ""
                )
                self.export.notes.append(f"{what.format(counted(len(all_rows), 'row'))} (line {lines})")
        if not any((part.filled & ~np.isnan(part.values)).any() for part in self.export.parts):
            raise self.table.error("; ".join(["no usable reading is in the file", *self.export.notes]))

    def _read_values(self) -> tuple[Floats, Bools, Bools]:
        """The values, which cells are readings, and which hold a word."""
        table, channels = self.table, self.layout.channels
        numbers, self.cell_units = read_with_units(table, [channel.column for channel in channels])
        values, filled = numbers.values, numbers.filled
        words = filled & np.isnan(values)
        if blank := [table.label(channels[at].column) for at in np.flatnonzero(np.isnan(values).all(axis=0))]:
            self.export.notes.append(f"no number in {name_some(blank, 5)}: --ignore any that is not a meter")
        bad: dict[int, Bools] = {}
        for at, channel in enumerate(channels):
            if (column := channel.quality) is None:
                continue
            if column not in bad:
                bad[column] = read_bad(table, column)
                self._skip("found bad quality in {}", np.flatnonzero(bad[column]))
            values[bad[column], at] = np.nan
            filled[:, at] |= bad[column]
        return values, filled, words

    def _note_words(self, words: Bools) -> None:
        if count := int(words.sum()):
            channels, worded = self.layout.channels, np.flatnonzero(words.any(axis=0))[:20]
            cells = pl.concat([self.table.text(channels[at].column).filter(words[:, at]) for at in worded])
            examples = name_some(map(repr, cells.unique(maintain_order=True).head(3)), 5)
            self.export.notes.append(
                f"took {counted(count, 'cell')} with no number as bad, such as {examples}"
            )

    def _skip_unstamped(self, block: Block, rows: Ints, clock: pl.Series) -> None:
        """Totals and repeated headers are skipped, but not a large share of the readings."""
        cells = self.table.text(block.time[0])
        stamped = clock.is_not_null().arg_true()
        inside = rows < (stamped[-1] if len(stamped) else len(clock))
        is_dated = cells.gather(rows).str.contains(r"^\d").fill_null(False).to_numpy()
        lost = rows[is_dated | (inside & cells.gather(rows).is_null().to_numpy())]
        if len(lost) > max(3, len(stamped) // 10) or (len(lost) and not len(stamped)):
            written = " ".join(self.table.text(column)[int(lost[0])] or "" for column in block.time)
            raise self.table.error(
                f"the time {written!r} cannot be read, nor can {len(lost) - 1:,} more: "
                "write every row's time in one form, such as 2025-02-03 14:00",
                lost[0],
            )
        self._skip("skipped {} with no readable time", rows)

    def _name_tags(self, block: Block, stamped: pl.Series) -> Ints:
        """Adds the block's tags to the export. Gives each row's first tag, or -1 if it has none."""
        export, table, layout = self.export, self.table, self.layout
        if layout.tag is None:
            first = np.full(len(table.lines), len(export.tags))
            export.tags += [channel.tag for channel in block.channels]
            export.units += [channel.unit for channel in block.channels]
            return first
        cells = table.text(layout.tag)
        self._skip("skipped {} with no tag", (stamped & cells.is_null()).arg_true().to_numpy().astype(int))
        written = cells.filter(stamped).drop_nulls().unique(maintain_order=True).to_list()
        if len(written) > MAX_TAGS:
            raise table.error(
                f"{table.label(layout.tag)!r} is past the limit of {MAX_TAGS:,} tags: split the file up"
            )
        export.names += written
        kept = [name for name in written if name_key(name) not in self.ignore]
        units = self._units_by_tag(cells, stamped)
        for name in kept:
            export.tags += [" ".join(name.split()) + channel.tag for channel in block.channels]
            export.units += [units.get(name, channel.unit) for channel in block.channels]
        position = cells.cast(pl.Enum(kept), strict=False).to_physical().cast(pl.Int64)
        return (position * len(block.channels)).fill_null(-1).to_numpy()

    def _units_by_tag(self, tags: pl.Series, stamped: pl.Series) -> dict[str, str]:
        if self.layout.unit is None:
            return {}
        pairs = pl.DataFrame({"tag": tags, "unit": self.table.text(self.layout.unit)}).with_row_index()
        units: dict[str, str] = {}
        for row, tag, unit in (
            pairs.filter(stamped)
            .drop_nulls()
            .unique(["tag", "unit"], keep="first", maintain_order=True)
            .rows()
        ):
            if not same_unit(units.setdefault(tag, unit), unit) and name_key(tag) not in self.ignore:
                raise self._unit_error(tag, units[tag], unit, row)
        return units

    def _take_cell_units(self, block: Block, rows: Ints, first: Ints) -> None:
        """A unit in a cell must be its tag's, and becomes it where the file gives no other."""
        units = self.export.units
        for at, channel in enumerate(block.channels):
            if (written := self.cell_units.get(channel.column)) is None:
                continue
            cells = pl.DataFrame({"row": rows, "tag": first[rows] + at, "unit": written.gather(rows)})
            for row, tag, unit in (
                cells.drop_nulls().unique(["tag", "unit"], keep="first", maintain_order=True).rows()
            ):
                units[tag] = units[tag] or unit
                if not same_unit(units[tag], unit):
                    raise self._unit_error(self.export.tags[tag], units[tag], unit, row)

    def _unit_error(self, tag: str, was: str, unit: str, row: int) -> InputError:
        return self.table.error(f"{tag} changes from {was} to {unit}: export it in one unit", row)

    def _note_timeline(self, timeline: Timeline, first: Ints) -> None:
        self._skip(
            f"skipped {{}} at a time that the clocks of {self.timezone} jump over", timeline.impossible
        )
        self._skip("skipped {} with a time far from the rest", timeline.wild)
        # Each instant's rows are few and together, so this order is nearly sorted already.
        instant = np.cumsum(np.diff(timeline.time, prepend=timeline.time[:1]) > 0)
        keys = instant * (len(self.export.tags) + 1) + first[timeline.rows]
        order = np.argsort(keys, kind="stable")
        hint = "; give --timezone if the clocks went back" if self.timezone == "UTC" else ""
        self._skip(
            f"found a time repeated in {{}}{hint}", timeline.rows[order[1:][np.diff(keys[order]) == 0]]
        )

    def _skip(self, what: str, rows: Ints) -> None:
        self.skipped.setdefault(what, []).append(rows)
