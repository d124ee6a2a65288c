"""Watches one group of meters, row by row. Rows are worked in stretches, but no result depends on a later row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.detect import cases
from monitor.detect.baseline import Baseline, Fit
from monitor.detect.calibration import Calibration
from monitor.detect.docket import Docket
from monitor.detect.horizons import SINGLE, Trace
from monitor.detect.pace import Pace
from monitor.detect.recent import Recent
from monitor.detect.repair import noise_for, repair
from monitor.detect.scan import Scan, scan
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import GroupView
from monitor.window.rolling import RollingMatrix

_SHOWN_EIGENVALUES = 8
_FIRST_STRETCH = 8
_LEAST_READINGS = 24


@dataclass(frozen=True, slots=True)
class Watched:
    expected: Floats
    sd: Floats
    score: Floats
    reports: list[Report]


class Group:
    def __init__(self, name: str, meters: Sequence[Meter], history: RollingMatrix, pace: Pace) -> None:
        rows = int(history.number.max(initial=-1)) + 1
        self.name, self._meters, self._history, self._pace = name, meters, history, pace
        self._recent = Recent(len(meters), pace.recent + pace.refit, rows)
        self._docket = Docket(name, self._recent, pace)
        self._learned_from = max(len(history), min(pace.window, _LEAST_READINGS) // 2)
        self._calibrated_at = self._fitted_at = self._learned_at = rows
        self._baseline: Baseline | None = None
        self._trace: Trace | None = None
        self._stretch = _FIRST_STRETCH
        self._last_time: int | None = None
        self._score = np.nan
        self._wander = np.zeros(len(meters))
        self._learn()

    def watch(self, time: Ints, local: Ints, values: Floats) -> Watched:
        out = Watched(
            np.full(values.shape, np.nan), np.full(values.shape, np.nan), np.full(len(time), np.nan), []
        )
        usable = np.flatnonzero(np.isfinite(values).any(axis=1))
        gaps = np.diff(time[usable], prepend=0 if self._last_time is None else self._last_time)
        follows = (gaps > 0) & (gaps < 1.5 * self._pace.step)
        done = 0
        while done < len(usable):
            first = self._recent.end
            room = min(
                [self._fitted_at + self._pace.refit - 1, *(case.review_at for case in self._docket.cases)]
            )
            part = slice(done, done + min(room + 1 - first, self._stretch))
            rows = usable[part]
            self._recent.append(
                time[rows], local[rows], follows[part], values[rows], self._docket.total_shift()
            )
            if self._baseline is not None:
                self._examine(self._baseline, first, rows, out)
            done += self._recent.end - first
            if self._recent.end >= self._fitted_at + self._pace.refit:
                self._roll()
        if len(usable):
            self._last_time, self._score = int(time[usable[-1]]), float(out.score[usable[-1]])
        out.reports.extend(self._docket.reports)
        self._docket.reports.clear()
        return out

    def view(self) -> GroupView | None:
        if self._baseline is None:
            return None
        found, meter_of = self._baseline.weak_directions
        basis = found.weakest().basis
        weights = np.bincount(meter_of, (basis**2).mean(axis=1), len(self._meters)).astype(float)
        tags = tuple(meter.tag for meter in self._meters)
        return GroupView(self.name, tags, found.eigenvalues[:_SHOWN_EIGENVALUES], weights, self._score)

    def _examine(self, baseline: Baseline, first: int, rows: Ints, out: Watched) -> None:
        """Take the new rows up to the first that needs a decision, and drop the rest for now."""
        recent, aside = self._recent, self._docket.aside
        for case in aside:
            recent.trusted[recent.since(first), case.meters] = np.nan
        found = scan(baseline, recent, recent.trusted, first, self._trace)
        probes = [cases.probe(case, baseline, recent, first, self._pace) for case in aside]
        stops = [probe.attention for probe in probes if probe.attention is not None]
        stops += np.flatnonzero(found.worst >= 1)[:1].tolist()
        count = min(stops, default=len(rows) - 1) + 1
        recent.end, rows = first + count, rows[:count]
        self._trace = found.traces.at(count - 1)
        self._write(baseline, found, slice(count), rows, out)
        out.score[rows] = np.max([found.worst[:count], *(probe.score[:count] for probe in probes)], axis=0)
        if len(aside) < len(self._docket.cases):
            out.score[rows] = np.maximum(out.score[rows], 1.0)
        for case, probe in zip(aside, probes, strict=True):
            cases.absorb(case, probe, baseline, count)
            case.confirmed |= bool(probe.tests[count - 1, SINGLE] >= cases.CLEAR)

        self._stretch = _FIRST_STRETCH if stops else min(4 * self._stretch, self._pace.refit)
        if stops or any(recent.end > case.review_at for case in self._docket.cases):
            self._docket.attend(baseline, bool(found.worst[count - 1] >= 1))
            self._baseline = baseline = self._absorb(baseline)
            found = scan(baseline, recent, recent.trusted)
            self._trace = found.traces.at(-1)
            self._write(baseline, found, slice(-1, None), rows[-1:], out)

    def _write(self, baseline: Baseline, found: Scan, part: slice, rows: Ints, out: Watched) -> None:
        out.expected[rows] = found.residuals.expected[part] + self._docket.total_shift()
        out.sd[rows] = found.residuals.sd[part] * np.where(baseline.design.layout.least_error > 0, 1.0, baseline.calibration.coverage)

    def _absorb(self, baseline: Baseline) -> Baseline:
        absorbed = self._docket.absorbed
        if not absorbed.any():
            return baseline
        self._history = replace(self._history, values=(self._history.values + absorbed).astype(np.float32))
        absorbed[:] = 0.0
        return Fit(self._history, self._meters, self._pace, self._wander).baseline(baseline.calibration)

    def _roll(self) -> None:
        """Rows that are old enough to be trusted join the rolling matrix."""
        recent, baseline = self._recent, self._baseline
        self._fitted_at = recent.end
        count = recent.end - recent.first - self._pace.recent
        if count > 0:
            values, local, follows = recent.trusted[:count], recent.local[:count], recent.follows[:count]
            real = np.isfinite(values)
            if baseline is not None and not real.all():
                values = self._filled(baseline, values, local, follows)
            self._history = self._history.extended(
                recent.first, local, follows, values, real, self._pace.window
            )
            recent.forget_before(recent.first + count)
        if count > 0 and recent.end >= self._learned_at + self._pace.relearn:
            self._learn()
            if self._baseline is not None:
                self._trace = scan(self._baseline, recent, recent.trusted).traces.at(-1)

    def _filled(self, baseline: Baseline, values: Floats, local: Ints, follows: Bools) -> Floats:
        design = baseline.design
        rows = design.rows(values, follows, design.profile.at(local))
        noise = noise_for(self._recent.first + np.arange(len(values)), len(self._meters))
        drawn = baseline.relations.draw(rows, design.states(rows, baseline.relations), noise)
        return np.where(design.ready & np.isnan(values), drawn * design.scale + design.centre, values)

    def _learn(self) -> None:
        history, now = self._history, self._recent.end
        if len(history) < self._learned_from // 2:
            return
        was_ready = (
            np.zeros(len(self._meters), bool) if self._baseline is None else self._baseline.design.ready
        )
        enough = history.real.sum(axis=0) >= min(
            self._learned_from // 2, max(_LEAST_READINGS, 8 * len(self._meters))
        )
        long_enough = len(history) - np.argmax(history.real, axis=0) >= self._learned_from // 2
        ready = was_ready | (enough & long_enough)
        if not ready.any():
            return
        newly_ready = bool((ready & ~was_ready).any())
        if newly_ready:
            self._history = history = repair(history, ready, self._meters, self._pace)
        self._learned_at = now
        if self._baseline is None or newly_ready or now >= self._calibrated_at + self._pace.recalibrate:
            fit = Fit(history, self._meters, self._pace, np.zeros(len(self._meters)))
            held_out = fit.held_out()
            # A meter that is set aside or silent has too little to show. Its old figures stand.
            kept = was_ready & (history.real.sum(axis=0) < _LEAST_READINGS)
            kept[[meter for case in self._docket.aside for meter in case.meters]] = True
            self._wander = np.where(kept, self._wander, fit.wander(held_out))
            if self._wander.any():
                fit = Fit(history, self._meters, self._pace, self._wander)
                held_out = fit.held_out()
            calibration, self._calibrated_at = fit.calibration(held_out), now
            if self._baseline is not None:
                calibration = calibration.keeping(self._baseline.calibration, kept)
        else:
            fit, calibration = Fit(history, self._meters, self._pace, self._wander), self._baseline.calibration
        self._baseline = fit.baseline(calibration)
