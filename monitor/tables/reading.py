"""Reads a table of any supported format, which is told from its content and not from its name."""

import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from monitor.domain.errors import InputError
from monitor.domain.wording import name_some
from monitor.tables.binary import is_parquet, is_workbook, read_parquet, read_sheets
from monitor.tables.delimited import read_delimited
from monitor.tables.grid import MAX_CELLS, TOP_ROWS, Grid, piece_rows
from monitor.tables.header import BRACKETS, find_header, is_unit_row
from monitor.tables.names import counted, fold
from monitor.tables.table import Table
from monitor.tables.text import GIB, Text, open_bytes, too_large

_MOST_HELD = GIB  # bytes, once unpacked, of a table that is held whole
_MOST_STREAMED = 64 * GIB


def read_table(path: Path, *, headings: Collection[str] = (), limit: int = _MOST_HELD) -> Table:
    """`headings` are names, in lower case, that mark the header where the caller knows any."""
    with open_bytes(path, limit) as file:
        pieces = Pieces(file, path, headings, limit, whole=True)
        (table,) = pieces
    return table


@contextmanager
def open_pieces(path: Path) -> Iterator["Pieces"]:
    with open_bytes(path, _MOST_STREAMED) as file:
        yield Pieces(file, path, (), _MOST_HELD, whole=False)


class Pieces:
    """A table, some rows at a time, as often as it is asked for. Only the first piece may have no rows.

    A column with no heading is left out while it is empty. If a later piece has a cell in one, then
    `widened` is set, and the next pass has that column from the start.
    """

    def __init__(
        self, file: IO[bytes], path: Path, headings: Collection[str], limit: int, whole: bool
    ) -> None:
        self._file, self._path, self._headings, self._whole = file, path, headings, whole
        self._filled: set[int] = set()
        self._notes: list[str] = []
        self.widened = False
        start, size = file.read(4096), file.seek(0, io.SEEK_END)
        self._most_cells = MAX_CELLS if whole else max(MAX_CELLS, size)
        self._source: Text | Grid | None = None
        if is_workbook(start):
            if size > limit:
                raise too_large(path, limit)
            file.seek(0)
            self._source = self._choose_sheet(read_sheets(file.read(), path, limit))
        elif not is_parquet(start):
            self._source = Text(file, path)

    def __iter__(self) -> Iterator[Table]:
        self.widened = False
        if self._source is None:
            return self._from_frames(read_parquet(self._file, self._path, self._most_cells))
        if isinstance(self._source, Text):
            return self._from_grids(read_delimited(self._source, self._path, self._most_cells))
        sheet, rows = self._source, piece_rows(self._source.cells.width)
        return self._from_grids(sheet.slice(start, rows) for start in range(0, len(sheet.lines), rows))

    def _choose_sheet(self, sheets: dict[str, Grid]) -> Grid:
        def promise(name: str) -> tuple[int, int]:
            found = {fold(cell) for row in sheets[name].top() for cell in row}.intersection(self._headings)
            return len(found), sheets[name].cells.height

        if not sheets:
            raise InputError("the workbook is empty: export it again", self._path)
        chosen = max(sheets, key=promise)
        if others := [repr(name) for name in sheets if name != chosen]:
            self._notes.append(f"read the sheet {chosen!r} and skipped {name_some(others, 5)}")
        return sheets[chosen]

    def _from_frames(self, frames: Iterable[pl.DataFrame]) -> Iterator[Table]:
        line = 1
        for frame in [pl.concat(frames)] if self._whole else frames:
            names = tuple("" if name.startswith("__index_level_") else name.strip() for name in frame.columns)
            lines = pl.int_range(line, line := line + frame.height, eager=True)
            yield Table(self._path, names, tuple(frame), lines)

    def _from_grids(self, grids: Iterator[Grid]) -> Iterator[Table]:
        first, rows = [], 0
        for grid in grids:
            first.append(grid)
            if (rows := rows + len(grid.lines)) >= TOP_ROWS and not self._whole:
                break
        if not rows:
            raise InputError("the file is empty: export it again", self._path)
        grid = Grid.join(first)
        head = _read_head(grid, self._headings)
        rest, grid = (later for later in grids if len(later.lines)), grid.slice(head.start)
        self._note_filled(grid, head)
        used = [at for at, name in enumerate(head.names) if name or at in self._filled]
        names, above, units = (tuple(row[at] for at in used) if row else () for row in head.rows())
        notes = (*self._notes, *([f"skipped {counted(head.titles, 'title row')}"] if head.titles else []))
        table = Table(self._path, names, (), grid.lines, head.line, above, units, grid.separator, notes)
        for piece in chain([grid], rest):
            self.widened |= self._note_filled(piece, head)
            columns = piece.cells.get_columns()
            yield replace(table, columns=tuple(columns[at] for at in used), lines=piece.lines)

    def _note_filled(self, grid: Grid, head: "_Head") -> bool:
        """Whether any column with no heading has its first cell here."""
        empty = grid.cells.null_count().row(0)
        filled = {at for at, name in enumerate(head.names) if not name and empty[at] < len(grid.lines)}
        if spilt := [grid.cells[:, at].is_not_null().arg_true()[0] for at in filled if at >= head.width]:
            raise InputError(
                f"this row has more than the table's {counted(head.width, 'column')}: "
                f"put quotes around any cell that holds {grid.separator!r}",
                self._path,
                grid.lines[min(spilt)],
            )
        new = filled - self._filled
        self._filled |= new
        return bool(new)


@dataclass(frozen=True, slots=True)
class _Head:
    """What stands above the data."""

    names: list[str]
    above: list[str]
    units: list[str]
    line: int | None  # of the header
    titles: int  # rows before it
    start: int  # the first row of data
    width: int  # cells that a row may have

    def rows(self) -> tuple[list[str], ...]:
        return self.names, self.above, self.units


def _read_head(grid: Grid, headings: Collection[str]) -> _Head:
    top = grid.top()
    header = find_header(top, headings)
    if header is None:
        filled = [sum(map(bool, row)) for row in top]
        start = next(at for at, count in enumerate(filled) if count > 1 or max(filled) == 1)
        width = max(grid.widths.values(), default=grid.cells.width)
        return _Head([""] * grid.cells.width, [], [], None, start, start, width)
    names, line = [" ".join(cell.split()) for cell in top[header]], grid.lines[header]
    has_units = not headings and is_unit_row(top, header + 1)
    units = [cell.strip(BRACKETS) for cell in top[header + 1]] if has_units else []
    above, width = top[header - 1] if header else [], grid.widths.get(line, grid.cells.width)
    return _Head(names, above, units, line, header, header + 1 + has_units, width)
