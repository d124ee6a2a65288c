"""A table with its header found, or some rows of one."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from monitor.domain.errors import InputError


@dataclass(frozen=True, slots=True)
class Table:
    """Columns are known by position, since headings may be empty or repeated."""

    path: Path
    names: tuple[str, ...]  # empty where a column has no heading
    columns: tuple[pl.Series, ...]  # trimmed text, null where empty; Parquet keeps its numbers and times
    lines: pl.Series  # where each row starts in the file
    header_line: int | None = None
    above: tuple[str, ...] = ()  # the row over the header, if any
    units: tuple[str, ...] = ()  # the row of units under it, if any
    separator: str = ""
    notes: tuple[str, ...] = ()  # what was skipped
    titles: tuple[str, ...] = ()  # the text of each row before the header

    def text(self, column: int) -> pl.Series:
        return self.columns[column].cast(pl.String)

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def error(self, problem: str, row: int | None = None) -> InputError:
        """A mistake in a row, or else in the header."""
        return InputError(problem, self.path, self.header_line if row is None else self.lines[int(row)])
