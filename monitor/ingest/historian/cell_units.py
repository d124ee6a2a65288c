"""Cells that carry their unit, such as `3.5 m`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.domain.units import is_unit
from monitor.tables import Numbers, Table
from monitor.tables.marks import Marks
from monitor.tables.numbers import read_some_numbers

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


def read_with_units(piece: Table, columns: Sequence[int], marks: Marks) -> tuple[Numbers, CellUnits]:
    """Only the cells that are not numbers as they stand are searched for a unit."""
    before = marks.copy()
    numbers, cells, units = read_some_numbers(piece, columns, marks), list(piece.columns), CellUnits()
    unread = (numbers.filled & np.isnan(numbers.values)).T
    worded = [
        at for at in np.flatnonzero(unread.any(axis=1)).tolist() if cells[columns[at]].dtype == pl.String
    ]
    if not worded:
        return numbers, units
    bare, found = split_cells(pl.concat([cells[columns[at]] for at in worded]).filter(unread[worded].ravel()))
    start = 0
    for at in worded if found.count() else ():
        column, rows = columns[at], np.flatnonzero(unread[at])
        own = slice(start, start := start + len(rows))
        if found[own].count():
            units[column] = cells[column].clear(len(piece.lines)).scatter(rows, found[own])
            cells[column] = cells[column].clone().scatter(rows, bare[own])
    if units:
        marks.go_back_to(before)  # a cell with a unit may be the first to show its mark
        numbers = read_some_numbers(replace(piece, columns=tuple(cells)), columns, marks)
    return numbers, units
