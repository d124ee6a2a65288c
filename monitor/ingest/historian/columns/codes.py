"""Columns that hold only OPC Classic's quality codes, whatever their headings."""

import polars as pl

from monitor.tables import Table

_GOOD = 192
# Bad, uncertain and overridden. Codes with limit bits are left out, as a level may well go from 192 to 193.
_OTHERS = {*range(0, 33, 4), *range(64, 93, 4), 216}
_CODES = {f"{code}{end}": code for code in (_GOOD, *_OTHERS) for end in ("", ".0", ",0", ".00", ",00")}


class Codes:
    """A meter may rest at 192 for days, so only the whole file tells."""

    def __init__(self, first: Table, time: int) -> None:
        self._time = time
        self._seen: dict[int, set[int]] = {at: set() for at in range(len(first.columns))}

    @property
    def columns(self) -> set[int]:
        return {at for at, seen in self._seen.items() if _GOOD in seen and 2 <= len(seen) <= 8}

    def add(self, piece: Table) -> None:
        if not self._seen:
            return
        # A total or a footer has no stamp.
        stamps = piece.columns[self._time]
        stamped = stamps.str.contains(r"\d") if stamps.dtype == pl.String else stamps.is_not_null()
        if not stamped.any():
            return
        first = stamped.arg_max() or 0
        for at in list(self._seen):
            cells = piece.columns[at]
            written = [] if (cell := cells[first]) is None else [cell]
            if cell is None or str(cell) in _CODES:  # which spares most columns a search
                written = cells.filter(stamped).drop_nulls().unique().head(len(_CODES) + 1).to_list()
            if all(str(each) in _CODES for each in written):
                self._seen[at] |= {_CODES[str(each)] for each in written}
            else:
                del self._seen[at]
