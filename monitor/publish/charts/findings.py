"""How events and baselines are put to a reader."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.findings import Event, Kind
from monitor.domain.results import GroupView
from monitor.domain.times import MILLISECOND
from monitor.publish.charts.numbers import Json, short

_CHARTED, _GROUPS, _CARRIERS = 2, 6, 3
_BLAMED = {Kind.LEAK: 0, Kind.SWAPPED: 2, Kind.NO_DATA: None}  # of a finding's meters; otherwise one
_TITLES = {
    Kind.INCONSISTENT: "Unexplained change",
    Kind.SCALE: "Wrong scale",
    Kind.LEAK: "Likely leak",
}


def title_of(event: Event) -> str:
    kind = event.finding.kind
    return _TITLES.get(kind, kind.value.replace("_", " ").capitalize())


def subject_of(event: Event) -> str:
    """The meter or the place that it is about."""
    finding = event.finding
    if finding.elements and (finding.kind is Kind.LEAK or not finding.meters):
        return f"near {finding.elements[0]}" if finding.elements[1:] else finding.elements[0]
    more = f" and {len(finding.meters) - 1:,} more" if len(finding.meters) > 1 else ""
    return "".join(finding.meters[:1]) + more


def suspects_of(event: Event) -> tuple[str, ...]:
    """The meters that may be at fault. Those that only feel a leak are not."""
    findings = event.includes or (event.finding,)
    return tuple(tag for finding in findings for tag in finding.meters[: _BLAMED.get(finding.kind, 1)])


def witnesses_of(event: Event) -> tuple[str, ...]:
    """The meters whose charts show it."""
    return event.finding.meters[:_CHARTED]


def marks_of(event: Event) -> Json:
    """What a chart or the map marks of it. Times are in milliseconds."""
    finding = event.finding
    return {
        "start": finding.start // MILLISECOND,
        "raised": event.raised // MILLISECOND,
        "cleared": None if event.cleared is None else event.cleared // MILLISECOND,
        "suspects": suspects_of(event),
        "silent": finding.kind is Kind.NO_DATA,
        "area": finding.elements if finding.kind in (Kind.LEAK, Kind.INCONSISTENT) else (),
        "label": title_of(event),
    }


def spectra(groups: Sequence[GroupView]) -> Json:
    """Of the groups with the highest scores, in the order of their names so that they keep their places."""
    worst = sorted(groups, key=lambda group: -np.nan_to_num(group.score))[:_GROUPS]
    return {
        "count": len(groups),
        "groups": [
            {
                "name": group.name,
                "meters": len(group.tags),
                "eigenvalues": short(group.eigenvalues, 3),
                "carriers": [
                    {"tag": group.tags[at], "share": round(float(group.weights[at]), 3)}
                    for at in np.argsort(-group.weights, kind="stable")[:_CARRIERS]
                    if group.weights[at] >= 0.01
                ],
            }
            for group in sorted(worst, key=lambda group: group.name)
        ],
    }
