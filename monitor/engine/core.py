"""Takes each step's inputs through the window and the analyses to the register of events."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from monitor.domain.actions import ON_LINKS, Action, Outcome
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Report, Resolution
from monitor.domain.inputs import Input, Tick
from monitor.domain.meters import Meter
from monitor.domain.results import Labels, NetworkView, Results, Rows, Snapshot
from monitor.domain.saved import Saved, carry, nest, part, places
from monitor.domain.settings import Settings
from monitor.domain.state import Estimate, Estimator, Layout
from monitor.engine.accounting import Accounting
from monitor.engine.detector import Detector
from monitor.engine.joining import Joining
from monitor.engine.late import LateAnalyses
from monitor.engine.migrations import stamped, up_to_date
from monitor.engine.modelled import Modelled
from monitor.engine.renaming import addresses, under_new_tags
from monitor.engine.stated_links import StatedLinks
from monitor.events.maintenance import Maintenance
from monitor.events.register import Register
from monitor.window.builder import Closed, RowBuilder

if TYPE_CHECKING:
    from monitor.network.low_pressure import LowPressure

_SILENCE = "silence/"  # before the names of its causes


class Engine:
    def __init__(
        self,
        meters: Sequence[Meter],
        settings: Settings,
        saved: Saved | None = None,
        estimator: Estimator | None = None,
        absent: Sequence[Meter] = (),
    ) -> None:
        """What `saved` says of meters or settings that have since changed is left out.

        `absent` are meters of the site that will give no reading, so that their districts cannot balance.
        """
        saved = under_new_tags(up_to_date(saved, meters), meters) if saved else {}
        self._labels, self._addresses = Labels.of(meters), addresses(meters)
        self._window = RowBuilder(meters, settings, part(saved, "window"))
        layout = estimator.layout if estimator else Layout()
        self._links = StatedLinks(layout, part(saved, "links"), settings.timezone)
        self._modelled = (
            Modelled(estimator, settings.step, part(saved, "network"), self._links) if estimator else None
        )
        self._pressures = _watch_pressures(layout, meters, settings, part(saved, "low_pressure"))
        self._detector = Detector(meters, settings, saved, self._modelled)
        self._late = LateAnalyses(meters, settings, self._window, self._detector, part(saved, "late"))
        self._joining: Joining | None = None
        self._join = self._modelled and partial(Joining, meters, settings, self._window, self._modelled)
        if self._join and (hindsight := part(saved, "hindsight")):
            self._joining = self._join(hindsight)
        self._maintenance = Maintenance(self._labels.tags, part(saved, "maintenance"), settings.timezone)
        self._events = Register(self._maintenance, part(saved, "events"))
        self._accounts = Accounting(meters, settings, part(saved, "districts"), layout, absent)
        self._time: int | None = None
        self._rows = 0
        self._bands = np.full((3, len(meters)), np.nan)  # the latest row's estimates, lower and upper bounds
        if "bands" in saved:
            self._time, self._rows = saved["time"], saved["rows"]
            carry(self._bands, saved["bands"], places(self._labels.tags, saved["tags"]))

    def save(self) -> Saved:
        tags = list(self._labels.tags)
        return stamped(
            {
                "tags": tags,
                "addresses": self._addresses,
                "time": self._time,
                "rows": self._rows,
                "bands": self._bands.copy(),
            }
            | nest("window", self._window.save())
            | nest("late", self._late.save())
            | nest("hindsight", self._joining.save() if self._joining else {})
            | self._detector.save()
            | nest("network", self._modelled.save() if self._modelled else {})
            | nest("links", self._links.save() if self._modelled else {})
            | nest("low_pressure", self._pressures.save() if self._pressures else {})
            | nest("districts", self._accounts.save())
            | nest("events", self._events.save())
            | nest("maintenance", self._maintenance.save())
        )

    @property
    def behind(self) -> bool:
        """An upload's hours are being analysed again, and each further step does some more of them."""
        return bool(self._joining and self._joining.hindsight.behind)

    def step(self, inputs: Iterable[Input], on_estimate: Callable[[Estimate], None] | None = None) -> Results:
        """`on_estimate` is given each row's state of the network, as a step's would not all fit in memory."""
        inputs, orphans = list(inputs), self._orphans()
        measured = self._window.step(inputs)
        closed = self._outside_maintenance(measured)
        low: list[Report] = []

        def take(estimate: Estimate) -> None:
            low.extend(self._pressures.take(estimate) if self._pressures else ())
            if on_estimate:
                on_estimate(estimate)

        rows, judged = closed.rows, self._detector.judge(closed.rows, take)
        silent = [replace(report, cause=_SILENCE + report.cause) for report in closed.reports]
        reports = sorted([*silent, *self._with_late(closed, judged.reports), *low], key=attrgetter("time"))
        if (now := int(rows.time[0]) if len(rows.time) else self._window.now) is not None:
            reports[:0] = [Report(now, cause, None, Resolution.WITHDRAWN) for cause in orphans]
        alarm = np.full(len(rows.time), self._events.alarm)
        late_meters, findings = self._window.arrivals.late, self._events.findings
        reports, days = self._accounts.add(rows, judged.estimate, reports, findings, late_meters)
        for time, together in groupby(reports, attrgetter("time")):
            self._events.report(int(time), together)
            alarm[np.searchsorted(rows.time, time) :] = self._events.alarm
        bands = np.stack([judged.estimate, judged.lower, judged.upper])
        if len(rows.time):
            self._time, self._rows = int(rows.time[-1]), self._rows + len(rows.time)
        if len(filled := np.flatnonzero(np.isfinite(measured.rows.values).any(axis=1))):
            self._bands = bands[:, filled[-1]].copy()
        bands[:, np.isnan(judged.score)] = np.nan  # rows of learning have only their readings
        outcomes = self._act(inputs)
        changes = self._events.take_changes()
        return Results(
            measured.rows, bands[0], bands[1], bands[2], judged.score, alarm, changes, outcomes, days
        )

    def snapshot(self) -> Snapshot:
        late, lost = self._window.arrivals.late, self._window.silence.lost
        measured = np.where(lost | late, np.nan, self._window.latest)
        current = bool(np.isfinite(measured).any())
        read = np.flatnonzero(np.isfinite(measured))
        hidden = self._maintenance.hides(np.array([self._time or 0]), read)
        maintained = current and hidden is not None and bool(hidden.all())
        shown = np.vstack([measured, self._bands if current else self._bands * np.nan])
        learned, groups = self._detector.learned * int((~late).sum()), self._detector.views()
        for lane in self._late.lanes:
            shown[:, lane.members] = np.where(lost[lane.members], np.nan, lane.shown)
            learned, groups = learned + lane.detector.learned * len(lane.members), groups + lane.views()
        return Snapshot(
            time=self._time,
            rows=self._rows,
            learned=learned / len(late),
            measured=shown[0],
            estimate=shown[1],
            lower=shown[2],
            upper=shown[3],
            groups=groups,
            events=self._events.open_as_of(self._time or 0),
            rejected=dict(self._window.rejected),
            restamped=dict(self._window.restamped),
            late=tuple(self._labels.tags[at] for at in np.flatnonzero(late)),
            labels=self._labels,
            network=self._network(current, maintained),
            maintenance=self._maintenance.standing(self._window.now or 0),
            now=self._window.now,
            accounts=self._accounts.view,
        )

    def _with_late(self, closed: Closed, live: list[Report]) -> list[Report]:
        """The live judge's reports and those that the late readings lead to."""
        self._begin_joining(closed.rows)
        joining, findings, now = self._joining, self._events.findings, self._window.now

        def on_rows(meters: Ints, rows: Rows, estimate: Floats) -> None:
            self._accounts.add_late(findings, meters, rows, estimate)
            if joining:
                joining.hindsight.add(meters, rows)

        if joining is None or now is None:
            return [*live, *self._late.step(closed, on_rows)]
        told = joining.take_live(closed.rows, live)
        late = self._late.step(closed, on_rows, joining.heeds)
        told += joining.revise(self._late, late, self._first_causes(), int(now), closed.flushed)
        self._joining = None if joining.needless else joining
        return told

    def _begin_joining(self, judged: Rows) -> None:
        window = self._window
        if self._join and self._modelled and not self._joining and window.arrivals.late.any():
            reached = int(judged.time[-1]) if len(judged.time) else self._time or 0
            self._joining = self._join(Joining.first_state(self._detector, self._modelled, reached))
            self._joining.inherit(self._events.findings, self._detectors(), reached)

    def _network(self, current: bool, maintained: bool) -> NetworkView | None:
        """The late meters show more of what is wrong with the model than the live ones can."""
        if self._modelled is None:
            return None
        view = self._modelled.view(current, maintained, self._window.now or 0)
        if self._joining:
            return replace(view, corrections=self._joining.hindsight.modelled.corrections or view.corrections)
        return view

    def _outside_maintenance(self, closed: Closed) -> Closed:
        """No analysis sees a reading from a window, so none is judged or learned from."""
        rows, late = closed.rows, closed.late
        hidden = self._maintenance.hides(rows.time[:, None], np.arange(len(self._labels.tags)))
        if hidden is not None:
            closed = replace(closed, rows=replace(rows, values=np.where(hidden, np.nan, rows.values)))
        if (hidden := self._maintenance.hides(late.time, late.meter)) is not None:
            closed = replace(closed, late=replace(late, value=np.where(hidden, np.nan, late.value)))
        return closed

    def _act(self, inputs: Sequence[Input]) -> tuple[Outcome, ...]:
        if (now := self._window.now) is not None:
            now, wall = (
                int(now),
                next((item.time for item in reversed(inputs) if isinstance(item, Tick)), None),
            )
            self._events.advance(now, wall)
            self._events.settle(now, self._accept)
        judged = self._joining.hindsight.reached if self._joining else self._time
        return tuple(
            self._links.state(item, now, judged) if item.verb in ON_LINKS else self._events.act(item, now)
            for item in inputs
            if isinstance(item, Action)
        )

    def _accept(self, cause: str) -> list[Report]:
        if cause.startswith(_SILENCE):
            self._window.silence.accept(cause.removeprefix(_SILENCE))
        if self._pressures:
            self._pressures.accept(cause)
        self._accounts.accept(cause)
        now = int(self._window.now or 0)
        if self._joining:
            return self._joining.accept(cause, self._detectors(), now)
        return [report for detector in self._detectors() for report in detector.accept(cause, now)]

    def _orphans(self) -> list[str]:
        """Causes that no analysis holds any longer, as after a change of meters: none would withdraw them."""
        if not (standing := self._events.findings):
            return []
        held = {_SILENCE + cause for cause in self._window.silence.causes}
        held |= self._pressures.standing if self._pressures else set()
        held.update(
            self._accounts.standing, self._joining.standing if self._joining else self._first_causes()
        )
        return [cause for cause in standing if cause not in held]

    def _first_causes(self) -> set[str]:
        return set[str]().union(*(detector.standing for detector in self._detectors()))

    def _detectors(self) -> list[Detector]:
        return [self._detector, *(lane.detector for lane in self._late.lanes)]


def _watch_pressures(
    layout: Layout, meters: Sequence[Meter], settings: Settings, saved: Saved
) -> "LowPressure | None":
    if not (layout.nodes and settings.model and settings.model.min_pressure):
        return None
    from monitor.network.low_pressure import LowPressure  # a site with no model is spared scipy's graphs

    return LowPressure(layout, meters, settings.model.min_pressure, saved)
