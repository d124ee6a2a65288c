"""Matching the names that people type, and quoting them in messages."""

import difflib
import re
from collections.abc import Collection, Iterable

from monitor.domain.wording import name_some

_NOT_LETTERS = re.compile(r"[\W_]+")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TIME_HEADING = re.compile(
    r"(?i)(?<![a-z])(date|time|datetime|(time|date|tm)?stamps?|epoch|unix(time)?|utc|zeit(stempel|punkt)?|datum|fecha)"
    r"(?![a-z])|^(t|ts|dt|when|data|tijd|hora|heure)$"
)
_CODE_PAGES = [
    *(f"cp{page}" for page in (1250, 1251, *range(1253, 1259), 850, 852, 866, 874, 932, 949, 950)),
    "gbk",
]


def fold(name: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return _NOT_LETTERS.sub("", name.casefold())


def words(name: str) -> list[str]:
    """Those of a heading, in lower case: `OPCQuality_2` has `opc` and `quality`."""
    return re.findall(r"[^\W\d_]+", _WORD_START.sub(" ", name).casefold())


def is_time_heading(name: str) -> bool:
    return _TIME_HEADING.search(_WORD_START.sub(" ", name)) is not None


def name_key(name: str) -> str:
    return " ".join(name.split()).casefold()


def closest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_case = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_case, n=1, cutoff=cutoff)
    return by_case[matches[0]] if matches else None


def miscoded(name: str, known: Collection[str]) -> str | None:
    """The remedy, if a known name is this one, and one of their two files was read in the wrong code page."""
    for other in () if name.isascii() else known:
        for right, wrong in () if other.isascii() else ((name, other), (other, name)):
            read = {wrong.encode(western, "replace") for western in ("cp1252", "latin-1")}
            if not all(b"?" in each for each in read) and any(
                b"?" not in (written := right.encode(page, "replace")) and written in read
                for page in _CODE_PAGES
            ):
                return f"{right!r} was read as {wrong!r}, from a file in another code page: save it as UTF-8"
    return None


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name."""
    choices = list(known)
    if remedy := miscoded(name, choices):
        return remedy
    match = closest(name, choices)
    return f"did you mean {match!r}?" if match else f"choose from {name_some(choices, 12)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
