"""Watches one group of meters. Rows are worked in stretches, but no result depends on a later row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.docket import Docket
from monitor.baseline.horizons import LEVEL, Trace
from monitor.baseline.layout import VIRTUAL
from monitor.baseline.pace import Pace
from monitor.baseline.probe import probe
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.scan import Scan, scan
from monitor.baseline.training_window import TrainingWindow
from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Kind, Report
from monitor.domain.meters import Meter
from monitor.domain.results import GroupView
from monitor.window.rolling import RollingMatrix

_SHOWN_EIGENVALUES = 8
_FIRST_STRETCH = 8
_SETTLED = 0.25  # standard deviations of a slow level


@dataclass(frozen=True, slots=True)
class Watched:
    expected: Floats
    sd: Floats
    score: Floats
    reports: list[Report]


class Group:
    def __init__(self, name: str, meters: Sequence[Meter], history: RollingMatrix, pace: Pace) -> None:
        self.name, self.meters, self.pace = name, meters, pace
        self.learner = TrainingWindow(meters, history, pace)
        self.recent = Quarantine(len(meters), pace.recent + pace.refit, history.end)
        self.docket = Docket(name, self.recent, pace)
        self.rolled_at = history.end
        self.trace: Trace | None = None
        self.score = np.nan
        self._stretch = _FIRST_STRETCH

    def learn(self) -> None:
        self.learner.learn(self.recent.end, self.docket.unlearnable(), self._settled())
        self.rescan()

    def stagger(self, turn: int) -> None:
        """So that a large site's groups do not all refit on one row."""
        self.rolled_at -= 5 * turn % self.pace.refit
        self.learner.learned_at -= 5 * turn % self.pace.refit
        self.learner.calibrated_at -= turn * self.pace.relearn() % self.pace.recalibrate()

    def rescan(self) -> Scan | None:
        """The running means start again, as the baseline or the readings that are trusted have changed."""
        if self.learner.baseline is None or self.recent.end == self.recent.first:
            return None
        found = scan(self.learner.baseline, self.recent, self.recent.aside)
        self.trace = found.traces.at(-1)
        if not self.docket.aside:
            self.recent.examined = None  # it is larger than the rows themselves
        return found

    def watch(self, time: Ints, local: Ints, values: Floats) -> Watched:
        out = Watched(
            np.full(values.shape, np.nan), np.full(values.shape, np.nan), np.full(len(time), np.nan), []
        )
        recent, usable = self.recent, np.flatnonzero(np.isfinite(values).any(axis=1))
        gaps = np.diff(time[usable], prepend=recent.now if recent.end > recent.first else 0)
        follows = (gaps > 0) & (gaps < 1.5 * self.pace.step)
        done = 0
        while done < len(usable):
            first = recent.end
            last = min(
                [self.rolled_at + self.pace.refit - 1, *(case.review_at for case in self.docket.cases)]
            )
            part = slice(done, done + min(last + 1 - first, self._stretch))
            rows = usable[part]
            recent.append(time[rows], local[rows], follows[part], values[rows], self.docket.shifts.total())
            if self.learner.baseline is not None:
                self._examine(self.learner.baseline, first, rows, out)
            done += recent.end - first
            if recent.end >= self.rolled_at + self.pace.refit:
                self._roll()
        if len(usable):
            self.score = float(out.score[usable[-1]])
        out.reports.extend(self._reports())
        return out

    def accept(self, cause: str) -> list[Report]:
        """Make an open case the normal. Where no amount describes it, its meters learn afresh."""
        for case in [case for case in self.docket.cases if case.cause == cause]:
            if self.learner.baseline is not None:
                self.learner.forget(self.docket.accept(case, self.learner.baseline))
                self._note_shifts()
                self.rescan()
        return self._reports()

    def view(self) -> GroupView | None:
        if self.learner.baseline is None:
            return None
        found, meter_of = self.learner.baseline.weak_directions
        shares = (found.basis**2).mean(axis=1)
        weights = np.bincount(meter_of, shares, len(self.meters)).astype(float)
        tags = tuple(meter.tag for meter in self.meters)
        return GroupView(
            self.name, tags, found.spectrum.eigenvalues[:_SHOWN_EIGENVALUES], weights, self.score
        )

    def _examine(self, baseline: Baseline, first: int, rows: Ints, out: Watched) -> None:
        """Take the new rows up to the first that needs a decision, and drop the rest for now."""
        recent, docket, aside = self.recent, self.docket, self.docket.aside
        for case in aside:
            recent.set_aside(first, case.meters)
        found = scan(baseline, recent, recent.aside, first, self.trace)
        probes = [probe(case, baseline, recent, found, self.pace) for case in aside]
        stops = [row for case, seen in zip(aside, probes, strict=True) for row in seen.first_decision(case)]
        stops += np.flatnonzero(found.worst >= 1)[:1].tolist()
        count = min(stops, default=len(rows) - 1) + 1
        recent.end, rows = first + count, rows[:count]
        self.trace = found.traces.at(count - 1)
        self._write(found, slice(count), rows, out)
        shifted = np.full(count, float(len(aside) < len(docket.cases)))
        out.score[rows] = np.max(
            [found.worst[:count], shifted, *(seen.score[:count] for seen in probes)], axis=0
        )
        for case, seen in zip(aside, probes, strict=True):
            seen.absorb(case, count)

        self._stretch = _FIRST_STRETCH if stops else min(4 * self._stretch, self.pace.refit)
        if stops or any(recent.end > case.review_at for case in docket.cases):
            docket.attend(baseline, bool(found.worst[count - 1] >= 1))
            self._note_shifts()
            if (again := self.rescan()) is not None:
                self._write(again, slice(-1, None), rows[-1:], out)

    def _reports(self) -> list[Report]:
        reports, self.docket.reports = self.docket.reports, []
        return reports

    def _note_shifts(self) -> None:
        shifts = self.docket.shifts
        self.learner.note_shifts(shifts.total(), shifts.absorbed, self.docket.unlearnable(), self.recent.end)
        shifts.absorbed[:] = 0.0

    def _write(self, found: Scan, part: slice, rows: Ints, out: Watched) -> None:
        if self.learner.baseline is not None:
            expected = found.residuals.expected[part] + self.docket.shifts.total(other_than=Kind.BIAS)
            out.expected[rows], out.sd[rows] = self.learner.baseline.shown(expected, found.residuals.sd[part])

    def _roll(self) -> None:
        """Rows that are old enough to be trusted go to the learner."""
        recent = self.recent
        self.rolled_at, count = recent.end, recent.end - recent.first - self.pace.recent
        if count > 0:
            self.learner.take(recent, self.docket.learnable(count))
            settled = self._settled() and not recent.pardoned[:count].any()  # those rows have news
            recent.forget_before(recent.first + count)
            if recent.end >= self.learner.learned_at + self.pace.relearn(settled):
                self.learn()

    def _settled(self) -> bool:
        """Whether the window is whole, no case is open, and each meter keeps to its estimate."""
        if self.docket.cases or self.trace is None or not self.learner.mature:
            return False
        return bool((np.abs(self.trace.means[LEVEL]) <= _SETTLED * self.trace.seen)[VIRTUAL].all())
