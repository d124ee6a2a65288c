"""Cells as numbers, whichever way they are written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Floats
from monitor.tables.table import Table

_STATES = dict.fromkeys(("true", "on", "yes", "open", "running", "run", "active"), 1.0) | dict.fromkeys(
    ("false", "off", "no", "closed", "stopped", "stop", "inactive"), 0.0
)
_WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"


@dataclass(frozen=True, slots=True)
class Numbers:
    """A row for each row of the table, and a column for each one asked for."""

    values: Floats  # NaN where a cell is empty, a word or not finite
    filled: Bools  # the cell holds something


def read_numbers(table: Table, columns: Sequence[int]) -> Numbers:
    """Read decimal points or commas, thousands marks, and states such as on and off as 1 and 0."""
    shape = len(columns), len(table.lines)
    values, filled = np.empty(shape), np.empty(shape, dtype=bool)
    for at, column in enumerate(columns):
        cells = table.columns[column]
        values[at] = cells.cast(pl.Float64, strict=False).to_numpy()
        filled[at] = cells.is_not_null().to_numpy()
    texts = [at for at, column in enumerate(columns) if table.columns[column].dtype == pl.String]
    unread = {at: rows for at in texts if len(rows := np.flatnonzero(filled[at] & np.isnan(values[at])))}
    marked = table.separator == ";" and _points_unclear([table.columns[columns[at]] for at in texts])
    if unread:
        rest = pl.concat([table.columns[columns[at]].gather(rows) for at, rows in unread.items()])
        points = table.separator != ";" or any(
            table.columns[columns[at]].str.contains(".", literal=True).any() for at in texts
        )
        found, remain = _read_rest(rest, plain_commas=not points)
        marked |= remain
        ends = np.cumsum([len(rows) for rows in unread.values()])
        for (at, rows), part in zip(unread.items(), np.split(found, ends[:-1]), strict=True):
            values[at, rows] = part
    if marked:
        written = _read_marked(table, [columns[at] for at in texts])
        values[texts] = np.where(np.isnan(written), values[texts], written)
    values[np.isinf(values)] = np.nan
    return Numbers(values.T, filled.T)


def _points_unclear(columns: Sequence[pl.Series]) -> bool:
    """Whether there are numbers with points, and every one of those may mark thousands."""
    found = False
    for cells in columns:
        pointed = cells.filter(cells.str.contains(".", literal=True))
        numbers = pointed.filter(pointed.cast(pl.Float64, strict=False).is_not_null())
        if not numbers.str.contains(_WITH_COMMA).all():
            return False
        found |= len(numbers) > 0
    return found


def _read_rest(cells: pl.Series, plain_commas: bool) -> tuple[Floats, bool]:
    """States and, where no cell holds a point, decimal commas. Also whether numbers remain unread."""
    found = np.full(len(cells), np.nan)
    if plain_commas:
        found[:] = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
    left = np.isnan(found)
    words = cells.filter(left).str.to_lowercase()
    found[left] = words.replace_strict(_STATES, default=None, return_dtype=pl.Float64).to_numpy()
    return found, words.str.contains(r"^[^\pL]*\d[^\pL]*(e[-+]?\d+)?$").any()


def _read_marked(table: Table, columns: Sequence[int]) -> Floats:
    """Read each cell both ways. Where they differ, as for 1,234, the first clear cell settles it."""
    cell = pl.first()
    cells = pl.concat([table.columns[column] for column in columns]).to_frame()
    if cells.select(cell.str.contains(r"[^-+0-9.,a-zA-Z]|-$").any()).item():
        tidy = cell.str.normalize("NFKC").str.replace("−", "-", literal=True).str.strip_prefix("'")
        tidy = tidy.str.replace(r"^(?:\(([\d., ]+)\)|([\d., ]+)-)$", "-$1$2")  # as accountants write a minus
        cells = cells.select(tidy.str.replace_all(r"[ '’](\d{3})", "$1"))
    as_point = cell.str.replace_all(",", "", literal=True)
    as_comma = cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    both = cells.select(
        point=pl.when(cell.str.contains(_WITH_POINT)).then(as_point.cast(pl.Float64, strict=False)),
        comma=pl.when(cell.str.contains(_WITH_COMMA)).then(as_comma.cast(pl.Float64, strict=False)),
    )
    point, comma = (read.to_numpy().reshape(len(columns), -1) for read in both)
    clear = np.isnan(point) != np.isnan(comma)
    values = np.where(np.isnan(point), comma, point)
    unclear = ~clear & ~np.isnan(point) & (point != comma)
    for at in np.flatnonzero(unclear.any(axis=1)).tolist():
        if clear[at].any():
            is_comma = np.isnan(point[at, clear[at].argmax()])
        elif clear.any():
            row = clear.any(axis=0).argmax()
            is_comma = np.isnan(point[clear[:, row].argmax(), row])
        else:
            is_comma = _comma_by_dialect(table, columns[at], int(unclear[at].argmax()))
        if is_comma:
            values[at, unclear[at]] = comma[at, unclear[at]]
    return values


def _comma_by_dialect(table: Table, column: int, row: int) -> bool:
    cell = table.columns[column][row]
    if ("," in cell) != (table.separator == ";"):
        mark, remedy = ("comma", "point") if "," in cell else ("point", "comma")
        raise table.error(
            f"the {mark} of {cell!r} in {table.label(column)!r} may mark decimals or thousands: "
            f"save the numbers with a decimal {remedy} and no thousands marks",
            row,
        )
    return "," in cell
