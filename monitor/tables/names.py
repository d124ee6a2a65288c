"""Matching the names that people type, and quoting them in messages."""

import difflib
import re
from collections.abc import Iterable

from monitor.domain.wording import name_some

_NOT_LETTERS = re.compile(r"[\W_]+")


def fold(name: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return _NOT_LETTERS.sub("", name.casefold())


def name_key(name: str) -> str:
    return " ".join(name.split()).casefold()


def closest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_case = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_case, n=1, cutoff=cutoff)
    return by_case[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name."""
    choices = list(known)
    match = closest(name, choices)
    return f"did you mean {match!r}?" if match else f"choose from {name_some(choices, 12)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
