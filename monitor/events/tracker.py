"""The life cycle of events. Analyses that see the same trouble share one event."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from monitor.domain.findings import Event, Finding, Kind, Report
from monitor.domain.saved import Saved
from monitor.domain.times import DAY, to_datetime

NETWORK = "network"  # the analysis that can place a leak
_VAGUE = (Kind.MODEL_MISMATCH, Kind.INCONSISTENT)
_LEAK_LIKE = (Kind.BIAS, Kind.DRIFT, Kind.SCALE)
_AT_ONCE = DAY // 8
_ALWAYS_APART = (Kind.NO_DATA, Kind.UNOBSERVABLE)
_SAME_ONSET = DAY // 2  # two analyses date one leak no better than this


@dataclass(slots=True)
class _Open:
    event: Event
    findings: dict[str, Finding]  # by cause, the earliest first


class Tracker:
    """A cause is `analysis/name`. An analysis keeps its own leaks apart: only another's can join them."""

    def __init__(self, saved: Saved | None = None) -> None:
        self._open: dict[str, _Open] = {}
        self._of_cause: dict[str, _Open] = {}
        self._raised: int = saved["raised"] if saved else 0
        for kept in saved["open"] if saved else []:
            findings = {cause: Finding.restore(finding) for cause, finding in kept["findings"]}
            entry = self._open[kept["id"]] = _Open(
                Event(kept["id"], _shown(findings), kept["raised"]), findings
            )
            self._of_cause.update(dict.fromkeys(findings, entry))

    def save(self) -> Saved:
        events = [
            {
                "id": entry.event.id,
                "raised": entry.event.raised,
                "findings": [[cause, finding.save()] for cause, finding in entry.findings.items()],
            }
            for entry in self._open.values()
        ]
        return {"raised": self._raised, "open": events}

    @property
    def open(self) -> tuple[Event, ...]:
        return tuple(entry.event for entry in self._open.values())

    @property
    def findings(self) -> dict[str, Finding]:
        """Those that stand, by cause."""
        return {cause: finding for entry in self._open.values() for cause, finding in entry.findings.items()}

    @property
    def alarm(self) -> bool:
        return any(event.finding.kind is not Kind.NO_DATA for event in self.open)

    def causes_of(self, event: str) -> list[str]:
        return list(self._open[event].findings)

    def apply(self, report: Report) -> Event | None:
        """The event as it now stands, if the report changed it."""
        time, cause, finding = int(report.time), report.cause, report.finding
        if finding is None:
            return self._withdraw(cause, time)
        entry = self._of_cause.get(cause) or self._match(cause, finding)
        if entry is None:
            self._raised += 1
            event = Event(f"{to_datetime(time):%Y%m%dT%H%M%S}-{self._raised}", finding, time)
            self._open[event.id] = self._of_cause[cause] = _Open(event, {cause: finding})
            return event
        self._of_cause[cause], entry.findings[cause] = entry, finding
        return _revise(entry)

    def merge(self, cause: str, time: int) -> list[Event]:
        """A revised diagnosis may show two events to be one. The later then ends, and the earlier goes on."""
        entry = self._of_cause.get(cause)
        twin = entry and self._match(cause, entry.findings[cause], other_than=entry)
        if entry is None or twin is None:
            return []
        kept, ended = (each for each in self._open.values() if each is entry or each is twin)
        kept.findings.update(self._open.pop(ended.event.id).findings)
        self._of_cause.update(dict.fromkeys(kept.findings, kept))
        finding = replace(
            ended.event.finding, summary=f"This is the same trouble as {kept.event.id}, which goes on."
        )
        return [
            replace(ended.event, finding=finding, cleared=max(time, ended.event.raised)),
            *filter(None, [_revise(kept)]),
        ]

    def _withdraw(self, cause: str, time: int) -> Event | None:
        entry = self._of_cause.pop(cause, None)
        if entry is None:
            return None
        withdrawn = entry.findings.pop(cause)
        if entry.findings:
            if withdrawn.kind not in (Kind.LEAK, *_VAGUE):  # a diagnosis stands until another has news
                vague = [other for other, finding in entry.findings.items() if finding.kind in _VAGUE]
                entry.findings.update(dict.fromkeys(vague, withdrawn))
            return _revise(entry)
        del self._open[entry.event.id]
        return replace(entry.event, cleared=max(time, entry.event.raised))

    def _match(self, cause: str, finding: Finding, other_than: _Open | None = None) -> _Open | None:
        if finding.kind in _ALWAYS_APART:
            return None
        same = [
            entry
            for entry in self._open.values()
            if entry is not other_than
            and any(_same_trouble(cause, finding, *other) for other in entry.findings.items())
        ]
        return min(same, key=lambda entry: abs(entry.event.finding.start - finding.start), default=None)


def analysis_of(cause: str) -> str:
    return cause.partition("/")[0]


def reported_by(analysis: str, reports: Iterable[Report], at: int | None = None) -> list[Report]:
    """An analysis's reports as the tracker takes them. `at` dates them, in place of their rows."""
    return [
        Report(report.time if at is None else at, f"{analysis}/{report.cause}", report.finding)
        for report in reports
    ]


def _same_trouble(cause: str, finding: Finding, other_cause: str, other: Finding) -> bool:
    if other.kind in _ALWAYS_APART:
        return False
    if Kind.LEAK not in (finding.kind, other.kind):
        named = other.meters[: 2 if other.kind is Kind.SWAPPED else 1]
        return any(tag in named for tag in finding.meters[: 2 if finding.kind is Kind.SWAPPED else 1])
    analyses = {analysis_of(cause), analysis_of(other_cause)}
    if len(analyses) == 1 or abs(finding.start - other.start) > _SAME_ONSET:
        return False
    if finding.kind is other.kind and NETWORK in analyses:  # the model has placed the leak that meters saw
        return True
    for one_cause, one, blamed in ((cause, finding, other), (other_cause, other, finding)):
        # Without the model, a leak's first effect on the nearest meter looks like a fault in it.
        if one.kind is Kind.LEAK and analysis_of(one_cause) == NETWORK and blamed.kind in _LEAK_LIKE:
            return abs(one.start - blamed.start) <= _AT_ONCE and set(blamed.meters[:1]) <= set(one.meters)
    watery = {finding.kind, other.kind} <= {Kind.LEAK, *_VAGUE}
    return watery and not set(finding.meters).isdisjoint(other.meters)


def _revise(entry: _Open) -> Event | None:
    finding = _shown(entry.findings)
    if finding == entry.event.finding:
        return None
    entry.event = replace(entry.event, finding=finding)
    return entry.event


def _shown(findings: dict[str, Finding]) -> Finding:
    """The most specific: a diagnosis before a vague sign, and a leak with its place."""

    def rank(cause: str) -> tuple[bool, bool]:
        kind = findings[cause].kind
        return kind in _VAGUE, not (kind is Kind.LEAK and analysis_of(cause) == NETWORK)

    best = findings[min(findings, key=rank)]
    if best.kind is not Kind.LEAK:
        return best
    tags = (
        tag for finding in (best, *findings.values()) if finding.kind is Kind.LEAK for tag in finding.meters
    )
    return replace(best, meters=tuple(dict.fromkeys(tags)))
