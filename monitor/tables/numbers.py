"""Cells as numbers, whichever way they are written."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Floats
from monitor.tables.marks import Marks, read_both_ways
from monitor.tables.table import Table

_CELLS = 500_000  # read at a time
STATES = dict.fromkeys(("true", "on", "yes", "open", "running", "run", "active"), 1.0) | dict.fromkeys(
    ("false", "off", "no", "closed", "stopped", "stop", "inactive"), 0.0
)


@dataclass(frozen=True, slots=True)
class Numbers:
    """A row for each row of the table, and a column for each one asked for."""

    values: Floats  # NaN where a cell is empty, a word or not finite
    filled: Bools  # the cell holds something


def read_numbers(table: Table, columns: Sequence[int]) -> Numbers:
    """Read decimal points or commas, thousands marks, and states such as on and off as 1 and 0."""
    marks = Marks()
    numbers = read_some_numbers(table, columns, marks)
    marks.check()
    return numbers


def read_some_numbers(piece: Table, columns: Sequence[int], marks: Marks) -> Numbers:
    """The same, for one piece of a table. `marks` learns from it."""
    shape = len(columns), len(piece.lines)
    values, filled = np.empty(shape), np.empty(shape, dtype=bool)
    texts = []
    for at, column in enumerate(columns):
        if (cells := piece.columns[column]).dtype.is_numeric():
            values[at], filled[at] = _plain(cells), cells.is_not_null().to_numpy()
        else:
            texts.append(at)
    marks.learn(piece, [columns[at] for at in texts])
    together = 1 + _CELLS // (1 + shape[1])
    for comma in (False, True):
        alike = [at for at in texts if marks.is_comma(piece, columns[at]) == comma]
        for some in (alike[start : start + together] for start in range(0, len(alike), together)):
            read = _read_text(pl.concat([piece.text(columns[at]) for at in some]), comma)
            values[some], filled[some] = (flat.reshape(len(some), shape[1]) for flat in read)
    values[np.isinf(values)] = np.nan
    return Numbers(values.T, filled.T)


def _plain(cells: pl.Series) -> Floats:
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _read_text(cells: pl.Series, comma: bool) -> tuple[Floats, Bools]:
    """A cell that can be read only with the other decimal mark is read with that."""
    values = _plain(cells.str.replace(",", ".", literal=True) if comma else cells)
    filled = cells.is_not_null().to_numpy() if cells.has_nulls() else np.ones(len(cells), bool)
    unread = np.isnan(values) & filled
    if comma:
        unread |= cells.str.contains(".", literal=True).fill_null(False).to_numpy()
    if not unread.any():
        return values, filled
    rest = cells.filter(unread)
    states = rest.str.to_lowercase().replace_strict(STATES, default=None, return_dtype=pl.Float64)
    found, digits = states.to_numpy(writable=True), rest.str.contains(r"\d").to_numpy()
    if digits.any():
        likely, other = read_both_ways(rest.filter(digits))[:: -1 if comma else 1]
        found[digits] = np.where(np.isnan(likely), other, likely)
    values = values.copy()
    values[unread] = found
    return values, filled
