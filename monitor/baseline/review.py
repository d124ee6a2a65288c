"""A case is looked at again as its evidence grows: who is to blame, for what, and whether it will last."""

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.blame import blame, companions
from monitor.baseline.cases import Case
from monitor.baseline.horizons import SCATTER, SINGLE
from monitor.baseline.pace import Pace
from monitor.baseline.probe import gauge
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.scan import scan
from monitor.baseline.verdict import Verdict, judge_case
from monitor.domain.findings import Kind
from monitor.domain.times import DAY

_PROBATION = 7 * DAY  # after which a change that no fault and no leak explains is learned
_FED = 0.25  # the likeness of a tank's filling to an inflow that draws on it


def review(
    case: Case, others: list[Case], baseline: Baseline, recent: Quarantine, pace: Pace
) -> Verdict | None:
    age = recent.end - 1 - case.raised
    if case.raised >= recent.first:
        _blame_again(case, others, baseline, recent)
    gauge(case, baseline, recent)
    if case.quiet >= pace.quiet / 2 and case.finding is not None:
        return None  # it may have ended
    verdict = judge_case(case, baseline, recent, pace.step)
    if verdict is None:
        return None
    # A diagnosis that has stood for a while, or a broken rule, says more than "inconsistent".
    better = case.out_of_turn or (case.kind not in (Kind.INCONSISTENT, Kind.LEAK) and age > 2 * pace.quiet)
    if not (better and verdict.finding.kind is Kind.INCONSISTENT and verdict.leak is None):
        case.finding, case.start = verdict.finding, verdict.finding.start
    case.frozen_at, case.leak = verdict.frozen_at, verdict.leak if age > 2 else None
    unexplained = verdict.shift is not None and verdict.leak is None
    case.new_normal = unexplained and (recent.end - case.troubled_since) * pace.step >= _PROBATION
    return verdict


def drained_by_leak(case: Case, others: list[Case], baseline: Baseline, pace: Pace) -> bool:
    """A tank that leaves its ways slowly, or soon after the district that it feeds began to leak."""
    lead, gradual = case.meters[0], case.test not in (SINGLE, SCATTER)
    inlets = [
        other.leak[0]
        for other in others
        if other.leak and (gradual or case.onset - other.onset < pace.recent)
    ]
    return bool(
        baseline.design.layout.storage[lead]
        and (np.abs(baseline.routine.likeness[lead, inlets]) > _FED).any()
    )


def _blame_again(case: Case, others: list[Case], baseline: Baseline, recent: Quarantine) -> None:
    onset = max(case.onset, recent.first)
    if recent.end - 1 > case.raised:
        aside = recent.trusting(onset, case.meters)
        meters = blame(baseline, recent, aside, scan(baseline, recent, aside), onset, case.raised)
        if meters and not any(other.shift is None and set(other.meters) & set(meters) for other in others):
            case.meters, recent.aside = meters, aside
    case.meters += companions(baseline, recent, case.meters, onset)
    recent.set_aside(onset, case.meters)
