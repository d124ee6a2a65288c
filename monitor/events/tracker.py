"""The life cycle of events: one for each cause."""

from dataclasses import replace

from monitor.domain.findings import Event, Finding, Kind, Report, Resolution
from monitor.domain.saved import Saved
from monitor.domain.times import to_datetime


class Tracker:
    def __init__(self, saved: Saved | None = None) -> None:
        self._raised: int = saved["raised"] if saved else 0
        self._open = {
            each["cause"]: Event(each["id"], Finding.restore(each["finding"]), each["raised"])
            for each in (saved["open"] if saved else [])
        }

    def save(self) -> Saved:
        events = [
            {"id": event.id, "raised": event.raised, "cause": cause, "finding": event.finding.save()}
            for cause, event in self._open.items()
        ]
        return {"raised": self._raised, "open": events}

    @property
    def open(self) -> tuple[Event, ...]:
        return tuple(self._open.values())

    @property
    def findings(self) -> dict[str, Finding]:
        """Those that stand, by cause."""
        return {cause: event.finding for cause, event in self._open.items()}

    @property
    def alarm(self) -> bool:
        return any(event.finding.kind is not Kind.NO_DATA for event in self._open.values())

    def causes_of(self, event: str) -> list[str]:
        return [cause for cause, each in self._open.items() if each.id == event]

    def apply(self, report: Report) -> Event | None:
        """The event as it now stands, if the report changed it."""
        time, event = int(report.time), self._open.get(report.cause)
        if report.clears or report.finding is None:
            if event is None:
                return None
            del self._open[report.cause]
            outcome = report.outcome or Resolution.ENDED
            end = (event.finding.end or time) if outcome is Resolution.ENDED else None
            finding = report.finding or replace(event.finding, end=end)
            return replace(event, finding=finding, cleared=max(time, event.raised), outcome=outcome)
        if event is None:
            self._raised += 1
            event = Event(f"{to_datetime(time):%Y%m%dT%H%M%S}-{self._raised}", report.finding, time)
        elif event.finding == report.finding:
            return None
        self._open[report.cause] = replace(event, finding=report.finding)
        return self._open[report.cause]
