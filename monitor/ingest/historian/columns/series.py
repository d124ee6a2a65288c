"""Which columns say whose reading a row is. A file that has any is long."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.domain.errors import InputError
from monitor.domain.times import HOUR, MINUTE
from monitor.domain.wording import name_some
from monitor.ingest.historian.columns.headings import (
    TAG,
    VALUE,
    Naming,
    folded,
    is_identity,
    is_value,
    naming,
    split_unit,
)
from monitor.ingest.historian.columns.sample import Rows, holds_numbers, holds_whole_numbers, top_cells
from monitor.tables import Table


def find_tag_columns(table: Table, rows: Rows, columns: Sequence[int], given: Sequence[int]) -> list[int]:
    """The one that its heading declares, if any, and each other that parts the rows into more series.

    `given` are the columns that the user says hold values.
    """

    def rank(column: int) -> tuple[bool, int, int, int]:
        name = folded(table.names[column])
        listed = TAG.index(name) if name in TAG else len(TAG)
        return column in numeric, naming(table.names[column]), listed, table.columns[column].n_unique()

    near = [column for column in (*columns, *given) if column in rows.columns]
    numeric = [column for column in near if holds_numbers(table, column)]
    declared = _declared(table, columns, numeric, bool(given))
    if not set(declared) <= set(near):
        return declared
    tags, shared = list(declared), rows.shares_stamps
    for column in sorted(near, key=rank):
        name, is_text = table.names[column], column not in numeric
        values = [at for at in numeric if at not in (column, *tags)]
        if (
            column in (*tags, *given)
            or not len(table.columns[column])
            or is_value(name)
            or split_unit(name)[1]
        ):
            continue
        if is_text or (values and (shared or _may_be_ids(table, column, len(columns)))):
            values.sort(key=lambda at: not is_value(table.names[at]))
            tags += [column] if _parts_rows(table, rows, tags, column, is_text, values[:3]) else []
    for column in reversed(tags[len(declared) :] if len(tags) > 1 else []):
        others = [at for at in tags if at != column]
        if _count(rows.spread, others) == _count(rows.spread, tags):
            tags = others
    return sorted(tags, key=lambda at: (at in declared or naming(table.names[at]) is Naming.SIGNAL, at))


def _may_be_ids(table: Table, column: int, among: int) -> bool:
    """Under no telling heading, only in a narrow table, and not a pump's 0 and 1."""
    if naming(table.names[column]) < Naming.NOTHING:
        return holds_whole_numbers(table, column)
    return among <= 4 and holds_whole_numbers(table, column) and not {*top_cells(table, column)} <= {"0", "1"}


def _declared(table: Table, columns: Sequence[int], numeric: Sequence[int], valued: bool) -> list[int]:
    """A heading such as `tag`, or one such as `sensor` beside `value`."""
    names = {folded(table.names[column]): column for column in reversed(columns)}
    if "id" in names and len(columns) > 2 and not table.columns[names["id"]].is_duplicated().any():
        del names["id"]  # a row's own
    valued = valued or any(is_value(table.names[column]) for column in columns)
    plain = not names.keys().isdisjoint(VALUE)
    listed = [name for name in (TAG if valued else TAG[:2]) if name in names]
    if found := [names[name] for name in listed if plain or name != "id"]:
        return found[:1]
    if not (valued or ("state" in names and set(numeric) <= {names["state"]})):
        return []
    signals = (at for at in columns if naming(table.names[at]) is Naming.SIGNAL and len(table.columns[at]))
    return [at for at in signals if is_identity(table.names[at]) or not holds_numbers(table, at)][:1]


