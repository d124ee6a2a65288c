"""Delimited text as a grid of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from monitor.domain.errors import InputError
from monitor.tables.grid import LINE, MAX_COLUMNS, TOP_ROWS, Grid, check_size

_SEPARATORS = ",;\t|"
_WHOLE_CELL = re.compile(r"[^,;\t|]+|\s*[-+]?[\d. ]+,\d+\s*")
_SAMPLE = 2**20  # characters
PIECE = 4 * 2**20  # characters parsed at a time, so that the working copies stay small and are used again
PIECE_A_COLUMN = 2**14  # but each piece has a fixed cost for each column


def read_delimited(text: str, path: Path) -> Grid:
    separator = _choose_separator(text)
    top_lines: list[int] = []
    try:
        if not _quoted_strictly(text, separator):
            text = _requote(text, separator, path)
        widths = [len(row) for row in _top_rows(text[: 8 * _SAMPLE], separator, TOP_ROWS)]
        # Spare columns catch the rows that are longer than the header.
        width = min(max(widths, default=0), MAX_COLUMNS) + 2
        lines = text.count("\n") + (not text.endswith("\n"))
        check_size(lines, width - 2 if max(widths, default=0) <= MAX_COLUMNS else max(widths), path)
        grids, first = [], 1
        for piece in _pieces(text, max(PIECE, PIECE_A_COLUMN * width)):
            content = piece.encode()
            numbered = _read_piece(content, separator, width, first)
            top_lines += numbered[LINE][: TOP_ROWS - len(top_lines)].to_list()
            grids.append(Grid.trimmed(numbered) if _may_be_padded(content, separator) else Grid.of(numbered))
            first += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
    except (csv.Error, pl.exceptions.PolarsError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"this is not a table ({reason}): save it as CSV", path) from error
    cells = pl.concat([grid.cells for grid in grids], how="vertical_relaxed")
    starts = pl.concat([grid.lines for grid in grids])
    return Grid(cells, starts, separator, dict(zip(top_lines, widths, strict=False)))


def _pieces(text: str, size: int) -> Iterator[str]:
    """Whole rows of strictly quoted text, in which a line feed ends a row after an even number of quotes."""
    start = 0
    while True:
        end = text.find("\n", start + size) + 1 or len(text)
        quotes = text.count('"', start, end) if text.find('"', start, end) >= 0 else 0
        while quotes % 2 and end < len(text):
            quotes += text.count('"', end, end := text.find("\n", end) + 1 or len(text))
        yield text[start:end]
        if (start := end) == len(text):
            return


def _may_be_padded(content: bytes, separator: str) -> bool:
    """Whether a blank, a quote or anything past ASCII starts or ends a cell. Trimming costs far more."""
    codes = np.frombuffer(b"\n" + content + b"\n", np.int8)
    edge = (codes == ord(separator)) | (codes == ord("\n"))
    suspect = (codes <= ord('"')) & ~edge
    return bool((suspect[1:-1] & (edge[:-2] | edge[2:])).any())


def _read_piece(content: bytes, separator: str, width: int, first: int) -> pl.DataFrame:
    """Its cells, and the line on which each row starts."""
    cells = pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        schema={str(column): pl.String for column in range(width)},
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )
    line = pl.int_range(first, first + pl.len(), dtype=pl.UInt32)
    if b'"' in content and cells.height <= content.count(b"\n", 0, -1):  # some cells hold line breaks
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum().shift(1, fill_value=0)
    return cells.with_columns(line.alias(LINE))


def _top_rows(text: str, separator: str, count: int) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), count))


def _choose_separator(text: str) -> str:
    """The one that leaves the most whole cells. csv.Sniffer is misled by decimal commas and by node ids."""
    sample = text[: csv.field_size_limit() - 1]

    def whole_cells(separator: str) -> int:
        rows = _top_rows(sample, separator, 60)
        return sum(bool(_WHOLE_CELL.fullmatch(cell)) for row in rows if len(row) > 1 for cell in row)

    return max(_SEPARATORS, key=whole_cells)


def _quoted_strictly(text: str, separator: str) -> bool:
    inside = f"[^{separator}\n]"
    cell = f'(?<!{inside})"(?:[^"]++|"")*+"(?!{inside})'
    return '"' not in text or re.fullmatch(f'(?:[^"]*+{cell})*+[^"]*+', text) is not None


def _requote(text: str, separator: str, path: Path) -> str:
    """Polars needs strict quoting, which an inch mark or a space beside a quote breaks."""
    text = re.sub(f'" +(?=[{separator}\n])', '"', text)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    strict = io.StringIO()
    try:
        csv.writer(strict, delimiter=separator, lineterminator="\n").writerows(rows)
    except csv.Error as error:
        line = strict.getvalue().count("\n") + 1
        raise InputError('a cell that opens with " must end with one: close it', path, line) from error
    return strict.getvalue()
