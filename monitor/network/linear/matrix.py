"""The M of Z = MX, from a table with a row for each thing measured and a column for each state."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.errors import ConfigError
from monitor.domain.meters import Meter
from monitor.domain.settings import AlphaBound
from monitor.tables import Table, read_numbers, read_table
from monitor.tables.names import suggest
from monitor.tables.text import MIB

MAX_STATES, MAX_METERS = 2_000, 5_000  # the algebra is dense


@dataclass(frozen=True, slots=True)
class LinearModel:
    states: tuple[str, ...]
    matrix: Floats  # a row for each meter that names one, in that meter's own unit
    columns: Ints  # where those meters are among the site's
    whole: Floats  # the table's rows if α has bounds, so that those keep their meaning as meters come and go
    alpha_bounds: Floats  # the lower ones, and the upper


def read_matrix(
    path: Path, meters: Sequence[Meter], meters_path: Path | None, bounds: Sequence[AlphaBound] = ()
) -> LinearModel:
    table = read_table(path, limit=256 * MIB)
    states = _states(table)
    labels, numbers = table.text(0).fill_null("").to_list(), read_numbers(table, range(1, len(table.names)))
    rows: dict[str, int] = {}
    for row, label in enumerate(labels):
        if not numbers.filled[row].any():
            continue  # a note
        if not label or label in rows:
            problem = (
                f"{label!r} is already on line {table.lines[rows[label]]}"
                if label
                else "this row has no label"
            )
            raise table.error(f"{problem}: start each row with a label of its own", row)
        if len(unread := np.flatnonzero(numbers.filled[row] & np.isnan(numbers.values[row]))):
            cell = table.text(int(unread[0]) + 1)[row]
            raise table.error(
                f"{cell!r} under {states[unread[0]]!r} is not a number: leave a zero empty, or write 0", row
            )
        rows[label] = row
    if not rows:
        raise table.error("no row has numbers in it: add one for each thing that is measured")

    columns = [column for column, meter in enumerate(meters) if meter.element]
    if not 0 < len(columns) <= MAX_METERS:
        raise ConfigError(
            f"give from 1 to {MAX_METERS:,} meters an element: the label of a row of {path.name}", meters_path
        )
    for meter in (meters[column] for column in columns):
        if meter.element not in rows:
            problem = (
                f"{path.name} has no row {meter.element!r} with numbers in it: {suggest(meter.element, rows)}"
            )
        elif meter.sigma is None:
            problem = "a linear model cannot weigh it without a sigma: give its standard error"
        else:
            continue
        raise ConfigError(f"the meter {meter.tag!r}: {problem}", meters_path, meter.line)
    matrix = np.nan_to_num(numbers.values[[rows[meters[column].element] for column in columns]])
    whole = np.nan_to_num(numbers.values[list(rows.values()) if bounds else []])
    return LinearModel(states, matrix, np.array(columns), whole, _limits(bounds, min(whole.shape), path))


def _limits(bounds: Sequence[AlphaBound], count: int, path: Path) -> Floats:
    limits = np.tile([[-np.inf], [np.inf]], count)
    for bound in bounds:
        if bound.direction > count:
            raise ConfigError(
                f"it has {count} directions, but `alpha_bounds` names direction {bound.direction}", path
            )
        limits[:, bound.direction - 1] = bound.lower, bound.upper
    return limits


def _states(table: Table) -> tuple[str, ...]:
    states = table.names[1:]
    if not states or not all(states):
        raise table.error("start with a header row that names a state over every column but the first")
    if len(states) > MAX_STATES:
        raise table.error(f"the model is past the limit of {MAX_STATES:,} states: split it up")
    name, count = Counter(states).most_common(1)[0]
    if count > 1:
        raise table.error(f"there are two columns for the state {name!r}: keep one of them")
    return states