def _parts_rows(
    table: Table, rows: Rows, tags: Sequence[int], column: int, is_text: bool, values: Sequence[int]
) -> bool:
    spread, finer, name = rows.spread, [*tags, column], table.names[column]
    cells, series = spread[str(column)], _count(spread, finer)
    if 2 * cells.count() < len(spread) or cells.drop_nulls().n_unique() < 2 or series == _count(spread, tags):
        return False
    # A meter that woke late has only words at the top.
    is_text = is_text and not cells.cast(pl.String).str.contains(r"^-?\d+[.,]\d+$").any()
    named = is_text or (holds_whole_numbers(table, column) and is_identity(name))
    kind = naming(name) if named else Naming.NOTHING
    recurs = 2 * series <= len(spread)
    # Names that share their stamps.
    before, after = _count(spread, tags, "stamp"), _count(spread, finer, "stamp")
    if after >= 1.5 * before:
        if kind <= Naming.PLACE or (named and (recurs or not tags)):
            return True
        # A measurement also differs between rows of one stamp, but its values do not come round at each.
        usual = after / before >= 0.6 * series / _count(spread, tags)
        return recurs and usual and (after >= 0.95 * len(spread) or naming(name) <= Naming.PLACE)
    if not recurs or not (is_text or holds_whole_numbers(table, column)):
        return False
    if kind <= Naming.PLACE and not tags:
        return True
    # Names whose spans of time overlap. A mode or a remark comes in runs, and the rows stay in order of time.
    added, changes = series - _count(spread, tags), _changes(spread.sort("time", "line"), tags, column)
    if changes <= 2 * added:
        return False
    if kind <= Naming.PLACE or _changes(spread, tags, column) <= max(added, changes / 4):
        return True
    # A name that shares its stamps in only a part of the file.
    parted = after - before >= max(3, 0.9 * (len(spread) - before), _minority(spread, tags, column) / 2)
    if parted and _levelled(spread, tags, column, values):
        return True
    return _take_turns(table, rows.first.sort("time", "line"), tags, column, values)


def _take_turns(
    table: Table, rows: pl.DataFrame, tags: Sequence[int], column: int, values: Sequence[int]
) -> bool:
    """Whether names alternate in order of time, each with a rhythm or a level of its own."""
    finer, changes = [*tags, column], _changes(rows, tags, column)
    if changes < max(4, _minority(rows, tags, column) / 2):
        return False
    levelled = _levelled(rows, tags, column, values)
    if _regularity(rows, tags) >= 0.8:  # a row at each step, as in a wide file
        # The hour or the weekday takes turns too, and has its own level.
        few = _count(rows, [column]) < 7 and (len(values) == 1 or not holds_numbers(table, column))
        telling = few or naming(table.names[column]) < Naming.NOTHING
        return telling and levelled and changes >= 0.9 * (len(rows) - _count(rows, tags))
    if _regularity(rows, finer) >= 0.8:
        return True
    if not levelled or tags or (holds_numbers(table, column) and not is_identity(table.names[column])):
        return False
    if naming(label := table.label(column)) < Naming.NOTHING or is_value(table.names[values[0]]):
        return True
    names = name_some(map(repr, rows[str(column)].drop_nulls().unique(maintain_order=True)))
    raise table.error(
        f"{label!r} holds {names}, which may be different meters: "
        f"give --tag-column {label!r} if they are, or --tag-column none"
    )


def check_told_apart(
    table: Table, rows: Rows, tags: Sequence[int], values: Sequence[int], unused: Sequence[int]
) -> None:
    """Refuses a file that goes over the same times again with other readings, as one set would be lost."""
    values = [column for column in values if column in rows.columns and column not in tags]
    if not (values and set(tags) <= set(rows.columns)):
        return
    spread = rows.spread.filter(pl.any_horizontal(pl.col(_names(values)).is_not_null()))
    if _count(spread, tags, "stamp") > 0.9 * len(spread):
        return
    seen = f", such as {name_some(repr(table.label(at)) for at in unused)}" if unused else ""
    remedy = (
        f"fill a column that tells them apart{seen} and give it to --tag-column. "
        "With --tag-column none, the later reading stands"
    )
    place = pl.col("place")
    stamps = (
        spread.with_columns(place=pl.col("line").rank().over(_keys(tags)))
        .group_by(*_keys(tags), "stamp")
        .agg(
            pl.col("time").first(),
            *(pl.col(str(at)).drop_nulls().n_unique() for at in values),
            again=pl.col("line").max(),
            apart=place.max() - place.min() >= pl.len(),
        )
    )
    differing = stamps.filter(pl.any_horizontal(pl.col(_names(values)) > 1)).sort("again")
    if _many(again := differing.filter("apart"), stamps):
        raise InputError(
            "the same times come again by here with other readings, as under a second table's header: save "
            f"each table as a file with its own headings, or {remedy}",
            table.path,
            again["again"][0],
        )
    if _many(differing, stamps) and _interleaved(rows, tags, values[:8], 2 * len(differing) > len(stamps)):
        raise InputError(
            "from here on, rows have the same time and other readings, as if of different meters: save "
            f"each meter as a file or a column of its own, or {remedy}",
            table.path,
            differing["again"][0],
        )


