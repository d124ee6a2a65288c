"""What can be amiss with an estimate itself, in words."""

from collections.abc import Sequence

import numpy as np

from monitor.diagnosis.conditions import DRAINED
from monitor.domain.corrections import Correction
from monitor.domain.findings import Finding, Kind, Severity
from monitor.domain.meters import Meter
from monitor.domain.state import MeterChecks
from monitor.domain.wording import name_some

_NAMED, _QUOTED = 20, 3


def withdrawn(time: int, reason: str) -> dict[str, Finding]:
    summary = (
        f"No network estimate: {reason}. Check the statuses, settings and levels that the meters report."
    )
    return {"network:withdrawn": Finding(Kind.UNOBSERVABLE, time, summary, confidence=1.0)}


def unobservable(time: int, unseen: Sequence[str], linear: bool) -> dict[str, Finding]:
    """`unseen` are nodes with customers, or states."""
    summary = (
        f"The meters in use do not determine {name_some(unseen)}. Restore or add a meter that does."
        if linear
        else f"No pressure can be estimated at {name_some(unseen)}: no tank or reservoir reaches there, "
        "so customers may be without water. Check the pumps, valves and tanks that feed that part."
    )
    size, unit = float(len(unseen)), "states" if linear else "nodes"
    finding = Finding(
        Kind.UNOBSERVABLE, time, summary, (), tuple(unseen[:_NAMED]), size, unit, confidence=1.0
    )
    return {"network:unseen": finding} if unseen else {}


def drained(time: int, tanks: Sequence[str]) -> dict[str, Finding]:
    summary = (
        f"The level in {name_some(tanks)} is down to the model's minimum, so customers there may be without "
        "water. Look for a burst or a failed pump. The meters in that zone are not checked until it fills."
    )
    finding = Finding(Kind.UNOBSERVABLE, time, summary, (), tuple(tanks), confidence=0.9)
    return {DRAINED: finding}


def mismatch(time: int, meters: Sequence[Meter], checks: MeterChecks, linear: bool) -> dict[str, Finding]:
    residual = np.nan_to_num(np.abs(checks.residual))
    worst = [meters[at] for at in np.argsort(-residual, kind="stable")[:5] if residual[at] > 0]
    tags, elements = (
        tuple(meter.tag for meter in worst),
        tuple(dict.fromkeys(meter.element for meter in worst)),
    )
    causes = "a change in the plant" if linear else "a leak, a shut valve or a changed setting near them"
    summary = (
        "The readings do not fit the model, and no one meter explains it. "
        f"The furthest out: {name_some(tags or ('none',), 5)}. Look for {causes}; "
        "if there is none, check their units, signs, elements and heights, and the model's clock. "
        "Bounds are widened meanwhile."
    )
    return {"network:mismatch": Finding(Kind.MODEL_MISMATCH, time, summary, tags, elements, confidence=0.5)}


def wrong_model(time: int, corrections: Sequence[Correction]) -> dict[str, Finding]:
    """What has been wrong all along. Its size changes, and so it is told again, as the list grows."""
    listed = " ".join(each.summary for each in corrections[:_QUOTED])
    more = f" There are {len(corrections) - _QUOTED} more." if len(corrections) > _QUOTED else ""
    summary = (
        f"The network differs from its model, and the estimate allows for it. {listed}{more} "
        "See the model's corrections, which `mainswatch calibrate` writes into a new model."
        if corrections
        else "The readings do not fit the model as drawn: a leak, a shut valve, a setting or a height "
        "may differ. The estimate is learning which, and lists the model's corrections after a day."
    )
    elements = tuple(dict.fromkeys(each.elements[0] for each in corrections if each.elements))[:_NAMED]
    size, sure = float(len(corrections)), max((each.confidence for each in corrections), default=0.5)
    return {
        "network:corrections": Finding(
            Kind.MODEL_MISMATCH, time, summary, (), elements, size, "corrections", Severity.INFO, sure
        )
    }


def overruled(time: int, meter: Meter, says_on: bool) -> dict[str, Finding]:
    said, shown = ("on", "off") if says_on else ("off", "on")
    summary = (
        f"{meter.tag} says that {meter.element} is {said}, but the flows and pressures show it "
        f"{shown}, and the estimate follows them. Check the equipment and its status signal."
    )
    finding = Finding(Kind.INCONSISTENT, time, summary, (meter.tag,), (meter.element,), confidence=0.5)
    return {f"network:meter:{meter.tag}": finding}
