"""Tables of readings, and the engine run over them."""

import copy
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from monitor.config.zones import country_of
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Event, Kind
from monitor.domain.inputs import Flush, Readings, SourceStatus
from monitor.domain.meters import Meter, Reporting
from monitor.domain.saved import Saved
from monitor.domain.settings import Model, Settings
from monitor.domain.times import DAY, to_instant
from monitor.engine import Engine
from monitor.ingest.historian import open_history
from monitor.runtime.model import open_model
from monitor.runtime.replay import cast_meters

log = logging.getLogger(__name__)

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
METER_KINDS = frozenset(
    {Kind.BIAS, Kind.DRIFT, Kind.SCALE, Kind.REVERSED, Kind.SWAPPED, Kind.FROZEN, Kind.OUT_OF_RANGE}
)
_CELLS = 200_000


@dataclass(frozen=True)
class Table:
    meters: Sequence[Meter]
    time: Ints
    values: Floats  # in each meter's own unit
    step: int
    timezone: str = "UTC"

    @property
    def tags(self) -> list[str]:
        return [meter.tag for meter in self.meters]

    def rows(self, which: slice) -> "Table":
        return replace(self, time=self.time[which], values=self.values[which])


@dataclass(frozen=True)
class Outcome:
    alarm: Bools
    changes: list[Event]  # other than of no_data
    coverage: float  # the share of judged readings within their 95% bounds

    @property
    def events(self) -> list[Event]:
        return list({event.id: event for event in self.changes}.values())


def date(time: int) -> str:
    return str(np.datetime64(int(time), "us").astype("datetime64[m]"))


def instant(text: str) -> int:
    return to_instant(datetime.fromisoformat(f"{text.strip()}+00:00"))


def read(*names: str, ignore: Sequence[str] = (), timezone: str = "UTC") -> Table:
    """As `mainswatch replay` reads them with no meters table."""
    history = open_history([DATA / name for name in names], ignore=ignore, timezone=timezone)
    cast, batches = cast_meters(history, None), list(history.batches())
    meter, time, value = (
        np.concatenate([getattr(b, name) for b in batches]) for name in ("meter", "time", "value")
    )
    times, row = np.unique(time, return_inverse=True)
    values = np.full((len(times), len(cast.meters)), np.nan)
    values[row, cast.position[meter]] = value
    return Table(cast.meters, times, values, history.step, timezone)


def new_engine(
    table: Table,
    learn_until: int | None = None,
    window: int | None = None,
    *,
    model: Path | None = None,
    saved: Saved | None = None,
) -> Engine:
    meters = [replace(meter, source="file", reporting=Reporting.PERIODIC) for meter in table.meters]
    settings = Settings(
        table.step, 14 * DAY, window, learn_until, timezone=table.timezone, model=model and Model(model)
    )
    settings = replace(settings, holidays=country_of(table.timezone))
    engine = Engine(meters, settings, copy.deepcopy(saved), open_model(meters, settings))
    engine.step([SourceStatus("file", True, 0)])
    return engine


def run(table: Table, engine: Engine) -> Outcome:
    alarm, changes, inside, judged = np.zeros(len(table.time), bool), [], 0, 0
    size = _CELLS // len(table.meters)
    for start in range(0, len(table.time), size):
        part = table.rows(slice(start, start + size))
        row, meter = np.nonzero(np.isfinite(part.values))
        results = engine.step([Readings("file", meter, part.time[row], part.values[row, meter]), Flush()])
        alarm[np.searchsorted(table.time, results.rows.time)] = results.alarm
        changes += [event for event in results.changes if event.finding.kind is not Kind.NO_DATA]
        values = results.rows.values
        inside += ((values >= results.lower) & (values <= results.upper)).sum()
        judged += np.isfinite(values + results.lower).sum()
    return Outcome(alarm, changes, inside / max(judged, 1))


def describe(event: Event, early: Callable[[int], str] = date, late: Callable[[int], str] = date) -> str:
    """`early` writes its start and raising, and `late` its end and clearing."""
    found = event.finding
    times = [
        ("start", found.start, early),
        ("raised", event.raised, early),
        ("end", found.end, late),
        ("cleared", event.cleared, late),
    ]
    parts = [
        f"{found.kind} {' '.join(found.meters[:4])}{' …' if len(found.meters) > 4 else ''}",
        f"at {found.elements[0]}" if found.elements else "",
        f"in {found.district}" if found.district else "",
        *(f"{name} {'-' if time is None else when(time)}" for name, time, when in times),
        "" if found.size is None else f"size {found.size:.3g} {found.unit}".strip(),
        "" if found.confidence is None else f"confidence {found.confidence:.2f}",
        found.severity,
        event.outcome or "",
    ]
    return ", ".join(filter(None, parts))


def show(events: list[Event], title: str = "") -> list[Event]:
    """List them, if the command was given `--verbose`."""
    if title:
        log.info("  %s", title)
    for event in events:
        log.info("    %s", describe(event))
    return events


def be_verbose() -> None:
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(logging.INFO)
