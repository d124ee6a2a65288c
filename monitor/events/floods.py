"""Keeps new events under ten in ten minutes (ISA-18.2), by collapsing the excess into one."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.news import rank
from monitor.domain.saved import Saved
from monitor.domain.times import MINUTE, to_datetime
from monitor.domain.wording import name_some

SPAN = 10 * MINUTE
MOST = 9  # announced within it; the last place is kept for a flood


@dataclass(slots=True)
class _Flood:
    id: str
    raised: int
    joined: int  # when it last gained a member
    start: int
    members: dict[str, Finding] = field(default_factory=dict)  # those still open, by event
    cleared: Counter[Kind] = field(default_factory=Counter)  # the others, then their meters and elements
    tags: dict[str, None] = field(default_factory=dict)
    elements: dict[str, None] = field(default_factory=dict)

    def save(self) -> Saved:
        return {
            "id": self.id,
            "times": [self.raised, self.joined, int(self.start)],
            "members": list(self.members),
            "cleared": [[kind.value, count] for kind, count in self.cleared.items()],
            "tags": list(self.tags),
            "elements": list(self.elements),
        }

    @classmethod
    def restore(cls, saved: Saved, findings: Mapping[str, Finding]) -> Self:
        raised, joined, start = saved["times"]
        members = {name: findings[name] for name in saved["members"]}
        cleared = Counter({Kind(kind): count for kind, count in saved["cleared"]})
        names = dict.fromkeys(saved["tags"]), dict.fromkeys(saved["elements"])
        return cls(saved["id"], raised, joined, start, members, cleared, *names)

    def take(self, event: Event) -> None:
        finding = self.members[event.id] = event.finding
        self.start = min(self.start, finding.start)
        if event.cleared is not None:
            del self.members[event.id]
            self.cleared[finding.kind] += 1
            self.tags.update(dict.fromkeys(finding.meters))
            self.elements.update(dict.fromkeys(finding.elements))

    def event(self) -> Event:
        """It names every meter that was ever involved: those of open leaks first, and the mended last."""
        members = sorted(
            self.members.values(), key=lambda m: (m.kind is not Kind.LEAK, m.kind is Kind.NO_DATA)
        )
        kinds = Counter(member.kind for member in members)
        standing = dict.fromkeys(tag for member in members for tag in member.meters)
        elements = dict.fromkeys(element for member in members for element in member.elements)
        summary = f"Too many events came at once, so this stands for {len(members) + self.cleared.total()}. "
        if members:
            on = f", on {name_some(list(standing), 5)}" if standing else ""
            summary += (
                f"Still open: {_tally(kinds)}{on}. Look for a common cause, such as a burst or a power cut."
            )
            summary += f" {members[0].summary}" if Kind.LEAK in kinds or len(members) == 1 else ""
        else:
            summary += f"All have cleared: {_tally(self.cleared)}."
        names = tuple(standing | self.tags), tuple(elements | self.elements)
        finding = Finding(_common(kinds or self.cleared), self.start, summary, *names)
        if members:  # or a burst within it would not reach those who are told only of what is critical
            finding = replace(finding, severity=max((member.severity for member in members), key=rank))
        return Event(self.id, finding, self.raised, includes=tuple(members))


class Floods:
    def __init__(self, saved: Saved, members: Iterable[Event]) -> None:
        """`members` are the tracker's open events."""
        self._count: int = saved.get("count", 0)
        self._arrivals: list[int] = list(saved.get("arrivals", []))  # of the last few new events
        self._announced: list[int] = list(saved.get("announced", []))  # likewise, as operators saw them
        findings = {event.id: event.finding for event in members}
        self._floods = {kept["id"]: _Flood.restore(kept, findings) for kept in saved.get("floods", [])}
        self._flood_of = {member: flood for flood in self._floods.values() for member in flood.members}
        self._alone = findings.keys() - self._flood_of.keys()

    def save(self) -> Saved:
        return {
            "count": self._count,
            "arrivals": list(self._arrivals),
            "announced": list(self._announced),
            "floods": [flood.save() for flood in self._floods.values()],
        }

    def shown(self, events: Iterable[Event]) -> list[Event]:
        """The tracker's open events, as operators see them."""
        alone = [event for event in events if event.id in self._alone]
        return alone + [flood.event() for flood in self._floods.values()]

    def members(self, name: str) -> list[str]:
        """The tracker's events that a shown one stands for."""
        return list(self._floods[name].members) if name in self._floods else [name]

    def take(self, time: int, changes: Sequence[Event]) -> list[Event]:
        """One instant's changes. Events that come together are collapsed together, or not at all."""
        new = {e.id for e in changes if e.id not in self._alone and e.id not in self._flood_of}
        self._arrivals = (self._arrivals + [time] * len(new))[-MOST:]
        if new and _are_too_many(self._arrivals, time):
            self._flood_of.update(dict.fromkeys(new, self._to_join(time)))
        else:
            self._alone |= new
            self._announced = (self._announced + [time] * len(new))[-MOST:]
        shown, touched = [], {}
        for event in changes:
            if flood := self._flood_of.get(event.id):
                flood.take(event)
                touched[flood.id] = flood
            else:
                shown.append(event)
            if event.cleared is not None:
                self._alone.discard(event.id)
                self._flood_of.pop(event.id, None)
        for flood in touched.values():
            over = not flood.members and not _are_too_many(self._announced, time)
            shown += [flood.event()] if new or not over else []  # none clears unannounced
            shown += self.close(flood.id, time) if over else []
        return shown

    def advance(self, time: int) -> list[Event]:
        """An emptied flood stays open for as long as its successor would be one alarm too many."""
        if not self._floods or _are_too_many(self._announced, time):
            return []
        emptied = [flood.id for flood in self._floods.values() if not flood.members]
        return [event for name in emptied for event in self.close(name, min(time, self._announced[0] + SPAN))]

    def close(self, name: str, time: int) -> list[Event]:
        flood = self._floods.pop(name, None)
        return [replace(flood.event(), cleared=max(time, flood.raised))] if flood else []

    def _to_join(self, time: int) -> _Flood:
        flood = next(reversed(self._floods.values()), None)
        if flood is None or abs(time - flood.joined) >= SPAN:
            self._count += 1
            flood = _Flood(f"{to_datetime(time):%Y%m%dT%H%M%S}-many{self._count}", time, time, time)
            self._floods[flood.id], self._announced = flood, [*self._announced, time][-MOST:]
        flood.joined = time
        return flood


def _are_too_many(times: Sequence[int], time: int) -> bool:
    return sum(abs(time - each) < SPAN for each in times) >= MOST


def _tally(kinds: Counter[Kind]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items())


def _common(kinds: Collection[Kind]) -> Kind:
    """A leak is never played down, and `no_data` stands only where there is nothing else."""
    telling = set(kinds) - {Kind.NO_DATA} or {Kind.NO_DATA}
    return Kind.LEAK if Kind.LEAK in telling else telling.pop() if len(telling) == 1 else Kind.INCONSISTENT
