"""A cause as a finding, in words that an operator can act on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.diagnosis.causes.cause import Cause, Origin
from monitor.diagnosis.courses.shapes import ADDITIVE, CERTAIN, FIXED, Series
from monitor.diagnosis.devices import at_a_device
from monitor.diagnosis.source import Booked
from monitor.diagnosis.tuning import FAINT, LIKELY, WOBBLE
from monitor.domain.averages import mean_or_zero
from monitor.domain.findings import Area, Finding, Kind, Resolution, Severity
from monitor.domain.meters import HEADS, Meter, Quantity
from monitor.domain.times import format_local
from monitor.domain.wording import amount, name_some, transferred

_LITRES = 1000
_ADVICE = {
    Kind.BIAS: "reads {size} too {side}. Check its zero and its calibration.",
    Kind.DRIFT: "is drifting, and read {size} too {side} at {when}. Clean and recalibrate it.",
    Kind.SCALE: "reads {gain} times what it should. Check its range and unit in the PLC.",
    Kind.REVERSED: "reads with the wrong sign. Check its wiring and its direction of flow.",
    Kind.SWAPPED: "and {other} each read what the other should. Check their wiring and addresses.",
    Kind.FROZEN: "is stuck at {exact} since {since}, when it should move. Check the sensor and its link.",
    Kind.OUT_OF_RANGE: "has read {exact} since {since}, far out of its range. Check the sensor and loop.",
    Kind.INCONSISTENT: "read {value} at {when}, where {expected} was expected.",
}
_NOTHING = 0.02  # of the pressure that is expected
_NO_PRESSURE = "reads no pressure. Check the logger and its cock, and whether its main has been shut off."


def describe(
    cause: Cause, series: Series, checked: bool, meters: Sequence[Meter], zone: str, modelled: bool
) -> Finding:
    """`series` has its latest shape's rows. Unless its lead is `checked`, the water may be the cause."""
    direction, named = cause.direction, [meters[meter] for meter in cause.direction.meters]
    if direction.place:
        finding = _at_a_place(cause, series)
    elif direction.origin is Origin.LEAK:
        finding = _at_an_inlet(cause, series, named)
    elif cause.shape.kind is Kind.TRANSFER:
        finding = _of_a_transfer(cause, series, named)
    elif (
        cause.breach
        and cause.shape.kind not in CERTAIN
        and (cause.shape.kind is Kind.INCONSISTENT or not checked)
    ):
        finding = Finding(Kind.INCONSISTENT, cause.onset, cause.breach, confidence=0.5)
    elif direction.origin is Origin.METER:
        finding = _of_a_meter(cause, series, checked, named, zone)
    else:
        finding = _unexplained(cause, series, named, zone)
        if modelled:
            slips = "If they never fitted the model, check their units, signs, elements and heights."
            finding = replace(finding, kind=Kind.MODEL_MISMATCH, summary=f"{finding.summary} {slips}")
    if direction.rivals and finding.kind not in CERTAIN:
        rivals = " or ".join(direction.rivals)
        what = "An error in the meter" if direction.origin is Origin.METER else "It"
        summary = f"{finding.summary} {what} cannot yet be told apart from {rivals}."
        finding = replace(finding, summary=summary)
    location = direction.location
    return replace(
        finding,
        start=min(cause.onset, cause.inherited or cause.onset),
        # What has barely passed its threshold is as likely to be noise.
        confidence=round((finding.confidence or 0.0) * min(1 - 0.5 / max(cause.peak, 1.0) ** 2, 0.99), 3),
        size=finding.size and float(f"{finding.size:.6g}"),
        meters=tuple(meter.tag for meter in named),
        elements=location.elements or finding.elements or tuple(filter(None, [named[0].element])),
        district=location.district or named[0].group,
        area=location.area,
    )


def is_news(finding: Finding, told: Finding | None) -> bool:
    """Sizes and odds wobble. An operator needs to hear only of a real change."""

    def gist(each: Finding) -> object:
        return each.kind, each.severity, each.meters[:1], each.elements[:1]

    if told is None or gist(finding) != gist(told):
        return True
    sized = (
        finding.kind in (*ADDITIVE, Kind.LEAK, Kind.TRANSFER, Kind.VALVE, Kind.PUMP)
        and finding.size
        and told.size
    )
    grown = abs((finding.size or 0) / (told.size or 1) - 1) if sized else 0
    return max(grown, abs((finding.confidence or 0) - (told.confidence or 0))) > WOBBLE


