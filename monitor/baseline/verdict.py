"""Whether a case is a meter's fault or a change in the water, and of what size."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.cases import Case
from monitor.baseline.diagnosis import Diagnosis, Evidence, diagnose
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.scan import examine
from monitor.baseline.summaries import inlet_of, meter_fault, water_change
from monitor.domain.arrays import Floats
from monitor.domain.findings import Finding, Kind

CERTAIN = (
    Kind.FROZEN,
    Kind.REVERSED,
    Kind.SWAPPED,
    Kind.OUT_OF_RANGE,
)  # no change in the water looks like these
_MATERIAL = 0.5  # standard deviations of extra flow that make a leak
_SLIGHT = 0.1  # of a flow
_FURTHEST_BACK = 16  # times the evidence's length, that a drift's line is followed to its onset


@dataclass(frozen=True, slots=True)
class Verdict:
    finding: Finding
    shift: dict[int, float] | None = None  # by meter, in SI, if the water may truly have changed by that
    leak: tuple[int, float] | None = None
    frozen_at: float | None = None


def judge_case(case: Case, baseline: Baseline, recent: Quarantine, step: int) -> Verdict | None:
    """None while the first meter gives no readings."""
    meters, lead, rows, start = case.meters, case.meters[0], recent.since(case.onset), case.start
    evidence = _evidence(case, baseline, recent)
    if evidence is None:
        return None
    diagnosis = diagnose(evidence, recent.run[rows, lead][-1] >= baseline.longest_run[lead])
    if baseline.design.layout.least_error[lead] and diagnosis.kind is not Kind.FROZEN:
        diagnosis = Diagnosis(Kind.INCONSISTENT, diagnosis.error)  # a status has no zero or range to be wrong
    if diagnosis.kind is Kind.DRIFT:
        back = max(diagnosis.onset, -_FURTHEST_BACK * len(evidence.position))
        start = min(start, int(recent.time[rows.start] + back * step))
    finding = meter_fault(baseline, meters, diagnosis, evidence, start)
    if diagnosis.kind is Kind.FROZEN:
        return Verdict(finding, frozen_at=float(recent.raw[rows, lead][int(evidence.position[-1])]))
    if len(meters) == 1 and baseline.cross_checked[lead] and _like_a_leak(baseline, lead, diagnosis):
        summary = f"{finding.summary} A leak close to it would look the same."
        return Verdict(
            replace(finding, summary=summary), {lead: diagnosis.error / baseline.meters[lead].shown_per_si}
        )
    if diagnosis.kind in CERTAIN or (len(meters) == 1 and baseline.cross_checked[lead]):
        return Verdict(finding)

    # Meters that feel the same water would explain part of the change away, so it is measured without them.
    felt = baseline.routine.linked[meters].any(axis=0) & ~baseline.design.layout.storage & (len(meters) > 1)
    moved = meters + np.flatnonzero(felt & recent.present(case.onset, recent.aside)).tolist()
    shift = dict(zip(moved, excess(baseline, recent, moved, case.onset).tolist(), strict=True))
    own = {meter: shift[meter] for meter in meters}
    sd = np.median(evidence.sd, axis=0) / [baseline.meters[meter].shown_per_si for meter in meters]
    inlet = inlet_of(baseline, own)
    if inlet is not None and abs(own[inlet]) > _MATERIAL * sd[meters.index(inlet)]:
        return Verdict(water_change(baseline, own, start, leak=True), shift, (inlet, own[inlet]))
    steady = diagnosis.kind is not Kind.INCONSISTENT
    if steady and (len(meters) > 1 or baseline.design.inflows[lead]):
        finding = water_change(baseline, own, start, leak=False)
    return Verdict(finding, shift)


def errors_without(
    baseline: Baseline, recent: Quarantine, meters: list[int], first: int
) -> tuple[Floats, Floats]:
    """What these meters read beyond the word of all the others since row `first`, and its spread."""
    aside = recent.aside.copy()
    aside[:, meters] = True
    found = examine(baseline, recent, aside, first)
    return (recent.readings(recent.since(first)) - found.expected)[:, meters], found.sd[:, meters]


def excess(baseline: Baseline, recent: Quarantine, meters: list[int], first: int) -> Floats:
    """The typical one of those errors, for each meter."""
    columns = (column[np.isfinite(column)] for column in errors_without(baseline, recent, meters, first)[0].T)
    return np.array(
        [np.clip(seen, *np.quantile(seen, [0.1, 0.9])).mean() if len(seen) else 0.0 for seen in columns]
    )


def _like_a_leak(baseline: Baseline, meter: int, diagnosis: Diagnosis) -> bool:
    """A leak changes how parallel inlets share the flow, and one near an inlet costs little pressure."""
    error = diagnosis.error / baseline.meters[meter].shown_per_si / (baseline.design.centre[meter] or np.inf)
    plausible = abs(error) < _SLIGHT or (error > 0 and not baseline.routine.balanced[meter])
    return bool(baseline.design.inflows[meter] and diagnosis.kind is Kind.BIAS and plausible)


def _evidence(case: Case, baseline: Baseline, recent: Quarantine) -> Evidence | None:
    """Rows after the last sign of the fault may be healthy, and would blur the diagnosis."""
    rows, meters = recent.since(case.onset), case.meters
    errors, sd = errors_without(baseline, recent, meters, case.onset)
    seen = np.flatnonzero(np.isfinite(errors[: max(case.last_loud + 1 - recent.first - rows.start, 0), 0]))
    if not len(seen):
        return None
    per_si = np.array([baseline.meters[meter].shown_per_si for meter in meters])
    actual = recent.readings(rows)[seen][:, meters] * per_si
    expected, low, high = (
        actual - errors[seen] * per_si,
        baseline.low[meters] * per_si,
        baseline.high[meters] * per_si,
    )
    return Evidence(
        seen.astype(float), np.nan_to_num(actual), np.nan_to_num(expected), sd[seen] * per_si, low, high
    )
