"""What operators have done about each open event, and when that lapses."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from monitor.domain.actions import Action, Verb
from monitor.domain.findings import Event, Kind, Resolution
from monitor.domain.saved import Saved
from monitor.events.maintenance import Maintenance

_DEAD = (Kind.FROZEN, Kind.OUT_OF_RANGE)


@dataclass(slots=True)
class _Handled:
    kind: str  # with `meters`, what the operator was looking at
    meters: list[str]
    acknowledged: bool = False
    until: int | None = None  # the shelf's end, in the analysis's time
    wall_until: int | None = None  # and by the wall clock; None for a shelf that maintenance made

    def save(self) -> Saved:
        return {
            "kind": self.kind,
            "meters": list(self.meters),
            "acknowledged": self.acknowledged,
            "until": self.until,
            "wall_until": self.wall_until,
        }

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        return cls(
            saved["kind"], list(saved["meters"]), saved["acknowledged"], saved["until"], saved["wall_until"]
        )

    @property
    def by_maintenance(self) -> bool:
        return self.until is not None and self.wall_until is None


class Handling:
    """Its methods give the events that changed."""

    def __init__(self, maintenance: Maintenance, saved: Saved, events: Iterable[Event]) -> None:
        self._maintenance = maintenance
        self._handled = {name: _Handled.restore(fields) for name, fields in saved.get("handled", [])}
        self._found = {name: Resolution(found) for name, found in saved.get("found", [])}
        self.open = {event.id: self._marked(event) for event in events}

    def save(self) -> Saved:
        return {
            "handled": [[name, handled.save()] for name, handled in self._handled.items()],
            "found": [[name, found.value] for name, found in self._found.items()],
        }

    def take(self, time: int, event: Event) -> list[Event]:
        handled = self._handled.get(event.id)
        if event.cleared is not None:
            self.open.pop(event.id, None)
            self._handled.pop(event.id, None)
            outcome = self._found.pop(event.id, event.outcome)
            return [replace(event, acknowledged=bool(handled and handled.acknowledged), outcome=outcome)]
        if event.id not in self.open or (handled and _has_grown(event, handled)):
            return self._announce(event, time)
        return self._show(event)

    def act(self, action: Action, now: int) -> list[Event]:
        event = self.open[action.target]
        if action.found is not None:
            self._found[event.id] = action.found
            return self._show(event)
        handled = self._handled.setdefault(event.id, _Handled(event.finding.kind.value, event.troubled))
        if action.verb is Verb.ACK:
            handled.acknowledged = True
        elif action.verb is Verb.SHELVE:
            handled.until, handled.wall_until = now + action.duration, action.time + action.duration
        elif handled.acknowledged:
            handled.until = handled.wall_until = None
        else:
            del self._handled[event.id]
        return self._show(event)

    def advance(self, time: int, wall: int | None = None) -> list[Event]:
        """The wall clock ends a shelf too, or data that stopped would leave it shelved for ever."""
        due = [
            name
            for name, handled in self._handled.items()
            if (handled.until is not None and handled.until <= time)
            or (wall is not None and handled.wall_until is not None and handled.wall_until <= wall)
        ]
        return [event for name in due for event in self._announce(self.open[name], time)]

    def review_maintenance(self, now: int) -> list[Event]:
        """A window has ended early."""
        held = [
            self.open[name]
            for name, handled in self._handled.items()
            if handled.by_maintenance and handled.until != self._covered_until(self.open[name], now)
        ]
        return [change for event in held for change in self._announce(event, now)]

    def _announce(self, event: Event, time: int) -> list[Event]:
        """As unacknowledged; or as shelved, while all its meters are under maintenance."""
        self._handled.pop(event.id, None)
        if (until := self._covered_until(event, time)) is not None:
            self._handled[event.id] = _Handled(event.finding.kind.value, event.troubled, until=until)
        return self._show(event)

    def _covered_until(self, event: Event, time: int) -> int | None:
        return self._maintenance.covered_until(event.troubled, time)

    def _show(self, event: Event) -> list[Event]:
        before, self.open[event.id] = self.open.get(event.id), self._marked(event)
        return [] if self.open[event.id] == before else [self.open[event.id]]

    def _marked(self, event: Event) -> Event:
        handled = self._handled.get(event.id) or _Handled("", [])
        found = self._found.get(event.id)
        return replace(event, acknowledged=handled.acknowledged, shelved_until=handled.until, outcome=found)


def _has_grown(event: Event, handled: _Handled) -> bool:
    """Whether it has become something that the operator never saw. A better diagnosis is not that."""
    kind = event.finding.kind
    if kind != handled.kind and (kind is Kind.LEAK or handled.kind == Kind.NO_DATA):
        return True
    if kind in _DEAD and handled.kind not in (*_DEAD, Kind.INCONSISTENT):  # it was off, and now reads nothing
        return True
    can_spread = event.includes or kind is Kind.NO_DATA or handled.by_maintenance
    return bool(can_spread) and not set(event.troubled) <= set(handled.meters)
