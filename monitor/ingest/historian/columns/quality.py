"""Which columns give a quality, and which readings they condemn.

Besides good words and OPC codes, these are good: 1 in a column of only 1, and 100 in one with at most 0
beside it; yes or no, as a heading such as Valid or Invalid implies; and no mark, where others have one.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from monitor.domain.arrays import Bools
from monitor.domain.errors import InputError
from monitor.domain.wording import name_some
from monitor.ingest.historian.columns.headings import Naming, naming
from monitor.ingest.historian.columns.sample import holds_whole_numbers, top_cells
from monitor.tables import Table
from monitor.tables.names import fold

_GOOD = re.compile(
    r"(\d+\W+)?good.*|ok|true|yes|ja|oui|s[ií]|wahr|vrai|valid|normal|pass(ed)?|g|gut|goed|bon|buen[oa]"
)
_VERDICT = re.compile(r"(?i:good|bad|uncertain|questionable)(?![a-z]| [A-Z][a-z]+$)|(?i:ok|(in)?valid)$")
_UNFLAGGED = re.compile(r"false|no|n|f|none|null|no ?error|ok|0(\.0)?")
_MOST_CODES = 1000  # different cells that are remembered
_BEFORE = "(?:tag|var|point|data|opc|ua|da|value|reading|sample|record|is)*"
_AFTER = (
    r"(?:desc|description|details?|codes?|id|agg|ind(?:icator)?|bits?|string|str|text|name|flags?|status|\d)*"
)


class Sense(Enum):
    """What a heading says of its cells. Of several columns, the earliest kind speaks for the reading."""

    QUALITY = auto()
    STATUS = auto()  # in a wide file, more often a pump's state or a flow
    FLAG = auto()  # a mark beside some readings, or the same one beside all
    VALID = auto()  # true is good
    INVALID = auto()  # true is bad


_HEADINGS = {
    Sense.QUALITY: "qual(?:ity|it[aä]e?t|it[eé]|idade)?|calidad|kwaliteit|integrity|statuscode|(?:qa)?qc",
    Sense.STATUS: "status|q",
    Sense.FLAG: "flags?|qualifiers?|cd|grade",
    Sense.VALID: "valid(?:ity|it[eé]|e|o)?|g[uü]e?ltig(?:keit)?|good",
    Sense.INVALID: "invalid|bad|questionable|suspect",
}
_ANY = re.compile("|".join(_HEADINGS.values()))


@dataclass(frozen=True, slots=True)
class Quality:
    column: int
    sense: Sense = Sense.QUALITY


def find_quality(
    table: Table, column: int, stems: Collection[str], long: bool, coded: bool
) -> tuple[Quality, str] | None:
    """If the column gives a quality: that, and which of the folded headings it is of, if it names one.

    `coded` says that it holds only OPC Classic's codes.
    """
    name = fold(table.names[column])
    if long and re.fullmatch(f"{_BEFORE}err(or)?{_AFTER}", name) and holds_whole_numbers(table, column):
        return Quality(column, Sense.INVALID), ""
    for sense, core in _HEADINGS.items() if _ANY.search(name) else ():
        if (stem := _judged(name, f"{_BEFORE}(?:{core}){_AFTER}", stems)) is None:
            continue
        doubtful = sense is Sense.STATUS and not (long and not stem and not name[-1].isdigit())
        if holds_whole_numbers(table, column) and (not doubtful or _speaks(table, column)):
            return Quality(column, sense), stem
    if (coded or _gives_verdicts(table, column, long)) and naming(table.names[column]) > Naming.PLACE:
        return Quality(column), max(
            (stem for stem in stems if stem != name and stem in name), key=len, default=""
        )
    return None


def _judged(name: str, pattern: str, stems: Collection[str]) -> str | None:
    """What is left of `F1 quality` or `QC F1` without the words for quality; empty if they are all."""
    if re.fullmatch(pattern, name):
        return ""
    parts = [
        pair for at in range(len(name), 0, -1) for pair in ((name[:at], name[at:]), (name[-at:], name[:-at]))
    ]
    return next((stem for stem, rest in parts if stem in stems and re.fullmatch(pattern, rest)), None)


def deciding(table: Table, found: Sequence[Quality]) -> tuple[Quality, ...]:
    """Of several columns for one value: the clearest code or word, and each that says yes or no."""

    def rank(each: Quality) -> tuple[bool, bool, bool, int]:
        cells = set(top_cells(table, each.column))
        unclear = not cells or _judge(cells, each.sense, blanks=False) is None
        return (
            "opc" not in fold(table.names[each.column]),
            not _speaks(table, each.column),
            unclear,
            each.sense.value,
        )

    plain = [each for each in found if each.sense in (Sense.VALID, Sense.INVALID)]
    coded = sorted((each for each in found if each not in plain), key=rank)[:1]
    if coded and rank(coded[0])[2] and any(each.sense is Sense.VALID for each in plain):
        coded = []
    return (*coded, *plain)


def _speaks(table: Table, column: int) -> bool:
    """Whether the cells could only be qualities."""
    cells = top_cells(table, column)
    return any(map(_VERDICT.match, cells)) or ("192" in cells and len(set(cells)) <= 8)


def _gives_verdicts(table: Table, column: int, long: bool) -> bool:
    if not any(str(cell)[:1].isalpha() for cell in table.columns[column].head(1)):
        return False
    cells = top_cells(table, column)
    sure = "(?i)good|valid|ok" if long else "(?i)good|valid"  # in a wide file, OK is more often a pump's
    verdicts = [cell for cell in cells if _VERDICT.match(cell)]
    numbers = any(cell.lstrip("-")[:1].isdigit() for cell in cells)
    return not numbers and 2 * len(verdicts) > len(cells) and any(re.match(sure, cell) for cell in verdicts)


class Qualities:
    """One column's, a piece at a time. An empty cell condemns nothing."""

    def __init__(self, quality: Quality, given: Sequence[str]) -> None:
        self._column, self._sense = quality.column, quality.sense
        self._given = {_meaning(cell) for cell in given}
        self._seen: dict[str, None] = {}
        self._blanks = False  # beside a reading
        self._good: set[str] | None = set()
        self._doubt: InputError | None = None
        self.revised = False  # a code was taken one way, and a later one showed it to mean the other

    @property
    def good(self) -> list[str]:
        return [cell for cell in self._seen if cell in (self._good or ())]

    def read_bad(self, piece: Table, stamped: Bools, valued: Bools) -> Bools:
        """Only the stamped rows count, as the others may be titles or headers."""
        cells = piece.text(self._column)
        written = (cells if stamped.all() else cells.filter(stamped)).drop_nulls().unique(maintain_order=True)
        blanks = self._blanks or (
            cells.has_nulls() and bool((cells.is_null().to_numpy() & valued & stamped).any())
        )
        if blanks != self._blanks or not self._seen.keys() >= set(written):
            self._learn(piece, written.to_list(), blanks)
        return (~cells.is_in(list(self._good or ())) & pl.Series(stamped)).fill_null(False).to_numpy()

    def check(self) -> None:
        """Call at the file's end."""
        if self._good is None and self._doubt:
            raise self._doubt

    def _learn(self, piece: Table, cells: list[str], blanks: bool) -> None:
        known, was_good, label = set(self._seen), self._good or set(), piece.label(self._column)
        self._blanks, self._seen = blanks, self._seen | dict.fromkeys(cells)
        if len(self._seen) > _MOST_CODES:
            raise piece.error(f"{label!r} has too many different cells to be a quality: {_REMEDY}")
        if self._given:
            self._good = {cell for cell in self._seen if _meaning(cell) in self._given}
        else:
            self._good = _judge(self._seen, self._sense, blanks)
        self.revised |= (self._good or set()) & known != was_good
        self._doubt = piece.error(
            f"cannot tell which of the codes {name_some(self._seen, 5)} in {label!r} are good: "
            f"name each good one with --good, or {_REMEDY}"
        )


