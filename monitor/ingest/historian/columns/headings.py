"""What a heading hints at, by its ordinary words. The cells have the last say."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from monitor.domain.columns import NONE
from monitor.domain.units import is_unit
from monitor.tables import Table
from monitor.tables.names import fold, name_key, words

# Folded headings, likeliest first.
TAG = (
    *("tag", "tagname", "tagpath", "tagid", "pointname", "point", "pointid", "item", "itemid", "nodeid"),
    *("sensor", "sensorid", "meter", "meterid", "signal", "variable", "channel", "name", "id"),
)
VALUE = ("value", "val", "reading", "measurement", "floatvalue", "v", "wert", "valeur", "valor")
UNIT = ("unit", "units", "uom", "engunits", "engineeringunits")
REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks", "description", "site", *UNIT)

_SIGNAL = (
    "tag|point|item|sensor|meter|signal|var(?:iable)?|channel|entity|field|param(?:eter)?|metric|series|topic"
)
_PLACE = "site|station|logger|device|location|gauge|asset|instrument|node|well|dma|district|plant|host|serial"
_IDENTITY = "id|name|no|nr|num|number|code|path|key|index|ref|serial|sn"
_TYPE = "(?:float|real|double|num(?:eric|ber)?|analog|int(?:eger)?|long|bool(?:ean)?|digital|string|text)"
_COUNTER = re.compile(
    r"(row|rec|record|line|scan|sample|seq|sequence|entry|log)?(id|no|nb?r|num|number|index|idx)?|n|unnamed0"
)
_HANDLED = re.compile(
    r"receiv|arriv|insert|ingest|import|export|upload|download|stor|sav|creat|modif|server|publish|transmi|sent"
)
_CALENDAR = re.compile(
    r"year|month|week|(week|julian)?day(of(week|year))?|doy|hour|minute|"
    r"time(fract(ion)?)?(ms|secs?|seconds)|sec|seconds?|ms|msecs?|milli(s|tm|seconds?)"
)


class Naming(IntEnum):
    """What a column of names seems to name. The lowest makes the best tag."""

    SIGNAL = 0
    PLACE = 1
    SOMETHING = 2
    NOTHING = 3


@lru_cache(2**14)  # each heading is asked about several times
def split_unit(heading: str) -> tuple[str, str]:
    """`Inflow (L/s)` is a tag and a unit, but `Inflow (north)` and `Flow[2]` are tags."""
    match = re.fullmatch(r"(.+?) ?(?:[(（](.+)[)）]|[\[［【](.+)[]］】])", heading)
    unit = (match[2] or match[3]).strip() if match else ""
    is_label = re.fullmatch(r"(?i)[avw]|in|-", unit)  # as in `Pump (A)` and `Flow (in)`
    return (match[1], unit) if match and is_unit(unit) and not is_label else (heading, "")


@lru_cache(2**14)
def folded(heading: str) -> str:
    return fold(split_unit(heading)[0])


def naming(heading: str) -> Naming:
    text = " ".join(words(heading))
    for kind, nouns in ((Naming.SIGNAL, _SIGNAL), (Naming.PLACE, _PLACE)):
        if re.search(rf"(^| )({nouns})( ?({_IDENTITY}))*$", text):
            return kind
    return Naming.SOMETHING if is_identity(heading) else Naming.NOTHING


def is_identity(heading: str) -> bool:
    """Whether even its numbers are names: those of `Meter no` are, but not those of `Flow meter`."""
    nouns = f"({_SIGNAL}|{_PLACE})"
    pattern = rf"(^| )(id|name|serial|{nouns} ?({_IDENTITY}))$"
    return bool(re.search(pattern, " ".join(words(heading)))) and not split_unit(heading)[1]


def is_value(heading: str) -> bool:
    """Whether it says only that these are values, and not of what."""
    kind = f"({_SIGNAL}|{_TYPE}|data|mess|measure|as|big)*"
    return folded(heading) in VALUE or bool(re.fullmatch(f"{kind}(value|val|wert){kind}", folded(heading)))


def is_typed_value(heading: str) -> bool:
    """A database keeps a column for each type, and a row fills one of them."""
    return is_value(heading) and bool(re.search(_TYPE, folded(heading)))


def tells_of_handling(heading: str) -> bool:
    """Whether a time is that at which a reading was passed on, rather than taken."""
    return any(map(_HANDLED.match, words(heading)))


def is_counter(heading: str) -> bool:
    return bool(_COUNTER.fullmatch(fold(heading)))


def is_part_of_time(heading: str) -> bool:
    return bool(_CALENDAR.fullmatch(fold(heading)))


def spellings(table: Table, column: int) -> tuple[str, str]:
    """By which an option may name a column."""
    return table.label(column), split_unit(table.names[column])[0]


def chosen(table: Table, columns: Sequence[int], names: Sequence[str]) -> list[int] | None:
    """The columns of those names, in their order. None if it is left to us."""
    found = [at for name in names for at in columns if name_key(name) in map(name_key, spellings(table, at))]
    return list(dict.fromkeys(found)) if found or NONE in names else None
