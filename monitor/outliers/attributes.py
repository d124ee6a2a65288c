"""The columns of a table that can be judged."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats, Ints
from monitor.domain.wording import name_some
from monitor.tables import Table, read_numbers, read_table
from monitor.tables.names import counted, name_key, suggest

_FEWEST_ROWS = 5


@dataclass(frozen=True, slots=True)
class Attributes:
    names: tuple[str, ...]
    values: Floats  # a row for each data row; NaN in a hole
    notes: tuple[str, ...] = ()  # what was left out
    lines: Ints | None = None  # where each row starts in the file
    labels: pl.Series | None = None  # the column that best names the rows, under its heading


def read_attributes(path: Path, ignore: Collection[str] = ()) -> Attributes:
    """`ignore` holds headings, or positions counted from 1."""
    table = read_table(path)
    ignored = {column for name in ignore for column in _columns_called(table, name)}
    columns = [column for column in range(len(table.names)) if column not in ignored]
    labels, numbers = np.array(_labels(table))[columns], read_numbers(table, columns)
    known = ~np.isnan(numbers.values)
    counts, filled = known.sum(axis=0), numbers.filled.sum(axis=0)
    numeric = counts > 0
    for at in np.flatnonzero(numeric & (2 * counts < filled)).tolist():  # unless one word marks the holes
        numeric[at] = table.text(columns[at]).filter(~known[:, at]).drop_nulls().n_unique() == 1
    varies = np.fmin.reduce(numbers.values, initial=np.inf) < np.fmax.reduce(numbers.values, initial=-np.inf)
    used = numeric & varies
    if np.count_nonzero(known[:, used].any(axis=1)) < _FEWEST_ROWS:
        raise table.error(
            f"outliers need {_FEWEST_ROWS} rows and a column of numbers that vary: add some, or ignore fewer"
        )
    notes = list(table.notes)
    for left, why in ((~numeric, "not numbers"), (numeric & ~varies, "constant")):
        if left.any():
            notes.append(f"left out as {why}: {name_some(labels[left], 5)}")
    if holes := int((~known[:, used]).any(axis=1).sum()):
        notes.append(f"{counted(holes, 'row')} with holes, judged on the rest")
    lines = table.lines.to_numpy().astype(np.int64)
    naming = _naming(table, ignored | set(np.array(columns)[~numeric].tolist()))
    del table  # its text is larger than the numbers
    return Attributes(tuple(labels[used].tolist()), numbers.values[:, used], tuple(notes), lines, naming)


def _naming(table: Table, unjudged: Collection[int]) -> pl.Series | None:
    """Of the columns that are text or ignored, the first with the most different values."""
    variety = {column: table.columns[column].drop_nulls().n_unique() for column in sorted(unjudged)}
    best = max(variety, key=variety.__getitem__, default=None)
    return None if best is None or variety[best] < 2 else table.text(best).rename(table.label(best))


def _labels(table: Table) -> list[str]:
    """A heading that is repeated gains its position."""
    labels = np.array([table.label(column) for column in range(len(table.names))])
    _, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return [
        f"{label} (column {at + 1})" if counts[which[at]] > 1 else str(label)
        for at, label in enumerate(labels)
    ]


def _columns_called(table: Table, name: str) -> list[int]:
    wanted, labels = name_key(name), [table.label(at) for at in range(len(table.names))]
    found = [at for at, label in enumerate(labels) if label.casefold() == wanted] or [
        at for at in range(len(labels)) if wanted in (str(at + 1), f"column {at + 1}")
    ]
    if not found:
        raise table.error(
            f"there is no column {name!r} to ignore. Give a position from 1 to {len(labels)}, or a heading: "
            f"{suggest(name, labels)}"
        )
    return found
