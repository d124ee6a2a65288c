"""A group's open cases: which new sign is a new cause, and when a case ends."""

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.blame import Sign, blame, strongest_sign
from monitor.baseline.cases import Case
from monitor.baseline.horizons import SINGLE
from monitor.baseline.pace import Pace
from monitor.baseline.probe import gauge
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.review import drained_by_leak, review
from monitor.baseline.scan import Scan, scan
from monitor.baseline.shifts import Shifts
from monitor.baseline.summaries import out_of_turn
from monitor.baseline.verdict import CERTAIN, excess
from monitor.domain.arrays import Bools, Floats
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.times import DAY

_SETTLING = DAY  # for which a change must last to become a shift
_RELAPSE = 3.0  # times its length, within which trouble that returns is intermittent
_PARDON = 1.2  # the score up to which a case that ends by itself is learned from
_GROSS = 1.5  # the score from which a sign near a leak is a cause of its own
_NEVER = -(2**40)


class Docket:
    def __init__(self, name: str, recent: Quarantine, pace: Pace) -> None:
        self._name, self._recent, self._pace = name, recent, pace
        self.cases: list[Case] = []
        self.shifts = Shifts(self.cases, recent, pace)
        self.reports: list[Report] = []
        self.last_trouble = np.full((2, recent.raw.shape[1]), _NEVER)  # each meter's first and last row of it

    @property
    def aside(self) -> list[Case]:
        return [case for case in self.cases if case.shift is None]

    def unlearnable(self) -> Bools:
        unlearnable = np.zeros(self._recent.raw.shape[1], bool)
        unlearnable[[meter for case in self.aside if not case.new_normal for meter in case.meters]] = True
        return unlearnable

    def learnable(self, count: int) -> Floats:
        """The oldest of the recent rows, as the baseline may learn them."""
        recent = self._recent
        aside = recent.aside & ~recent.pardoned
        for case in self.aside:
            if case.new_normal:
                aside[recent.since(case.onset), case.meters] = False
        return recent.trusted(slice(count), aside)

    def attend(self, baseline: Baseline, alarmed: bool) -> None:
        """Act on the latest row."""
        now = self._recent.end - 1
        for case in self.aside:
            if case.quiet >= case.needed_quiet:
                self._release(case, baseline)
        if alarmed:
            self._take_up(baseline)
        for case in self.cases[::-1]:
            if now >= case.review_at:
                case.review_at = now + int(np.clip(now - case.raised, 1, self._pace.refit))
                (self._review if case.shift is None else self.shifts.follow)(case, baseline)
        for case in list(self.cases):
            if case.shift is not None and self.shifts.is_over(case.shift):
                self._close(case)
                self.shifts.dissolve(case.meters, case.shift.amount)
            elif case.confirmed and not case.aftermath and case.finding and _is_news(case.finding, case.told):
                case.told = case.finding
                self.reports.append(Report(self._recent.now, case.cause, case.finding))

    def accept(self, case: Case, baseline: Baseline) -> list[int]:
        """Make the case the normal. Gives the meters whose history no longer tells how they behave."""
        recent = self._recent
        if case.shift is None and case.kind in (Kind.BIAS, Kind.LEAK):
            amounts = excess(baseline, recent, case.meters, case.onset)
            recent.trust(case.onset, case.meters)
            recent.add_shift(case.onset, case.meters, amounts)
        elif case.shift is not None:
            amounts = case.shift.amount
        else:
            recent.aside[:, case.meters], recent.pardoned[:, case.meters] = True, False
            self._close(case)
            return case.meters
        self._close(case)
        self.shifts.dissolve(case.meters, amounts)
        return []

    def _take_up(self, baseline: Baseline) -> None:
        recent, now = self._recent, self._recent.end - 1
        found = scan(baseline, recent, recent.aside)
        if found.worst[-1] < 1:
            return
        sign = strongest_sign(found, recent, now)
        onset = max(sign.onset, recent.first)
        meters = blame(baseline, recent, recent.aside, found, onset, now)
        for case in self.aside:
            # Trouble that is not yet understood may spread to more meters. A diagnosed fault stands alone.
            spreading = case.kind is Kind.INCONSISTENT and len(case.meters) > 1
            near = case.kind is Kind.LEAK and baseline.routine.linked[meters[0], case.meters].any()
            if onset <= case.raised + self._pace.quiet or spreading or (near and found.worst[-1] < _GROSS):
                case.meters += [meter for meter in meters if meter not in case.meters]
                case.quiet, case.last_loud = 0.0, now
                case.confirmed |= now > case.raised
                gauge(case, baseline, recent)
                return
        self._open(baseline, found, sign, meters, onset)

    def _open(self, baseline: Baseline, found: Scan, sign: Sign, meters: list[int], onset: int) -> None:
        recent, pace, now = self._recent, self._pace, self._recent.end - 1
        # Trouble that comes back soon must stay away for longer to be over.
        began, ended = self.last_trouble[:, meters].max(axis=1).tolist()
        relapse = now - ended < min(_RELAPSE * (ended - began + pace.quiet), pace.recent)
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
        recent, pace, others = self._recent, self._pace, [other for other in self.cases if other is not case]
        verdict, age = review(case, others, baseline, recent, pace), recent.end - 1 - case.raised
        if verdict is None:
            return
        maybe_old = case.told is None and verdict.finding.kind not in CERTAIN
        earlier = self.shifts.behind(case, baseline) if maybe_old else None
        case.aftermath = earlier is not None or (maybe_old and drained_by_leak(case, others, baseline, pace))
        # A rise needs longer to show that it is not a second leak.
        if (
            earlier is not None
            and age >= (pace.recent // 8 if (verdict.finding.size or 0) > 0 else 0) + pace.quiet
        ):
            recent.trust(case.onset, case.meters)
            self.cases.remove(case)
            self.shifts.resize(earlier, case.onset, baseline)
        elif verdict.shift is not None and age * pace.step >= _SETTLING and case.told is not None:
            self.shifts.settle(case, verdict.shift, baseline)

    def _release(self, case: Case, baseline: Baseline) -> None:
        recent, lead = self._recent, case.meters[0]
        recent.trust(case.last_loud + 1, case.meters)
        # What was faint and went by itself was most likely noise, and a tag that leaves zero and comes back
        # for the second time is a standby pump in use. Learning either keeps the next time quiet.
        faint = case.strength[:1].max(initial=0) < _PARDON and case.kind not in CERTAIN
        again = case.onset - self.last_trouble[1, lead] < self._pace.window
        if case.confirmed and (faint or (again and baseline.low[lead] == baseline.high[lead] == 0)):
            recent.pardoned[recent.since(case.onset), case.meters] = True
        if case.told is not None:
            self.last_trouble[:, lead] = case.troubled_since, case.last_loud
        self._close(case)

    def _close(self, case: Case) -> None:
        self.cases.remove(case)
        if case.told is not None:
            self.reports.append(Report(self._recent.now, case.cause, None))


def _is_news(finding: Finding, told: Finding | None) -> bool:
    """Sizes wobble. An operator needs to hear only of a real change."""
    if told is None or (finding.kind, finding.meters) != (told.kind, told.meters):
        return True
    if finding.size is None or told.size is None or finding.kind not in (Kind.BIAS, Kind.DRIFT, Kind.LEAK):
        return False
    return abs(finding.size - told.size) > 0.15 * abs(told.size)
