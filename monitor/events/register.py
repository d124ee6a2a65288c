"""Events as operators see them: tracked, then collapsed in a flood, then acknowledged or shelved."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from monitor.domain.actions import Action, Outcome, Verb
from monitor.domain.findings import Event, Finding, Report, Resolution
from monitor.domain.saved import Saved, nest, part
from monitor.events.floods import Floods
from monitor.events.handling import Handling
from monitor.events.maintenance import Maintenance
from monitor.events.tracker import Tracker

Accept = Callable[[str], list[Report]]  # has a cause's analysis take it as normal


class Register:
    def __init__(self, maintenance: Maintenance, saved: Saved) -> None:
        self._maintenance, self._tracker = maintenance, Tracker(saved)
        self._floods = Floods(part(saved, "floods"), self._tracker.open)
        self._handling = Handling(
            maintenance, part(saved, "handling"), self._floods.shown(self._tracker.open)
        )
        self._changes: list[Event] = []

    def save(self) -> Saved:
        parts = nest("floods", self._floods.save()) | nest("handling", self._handling.save())
        return self._tracker.save() | parts

    @property
    def open(self) -> tuple[Event, ...]:
        return tuple(self._handling.open.values())

    @property
    def findings(self) -> dict[str, Finding]:
        return self._tracker.findings

    @property
    def alarm(self) -> bool:
        """Neither a flood nor a shelf changes it."""
        return self._tracker.alarm

    def take_changes(self) -> tuple[Event, ...]:
        changes, self._changes = tuple(self._changes), []
        return changes

    def advance(self, time: int, wall: int | None = None) -> None:
        self._changes += self._handle(time, self._floods.advance(time))
        self._changes += self._handling.advance(time, wall)

    def report(self, time: int, reports: Iterable[Report]) -> None:
        """Those of one instant."""
        self.advance(time)
        self._changes += self._handle(time, self._track(time, reports))

    def act(self, action: Action, now: int | None, accept: Accept) -> Outcome:
        if now is None:
            return Outcome(action, "the analysis does not know the time yet: wait for the first readings")
        if action.verb is Verb.MAINTAIN:
            return self._maintenance.declare(action, now)
        if action.verb is Verb.END:
            outcome = self._maintenance.end(action, now)
            self._changes += self._handling.review_maintenance(now)
            return outcome
        if (event := self._handling.open.get(action.target)) is None:
            return Outcome(action, f"no event {action.target!r} is open: it may just have cleared")
        if action.verb is Verb.UNSHELVE and event.shelved_until is None:
            return Outcome(action, f"event {event.id} is not shelved", event.finding.summary)
        if action.verb is Verb.ACCEPT:
            after = self._accept(event, now, accept)
        else:
            self._changes += self._handling.act(action, now)
            after = self._handling.open[event.id]
        return Outcome(action, summary=event.finding.summary, event=after)

    def _accept(self, event: Event, now: int, accept: Accept) -> Event:
        """It clears as the operator saw it, not as it is revised while its causes go one by one."""
        causes = [cause for name in self._floods.members(event.id) for cause in self._tracker.causes_of(name)]
        consequences = [report for cause in causes for report in accept(cause)]
        self._track(now, [Report(now, cause, None) for cause in causes])
        self._floods.close(event.id, now)
        cleared = replace(
            event,
            cleared=max(now, event.raised),
            shelved_until=None,
            accepted=True,
            outcome=Resolution.ACCEPTED,
        )
        self._changes += self._handling.take(now, cleared)
        self.report(now, consequences)
        return cleared

    def _track(self, time: int, reports: Iterable[Report]) -> list[Event]:
        changes: list[Event] = []
        for report in reports:
            if event := self._tracker.apply(report):
                changes += [event, *self._tracker.merge(report.cause, time)]
        return self._floods.take(time, changes)

    def _handle(self, time: int, events: Iterable[Event]) -> list[Event]:
        return [change for event in events for change in self._handling.take(time, event)]
