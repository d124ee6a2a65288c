"""Writes the files that mainswatch reads."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from monitor.domain.meters import Meter
from monitor.tables.formulas import as_text
from simulators.simulation import Block

_COLUMNS = ("tag", "quantity", "unit", "element", "sigma", "group", "source", "address", "reporting")


def write_meters(path: Path, meters: Sequence[Meter]) -> None:
    columns = _COLUMNS + (("into", "out_of") if any(meter.into for meter in meters) else ())
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        for meter in meters:
            cells = (getattr(meter, column) for column in columns)
            table.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)


def write_readings(path: Path, tags: Sequence[str], blocks: Iterable[Block]) -> None:
    """A wide CSV, as a historian exports it. A dropout leaves its cells empty."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["time", *map(as_text, tags)])
        for block in blocks:
            rows = pl.DataFrame(block.readings, orient="row", nan_to_null=True)
            rows.insert_column(0, pl.Series("time", block.time).cast(pl.Datetime("us")))
            file.write(rows.write_csv(include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ"))
