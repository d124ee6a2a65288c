"""Inputs in, results out, with no I/O and no clock: the daemon and replay both drive this."""

from collections.abc import Iterable, Sequence

import numpy as np

from monitor.detect.site import Detector
from monitor.domain.findings import Event, Report
from monitor.domain.inputs import Input
from monitor.domain.meters import Meter
from monitor.domain.results import Results, Rows, Snapshot
from monitor.domain.saved import Saved, nest, part
from monitor.domain.settings import Settings
from monitor.events.tracker import Tracker
from monitor.window.builder import RowBuilder


class Engine:
    def __init__(self, meters: Sequence[Meter], settings: Settings, saved: Saved | None = None) -> None:
        self._builder = RowBuilder(meters, settings)
        self._detector = Detector(meters, settings)
        self._tracker = Tracker(part(saved, "events"))
        self._time: int | None = None
        self._rows = 0
        self._bands = np.full((3, len(meters)), np.nan)

    def step(self, inputs: Iterable[Input]) -> Results:
        closed = list(self._builder.step(inputs))
        rows = Rows(
            np.concatenate([each.rows.time for each in closed]),
            np.concatenate([each.rows.values for each in closed]),
        )
        judged = self._detector.judge(rows)
        reports = [report for each in closed for report in each.reports] + judged.reports
        alarm = np.full(len(rows.time), self._tracker.alarm)
        changes: list[Event] = []
        for report in sorted(reports, key=_report_time):
            if event := self._tracker.apply(report):
                changes.append(event)
                alarm[rows.time >= report.time] = self._tracker.alarm
        if len(rows.time):
            self._time, self._rows = int(rows.time[-1]), self._rows + len(rows.time)
            self._bands = np.stack([judged.estimate[-1], judged.lower[-1], judged.upper[-1]])
        return Results(rows, judged.estimate, judged.lower, judged.upper, judged.score, alarm, tuple(changes))

    def save(self) -> Saved:
        return nest("events", self._tracker.save())

    def snapshot(self) -> Snapshot:
        estimate, lower, upper = self._bands
        return Snapshot(
            time=self._time,
            rows=self._rows,
            learned=self._detector.learned,
            measured=self._builder.latest,
            estimate=estimate,
            lower=lower,
            upper=upper,
            groups=self._detector.views(),
            events=self._tracker.open,
            rejected=dict(self._builder.rejected),
        )


def _report_time(report: Report) -> int:
    return report.time
