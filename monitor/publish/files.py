"""A replay's results as CSV files."""

import csv
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats
from monitor.domain.findings import Event
from monitor.domain.meters import Meter
from monitor.domain.results import Results
from monitor.domain.times import SECOND
from monitor.publish.fields import event_fields

NAMES = ("events.csv", "scores.csv", "estimates.csv")
_EVENT_COLUMNS = ("id", "kind", "start", "raised", "cleared", "meters", "element", "size", "unit", "summary")
_FIGURES = 12  # enough for any reading, and few enough to hide the round trip through SI


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


class ResultFiles:
    def __init__(self, folder: Path, meters: Sequence[Meter]) -> None:
        self._folder = folder
        self._tags = pl.Series([as_text(meter.tag) for meter in meters])
        self._per_si = np.array([meter.shown_per_si for meter in meters])
        self._stack = ExitStack()
        self.events: dict[str, Event] = {}

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._stack.callback(self._write_events)
        self._scores = self._open("scores.csv", "time,score,alarm")
        self._estimates = self._open("estimates.csv", "time,tag,measured,estimate,lower,upper")
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.close()

    def add(self, results: Results) -> None:
        self.events.update((event.id, event) for event in results.changes)
        time, meters = results.rows.time, len(self._tags)
        if not len(time):
            return
        stamps = (
            pl.Series(time)
            .cast(pl.Datetime("us"))
            .dt.strftime(f"%FT%T{'%.f' if (time % SECOND).any() else ''}Z")
        )
        _append(self._scores, stamps, results.score.round(4), results.alarm.astype(np.int8))
        _append(
            self._estimates,
            stamps.gather(np.arange(len(time)).repeat(meters)),
            self._tags.gather(np.tile(np.arange(meters), len(time))),
            pl.Series((results.rows.values * self._per_si).ravel(), nan_to_null=True).round_sig_figs(
                _FIGURES
            ),
            *(
                (band * self._per_si).ravel().astype(np.float32)
                for band in (results.estimate, results.lower, results.upper)
            ),
        )

    def _open(self, name: str, header: str) -> BinaryIO:
        file = self._stack.enter_context((self._folder / name).open("wb", buffering=0))
        file.write(f"{header}\n".encode())
        return file

    def _write_events(self) -> None:
        with (self._folder / "events.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_EVENT_COLUMNS)
            for event in self.events.values():
                fields = event_fields(event) | {"meters": ";".join(event.finding.meters)}
                cells = (fields[column] for column in _EVENT_COLUMNS)
                writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)


def _append(file: BinaryIO, *columns: pl.Series | Floats | np.ndarray) -> None:
    frame = pl.DataFrame(
        {str(place): pl.Series(column, nan_to_null=True) for place, column in enumerate(columns)}
    )
    frame.write_csv(file, include_header=False)
