"""Which readings a quality column condemns."""

from monitor.domain.arrays import Bools
from monitor.domain.errors import InputError
from monitor.domain.wording import name_some
from monitor.tables import Table

_GOOD = r"(?i)^(good.*|ok|true|valid|normal|g|gut)$"
QUALITY_WORD = r"(?i)^(good|bad|uncertain|questionable)"


class Qualities:
    """One column's, a piece at a time. An empty cell condemns nothing; any word but a good one does."""

    def __init__(self) -> None:
        self._codes: dict[int, str] = {}  # each as it was first written
        self._good: set[int] | None = set()
        self._doubt: InputError | None = None
        self.revised = False  # a code was taken one way, and a later one showed it to mean the other

    def read_bad(self, piece: Table, column: int) -> Bools:
        cells = piece.text(column)
        words = cells.drop_nulls().unique(maintain_order=True)
        codes = {cell: code for cell in words.to_list() if (code := _code(cell)) is not None}
        if not self._codes.keys() >= set(codes.values()):
            self._learn(piece, column, codes)
        good = words.filter(words.str.normalize("NFKC").str.contains(_GOOD)).to_list()
        good += [cell for cell, code in codes.items() if code in (self._good or ())]
        return (~cells.is_in(good)).fill_null(False).to_numpy()

    def check(self) -> None:
        """Call at the file's end."""
        if self._good is None and self._doubt:
            raise self._doubt

    def _learn(self, piece: Table, column: int, codes: dict[str, int]) -> None:
        known, was_good, label = set(self._codes), self._good or set(), piece.label(column)
        for cell, code in codes.items():
            self._codes.setdefault(code, cell)
        self._good = _good_codes(set(self._codes))
        self.revised |= (self._good or set()) & known != was_good
        self._doubt = piece.error(
            f"cannot tell which of the codes {name_some(self._codes.values(), 5)} in {label!r} are good: "
            f"write Good and Bad in their place, or take every reading as good with --ignore {label!r}"
        )


def _code(cell: str) -> int | None:
    try:
        return int(cell, 16) if cell.lower().startswith("0x") else int(float(cell))
    except (ValueError, OverflowError):
        return None


def _good_codes(codes: set[int]) -> set[int] | None:
    """Zero is good in OPC UA and bad in OPC Classic, so the other codes must show which is meant."""
    if classic := {code for code in codes if 192 <= code <= 219}:
        return classic
    if all(code == 0 or abs(code) >= 2**16 or 0x400 <= code < 0x800 for code in codes):
        return {code for code in codes if 0 <= code < 2**30}
    if codes == {1} or (100 in codes and codes <= {0, 100}):  # a flag, or per cent good
        return codes - {0}
    return None
