"""A case's evidence becomes a finding, in words that an operator can act on."""

from dataclasses import dataclass

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.diagnosis import Diagnosis, Evidence, diagnose
from monitor.detect.recent import Recent
from monitor.detect.scan import examine
from monitor.domain.arrays import Floats
from monitor.domain.findings import Finding, Kind
from monitor.domain.wording import amount, name_some

_FROZEN_ROWS = 4
_ADVICE = {
    Kind.BIAS: "reads {error} too {side}. Check its zero and its calibration.",
    Kind.DRIFT: "is drifting, and now reads {error} too {side}. Check it for fouling, and recalibrate it.",
    Kind.SCALE: "reads {gain} times what it should. Check its range and unit in the PLC.",
    Kind.REVERSED: "reads with the wrong sign. Check its wiring and its direction of flow.",
    Kind.FROZEN: "is stuck at {value}, though it should be moving. Check the sensor and its link.",
    Kind.OUT_OF_RANGE: "reads {value}, far outside all that it has read before. Check the sensor and its loop.",
    Kind.INCONSISTENT: "reads {value}, where {expected} was expected. Check the meter, and recent work near it.",
}


@dataclass(frozen=True, slots=True)
class Verdict:
    finding: Finding
    certain: bool  # no change in the water looks like this
    shift: dict[int, float] | None  # by meter, in SI, if the water may truly have changed by that
    frozen_at: float | None = None


def judge_case(
    baseline: Baseline, recent: Recent, meters: list[int], onset: int, start: int, step: int
) -> Verdict | None:
    """None while the meters give no readings. `start` is the onset's time."""
    found = examine(baseline, recent, recent.trusted, onset)
    rows = recent.since(onset)
    seen = np.flatnonzero(np.isfinite(recent.raw[rows, meters[0]] + found.expected[:, meters[0]]))
    if not len(seen):
        return None
    per_si = np.array([baseline.meters[meter].shown_per_si for meter in meters])
    expected = found.expected[seen][:, meters]
    actual = recent.raw[rows][seen][:, meters] - recent.shift[rows][seen][:, meters]
    evidence = Evidence(
        seen.astype(float),
        np.where(np.isnan(actual), expected, actual) * per_si,
        expected * per_si,
        found.sd[seen][:, meters] * per_si,
        baseline.low[meters] * per_si,
        baseline.high[meters] * per_si,
    )
    diagnosis = diagnose(
        evidence, _stuck(evidence, recent.run[rows, meters[0]][-1] >= baseline.longest_run[meters[0]])
    )
    if baseline.design.layout.least_error[meters[0]] and diagnosis.kind is not Kind.FROZEN:
        diagnosis = Diagnosis(Kind.INCONSISTENT, diagnosis.error)  # a status has no zero or range to be wrong
    if diagnosis.kind is Kind.DRIFT:
        start = min(start, int(recent.time[rows.start] + max(diagnosis.onset, -16 * len(seen)) * step))
    finding = _meter_fault(baseline, meters, diagnosis, evidence, start)
    certain = diagnosis.kind in (Kind.FROZEN, Kind.REVERSED, Kind.SWAPPED, Kind.OUT_OF_RANGE)
    if certain or (len(meters) == 1 and baseline.cross_checked[meters[0]]):
        return Verdict(
            finding, certain, None, float(actual[-1, 0]) if diagnosis.kind is Kind.FROZEN else None
        )
    # Meters that feel the same water would explain part of the change away, so it is measured without them.
    layout = baseline.design.layout
    felt = (
        baseline.routine.linked[meters].any(axis=0)
        & ~layout.storage
        & np.isfinite(recent.trusted[rows]).any(axis=0)
    )
    moved = meters + np.flatnonzero(felt & (len(meters) > 1)).tolist()
    amounts = excess(baseline, recent, moved, onset)
    material = np.abs(amounts[: len(meters)] * per_si) > 0.5 * np.median(evidence.sd, axis=0)
    finding = shifted(
        baseline, meters, amounts[: len(meters)] * (material | ~baseline.design.inflows[meters]), finding
    )
    return Verdict(finding, False, dict(zip(moved, amounts.tolist(), strict=True)))


def excess(baseline: Baseline, recent: Recent, meters: list[int], first: int) -> Floats:
    """What these meters have typically read beyond the others' word since row `first`."""
    values = recent.trusted.copy()
    values[:, meters] = np.nan
    errors = (recent.raw - recent.shift)[recent.since(first)] - examine(
        baseline, recent, values, first
    ).expected
    columns = (column[np.isfinite(column)] for column in errors[:, meters].T)
    return np.array(
        [np.clip(seen, *np.quantile(seen, [0.1, 0.9])).mean() if len(seen) else 0.0 for seen in columns]
    )


