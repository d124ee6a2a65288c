"""Accepted events, while that can be undone. They are hidden, and the analyses go on watching them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from monitor.domain.actions import Action
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.saved import Saved
from monitor.domain.times import DAY
from monitor.domain.wording import amount, name_some

UNDO_WITHIN = DAY
_GROWN = 1.5  # times the size that the operator saw
_DEEPER = 1.0  # m
_OFFSETS = (Kind.INCONSISTENT, Kind.BIAS)  # more rows turn the first into the second, which is no news


@dataclass(slots=True)
class _Accepted:
    until: int
    seen: tuple[Finding, ...]  # as the operator accepted it
    event: Event  # as it now stands


class Acceptances:
    def __init__(self, saved: Saved, events: Iterable[Event]) -> None:
        standing = {event.id: event for event in events}
        self._accepted = {
            name: _Accepted(until, tuple(map(Finding.restore, seen)), standing[name])
            for name, until, seen in saved.get("accepted", [])
            if name in standing
        }

    def save(self) -> Saved:
        kept = self._accepted.items()
        return {"accepted": [[name, each.until, [f.save() for f in each.seen]] for name, each in kept]}

    @property
    def hidden(self) -> Collection[str]:
        return self._accepted.keys()

    def accept(self, event: Event, now: int) -> int:
        """Gives the time until which it can be undone."""
        self._accepted[event.id] = _Accepted(now + UNDO_WITHIN, event.parts, event)
        return now + UNDO_WITHIN

    def release(self, name: str) -> Event:
        return self._accepted.pop(name).event

    def due(self, now: int) -> list[str]:
        return [name for name, accepted in self._accepted.items() if accepted.until <= now]

    def lets_through(self, event: Event) -> bool:
        """A hidden event comes back once it is more than was accepted. If it ends, nobody need hear."""
        accepted = self._accepted.get(event.id)
        if accepted is None:
            return True
        parts = event.includes if accepted.event.includes else event.parts  # an emptied flood has none
        accepted.event = event
        news = event.cleared is None and not all(_is_among(part, accepted.seen) for part in parts)
        if news or event.cleared is not None:
            del self._accepted[event.id]
        return news


def change_since_seen(action: Action, event: Event) -> str:
    """How the event has outgrown what the action says that its operator was shown; empty if it has not."""
    finding, named = event.finding, set(action.meters)
    if action.kind is not None and action.kind is not finding.kind:
        return f"its kind is now {finding.kind}"
    others = [tag for tag in event.troubled if tag not in named]
    if (named or action.kind is not None) and others:
        return f"it now also takes in {name_some(others)}"
    if finding.size is not None and _has_grown(finding.size, action.size):
        return f"it has grown to {amount(finding.size, finding.unit)}"
    return ""


def _is_among(part: Finding, seen: Sequence[Finding]) -> bool:
    kinds = _OFFSETS if part.kind in _OFFSETS else (part.kind,)
    alike = [each for each in seen if each.kind in kinds and not _has_grown(_extent(part), _extent(each))]
    if part.kind is Kind.LOW_PRESSURE:  # its size is a pressure, so less is worse
        return any((part.size or 0) >= (each.size or 0) - _DEEPER for each in alike)
    meters = {tag for each in alike for tag in each.meters}
    if part.kind is Kind.NO_DATA:
        return meters.issuperset(part.meters)
    return bool(alike) and not (part.meters and meters.isdisjoint(part.meters))


def _extent(finding: Finding) -> float | None:
    if finding.kind is Kind.LOW_PRESSURE:
        return len(finding.area.nodes)
    return len(finding.elements) if finding.kind is Kind.UNOBSERVABLE else finding.size


def _has_grown(size: float | None, seen: float | None) -> bool:
    return size is not None and seen is not None and abs(size) > _GROWN * abs(seen)
