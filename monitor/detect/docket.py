"""A group's open cases: which new sign is a new cause, when a diagnosis changes, and when a case ends."""

from dataclasses import replace

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.blame import Sign, blame, strongest_sign
from monitor.detect.cases import Case, Shift, gauge
from monitor.detect.horizons import LEVEL, SINGLE
from monitor.detect.pace import Pace
from monitor.detect.recent import Recent
from monitor.detect.relations import View
from monitor.detect.scan import Scan, examine, scan
from monitor.detect.verdict import judge_case, out_of_turn, shifted
from monitor.domain.arrays import Floats
from monitor.domain.findings import Finding, Kind, Report

ENDED = 0.35  # of a shift's peak
TOLERANCE = 0.6
GROWTH = 1.0
WEAK = 2.0
STEADY = 3.0


class Docket:
    def __init__(self, name: str, recent: Recent, pace: Pace) -> None:
        self._name, self._recent, self._pace = name, recent, pace
        self.cases: list[Case] = []
        self.reports: list[Report] = []
        self.absorbed = np.zeros(
            recent.raw.shape[1]
        )  # shifts that became the new normal, for history to follow

    @property
    def aside(self) -> list[Case]:
        return [case for case in self.cases if case.shift is None]

    def total_shift(self) -> Floats:
        total = np.zeros(len(self.absorbed))
        for case in self.cases:
            if case.shift is not None:
                total[case.meters] += case.shift.amount
        return total

    def attend(self, baseline: Baseline, alarmed: bool) -> None:
        """Act on the latest row."""
        now = self._recent.end - 1
        for case in self.aside:
            if case.quiet >= self._pace.quiet:
                self._release(case)
        if alarmed:
            self._take_up(baseline)
        for case in list(self.cases):
            if now >= case.review_at and case in self.cases:
                self._review(case, baseline)
        for case in self.cases:
            if case.confirmed and case.finding is not None and _worth_telling(case.finding, case.told):
                case.told = case.finding
                self.reports.append(Report(self._recent.now, case.cause, case.finding))

    def _take_up(self, baseline: Baseline) -> None:
        recent, now = self._recent, self._recent.end - 1
        found = scan(baseline, recent, recent.trusted)
        if found.worst[-1] < 1:
            return
        sign = strongest_sign(found, recent, now)
        onset = max(sign.onset, recent.first)
        meters = blame(baseline, recent, recent.trusted, found, onset, now)
        if self._adjusts_shift(baseline, sign, meters, onset):
            return
        for case in self.aside:
            if onset <= case.raised + self._pace.quiet:  # the same cause, showing in more meters
                case.meters += meters
                case.quiet, case.last_loud = 0.0, now
                case.confirmed |= now > case.raised
                gauge(case, baseline, recent, self._pace)
                return
        self._open(baseline, found, sign, meters, onset)

    def _open(self, baseline: Baseline, found: Scan, sign: Sign, meters: list[int], onset: int) -> None:
        recent, now = self._recent, self._recent.end - 1
        start = int(recent.time[onset - recent.first])
        reference = found.traces.at(max(onset - 1 - found.first, 0)).level * (
            onset > found.first + self._pace.quiet
        )
        case = Case(
            f"{self._name} {now}", meters, sign, onset, now, start, reference, review_at=now, last_loud=now
        )
        case.confirmed = not self._pace.confirms or sign.test != SINGLE or sign.rule is not None
        if sign.rule is not None:
            column = baseline.design.switches.column[baseline.rules.switch[sign.rule]]
            case.turned = (int(column), bool(baseline.rules.turns_on[sign.rule]))
            case.finding = out_of_turn(baseline, sign.rule, recent.raw[now - recent.first, sign.meter], start)
        self.cases.append(case)

    def _review(self, case: Case, baseline: Baseline) -> None:
        recent, pace, now = self._recent, self._pace, self._recent.end - 1
        age = now - case.raised
        case.review_at = now + int(np.clip(age, 1, pace.refit))
        if case.shift is not None:
            self._follow_shift(case, baseline, now - pace.refit + 1)
            return
        if age and case.raised >= recent.first:
            self._blame_again(case, baseline)
        gauge(case, baseline, recent, pace)
        if case.quiet >= pace.quiet / 2 and case.finding is not None:
            return  # it may have ended, and healthy rows would blur the diagnosis
        verdict = judge_case(baseline, recent, case.meters, case.onset, case.start, pace.step)
        if verdict is None:
            return
        vague = verdict.finding.kind is Kind.INCONSISTENT
        if case.finding is None or not (vague and case.sign.rule is not None):
            case.finding, case.start = verdict.finding, verdict.finding.start
        if verdict.shift is not None and age >= pace.refit and case.confirmed:
            self._settle(case, baseline, verdict.shift)

    def _blame_again(self, case: Case, baseline: Baseline) -> None:
        recent = self._recent
        values = recent.restore(recent.trusted.copy(), case.onset, case.meters)
        meters = blame(
            baseline,
            recent,
            values,
            scan(baseline, recent, values),
            max(case.onset, recent.first),
            case.raised,
        )
        others = {meter for other in self.aside if other is not case for meter in other.meters}
        if meters and not others.intersection(meters):
            case.meters, recent.trusted[:] = meters, values

    def _settle(self, case: Case, baseline: Baseline, amount: Floats) -> None:
        recent, first = self._recent, case.meters[0]
        found = examine(baseline, recent, recent.trusted, case.onset)
        values = recent.restore(recent.trusted.copy(), case.onset, case.meters)[recent.since(case.onset)]
        left = ((values - found.expected)[:, case.meters] - amount) / found.sd[:, case.meters]
        if (
            np.sqrt(np.mean(np.nan_to_num(left) ** 2, axis=0)).max() > STEADY
            and baseline.cross_checked[first]
        ):
            return
        tolerance = (
            TOLERANCE * baseline.calibration.limit[LEVEL, View.VIRTUAL, first] * np.median(found.sd[:, first])
        )
        case.shift = Shift(amount, abs(float(amount[0])), float(tolerance), recent.end)
        recent.restore(recent.trusted, case.onset, case.meters)
        recent.add_shift(case.onset, case.meters, amount)

    def _adjusts_shift(self, baseline: Baseline, sign: Sign, meters: list[int], onset: int) -> bool:
        """A shift that eases, ends or creeps on is the same cause. One that suddenly grows is a second."""
        recent = self._recent
        shifts = [case for case in self.cases if case.shift is not None and meters[0] in case.meters]
        if not shifts:
            return False
        change = self._excess(baseline, meters, onset)[0]
        amounts = np.array([case.shift.amount[case.meters.index(meters[0])] for case in shifts if case.shift])
        sudden = baseline.calibration.horizons.spans[sign.test] <= self._pace.recent // 3
        if sudden and (change * amounts.sum() > 0 or abs(change) > 2 * abs(amounts.sum())):
            return False
        case = shifts[int(np.argmin(np.abs(amounts + change))) if sudden else -1]
        if case.shift is not None:
            added = [meter for meter in meters if meter not in case.meters]
            case.meters += added
            case.shift.amount = np.append(case.shift.amount, np.zeros(len(added)))
        recent.restore(recent.trusted, onset, meters)
        self._follow_shift(case, baseline, onset)
        return True

    def _excess(self, baseline: Baseline, meters: list[int], first: int) -> Floats:
        """What these meters have read beyond the expected since row `first`, on average."""
        recent = self._recent
        values = recent.trusted.copy()
        values[:, meters] = np.nan
        excess = (recent.raw - recent.shift)[recent.since(first)] - examine(
            baseline, recent, values, first
        ).expected
        excess = excess[:, meters]
        mean: Floats = np.nansum(excess, axis=0) / np.maximum(np.isfinite(excess).sum(axis=0), 1)
        return mean

    def _follow_shift(self, case: Case, baseline: Baseline, first: int) -> None:
        shift, now = case.shift, self._recent.end
        if shift is None or case.finding is None:
            return
        later = self.cases[self.cases.index(case) + 1 :]
        if first + self._pace.refit > now - 1 and now - 1 >= case.review_at - self._pace.refit:
            pass
        claimed = {meter for other in [*later, *self.aside] for meter in other.meters}
        periodic = first == now - self._pace.refit
        change = self._excess(baseline, case.meters, first)
        if periodic:
            change *= [meter not in claimed for meter in case.meters]
        before = shift.amount[0]
        shift.amount = shift.amount + change
        self._recent.add_shift(first, case.meters, change)
        shift.peak = max(shift.peak, abs(shift.amount[0]))
        tolerance = shift.tolerance * np.sqrt(1 + GROWTH * (now - shift.since) / self._pace.recent)
        if shift.amount[0] * np.sign(before) < max(ENDED * shift.peak, tolerance):
            self._end_shift(case, shift)
        else:
            case.finding = shifted(baseline, case.meters, shift.amount, case.finding)

    def _end_shift(self, case: Case, shift: Shift) -> None:
        """What is left of it becomes the new normal."""
        self._recent.add_shift(0, case.meters, -shift.amount)
        self.absorbed[case.meters] += shift.amount
        self._close(case)

    def _release(self, case: Case) -> None:
        self._recent.restore(
            self._recent.trusted,
            case.onset if case.peak < WEAK and case.confirmed else case.last_loud + 1,
            case.meters,
        )
        self._close(case)

    def _close(self, case: Case) -> None:
        self.cases.remove(case)
        if case.told is not None:
            self.reports.append(Report(self._recent.now, case.cause, None))


def _worth_telling(finding: Finding, told: Finding | None) -> bool:
    """Sizes wobble. An operator needs to hear only of a real change."""
    if told is None or (finding.kind, finding.meters) != (told.kind, told.meters):
        return True
    sized = (
        finding.kind in (Kind.BIAS, Kind.DRIFT, Kind.LEAK)
        and finding.size is not None
        and told.size is not None
    )
    return sized and abs((finding.size or 0.0) - (told.size or 0.0)) > 0.15 * abs(told.size or 0.0)
