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
_SPACES = "[ '’\xa0\u202f\u2009]"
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
    if unread:
        rest = pl.concat([table.columns[columns[at]].gather(rows) for at, rows in unread.items()])
        states = rest.str.to_lowercase().replace_strict(_STATES, default=None, return_dtype=pl.Float64)
        ends = np.cumsum([len(rows) for rows in unread.values()])
        for (at, rows), found in zip(unread.items(), np.split(states.to_numpy(), ends[:-1]), strict=True):
            values[at, rows] = found
        if rest.str.contains(r"^[^\pL]*\d[^\pL]*([eE][-+]?\d+)?$").any():
            written = _read_marked(table, [columns[at] for at in texts])
            values[texts] = np.where(np.isnan(written), values[texts], written)
    values[np.isinf(values)] = np.nan
    return Numbers(values.T, filled.T)


def _read_marked(table: Table, columns: Sequence[int]) -> Floats:
    """Read each cell both ways. Where they differ, as for 1,234, the first clear cell settles it."""
    cell = pl.first()
    tidy = cell.str.replace("−", "-", literal=True).str.strip_prefix("'")
    tidy = tidy.str.replace_all(_SPACES + r"(\d{3})", "$1")
    cells = pl.concat([table.columns[column] for column in columns]).to_frame().select(tidy)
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
    for at in np.flatnonzero(unclear.any(axis=1)):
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
    if "," in cell and table.separator != ";":
        raise table.error(
            f"the comma of {cell!r} in {table.label(column)!r} may mark decimals or thousands: "
            "save the numbers with a decimal point and no thousands marks",
            row,
        )
    return "," in cell
