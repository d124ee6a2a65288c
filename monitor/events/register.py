"""Events as operators see them: tracked, collapsed in a flood, then accepted, acknowledged or shelved."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from monitor.domain.actions import Action, Outcome, Verb
from monitor.domain.findings import Event, Finding, Kind, Report, Resolution
from monitor.domain.saved import Saved, nest, part
from monitor.domain.times import format_duration
from monitor.events.acceptance import UNDO_WITHIN, Acceptances, change_since_seen
from monitor.events.floods import Floods
from monitor.events.handling import Handling
from monitor.events.losses import Losses
from monitor.events.maintenance import Maintenance
from monitor.events.tracker import Tracker

Accept = Callable[[str], list[Report]]  # has a cause's analysis take it as normal


class Register:
    def __init__(self, maintenance: Maintenance, saved: Saved) -> None:
        self._maintenance, self._tracker = maintenance, Tracker(saved)
        self._floods = Floods(part(saved, "floods"), self._tracker.open)
        events = self._floods.shown(self._tracker.open)
        self._accepted = Acceptances(part(saved, "acceptance"), events)
        shown = (event for event in events if event.id not in self._accepted.hidden)
        self._handling = Handling(maintenance, part(saved, "handling"), shown)
        self._losses = Losses(part(saved, "losses"))
        self._changes: list[Event] = []

    def save(self) -> Saved:
        return (
            self._tracker.save()
            | nest("floods", self._floods.save())
            | nest("acceptance", self._accepted.save())
            | nest("handling", self._handling.save())
            | nest("losses", self._losses.save())
        )

    @property
    def open(self) -> tuple[Event, ...]:
        return tuple(self._handling.open.values())

    def open_as_of(self, time: int) -> tuple[Event, ...]:
        """With the water lost until then."""
        return tuple(self._losses.as_of(time, event) for event in self.open)

    @property
    def findings(self) -> dict[str, Finding]:
        """With those that are accepted, until the analyses have taken them in."""
        return self._tracker.findings

    @property
    def alarm(self) -> bool:
        """Neither a flood nor a shelf changes it."""
        if not self._accepted.hidden:
            return self._tracker.alarm
        hidden = {member for name in self._accepted.hidden for member in self._floods.members(name)}
        return any(e.finding.kind is not Kind.NO_DATA for e in self._tracker.open if e.id not in hidden)

    def take_changes(self) -> tuple[Event, ...]:
        changes, self._changes = tuple(self._changes), []
        return changes

    def advance(self, time: int, wall: int | None = None) -> None:
        self._show(time, self._floods.advance(time))
        self._tell(time, self._handling.advance(time, wall))

    def report(self, time: int, reports: Iterable[Report]) -> None:
        """Those of one instant."""
        self.advance(time)
        self._show(time, self._track(time, reports))

    def settle(self, now: int, accept: Accept) -> None:
        """Have the analyses take in what can no longer be undone. Call it between their steps."""
        for name in self._accepted.due(now):
            if name in self._accepted.hidden:  # what an earlier one led to may have brought it back
                self._accepted.release(name)
                self._losses.forget(name)
                causes = [c for member in self._floods.members(name) for c in self._tracker.causes_of(member)]
                consequences = [report for cause in causes for report in accept(cause)]
                self._track(now, [Report(now, cause, None) for cause in causes])
                self._floods.close(name, now)
                self.report(now, consequences)

    def act(self, action: Action, now: int | None) -> Outcome:
        if now is None:
            return Outcome(action, "the analysis does not know the time yet: wait for the first readings")
        if action.verb is Verb.MAINTAIN:
            return self._maintenance.declare(action, now)
        if action.verb is Verb.END:
            outcome = self._maintenance.end(action, now)
            self._tell(now, self._handling.review_maintenance(now))
            return outcome
        if action.verb is Verb.UNACCEPT:
            return self._unaccept(action, now)
        if (event := self._handling.open.get(action.target)) is not None:
            return self._act_on(event, action, now)
        if action.verb is Verb.FOUND:
            return Outcome(action)  # a cleared event is only in the record, which takes this from the outcome
        return Outcome(action, f"no event {action.target!r} is open: it may just have cleared")

    def _act_on(self, event: Event, action: Action, now: int) -> Outcome:
        summary = event.finding.summary
        if action.verb is Verb.UNSHELVE and event.shelved_until is None:
            return Outcome(action, f"event {event.id} is not shelved", summary)
        if action.verb is not Verb.ACCEPT:
            self._tell(now, self._handling.act(action, now))
            return Outcome(action, "", summary, self._losses.as_of(now, self._handling.open[event.id]))
        if change := change_since_seen(action, event):
            return Outcome(action, f"nothing was accepted, as {change}: look at the event again", summary)
        cleared = replace(
            event,
            cleared=max(now, event.raised),
            shelved_until=None,
            accepted=True,
            outcome=Resolution.ACCEPTED,
            undo_until=self._accepted.accept(event, now),
        )
        self._tell(now, self._handling.take(now, cleared))
        return Outcome(action, "", summary, self._changes[-1])

    def _unaccept(self, action: Action, now: int) -> Outcome:
        if action.target in self._handling.open:
            return Outcome(action, f"event {action.target} is open, so there is nothing to undo")
        if action.target not in self._accepted.hidden:
            within = format_duration(UNDO_WITHIN)
            return Outcome(action, f"an accept can be undone only within {within}, and while its cause lasts")
        event = self._accepted.release(action.target)
        self._tell(now, self._handling.take(now, event))
        return Outcome(action, "", event.finding.summary, self._changes[-1])

    def _track(self, time: int, reports: Iterable[Report]) -> list[Event]:
        return self._floods.take(time, list(filter(None, map(self._tracker.apply, reports))))

    def _show(self, time: int, events: Iterable[Event]) -> None:
        for event in events:
            self._losses.take(time, event)
            if self._accepted.lets_through(event):
                self._tell(time, self._handling.take(time, event))
            if event.cleared is not None:
                self._losses.forget(event.id)

    def _tell(self, time: int, changes: Iterable[Event]) -> None:
        self._changes += [replace(self._losses.as_of(time, event), changed=time) for event in changes]