def _many(some: pl.DataFrame, stamps: pl.DataFrame) -> bool:
    """Whether they are more than a few strays, or than autumn's repeated hour."""
    if len(some) < max(4, len(stamps) / 8):
        return False
    times = some["time"].to_numpy()
    return bool(times.max() - times.min() >= HOUR) or len(some) > 0.9 * len(stamps)


def _interleaved(rows: Rows, tags: Sequence[int], values: Sequence[int], mostly: bool) -> bool:
    """Whether rows that share a stamp are of several meters, rather than one that runs on through them."""
    turn = -1  # as a column: each row's place among those of its stamp
    first, spread = (
        each.with_columns(pl.int_range(pl.len()).over(*_keys(tags), "stamp").alias(str(turn)))
        for each in (rows.first, rows.spread)
    )
    if any(_levelled(each, tags, turn, values) for each in (first, spread)):
        return True
    gaps = first.select(pl.col("time").diff().abs().over(_keys(tags)))["time"].to_numpy()
    if not (mostly and (gaps > 0).any()) or np.median(gaps[gaps > 0]) <= MINUTE:  # they lost their seconds
        return False
    # A log of changes may write the old value and the new at each stamp.
    return any(_roughness(first, tags, at) > 0.75 * _roughness(first, [*tags, turn], at) for at in values)


def _names(columns: Sequence[int]) -> list[str]:
    return [str(column) for column in columns]


def _keys(columns: Sequence[int]) -> list[str]:
    """To group by. With no columns, all rows are one series."""
    return _names(columns) or ["all"]


def _count(rows: pl.DataFrame, columns: Sequence[int], *more: str) -> int:
    return rows.select(*_keys(columns), *more).n_unique()


def _changes(rows: pl.DataFrame, tags: Sequence[int], column: int) -> int:
    """How often the column differs from the row before of the same series."""
    cell = pl.col(str(column))
    return int(rows.select((cell != cell.shift()).over(_keys(tags)).sum()).item())


def _minority(rows: pl.DataFrame, tags: Sequence[int], column: int) -> int:
    """How many rows lack their series' commonest cell."""
    counts = rows.group_by("all", *_names([*tags, column])).len()
    return len(rows) - int(counts.group_by(_keys(tags)).agg(pl.col("len").max())["len"].sum())


def _levelled(rows: pl.DataFrame, tags: Sequence[int], column: int, values: Sequence[int]) -> bool:
    """Whether some value runs far more smoothly once the rows are parted by this column."""
    rows = rows.sort("time", "line")
    return any(_roughness(rows, [*tags, column], at) < _roughness(rows, tags, at) / 2 for at in values)


def _regularity(rows: pl.DataFrame, tags: Sequence[int]) -> float:
    """The share of gaps that are near their series' usual one."""
    gap = pl.col("time").diff()
    near = ((gap - gap.median()).abs() < gap.median() / 10).over(_keys(tags))
    return rows.select(near.mean()).item() or 0.0


def _roughness(rows: pl.DataFrame, tags: Sequence[int], value: int) -> float:
    number = pl.col(str(value)).cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    finite = pl.when(number.is_finite()).then(number)
    return rows.select(finite.diff().abs().over(_keys(tags)).mean()).item() or 0.0
