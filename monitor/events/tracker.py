"""The life cycle of events. Analyses that blame the same meter share one event."""

from dataclasses import replace

from monitor.domain.findings import Event, Finding, Kind, Report
from monitor.domain.times import to_datetime

# Where analyses disagree, the more specific diagnosis is shown.
_VAGUE = (Kind.MODEL_MISMATCH, Kind.INCONSISTENT)


class Tracker:
    def __init__(self) -> None:
        self._events: dict[str, Event] = {}
        self._findings: dict[str, dict[str, Finding]] = {}  # by event, then cause
        self._event_of: dict[str, str] = {}
        self._raised = 0

    @property
    def open(self) -> tuple[Event, ...]:
        return tuple(self._events.values())

    @property
    def alarm(self) -> bool:
        return any(event.finding.kind is not Kind.NO_DATA for event in self._events.values())

    def apply(self, report: Report) -> Event | None:
        """The event as it now stands, if the report changed it."""
        if report.finding is None:
            return self._withdraw(report)
        if report.cause not in self._event_of:
            self._event_of[report.cause] = self._match(report.finding) or self._new_id(report.time)
        event_id = self._event_of[report.cause]
        self._findings.setdefault(event_id, {})[report.cause] = report.finding
        return self._revise(event_id, report.time)

    def _withdraw(self, report: Report) -> Event | None:
        event_id = self._event_of.pop(report.cause, None)
        if event_id is None:
            return None
        del self._findings[event_id][report.cause]
        if self._findings[event_id]:
            return self._revise(event_id, report.time)
        del self._findings[event_id]
        return replace(self._events.pop(event_id), cleared=report.time)

    def _revise(self, event_id: str, time: int) -> Event | None:
        finding = min(self._findings[event_id].values(), key=lambda finding: finding.kind in _VAGUE)
        before = self._events.get(event_id)
        if before is not None and before.finding == finding:
            return None
        self._events[event_id] = (
            Event(event_id, finding, time) if before is None else replace(before, finding=finding)
        )
        return self._events[event_id]

    def _match(self, finding: Finding) -> str | None:
        for event in self._events.values():
            apart = {finding.kind, event.finding.kind} & {Kind.NO_DATA, Kind.UNOBSERVABLE, Kind.LEAK}
            if not apart and finding.meters and finding.meters[:1] == event.finding.meters[:1]:
                return event.id
        return None

    def _new_id(self, time: int) -> str:
        self._raised += 1
        return f"{to_datetime(time):%Y%m%dT%H%M%S}-{self._raised}"
