"""Drives the engine from historian files."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from threadpoolctl import threadpool_limits

from monitor.domain.actions import Action, Outcome
from monitor.domain.arrays import Bools, Ints
from monitor.domain.errors import InputError
from monitor.domain.findings import Event
from monitor.domain.inputs import Flush, Input, Readings, SourceStatus
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.results import Snapshot
from monitor.domain.settings import Clock, Settings
from monitor.domain.state import Estimate
from monitor.domain.units import quantity_of, same_unit, to_si
from monitor.domain.wording import name_some
from monitor.engine import Engine
from monitor.ingest.historian import History
from monitor.ingest.historian.history import BATCH_CELLS, SOURCE
from monitor.publish.files import drafts_for
from monitor.publish.reports.replay import Story, write_report
from monitor.publish.reports.spool import Spool
from monitor.publish.results import ResultFiles, remove_optional
from monitor.runtime.model import open_model
from monitor.runtime.uploads import Schedule, Uploads
from monitor.tables.formulas import as_text, unguarded

_MODELLED_ROWS = 200  # in a batch, so that the progress bar moves


@dataclass(frozen=True, slots=True)
class Cast:
    """The meters of a replay."""

    meters: tuple[Meter, ...]
    position: Ints  # of each of the files' tags among them, or −1
    notes: tuple[str, ...]
    absent: tuple[Meter, ...] = ()  # those of the table that the files lack

    def readings(self, batch: Readings) -> Readings:
        """Those of these meters, from a batch of the files'."""
        meter = self.position[batch.meter]
        listed = slice(None) if self.position.min() >= 0 else meter >= 0
        return Readings(SOURCE, meter[listed], batch.time[listed], batch.value[listed])


@dataclass(frozen=True, slots=True)
class Replayed:
    snapshot: Snapshot
    events: tuple[Event, ...]
    judged_rows: int


def cast_meters(history: History, table: Sequence[Meter] | None) -> Cast:
    """Those of the meters table if there is one, and otherwise every column."""
    unlisted_as = "not in the meters table" if table is not None else "holding no number"
    if table is None:
        taken = set(history.tags)  # `export` guards a tag that looks like a formula
        tags = [tag if unguarded(tag) in taken else unguarded(tag) for tag in history.tags]
        columns = zip(tags, history.units, _hold_numbers(history), strict=True)
        table = [_from_header(tag, unit) for tag, unit, numeric in columns if numeric]
        if not table:
            raise InputError(f"there is nothing to analyse: {name_some(history.tags)} never held a number")
    column_of = history.columns_by_tag()
    position, meters, absent = np.full(len(history.tags), -1), list[Meter](), []
    for meter in table:
        spellings = (meter.tag, as_text(meter.tag), meter.tag.casefold())  # `export` writes the second
        column = next((column_of[tag] for tag in spellings if tag in column_of), None)
        if column is None or position[column] >= 0:
            absent.append(meter)
            continue
        if history.units[column] and meter.unit and not same_unit(history.units[column], meter.unit):
            raise InputError(
                f"{meter.tag} is in {history.units[column]} in the files, but in {meter.unit} in the meters"
                " table: make the table say what the files hold"
            )
        reporting = history.reporting[column]
        if reporting is Reporting.AUTO or meter.reporting is Reporting.ON_CHANGE:
            reporting = meter.reporting
        position[column] = len(meters)
        meters.append(replace(meter, source=SOURCE, reporting=reporting))
    if not meters:
        raise InputError(f"no tag of the meters table is in the files, which have {name_some(history.tags)}")
    unlisted = [tag for tag, place in zip(history.tags, position, strict=True) if place < 0]
    reasons = (("not in the files", [meter.tag for meter in absent]), (unlisted_as, unlisted))
    return Cast(
        tuple(meters),
        position,
        tuple(f"left out, as {why}: {name_some(tags, 8)}" for why, tags in reasons if tags),
        tuple(absent),
    )


def replay(
    history: History,
    cast: Cast,
    settings: Settings,
    out: Path,
    progress: Callable[[float], None],
    states: bool = False,
    title: str = "",
    stated: Sequence[Action] = (),
    uploads: Schedule | None = None,
) -> Replayed:
    settings = replace(settings, clock=Clock.WALL) if uploads else settings
    estimator = open_model(cast.meters, settings)
    engine, judged = Engine(cast.meters, settings, estimator=estimator, absent=cast.absent), 0
    said = statements(engine.step(stated).outcomes) if stated else []
    layout = estimator.layout if estimator and states else None
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))  # the matrices are small: a second thread only costs
        drafts = stack.enter_context(drafts_for(out))
        files = stack.enter_context(ResultFiles(drafts, cast.meters, layout))
        spool = Spool(stack.enter_context(TemporaryFile(dir=drafts)), len(cast.meters))  # /tmp may be memory

        def take_estimate(estimate: Estimate) -> None:
            files.add_state(estimate)
            spool.expect(estimate)

        def step(inputs: Sequence[Input]) -> int:
            results = engine.step(inputs, take_estimate)
            files.add(results)
            spool.add(results)
            progress(history.progress)
            return int(np.isfinite(results.score).sum())

        step([SourceStatus(SOURCE, True, 0)])
        cells = _MODELLED_ROWS * len(history.tags) if estimator else BATCH_CELLS
        batches = map(cast.readings, history.batches(cells))
        for inputs in Uploads(uploads, settings).steps(batches) if uploads else ([each] for each in batches):
            judged += step(inputs)
            while engine.behind:
                step([])
        judged += step([Flush()])
        snapshot = engine.snapshot()
        files.events.update((event.id, event) for event in snapshot.events)  # with their losses to the end
        events = tuple(files.events.values())
        notes = (*said, *history.notes, *cast.notes)
        write_report(
            Story(title, notes, cast.meters, settings, snapshot, events, files.isolations), spool, drafts
        )
        if estimator and estimator.layout.nodes:
            files.write_places(estimator.layout)
        files.close()
        remove_optional(out)
    return Replayed(snapshot, events, judged)


def statements(outcomes: Sequence[Outcome]) -> list[str]:
    """What has been stated of links, in words. Raises InputError if any was refused."""
    for outcome in outcomes:
        if outcome.problem:
            raise InputError(f"--{outcome.action.verb}: {outcome.problem}")
    return [outcome.summary for outcome in outcomes]


def _hold_numbers(history: History) -> Bools:
    numeric = np.zeros(len(history.tags), bool)
    for batch in history.batches():
        numeric[batch.meter[np.isfinite(batch.value)]] = True
        if numeric.all():
            break
    return numeric


def _from_header(tag: str, unit: str) -> Meter:
    quantity = quantity_of(unit) or Quantity.OTHER
    if quantity is Quantity.VOLUME:  # it may be a tank's contents or an hour's total: only a table can say
        quantity = Quantity.OTHER
    return Meter(tag, quantity, unit, to_si(quantity, unit))
