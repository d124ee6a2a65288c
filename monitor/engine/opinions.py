"""What one analysis says of one cause, and whether two analyses speak of the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from monitor.diagnosis.conditions import is_alarm
from monitor.domain.findings import Finding, Kind, Resolution

_OF_THE_MODEL = (Kind.UNOBSERVABLE, Kind.MODEL_MISMATCH)
_OF_THE_WATER = (Kind.LEAK, Kind.VALVE, Kind.PUMP)
_PLAIN = (Kind.FROZEN, Kind.OUT_OF_RANGE, Kind.REVERSED, Kind.SWAPPED)  # the water does none of these


@dataclass(slots=True, eq=False)
class Opinion:
    cause: str  # as its own analysis names it
    second: bool  # it is hindsight's
    event: str  # the cause as the register knows it, which all opinions of one trouble share
    finding: Finding
    effect: Mapping[str, float] | None  # as in a `Report`
    raised: int
    said: int  # when it was last revised, or closed
    outcome: Resolution | None = None

    def save(self) -> dict[str, Any]:
        effect = self.effect or {}
        return {
            "cause": self.cause,
            "second": self.second,
            "event": self.event,
            "finding": self.finding.save(),
            "meters": list(effect),
            "amounts": None if self.effect is None else list(effect.values()),
            "raised": self.raised,
            "said": self.said,
            "outcome": self.outcome and self.outcome.value,
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        effect = (
            None if saved["amounts"] is None else dict(zip(saved["meters"], saved["amounts"], strict=True))
        )
        outcome = Resolution(saved["outcome"]) if saved["outcome"] else None
        names, finding = (saved["cause"], saved["second"], saved["event"]), Finding.restore(saved["finding"])
        return cls(*names, finding, effect, saved["raised"], saved["said"], outcome)


def share_explained(first: Opinion, second: Opinion, beside: Iterable[Opinion] = ()) -> float:
    """How much of what the first saw at its meters the second's cause does, beyond the opinions `beside`."""
    own, theirs = first.finding, second.finding
    if second.effect is None:  # it is about the estimate itself, and so has a fixed name
        return float(first.effect is None and first.cause == second.cause)
    if theirs.start > _end(first) or own.start >= _end(second):
        return 0.0
    if first.effect is None and own.kind in _OF_THE_MODEL:
        # As within one judge, a model's misfit gives way to a change in the water that moves its meters.
        moved = theirs.kind in _OF_THE_WATER and not second.effect.keys().isdisjoint(own.meters[:1])
        return float(moved and is_alarm(own, Kind.MODEL_MISMATCH))
    if own.kind in _PLAIN or theirs.kind in _PLAIN:
        return float(own.meters[0] in theirs.meters[:2] and Kind.LEAK not in (own.kind, theirs.kind))
    seen, others = first.effect or {}, [each.effect or {} for each in beside]
    together = not {*own.area.nodes}.isdisjoint(theirs.area.nodes)
    if own.kind is theirs.kind is Kind.LEAK and own.size and together and not others:
        return (theirs.size or 0.0) / own.size  # which inlet shows it may have changed with the pumps
    length = sum(amount**2 for amount in seen.values())
    if not (length and second.effect):  # no amount stands for a wrong gain
        return float(not set(own.meters[:1]).isdisjoint(theirs.meters))
    left = {tag: second.effect.get(tag, 0.0) - sum(each.get(tag, 0.0) for each in others) for tag in seen}
    return sum(amount * left[tag] for tag, amount in seen.items()) / length


def _end(opinion: Opinion) -> float:
    return (opinion.finding.end or opinion.said) if opinion.outcome else float("inf")
