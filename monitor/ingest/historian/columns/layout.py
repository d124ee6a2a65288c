"""What each column of an export is for: wide (a column a tag), long (a row a reading) or paired."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from monitor.domain.columns import Columns
from monitor.ingest.historian.columns.channels import (
    Block,
    Channel,
    Judges,
    blocks_of,
    channels_of,
    find_judges,
    named_once,
    owned_times,
)
from monitor.ingest.historian.columns.headings import (
    REMARKS,
    UNIT,
    VALUE,
    Naming,
    chosen,
    folded,
    is_identity,
    is_typed_value,
    is_value,
    naming,
)
from monitor.ingest.historian.columns.sample import Rows, Sample, holds_numbers, holds_whole_numbers
from monitor.ingest.historian.columns.series import check_told_apart, find_tag_columns
from monitor.ingest.historian.columns.timing import best_time, counts_rows_or_time, stamping_times
from monitor.ingest.historian.times.stamps import TimeColumn, find_time_columns
from monitor.ingest.historian.times.zones import Stated, find_stated, find_zone_column
from monitor.tables import Table
from monitor.tables.names import fold, is_time_heading, words

Given = list[int] | None  # the columns that the user names for a role, or None if that is left to us


@dataclass(frozen=True, slots=True)
class Layout:
    blocks: list[Block]
    tags: tuple[int, ...] = ()  # a long file's columns whose cells, joined, are a row's tag
    unit: int | None = None  # its column of units
    spares: tuple[int, ...] = ()  # and those that hold the value where its own column is empty
    stated: Stated = field(default_factory=Stated)
    doubted: tuple[int, ...] = ()  # unused columns of a long file, which may yet prove to be its quality

    @property
    def channels(self) -> list[Channel]:
        return [channel for block in self.blocks for channel in block.channels]

    def columns(self) -> set[int | None]:
        times = [column for block in self.blocks for column in block.time]
        values = [at for c in self.channels for at in (c.column, *(each.column for each in c.quality))]
        return {*self.tags, self.unit, *self.spares, self.stated.column, *times, *values}


def find_layout(sample: Sample, columns: Sequence[int], choices: Columns, timezone: str) -> Layout:
    table = sample.table
    if not len(table.lines):
        raise table.error("there are no rows under the header: export the file again")
    zones, tags, values, qualities = (
        chosen(table, columns, names) for names in (choices.zone, choices.tag, choices.value, choices.quality)
    )
    rest = _less(columns, {column for role in (zones, tags, values, qualities) for column in role or ()})
    rest = _less(rest, [zone := find_zone_column(table, rest)])
    times = _find_times(table, rest, chosen(table, rest, choices.time))
    if not any(table.names):
        raise table.error("there is no header: add a first row that names the columns", 0)
    passed_over = find_time_columns(table, rest) if choices.time else []
    rest = _less(rest, {column for time in (*times, *passed_over) for column in time})
    rows = sample.rows(time := best_time(table, times))
    counters = [at for at in rest if counts_rows_or_time(table, rows, at, leading=at == 0 < min(time))]
    rest = _less(rest, counters) if values or len(counters) < len(rest) else rest

    layout = _arrange(table, rows, times, rest, tags, values, qualities)
    if not layout.channels:
        raise table.error(
            "there is no column of readings beside the time: give --value-column, or ignore fewer"
        )
    if tags is None and layout.blocks[0].time == time:
        _check_whole(table, rows, layout, counters, columns)
    if layout.tags and qualities is None and not any(channel.quality for channel in layout.channels):
        unused = _less(rest, layout.columns())
        layout = replace(layout, doubted=tuple(at for at in unused if fold(table.names[at]) not in REMARKS))
    if choices.good:  # they are the codes of one column
        for block in layout.blocks:
            block.channels[:] = [replace(each, quality=each.quality[:1]) for each in block.channels]
    if zones == []:
        return layout
    stated = find_stated(table, [block.time for block in layout.blocks], timezone)
    if stated.in_heading:  # an offset beside a time in UTC is that of the local time
        zone = None
    return replace(layout, stated=replace(stated, column=zones[0] if zones else zone))


def _arrange(
    table: Table,
    rows: Rows,
    times: list[TimeColumn],
    rest: list[int],
    tags: Given,
    values: Given,
    qualities: Given,
) -> Layout:
    """The rest of the columns take the roles that were not given."""
    unit = next((at for name in UNIT for at in rest if fold(table.names[at]) == name), None)
    if tags is None and len(owned_times(table, times, rest)) < 2:
        naming_none = {unit, *find_judges(table, rest, None, rows.codes, long=False)}
        naming_none |= {at for at in rest if fold(table.names[at]) == "status"}
        tags = find_tag_columns(table, rows, _less(rest, naming_none), values or [])
    tags = tags or []
    rest = _less(rest, tags)
    judges = find_judges(table, sorted([*rest, *(values or ())]), qualities, rows.codes, long=bool(tags))
    if tags and not values and not any(holds_numbers(table, at) for at in _less(rest, judges)):
        values = [at for at in judges if fold(table.names[at]) in ("q", "status")][:1]  # a flow, or a state
    judges = {at: judge for at, judge in judges.items() if at not in (values or ())}
    rest = [at for at in _less(rest, judges) if not _is_aside(table, at, alone=len(rest) == 1)]
    if tags:
        return _long(table, best_time(table, times), tags, values, rest, judges, unit)
    values = sorted(values or rest)
    return Layout(blocks_of(table, stamping_times(table, times, [*values, *judges]), values, judges))


def _less(columns: Sequence[int], taken: Collection[int | None]) -> list[int]:
    return [column for column in columns if column not in taken]


def _find_times(table: Table, columns: Sequence[int], given: Sequence[int] | None) -> list[TimeColumn]:
    if times := find_time_columns(table, sorted(given or columns), bool(given)):
        return times
    named = [
        c for c in given or columns if (given or is_time_heading(table.names[c])) and len(table.columns[c])
    ]
    seen = f" ({table.label(named[0])!r} starts with {table.columns[named[0]][0]!r})" if named else ""
    raise table.error(
        f"there is no time column{seen}: give each row a date and time, such as 2025-02-03 14:00, "
        "or name a column of seconds since 1970 with --time-column"
    )


def _is_aside(table: Table, column: int, alone: bool) -> bool:
    """Remarks and identities. Any other column is a meter even while it holds no number, as it may later."""
    name = table.names[column]
    if fold(name) in REMARKS:
        return not holds_numbers(table, column)
    if not name or alone or not len(table.columns[column]):
        return not name
    if holds_numbers(table, column):
        return is_identity(name) and holds_whole_numbers(table, column)
    return is_identity(name) or (len(words(name)) == 1 and naming(name) is Naming.PLACE)


def _long(
    table: Table,
    time: TimeColumn,
    tags: list[int],
    given: list[int] | None,
    rest: list[int],
    judges: Judges,
    unit: int | None,
) -> Layout:
    values, spares = (sorted(given), []) if given else _long_values(table, rest)
    for column in () if given else (*tags, *values):
        if table.names[column] and table.names.count(table.names[column]) > 1:
            raise table.error(
                f"more than one column is headed {table.names[column]!r}: give each its own name, or save "
                "tables that lie side by side as files of their own"
            )
    (block,) = named_once(table, [Block(time, channels_of(table, values, judges, shared=True))])
    channels = [replace(each, tag=f".{each.tag}" if len(values) > 1 else "") for each in block.channels]
    return Layout([Block(time, channels)], tuple(tags), unit, tuple(spares))


def _long_values(table: Table, columns: Sequence[int]) -> tuple[list[int], list[int]]:
    """The column headed `value` and its spares, or else every column of numbers."""
    names = {column: folded(table.names[column]) for column in columns}
    numeric = [column for column in columns if holds_numbers(table, column)]
    plain = [column for column in columns if is_value(table.names[column])]
    plain.sort(
        key=lambda at: (at not in numeric, VALUE.index(names[at]) if names[at] in VALUE else len(VALUE))
    )
    if (
        plain
        and names[plain[0]] == "v"
        and not all(holds_whole_numbers(table, at) for at in _less(numeric, plain))
    ):
        plain = []  # a velocity, among other measurements
    if not plain:
        return numeric or [at for at in columns if names[at] == "state"], []
    numbered = [at for at in numeric if re.fullmatch(rf"{names[plain[0]]}\d+", names[at])]
    spares = [at for at in plain[1:] if is_typed_value(table.names[at])]
    return (sorted([plain[0], *numbered]), []) if numbered else (plain[:1], spares)


def _check_whole(
    table: Table, rows: Rows, layout: Layout, counters: Sequence[int], columns: Sequence[int]
) -> None:
    """That no column which we would pass over is needed to tell one reading from another."""
    for column in counters:
        if fold(table.names[column]) in ("hour", "minute", "time") and column in rows.columns:
            stamps = rows.spread.select("stamp", str(column))
            if stamps.n_unique() >= 1.5 * stamps["stamp"].n_unique():
                raise table.error(
                    f"part of the time is in {table.label(column)!r}: "
                    "write the time of day in one column, such as 14:05"
                )
    values = [channel.column for channel in layout.blocks[0].channels]
    if rows.shares_stamps:
        wordy = {at for at in values if at in rows.columns and not holds_numbers(table, at)}
        check_told_apart(
            table, rows, layout.tags, values, _less(columns, {*counters, *layout.columns() - wordy})
        )
