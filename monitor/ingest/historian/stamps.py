"""A file's time columns as clock readings: dates, epoch counts or spreadsheet days."""

import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from monitor.domain.times import DAY, MILLISECOND, SECOND
from monitor.ingest.historian.dates import (
    CLOCK,
    COMPACT,
    STAMP,
    Dates,
    UnsettledOrderError,
    read_dates,
    settle_order,
)
from monitor.tables import Table, read_numbers

_TIME_HEADING = re.compile(
    r"(?i)(?<![a-z])(date|time|datetime|(time|date)?stamp|epoch|unix(time)?|utc|zeit(stempel|punkt)?|datum|fecha)"
    r"(?![a-z])|^(t|ts|dt|when|data|tijd|hora|heure)$"
)
_EPOCH_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_SPREADSHEET_DAYS = (29_000, 73_000)  # 1979 to 2099
_SPREADSHEET_EPOCH = 25_569
_NO_DAY = r"^(1899-12-3[01]|1900-01-0[01]) "  # a workbook's time of day comes with this date

TimeColumn = tuple[int, ...]  # one column, or a date and a time of day


def is_time_heading(name: str) -> bool:
    return _TIME_HEADING.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) is not None


def find_time_columns(table: Table, columns: Sequence[int]) -> list[TimeColumn]:
    """Told by their first cells. Bare numbers count as times only under a fitting heading, or none."""
    tops = {column: _top(table, column) for column in columns}
    clocks = [
        c for c in columns if _mostly([re.sub(_NO_DAY, "", x) for x in tops[c]], rf"(?i)(?=\d+:){CLOCK}")
    ]
    dated = [c for c in columns if c not in clocks and _mostly(tops[c], STAMP)]
    if not dated:
        named = [c for c in columns if is_time_heading(table.names[c]) or not (c or table.names[c])]
        dated = [c for c in named if _mostly(tops[c], COMPACT) or _count_unit(tops[c])]
    elif len(dated) > 1 or any(is_time_heading(table.names[c]) for c in columns if not tops[c]):
        dated = sorted(dated + [c for c in columns if not tops[c] and is_time_heading(table.names[c])])
    found: list[TimeColumn] = []
    for column in dated:
        beside = [c for c in (column + 1, column - 1) if c in clocks]
        only_days = not any(re.search(r"\d:\d", re.sub(r"0?0:00(:00)?(\.0+)?$", "", x)) for x in tops[column])
        if beside and only_days:
            clocks.remove(beside[0])
            found.append((column, beside[0]))
        else:
            found.append((column,))
    return found


def _top(table: Table, column: int) -> list[str]:
    cells = table.columns[column]
    top = cells.head(12).drop_nulls()
    return [str(cell) for cell in (top if len(top) > 2 else cells.drop_nulls().head(12)).to_list()]


def _mostly(cells: Sequence[str], pattern: str) -> bool:
    """Rows of words, such as totals, have no say."""
    digits = [cell for cell in cells if re.search(r"\d", cell)]
    return 2 * sum(bool(re.fullmatch(pattern, cell)) for cell in digits) > max(len(digits), len(cells) // 2)


def _count_unit(cells: Sequence[str]) -> float | None:
    """The microseconds in one unit of a column of numbers, if they can be times of our era."""
    numbers = [float(x.replace(",", ".")) for x in cells if re.fullmatch(r"\d+([.,]\d+)?([eE]\+?\d+)?", x)]
    if not numbers:
        return None
    usual = sorted(numbers)[len(numbers) // 2]
    if _SPREADSHEET_DAYS[0] < usual < _SPREADSHEET_DAYS[1]:
        return DAY
    low, high = _EPOCH_SECONDS
    return next((unit for unit in (1e6, 1e3, 1, 1e-3) if low < usual * unit / SECOND < high), None)


def read_stamps(
    table: Table, columns: Sequence[TimeColumn], timezone: str, order: str | None
) -> tuple[Dates, str]:
    """The columns one after another, and the order of day and month if it mattered."""
    first = columns[0]
    top = _top(table, first[0])
    if len(first) == 1 and not _mostly(top, COMPACT) and (unit := _count_unit(top)):
        return _read_counts(table, [column[0] for column in columns], unit), ""
    cells = pl.concat([_written(table, column) for column in columns])
    readings = read_dates(cells)
    chosen = "" if "" in readings else _choose_order(table, first[0], cells, readings, order)
    _check_zones(table, readings[chosen], timezone)
    return readings[chosen], chosen


def _written(table: Table, column: TimeColumn) -> pl.Series:
    if len(column) == 1:
        return table.text(column[0])
    day = table.text(column[0]).str.replace(r"[T ]0?0:00(:00)?(\.0+)?$", "")
    return day + " " + table.text(column[1]).str.replace(_NO_DAY, "")


def _read_counts(table: Table, columns: Sequence[int], unit: float) -> Dates:
    counts = read_numbers(table, columns).values.T.ravel()
    if unit == DAY:
        clock = (counts - _SPREADSHEET_EPOCH) * DAY
        # A fraction of a day seldom comes to a whole second, though that was what it stood for.
        gaps = np.diff(np.unique(clock[:50][~np.isnan(clock[:50])]))
        grain = MILLISECOND if len(gaps) and np.median(gaps) < 0.8 * SECOND else SECOND
        clock = np.round(clock / grain) * grain
    else:
        clock = np.round(counts * unit)
    offset = pl.repeat(None if unit == DAY else 0, len(clock), dtype=pl.Int64, eager=True)
    return Dates(
        pl.Series(np.where(np.abs(clock) < 1e17, clock, np.nan)).cast(pl.Int64, strict=False), offset
    )


def _choose_order(
    table: Table, column: int, cells: pl.Series, readings: dict[str, Dates], given: str | None
) -> str:
    if given:
        other = "dmy" if given == "mdy" else "mdy"
        if readings[given].clock.null_count() > readings[other].clock.null_count():
            at = (readings[given].clock.is_null() & readings[other].clock.is_not_null()).arg_true()[0]
            problem = f"{cells[at]!r} is not a date in the order {given}: give --date-order {other}"
            raise table.error(problem, at % len(table.lines))
        return given
    heading = table.names[column].lower()
    hinted = (
        "dmy" if re.search(r"dd\Wmm\Wyy", heading) else "mdy" if re.search(r"mm\Wdd\Wyy", heading) else None
    )
    if chosen := settle_order(readings) or hinted:
        return chosen
    at = readings["dmy"].clock.ne_missing(readings["mdy"].clock).arg_true()[0]
    raise UnsettledOrderError(
        f"{cells[at]!r} may have the day or the month first: give --date-order dmy or --date-order mdy",
        table.path,
        table.lines[at % len(table.lines)],
    )


def _check_zones(table: Table, dates: Dates, timezone: str) -> None:
    """An abbreviation names no one zone (CST, IST), so it can only confirm the one given."""
    names = {datetime(2024, month, 1, tzinfo=ZoneInfo(timezone)).tzname() for month in (1, 7)}
    for zone in dates.zones:
        if zone.upper() not in names:
            raise table.error(
                f"the times are marked {zone.upper()}, which is not a time of {timezone}: "
                "name their zone with --timezone, such as Europe/Paris"
            )
