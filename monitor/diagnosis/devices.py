"""A change at one of a model's links, valves, pumps or sources, in words."""

from math import expm1

from monitor.diagnosis.causes.cause import Cause
from monitor.diagnosis.tuning import LIKELY
from monitor.domain.findings import Finding, Kind
from monitor.domain.wording import amount, name_some

_BY_METRES = ("source", "PRV", "PSV", "PBV")
_LARGEST = 5.0  # logarithm of a factor


def at_a_device(cause: Cause, size: float) -> Finding:
    """Its place is a kind and an id. Its size is in m, the logarithm of a factor, or ±1 for a link."""
    direction = cause.direction
    what, _, name = direction.place.partition(" ")
    kind = {"source": Kind.MODEL_MISMATCH, "pump": Kind.PUMP}.get(what, Kind.VALVE)
    kind = kind if direction.share >= LIKELY else Kind.INCONSISTENT
    if what == "link":
        others = direction.location.area.pipes[1:]
        summary = f"Link {name} seems to have been {'shut' if size > 0 else 'opened'}."
        summary += f" The meters cannot tell it from {name_some(others)}." if others else ""
        summary += " Check the valves there, and recent work."
        return Finding(kind, cause.onset, summary, confidence=direction.share)
    # A pump's head goes as the square of its speed.
    unit, power = ("m", 0) if what in _BY_METRES else ("%", 2 if what == "pump" else 1)
    size = 100 * expm1(power * min(size, _LARGEST)) if power else size
    change = f"{amount(abs(size), unit)} {'higher' if size > 0 else 'lower'} than before"
    summary = {
        "source": f"The head at {name} is about {change}. Check the source, or correct the model.",
        "pump": f"Pump {name} is off its curve: its head is about {change}. Check its speed and impeller.",
    }.get(
        what, f"{what} {name} acts as if it were set about {change}. Check the valve, and recent work on it."
    )
    return Finding(kind, cause.onset, summary, size=size, unit=unit, confidence=direction.share)
