"""A model file's text, and the rewriting that lets EPANET 2.3 open what earlier versions do."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from monitor.domain.errors import InputError
from monitor.tables.text import MIB, decode, read_bytes

MAX_BYTES = 256 * MIB
_LONGEST_ID = 31  # bytes
_EXPORT = "give an .inp file, which EPANET writes with File > Export > Network"
_SAVED_HYDRAULICS = re.compile(r"^[ \t]*HYDRAULICS[ \t]+(USE|SAVE)\b.*", re.IGNORECASE | re.MULTILINE)
_LONG_COMMENT = re.compile(r"(;.{200}).+")  # in UTF-8 it may overrun EPANET's line, and crash it
_SECTION = re.compile(r"^[ \t]*\[(?:JUNC|RESE|TANK|PIPE|TITL|OPTI)", re.IGNORECASE | re.MULTILINE)
WORD = re.compile(r'"[^"]*"|[^ \t\r]+')
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_UNUSED = ("[TITL", "[TAGS", "[ENER", "[LABE")  # they have no part in the hydraulics
_WITH_CURVES = ("[PUMP", "[TANK", "[VALV")


def read_inp(path: Path) -> str:
    content = read_bytes(path, MAX_BYTES)
    if b"<EPANET2>" in content[:16]:
        raise InputError(f"this is an EPANET .net project: {_EXPORT}", path)
    try:
        text = decode(content, path)
    except InputError:  # EPANET takes any bytes
        text = content.decode("latin-1")
    if not _SECTION.search(text):
        raise InputError(f"this is not an EPANET model, as it has no [JUNCTIONS]: {_EXPORT}", path)
    return _LONG_COMMENT.sub(r"\1", _SAVED_HYDRAULICS.sub("", text))


class Modernised:
    """The same network, with each line where it was. `ids` has the true id for each one that stands in."""

    def __init__(self, text: str) -> None:
        rows = list(_rows(text))
        self._fresh = (name for number in count() if (name := f"~{number}~") not in text)
        self._short: dict[str, str] = {}
        self._curves: list[str] = []
        used = {word.strip('"') for section, words in rows if section in _WITH_CURVES for word in words[3:]}
        darcy = any(section == "[OPTI" and "D-W" in map(str.upper, words) for section, words in rows)
        lines, last = [], list[str]()
        for section, words in rows:
            if not words or words[0].startswith("["):
                lines.append(" ".join(words))
                continue
            # 2.3 checks all of these, where 2.2 passed over them.
            idle = section == "[CURV" and (words[0].strip('"') not in used or words == last)
            last = words
            if section == "[PIPE" and darcy and words[5:] and _is_zero(words[5]):
                words = [*words[:5], "1e-9", *words[6:]]  # a smooth pipe
            elif section == "[PUMP" and words[3:] and all(map(NUMBER.fullmatch, words[3:])):
                words = [*words[:3], *self._rating(words[3:])]
            lines.append("" if idle or section in _UNUSED else " ".join(map(self._fitting, words)))
        self.text = "\n".join([*lines, "[CURVES]", *self._curves])
        self.ids = {short: true for true, short in self._short.items()}

    def _rating(self, numbers: list[str]) -> list[str]:
        """EPANET 1 gave a power; a design head and flow; or a shut-off head and two heads and flows."""
        if len(numbers) == 1:
            return ["POWER", *numbers]
        if len(numbers) in (3, 4):
            return numbers
        points = numbers if len(numbers) == 2 else [numbers[0], "0", *numbers[1:5]]
        curve = next(self._fresh)
        self._curves += [
            f"{curve} {flow} {head}" for head, flow in zip(points[::2], points[1::2], strict=True)
        ]
        return ["HEAD", curve]

    def _fitting(self, word: str) -> str:
        """An id that fitted in the model's own code page may be too long in UTF-8."""
        name = word.strip('"')
        if name not in self._short and len(name) <= _LONGEST_ID < len(name.encode()):
            self._short[name] = next(self._fresh)
        return self._short.get(name, word)


def control_words(text: str) -> list[str]:
    """The status or setting that each control gives."""
    sections = re.findall(r"^[ \t]*\[CONT.*?(?=^[ \t]*\[|\Z)", text, re.IGNORECASE | re.MULTILINE | re.DOTALL)
    return [words[2] for section in sections for _, words in _rows(section) if words[2:]]


def _rows(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each line's section and words, up to [END]."""
    section = ""
    for line in text.split("\n"):
        words = WORD.findall(line.partition(";")[0])
        if words and words[0].startswith("[") and (section := words[0][:5].upper()) == "[END]":
            return
        yield section, words


def _is_zero(word: str) -> bool:
    return bool(NUMBER.fullmatch(word)) and float(word) == 0
