"""As much of a file as is needed to tell its layout, gathered as its pieces go by."""

from dataclasses import replace

import polars as pl

from monitor.tables import Table

TOP_CELLS = 100  # of each column
MOST_ROWS = 100_000  # that are kept to count their stamps


class Sample:
    def __init__(self, first: Table) -> None:
        self._first = first
        self._tops = [cells.drop_nulls().head(TOP_CELLS) for cells in first.columns]
        self._pairs: dict[tuple[int, ...], _Pairs] = {}
        self.grown = False  # since the first piece

    @property
    def table(self) -> Table:
        """Each column holds its first cells that are not empty, so its rows are not the file's."""
        return replace(self._first, columns=tuple(self._tops))

    @property
    def complete(self) -> bool:
        """Whether no later piece could add to it."""
        return not self._pairs and all(len(top) == TOP_CELLS for top in self._tops)

    def add(self, later: Table) -> None:
        for at, top in enumerate(self._tops):
            if len(top) < TOP_CELLS and later.columns[at].count():
                more = later.columns[at].drop_nulls().head(TOP_CELLS - len(top))
                # A slice would keep the whole piece in memory.
                self._tops[at], self.grown = (
                    pl.concat([top, pl.Series(more.to_list(), dtype=top.dtype)]),
                    True,
                )
        for pairs in self._pairs.values():
            pairs.add(later)
            self.grown = True

    def splits_stamps(self, time: tuple[int, ...], column: int) -> bool:
        """Whether most stamped rows have a cell in this column, and rows of one stamp often differ in it.

        Only those pieces count that came after it was first asked, and the first.
        """
        if (*time, column) not in self._pairs:
            self._pairs[*time, column] = _Pairs(time, column, self._first)
        rows = self._pairs[*time, column].rows
        return 0 < len(rows) <= 2 * rows["cell"].count() and rows.n_unique() >= 1.5 * rows["stamp"].n_unique()


class _Pairs:
    """Hashes of stamps and cells. A long file keeps all the rows of some stamps, wherever they are in it."""

    def __init__(self, time: tuple[int, ...], column: int, first: Table) -> None:
        self._time, self._column, self._highest = time, column, 2**64 - 1
        self.rows = pl.DataFrame(schema={"stamp": pl.UInt64, "cell": pl.UInt64})
        self.add(first)

    def add(self, piece: Table) -> None:
        stamp = pl.DataFrame({str(at): piece.columns[at] for at in self._time}).hash_rows()
        rows = pl.DataFrame({"stamp": stamp, "cell": piece.columns[self._column]})
        rows = rows.filter(piece.columns[self._time[0]].is_not_null())  # a paired file's tags end unevenly
        cell, kept = pl.col("cell"), pl.col("stamp") <= self._highest
        self.rows.vstack(
            rows.filter(kept).with_columns(pl.when(cell.is_not_null()).then(cell.hash())), in_place=True
        )
        if len(self.rows) > 2 * MOST_ROWS:
            self._highest = self.rows["stamp"].sort()[MOST_ROWS]
            self.rows = self.rows.filter(pl.col("stamp") <= self._highest)
