"""Reads a table of any supported format, which is told from its content and not from its name."""

import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from monitor.domain.errors import InputError
from monitor.domain.wording import name_some
from monitor.tables.delimited import SPARE_COLUMNS, read_delimited
from monitor.tables.grid import MAX_CELLS, TOP_ROWS, Grid, piece_rows
from monitor.tables.header import Head, read_head
from monitor.tables.names import counted, fold
from monitor.tables.parquet import is_parquet, read_parquet
from monitor.tables.stack import Heading, Stack
from monitor.tables.table import Table
from monitor.tables.text import GIB, Text, open_bytes, too_large
from monitor.tables.workbook import is_workbook, read_sheets

_MOST_HELD = GIB  # bytes, once unpacked, of a table that is held whole
_MOST_STREAMED = 64 * GIB


def read_table(path: Path, *, headings: Collection[str] = (), limit: int = _MOST_HELD) -> Table:
    """`headings` are names, in lower case, that mark the header where the caller knows any."""
    with open_bytes(path, limit) as file:
        pieces = Pieces(file, path, headings, limit, whole=True)
        (table,) = pieces
    return table


@contextmanager
def open_pieces(path: Path, header_line: int | None = None) -> Iterator["Pieces"]:
    with open_bytes(path, _MOST_STREAMED) as file:
        yield Pieces(file, path, (), _MOST_HELD, whole=False, header_line=header_line)


class Pieces:
    """A table, some rows at a time, as often as it is asked for. Only the first piece may have no rows.

    A column with no heading is left out while it is empty. If a later piece has a cell in one, or a header
    with a new column, then `widened` is set, and the next pass has that column from the start.
    """

    def __init__(
        self,
        file: IO[bytes],
        path: Path,
        headings: Collection[str],
        limit: int,
        whole: bool,
        header_line: int | None = None,
    ) -> None:
        self._file, self._path, self._headings, self._whole = file, path, headings, whole
        self._header_line, self._spare = header_line, SPARE_COLUMNS
        self._filled: set[int] = set()
        self._added: dict[Heading, tuple[str, str]] = {}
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
            return self._from_grids(read_delimited(self._source, self._path, self._most_cells, self._spare))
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
            yield Table(
                self._path, names, tuple(cells.alias(str(at)) for at, cells in enumerate(frame)), lines
            )

    def _from_grids(self, grids: Iterator[Grid]) -> Iterator[Table]:
        first, rows = [], 0
        for grid in grids:
            first.append(grid)
            if (rows := rows + len(grid.lines)) >= TOP_ROWS and not self._whole:
                break
        if not rows:
            raise InputError("the file is empty: export it again", self._path)
        grid = Grid.join(first)
        if self._whole and rows > 1 and {*grid.cells.row(-1)} <= {"```", None}:  # as pasted from a chat
            grid = grid.slice(0, rows - 1)
        head = read_head(grid, self._path, self._headings, self._header_line)
        stack = Stack(head, self._path, self._added, stacked=not self._whole)
        rest = (stack.align(later) for later in grids if len(later.lines))
        grid = stack.align(grid.slice(head.start))
        self._note_filled(grid, head.names)
        names = [*head.names, *(name for name, _ in self._added.values())]
        used = [at for at, name in enumerate(names) if name or at in self._filled]
        table = self._headed(head, names, used, grid)
        for piece in chain([grid], rest):
            self.widened |= self._note_filled(piece, head.names) or piece.cells.width > len(names)
            columns = piece.cells.get_columns()
            yield replace(table, columns=tuple(columns[at] for at in used), lines=piece.lines)
        if stack.cut_short:
            self._spare, self.widened = 16 * self._spare, True

    def _headed(self, head: Head, names: list[str], used: list[int], grid: Grid) -> Table:
        """A table with no columns yet."""
        added = [unit for _, unit in self._added.values()]
        above = [*head.titles[-1], *[""] * len(added)] if head.line and head.titles else []
        units = [*head.units, *added] if head.units else []
        kept, over, under = (tuple(row[at] for at in used) if row else () for row in (names, above, units))
        notes = [
            *self._notes,
            *([f"skipped {counted(len(head.titles), 'title row')}"] if head.titles else []),
        ]
        if more := len(head.below) - bool(head.units):
            notes.append(f"skipped {counted(more, 'row')} of words under the header")
        titles = tuple(" ".join(filter(None, row)) for row in head.titles)
        return Table(
            self._path, kept, (), grid.lines, head.line, over, under, grid.separator, (*notes,), titles
        )

    def _note_filled(self, grid: Grid, names: list[str]) -> bool:
        """Whether any column with no heading has its first cell here."""
        empty = grid.cells.null_count().row(0)
        new = {at for at, name in enumerate(names) if not name and empty[at] < len(grid.lines)} - self._filled
        self._filled |= new
        return bool(new)