def last_word(finding: Finding, end: int, outcome: Resolution) -> Finding:
    """A diagnosis stands as its cause clears, but one that is withdrawn leaves no meter or road accused."""
    if outcome is Resolution.WITHDRAWN and finding.kind in (*ADDITIVE, Kind.SCALE):
        summary = f"{finding.meters[0]} seemed to read wrongly, but later readings did not bear that out."
        return replace(finding, kind=Kind.INCONSISTENT, summary=summary, confidence=0.0)
    if outcome is Resolution.WITHDRAWN and finding.kind is Kind.LEAK and finding.area.nodes:
        summary = f"Water seemed to be leaking near node {finding.area.nodes[0]}, but later readings"
        summary += " did not bear that out."
        return replace(finding, kind=Kind.INCONSISTENT, summary=summary, confidence=0.0)
    return replace(finding, end=end if outcome is Resolution.ENDED else None)


def _of_a_meter(cause: Cause, series: Series, checked: bool, named: Sequence[Meter], zone: str) -> Finding:
    shape, meter, per_si = cause.shape, named[0], named[0].shown_per_si
    kind, unit, certain = shape.kind, meter.shown_unit, shape.kind in CERTAIN
    confidence = shape.share * (max(cause.direction.share, shape.share) if certain else cause.direction.share)
    checked = checked and (not cause.is_faint(int(series.time[-1])) or cause.breach == "")
    if not certain and (not checked or cause.direction.share < LIKELY or cause.direction.may_be_the_water):
        kind = Kind.INCONSISTENT
    error = np.nan_to_num(series.error[:, 0])
    row = int(np.argmax(np.abs(error))) if shape.kind not in (*ADDITIVE, *FIXED) else -1
    if shape.kind in ADDITIVE and kind is Kind.INCONSISTENT:  # the reading that it quotes is a typical one
        apart = np.abs(series.error[:, 0] - shape.level(series.time)[-1, 0])
        row = int(np.argmin(np.nan_to_num(apart, nan=np.inf)))
    size = (shape.level(series.time)[-1, 0] if kind in ADDITIVE else error[row]) * per_si
    expected = series.expected[row, 0] * per_si
    drained = kind is Kind.SCALE and meter.quantity is Quantity.PRESSURE and abs(shape.factor) < _NOTHING
    summary = f"{meter.tag} " + (_NO_PRESSURE if drained else _ADVICE[kind]).format(
        size=amount(abs(size), unit),
        side="high" if size > 0 else "low",
        gain=amount(shape.factor, ""),
        other=named[-1].tag,
        exact=f"{series.actual[-1, 0] * per_si:.10g} {unit}".strip(),
        value=f"{series.actual[row, 0] * per_si:.7g} {unit}".strip(),
        expected=f"{expected:.4g} {unit}".strip() if np.isfinite(expected) else "another value",
        when=format_local(int(series.time[row]), zone),
        since=format_local(cause.onset if kind not in FIXED else shape.since, zone),
    )
    if kind is Kind.INCONSISTENT:
        unchecked = " No other meter shows it to be wrong, so this may be the meter or the water."
        advice = " Check the meter, and recent work near it." * (not cause.direction.may_be_the_water)
        summary += advice if checked else unchecked
        confidence = cause.direction.share / 2
    severity = Severity.WARNING if checked or certain else Severity.INFO
    known = float(size) if np.isfinite(series.error[row, 0]) else None
    return Finding(
        kind, cause.onset, summary, size=known, unit=unit, severity=severity, confidence=confidence
    )


def _of_a_transfer(cause: Cause, series: Series, named: Sequence[Meter]) -> Finding:
    size = _LITRES * float(mean_or_zero(cause.shape.errors(series))[0])
    summary = transferred(size, *(meter.into or meter.tag for meter in (named[-1], named[0])))
    return Finding(Kind.TRANSFER, cause.onset, summary, size=size, unit="L/s", confidence=0.8)


