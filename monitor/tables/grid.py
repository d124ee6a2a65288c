"""A file's cells, before anything is known of its header."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import polars as pl

from monitor.domain.errors import InputError

MAX_COLUMNS = 50_000
MAX_CELLS = 200_000_000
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
        filled = kept.select(pl.any_horizontal(pl.exclude(LINE).is_not_null())).to_series()
        kept = kept if filled.all() else kept.filter(filled)
        # An empty column of text would take 16 bytes a row.
        empty = [
            pl.lit(None).alias(column.name)
            for column in kept.drop(LINE)
            if column.null_count() == len(column)
        ]
        return cls(kept.with_columns(empty).drop(LINE), kept[LINE])

    def top(self) -> list[list[str]]:
        """The first rows: fewer of a very wide table."""
        count = min(TOP_ROWS, max(30, 20_000 // max(self.cells.width, 1)))
        return [[cell or "" for cell in row] for row in self.cells.head(count).iter_rows()]


def check_size(rows: int, columns: int, path: Path) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are past the limit of {MAX_COLUMNS:,} columns or "
            f"{MAX_CELLS:,} cells: split the file up",
            path,
        )
