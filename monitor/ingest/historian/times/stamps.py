"""A file's time columns as clock readings: dates, epoch counts or spreadsheet days."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats
from monitor.domain.times import DAY, MILLISECOND, SECOND
from monitor.ingest.historian.times.clocks import Times, to_utc
from monitor.ingest.historian.times.dates import CLOCK, COMPACT, STAMP, Dates, at_offset, read_dates, read_iso
from monitor.ingest.historian.times.order import DateOrder
from monitor.ingest.historian.times.zones import Stated, Zone, zone_of_cell
from monitor.tables import Table, read_numbers
from monitor.tables.names import fold, is_time_heading

_EPOCH_SECONDS = (3e8, 4.2e9)  # 1979 to 2103
_SPREADSHEET_DAYS = (29_000, 73_000)  # 1979 to 2099
_SPREADSHEET_EPOCH = 25_569
_SERIAL_DAY = r"^([3-6][0-9]{4})(?:[.,]0+)?$"
_NO_DAY = r"^(1899-12-3[01]|1900-01-0[01]) "  # a workbook's time of day comes with this date

TimeColumn = tuple[int, ...]  # one column, or a date and a time of day


def find_time_columns(table: Table, columns: Sequence[int], given: bool = False) -> list[TimeColumn]:
    """Told by a sample's first cells. Bare numbers count as times only under a fitting heading, or none."""
    tops = {column: _top(table, column) for column in columns}
    written = [
        c for c in columns if re.search(r"\d[-:/ a-zA-Z]|\.\d+\.", "\n".join(tops[c]))
    ]  # no bare numbers
    clocks = [
        c for c in written if _mostly([re.sub(_NO_DAY, "", x) for x in tops[c]], rf"(?i)(?=\d+:){CLOCK}")
    ]
    dated = [c for c in written if c not in clocks and _mostly(tops[c], STAMP)]
    if not dated:
        named = [c for c in columns if given or is_time_heading(table.names[c]) or not (c or table.names[c])]
        dated = [c for c in named if _mostly(tops[c], COMPACT) or _count_unit(tops[c])]
    elif len(dated) > 1 or any(is_time_heading(table.names[c]) for c in columns if not tops[c]):
        dated = sorted(dated + [c for c in columns if not tops[c] and is_time_heading(table.names[c])])
    found: list[TimeColumn] = []
    for column in dated:
        beside = [c for c in (column + 1, column - 1) if c in clocks]
        if len(dated) == 1 and not beside:
            beside = clocks or [
                c for c in columns if c != column and _counts_hours(table.names[c], tops[c], given)
            ]
        only_days = not any(re.search(r"\d:\d", re.sub(r"0?0:00(:00)?(\.0+)?$", "", x)) for x in tops[column])
        if beside and only_days:
            clocks = [c for c in clocks if c != beside[0]]
            found.append((column, beside[0]))
        else:
            found.append((column,))
    return found


def _counts_hours(heading: str, cells: Sequence[str], given: bool) -> bool:
    """A time of day with no colon, such as 0915, or a whole hour."""
    hourly = given or fold(heading) == "hour"
    pattern = r"([01]\d|2[0-4])([0-5]\d){1,2}" + (r"|[01]?\d|2[0-4]" if hourly else "")
    return (
        (hourly or is_time_heading(heading)) and bool(cells) and all(re.fullmatch(pattern, x) for x in cells)
    )


def _top(table: Table, column: int) -> list[str]:
    return [str(cell) for cell in table.columns[column].head(12).to_list()]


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


