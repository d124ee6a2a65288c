"""Delimited text as grids of cells, a piece at a time."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from monitor.domain.errors import InputError
from monitor.tables.grid import LINE, MAX_CELLS, TOP_ROWS, Grid, check_size
from monitor.tables.text import MIB, Text

_SEPARATORS = ",;\t|"
_WHOLE_CELL = re.compile(r"[^,;\t|]+|\s*[-+]?[\d. ]+,\d+\s*")
PIECE = 2 * MIB  # letters parsed at a time, so that the working copies stay small and are used again
PIECE_A_COLUMN = 2**13  # but each piece has a fixed cost for each column
_LARGEST_PIECE = 32 * MIB
SPARE_COLUMNS = 2  # they catch the rows that are longer than the header


def read_delimited(text: Text, path: Path, most_cells: int, spare: int) -> Iterator[Grid]:
    try:
        yield from _grids(text, path, most_cells, spare)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"this is not a table ({reason}): save it as CSV", path) from error


def _grids(text: Text, path: Path, most_cells: int, spare: int) -> Iterator[Grid]:
    top, first = _read_top(text)
    separator, size, columns = _choose_separator(top), PIECE, None
    more, unfinished = top, ""
    while more or unfinished:
        piece, unfinished = _whole_rows(unfinished + more, separator, not more, path, first)
        if piece:
            content, widths = piece.encode(), []
            if columns is None:
                widths = [len(row) for row in _top_rows(piece, separator, TOP_ROWS)]
                columns = max(widths)
                size = max(PIECE, min(PIECE_A_COLUMN * columns, _LARGEST_PIECE))
            lines = int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))
            check_size(lines, columns + spare, path, MAX_CELLS)
            check_size(first + lines - 1, columns, path, most_cells)
            numbered = _read_piece(content, separator, columns + spare, first)
            grid = Grid.trimmed(numbered) if _may_be_padded(content, separator) else Grid.of(numbered)
            yield replace(
                grid, separator=separator, widths=dict(zip(numbered[LINE][:TOP_ROWS], widths, strict=False))
            )
            first += lines
        more = text.read(size)


def _read_top(text: Text) -> tuple[str, int]:
    """Enough to find the header in, from the first line that is not empty; and that line's number."""
    text.rewind()
    top, first = "", 1
    while top.count("\n") <= TOP_ROWS and len(top) < _LARGEST_PIECE and (more := text.read(PIECE)):
        kept = more if top else more.lstrip("\n")
        top, first = top + kept, first + len(more) - len(kept)
    return top, first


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
    line = pl.int_range(first, first + pl.len(), dtype=pl.Int64)
    if b'"' in content and cells.height <= content.count(b"\n", 0, -1):  # some cells hold line breaks
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum().shift(1, fill_value=0)
    return cells.with_columns(line.alias(LINE))


def _top_rows(text: str, separator: str, count: int) -> list[list[str]]:
    lines = (line[0] for line in re.finditer(".*\n|.+", text))
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), count))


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


def _whole_rows(text: str, separator: str, last: bool, path: Path, first: int) -> tuple[str, str]:
    """The rows that end in this text, and the start of one that does not.

    Polars needs strict quoting, which an inch mark or a space beside a quote breaks.
    """
    if _quoted_strictly(text, separator):
        return text, ""
    lines = list(io.StringIO(re.sub(f'" +(?=[{separator}\n])', '"', text)))
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    strict, done = io.StringIO(), 0
    writer = csv.writer(strict, delimiter=separator, lineterminator="\n")
    try:
        for row in rows:
            writer.writerow(row)
            done = rows.line_num
    except csv.Error as error:
        if last or rows.line_num < len(lines):
            raise InputError(
                'a cell that opens with " must end with one: close it', path, first + done
            ) from error
    return strict.getvalue(), "".join(lines[done:])