def shifted(baseline: Baseline, meters: list[int], shift: Floats, finding: Finding) -> Finding:
    """The finding for a change that the other meters do not contradict."""
    tags = [baseline.meters[meter].tag for meter in meters]
    extra = shift * np.sign(baseline.design.centre[meters]) * baseline.design.inflows[meters]
    if extra.max() > 0:
        inlet = baseline.meters[meters[int(np.argmax(extra))]]
        size = float(extra.max()) * 1000
        district = inlet.group or f"the district behind {inlet.tag}"
        summary = f"About {amount(size, 'L/s')} more than usual is flowing into {district}."
        if len(meters) > 1:
            summary += (
                f" {name_some([tag for tag in tags if tag != inlet.tag])} moved too. Look for a leak there."
            )
        else:
            summary += f" No other meter can tell a leak from {inlet.tag} reading high: check it, then look for a leak."
        order = (inlet.tag, *(tag for tag in tags if tag != inlet.tag))
        return Finding(
            Kind.LEAK, finding.start, summary, order, (inlet.group,) if inlet.group else (), size, "L/s"
        )
    first = baseline.meters[meters[0]]
    size = float(shift[0] * first.shown_per_si)
    moved = f"{first.tag} is {amount(abs(size), first.shown_unit)} {'above' if size > 0 else 'below'} its usual value"
    if len(meters) > 1:
        summary = (
            f"{moved}, and {name_some(tags[1:])} changed with it. Check for a change in how the plant runs."
        )
        return Finding(Kind.INCONSISTENT, finding.start, summary, tuple(tags), (), size, first.shown_unit)
    if finding.kind is Kind.INCONSISTENT or baseline.design.inflows[meters[0]]:
        summary = f"{moved}. No other meter checks it closely, so this may be the meter or the water."
        return Finding(Kind.INCONSISTENT, finding.start, summary, tuple(tags), (), size, first.shown_unit)
    return finding


def out_of_turn(baseline: Baseline, rule: int, reading: float, start: int) -> Finding:
    rules = baseline.rules
    switch = baseline.meters[baseline.design.switches.column[rules.switch[rule]]]
    trigger = baseline.meters[rules.trigger[rule]]
    now, low, high = (
        amount(value * trigger.shown_per_si, trigger.shown_unit)
        for value in (reading, rules.low[rule], rules.high[rule])
    )
    summary = (
        f"{switch.tag} went {'on' if rules.turns_on[rule] else 'off'} with {trigger.tag} at {now}; it has always done so"
        f" between {low} and {high}. Check who or what switched it, and what the controller reads for {trigger.tag}."
    )
    return Finding(Kind.INCONSISTENT, start, summary, (trigger.tag, switch.tag))


def _stuck(evidence: Evidence, too_long: bool) -> bool:
    actual, expected = evidence.actual[:, 0], evidence.expected[:, 0]
    unchanged = len(actual) >= _FROZEN_ROWS and np.ptp(actual[len(actual) // 4 :]) == 0
    should_move = np.ptp(expected) > 4 * np.median(evidence.sd[:, 0])
    wrong = np.mean(((actual - expected) / evidence.sd[:, 0])[len(actual) // 4 :] ** 2) > 4
    return bool(too_long or (unchanged and should_move and wrong))


def _meter_fault(
    baseline: Baseline, meters: list[int], diagnosis: Diagnosis, evidence: Evidence, start: int
) -> Finding:
    tags, first = tuple(baseline.meters[meter].tag for meter in meters), baseline.meters[meters[0]]
    unit = first.shown_unit
    if diagnosis.kind is Kind.SWAPPED:
        summary = (
            f"{tags[0]} and {tags[1]} each read what the other should. Check their wiring and addresses."
        )
    else:
        summary = f"{first.tag} " + _ADVICE[diagnosis.kind].format(
            error=amount(abs(diagnosis.error), unit),
            side="high" if diagnosis.error > 0 else "low",
            gain=amount(diagnosis.gain, ""),
            value=amount(evidence.actual[-1, 0], unit),
            expected=amount(evidence.expected[-1, 0], unit),
        )
    return Finding(diagnosis.kind, start, summary, tags, (), diagnosis.error, unit)
