"""A group's open cases: which new sign is a new cause, when a diagnosis changes, and when a case ends."""

import numpy as np

from monitor.detect import shifts
from monitor.detect.baseline import Baseline
from monitor.detect.blame import Sign, blame, companions, departures, strongest_sign
from monitor.detect.cases import Case
from monitor.detect.horizons import SCATTER, SINGLE
from monitor.detect.pace import Pace
from monitor.detect.probe import gauge
from monitor.detect.recent import Recent
from monitor.detect.scan import Scan, scan
from monitor.detect.verdict import excess, judge_case, out_of_turn, shifted
from monitor.domain.arrays import Bools, Floats
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.times import DAY

RELAPSE = 3.0
GROSS = 1.5
FOLLOW = 2.0
PARDON = 1.2
PARDONED = (Kind.INCONSISTENT, Kind.LEAK, Kind.BIAS, Kind.DRIFT, Kind.SCALE)
PROBATION = 7 * DAY
SECOND = 3.0


class Docket:
    def __init__(self, name: str, recent: Recent, pace: Pace) -> None:
        self._name, self._recent, self._pace = name, recent, pace
        self.cases: list[Case] = []
        self.reports: list[Report] = []
        self.last_trouble = np.full(
            (2, recent.raw.shape[1]), -(2**40)
        )  # each meter's first and last such row
        self.absorbed = np.zeros(recent.raw.shape[1])  # the new normal, for history to follow

    @property
    def aside(self) -> list[Case]:
        return [case for case in self.cases if case.shift is None]

    def unlearnable(self) -> Bools:
        meters = [meter for case in self.aside if not case.new_normal for meter in case.meters]
        return np.isin(np.arange(len(self.absorbed)), meters)

    def learnable(self) -> Floats:
        """The recent rows as the baseline may learn them."""
        values = np.where(self._recent.pardoned, self._recent.raw - self._recent.shift, self._recent.trusted)
        for case in self.aside:
            if case.new_normal:
                self._recent.restore(values, case.onset, case.meters)
        return values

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
            if case.quiet >= case.needed_quiet:
                self._release(case)
        if alarmed:
            self._take_up(baseline)
        for case in reversed(list(self.cases)):
            if now >= case.review_at and case in self.cases:
                case.review_at = now + int(np.clip(now - case.raised, 1, self._pace.refit))
                if case.shift is None:
                    self._review(case, baseline)
                else:
                    self._follow(case, baseline)
        for case in self.cases:
            if (
                case.confirmed
                and not case.aftermath
                and case.finding
                and _worth_telling(case.finding, case.told)
            ):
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
        for case in self.aside:
            # Trouble that is not yet understood may be showing in more meters. A diagnosed fault stands alone.
            vague = case.finding is None or case.finding.kind is Kind.INCONSISTENT
            felt = (
                case.kind is Kind.LEAK
                and baseline.routine.linked[meters[0], case.meters].any()
                and found.worst[-1] < GROSS
            )
            if onset <= case.raised + self._pace.quiet or (vague and len(case.meters) > 1) or felt:
                case.meters += [meter for meter in meters if meter not in case.meters]
                case.quiet, case.last_loud = 0.0, now
                case.confirmed |= now > case.raised
                gauge(case, baseline, recent)
                return
        self._open(baseline, found, sign, meters, onset)

    def _open(self, baseline: Baseline, found: Scan, sign: Sign, meters: list[int], onset: int) -> None:
        recent, pace, now = self._recent, self._pace, self._recent.end - 1
        # Trouble that comes back soon is intermittent, and must stay away for longer to be over.
        began, ended = self.last_trouble[:, meters].max(axis=1).tolist()
        relapse = now - ended < min(RELAPSE * (ended - began + pace.quiet), pace.recent)
        case = Case(
            cause=f"{self._name} {now}",
            meters=meters,
            test=sign.test,
            onset=onset,
            raised=now,
            start=int(recent.time[onset - recent.first]),
            reference=found.traces.at(max(onset - 1 - found.first, 0)).level,
            troubled_since=began if relapse else onset,
            patience=max(pace.quiet, 3 * (now - ended) // 2 if relapse else 0),
            review_at=now,
            last_loud=now,
            confirmed=not pace.confirms or sign.test != SINGLE or sign.rule is not None,
            out_of_turn=sign.rule is not None,
        )
        if sign.rule is not None:
            column = baseline.design.switches.column[baseline.rules.switch[sign.rule]]
            case.turned = (int(column), bool(baseline.rules.turns_on[sign.rule]))
            case.finding = out_of_turn(
                baseline, sign.rule, recent.raw[now - recent.first, sign.meter], case.start
            )
        self.cases.append(case)

    def _review(self, case: Case, baseline: Baseline) -> None:
        recent, pace = self._recent, self._pace
        age = recent.end - 1 - case.raised
        if case.raised >= recent.first:
            self._blame_again(case, baseline, afresh=age > 0)
        gauge(case, baseline, recent)
        if case.quiet >= pace.quiet / 2 and case.finding is not None:
            return  # it may have ended, and healthy rows would blur the diagnosis
        verdict = judge_case(baseline, recent, case.meters, case.onset, case.start, pace.step)
        if verdict is None:
            return
        # The rows after a fault's end fit no diagnosis, but do not undo one.
        diagnosed = (
            case.finding is not None
            and case.finding.kind not in (Kind.INCONSISTENT, Kind.LEAK)
            and age > 2 * pace.quiet
        )
        if not (verdict.finding.kind is Kind.INCONSISTENT and (case.out_of_turn or diagnosed)):
            case.finding, case.start = verdict.finding, verdict.finding.start
        case.frozen_at = verdict.frozen_at
        unexplained = verdict.shift is not None and verdict.finding.kind is not Kind.LEAK
        case.new_normal = unexplained and (recent.end - case.troubled_since) * pace.step >= PROBATION
        case.leak = None
        if verdict.finding.kind is Kind.LEAK and verdict.shift is not None and age >= 3:
            inlet = [baseline.meters[meter].tag for meter in case.meters].index(verdict.finding.meters[0])
            case.leak = (case.meters[inlet], verdict.shift[case.meters[inlet]])
        if not verdict.certain and not case.told and self._drained_by_leak(case, baseline):
            case.aftermath = True
            return
        earlier = None if verdict.certain or case.told else self._shift_behind(case, baseline)
        case.aftermath = earlier is not None
        if earlier is not None and age >= pace.quiet:
            self._merge(case, earlier, baseline)
        elif verdict.shift is not None and age * pace.step >= DAY and case.confirmed:
            shifts.settle(case, verdict.shift, baseline, recent)

    def _blame_again(self, case: Case, baseline: Baseline, afresh: bool) -> None:
        recent, onset = self._recent, max(case.onset, self._recent.first)
        if afresh:
            values = recent.restore(recent.trusted.copy(), onset, case.meters)
            meters = blame(baseline, recent, values, scan(baseline, recent, values), onset, case.raised)
            others = {meter for other in self.aside if other is not case for meter in other.meters}
            if meters and not others.intersection(meters):
                case.meters, recent.trusted[:] = meters, values
        case.meters += companions(baseline, recent, case.meters, onset)
        recent.trusted[recent.since(onset), case.meters] = np.nan

    def _drained_by_leak(self, case: Case, baseline: Baseline) -> bool:
        """A tank that slowly leaves its ways, while the district that it feeds is known to leak."""
        lead = case.meters[0]
        gradual = case.test not in (SINGLE, SCATTER)
        inlets = [
            other.leak[0]
            for other in self.cases
            if other.leak and other is not case and (gradual or case.onset - other.onset < self._pace.recent)
        ]
        fed = np.abs(baseline.routine.likeness[lead, inlets]) > 0.25
        return bool(baseline.design.layout.storage[lead] and fed.any())

    def _shift_behind(self, case: Case, baseline: Baseline) -> Case | None:
        """A shift that eases, ends or creeps on is the same cause. One that suddenly grows has a second."""
        recent, lead = self._recent, case.meters[0]
        earlier = [(other, other.shift) for other in self.cases if other.shift and lead in other.meters]
        if not earlier:
            return None
        amounts = np.array([shift.amount[other.meters.index(lead)] for other, shift in earlier])
        change = excess(baseline, recent, list(dict.fromkeys([lead, *earlier[-1][0].meters])), case.onset)[0]
        if change * amounts.sum() < 0:
            fits = abs(change) < 2 * abs(amounts.sum())
            return earlier[int(np.argmin(np.abs(amounts + change)))][0] if fits else None
        sudden = baseline.calibration.horizons.spans[case.test] <= self._pace.recent // 3
        moved = abs(departures(baseline, recent, case.meters, case.onset)[lead]) > SECOND
        return None if sudden and moved else earlier[-1][0]

    def _merge(self, case: Case, into: Case, baseline: Baseline) -> None:
        recent = self._recent
        recent.restore(recent.trusted, case.onset, case.meters)
        self.cases.remove(case)
        # Its onset is only roughly known, so the later rows speak for it.
        shifts.add(into, self._excess(into, baseline, (case.onset + recent.end) // 2), case.onset, recent)
        self._revise(into, baseline)

    def _follow(self, case: Case, baseline: Baseline) -> None:
        """The baseline rolls on beneath a shift, so small changes are left to it. The rest are the latest shift's."""
        first = self._recent.end - self._pace.refit
        busy = {meter for other in self.aside for meter in other.meters}
        own = [meter not in busy and shifts.latest_with(self.cases, meter) is case for meter in case.meters]
        change = self._excess(case, baseline, first) * own
        if case.shift is not None and abs(change[0]) > FOLLOW * case.shift.wander:
            shifts.add(case, change, first, self._recent)
        self._revise(case, baseline)

    def _excess(self, case: Case, baseline: Baseline, first: int) -> Floats:
        """Every shift is measured against the same meters, so that two never pull against each other."""
        moved = dict.fromkeys(meter for other in [case, *self.cases] if other.shift for meter in other.meters)
        return excess(baseline, self._recent, list(moved), first)[: len(case.meters)]

    def _revise(self, case: Case, baseline: Baseline) -> None:
        if case.shift is None or case.finding is None:
            return
        if shifts.is_over(case.shift, self._recent, self._pace):
            self._close(case)
            self.absorbed += shifts.dissolve(case, self.cases, self._recent)
            return
        named = [
            place
            for place, meter in enumerate(case.meters)
            if baseline.meters[meter].tag in case.finding.meters
        ]
        finding = shifted(
            baseline, [case.meters[place] for place in named], case.shift.amount[named], case.finding
        )
        # The size on record is the largest that it reached, not what was left as the repair took hold.
        if finding.kind is case.kind and abs(finding.size or 0) > abs(case.finding.size or 0):
            case.finding = finding

    def _release(self, case: Case) -> None:
        self._recent.restore(self._recent.trusted, case.last_loud + 1, case.meters)
        if case.confirmed and case.strength[:1].max(initial=0) < PARDON and case.kind in PARDONED:
            # What was faint and went by itself was most likely noise. Learning it keeps the next time quiet.
            self._recent.pardoned[self._recent.since(case.onset), case.meters] = True
        if case.told is not None:
            self.last_trouble[:, case.meters[0]] = case.troubled_since, case.last_loud
        self._close(case)

    def _close(self, case: Case) -> None:
        self.cases.remove(case)
        if case.told is not None:
            self.reports.append(Report(self._recent.now, case.cause, None))


def _worth_telling(finding: Finding, told: Finding | None) -> bool:
    """Sizes wobble. An operator needs to hear only of a real change."""
    if told is None or (finding.kind, finding.meters) != (told.kind, told.meters):
        return True
    if finding.size is None or told.size is None or finding.kind not in (Kind.BIAS, Kind.DRIFT, Kind.LEAK):
        return False
    return abs(finding.size - told.size) > 0.15 * abs(told.size)
