"""A replay's results as CSV and GeoJSON files."""

import csv
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from monitor.domain.findings import Event
from monitor.domain.meters import Meter
from monitor.domain.results import Results
from monitor.domain.state import Estimate, Isolation, Layout
from monitor.publish.charts.numbers import as_json
from monitor.publish.districts.balance import HEADER, BalanceLines
from monitor.publish.districts.report import WEEKLY_NAME, WEEKLY_OPENING
from monitor.publish.fields import event_fields
from monitor.publish.lines import MOST_FIGURES, LineWriter
from monitor.publish.places import OPENING, feature_collection
from monitor.publish.state import LITRES
from monitor.tables.formulas import as_text

NAMES = (
    "events.csv",
    "scores.csv",
    "estimates.csv",
    "states.csv",
    "events.geojson",
    "balance.csv",
    WEEKLY_NAME,
)
_EVENT_COLUMNS = (
    *("id", "kind", "start", "raised", "cleared", "meters", "element", "size", "unit", "summary"),
    *("district", "severity", "confidence", "end", "outcome", "lost_m3", "growth"),
)
_STATE_HEADER = "time,element,quantity,estimate,lower,upper"
_READ = MOST_FIGURES  # enough for any reading, and few enough to hide the round trip through SI
_BAND = (7, 7, 7)  # the fewest figures of an estimate and its bounds


def remove_optional(folder: Path) -> None:
    """An earlier run's must not stand beside newer results. Any other file of those names stays."""
    for name, opening in (
        ("states.csv", _STATE_HEADER),
        ("events.geojson", OPENING),
        (WEEKLY_NAME, WEEKLY_OPENING),
    ):
        if (path := folder / name).is_file():
            with path.open("rb") as file:
                ours = file.read(len(opening)) == opening.encode()
            if ours:
                path.unlink()


class ResultFiles:
    def __init__(self, folder: Path, meters: Sequence[Meter], states: Layout | None = None) -> None:
        self._folder, self._meters, self._layout = folder, meters, states
        self._states: LineWriter | None = None
        self._stack = ExitStack()
        self.events: dict[str, Event] = {}
        self.isolations: dict[str, Isolation] = {}  # the last of each pipe

    def __enter__(self) -> Self:
        self._stack.callback(self._write_events)
        self._scores = LineWriter(self._open("scores.csv", "time,score,alarm"), [()], np.ones(1), (_READ, 0))
        self._estimates = LineWriter(
            self._open("estimates.csv", "time,tag,measured,estimate,lower,upper"),
            [(as_text(meter.tag),) for meter in self._meters],
            np.array([meter.shown_per_si for meter in self._meters]),
            (_READ, *_BAND),
            banded=True,
        )
        self._balance, self._days = self._open("balance.csv", HEADER), BalanceLines()
        if of := self._layout:
            parts = {"head": of.nodes, "pressure": of.nodes, "flow": of.links, "state": of.states}
            labels = [(as_text(name), quantity) for quantity, names in parts.items() for name in names]
            scale = np.array([LITRES if quantity == "flow" else 1.0 for _, quantity in labels])
            file = self._open("states.csv", _STATE_HEADER)
            self._states = LineWriter(file, labels, scale, _BAND, banded=True)
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def add(self, results: Results) -> None:
        self.events.update((event.id, event) for event in results.changes)
        rows = results.rows
        self._scores.write(rows.time, results.score.round(4)[:, None], results.alarm[:, None].astype(float))
        self._estimates.write(rows.time, rows.values, results.estimate, results.lower, results.upper)
        if results.days:
            self._balance.write(self._days.of(results.days))

    def add_state(self, row: Estimate) -> None:
        self.isolations.update((each.pipe, each) for each in row.isolations)
        if self._states:
            parts = (row.head, row.pressure, row.flow, row.states)
            estimate = np.concatenate([part.estimate for part in parts])[None]
            margin = np.concatenate([part.margin for part in parts])[None]
            self._states.write(np.array([row.time]), estimate, estimate - margin, estimate + margin)

    def write_places(self, layout: Layout) -> None:
        places = feature_collection(self.events.values(), layout, self._meters, self.isolations)
        (self._folder / "events.geojson").write_bytes(as_json(places))

    def _open(self, name: str, header: str) -> BinaryIO:
        file = self._stack.enter_context((self._folder / name).open("wb"))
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
