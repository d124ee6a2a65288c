"""Joins the late meters to the model. While there are any, every judge's reports pass through here."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from monitor.domain.findings import Finding, Report
from monitor.domain.meters import HEADS, Meter
from monitor.domain.results import Rows
from monitor.domain.saved import Saved, nest, part
from monitor.domain.settings import Settings
from monitor.domain.times import DAY
from monitor.engine.detector import Detector
from monitor.engine.hindsight import Hindsight
from monitor.engine.late import LateAnalyses
from monitor.engine.modelled import Modelled
from monitor.engine.revisions import Revisions
from monitor.window.builder import RowBuilder

_LONGEST_WAIT = 8 * DAY  # a weekly upload's


class Joining:
    def __init__(
        self, meters: Sequence[Meter], settings: Settings, window: RowBuilder, live: Modelled, saved: Saved
    ) -> None:
        self._meters, self._window, self._live = meters, window, live
        self.hindsight = Hindsight(meters, settings, live, saved)
        self._revisions = Revisions(part(saved, "revisions"))
        self._revisions.reached = self.hindsight.reached
        self._revisions.awaited = saved.get("awaited", True)
        self._latest: int = saved.get("latest", self.hindsight.reached)  # the last live row's time
        self._column = {meter.tag: at for at, meter in enumerate(meters)}
        self._gauges = {meter.tag for meter in meters if meter.element and meter.quantity in HEADS}
        self._live.elsewhere = self._revisions.seconds

    @staticmethod
    def first_state(detector: Detector, modelled: Modelled, reached: int) -> Saved:
        """Hindsight begins with all that the live judge knows."""
        return deepcopy(detector.save() | nest("network", modelled.save())) | {"reached": reached}

    def inherit(self, findings: Mapping[str, Finding], detectors: Iterable[Detector], now: int) -> None:
        shared, unclaimed = self.hindsight.detector.standing, dict(findings)
        for detector in detectors:
            for cause in [cause for cause in unclaimed if cause in detector.standing]:
                report = detector.with_effect(Report(now, cause, unclaimed.pop(cause)))
                self._revisions.inherit(self._as_seen(report, live=True), report if cause in shared else None)

    def save(self) -> Saved:
        own = {"latest": self._latest, "awaited": self._revisions.awaited}
        return own | self.hindsight.save() | nest("revisions", self._revisions.save())

    @property
    def standing(self) -> list[str]:
        return self._revisions.told

    @property
    def needless(self) -> bool:
        return not self._window.arrivals.late.any() and not self.hindsight.behind and self._revisions.idle

    def take_live(self, rows: Rows, reports: Iterable[Report]) -> list[Report]:
        if len(rows.time):
            if rows.time[0] <= self._latest:
                self.hindsight.rewind(int(rows.time[0]))
            self._latest = int(rows.time[-1])
            self.hindsight.add(np.arange(len(self._meters)), rows)
        return self._take_firsts(reports, live=True)

    def heeds(self, report: Report) -> bool:
        """Loggers alone cannot tell one's fault from a burst beside it, so that is left to the model."""
        at_a_gauge = report.finding and not self._gauges.isdisjoint(report.finding.meters[:1])
        return not at_a_gauge or report.time <= self.hindsight.reached or self._revisions.holds(report.cause)

    def revise(
        self, late: LateAnalyses, reports: Iterable[Report], firsts: set[str], now: int, flushed: bool
    ) -> list[Report]:
        """`reports` come from the late meters' own judges. `firsts` is all that they and the live hold."""
        hindsight, revisions = self.hindsight, self._revisions
        complete, revisions.awaited = late.complete_until(now)
        until = min(max(complete, now - _LONGEST_WAIT), self._window.live_until)
        for report in hindsight.judge(now if flushed else until, flushed):
            revisions.take_second(report)
        revisions.reached, revisions.awaited = hindsight.reached, revisions.awaited and not flushed
        for report in revisions.lost(hindsight.detector.standing, True, now):
            revisions.take_second(report)
        told = self._take_firsts(reports, live=False)
        told += self._take_firsts(revisions.lost(firsts, False, now), live=False)
        if not hindsight.behind:
            revised, accepted = revisions.review(now)
            told += revised
            for cause in accepted:
                self._accept_second(cause)
        self._live.elsewhere = revisions.seconds
        return told

    def accept(self, event: str, detectors: Sequence[Detector], now: int) -> list[Report]:
        reports = []
        for opinion in self._revisions.accept(event, now):
            if opinion.second:
                self._accept_second(opinion.cause)
                for each in detectors:  # the flows alone may show it too faintly to have been told
                    for cause, tag in each.leads.items():
                        if tag in opinion.finding.meters[:1] and cause not in each.standing:
                            each.accept(cause, now)
            else:
                reports += [report for each in detectors for report in each.accept(opinion.cause, now)]
        return self._take_firsts(reports, live=True)

    def _accept_second(self, cause: str) -> None:
        for report in self.hindsight.detector.accept(cause, self.hindsight.reached):
            self._revisions.take_second(report)

    def _take_firsts(self, reports: Iterable[Report], live: bool) -> list[Report]:
        return [
            told for report in reports for told in self._revisions.take_first(self._as_seen(report, live))
        ]

    def _as_seen(self, report: Report, live: bool) -> Report:
        """A first opinion rests on the meters that it names and has read. Those of one quantity are kept."""
        if not (report.effect and report.finding):
            return report
        named = (self._column[tag] for tag in report.finding.meters if tag in report.effect)
        read = [self._meters[at] for at in named if not (live and self._window.arrivals.late[at])]
        alike = (meter.tag for meter in read if meter.quantity is read[0].quantity)
        return replace(report, effect={tag: report.effect[tag] for tag in alike})
