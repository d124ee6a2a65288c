"""Mistakes of unit, sign and elevation, which one row of readings shows against a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain import units
from monitor.domain.arrays import Floats
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.state import Estimator
from monitor.domain.wording import amount

_COMMANDS = (Quantity.STATUS, Quantity.SPEED, Quantity.SETTING)
_FLOW_UNITS = ("L/s", "m3/h", "ML/d", "gpm", "MGD", "m3/d", "L/min", "m3/s")
_OTHER_UNITS = {  # commonest first
    Quantity.PRESSURE: ("m", "bar", "psi", "kPa", "ft", "MPa", "mbar"),
    Quantity.HEAD: ("m", "ft"),
    Quantity.LEVEL: ("m", "ft", "cm", "mm", "bar"),
    Quantity.FLOW: _FLOW_UNITS,
    Quantity.DEMAND: _FLOW_UNITS,
}
_TOLERANCE = 2.0  # times the 95% margin: a model that is being set up is rarely calibrated
_LEAST = {Quantity.PRESSURE: PASCALS_PER_METRE, Quantity.HEAD: 1.0}  # a mistake worth naming, in SI


@dataclass(frozen=True, slots=True)
class Comparison:
    compared: int
    suspects: dict[int, str]  # by the meter's position
    failure: str | None = None


def compare(estimator: Estimator, meters: Sequence[Meter], readings: Floats, time: int) -> Comparison:
    """`readings` are in each meter's own unit, or NaN.

    A whole kind of meter is often wrong in the same way, and would outvote the model. So a reading informs
    the fit only once it has agreed with what came before: pump states, then tank levels, then the rest.
    """
    values = readings * np.array([meter.to_si for meter in meters])
    least = np.array([_LEAST.get(meter.quantity, 0.0) for meter in meters])
    believed, levels, gauges = (
        np.array([meter.quantity in kinds for meter in meters])
        for kinds in (_COMMANDS, (Quantity.LEVEL,), _OTHER_UNITS)
    )
    for joining in (levels, gauges, gauges, None):
        estimate = estimator.estimate(time, np.where(believed, values, np.nan), learn=False)
        if estimate.withdrawn:
            return Comparison(0, {}, estimate.withdrawn)
        expected = estimate.meters.expected
        room = np.maximum(_TOLERANCE * expected.margin, least)
        distance = np.abs(values - expected.estimate) / room
        if joining is not None:
            believed |= joining & (distance <= 1 / _TOLERANCE)
    elevations = dict(zip(estimator.layout.nodes, estimator.layout.elevation.tolist(), strict=True))
    suspects = {
        at: _explain(meters[at], values[at], expected.estimate[at], room[at], elevations)
        for at in np.flatnonzero(gauges & (distance > 1)).tolist()
    }
    return Comparison(int((gauges & np.isfinite(distance)).sum()), suspects)


def _explain(meter: Meter, value: float, expected: float, room: float, elevations: dict[str, float]) -> str:
    reads, should = (amount(number / meter.to_si, meter.unit) for number in (value, expected))
    elevation = elevations.get(meter.element, 0.0) if meter.elevation is None else meter.elevation
    misses = {cause: abs(mended - expected) for cause, mended in _mendings(meter, value, elevation)}
    causes = sorted((cause for cause in misses if misses[cause] <= room), key=misses.__getitem__)[:2]
    if not causes and meter.quantity is Quantity.PRESSURE:
        gap = (value - expected) / PASCALS_PER_METRE
        height = f"the elevation of {meter.element}" if meter.elevation is None else "its `elevation`"
        causes = [
            f"the meter is {amount(abs(gap), 'm')} {'below' if gap > 0 else 'above'} "
            f"{height}, {elevation:.1f} m"
        ]
    remedy = f"Perhaps {', or '.join(causes)}" if causes else "Check its element, its unit and the model"
    return f"reads {reads}, where the model expects {should}. {remedy}."


def _mendings(meter: Meter, value: float, elevation: float) -> Iterator[tuple[str, float]]:
    """Each usual mistake, and what the reading would be without it."""
    flows = meter.quantity in (Quantity.FLOW, Quantity.DEMAND)
    backwards = f"its sign is the opposite of {meter.element}'s in the model"
    if flows:
        yield backwards, -value
    for unit in _OTHER_UNITS[meter.quantity]:
        if not units.same_unit(unit, meter.unit):
            mended = value / meter.to_si * units.to_si(meter.quantity, unit)
            yield f"it is in {unit}", mended
            if flows:
                yield f"it is in {unit} and {backwards}", -mended
    if meter.quantity is Quantity.HEAD:
        yield "it is a pressure or a level, without the elevation", value + elevation
    elif not flows:
        per_metre = PASCALS_PER_METRE if meter.quantity is Quantity.PRESSURE else 1.0
        yield "it is a head, with the elevation included", value - elevation * per_metre
