"""A model's file, edited a word at a time so that all else stays as its author saved it."""

import io
import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from monitor.domain.errors import InputError
from monitor.network.epanet.inp import MAX_BYTES, NUMBER, WORD
from monitor.tables.text import Text, read_bytes

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class Edit(NamedTuple):
    number: int  # of the line in the new file
    was: str  # empty for a line that is added
    now: str
    section: str


@dataclass(slots=True)
class Line:
    text: str
    ending: str
    section: str  # as "[PIPE"
    was: str

    @property
    def words(self) -> list[str]:
        """Without their quotes."""
        return [word.strip('"') for word in WORD.findall(self.text.partition(";")[0])]

    def written(self, at: int) -> str:
        return str(WORD.findall(self.text.partition(";")[0])[at])

    def number(self, at: int) -> float | None:
        words = self.words
        return float(words[at]) if at < len(words) and NUMBER.fullmatch(words[at]) else None

    def put(self, at: int, value: str | float) -> None:
        """In place of that word, or after the last. Columns that are lined up with spaces stay so."""
        word = value if isinstance(value, str) else f"{value:.7g}"
        spans = [found.span() for found in WORD.finditer(self.text.partition(";")[0])]
        if at >= len(spans):
            gap = "\t" if "\t" in self.text else " "
            self.text = self.text[: spans[-1][1]] + gap + word + self.text[spans[-1][1] :]
            return
        start, end = spans[at]
        rest = self.text[end:].lstrip(" ")
        if (room := len(self.text) - len(rest) - start) > end - start + 1:
            self.text = self.text[:start] + f"{word} ".ljust(room) + rest
        else:
            self.text = self.text[:start] + word + self.text[end:]

    def scale(self, at: int, factor: float, shift: float = 0.0) -> None:
        if (value := self.number(at)) is not None and value * factor + shift != value:
            self.put(at, value * factor + shift)


class InpFile:
    def __init__(self, path: Path) -> None:
        content = read_bytes(path, MAX_BYTES)
        try:
            encoding = Text(io.BytesIO(content), path).encoding
            text = content.decode(encoding)
        except (InputError, UnicodeError):  # EPANET takes any bytes
            encoding, text = "latin-1", content.decode("latin-1")
        # EPANET opens no UTF-16, and misses a heading that follows a byte-order mark.
        marked = content.startswith(BOM_UTF8) and not re.match(r"[ \t]*\[(?!TITL)", text, re.IGNORECASE)
        self._encoding = "utf-8" if encoding.lower().startswith("utf") and not marked else encoding
        self._lines: list[Line] = []
        self._named: defaultdict[tuple[str, str], list[Line]] = defaultdict(list)
        section = ""
        for written, ending in _LINE.findall(text):
            self._lines.append(line := Line(written, ending, section, written))
            if section != "[END]" and (words := line.words):
                if words[0].startswith("["):
                    section = line.section = words[0][:5].upper()
                else:
                    self._named[section, words[0]].append(line)
        self._ending = self._lines[0].ending or "\n"

    @property
    def content(self) -> bytes:
        return "".join(line.text + line.ending for line in self._lines).encode(self._encoding)

    @property
    def edits(self) -> list[Edit]:
        lines = enumerate(self._lines, 1)
        return [
            Edit(number, line.was, line.text, line.section) for number, line in lines if line.text != line.was
        ]

    def of(self, section: str, name: str) -> list[Line]:
        """The section's lines that begin with this id."""
        return self._named.get((section, name), [])

    def within(self, section: str) -> Iterator[Line]:
        for line in self._lines:
            if line.section == section and line.words and not line.words[0].startswith("["):
                yield line

    def unused(self, section: str, name: str) -> str:
        """An id like this one."""
        names = (name + str(count or "") for count in range(len(self._lines)))
        return next(each for each in names if not self.of(section, each))

    def add(self, heading: str, *words: str | float, after: tuple[str, ...] = ()) -> None:
        """At its section's end. That is made anew unless it follows `after`, whose ids EPANET must know."""
        section, lines = heading[:5], self._lines
        filled = [at for at, line in enumerate(lines) if line.section == section and line.text.strip()]
        if filled and not any(line.section in after for line in lines[filled[-1] :]):
            at, texts = filled[-1] + 1, []
        else:
            ends = (at for at, line in enumerate(lines) if line.section == "[END]")
            at, texts = next(ends, len(lines) - (not lines[-1].text)), [heading]
        texts.append(" " + "\t".join(word if isinstance(word, str) else f"{word:.7g}" for word in words))
        lines[at - 1].ending = lines[at - 1].ending or self._ending
        lines[at:at] = added = [Line(text, self._ending, section, "") for text in texts]
        self._named[section, added[-1].words[0]].append(added[-1])
