"""Runs the slow learner over a history, and tries what it finds on days and loggers that it never saw."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from monitor.config.meters import with_heights
from monitor.domain.actions import Action
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.errors import InputError
from monitor.domain.findings import Finding, Kind, Severity
from monitor.domain.inputs import Flush, Input, SourceStatus
from monitor.domain.meters import HEADS, Meter
from monitor.domain.results import Rows
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, HOUR, MINUTE, format_local
from monitor.domain.wording import name_some
from monitor.engine.stated_links import StatedLinks
from monitor.ingest.historian import History
from monitor.ingest.historian.history import SOURCE
from monitor.network.calibration.corrections import is_implausible
from monitor.network.calibration.learner import ENOUGH
from monitor.network.epanet.correcting import corrected
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.model import Link
from monitor.network.estimation.estimator import NetworkEstimator
from monitor.network.validation.comparison import Comparison, compare
from monitor.network.validation.outcome import Calibration, Trial, scores
from monitor.network.validation.reasons import (
    LEAST_ROWS,
    clock_doubt,
    in_words,
    lasting_faults,
    level_faults,
    plain_faults,
)
from monitor.publish.files import drafts_for
from monitor.publish.reports.calibration import MODEL, write_calibration
from monitor.runtime.model import open_model
from monitor.runtime.replay import Cast, statements
from monitor.window.builder import RowBuilder

_FINEST, _LONGEST = 15 * MINUTE, 28 * DAY  # rows apart; of rows, as a model should be of the network today
_MOST_ROWS, _MOST_TRIED = 1400, 200
_LEAST_LOGGERS = 4
_FURTHEST_SENSOR = 10.0  # m from its node: more is a slip in the table, which a height must not hide
_OF_THE_NETWORK = (Kind.LEAK, Kind.VALVE, Kind.PUMP)


def calibrate(
    history: History,
    cast: Cast,
    settings: Settings,
    stated: Sequence[Action],
    out: Path,
    progress: Callable[[float], None],
    title: str,
) -> Calibration:
    assert settings.model
    assert settings.model.meters_path
    with threadpool_limits(1), drafts_for(out) as drafts:
        run = _Run(history, cast, settings, stated, drafts / MODEL, progress)
        found = run.calibrate()
        file = corrected(settings.model.path, found.corrections)
        (drafts / MODEL).write_bytes(file.content)
        found = replace(found, edits=tuple(file.edits), notes=(*found.notes, *history.notes, *cast.notes))
        table = with_heights(settings.model.meters_path, _heights(found.corrections))
        write_calibration(found, table, title, settings, drafts)
    return found


class _Run:
    def __init__(
        self,
        history: History,
        cast: Cast,
        settings: Settings,
        stated: Sequence[Action],
        draft: Path,
        progress: Callable[[float], None],
    ) -> None:
        assert settings.model
        self._meters, self._settings, self._inp = cast.meters, settings, settings.model.path
        self._draft, self._progress, self._done = draft, progress, 0
        self._estimator = self._open()
        if not self._estimator.plant.metering.gauges:
            problem = "no pressure, level or flow in the files has an `element`, so nothing checks the model"
            raise InputError(f"{problem}: give each its node or link", settings.model.meters_path)
        self._links = StatedLinks(self._estimator.layout, {}, settings.timezone)
        self._notes = statements([self._links.state(action, None, None) for action in stated])
        self._rows, self._step = _read_rows(
            history, cast, settings, self._estimator.plant.metering.column.tolist()
        )
        if late := [each for each in stated if (each.start or 0) > self._rows.time[-1]]:
            end = format_local(int(self._rows.time[-1]), settings.timezone)
            raise InputError(
                f"--{late[0].verb}: the time given for {late[0].target} is after the last reading, at {end}: "
                "give an earlier one, or leave it out"
            )
        plant = self._estimator.plant
        self._bad_levels = level_faults(plant.model, plant.metering, self._rows.values)
        self._rows.values[:, [meter.tag in self._bad_levels for meter in self._meters]] = np.nan
        heard = np.flatnonzero(np.isfinite(self._rows.values).any(axis=0))
        self._heard = {self._meters[at].tag for at in heard}
        days = len(self._rows.time) * min(self._step, 4 * HOUR) / DAY
        held = round(min(max(days // 3.5, 1), 7) * DAY / self._step) if days >= 1.95 else 0
        self._split = len(self._rows.time) - held  # the first row that is held out
        self._events: dict[str, Finding] = {}

    def calibrate(self) -> Calibration:
        time, layout = self._rows.time, self._estimator.layout
        found = Calibration(layout, self._meters, int(time[0]), int(time[-1]), len(time), self._step)
        before = self._compare(self._inp, self._meters)
        faults = self._bad_levels | self._faults(plain_faults, before, self._inp, self._meters)
        doubt = clock_doubt(before)
        self._refuse_if_most(faults, before, doubt)
        self._learn(self._estimator, range(self._split), faults)
        if self._estimator.learned_for < ENOUGH:
            return replace(found, too_little=True, faults=tuple(in_words(faults)), notes=tuple(self._notes))

        early = self._sound(self._estimator.calibrate())
        self._learn(self._estimator, range(self._split, len(time)), faults)
        corrections = self._sound(self._estimator.calibrate()) if self._split < len(time) else early
        if far := [each.summary for each in corrections if is_implausible(each, self._estimator.plant)]:
            problem = "the meters cannot be reconciled with it, so nothing is changed."
            raise InputError(" ".join([problem, *far]), self._inp)
        events = tuple(
            each
            for each in self._events.values()
            if each.kind in _OF_THE_NETWORK or each.severity is not Severity.INFO
        )
        after = self._try(corrections)
        lasting = self._faults(lasting_faults, after, self._draft, self._surveyed(corrections))
        self._refuse_if_most(lasting | faults, before, doubt)
        return replace(
            found,
            corrections=(*self._as_stated(), *corrections),
            trial=self._trial(before, early, faults) if self._split < len(time) else None,
            faults=(*in_words(lasting | faults), *filter(None, [doubt])),
            events=events,
            notes=(
                *self._notes,
                *([f"left out of the learning and the errors: {name_some(faults, 20)}"] if faults else []),
            ),
        )

    def _as_stated(self) -> Iterator[Correction]:
        """The statuses that still stand at the end, as the rest was learned with them."""
        plant = self._estimator.plant
        drawn = dict(
            zip(plant.model.links, (plant.controls.initial().status != CLOSED).tolist(), strict=True)
        )
        for link, opened in self._stated(int(self._rows.time[-1])).items():
            if opened != drawn[link]:
                now, said = float(opened), f"{link} is {'open' if opened else 'shut'}, as was stated."
                yield Correction(Corrected.STATUS, (link,), 1 - now, now, now, now, "", 1.0, said)

    def _trial(self, before: Comparison, early: Sequence[Correction], faults: Collection[str]) -> Trial:
        after, sound = self._try(early), {meter.tag for meter in before.meters}.difference(faults)
        withheld, unseen = self._loggers_to_withhold(sound), after
        if withheld:
            self._learn(blind := self._open(), range(self._split), {*faults, *withheld})
            unseen = self._try([each for each in self._sound(blind.calibrate()) if each.tag not in withheld])
        return Trial(before, after, scores(before, after, sound), scores(before, unseen, withheld))

    def _loggers_to_withhold(self, sound: Collection[str]) -> set[str]:
        """Every third in the table, of those that neither a source nor a PRV's outlet needs."""
        model, read = self._estimator.plant.model, np.isfinite(self._rows.values[self._split :]).sum(axis=0)
        needed = {
            model.nodes[node] for node in (*np.flatnonzero(~model.junction), *model.end[model.are(Link.PRV)])
        }
        loggers = [
            meter.tag
            for at, meter in enumerate(self._meters)
            if read[at] and meter.tag in sound and meter.quantity in HEADS and meter.element not in needed
        ]
        return set(loggers[1::3]) if len(loggers) >= _LEAST_LOGGERS else set()

    def _open(self) -> NetworkEstimator:
        estimator = open_model(self._meters, self._settings)
        assert isinstance(estimator, NetworkEstimator)
        return estimator

    def _stated(self, time: int) -> dict[str, bool]:
        return {link: bool(each.opened) for link, each in self._links.at(time).items()}

    def _learn(self, estimator: NetworkEstimator, rows: range, without: Collection[str]) -> None:
        hidden = np.array([meter.tag in without for meter in self._meters])
        for row in rows:
            estimator.stated = self._stated(time := int(self._rows.time[row]))
            for report in estimator.estimate(time, np.where(hidden, np.nan, self._rows.values[row])).reports:
                if report.finding and not report.clears:
                    self._events[report.cause] = report.finding
                else:
                    self._events.pop(report.cause, None)
            self._done += 1
            self._progress(self._done / (len(self._rows.time) + self._split))

    def _sound(self, corrections: Sequence[Correction]) -> tuple[Correction, ...]:
        model = self._estimator.plant.model
        return tuple(
            each
            for each in corrections
            if each.kind is not Corrected.ELEVATION
            or abs(each.now - each.was) <= _FURTHEST_SENSOR
            or not model.junction[model.nodes.index(each.elements[0])]
        )

    def _try(self, corrections: Sequence[Correction]) -> Comparison:
        """The very file that they would make."""
        self._draft.write_bytes(corrected(self._inp, corrections).content)
        return self._compare(self._draft, self._surveyed(corrections))

    def _surveyed(self, corrections: Sequence[Correction]) -> list[Meter]:
        heights = _heights(corrections)
        return [replace(meter, elevation=heights.get(meter.tag, meter.elevation)) for meter in self._meters]

    def _faults(
        self,
        find: Callable[[Comparison], dict[str, str]],
        seen: Comparison,
        inp: Path,
        meters: Sequence[Meter],
    ) -> dict[str, str]:
        """A meter that is silent on the held-out days is judged on the whole history."""
        counts = np.isfinite(seen.measured).sum(axis=0)
        silent = {meter.tag for meter, count in zip(seen.meters, counts, strict=True) if count < LEAST_ROWS}
        earlier = find(self._compare(inp, meters, whole=True)) if silent & self._heard else {}
        return {tag: reason for tag, reason in earlier.items() if tag in silent} | find(seen)

    def _compare(self, inp: Path, meters: Sequence[Meter], whole: bool = False) -> Comparison:
        first = self._split if self._split < len(self._rows.time) and not whole else 0
        tried = slice(first, None, -((first - len(self._rows.time)) // _MOST_TRIED))
        rows = Rows(self._rows.time[tried], self._rows.values[tried])
        return compare(inp, meters, rows, self._settings.timezone, self._stated)

    def _refuse_if_most(self, faults: dict[str, str], seen: Comparison, doubt: str) -> None:
        read = np.isfinite(seen.measured).any(axis=0)
        if read.any() and np.isnan(seen.modelled).all():
            problem = "it has no solution that reaches a meter, with the statuses and levels in the files"
            raise InputError(f"{problem}: run it in EPANET, and check those meters", self._inp)
        judged = len({*faults, *(meter.tag for meter in seen.meters if meter.tag in self._heard)})
        # A level is left out without harm, so it is no reason to refuse.
        if len(faults.keys() - self._bad_levels.keys()) > judged / 2:
            raise InputError(
                f"{len(faults)} of {judged} meters cannot be reconciled with it, so nothing is changed. "
                + " ".join([*in_words(faults), doubt]).strip(),
                self._inp,
            )


def _heights(corrections: Sequence[Correction]) -> dict[str, float]:
    return {each.tag: each.now for each in corrections if each.kind is Corrected.ELEVATION}


def _read_rows(history: History, cast: Cast, settings: Settings, gauges: list[int]) -> tuple[Rows, int]:
    """The latest, thinned to a step that is also given. Rows in which no gauge was read count for nothing."""
    builder, count = RowBuilder(cast.meters, settings), len(cast.meters)
    step = settings.step * -(-_FINEST // settings.step)
    rows = Rows.join([], count)

    def take(item: Input) -> Rows:
        closed = builder.step([item]).rows
        read = np.isfinite(closed.values[:, gauges]).any(axis=1)
        both = _thinned(Rows.join([rows, Rows(closed.time[read], closed.values[read])], count), step)
        return Rows(both.time[-(_LONGEST // step + 1) :], both.values[-(_LONGEST // step + 1) :])

    take(SourceStatus(SOURCE, True, 0))
    for batch in history.batches():
        rows = take(cast.readings(batch))
    if not len((rows := take(Flush())).time):
        raise InputError("no meter on the model has a usable reading in the files")
    step *= -(-len(rows.time) // _MOST_ROWS)
    return _thinned(rows, step), step


def _thinned(rows: Rows, step: int) -> Rows:
    """The fullest row of each step. A mean of several would blur a pump's start."""
    order = np.lexsort((rows.time, np.isnan(rows.values).sum(axis=1), rows.time // step))
    kept = order[np.unique(rows.time[order] // step, return_index=True)[1]]
    return Rows(rows.time[kept], rows.values[kept])
