"""Meter faults, put into any table of readings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.errors import InputError
from monitor.domain.times import DAY

KINDS = ("bias", "drift", "scale", "reversed", "swapped", "frozen", "out_of_range", "dropout")
_SIZED = ("bias", "drift", "scale", "out_of_range")


@dataclass(frozen=True, slots=True)
class Fault:
    """A fault from `start` until just before `end`.

    `size` is a bias in the meter's unit, a drift in that unit a day, a scale's factor, or the value
    that an out-of-range meter shows. `other` is the second tag of a swap.
    """

    kind: str
    tag: str
    start: int
    end: int | None = None
    size: float | None = None
    other: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"{self.kind!r} is not a kind of fault: choose from {', '.join(KINDS)}")
        if (self.size is None) == (self.kind in _SIZED):
            raise InputError(f"a {self.kind} fault {'needs a' if self.size is None else 'takes no'} size")
        if (self.other is None) == (self.kind == "swapped") or self.other == self.tag:
            raise InputError("a swapped fault, and no other kind, names a second, different tag as `other`")
        if self.end is not None and self.end <= self.start:
            raise InputError(f"the {self.kind} fault on {self.tag} must end after it starts")

    def active(self, time: Ints) -> Bools:
        return (time >= self.start) & (self.end is None or time < self.end)

    def columns(self, tags: Sequence[str]) -> list[int]:
        named = [self.tag] if self.other is None else [self.tag, self.other]
        for tag in named:
            if tag not in tags:
                raise InputError(f"no meter is called {tag!r}: the first are {', '.join(tags[:8])}")
        return [tags.index(tag) for tag in named]


def inject(
    time: Ints, values: Floats, tags: Sequence[str], faults: Iterable[Fault], previous: Floats | None = None
) -> Floats:
    """A copy of `values` (a row an instant, oldest first; a column a tag) with the faults in it.

    For a table that comes in pieces, `previous` is the last row returned: a frozen meter keeps it.
    """
    faulty = np.array(values, dtype=np.float64)
    # A meter freezes on what it showed, other faults included.
    for fault in sorted(faults, key=lambda fault: fault.kind == "frozen"):
        rows = np.flatnonzero(fault.active(time))
        columns = fault.columns(tags)
        column, size = faulty[:, columns[0]], fault.size or 0.0
        match fault.kind:
            case "bias":
                column[rows] += size
            case "drift":
                column[rows] += size * (time[rows] - fault.start) / DAY
            case "scale":
                column[rows] *= size
            case "reversed":
                column[rows] = 0.0 - column[rows]
            case "swapped":
                faulty[rows[:, None], columns] = faulty[rows[:, None], columns[::-1]]
            case "frozen":
                _freeze(column, rows, np.nan if previous is None else previous[columns[0]])
            case "out_of_range":
                column[rows] = size
            case "dropout":
                column[rows] = np.nan
    return faulty


def _freeze(column: Floats, rows: Ints, previous: float) -> None:
    """Hold the last reading before the rows or, where there is none, the first among them."""
    if len(rows):
        candidates = np.concatenate([column[: rows[0]][::-1], [previous], column[rows]])
        column[rows] = candidates[np.argmax(~np.isnan(candidates))]
