"""The columns of values: their tags and units, and the time and quality that go with each."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from monitor.domain.wording import name_some
from monitor.ingest.historian.columns.codes import Codes
from monitor.ingest.historian.columns.headings import folded, is_value, split_unit
from monitor.ingest.historian.columns.quality import Quality, deciding, find_quality
from monitor.ingest.historian.columns.sample import holds_numbers
from monitor.ingest.historian.times.stamps import TimeColumn
from monitor.tables import Table
from monitor.tables.names import fold

Judges = dict[int, tuple[Quality, str]]  # by column, with the folded heading that each says it is of


@dataclass(frozen=True, slots=True)
class Channel:
    """A column of values."""

    column: int
    tag: str  # in a long file, what is added to each row's tag
    unit: str = ""
    quality: tuple[Quality, ...] = ()  # any of them may condemn a reading


@dataclass(frozen=True, slots=True)
class Block:
    """A time column and the values that it stamps. Only a paired file has several."""

    time: TimeColumn
    channels: list[Channel] = field(default_factory=list)


def find_judges(
    table: Table, columns: Sequence[int], given: Sequence[int] | None, codes: Codes, long: bool
) -> Judges:
    """The columns of quality: those given, or else any that are found."""
    stems = {_stem(table, column) for column in columns} - {""}
    coded = {at for at in codes.columns if not (is_value(table.names[at]) or heading(table, at)[1])}
    if coded and not any(holds_numbers(table, at) for at in columns if at not in coded):
        coded = set()  # there is nothing for them to judge
    found = {
        at: find_quality(table, at, stems, long, at in coded) for at in (columns if given is None else given)
    }
    return {at: judge or (Quality(at), "") for at, judge in found.items() if judge or given}


def channels_of(table: Table, values: Sequence[int], judges: Judges, shared: bool) -> list[Channel]:
    """A quality is of the value that it names, or else of all if `shared`, or of those that it follows."""
    by_stem = {_stem(table, column): column for column in values}
    qualities: dict[int, list[Quality]] = {column: [] for column in values}
    shared = shared or max(judges, default=0) < min(values, default=0)
    run: list[int] = []  # the values since the quality before
    last = None
    for column in sorted([*values, *judges]):
        if column in judges:
            quality, stem = judges[column]
            following = [at for at in values if at > column][:1]
            for judged in [by_stem.get(stem)] if stem else values if shared else run or following:
                if judged is not None:
                    qualities[judged].append(quality)
        else:
            run = [column] if last in judges else [*run, column] if judges else run
        last = column
    kinds = {found: deciding(table, found) for found in set(map(tuple, qualities.values()))}
    return [Channel(at, *heading(table, at), kinds[tuple(qualities[at])]) for at in values]


def heading(table: Table, column: int) -> tuple[str, str]:
    tag, unit = split_unit(table.names[column])
    return tag, unit or (table.units[column] if table.units else "")


def owned_times(table: Table, times: Sequence[TimeColumn], columns: Collection[int]) -> list[TimeColumn]:
    """Those that are named after a column of values."""
    stems = {_stem(table, column) for column in columns} - {""} if len(times) > 1 else set()
    return [time for time in times if fold(_time_stem(table, time)) in stems]


def blocks_of(table: Table, times: list[TimeColumn], values: list[int], judges: Judges) -> list[Block]:
    """Values belong to the time column named after them, or else to the one that leads or ends their pair."""
    starts, rest = {min(time): time for time in times}, sorted([*values, *judges])
    owners = {fold(_time_stem(table, time)): time for time in times}
    time_last = bool(rest) and rest[0] < min(starts) and rest[-1] < max(starts)
    members: dict[TimeColumn, list[int]] = {}
    current = times[0]
    for column in sorted([*starts, *rest], reverse=time_last):
        if column in starts:
            current = starts[column]
        else:
            stem = judges[column][1] if column in judges else _stem(table, column)
            members.setdefault(owners.get(stem, current) if stem else current, []).append(column)
    blocks = []
    for time in times:
        own = sorted(members.get(time, []))
        judging = {at: judges[at] for at in own if at in judges}
        if channels := channels_of(table, [at for at in own if at not in judges], judging, shared=False):
            blocks.append(Block(time, channels))
    if len(blocks) > 1:
        blocks = [Block(b.time, [_paired(table, b.time, channel) for channel in b.channels]) for b in blocks]
    return named_once(table, blocks)


def _stem(table: Table, column: int) -> str:
    return folded(table.names[column]).removesuffix("value")


def _value_stem(heading: str) -> str:
    return re.sub(r"(?i)(^|[ ._-]+)value$", "", heading)


def _time_stem(table: Table, time: TimeColumn) -> str:
    return re.sub(r"(?i)[ ._-]*(date[ _]?)?(time|date)(stamp)?$", "", table.names[time[0]])


def _paired(table: Table, time: TimeColumn, channel: Channel) -> Channel:
    """A column headed `Value` takes its tag from the row above, or from its time column."""
    if stem := _value_stem(channel.tag):
        return replace(channel, tag=stem) if stem == _time_stem(table, time) else channel
    above = table.above and (table.above[channel.column] or table.above[min(time)])
    tag, unit = split_unit(above or _time_stem(table, time) or channel.tag)
    return replace(channel, tag=tag, unit=channel.unit or unit)


def named_once(table: Table, blocks: list[Block]) -> list[Block]:
    """Columns of one name are told apart by their units, or else by the row above and its merged cells."""
    above = pl.Series(table.above, dtype=pl.String).replace("", None).forward_fill().to_list()
    for fuller in (False, True):
        counts = Counter(channel.tag for block in blocks for channel in block.channels)
        if not (doubled := [tag for tag, count in counts.items() if count > 1]):
            return blocks
        renamed = [
            Block(
                b.time,
                [
                    replace(c, tag=_fuller(table, c, above if fuller else [])) if counts[c.tag] > 1 else c
                    for c in b.channels
                ],
            )
            for b in blocks
        ]
        if len({c.tag for b in renamed for c in b.channels}) == counts.total():
            return renamed
    raise table.error(
        f"more than one column is headed {name_some(map(repr, doubled), 5)}: give each its own name"
    )


def _fuller(table: Table, channel: Channel, above: Sequence[str]) -> str:
    if not above:
        return table.names[channel.column]
    return ".".join(filter(None, [above[channel.column], _value_stem(channel.tag)]))
