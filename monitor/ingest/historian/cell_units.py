"""Cells that carry their unit, such as `3.5 m`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.domain.units import is_unit
from monitor.tables import Numbers, Table, read_numbers

CellUnits = dict[int, pl.Series]  # each cell's unit or null, for the columns that have any

_NUMBER = r"[-+−]?[.,]?\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?"
# One letter straight after a number is more often a name or a flag, as in 12A, except for metres.
_WITH_UNIT = f"^({_NUMBER})" + r"(?:\s+(\pL)|\s*([m%℃℉]|[\pL°][^\d].{0,20}|m3.{0,20}))$"


def split_cells(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells less their units, and the units. A word that is no known unit stays where it is."""
    number, letter, longer = cells.str.extract_groups(_WITH_UNIT).struct.unnest()
    words = letter.fill_null(longer)
    known = words.is_in([word for word in words.drop_nulls().unique() if is_unit(word)]).fill_null(False)
    return number.zip_with(known, cells), words.set(~known, None)


def read_with_units(table: Table, columns: Sequence[int]) -> tuple[Numbers, CellUnits]:
    """Only the cells that are not numbers as they stand are searched for a unit."""
    numbers, cells, units = read_numbers(table, columns), list(table.columns), {}
    for at, column in enumerate(columns):
        unread = np.flatnonzero(numbers.filled[:, at] & np.isnan(numbers.values[:, at]))
        if len(unread) and cells[column].dtype == pl.String:
            bare, found = split_cells(cells[column].gather(unread))
            if found.count():
                units[column] = cells[column].clear(len(table.lines)).scatter(unread, found)
                cells[column] = cells[column].clone().scatter(unread, bare)
    return read_numbers(replace(table, columns=tuple(cells)), columns) if units else numbers, units
