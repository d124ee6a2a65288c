"""A file's cells, before anything is known of its header."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import polars as pl

from monitor.domain.errors import InputError

MAX_COLUMNS = 50_000
MAX_CELLS = 200_000_000  # in memory at once
PIECE_CELLS, PIECE_ROWS = 400_000, 1000  # of a workbook or a Parquet file at a time, whichever is more
TOP_ROWS = 200  # the header is among these
LINE = "line"

_BLANKS = " \t\n\xa0\u202f\u200b\ufeff"


@dataclass(frozen=True, slots=True)
class Grid:
    cells: pl.DataFrame  # trimmed text, null where empty; no row is wholly empty
    lines: pl.Series  # where each row starts in the file
    separator: str = ""
    widths: Mapping[int, int] = field(default_factory=dict)  # cells written on each top line of a text file

    @classmethod
    def trimmed(cls, numbered: pl.DataFrame) -> Self:
        kept = numbered.with_columns(pl.exclude(LINE).str.strip_chars(_BLANKS))
        emptied = kept.select((pl.exclude(LINE) == "").any())
        kept = kept.with_columns(pl.col(column.name).replace("", None) for column in emptied if column[0])
        return cls.of(kept)

    @classmethod
    def of(cls, kept: pl.DataFrame) -> Self:
        """From numbered rows of cells that need no trimming."""
        cells = kept.drop(LINE)
        if all(cells.null_count().row(0)):
            kept = kept.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
        return cls(kept.drop(LINE), kept[LINE])

    @classmethod
    def join(cls, grids: Sequence[Self]) -> Self:
        cells, lines = pl.concat([grid.cells for grid in grids]), pl.concat([grid.lines for grid in grids])
        return replace(grids[0], cells=cells, lines=lines)

    def slice(self, start: int, count: int | None = None) -> Self:
        return replace(self, cells=self.cells.slice(start, count), lines=self.lines.slice(start, count))

    def top(self) -> list[list[str]]:
        """The first rows: fewer of a very wide table."""
        count = min(TOP_ROWS, max(30, 20_000 // max(self.cells.width, 1)))
        return [[cell or "" for cell in row] for row in self.cells.head(count).iter_rows()]


def piece_rows(columns: int) -> int:
    return max(PIECE_CELLS // max(columns, 1), PIECE_ROWS)


def check_size(rows: int, columns: int, path: Path, most_cells: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > most_cells:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns or "
            f"{most_cells:,} cells: split the file up",
            path,
        )
