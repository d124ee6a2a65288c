"""Finding the header among title rows, and the row of units beneath it."""

import re
from collections.abc import Collection, Sequence

from monitor.domain.units import is_unit
from monitor.tables.names import fold

Row = Sequence[str]

BRACKETS = "()[]（）［］【】"  # that a unit may stand in
_STAMP = re.compile(r"(?:[^\W\d]+,? )?(?:\d{1,4}|[^\W\d]{3,9})([-/. ])\w{1,9}(?:\1|[.,] )\d{1,4}(?![\d.]).*")
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,' \xa0\u202f]*(?:[eE][-+]?\d+)?")
_MISSING = {"", "na", "nan", "null", "none"}  # folded, so ? and - are among them


def find_header(rows: Sequence[Row], known: Collection[str]) -> int | None:
    """The first row with a known heading in it, or else the fullest above the data. None if there is none."""
    named = [at for at, row in enumerate(rows) if any(fold(cell) in known for cell in row)] if known else []
    if named:
        return max(named, key=lambda at: sum(fold(cell) in known for cell in rows[at]))
    filled = [sum(map(bool, row)) for row in rows]
    start = _first_data_row(rows, filled)
    if start is None:
        return filled.index(max(filled))
    above = [at for at in range(start) if not is_unit_row(rows, at)]
    if not above:
        return None
    # In a table of two columns, a title such as `Site,North` is as full as the header.
    header = max(above if max(filled) > 2 else reversed(above), key=filled.__getitem__)
    return header if 2 * filled[header] >= filled[start] else None


def is_unit_row(rows: Sequence[Row], at: int) -> bool:
    """Whether a row gives the units of the headings above it."""
    if not 0 < at < len(rows) or any(_kind(cell) in ("stamp", "number") for cell in rows[at]):
        return False
    pairs = [(heading, cell) for heading, cell in zip(rows[at - 1][1:], rows[at][1:], strict=True) if cell]
    units = sum(is_unit(cell.strip(BRACKETS)) for _, cell in pairs if cell != "-")
    return 2 * units >= len(pairs) > 0 and all(heading for heading, _ in pairs)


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
    for at in range(len(rows)):
        # A title may hold a date or a number too, but then a fuller row of words follows.
        fullest = max(filled[: at + 1])
        later = range(at + 1, min(at + 20, len(rows)))
        if is_data[at] and not any(filled[row] > fullest and "number" not in kinds[row] for row in later):
            return at
    return None