class Stamps:
    """Reads a file's time columns, a piece at a time."""

    def __init__(
        self,
        sample: Table,
        columns: Sequence[TimeColumn],
        timezone: str,
        order: str | None,
        stated: Stated | None = None,
    ) -> None:
        self.timezone, self._sample, self._columns = timezone, sample, columns
        self.stated = stated or Stated()
        self.local = False  # whether any stamp has come with no offset of its own
        first, top = columns[0], _top(sample, columns[0][0])
        self._unit = _count_unit(top) if len(first) == 1 and not _mostly(top, COMPACT) else None
        self._grain = SECOND
        if self._unit == DAY:
            # A fraction of a day seldom comes to a whole second, though that was what it stood for.
            days = _counts(replace(sample, lines=pl.Series(range(len(sample.columns[first[0]])))), first)[:50]
            gaps = np.diff(np.unique(days[~np.isnan(days)])) * DAY
            self._grain = MILLISECOND if len(gaps) and np.median(gaps) < 0.8 * SECOND else SECOND
        self._order = DateOrder(sample.names[first[0]], order)
        self._zones: set[str] = set()

    @property
    def order(self) -> str:
        """Of day and month; empty if it was no matter."""
        return self._order.chosen

    @property
    def revised(self) -> bool:
        return self._order.revised

    def read(self, piece: Table) -> list[Times]:
        """For each time column."""
        dates, count = self._read_all(piece), len(self._columns)
        self.local = self.local or (dates.clock.is_not_null() & dates.offset.is_null()).any()
        times = self._in_zones(piece, dates)
        return list(map(Times, np.split(times.early, count), np.split(times.late, count)))

    def check(self) -> None:
        """At the file's end. An abbreviation names no one zone (CST), so it only confirms the one given."""
        self._order.check()
        names = {datetime(2024, month, 1, tzinfo=ZoneInfo(self.timezone)).tzname() for month in (1, 7)}
        if foreign := sorted(zone.upper() for zone in self._zones if zone.upper() not in names):
            raise self._sample.error(
                f"the times are marked {foreign[0]}, which is not a time of {self.timezone}: "
                "name their zone with --timezone, such as Europe/Paris"
            )

    def _in_zones(self, piece: Table, dates: Dates) -> Times:
        usual = self.timezone if self.stated.zone is None else self.stated.zone
        if (column := self.stated.column) is None:
            return to_utc(dates, usual)
        cells = pl.concat([piece.text(column)] * len(self._columns))
        zones: dict[Zone, list[str]] = {}
        for cell in (
            cells.filter(dates.clock.is_not_null() & dates.offset.is_null()).drop_nulls().unique().sort()
        ):
            zones.setdefault(zone_of_cell(piece, column, cell, self.timezone), []).append(cell)
        times = to_utc(dates, usual)
        for zone, names in zones.items():
            own, there = cells.is_in(names).fill_null(False).to_numpy(), to_utc(dates, zone)
            times = Times(np.where(own, there.early, times.early), np.where(own, there.late, times.late))
        return times

    def _read_all(self, piece: Table) -> Dates:
        """The columns one after another."""
        if self._unit:
            return self._read_counts(_counts(piece, [column[0] for column in self._columns]), self._unit)
        typed = [piece.columns[at] for column in self._columns for at in column]
        kind = typed[0].dtype
        if isinstance(kind, pl.Datetime) and [cells.dtype for cells in typed] == [kind] * len(self._columns):
            return at_offset(pl.concat(typed).dt.epoch("us"), 0 if kind.time_zone else None)
        cells = pl.concat([_written(piece, column) for column in self._columns])
        if plain := read_iso(cells):
            return plain
        readings, zones = read_dates(cells)
        self._zones |= zones
        return self._order.choose(piece, cells, readings)

    def _read_counts(self, counts: Floats, unit: float) -> Dates:
        if unit == DAY:
            clock = np.round((counts - _SPREADSHEET_EPOCH) * DAY / self._grain) * self._grain
        else:
            clock = np.round(counts * unit)
        sane = pl.Series(np.where(np.abs(clock) < 1e17, clock, np.nan)).cast(pl.Int64, strict=False)
        return at_offset(sane, None if unit == DAY else 0)


def _written(table: Table, column: TimeColumn) -> pl.Series:
    if len(column) == 1:
        return table.text(column[0])
    day = table.text(column[0]).str.replace(r"[T ]0?0:00(:00)?(\.0+)?$", "")
    if day.head(20).str.contains(_SERIAL_DAY).any():
        days = day.str.extract(_SERIAL_DAY).cast(pl.Int32) - _SPREADSHEET_EPOCH
        day = days.cast(pl.Date).cast(pl.String).fill_null(day)
    return day + " " + table.text(column[1]).str.replace(_NO_DAY, "")


def _counts(table: Table, columns: Sequence[int]) -> Floats:
    return read_numbers(table, columns).values.T.ravel()
