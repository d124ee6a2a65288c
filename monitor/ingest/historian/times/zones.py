"""The time zone that a file states: in a column, in the time's heading or in a title."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from monitor.domain.errors import InputError
from monitor.domain.times import HOUR, MINUTE, SECOND
from monitor.tables import Table
from monitor.tables.names import fold, is_time_heading

Zone = int | str  # a fixed offset from UTC, or a name such as Europe/Paris

_OFFSET = r"(?P<sign>[-+−]) ?(?P<hours>\d\d?)(?::?(?P<minutes>\d\d)(?::00)?|(?P<part>\.\d+))?(?![\d:])"
_STATED = re.compile(
    rf"(?:(?<![a-z])(?:utc|gmt) ?|(?:^|(?<=[ (\[:=]))(?=.\d\d:?\d\d)){_OFFSET}"
    r"|(?P<name>\b(?:africa|america|asia|atlantic|australia|europe|indian|pacific|etc|us|canada)/[\w/+-]+)"
    r"|(?P<utc>(?<![a-z])(?:utc|gmt|universal time|greenwich mean)(?![a-z]| standard| offset))",
    re.IGNORECASE,
)
# Windows calls a zone "Standard Time" all year, but an offset after the name says which is meant.
_STANDARD = re.compile(r"Standard Time\W*((?:UTC|GMT) ?[-+−] ?[\d:.]+)\W*$")
_LETTERS = re.compile(r"(?<![A-Za-z])[A-Z]{2,4}T(?![A-Za-z\d])")
_HEADING = re.compile(
    r"(time ?zone|tz|zeitzone)(cd|code|name|id|offset[a-z]*)?|(utc|gmt)offset[a-z]*|offset(from)?utc"
)
_TITLE = re.compile(
    r"(?i)(?:time[ _]?zone|\btz\b|utc[ _]?offset|\btime(?:stamp)?s (?:are |in )+)\W*?((?:[-+−(]|\w).*)"
)


@dataclass(frozen=True, slots=True)
class Stated:
    """Of the times that carry no offset of their own."""

    column: int | None = None
    zone: Zone | None = None  # of the whole file
    source: str = ""  # where that is written
    in_heading: bool = False


def find_zone_column(table: Table, columns: Sequence[int]) -> int | None:
    """`WEST` is a district, and `5` a reading, unless the heading speaks of time zones."""
    for column in columns:
        cells = table.columns[column]
        if len(cells) and _HEADING.fullmatch(fold(table.names[column])):
            return column
        likely = len(cells) and re.match(r"[-+]\d\d:\d\d$|UTC|GMT|[A-Z][a-z]+/", str(cells[0]))
        if likely and all(
            _STATED.fullmatch(str(cell)) and _zone_in(str(cell)) is not None for cell in cells[:3]
        ):
            return column
    return None


def find_stated(table: Table, times: Sequence[Sequence[int]], timezone: str) -> Stated:
    """In the headings of the time columns, or else in a title."""
    found: dict[Zone, str] = {}
    for column in (column for time in times for column in time):
        heading = " ".join([table.names[column], *table.units[column : column + 1]])
        # A paired file's heading starts with a tag, which may look like a zone.
        parts = re.split(r"(?i)(?<=time)|(?<=date)|(?<=stamp)", heading, maxsplit=1)
        text = heading if len(times) == 1 else parts[-1] * (len(parts) - 1)
        letters = _LETTERS.findall(parts[-1] if is_time_heading(heading) else "")
        if (
            zone := _stated_in(
                table, re.sub("(?<=[a-z])(?=U[Tt][Cc])|(?<=UTC)(?=[A-Z])", " ", text), letters, timezone
            )
        ) is not None:
            found.setdefault(zone, table.label(column))
    if len(found) > 1:
        one, other, *_ = found.values()
        raise table.error(f"{one!r} and {other!r} are in different zones: export them in one")
    for zone, heading in found.items():
        return Stated(None, zone, f"the heading {heading!r}", in_heading=True)
    for title in filter(None, map(_TITLE.search, table.titles)):
        if (zone := _stated_in(table, title[1], _LETTERS.findall(title[1]), timezone)) is not None:
            return Stated(None, zone, f"the title {title[0][:60]!r}")
        if timezone == "UTC" and re.match(r"(?i)time[ _]?zone\W*[:= ] ?[a-z]{3}", title[0]):
            raise _unknown(table, repr(title[0][:80]))
    return Stated()


def zone_of_cell(table: Table, column: int, cell: str, timezone: str) -> Zone:
    """Beside each stamp, an abbreviation stands for one offset."""
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", cell) and not re.fullmatch(r"[-+](0\d|1[0-4])\d\d", cell):
        size = abs(count := float(cell))
        return round(count * (HOUR if size <= 14 else MINUTE if size <= 14 * 60 else SECOND))
    if cell == "Z":
        return 0
    zone = None if _follows_summer(cell) else _zone_in(cell)
    if zone is None and _LETTERS.fullmatch(cell):
        offsets = {own} if (own := _abbreviations(timezone).get(cell)) is not None else _offsets(cell)
        zone = min(offsets) if len(offsets) == 1 else None
    if zone is None and timezone == "UTC":
        raise _unknown(table, f"{cell!r} in {table.label(column)!r}")
    return timezone if zone is None else zone


def describe(zone: Zone) -> str:
    if isinstance(zone, str) or not zone:
        return str(zone or "UTC")
    hours, minutes = divmod(abs(zone) // MINUTE, 60)
    return f"UTC{'-' if zone < 0 else '+'}{hours:02}:{minutes:02}"


def _stated_in(table: Table, text: str, letters: Sequence[str], timezone: str) -> Zone | None:
    """Over a whole file, `CET` may include its summer time. It does if --timezone is such a zone."""
    if not _follows_summer(text) and (zone := _zone_in(text)) is not None:
        return zone
    if (standard := _STANDARD.search(text)) and (zone := _zone_in(standard[1])) is not None:
        return timezone if zone == min(_abbreviations(timezone).values()) else zone
    if any(each in _abbreviations(timezone) for each in letters if each != "GMT"):
        return timezone
    offsets = set().union(*map(_offsets, letters))
    if _follows_summer(text) or len(offsets) > 1:
        if timezone == "UTC":
            raise _unknown(table, repr(text.strip()[:80]))
        return None
    return min(offsets, default=None)


def _unknown(table: Table, what: str) -> InputError:
    return table.error(
        f"{what} does not name one known time zone: give --timezone, such as Europe/Paris, "
        "or take the times as UTC with --zone-column none"
    )


def _follows_summer(text: str) -> bool:
    """As in `(UTC+01:00) Amsterdam, Berlin`, whose offset is only the winter's, or in `GMT/BST`."""
    return bool(re.search(r"\((UTC|GMT)[-+:\d]*\) [A-Z](?!oordinated)|GMT/BST|Standard Time", text))


def _zone_in(text: str) -> Zone | None:
    if not (match := _STATED.search(text)):
        return None
    if match["name"]:
        return _zone_names().get(match["name"].casefold())
    if match["utc"]:
        return 0
    size = (
        round((int(match["hours"]) + float(match["part"] or 0)) * HOUR) + int(match["minutes"] or 0) * MINUTE
    )
    return None if size > 14 * HOUR else size if match["sign"] == "+" else -size


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones()}


@cache
def _abbreviations(timezone: str) -> dict[str, int]:
    """A zone's, in winter and in summer, with their offsets."""
    moments = [datetime(2024, month, 1, tzinfo=ZoneInfo(timezone)) for month in (1, 7)]
    return {
        str(each.tzname()): (each.utcoffset() or timedelta()) // timedelta(microseconds=1) for each in moments
    }


@cache
def _offsets(letters: str) -> set[int]:
    """All that an abbreviation stands for anywhere: CST has three."""
    return {known[letters] for known in map(_abbreviations, _zone_names().values()) if letters in known}
