"""Which of several time columns stamps the readings, and which numbers only count time or rows."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from monitor.ingest.historian.columns.channels import owned_times
from monitor.ingest.historian.columns.headings import is_counter, is_part_of_time, tells_of_handling
from monitor.ingest.historian.columns.sample import Rows, holds_numbers, top_cells
from monitor.ingest.historian.times.stamps import TimeColumn
from monitor.tables import Table
from monitor.tables.names import fold, is_time_heading, words

_EXACT = re.compile(r"\d:\d\d.*(Z|UTC|[-+]\d\d:?\d\d)$")


def best_time(table: Table, times: Sequence[TimeColumn]) -> TimeColumn:
    """The leftmost, unless it is only a date, tells of handling, stands still, or is the only local one."""

    def rank(time: TimeColumn) -> tuple[bool, bool, bool, bool]:
        cells, heading = top_cells(table, time[0]), table.names[time[0]]
        exact = bool(cells and _EXACT.search(cells[0])) or "utc" in words(heading)
        daily = len(time) == 1 and not any(re.search(r"\d[ T]+\d|\d:\d", cell) for cell in cells)
        return daily, _is_secondary(table, time), not _is_plain(heading) and still[time], not exact

    counts = {time: table.columns[time[-1]].n_unique() for time in times} if len(times) > 1 else {}
    still = {time: 2 * count < max(counts.values()) for time, count in counts.items()}
    return min(times, key=rank) if counts else times[0]


def stamping_times(table: Table, times: Sequence[TimeColumn], columns: Sequence[int]) -> list[TimeColumn]:
    """Where there are no tags: the best of each run of time columns, and any that has its own values."""
    owned, kept = set(owned_times(table, times, columns)), set(columns)
    times = [time for time in times if time in owned or not _is_secondary(table, time)] or times
    starts, runs = {min(time): time for time in times if time not in owned}, [list[TimeColumn]()]
    for column in sorted([*starts, *kept]):
        if column in starts:
            runs[-1].append(starts[column])
        elif runs[-1]:
            runs.append([])
    return sorted([*owned, *(best_time(table, run) for run in runs if run)])


def counts_rows_or_time(table: Table, rows: Rows, column: int, leading: bool) -> bool:
    """A totaliser or an hours-run meter rises too, so the heading must agree, unless the column is first."""
    name = table.names[column]
    if (
        is_part_of_time(name)
        or fold(name) == "time"
        or (column == 0 and fold(name) in ("", "index", "row", "no", "unnamed0"))
    ):
        return True
    timed = (is_time_heading(name) or "elapsed" in words(name)) and not {"run", "up", "on"} & {*words(name)}
    if (
        not (timed or leading or is_counter(name))
        or column not in rows.columns
        or not holds_numbers(table, column)
    ):
        return False
    cells = rows.first[str(column)].cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
    if len(cells) < 3 or not cells.is_finite().fill_null(False).all():
        return False
    steps, gaps = np.diff(cells.to_numpy()), np.diff(rows.first["time"].to_numpy())
    if timed:
        rates = steps[gaps != 0] / gaps[gaps != 0]
        return bool(
            len(rates) and (usual := np.median(rates)) > 0 and np.mean(abs(rates - usual) < usual / 20) > 0.8
        )
    if is_counter(name):
        whole = (steps == steps.round()).all()
        rising = max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9 or cells.n_unique() == len(cells)
        return bool(
            (whole and rising and cells.n_unique() > len(cells) / 2)
            or (np.mean(abs(steps) == 1) > 0.9 and cells.n_unique() > 50)
        )
    return len(cells) > 4 and bool((steps == steps[0]).all() and abs(steps[0]) == 1)


def _is_plain(heading: str) -> bool:
    return all(map(is_time_heading, words(heading)))


def _is_secondary(table: Table, time: TimeColumn) -> bool:
    heading, cells = table.names[time[0]], table.columns[time[-1]]
    constant = len(cells) > 3 and cells.n_unique() == 1 and not _is_plain(heading)
    return constant or tells_of_handling(heading)
