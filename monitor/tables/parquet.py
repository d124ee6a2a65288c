"""Parquet files."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from monitor.domain.errors import InputError
from monitor.tables.grid import check_size, piece_rows

_MARK = b"PAR1"  # at both ends


def is_parquet(content: bytes) -> bool:
    return content.startswith(_MARK) and b"\0" in content[:4096]


def read_parquet(file: IO[bytes], path: Path, most_cells: int) -> Iterator[pl.DataFrame]:
    """At least one piece. Numbers and times stay as they are; whatever else fits in a cell becomes text."""
    file.seek(-len(_MARK), io.SEEK_END)
    if file.read() != _MARK:
        raise InputError("the Parquet file is damaged, as its end is missing: copy or export it again", path)
    # A time with a zone is stored in UTC, so the zone's name is no matter. Polars panics at one like +05:30.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    try:
        file.seek(0)
        scan = pl.scan_parquet(file)
        schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        check_size(rows, len(schema), path, most_cells)
        cells = scan.select(_as_cells(pl.nth(at), kind) for at, kind in enumerate(schema.dtypes()))
        yield from cells.collect_batches(chunk_size=piece_rows(len(schema))) if rows else [cells.collect()]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"the Parquet file cannot be read ({reason}): export it again, or as CSV", path
        ) from error


def _as_cells(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.BaseExtension):
        return _as_cells(column.ext.storage(), pl.Series(dtype=kind.ext_storage()).dtype)
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        return column.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    if kind.is_numeric() or kind == pl.Datetime:
        return column
    if kind.is_nested() or kind in (pl.Binary, pl.Duration):
        return pl.when(column.is_not_null()).then(pl.lit(str(kind.base_type()))).name.keep()
    return column.cast(pl.String).str.strip_chars().replace("", None)
