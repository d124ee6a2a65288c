"""What an analysis finds, and the events that operators see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self


class Kind(StrEnum):
    INCONSISTENT = "inconsistent"
    BIAS = "bias"
    DRIFT = "drift"
    SCALE = "scale"
    REVERSED = "reversed"
    SWAPPED = "swapped"
    FROZEN = "frozen"
    OUT_OF_RANGE = "out_of_range"
    LEAK = "leak"
    VALVE = "valve"
    PUMP = "pump"
    LOW_PRESSURE = "low_pressure"
    TRANSFER = "transfer"
    NO_DATA = "no_data"
    UNOBSERVABLE = "unobservable"
    MODEL_MISMATCH = "model_mismatch"


class Severity(StrEnum):
    """The least first."""

    INFO = "info"  # worth knowing, and nobody need go out
    WARNING = "warning"  # for the next working day
    CRITICAL = "critical"  # for now, day or night


class Resolution(StrEnum):
    """An event's `outcome`: how it came to clear, unless an operator has recorded what was found."""

    ENDED = "ended"  # its cause stopped
    NEW_NORMAL = "new_normal"  # it lasted, and nothing contradicts it
    WITHDRAWN = "withdrawn"  # the evidence did not hold, or its meters are no longer watched
    ACCEPTED = "accepted"  # an operator made it the new normal
    REPAIRED = "repaired"
    NOTHING_FOUND = "nothing_found"
    METER_REPLACED = "meter_replaced"


FOUND = (Resolution.REPAIRED, Resolution.NOTHING_FOUND, Resolution.METER_REPLACED)  # an operator's to record


@dataclass(frozen=True, slots=True)
class Area:
    """Everywhere in the model that the meters cannot tell from the likeliest place, likeliest first."""

    nodes: tuple[str, ...] = ()
    pipes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that is wrong."""

    kind: Kind
    start: int  # estimated onset
    summary: str  # what is wrong and what to do, for an operator
    meters: tuple[str, ...] = ()  # likeliest first
    elements: tuple[str, ...] = ()  # likeliest first
    size: float | None = None
    unit: str = ""
    severity: Severity = Severity.WARNING
    confidence: float | None = None  # that the kind and the first meter are right; None in format 1
    end: int | None = None  # estimated, once the cause has stopped
    district: str = ""
    area: Area = Area()
    growth: float | None = None  # of its size in a day, on average, if it has grown

    def save(self) -> dict[str, Any]:
        """As a JSON value."""
        return {
            "kind": self.kind.value,
            "start": int(self.start),
            "summary": self.summary,
            "meters": list(self.meters),
            "elements": list(self.elements),
            "size": None if self.size is None else repr(float(self.size)),  # JSON has no NaN
            "unit": self.unit,
            "severity": self.severity.value,
            "confidence": self.confidence,
            "end": self.end,
            "district": self.district,
            "area": {"nodes": list(self.area.nodes), "pipes": list(self.area.pipes)},
            "growth": self.growth,
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        size = None if saved["size"] is None else float(saved["size"])
        names = tuple(saved["meters"]), tuple(saved["elements"])
        return cls(
            *(Kind(saved["kind"]), saved["start"], saved["summary"], *names, size, saved["unit"]),
            Severity(saved.get("severity", Severity.WARNING)),
            saved.get("confidence"),
            saved.get("end"),
            saved.get("district", ""),
            Area(**{part: tuple(places) for part, places in saved.get("area", {}).items()}),
            saved.get("growth"),
        )


@dataclass(frozen=True, slots=True)
class Report:
    """An analysis raises, revises or clears one cause."""

    time: int  # of the row that showed it
    cause: str  # the same for as long as the cause lasts, and unique across analyses
    finding: Finding | None  # None clears it as it was last told
    outcome: Resolution | None = None  # how it cleared, if it has
    # With a model: what the cause now adds to each meter, in SI. It shows whether two judges see one cause.
    effect: Mapping[str, float] | None = field(default=None, compare=False)

    @property
    def clears(self) -> bool:
        return self.finding is None or self.outcome is not None


class State(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    SHELVED = "shelved"
    CLEARED = "cleared"


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    finding: Finding
    raised: int
    cleared: int | None = None
    acknowledged: bool = False
    shelved_until: int | None = None
    accepted: bool = False  # it cleared because an operator made it the new normal
    includes: tuple[Finding, ...] = ()  # what is still open of a flood that was collapsed into it
    outcome: Resolution | None = None  # once it has cleared, or an operator has recorded one
    undo_until: int | None = None  # if it was accepted
    # These two move with time, and that alone is no change to the event.
    lost: float | None = field(default=None, compare=False)  # m³ so far, for a leak whose flow is known
    changed: int | None = field(default=None, compare=False)  # when, if this stands for a change

    @property
    def parts(self) -> tuple[Finding, ...]:
        """The troubles that it stands for: several in a flood, and otherwise one."""
        return self.includes or (self.finding,)

    @property
    def troubled(self) -> list[str]:
        """Its meters. Of a flood, only those of what is still open."""
        return list(dict.fromkeys(tag for part in self.parts for tag in part.meters))

    @property
    def state(self) -> State:
        if self.cleared is not None:
            return State.CLEARED
        if self.shelved_until is not None:
            return State.SHELVED
        return State.ACKNOWLEDGED if self.acknowledged else State.OPEN
