"""A replay's results as CSV files."""

import csv
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import polars as pl

from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Event
from monitor.domain.meters import Meter
from monitor.domain.results import Results
from monitor.domain.state import Estimate, Layout
from monitor.publish.fields import event_fields
from monitor.publish.state import LITRES

NAMES = ("events.csv", "scores.csv", "estimates.csv", "states.csv")
_STATE_CELLS = 200_000  # written at a time
_EVENT_COLUMNS = ("id", "kind", "start", "raised", "cleared", "meters", "element", "size", "unit", "summary")
_FIGURES = 12  # enough for any reading, and few enough to hide the round trip through SI


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


class ResultFiles:
    def __init__(self, folder: Path, meters: Sequence[Meter], states: Layout | None = None) -> None:
        self._folder, self._layout = folder, states
        self._states: _StateFile | None = None
        self._tags = pl.Series([as_text(meter.tag) for meter in meters])
        self._per_si = np.array([meter.shown_per_si for meter in meters])
        self._stack = ExitStack()
        self.events: dict[str, Event] = {}

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._stack.callback(self._write_events)
        self._scores = self._open("scores.csv", "time,score,alarm")
        self._estimates = self._open("estimates.csv", "time,tag,measured,estimate,lower,upper")
        if self._layout:
            file = self._open("states.csv", "time,element,quantity,estimate,lower,upper")
            self._states = _StateFile(file, self._layout)
            self._stack.callback(self._states.flush)
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.close()

    def add(self, results: Results) -> None:
        self.events.update((event.id, event) for event in results.changes)
        time = results.rows.time
        if not len(time):
            return
        stamps = _stamps(time)
        _append(self._scores, stamps, results.score.round(4), results.alarm.astype(np.int8))
        _append(
            self._estimates,
            *_every_pair(stamps, self._tags),
            pl.Series((results.rows.values * self._per_si).ravel(), nan_to_null=True).round_sig_figs(
                _FIGURES
            ),
            *(
                (band * self._per_si).ravel().astype(np.float32)
                for band in (results.estimate, results.lower, results.upper)
            ),
        )

    def add_state(self, estimate: Estimate) -> None:
        if self._states:
            self._states.add(estimate)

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


class _StateFile:
    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        parts = {"head": layout.nodes, "pressure": layout.nodes, "flow": layout.links, "state": layout.states}
        self._file = file
        self._elements = pl.Series([as_text(name) for names in parts.values() for name in names])
        self._quantities = pl.Series([quantity for quantity, names in parts.items() for _ in names])
        self._scale = np.where(self._quantities == "flow", LITRES, 1.0)
        self._waiting: list[Estimate] = []

    def add(self, estimate: Estimate) -> None:
        self._waiting.append(estimate)
        if len(self._waiting) * len(self._scale) >= _STATE_CELLS:
            self.flush()

    def flush(self) -> None:
        rows, self._waiting = self._waiting, []
        if not rows:
            return
        parts = [part for row in rows for part in (row.head, row.pressure, row.flow, row.states)]
        scale = np.tile(self._scale, len(rows))
        estimate = np.concatenate([part.estimate for part in parts]) * scale
        margin = np.concatenate([part.margin for part in parts]) * scale
        _append(
            self._file,
            *_every_pair(_stamps(np.array([row.time for row in rows])), self._elements, self._quantities),
            *(values.astype(np.float32) for values in (estimate, estimate - margin, estimate + margin)),
        )


def _stamps(time: Ints) -> pl.Series:
    return pl.Series(time).cast(pl.Datetime("us")).dt.strftime("%FT%T%.fZ")


def _every_pair(stamps: pl.Series, *labels: pl.Series) -> list[pl.Series]:
    """A line for each time and each entry of the labels."""
    row, entry = np.divmod(np.arange(len(stamps) * len(labels[0])), len(labels[0]))
    return [stamps.gather(row), *(label.gather(entry) for label in labels)]


def _append(file: BinaryIO, *columns: pl.Series | Floats | np.ndarray) -> None:
    frame = pl.DataFrame(
        {str(place): pl.Series(column, nan_to_null=True) for place, column in enumerate(columns)}
    )
    frame.write_csv(file, include_header=False)
