"""Which changes of an event a person should hear of. Most only refine its size or its wording."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Self

from monitor.domain.findings import Event, Finding, Kind, Severity, State


class News(StrEnum):
    RAISED = "raised"
    CHANGED = "changed"  # in its kind, its severity or its place
    BACK = "back"  # from its shelf, and still there
    CLEARED = "cleared"


@dataclass(frozen=True, slots=True)
class Change(Event):
    """An event as one change left it."""

    news: bool = True

    @classmethod
    def of(cls, event: Event, news: bool) -> Self:
        return cls(**{field.name: getattr(event, field.name) for field in fields(Event)}, news=news)


@dataclass(frozen=True, slots=True)
class Gist:
    """What a person last heard of an event. Going by that, slow changes add up and do not slip by."""

    kind: Kind
    severity: Severity
    element: str  # the likeliest
    district: str
    meter: str  # the likeliest
    meters: int
    leaks: int  # within a flood
    shelved: bool = False

    @classmethod
    def of(cls, event: Event) -> Self:
        finding = event.finding
        element, meter = "".join(finding.elements[:1]), "".join(finding.meters[:1])
        leaks = sum(part.kind is Kind.LEAK for part in event.includes)
        return cls(
            finding.kind, finding.severity, element, finding.district, meter, len(finding.meters), leaks
        )


def news_of(event: Event, heard: Gist | None, least: Severity = Severity.INFO) -> News | None:
    """Whoever has heard of an event hears the rest of it, even if its severity falls below `least`."""
    if event.state is State.CLEARED:
        return News.CLEARED if heard else None
    if event.state is State.SHELVED:
        return None
    if heard is None:
        return News.RAISED if rank(event.finding.severity) >= rank(least) else None
    if heard.shelved:
        return News.BACK
    now = Gist.of(event)
    if (now.kind, now.severity) != (heard.kind, heard.severity) or now.leaks > heard.leaks:
        return News.CHANGED
    if event.includes or now.kind is Kind.NO_DATA:  # these grow a meter at a time
        return News.CHANGED if now.meters > 2 * heard.meters else None
    return News.CHANGED if _has_moved(event.finding, heard) else None


def rank(severity: Severity) -> int:
    return list(Severity).index(severity)


def _has_moved(finding: Finding, heard: Gist) -> bool:
    """Whether someone who went where they were told is now in the wrong place, or at last has one."""
    if finding.elements:
        return heard.element not in (*finding.elements, *finding.area.nodes, *finding.area.pipes)
    if finding.kind is Kind.LEAK and finding.district:
        return finding.district != heard.district
    if not finding.meters:
        return False
    only_witnesses = finding.kind in (Kind.LEAK, Kind.INCONSISTENT, Kind.MODEL_MISMATCH, Kind.SWAPPED)
    return heard.meter not in (finding.meters if only_witnesses else finding.meters[:1])
