"""Counts of what was skipped in a file, with the first few examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Ints
from monitor.domain.errors import InputError
from monitor.domain.wording import name_some
from monitor.ingest.historian.times.stray_stamps import distinct
from monitor.tables import Table
from monitor.tables.names import counted

_EXAMPLES = 3


@dataclass(slots=True)
class Rows:
    what: str  # became of them, with {} for how many
    count: int = 0
    first: list[int] = field(default_factory=list)  # lines

    def add(self, *lines: Ints) -> None:
        """They may repeat one another, but not those of an earlier call."""
        if any(map(len, lines)):
            every = distinct(np.concatenate(lines))
            self.count += len(every)
            self.first = [*self.first, *every[:_EXAMPLES].tolist()][:_EXAMPLES]

    def notes(self) -> list[str]:
        lines = ", ".join(map(str, self.first)) + (", ..." if self.count > _EXAMPLES else "")
        return [f"{self.what.format(counted(self.count, 'row'))} (line {lines})"] if self.count else []


@dataclass(slots=True)
class Words:
    """Cells that hold no number."""

    count: int = 0
    examples: dict[str, None] = field(default_factory=dict)

    def add(self, piece: Table, columns: Sequence[int], words: Bools) -> None:
        self.count += int(np.count_nonzero(words))
        if len(self.examples) < _EXAMPLES and words.any():
            rows, places = np.nonzero(words)  # row by row
            cells = pl.concat([piece.text(column) for column in columns]).gather(places * len(words) + rows)
            self.examples |= dict.fromkeys(cells.unique(maintain_order=True).head(_EXAMPLES))

    def notes(self) -> list[str]:
        such = name_some(map(repr, list(self.examples)[:_EXAMPLES]))
        return (
            [f"took {counted(self.count, 'cell')} with no number as bad, such as {such}"]
            if self.count
            else []
        )


class Unstamped:
    """Totals and repeated headers are skipped, but not a large share of one time column's readings."""

    def __init__(self, time: Sequence[int]) -> None:
        self._time, self._stamped = time, 0
        self._lost, self._trailing = 0, 0  # the second have no time, and no stamp has followed them yet
        self._first_lost: InputError | None = None
        self._first_trailing: InputError | None = None

    def add(self, piece: Table, stamped: Bools, rows: Ints) -> None:
        """`rows` are those that have readings but no stamp."""
        last = -1
        if stamped.any():
            self._stamped, last = self._stamped + int(stamped.sum()), int(np.flatnonzero(stamped)[-1])
            self._lose_trailing()
        if not len(rows):
            return
        cells = piece.text(self._time[0]).gather(rows)
        empty, dated = cells.is_null().to_numpy(), cells.str.contains(r"^\d").fill_null(False).to_numpy()
        lost, trailing = rows[dated | (empty & (rows < last))], rows[empty & (rows > last)]
        self._lost, self._trailing = self._lost + len(lost), self._trailing + len(trailing)
        self._first_lost = self._first_lost or self._unread(piece, lost)
        self._first_trailing = self._first_trailing or self._unread(piece, trailing)

    def check(self) -> None:
        if not self._stamped:
            self._lose_trailing()
        if (first := self._first_lost) and (self._lost > max(3, self._stamped // 10) or not self._stamped):
            problem = f"{first.problem}, nor can {self._lost - 1:,} more"
            remedy = "write every row's time in one form, such as 2025-02-03 14:00"
            raise InputError(f"{problem}: {remedy}", first.path, first.line)

    def _lose_trailing(self) -> None:
        firsts = filter(None, (self._first_lost, self._first_trailing))
        self._first_lost, self._first_trailing = (
            min(firsts, key=lambda each: each.line or 0, default=None),
            None,
        )
        self._lost, self._trailing = self._lost + self._trailing, 0

    def _unread(self, piece: Table, rows: Ints) -> InputError | None:
        if not len(rows):
            return None
        written = " ".join(piece.text(column)[int(rows[0])] or "" for column in self._time)
        return piece.error(f"the time {written!r} cannot be read", rows[0])
