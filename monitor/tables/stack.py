"""Tables that lie one under another in a file, each with its own header, as one table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from monitor.domain.errors import InputError
from monitor.domain.units import is_unit, same_unit
from monitor.tables.grid import Grid
from monitor.tables.header import BRACKETS, Head, Row, holds_data
from monitor.tables.names import counted, is_time_heading, name_key

Heading = tuple[str, int]  # folded, and how often it has come before in its row


class Stack:
    """One pass over a file. A later header is told by its heading for time, and its columns by their names.

    `added` has the name and unit of each column that the first header lacks, and grows as they are met.
    """

    def __init__(self, head: Head, path: Path, added: dict[Heading, tuple[str, str]], stacked: bool) -> None:
        self._head, self._path, self._added = head, path, added
        timed = (at for at, name in enumerate(head.names) if stacked and is_time_heading(name))
        self._time = next(timed, None)
        self._first = self._places = _places(head.names)
        self._width = head.width
        self.cut_short = False  # a header may have more cells than were read

    def align(self, grid: Grid) -> Grid:
        """The cells under the first header's columns, and then under the added ones."""
        sections, start = [], 0
        for at, names in self._headers(grid):
            self._check_units(grid, at, names)
            if (places := _places(names)) != self._places:
                sections.append((self._fitted(grid.slice(start, at - start)), self._places))
                start, self._places = at, places
                named = max(column for column, name in enumerate(names) if name) + 1
                self._width = self._head.width if places == self._first else named
                self.cut_short |= bool(grid.separator and names[-1])
        sections.append((self._fitted(grid.slice(start)), self._places))
        if len(sections) == 1 and self._places == self._first and not self._added:
            return sections[0][0]
        return replace(grid, cells=pl.concat([self._arranged(*section) for section in sections]))

    def _arranged(self, section: Grid, places: dict[Heading, int]) -> pl.DataFrame:
        columns, empty = section.cells.get_columns(), pl.Series(dtype=pl.String).clear(len(section.lines))
        every = enumerate([*self._first, *self._added])
        return pl.DataFrame({str(at): columns[places[key]] if key in places else empty for at, key in every})

    def _headers(self, grid: Grid) -> Iterator[tuple[int, Row]]:
        if self._time is None:
            return
        heading, cells = self._head.names[self._time], grid.cells.to_series(self._time)
        worded = ((cells < "0") | (cells >= ":")).arg_true()  # far quicker than a pattern
        if not len(worded):
            return
        known = {row[self._time] for row in (*self._head.titles, *self._head.below)}
        some = cells.gather(worded).unique(maintain_order=True).head(200)
        others = [cell for cell in some if cell not in known and is_time_heading(cell)]
        timed = pl.any_horizontal(pl.all() == heading) | pl.nth(self._time).is_in(others)
        for at in worded.filter(grid.cells[worded].select(timed).to_series()):
            row, *following = _rows(grid.slice(at, 2))
            filled = [sum(map(bool, each)) for each in (row, *following)]
            if filled[0] < max(2, *filled) or holds_data(row, ["stamp"]):
                continue
            if name_key(heading) in map(name_key, row):
                yield at, row
            elif not holds_data(row) and following and (filled[0] > 2 or holds_data(following[0], ["stamp"])):
                raise InputError(
                    f"a second table's header is here, with {row[self._time]!r} where the first has "
                    f"{heading!r}: save each table as a file of its own, and name them all",
                    self._path,
                    grid.lines[at],
                )

    def _check_units(self, grid: Grid, header: int, names: Row) -> None:
        """Also adds the header's new columns."""
        below = _rows(grid.slice(header + 1, len(self._head.below))) if self._head.units else []
        for key, column in _places(names).items():
            unit = next(filter(is_unit, (row[column].strip(BRACKETS) for row in below)), "")
            if key not in self._first:
                if names[column]:
                    self._added.setdefault(key, (names[column], unit))
            elif unit and is_unit(was := self._head.units[self._first[key]]) and not same_unit(unit, was):
                problem = f"under this header, {names[column]} changes from {was} to {unit}"
                raise InputError(f"{problem}: export it in one unit", self._path, grid.lines[header])

    def _fitted(self, section: Grid) -> Grid:
        """A title or a footer may run past the header's columns, and is cut. A row of data may not."""
        beyond = section.cells[:, self._width :]
        if all(column.null_count() == len(column) for column in beyond):
            return section
        for at in beyond.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true():
            (row,) = _rows(section.slice(at, 1))
            if self._time is None or row[self._time][:1].isdigit() or holds_data(row, ["stamp"]):
                raise InputError(
                    f"this row has more than the table's {counted(self._width, 'column')}: give each "
                    f"a heading, or put quotes around any cell that holds {section.separator!r}",
                    self._path,
                    section.lines[at],
                )
        return replace(
            section, cells=section.cells.with_columns(column.clear(len(column)) for column in beyond)
        )


def _rows(grid: Grid) -> list[list[str]]:
    return [[" ".join((cell or "").split()) for cell in row] for row in grid.cells.iter_rows()]


def _places(names: Row) -> dict[Heading, int]:
    seen, places = Counter[str](), {}
    for column, key in enumerate(map(name_key, names)):
        places[key, seen[key]] = column
        seen[key] += 1
    return places
