"""A table with its header found."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from monitor.domain.errors import InputError
from monitor.domain.wording import name_some
from monitor.tables.binary import is_parquet, is_workbook, read_parquet, read_sheets
from monitor.tables.delimited import read_delimited
from monitor.tables.grid import Grid
from monitor.tables.header import BRACKETS, find_header, is_unit_row
from monitor.tables.names import counted, fold
from monitor.tables.text import MIB, decode, read_bytes

MAX_BYTES = 1024 * MIB  # once unpacked


@dataclass(frozen=True, slots=True)
class Table:
    """Columns are known by position, since headings may be empty or repeated."""

    path: Path
    names: tuple[str, ...]  # empty where a column has no heading
    columns: tuple[pl.Series, ...]  # trimmed text, null where empty; Parquet's numbers stay numbers
    lines: pl.Series  # where each row starts in the file
    header_line: int | None = None
    above: tuple[str, ...] = ()  # the row over the header, if any
    units: tuple[str, ...] = ()  # the row of units under it, if any
    separator: str = ""
    notes: tuple[str, ...] = ()  # what was skipped

    def text(self, column: int) -> pl.Series:
        return self.columns[column].cast(pl.String)

    def label(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def error(self, problem: str, row: int | None = None) -> InputError:
        """A mistake in a row, or else in the header."""
        return InputError(problem, self.path, self.header_line if row is None else self.lines[int(row)])


def read_table(path: Path, *, headings: Collection[str] = (), limit: int = MAX_BYTES) -> Table:
    """Read a table of any supported format, which is told from its content and not from its name.

    `headings` are names, in lower case, that mark the header where the caller knows any.
    """
    content = read_bytes(path, limit)
    if is_parquet(content):
        frame = read_parquet(content, path)
        names = tuple("" if name.startswith("__index_level_") else name.strip() for name in frame.columns)
        return Table(path, names, tuple(frame), pl.int_range(1, frame.height + 1, eager=True))
    if not is_workbook(content):
        text = decode(content, path)
        del content
        return _with_header(read_delimited(text, path), path, headings, [])

    sheets = read_sheets(content, path, limit)
    if not sheets:
        raise InputError("the workbook is empty: export it again", path)

    def promise(name: str) -> tuple[int, int]:
        found = {fold(cell) for row in sheets[name].top() for cell in row}.intersection(headings)
        return len(found), sheets[name].cells.height

    chosen = max(sheets, key=promise)
    others = [name for name in sheets if name != chosen]
    notes = [f"read the sheet {chosen!r} and skipped {name_some(map(repr, others), 5)}"] if others else []
    return _with_header(sheets[chosen], path, headings, notes)


def _with_header(grid: Grid, path: Path, headings: Collection[str], notes: list[str]) -> Table:
    top = grid.top()
    if not top:
        raise InputError("the file is empty: export it again", path)
    header = find_header(top, headings)
    if header is None:
        names, line, above, units = [""] * grid.cells.width, None, [], []
        filled = [sum(map(bool, row)) for row in top]
        start = titles = next(at for at, count in enumerate(filled) if count > 1 or max(filled) == 1)
        width = max(grid.widths.values(), default=grid.cells.width)
    else:
        names, line = [" ".join(cell.split()) for cell in top[header]], grid.lines[header]
        above = top[header - 1] if header else []
        has_units = not headings and is_unit_row(top, header + 1)
        units = [cell.strip(BRACKETS) for cell in top[header + 1]] if has_units else []
        start, titles = header + 1 + has_units, header
        width = grid.widths.get(line, grid.cells.width)
    if titles:
        notes.append(f"skipped {counted(titles, 'title row')}")

    columns, lines = grid.cells.slice(start).get_columns(), grid.lines.slice(start)
    used = [at for at, cells in enumerate(columns) if names[at] or cells.null_count() < len(cells)]
    if spilt := [columns[at].is_not_null().arg_true()[0] for at in used if at >= width]:
        raise InputError(
            f"this row has more than the table's {counted(width, 'column')}: "
            f"put quotes around any cell that holds {grid.separator!r}",
            path,
            lines[min(spilt)],
        )

    def kept(row: list[str]) -> tuple[str, ...]:
        return tuple(row[at] for at in used) if row else ()

    return Table(
        path,
        kept(names),
        tuple(columns[at].cast(pl.String) for at in used),
        lines,
        header_line=line,
        above=kept(above),
        units=kept(units),
        separator=grid.separator,
        notes=tuple(notes),
    )
