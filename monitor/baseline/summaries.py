"""Findings, in words that an operator can act on."""

from dataclasses import replace

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.diagnosis import Diagnosis, Evidence
from monitor.domain.findings import Finding, Kind
from monitor.domain.meters import Quantity
from monitor.domain.wording import amount, name_some

_ADVICE = {
    Kind.BIAS: "reads {error} too {side}. Check its zero and its calibration.",
    Kind.DRIFT: "is drifting, and now reads {error} too {side}. Check it for fouling, and recalibrate it.",
    Kind.SCALE: "reads {gain} times what it should. Check its range and unit in the PLC.",
    Kind.REVERSED: "reads with the wrong sign. Check its wiring and its direction of flow.",
    Kind.SWAPPED: "and {other} each read what the other should. Check their wiring and addresses.",
    Kind.FROZEN: "is stuck at {value}, though it should be moving. Check the sensor and its link.",
    Kind.OUT_OF_RANGE: "read {value}, far outside its range so far. Check the sensor and its loop.",
    Kind.INCONSISTENT: "read {value} where {expected} was expected.{others} Check {what}.",
}


def meter_fault(
    baseline: Baseline, meters: list[int], diagnosis: Diagnosis, evidence: Evidence, start: int
) -> Finding:
    tags, unit = tuple(baseline.meters[meter].tag for meter in meters), baseline.meters[meters[0]].shown_unit
    worst = int(np.argmax(np.abs(evidence.actual - evidence.expected)[:, 0] / evidence.sd[:, 0]))
    advice = _ADVICE[diagnosis.kind].format(
        error=amount(abs(diagnosis.error), unit),
        side="high" if diagnosis.error > 0 else "low",
        others=f" {name_some(tags[1:])} changed too." if len(tags) > 1 else "",
        what="how the plant is being run" if len(tags) > 1 else "the meter, and recent work near it",
        gain=amount(diagnosis.gain, ""),
        other=tags[1] if len(tags) > 1 else "",
        value=amount(evidence.actual[-1 if diagnosis.kind is Kind.FROZEN else worst, 0], unit),
        expected=amount(evidence.expected[worst, 0], unit),
    )
    if diagnosis.kind in (Kind.BIAS, Kind.DRIFT, Kind.SCALE) and not baseline.cross_checked[meters[0]]:
        advice += " No other meter checks it closely, so the water may truly have changed."
    return Finding(diagnosis.kind, start, f"{tags[0]} {advice}", tags, (), diagnosis.error, unit)


def water_change(baseline: Baseline, amounts: dict[int, float], start: int, leak: bool) -> Finding:
    """A change that the other meters do not contradict. `amounts` are by meter, in SI."""
    if leak and (inlet := inlet_of(baseline, amounts)) is not None:
        return _leak(baseline, amounts, inlet, start)
    meter, *others = (baseline.meters[meter] for meter in amounts)
    size = next(iter(amounts.values())) * meter.shown_per_si
    side, tags = "above" if size > 0 else "below", [other.tag for other in others]
    summary = f"{meter.tag} is {amount(abs(size), meter.shown_unit)} {side} its usual value"
    if others:
        summary += f", and {name_some(tags)} changed with it. Check how the plant is being run."
    else:
        summary += ". No other meter checks it closely, so this may be the meter or the water."
    return Finding(
        Kind.INCONSISTENT,
        start,
        summary,
        (meter.tag, *tags),
        (),
        size,
        meter.shown_unit,
    )


def inlet_of(baseline: Baseline, amounts: dict[int, float]) -> int | None:
    """Extra water passes every meter on its way, so the smallest that carries it all is the nearest."""
    centre, inflows = baseline.design.centre, baseline.design.inflows
    extra = {meter: size * np.sign(centre[meter]) for meter, size in amounts.items() if inflows[meter]}
    most = max(extra.values(), default=0.0)
    carrying = [meter for meter, size in extra.items() if size > max(0.8 * most, 0.0)]
    return min(carrying, key=lambda meter: abs(centre[meter]), default=None)


def out_of_turn(baseline: Baseline, rule: int, reading: float, start: int) -> Finding:
    rules = baseline.rules
    switch = baseline.meters[baseline.design.switches.column[rules.switch[rule]]]
    trigger = baseline.meters[rules.trigger[rule]]
    now, low, high = (
        amount(value * trigger.shown_per_si, trigger.shown_unit)
        for value in (reading, rules.low[rule], rules.high[rule])
    )
    summary = (
        f"{switch.tag} went {'on' if rules.turns_on[rule] else 'off'} with {trigger.tag} at {now};"
        f" it has always done so between {low} and {high}."
        f" Check who or what switched it, and what the controller reads for {trigger.tag}."
    )
    return Finding(Kind.INCONSISTENT, start, summary, (trigger.tag, switch.tag))


def _leak(baseline: Baseline, amounts: dict[int, float], inlet: int, start: int) -> Finding:
    meter, size = baseline.meters[inlet], abs(amounts[inlet]) * 1000
    if meter.quantity is Quantity.OTHER:
        finding = water_change(baseline, {inlet: amounts[inlet], **amounts}, start, leak=False)
        return replace(finding, summary=f"{finding.summary} If it is a flow, this may be a leak.")
    others = [baseline.meters[other].tag for other in amounts if other != inlet]
    district = meter.group or "its district"
    summary = f"About {amount(size, 'L/s')} more than usual is flowing through {meter.tag} into {district}. "
    if others:
        summary += f"{name_some(others)} moved too. Look for a leak there."
    else:
        summary += (
            f"No other meter can tell a leak from {meter.tag} reading high: check it, then look for a leak."
        )
    return Finding(
        Kind.LEAK, start, summary, (meter.tag, *others), (meter.group,) if meter.group else (), size, "L/s"
    )