_REMEDY = "take every reading as good with --quality-column none"


def _meaning(cell: str) -> int | str:
    """A code, or else a word in lower case."""
    try:
        return int(cell, 16) if cell.lower().startswith("0x") else int(float(cell))
    except (ValueError, OverflowError):
        return unicodedata.normalize("NFKC", cell).casefold()


def _judge(cells: Collection[str], sense: Sense, blanks: bool) -> set[str] | None:
    """The good ones. None if that cannot be told."""
    meanings = {cell: _meaning(cell) for cell in cells}
    if sense is Sense.INVALID:
        return {cell for cell, meaning in meanings.items() if _UNFLAGGED.fullmatch(str(meaning))}
    codes = {meaning for meaning in meanings.values() if isinstance(meaning, int)}
    good_codes = {1, -1} if sense is Sense.VALID and codes <= {-1, 0, 1, 2} else _good_codes(codes)
    if good_codes is None:
        return set(cells) if sense is Sense.FLAG and len(cells) == 1 and not blanks else None
    yes = ("y", "t") if sense is Sense.VALID else ()
    good = {
        cell for cell, each in meanings.items() if each in (*good_codes, *yes) or _GOOD.fullmatch(str(each))
    }
    if (
        sense is Sense.FLAG
        and meanings.keys() - good
        and {"true", "false", "yes", "no"} & {*meanings.values()}
    ):
        return None
    if (
        good
        or codes
        or blanks
        or all(_VERDICT.match(cell) or _UNFLAGGED.fullmatch(cell.lower()) for cell in cells)
    ):
        return good
    return set(cells) if sense is Sense.FLAG and len(cells) == 1 else None


def _good_codes(codes: set[int]) -> set[int] | None:
    """Zero is good in OPC UA and bad in OPC Classic, so the other codes must show which is meant."""
    if classic := {code for code in codes if 192 <= code <= 219}:
        return classic
    if all(code == 0 or abs(code) >= 2**16 or 0x400 <= code < 0x800 for code in codes):
        return {code for code in codes if 0 <= code < 2**30}
    if codes == {1} or (100 in codes and codes <= {0, 100}):  # a flag, or per cent good
        return codes - {0}
    return None
