"""Workbooks.

Their reader makes room for every cell between a sheet's furthest two, and ends the process if it cannot.
So a sheet's extent is checked before it is loaded.
"""

import io
import re
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from monitor.domain.errors import InputError
from monitor.tables.grid import LINE, MAX_CELLS, Grid, check_size
from monitor.tables.text import GIB, MIB, too_large

SPARSE_CELLS = 10_000_000  # a sheet may span this many, or one for each of its bytes if that is more
_CELL_BYTES = 32  # that the reader takes for each
_FILLED_CELL = r"<(?:\w+:)?c(?:\s[^>]*[^/>]|\s)?>"
_PAST_Z99999 = (
    r'<c(?: r="(?:[A-Z]{2}|.[0-9]{6}|[^A-Z])| r[^=]| r=[^"]| [^r]|[^ a-z])|:c[\s>]'  # or oddly written
)
_REMEDY = "delete the cells that lie far outside the table, or save it as CSV"
_TRIAL = """
import sys, fastexcel
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
book = fastexcel.read_excel(sys.stdin.buffer.read())
for name in book.sheet_names:
    book.load_sheet(name, header_row=None, skip_rows=0, n_rows=0)
"""


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheets(content: bytes, path: Path, limit: int) -> dict[str, Grid]:
    """Every visible sheet that holds anything, by name."""
    import fastexcel  # other files are spared loading it

    grids = {}
    try:
        _check_extent(content, path, limit)
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                check_size(sheet.height, sheet.width, path, MAX_CELLS)
                grids[name] = Grid.trimmed(sheet.to_polars().with_row_index(LINE, offset=1))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, fastexcel.FastExcelError) as error:
        raise InputError(
            "this is not a readable workbook: unpack it if it is a zip file, or save it with no password",
            path,
        ) from error
    return grids


def _check_extent(content: bytes, path: Path, limit: int) -> None:
    size = len(content)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > limit:
                raise too_large(path, limit)
            sheets = [each for each in archive.infolist() if re.search(r"(?i)sheets/[^/]+$", each.filename)]
            if sheets and all(
                sheet.filename.endswith(".xml") and _measure(archive, sheet, path) for sheet in sheets
            ):
                return
    # Other kinds of workbook show their extent only by being loaded, so another process tries that first.
    room = GIB // 2 + 2 * _CELL_BYTES * min(max(SPARSE_CELLS, size), MAX_CELLS)
    trial = subprocess.run(
        [sys.executable, "-P", "-c", _TRIAL, str(room)], input=content, capture_output=True
    )
    if trial.returncode not in (0, 1):  # 1 is an exception, which will be met again
        raise InputError(f"a sheet is too large for the little that it holds: {_REMEDY}", path)


def _measure(archive: zipfile.ZipFile, sheet: zipfile.ZipInfo, path: Path) -> bool:
    """Refuses a sheet of XML that spans too much. False if its cells do not all say where they are."""
    if not any(text.str.contains(_PAST_Z99999)[0] for text in _whole_tags(archive.open(sheet))):
        return True
    rows, columns = 0, 0
    for text in _whole_tags(archive.open(sheet)):
        cells = text.str.extract_all(_FILLED_CELL)[0]
        if not len(cells):
            continue
        places = cells.str.splitn(' r="', 2).struct[1].str.splitn('"', 2).struct[0]
        numbers = places.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64, strict=False)
        if numbers.has_nulls():
            return False
        rows = max(rows, numbers.to_numpy().max())
        columns = max(columns, *map(_column_number, places.str.strip_chars_end("0123456789").unique()))
    if int(rows) * columns > min(max(SPARSE_CELLS, sheet.file_size), MAX_CELLS):
        extent = f"a sheet reaches to row {rows:,} and column {columns:,}, which is past the limit of cells"
        raise InputError(f"{extent}: {_REMEDY}", path)
    return True


def _whole_tags(sheet: IO[bytes]) -> Iterator[pl.Series]:
    rest = b""
    while chunk := sheet.read(MIB):
        whole, end, rest = (rest + chunk).rpartition(b">")
        yield pl.Series([(whole + end).decode("latin-1")])


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters[:8])))
