"""From clock readings in a file's order to instants: direction, clock changes and wild stamps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from monitor.domain.arrays import Bools, Ints
from monitor.domain.times import DAY, HOUR, MINUTE

_FAR = 30 * DAY
_NEVER_SET = 3652 * DAY  # a clock that shows a year before 1980 has lost its setting


@dataclass(frozen=True, slots=True)
class Timeline:
    rows: Ints  # the usable ones, oldest first; those of one instant stay in the order they were logged
    time: Ints  # of each of them
    impossible: Ints  # rows whose time the clocks skipped in spring
    wild: Ints  # rows whose time is far from those around it


def place_in_time(clock: pl.Series, offset: pl.Series, series: Ints, timezone: str) -> Timeline:
    """`series` tells which rows belong to one run of readings, such as a tag's in a long file."""
    rows = np.flatnonzero(clock.is_not_null().to_numpy())
    if _newest_first(clock.drop_nulls().to_numpy(), series[rows]):
        rows = rows[::-1].copy()
    instants = _to_utc(clock.gather(rows), offset.gather(rows), series[rows], timezone)
    possible = instants.is_not_null().to_numpy()
    impossible, rows, time = rows[~possible], rows[possible], instants.drop_nulls().to_numpy()
    order = np.argsort(time, kind="stable")
    wild = _wild(time, time[order], series[rows])
    order = order[~wild[order]]
    return Timeline(rows[order], time[order], np.sort(impossible), np.sort(rows[wild]))


def _in_order(time: Ints) -> bool:
    """As most files are, which spares sorting their rows by series."""
    return bool((time[1:] >= time[:-1]).all())


def _newest_first(time: Ints, series: Ints) -> bool:
    if _in_order(time):
        return False
    _, steps, within = _steps(time, series)
    return bool(np.sign(steps[within]).sum() < 0)


def _steps(time: Ints, series: Ints) -> tuple[Ints, Ints, Bools]:
    """The order that puts each series together, the steps in that order, and which stay in a series."""
    order = np.argsort(series.astype(np.min_scalar_type(series.max(initial=0))), kind="stable")
    return order, np.diff(time[order]), np.diff(series[order]) == 0


def _to_utc(clock: pl.Series, offset: pl.Series, series: Ints, timezone: str) -> pl.Series:
    if timezone == "UTC" or not offset.has_nulls():
        return clock - offset.fill_null(0)
    local = pl.col("clock").cast(pl.Datetime("us")).dt
    frame = pl.DataFrame({"clock": clock, "offset": offset, "series": series}).with_columns(
        early=local.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").cast(pl.Int64),
        late=local.replace_time_zone(timezone, ambiguous="latest", non_existent="null").cast(pl.Int64),
    )
    twice = frame.with_row_index("row").filter(pl.col("early") != pl.col("late"))
    step = pl.col("clock").diff()
    night = ((pl.col("row").diff() > 1) | (step.abs() > 3 * HOUR)).fill_null(True).cum_sum()
    # The repeated hour starts where the clock goes back or, in a file sorted by it, at each repeat.
    went_back = (step < -5 * MINUTE).fill_null(False).cum_max()
    repeat = ~pl.struct("series", "clock").is_first_distinct()
    second = twice.with_columns(night=night).filter(
        pl.when(went_back.any()).then(went_back).otherwise(repeat).over("night")
    )
    local_time = frame["early"].clone().scatter(second["row"], second["late"])
    return (clock - offset).zip_with(offset.is_not_null(), local_time)


def _wild(time: Ints, ordered: Ints, series: Ints) -> Bools:
    wild = np.zeros(len(time), dtype=bool)
    distinct = ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]
    if len(distinct) < 3:
        return wild
    gaps = np.diff(distinct)
    far = max(_FAR, 100 * int(np.quantile(gaps[:50], 0.5, method="lower")))
    apart = np.concatenate([[True], gaps > far, [True]])
    wild |= np.isin(time, distinct[apart[:-1] & apart[1:]])
    if distinct[len(distinct) // 2] > 2 * _NEVER_SET:
        wild |= time < _NEVER_SET

    if _in_order(time):
        return wild
    # A wild stamp may also land among good ones. Then only the file's order shows it, if it has one.
    order, steps, within = _steps(time, series)
    if np.count_nonzero(within & (steps < 0)) <= 0.1 * np.count_nonzero(within):
        edge = np.concatenate([[True], ~within, [True]])
        back = np.concatenate([[False], within & (steps < -far), [False]])
        ahead = edge | np.concatenate([[False], steps > far, [False]])
        dip, peak = back[:-1] & ahead[1:], ahead[:-1] & back[1:]
        # At either end of a series, a good stamp beside a wild one looks wild too.
        inner = (dip | peak) & ~edge[:-1] & ~edge[1:]
        wild[order] |= inner | ((dip | peak) & ~np.roll(inner, 1) & ~np.roll(inner, -1))
    return wild
