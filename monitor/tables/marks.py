"""Decimal and thousands marks: which is which, in each column of a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.errors import InputError
from monitor.tables.table import Table

_WITH_POINT = r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$"
_WITH_COMMA = r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$"
_EITHER = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_FIRST_ROWS = 16  # most columns show their mark in these


def read_both_ways(written: pl.Series) -> tuple[Floats, Floats]:
    """With a decimal point, and with a decimal comma. NaN where a cell is no number that way."""
    cell, cells = pl.first(), written.to_frame()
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
    return both["point"].to_numpy(), both["comma"].to_numpy()


@dataclass(slots=True)
class Marks:
    """A cell such as 1,234 is read as the first clear one in its column shows, or else the file's first.

    A file may come in pieces, and a piece may have to be read before that cell is seen.
    """

    own: dict[int, bool] = field(default_factory=dict)  # by column: whether a comma marks its decimals
    first: bool | None = None  # the same, of the file's first clear cell
    assumed: set[tuple[int, bool]] = field(default_factory=set)  # for a column, before it showed its own
    doubt: InputError | None = None  # it stands if no cell is ever clear

    def copy(self) -> Self:
        return replace(self, own=dict(self.own), assumed=set(self.assumed))

    def go_back_to(self, copy: Self) -> None:
        self.own, self.first, self.assumed, self.doubt = copy.own, copy.first, copy.assumed, copy.doubt

    def is_comma(self, table: Table, column: int) -> bool:
        return self.own.get(column, table.separator == ";" if self.first is None else self.first)

    @property
    def revised(self) -> bool:
        """Whether a piece was read in a way that a later one has shown to be wrong."""
        return self.first is not None and any(
            self.own.get(column, self.first) != comma for column, comma in self.assumed
        )

    def check(self) -> None:
        """Call at the file's end."""
        if self.first is None and self.doubt:
            raise self.doubt

    def learn(self, table: Table, columns: Sequence[int]) -> None:
        """From some more rows of these columns of text."""
        for rows in sorted({min(_FIRST_ROWS, len(table.lines)), len(table.lines)}):
            if not (rows and (columns := [column for column in columns if column not in self.own])):
                return
            cells = pl.concat([table.text(column).head(rows) for column in columns])
            unclear = self._learn_from(cells, columns, rows)
        waiting = {
            columns[at] for at in np.flatnonzero(np.bincount(unclear // rows)).tolist()
        } - self.own.keys()
        self.assumed |= {(column, self.is_comma(table, column)) for column in waiting}
        if waiting and self.first is None and self.doubt is None:
            mark, remedy = ("point", "comma") if table.separator == ";" else ("comma", "point")
            foreign = cells.gather(unclear).str.contains("[.．]" if mark == "point" else "[,，]").to_numpy()
            if foreign.any():
                cell = int(unclear[foreign][(unclear[foreign] % rows).argmin()])
                self.doubt = table.error(
                    f"the {mark} of {cells[cell]!r} in {table.label(columns[cell // rows])!r} may mark "
                    f"decimals or thousands: save the numbers with a decimal {remedy} and no thousands marks",
                    cell % rows,
                )

    def _learn_from(self, cells: pl.Series, columns: Sequence[int], rows: int) -> Ints:
        """The cells are so many rows of one column after another. Gives those that may be read either way."""
        marked: Ints = cells.str.contains("[.,．，]").arg_true().to_numpy().astype(np.int64)
        if not len(marked):
            return marked
        unclear: Bools = cells.gather(marked).str.contains(_EITHER).to_numpy(writable=True)
        others = marked[~unclear]
        point, comma = read_both_ways(cells.gather(others))
        clear = np.isnan(point) != np.isnan(comma)
        unclear[~unclear] = ~clear & ~np.isnan(point) & (point != comma)
        (column, row), is_comma = np.divmod(others[clear], rows), np.isnan(point[clear])
        for at in np.flatnonzero(np.diff(column, prepend=-1)):
            self.own[columns[column[at]]] = bool(is_comma[at])
        if self.first is None and len(row):
            self.first = bool(is_comma[row.argmin()])
        return marked[unclear]
