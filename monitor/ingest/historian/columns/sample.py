"""As much of a file as is needed to tell its layout, gathered as its pieces go by."""

import re
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from monitor.ingest.historian.cell_units import split_cells
from monitor.ingest.historian.columns.codes import Codes
from monitor.ingest.historian.columns.headings import REMARKS
from monitor.ingest.historian.times.clocks import UNSTAMPED
from monitor.ingest.historian.times.stamps import Stamps, TimeColumn
from monitor.tables import Table
from monitor.tables.names import fold
from monitor.tables.numbers import STATES

TOP_CELLS = 100  # of each column
FIRST_ROWS = 2000
MOST_ROWS = 20_000  # from all over the file
_LEFT, _RIGHT = 32, 8  # columns of a wide table that may say what its rows are
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,eE+ -]*")


class Sample:
    def __init__(self, first: Table) -> None:
        self._first = first
        self._tops = [cells.drop_nulls().head(TOP_CELLS) for cells in first.columns]
        self._rows: dict[TimeColumn, Rows] = {}
        self._grown = False

    @property
    def grown(self) -> bool:
        """Whether the pieces after the first could change what was made of it."""
        return self._grown or any(rows.grown for rows in self._rows.values())

    @property
    def table(self) -> Table:
        """Each column holds its first cells that are not empty, so its rows are not the file's."""
        return replace(self._first, columns=tuple(self._tops))

    @property
    def complete(self) -> bool:
        """Whether no later piece could add to it."""
        return not self._rows and all(len(top) == TOP_CELLS for top in self._tops)

    def add(self, later: Table) -> None:
        for at, top in enumerate(self._tops):
            if len(top) < TOP_CELLS and later.columns[at].count():
                more = later.columns[at].drop_nulls().head(TOP_CELLS - len(top))
                self._tops[at], self._grown = pl.concat([top, _copied(more)]), True
        for rows in self._rows.values():
            rows.add(later)

    def rows(self, time: TimeColumn) -> "Rows":
        """Only those pieces count that came after it was first asked, and the first."""
        if time not in self._rows:
            self._rows[time] = Rows(time, self._first)
        return self._rows[time]


def top_cells(table: Table, column: int) -> list[str]:
    return [str(cell) for cell in table.columns[column].to_list()]


def holds_numbers(table: Table, column: int) -> bool:
    """States such as `on`, and numbers with a unit, count too, except among remarks."""
    cells = table.columns[column]
    if cells.dtype != pl.String or not len(cells):
        return len(cells) > 0 and cells.dtype.is_numeric()
    if any(map(_NUMBER.fullmatch, written := cells.to_list())):
        return True
    if fold(table.names[column]) in REMARKS:
        return False
    return 2 * (sum(cell.lower() in STATES for cell in written) + split_cells(cells)[1].count()) > len(cells)


def holds_whole_numbers(table: Table, column: int) -> bool:
    """Whether its numbers, if it has any, could all be codes or counts."""
    return not any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", cell) for cell in top_cells(table, column))


class Rows:
    """The first rows, and all the rows of some stamps, wherever in the file they are.

    A frame has `line`, the stamp's hash as `stamp`, and each of `columns` under its number.
    """

    def __init__(self, time: TimeColumn, first: Table) -> None:
        every = range(len(first.columns))
        self.columns = sorted({*every[:_LEFT], *every[-_RIGHT:], *time})
        self._time, self._table, self._highest = time, first, 2**64 - 1
        self._first: list[pl.DataFrame] = []
        self._spread: list[pl.DataFrame] = []
        self._asked, self._added = (
            False,
            -1,
        )  # whether its rows were looked at, and the pieces since the first
        self.codes = Codes(first, time[0])
        self.add(first)
        self._coded_first = self.codes.columns

    @property
    def grown(self) -> bool:
        recoded = self.codes.columns != self._coded_first
        return bool(self._added) and (recoded or self._asked or self.shares_stamps)

    def add(self, piece: Table) -> None:
        self.codes.add(piece)
        stamp = pl.DataFrame({str(at): piece.columns[at] for at in self._time}).hash_rows()
        cells = {str(at): piece.columns[at] for at in self.columns}
        rows = pl.DataFrame({"line": piece.lines.cast(pl.Int64), "stamp": stamp, **cells})
        if (room := FIRST_ROWS - sum(map(len, self._first))) > 0:
            self._first.append(rows.head(room))
        # A paired file's tags end unevenly.
        kept = (stamp <= self._highest) & piece.columns[self._time[0]].is_not_null()
        some = self._thinned(rows.filter(kept))
        self._spread.append(some.with_columns(pl.col(pl.String) + "") if self._spread else some)
        if sum(map(len, self._spread)) > 2 * MOST_ROWS:
            self._spread = [self._thinned(pl.concat(self._spread))]
        self._added += 1
        for name in ("first", "spread", "shares_stamps"):
            self.__dict__.pop(name, None)

    @cached_property
    def shares_stamps(self) -> bool:
        stamps = self._thinned(pl.concat([rows.select("stamp") for rows in self._spread]))["stamp"]
        return stamps.n_unique() < len(stamps)

    @cached_property
    def first(self) -> pl.DataFrame:
        """Those that have a `time`, in the file's order. `all` is the same in each, to group by."""
        return self._timed(pl.concat(self._first))

    @cached_property
    def spread(self) -> pl.DataFrame:
        """The same, from all over the file."""
        return self._timed(self._thinned(pl.concat(self._spread)))

    def _thinned(self, rows: pl.DataFrame) -> pl.DataFrame:
        if len(rows) > MOST_ROWS:
            self._highest = min(
                self._highest, int(np.partition(rows["stamp"].to_numpy(), MOST_ROWS)[MOST_ROWS])
            )
        return rows.filter(rows["stamp"] <= self._highest).head(10 * MOST_ROWS)

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        self._asked = True
        columns = tuple(rows[str(at)] for at in self._time)
        table = Table(self._table.path, ("",) * len(columns), columns, rows["line"])
        tops = replace(table, columns=tuple(cells.drop_nulls().head(TOP_CELLS) for cells in columns))
        (times,) = Stamps(tops, [tuple(range(len(columns)))], "UTC", None).read(table)
        return rows.with_columns(time=times.early, all=0).filter(times.early != UNSTAMPED)


def _copied(cells: pl.Series) -> pl.Series:
    """A slice would keep the whole piece in memory."""
    return pl.Series(cells.to_list(), dtype=cells.dtype)
