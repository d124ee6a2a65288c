"""Which readings a quality column condemns."""

import polars as pl

from monitor.domain.arrays import Bools
from monitor.domain.wording import name_some
from monitor.tables import Table

_GOOD = r"(?i)^(good.*|ok|true|valid|normal|g|gut)$"
QUALITY_WORD = r"(?i)^(good|bad|uncertain|questionable)"


def read_bad(table: Table, column: int) -> Bools:
    """An empty cell condemns nothing; any word but a good one does."""
    cells = table.text(column)
    written = cells.drop_nulls().unique(maintain_order=True).to_list()
    codes = {cell: code for cell in written if (code := _code(cell)) is not None}
    good_codes = _good_codes(set(codes.values()))
    if good_codes is None:
        raise table.error(
            f"cannot tell which of the codes {name_some(codes, 5)} in {table.label(column)!r} are good: "
            "write Good and Bad in their place, or take every reading as good "
            f"with --ignore {table.label(column)!r}"
        )
    words = pl.Series(written, dtype=pl.String)
    good = words.filter(words.str.normalize("NFKC").str.contains(_GOOD)).to_list() + [
        c for c in codes if codes[c] in good_codes
    ]
    return (~cells.is_in(good)).fill_null(False).to_numpy()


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
