"""Why a meter and the model cannot be reconciled. Such a fault is to be mended, and never calibrated away."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import HOUR
from monitor.domain.units import to_si
from monitor.domain.wording import name_some
from monitor.network.epanet.model import Model
from monitor.network.metering import Metering
from monitor.network.validation.comparison import Comparison

FAR_HEAD, FAR_FLOW = 5.0, 1.0  # m; L/s, and half of the flow
_UNITS = {
    Quantity.PRESSURE: ("m", "bar", "kPa", "psi", "ft", "MPa"),
    Quantity.HEAD: ("m", "ft"),
    Quantity.FLOW: ("L/s", "m3/h", "gpm", "ML/d", "m3/s", "L/min", "m3/d", "MGD"),
}
_PLAIN = 3.0  # a factor that no error of a model would mimic
LEAST_ROWS = 3
_BEYOND_A_TANK, _STILL = 1.0, 0.01  # m
_STILL_ROWS = 12  # at least three hours, in which a tank in use would move


def level_faults(model: Model, metering: Metering, values: Floats) -> dict[str, str]:
    """By tag, levels that their tank could not have. The model is given these, so no misfit shows them."""
    faults = {}
    for at in np.flatnonzero(metering.of_source).tolist():
        tank, read = metering.element[at], values[:, metering.column[at]]
        if model.tank[tank] and len(read := read[np.isfinite(read)]):
            level = np.median(read) / metering.scale[at] + metering.datum[at] - model.elevation[tank]
            still = len(read) >= _STILL_ROWS and np.ptp(read) < _STILL * metering.scale[at]
            if not -_BEYOND_A_TANK < level < model.max_level[tank] + _BEYOND_A_TANK:
                faults[metering.gauges[at].tag] = (
                    f"a level of {level:.1f} m, where the model's tank holds {model.max_level[tank]:.1f} m: "
                    "check the unit, whether it is a level or a head, and the tank in the model"
                )
            elif still and (level < _STILL or _is_in_use(model, metering, values, tank)):
                faults[metering.gauges[at].tag] = (
                    f"a level of {level:.1f} m throughout: check the sensor or, if the tank was out of "
                    "service, state that its pipes were shut"
                )
    return faults


def _is_in_use(model: Model, metering: Metering, values: Floats, tank: int) -> bool:
    """Whether all its links are metered, and most rows show it filling or draining."""
    inward = (model.end == tank).astype(int) - (model.start == tank)
    links, first = np.unique(metering.element[metering.of_flow], return_index=True)
    if np.count_nonzero(on := inward[links] != 0) < np.count_nonzero(inward):
        return False
    flows = values[:, metering.column[metering.of_flow][first[on]]]
    least = np.maximum(FAR_FLOW / 1000, np.abs(flows).sum(axis=1) / 10)
    return bool((np.abs(flows @ inward[links[on]]) > least).mean() > 0.5)


def plain_faults(seen: Comparison) -> dict[str, str]:
    """By tag, where one slip turns a meter that is far out into one that agrees."""
    slips = {meter: _slip(seen, at, measured, modelled) for at, meter, measured, modelled in _far_out(seen)}
    shared = Counter((meter.quantity, slip[0]) for meter, slip in slips.items() if slip)
    alike = Counter(meter.quantity for meter in seen.meters)
    return {
        meter.tag: slip[0]
        for meter, slip in slips.items()
        if slip and (slip[1] or shared[meter.quantity, slip[0]] > max(alike[meter.quantity] / 2, 2))
    }


def lasting_faults(seen: Comparison) -> dict[str, str]:
    """By tag, those that the corrected model still misses by far, or leaves dry."""
    dry = "where the model has no supply: check which links on the way there are shut"
    faults = {meter.tag: dry for meter in _cut_off(seen)}
    for at, meter, measured, modelled in _far_out(seen):
        if seen.is_flow[at]:
            faults[meter.tag] = (
                "far from the model's flow: check the element, the unit, and any valve that moves"
            )
        else:
            side = "above" if np.median(measured - modelled) > 0 else "below"
            faults[meter.tag] = (
                f"over {FAR_HEAD:g} m {side} the model: check the element, the elevation, the unit, "
                "which side of a valve or pump it is on, and any valve that moves"
            )
    return faults


def in_words(faults: Mapping[str, str]) -> list[str]:
    """A sentence for each reason, the commonest first."""
    tags = defaultdict[str, list[str]](list)
    for tag, reason in faults.items():
        tags[reason].append(tag)
    return [
        f"{name_some(named, 8)} {'read' if named[1:] else 'reads'} {reason}."
        for reason, named in sorted(tags.items(), key=lambda each: -len(each[1]))
    ]


def clock_doubt(seen: Comparison) -> str:
    """Empty, unless the model's day would match the readings' better if it were moved."""
    hour = seen.time // HOUR % 24
    if len(np.unique(hour)) < 24:
        return ""
    both = np.isfinite(seen.misfit)
    counts = np.eye(24)[hour].T @ both
    days = [
        np.eye(24)[hour].T @ np.where(both, each, 0.0) / counts.clip(1)
        for each in (seen.measured, seen.modelled)
    ]
    whole = (counts > 0).all(axis=0) & (np.ptp(days[0], axis=0) > 1e-3) & (np.ptp(days[1], axis=0) > 1e-3)
    if not whole.any():
        return ""
    measured, modelled = (
        (day[:, whole] - day[:, whole].mean(axis=0)) / day[:, whole].std(axis=0) for day in days
    )
    match = np.array([(measured * np.roll(modelled, lag, axis=0)).mean(axis=0) for lag in range(24)])
    votes = np.bincount(match.argmax(axis=0)[match.max(axis=0) > 0.9], minlength=24)  # a tank blurs the rest
    if (lag := int(votes.argmax())) == 0 or votes[lag] <= max(votes.sum() / 2, 1):
        return ""
    return (
        f"The readings' day runs about {min(lag, 24 - lag)} h {'behind' if lag <= 12 else 'ahead of'} "
        "the model's: check --timezone, and the model's START CLOCKTIME and patterns."
    )


def _cut_off(seen: Comparison) -> Iterator[Meter]:
    """Those that show water where the model has none. They have no misfit, so no error counts them."""
    solved = np.isfinite(seen.modelled).any(axis=1, keepdims=True)
    wet = solved & np.where(seen.is_flow, np.abs(seen.measured) > FAR_FLOW, seen.measured > FAR_HEAD)
    missed = (wet & np.isnan(seen.modelled)).sum(axis=0)
    for at in np.flatnonzero((missed >= LEAST_ROWS) & (missed > wet.sum(axis=0) / 2)).tolist():
        yield seen.meters[at]


def _far_out(seen: Comparison) -> Iterator[tuple[int, Meter, Floats, Floats]]:
    for at, meter in enumerate(seen.meters):
        both = np.isfinite(seen.misfit[:, at])
        measured, modelled = seen.measured[both, at], seen.modelled[both, at]
        if len(measured) >= LEAST_ROWS:
            flow = max(np.abs(measured).mean(), np.abs(modelled).mean())
            if np.median(np.abs(measured - modelled)) > (
                max(FAR_FLOW, flow / 2) if seen.is_flow[at] else FAR_HEAD
            ):
                yield at, meter, measured, modelled


def _slip(seen: Comparison, at: int, measured: Floats, modelled: Floats) -> tuple[str, bool] | None:
    """The likeliest, and whether it is plain from this meter alone."""
    meter, size = seen.meters[at], float(np.median(np.abs(modelled)))
    slips = [("as if it faced the other way: change its sign, or the link's direction", True, -measured)]
    if seen.is_flow[at]:  # a model may well have a flow wrong, so the two must also rise and fall together
        if not (np.ptp(measured) and np.ptp(modelled)) or abs(np.corrcoef(measured, modelled)[0, 1]) < 0.8:
            return None
    else:
        head = "as a head would, and not a pressure: make the quantity `head`"
        slips = [(head, abs(seen.height[at]) > 4 * FAR_HEAD, measured - seen.height[at])]
    for unit in _UNITS.get(meter.quantity, ()):
        factor = to_si(meter.quantity, unit) / meter.to_si
        said = f"as if the unit were {unit}, and not {meter.unit}: correct the meters table"
        slips.append((said, not 1 / _PLAIN < factor < _PLAIN, measured * factor))
    said, plain, mended = min(slips, key=lambda slip: np.median(np.abs(slip[2] - modelled)))
    room = 0.35 * size if seen.is_flow[at] else 0.2 * min(size, float(np.median(np.abs(measured - modelled))))
    if np.median(np.abs(mended - modelled)) < room:
        return said, bool(plain)
    dead = not seen.is_flow[at] and np.median(np.abs(measured)) < 0.02 * size
    return ("about zero: check that the sensor is connected, and its tapping open", True) if dead else None