def _unexplained(cause: Cause, series: Series, named: Sequence[Meter], zone: str) -> Finding:
    change, meter = cause.shape.level(series.time)[-1], named[0]
    size, others = float(change[0] * meter.shown_per_si), [each.tag for each in named[1:]]
    fallen = sum(each.quantity in HEADS and moved < 0 for each, moved in zip(named, change, strict=True))
    summary = f"{meter.tag} is {amount(abs(size), meter.shown_unit)} {'above' if size > 0 else 'below'}"
    summary += f" its usual value since {format_local(cause.onset, zone)}"
    summary += f", and {name_some(others)} changed with it. " if others else ". "
    burst = size < 0 and fallen > max(len(named) / 2, 1)
    summary += (
        "Pressure has fallen at several loggers: look for a burst or a large draw,"
        " unless the plant was changed."
        if burst
        else "No one meter and no leak explains it. Check how the plant is being run."
    )
    severity = Severity.CRITICAL if burst and cause.shape.kind is not Kind.DRIFT else Severity.WARNING
    unit = meter.shown_unit
    return Finding(
        Kind.INCONSISTENT, cause.onset, summary, size=size, unit=unit, severity=severity, confidence=0.5
    )


def _at_an_inlet(cause: Cause, series: Series, named: Sequence[Meter]) -> Finding:
    inlet, size = named[0], abs(float(cause.shape.level(series.time)[-1, 0]))
    if inlet.quantity is Quantity.OTHER:
        size *= inlet.shown_per_si
        summary = f"{inlet.tag} is {amount(size, inlet.unit)} above its usual value."
        summary += " If it is a flow, this may be a leak."
        confidence = cause.direction.share / 2
        return Finding(
            Kind.INCONSISTENT, cause.onset, summary, size=size, unit=inlet.unit, confidence=confidence
        )
    summary = f"About {amount(size * _LITRES, 'L/s')} more than usual is flowing through "
    summary += name_some([each.tag for each in named[: cause.direction.inlets]])
    summary += f" into {inlet.group or 'its district'}. Look for a leak there."
    return replace(_leak(cause, summary, size), elements=(inlet.group,) if inlet.group else ())


def _at_a_place(cause: Cause, series: Series) -> Finding:
    direction, size = cause.direction, float(cause.shape.level(series.time)[-1, 0])
    area = direction.location.area
    if not direction.place.startswith("node "):
        return at_a_device(cause, size)
    if direction.origin is not Origin.LEAK:
        summary = f"About {amount(abs(size) * _LITRES, 'L/s')} less than before is drawn"
        summary += f" near {direction.place}: a repair, a shut connection or a customer's stop."
        confidence = direction.share / 2
        return Finding(Kind.INCONSISTENT, cause.onset, summary, severity=Severity.INFO, confidence=confidence)
    return _leak(cause, _leak_near(direction.place, abs(size), area), abs(size))


def of_the_ledger(leak: Booked, tags: Sequence[str]) -> Finding:
    location, growth = leak.location, leak.growth and leak.growth * _LITRES
    summary = _leak_near(leak.place, leak.size, location.area)
    summary += f" It is growing by about {amount(7 * growth, 'L/s')} a week." if growth else ""
    likely = leak.share >= LIKELY
    summary += "" if likely else f" It cannot be told apart from an error in {tags[0]}."
    return Finding(
        *(Kind.LEAK if likely else Kind.INCONSISTENT, leak.onset, summary, tuple(tags), location.elements),
        size=float(f"{leak.size * _LITRES:.3g}"),
        unit="L/s",
        confidence=round(min(leak.share, 0.95), 3),
        district=location.district,
        area=location.area,
        growth=growth,
    )


def _leak_near(place: str, size: float, area: Area) -> str:
    summary = f"A leak of about {amount(size * _LITRES, 'L/s')} near {place},"
    summary += " unless water is being drawn there that the model lacks."
    summary += f" It could be at any of {len(area.nodes):,} nodes." if len(area.nodes) > 1 else ""
    return summary + (f" Start with {name_some(area.pipes[:3])}." if area.pipes else " Start there.")


def _leak(cause: Cause, summary: str, size: float) -> Finding:
    share = cause.direction.share
    burst = share >= LIKELY and cause.peak >= FAINT and cause.shapes[0].kind is not Kind.DRIFT
    return Finding(
        *(Kind.LEAK if share >= LIKELY else Kind.INCONSISTENT, cause.onset, summary),
        size=size * _LITRES,
        unit="L/s",
        severity=Severity.CRITICAL if burst else Severity.WARNING,
        confidence=share,
    )
