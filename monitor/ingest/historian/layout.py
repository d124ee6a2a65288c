"""What each column of an export is for: wide (a column a tag), long (a row a reading) or paired."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from monitor.domain.units import is_unit
from monitor.domain.wording import name_some
from monitor.ingest.historian.cell_units import split_cells
from monitor.ingest.historian.quality import QUALITY_WORD
from monitor.ingest.historian.sample import Sample
from monitor.ingest.historian.stamps import TimeColumn, find_time_columns, is_time_heading
from monitor.tables import Table
from monitor.tables.names import fold

# Folded headings, likeliest first.
_TAG = (
    *("tag", "tagname", "tagpath", "tagid", "pointname", "point", "pointid", "item", "itemid", "nodeid"),
    *("sensor", "sensorid", "meter", "meterid", "signal", "variable", "channel", "name", "id"),
)
_VALUE = ("value", "val", "reading", "measurement", "floatvalue", "v", "wert", "valeur", "valor")
_QUALITY = ("opcquality", "quality", "qual", "dataquality", "qualitycode", "statuscode", "status", "q")
_UNIT = ("unit", "units", "uom", "engunits", "engineeringunits")
_REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks", "description", "site", *_UNIT)
_ROW_NUMBERS = ("", "index", "row", "no", "unnamed0")


@dataclass(frozen=True, slots=True)
class Channel:
    """A column of values."""

    column: int
    tag: str  # in a long file, what is added to each row's tag
    unit: str = ""
    quality: int | None = None


@dataclass(frozen=True, slots=True)
class Block:
    """A time column and the values that it stamps. Only a paired file has several."""

    time: TimeColumn
    channels: list[Channel] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Layout:
    blocks: list[Block]
    tag: int | None = None  # a long file's column of tags
    unit: int | None = None  # and of units

    @property
    def channels(self) -> list[Channel]:
        return [channel for block in self.blocks for channel in block.channels]

    def columns(self) -> set[int | None]:
        times = [column for block in self.blocks for column in block.time]
        return {self.tag, self.unit, *times, *(at for c in self.channels for at in (c.column, c.quality))}


def split_unit(heading: str) -> tuple[str, str]:
    """`Inflow (L/s)` is a tag and a unit, but `Inflow (north)` and `Flow[2]` are tags."""
    match = re.fullmatch(r"(.+?) ?(?:[(（](.+)[)）]|[\[［【](.+)[]］】])", heading)
    unit = (match[2] or match[3]).strip() if match else ""
    is_label = re.fullmatch(r"(?i)[avw]|in|-", unit)  # as in `Pump (A)` and `Flow (in)`
    return (match[1], unit) if match and is_unit(unit) and not is_label else (heading, "")


def find_layout(sample: Sample, columns: Sequence[int]) -> Layout:
    table = sample.table
    if not len(table.lines):
        raise table.error("there are no rows under the header: export the file again")
    times = find_time_columns(table, columns)
    if not times:
        named = [c for c in columns if is_time_heading(table.names[c]) and len(table.columns[c])]
        seen = f" ({table.label(named[0])!r} starts with {table.columns[named[0]][0]!r})" if named else ""
        raise table.error(
            f"there is no time column{seen}: give each row a date and time, such as 2025-02-03 14:00, "
            "or the seconds since 1970 under the heading `time`"
        )
    if not any(table.names):
        raise table.error("there is no header: add a first row that names the columns", 0)
    stamps = {column for time in times for column in time}
    others = [column for column in columns if column not in stamps]
    rest = [column for column in others if not _is_aside(table, column)]
    layout = _long(sample, times[0], rest, others) or Layout(_blocks(table, times, rest))
    if not layout.channels:
        raise table.error("there is no column of readings beside the time: add one, or ignore fewer")
    return layout


def _is_aside(table: Table, column: int) -> bool:
    """Row numbers and remarks. Any other column is a meter even while it holds no number, as it may later."""
    name = fold(table.names[column])
    if name in _REMARKS:
        return not _holds_numbers(table, column)
    return not table.names[column] or (column == 0 and name in _ROW_NUMBERS)


def _holds_numbers(table: Table, column: int) -> bool:
    top = table.text(column)
    if top.str.contains(r"^[-+−]?[.,]?\d[\d.,eE+ -]*$").any():
        return True
    return (
        len(top) > 0
        and fold(table.names[column]) not in _REMARKS
        and 2 * split_cells(top)[1].count() > len(top)
    )


def _named(table: Table, columns: Sequence[int], names: Sequence[str]) -> int | None:
    found = {fold(split_unit(table.names[column])[0]): column for column in reversed(columns)}
    return next((found[name] for name in names if name in found), None)


def _long(sample: Sample, time: TimeColumn, rest: list[int], columns: Sequence[int]) -> Layout | None:
    table = sample.table
    tag, value = _named(table, rest, _TAG), _named(table, rest, _VALUE)
    if sum(fold(table.names[column]) in _VALUE for column in rest) > 1 and tag is None:
        return None
    if tag is None or (value is None and fold(table.names[tag]) not in _TAG[:2]):
        headed = [column for column in columns[:7] if table.names[column]]
        tag = next((column for column in headed if _tells_rows_apart(sample, time, column)), None)
    if tag is None:
        return None
    quality = _named(table, [column for column in rest if column != tag], _QUALITY)
    values = (
        [c for c in rest if c not in (tag, quality) and _holds_numbers(table, c)]
        if value is None
        else [value]
    )
    channels = []
    for column in values:
        name, unit = _heading(table, column)
        channels.append(Channel(column, f".{name}" if len(values) > 1 else "", unit, quality))
    return Layout([Block(time, channels)], tag, _named(table, columns, _UNIT))


def _tells_rows_apart(sample: Sample, time: TimeColumn, column: int) -> bool:
    """Under headings that we do not know, a long file shows by names that share their stamps."""
    table = sample.table
    if fold(table.names[column]) not in _TAG and _holds_numbers(table, column):
        return False
    return _named(table, [column], (*_QUALITY, *_UNIT)) is None and sample.splits_stamps(time, column)


def _heading(table: Table, column: int) -> tuple[str, str]:
    tag, unit = split_unit(table.names[column])
    return tag, unit or (table.units[column] if table.units else "")


def _blocks(table: Table, times: list[TimeColumn], rest: list[int]) -> list[Block]:
    """Values belong to the time column named after them, or else to the one that leads or ends their pair."""
    starts = {min(time): time for time in times}
    owners = {fold(_time_stem(table, time)): time for time in times}
    time_last = bool(rest) and rest[0] < min(starts) and rest[-1] < max(starts)
    members: dict[TimeColumn, list[int]] = {}
    current, waiting = times[0], False
    for column in sorted([*starts, *rest], reverse=time_last):
        if column not in starts:
            stem = fold(_value_stem(split_unit(table.names[column])[0]))
            members.setdefault(owners.get(stem, current) if stem else current, []).append(column)
        elif not waiting or time_last:  # of two time columns side by side, the left one is used
            current = starts[column]
        waiting = column in starts
    members = {time: sorted(members[time]) for time in times if time in members}
    blocks = [Block(time, _channels(table, columns)) for time, columns in members.items()]
    if len(blocks) > 1:
        blocks = [Block(b.time, [_paired(table, b.time, channel) for channel in b.channels]) for b in blocks]
    return _named_once(table, blocks)


def _channels(table: Table, columns: list[int]) -> list[Channel]:
    channels = {column: Channel(column, *_heading(table, column)) for column in columns}
    by_tag = {re.sub("value$", "", fold(channel.tag)): column for column, channel in channels.items()}
    unjudged: list[int] = []
    for column in columns:
        name = fold(table.names[column])
        suffix = next(
            (s for s in _QUALITY if name == s or (name.endswith(s) and name[: -len(s)] in by_tag)), None
        )
        if suffix is None or not _is_quality(table, column, suffix):
            unjudged.append(column)
            continue
        for judged in unjudged if name == suffix else [by_tag[name.removesuffix(suffix)]]:
            if judged in channels:
                channels[judged] = replace(channels[judged], quality=column)
        del channels[column]
        unjudged = []
    return list(channels.values())


def _is_quality(table: Table, column: int, suffix: str) -> bool:
    """`Pump status` and `Pump Q` are more often a state and a flow."""
    top = table.text(column)
    return suffix not in ("status", "q") or top.str.contains(f"{QUALITY_WORD}|^ok$|^192$").any()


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


def _named_once(table: Table, blocks: list[Block]) -> list[Block]:
    """Columns that differ only in their unit keep it in their tags."""
    counts = Counter(channel.tag for block in blocks for channel in block.channels)
    for block in blocks:
        block.channels[:] = [
            c if counts[c.tag] == 1 else replace(c, tag=table.names[c.column]) for c in block.channels
        ]
    counts = Counter(channel.tag for block in blocks for channel in block.channels)
    if doubled := [tag for tag, count in counts.items() if count > 1]:
        raise table.error(
            f"more than one column is headed {name_some(map(repr, doubled), 5)}: give each its own name"
        )
    return blocks
