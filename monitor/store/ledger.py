"""What has been said about events and done about them, and the alerts that still wait for their broker."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from monitor.domain.actions import Outcome
from monitor.domain.findings import Event, Resolution
from monitor.domain.news import Change
from monitor.store.audience import Audience
from monitor.store.entries import as_json
from monitor.store.notes import Notes

log = logging.getLogger(__name__)

BACKLOG = 10_000
CLEARED_KEPT = 1000
AUDIT_KEPT = 10_000
_EVENT, _OUTCOME = TypeAdapter(Event), TypeAdapter(Outcome)
_CHANGE = TypeAdapter(Change)
_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Entry:
    """For the records: a change of an event, or an action."""

    event: Event | None = None
    outcome: Outcome | None = None
    key: str = ""  # tells a change from an equal one before it


class NoteQueue(Generic[_Item]):
    """Items in order, each a note. When it is full, the oldest goes."""

    def __init__(self, notes: Notes, subject: str, form: TypeAdapter[_Item], most: int) -> None:
        self._notes, self._subject, self._form, self._most = notes, subject, form, most
        self.dropped = 0
        self._items = deque(
            (number, form.validate_python(notes.on(subject)[str(number)]))
            for number in sorted(map(int, notes.on(subject)))
        )
        self.next = self._items[-1][0] + 1 if self._items else 0  # the number that the next item gets

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[_Item]:
        return (item for _, item in self._items)

    def first(self) -> tuple[int, _Item]:
        return self._items[0]

    def append(self, item: _Item) -> None:
        if len(self._items) == self._most:
            self.dropped += 1
            self.remove(self._items[0][0])
        self._items.append((self.next, item))
        self._notes.put(self._subject, str(self.next), as_json(self._form, item))
        self.next += 1

    def remove(self, number: int) -> None:
        """Remove the first item, if it is still this one."""
        if self._items and self._items[0][0] == number:
            self._items.popleft()
            self._notes.remove(self._subject, str(number))

    def amend(self, matches: Callable[[_Item], bool], change: Callable[[_Item], _Item | None]) -> None:
        """Change the items that match. One that is changed to None goes."""
        for at, (number, item) in reversed([pair for pair in enumerate(self._items) if matches(pair[1][1])]):
            if (changed := change(item)) is None:
                del self._items[at]
                self._notes.remove(self._subject, str(number))
            else:
                self._items[at] = number, changed
                self._notes.put(self._subject, str(number), as_json(self._form, changed))


class Ledger:
    """A step's changes and its position are committed together, so a repeated step says nothing twice."""

    def __init__(self, notes: Notes, backlog: int = BACKLOG) -> None:
        self._notes = notes
        self.open = {key: _EVENT.validate_python(fields) for key, fields in notes.on("open").items()}
        self.cleared = NoteQueue(notes, "cleared", _EVENT, CLEARED_KEPT)
        self.outbox = NoteQueue(notes, "outbox", _CHANGE, backlog)
        self.audit = NoteQueue(notes, "audit", _OUTCOME, AUDIT_KEPT)
        self._subscribers = Audience(notes, "heard")
        for event in self.open.values():  # format 1 did not keep what they had heard
            self._subscribers.hear(event)
        self.unfiled = NoteQueue(notes, "unfiled", TypeAdapter(Entry), BACKLOG)

    @property
    def position(self) -> int:
        """Of the last step whose changes are here."""
        return int(self._notes.on("ledger").get("position", 0))

    def record(
        self, position: int, changes: Iterable[Event], to_send: bool, outcomes: Iterable[Outcome] = ()
    ) -> None:
        self._notes.put("ledger", "position", max(position, self.position))
        dropped = self.outbox.dropped
        for event in changes:
            self.unfiled.append(Entry(event, key=f"{position}/{self.unfiled.next}"))
            if event.cleared is None:
                if event.id not in self.open:
                    self._reopen(event.id)
                self.open[event.id] = event
                self._notes.put("open", event.id, as_json(_EVENT, event))
            else:
                self.open.pop(event.id, None)
                self._notes.remove("open", event.id)
                self.cleared.append(event)
            news = self._subscribers.hear(event)
            if to_send:
                self.outbox.append(Change.of(event, news is not None))
        if self.outbox.dropped > dropped:
            log.error("the alert backlog is full, so its oldest alert was dropped")
        for outcome in outcomes:
            self._audit(replace(outcome, event=None))

    def known(self) -> list[Entry]:
        """All that new records can begin from."""
        events = (Entry(event) for event in (*self.cleared, *self.open.values()))
        return [*events, *(Entry(outcome=outcome) for outcome in self.audit)]

    def _reopen(self, name: str) -> None:
        """An accepted event can come back, and is then no longer among the cleared."""
        self.cleared.amend(lambda event: event.id == name, lambda _: None)

    def _audit(self, outcome: Outcome) -> None:
        self.audit.append(outcome)
        self.unfiled.append(Entry(outcome=outcome))
        if (action := outcome.action).found is not None and not outcome.problem:
            self.cleared.amend(lambda e: e.id == action.target, lambda e: replace(e, outcome=action.found))

    def differences(self, events: Sequence[Event], time: int) -> list[Event]:
        """The changes that would make these the open events, after an engine has begun from another state."""
        known = {event.id for event in events}
        gone = [event for event in self.open.values() if event.id not in known]
        others = [event for event in events if self.open.get(event.id) != event]
        return [
            replace(event, changed=time) for event in (*(_untracked(each, time) for each in gone), *others)
        ]


def _untracked(event: Event, time: int) -> Event:
    summary = f"No longer tracked, and perhaps not mended: {event.finding.summary}"
    finding, outcome = replace(event.finding, summary=summary), event.outcome or Resolution.WITHDRAWN
    return replace(event, finding=finding, cleared=time, shelved_until=None, outcome=outcome)
