"""The journal as a long CSV file, which replay reads."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.times import SECOND, format_instant
from monitor.store.reader import journalled_readings, journalled_rosters
from monitor.store.rosters import Roster
from monitor.store.units import Conversion, UnitChange, latest_tags, unit_changes
from monitor.tables.formulas import as_text

_PIECE = 500_000  # readings; a repeat is found if it comes within this many
_YEAR_1, _YEAR_10000 = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND


def export_journal(folder: Path, out: Path, warn: Callable[[str], None]) -> int:
    """Write the readings in order of arrival, and return how many. `out` is replaced whole or not at all."""
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError("this is in the state folder: choose another --out", out)
    if out.exists() and not out.is_file():
        raise InputError("this is not a plain file: give --out a file's name", out)
    partial, count = out.with_name(f".{out.name}.partial"), 0
    try:
        with partial.open("wb", buffering=0) as file:
            file.write(b"time,tag,value,quality\n")
            for new in _without_repeats(_pieces(folder, warn)):
                count += len(new)
                quality = pl.when(pl.col("value").is_null()).then(pl.lit("Bad")).otherwise(pl.lit("Good"))
                lines = new.with_columns(pl.col("time").cast(pl.Datetime("us")), quality=quality)
                lines.write_csv(file, include_header=False, datetime_format="%FT%T%.fZ")
        partial.replace(out)
    except OSError as error:
        raise InputError(f"cannot write the export: {error.strerror or error}", out) from error
    finally:
        if partial.exists():
            partial.unlink()
    return count


def _without_repeats(pieces: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A server gives its present values again on each reconnection. Hashes show which pieces have any."""
    previous, previous_hashes = None, np.empty(0, np.uint64)
    for piece in pieces:
        new, hashes = piece, piece.hash_rows().to_numpy()
        if not np.diff(np.sort(np.concatenate([previous_hashes, hashes]))).all():
            new = piece.unique(maintain_order=True)
            if previous is not None:
                new = new.join(previous, piece.columns, "anti", nulls_equal=True, maintain_order="left")
        previous, previous_hashes = piece, hashes
        yield new


def _pieces(folder: Path, warn: Callable[[str], None]) -> Iterator[pl.DataFrame]:
    """Each meter goes by its latest tag, and is in its latest unit."""
    rosters, changes = journalled_rosters(folder), unit_changes(folder)
    for change in changes:
        warn(_describe(change))
    batches: list[Readings] = []
    current: Roster | None = None
    cells, size, convert = pl.Series(dtype=pl.String), 0, Conversion([], [])
    for roster, batch in journalled_readings(folder, warn):
        if batches and (size >= _PIECE or roster is not current):
            yield _frame(cells, batches)
            batches, size = [], 0
        if roster is not current:
            current, tags = roster, latest_tags(roster, rosters[-1] if rosters else roster)
            cells, convert = pl.Series(list(map(as_text, tags)), dtype=pl.String), Conversion(changes, tags)
        batches.append(convert(batch))
        size += len(batch.time)
    if batches:
        yield _frame(cells, batches)


def _describe(change: UnitChange) -> str:
    if change.time is None:
        return f"{change.tag} has a new unit, but its readings show no jump: they are written as they came"
    when = format_instant(change.time)
    return f"{change.tag} changed its unit at {when}: earlier readings are multiplied by {change.factor:.6g}"


def _frame(tags: pl.Series, batches: list[Readings]) -> pl.DataFrame:
    time = np.concatenate([batch.time for batch in batches])
    meter = np.concatenate([batch.meter for batch in batches])
    value = np.concatenate([batch.value for batch in batches])
    written = (time >= _YEAR_1) & (time < _YEAR_10000)  # the engine refuses the others, too
    return pl.DataFrame(
        {
            "time": time[written],
            "tag": tags.gather(meter[written]),
            "value": pl.Series(value[written], nan_to_null=True),
        }
    )
