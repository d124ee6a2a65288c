"""Written dates and times."""

import re
from dataclasses import dataclass
from functools import cache

import polars as pl

from monitor.domain.times import DAY, HOUR, MINUTE, SECOND

ORDERS = ("dmy", "mdy")

_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTHS = {name: number for number, name in enumerate(_MONTH_NAMES, start=1)}
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
CLOCK = (
    r"(?P<hour>[0-9]{1,2})(?:[:.h]?(?P<minute>[0-9]{2})(?:[:.]?(?P<second>[0-9]{2})(?P<fraction>[.,:][0-9]+)?)?)?"
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>z|[a-z]{2,4}[ct])?\s*"
    r"(?:(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?"
)
STAMP = (
    r"(?i)^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})[-/. ]+(?P<b>[0-9]{{1,2}}|{_MONTH})[-/., ]+"
    rf"(?P<c>[0-9]{{4}}|[0-9]{{1,2}})(?:[-t_,\s]+{CLOCK})?$"
)
_BARE_DAY = r"^[0-9]{1,4}[-/.][0-9A-Za-z]+[-/.][0-9]{1,4}$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(?:(:\d\d)(\.\d+)?)?(Z|\+00:00)?")
COMPACT = r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])([0-3][0-9])(?:[T _]?([0-2][0-9](?:[0-9:.]{2}.*)?))?$"


@dataclass(frozen=True, slots=True)
class Dates:
    """Microseconds, null where a cell is not a stamp."""

    clock: pl.Series  # as written
    offset: pl.Series  # from UTC, where the stamp gives it


def at_offset(clock: pl.Series, offset: int | None) -> Dates:
    return Dates(clock, pl.repeat(offset, len(clock), dtype=pl.Int64, eager=True))


def read_dates(cells: pl.Series) -> tuple[dict[str, Dates], set[str]]:
    """The stamps in each order of day and month, and the abbreviations such as CET that they have."""
    mark = "T" if re.match(r"\d{4}-\d\d-\d\dT", str(cells.first(ignore_nulls=True))) else " "
    # Stamps are many, but their days are few and so are their times of day.
    day, clock = cells.str.splitn(mark, 2).struct.unnest()
    days, clocks = day.drop_nulls().unique(), clock.drop_nulls().unique()
    days = days.filter(days.str.contains(_BARE_DAY))
    both = _read_each(pl.concat([days, "1970-01-01 " + clocks]))
    midnights, times = both.head(len(days)).select(ORDERS), both.slice(len(days))
    midnight, time = midnights[_places(day, days)], times[_places(clock, clocks)]
    rows = time.with_columns(midnight[order] + time[order] for order in ORDERS)
    if (unread := cells.is_not_null() & rows["dmy"].is_null() & rows["mdy"].is_null()).any():
        others = cells.filter(unread).unique()
        whole = _read_each(others)[_places(cells, others)]
        rows = pl.DataFrame([whole[each.name].zip_with(unread, each) for each in rows])
    zones = set(rows["zone"].filter(rows["offset"].is_null()).drop_nulls().unique())
    return {order: Dates(rows[order], rows["offset"]) for order in ORDERS}, zones


def _read_each(cells: pl.Series) -> pl.DataFrame:
    written = pl.first().str.replace(COMPACT, "$1-$2-$3 $4").str.strip_chars().str.to_lowercase()
    parts = cells.to_frame().select(written.str.extract_groups(STAMP).struct.unnest())
    return parts.select(_columns())


def _places(cells: pl.Series, among: pl.Series) -> pl.Series:
    return cells.cast(pl.Enum(among), strict=False).to_physical().cast(pl.UInt32)


def read_iso(cells: pl.Series) -> Dates | None:
    """The commonest form, which polars reads much faster than the general pattern."""
    first = _ISO.fullmatch(str(cells.first(ignore_nulls=True)))
    if not first or not cells.str.ends_with(first[4] or "").all():
        return None
    bare = cells.str.strip_suffix(first[4]) if first[4] else cells
    # A form that allows a fraction is several times slower.
    for seconds in [":%S%.f"] if first[3] else [":%S", ":%S%.f"] if first[2] else [""]:
        clock = bare.str.to_datetime(f"%Y-%m-%d{first[1]}%H:%M{seconds}", time_unit="us", strict=False)
        if clock.null_count() == cells.null_count():
            return at_offset(clock.cast(pl.Int64), 0 if first[4] else None)
    return None


@cache
def _columns() -> list[pl.Expr]:
    return [pl.col("zone"), _offset().alias("offset"), *((_day(o) + _time_of_day()).alias(o) for o in ORDERS)]


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _day(order: str) -> pl.Expr:
    """Midnight. A year in front or a month in letters leaves no choice of order."""
    a, b, c = _number("a"), _number("b"), _number("c")
    named_a, named_b = (
        pl.col(part).str.head(3).replace_strict(_MONTHS, default=None, return_dtype=pl.Int64) for part in "ab"
    )
    year_first = pl.col("a").str.len_bytes().eq(4) & a.is_not_null()
    month_first = ~year_first & (a.is_null() | (b.is_not_null() & (order == "mdy")))
    full_year = pl.when(c < 70).then(c + 2000).when(c < 100).then(c + 1900).otherwise(c)
    year = pl.when(year_first).then(a).when(pl.col("c").str.len_bytes() > 1).then(full_year)
    month = pl.when(month_first).then(pl.coalesce(a, named_a)).otherwise(pl.coalesce(b, named_b))
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * DAY


def _time_of_day() -> pl.Expr:
    hour, minute, second = (_number(part).fill_null(0) for part in ("hour", "minute", "second"))
    micro = pl.col("fraction").str.slice(1, 6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    afternoon = pl.col("half").str.starts_with("p")
    hour = pl.when(afternoon.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * afternoon)
    time = hour * HOUR + minute * MINUTE + second * SECOND + micro
    return pl.when((minute < 60) & (second <= 60) & (time <= DAY)).then(time)  # loggers write 24:00


def _offset() -> pl.Expr:
    size = _number("hours") * HOUR + _number("minutes").fill_null(0) * MINUTE
    signed = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    return pl.coalesce(signed, pl.when(pl.col("zone").is_in(["z", "utc", "gmt"])).then(0))
