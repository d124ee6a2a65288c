"""Workbooks and Parquet files."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from monitor.domain.errors import InputError
from monitor.tables.grid import LINE, MAX_CELLS, Grid, check_size, piece_rows
from monitor.tables.text import too_large


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and b"\0" in content[:4096]


def read_sheets(content: bytes, path: Path, limit: int) -> dict[str, Grid]:
    """Every visible sheet that holds anything, by name."""
    import fastexcel  # other files are spared loading it

    grids = {}
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > limit:
                    raise too_large(path, limit)
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                check_size(sheet.height, sheet.width, path, MAX_CELLS)
                grids[name] = Grid.trimmed(sheet.to_polars().with_row_index(LINE, offset=1))
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(
            "this is not a readable workbook: unpack it if it is a zip file, or save it with no password",
            path,
        ) from error
    return grids


def read_parquet(file: IO[bytes], path: Path, most_cells: int) -> Iterator[pl.DataFrame]:
    """At least one piece. Numbers and times stay as they are; whatever else fits in a cell becomes text."""
    try:
        file.seek(0)
        scan = pl.scan_parquet(file)
        schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        check_size(rows, len(schema), path, most_cells)
        cells = scan.select(_as_cells(pl.nth(at), kind) for at, kind in enumerate(schema.dtypes()))
        yield from cells.collect_batches(chunk_size=piece_rows(len(schema))) if rows else [cells.collect()]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError("the Parquet file is damaged: copy or export it again", path) from error


def _as_cells(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind.is_numeric() or kind == pl.Datetime:
        return column
    if kind.is_nested() or kind in (pl.Binary, pl.Duration):
        return pl.when(column.is_not_null()).then(pl.lit(str(kind.base_type()))).name.keep()
    return column.cast(pl.String).str.strip_chars().replace("", None)
