"""Finding the header among title rows, and the row of units beneath it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from monitor.domain.errors import InputError
from monitor.domain.units import is_unit
from monitor.tables.grid import Grid
from monitor.tables.names import fold, is_time_heading, words

Row = Sequence[str]

BRACKETS = "()[]（）［］【】"  # that a unit may stand in
_STAMP = re.compile(r"(?:[^\W\d]+,? )?(?:\d{1,4}|[^\W\d]{3,9})([-/. ])\w{1,9}(?:\1|[.,] )\d{1,4}(?![\d.]).*")
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,' \xa0\u202f]*(?:[eE][-+]?\d+)?")
_OR_NAMES = ("-", "A", "V", "W")  # units that may as well be headings
_MISSING = {"", "na", "nan", "null", "none"}  # folded, so ? and - are among them


@dataclass(frozen=True, slots=True)
class Head:
    """What stands above the data."""

    names: list[str]
    start: int  # the first row of data
    width: int  # cells that a row may have
    line: int | None = None  # of the header
    titles: Sequence[Row] = ()  # the rows before it
    below: Sequence[Row] = ()  # and those between it and the data
    units: list[str] = field(default_factory=list)


def read_head(grid: Grid, path: Path, known: Collection[str] = (), line: int | None = None) -> Head:
    """The header is on the given line, or has the most known headings, or else fits the data best."""
    rows = grid.top()
    lines = grid.lines.head(len(rows)).to_list()
    if line is not None and line not in lines:
        raise InputError(f"--header-line {line} is empty, or is not among the first {len(rows)} rows", path)
    scores = [sum(fold(cell) in known for cell in row) for row in rows] if known else [0]
    if line or max(scores):
        header: int | None = lines.index(line) if line else scores.index(max(scores))
    else:
        header = _find_header(rows, lines)
    if header is None:
        filled = [sum(map(bool, row)) for row in rows]
        start = next(at for at, count in enumerate(filled) if count > 1 or max(filled) == 1)
        width = max(grid.widths.values(), default=grid.cells.width)
        return Head([""] * grid.cells.width, start, width, titles=rows[:start])
    start = header + 1 if known else _end_of_head(rows, header)
    units = next((row for row in rows[header + 1 : start] if _gives_units(rows[header], row)), [])
    return Head(
        [" ".join(cell.split()) for cell in rows[header]],
        start,
        grid.widths.get(lines[header], grid.cells.width),
        lines[header],
        rows[:header],
        rows[header + 1 : start],
        [cell.strip(BRACKETS) for cell in units],
    )


def holds_data(row: Row, kinds: Collection[str] = ("stamp", "number")) -> bool:
    return any(_kind(cell) in kinds for cell in row)


def _end_of_head(rows: Sequence[Row], header: int) -> int:
    """Units, descriptions and the like lie between a header and its first stamp, and hold no number."""
    data = next((at for at in range(header + 1, len(rows)) if holds_data(rows[at])), 0)
    if data and holds_data(rows[data], ["stamp"]):
        return data
    below = rows[header + 1 : header + 2]
    return header + 1 + any(_gives_units(rows[header], row) or {*row} - {""} == {"-"} for row in below)


def _find_header(rows: Sequence[Row], lines: Sequence[int]) -> int | None:
    filled = [sum(map(bool, row)) for row in rows]
    start = _first_data_row(rows, filled)
    if start is None:
        return filled.index(max(filled))
    above = [at for at in range(start) if not (at and _gives_units(rows[at - 1], rows[at], _OR_NAMES))]
    if len(above) > 1:
        columns = [at for at, cells in enumerate(zip(*rows[start : start + 20], strict=True)) if any(cells)]
        stamped = [at for at in columns if _kind(rows[start][at]) == "stamp"] or columns[:1]

        def fit(at: int) -> float:
            """A header has a different word over each column of data, and one for time over the stamps."""
            cells = [rows[at][column] for column in columns if rows[at][column]]
            naming = len(cells) + len(set(cells)) + sum(_kind(cell) == "word" for cell in cells) / 4
            times = [rows[at][column] for column in stamped if is_time_heading(rows[at][column])]
            plain = any(all(map(is_time_heading, words(cell))) for cell in times)
            unbroken = lines[start] - lines[at] == start - at
            hints = 0.5 * bool(times) + 0.2 * plain + 0.15 * unbroken + 0.1 * filled[at] / max(filled)
            return naming / len(columns) + hints

        # In a table of two columns, a title such as `Site,North` fits as well as the header.
        above = [max(above if max(filled) > 2 else reversed(above), key=fit)]
    return above[0] if above and 2 * filled[above[0]] >= filled[start] else None


def _gives_units(names: Row, row: Row, doubtful: Collection[str] = ("-",)) -> bool:
    pairs = [(heading, cell) for heading, cell in zip(names[1:], row[1:], strict=True) if cell]
    if holds_data(row) or not all(heading for heading, _ in pairs):
        return False
    return (
        2 * sum(is_unit(cell.strip(BRACKETS)) for _, cell in pairs if cell not in doubtful) >= len(pairs) > 0
    )


def _kind(cell: str) -> str:
    if _STAMP.fullmatch(cell) and not re.fullmatch(r"\d{1,3}([. ]\d{3})+(,\d+)?", cell):
        return "stamp"
    if _NUMBER.fullmatch(cell):
        return "number"
    return "missing" if fold(cell) in _MISSING else "word"


def _usual_kind(kinds: Sequence[str]) -> str:
    """Totals and repeated headers put words among the data, so a word counts for less."""
    weights = {"missing": 0, "word": 1, "number": 3, "stamp": 3}
    return max(weights, key=lambda kind: weights[kind] * kinds.count(kind))


def _first_data_row(rows: Sequence[Row], filled: Sequence[int]) -> int | None:
    """Data is told by the columns of stamps or, if there are none, of numbers."""
    kinds = [[_kind(cell) for cell in row] for row in rows]
    usual = [_usual_kind(column) for column in zip(*kinds[len(kinds) // 2 :], strict=True)]
    wanted = "stamp" if "stamp" in usual else "number"
    columns = [at for at, kind in enumerate(usual) if kind == wanted]
    is_data = [
        any(row[at] == wanted for at in columns) and (wanted == "stamp" or row[columns[0]] != "word")
        for row in kinds
    ]
    last = max((at for at in range(len(rows)) if is_data[at]), default=0)
    for at in (at for at in range(len(rows)) if is_data[at]):
        # A title may hold a date or a number too, but then a fuller row of words follows, and then the data.
        fullest, later = max(filled[: at + 1]), range(at + 1, min(at + 20, max(last, at + 2), len(rows)))
        if not any(filled[row] > fullest and "number" not in kinds[row] for row in later):
            return _first_of_stacked(rows, kinds, at)
    return None


def _first_of_stacked(rows: Sequence[Row], kinds: Sequence[Sequence[str]], data: int) -> int:
    """What looks like titles above the data is a table of its own, if its heading for time comes again."""
    at = next((at for at in range(data) if {"stamp", "number"} <= set(kinds[at])), data)
    if at < data:
        over = (row[kinds[at].index("stamp")] for row in rows[:at])
        if set(filter(is_time_heading, over)) & {cell for row in rows[at:data] for cell in row}:
            return at
    return data
