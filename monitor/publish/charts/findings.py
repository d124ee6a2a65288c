"""How events and baselines are put to a reader."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.results import GroupView
from monitor.domain.times import MILLISECOND
from monitor.publish.charts.numbers import Json, short

_CHARTED, _GROUPS, _CARRIERS = 2, 6, 3
_ON_LINKS = (Kind.VALVE, Kind.PUMP, Kind.TRANSFER)
_OF_THE_WATER = (Kind.LEAK, Kind.LOW_PRESSURE, *_ON_LINKS)
# How many of a finding's meters may be at fault; otherwise one.
_BLAMED: dict[Kind, int | None] = dict.fromkeys(_OF_THE_WATER, 0) | {Kind.SWAPPED: 2, Kind.NO_DATA: None}
_TITLES = {
    Kind.INCONSISTENT: "Unexplained change",
    Kind.SCALE: "Wrong scale",
    Kind.LEAK: "Likely leak",
    Kind.VALVE: "Valve moved",
    Kind.PUMP: "Pump off its curve",
}


def title_of(event: Event) -> str:
    kind = event.finding.kind
    return _TITLES.get(kind, kind.value.replace("_", " ").capitalize())


def subject_of(event: Event) -> str:
    """The meter or the place that it is about."""
    finding = event.finding
    if placed_at(finding):
        return f"near {finding.elements[0]}" if finding.elements[1:] else finding.elements[0]
    more = f" and {len(finding.meters) - 1:,} more" if len(finding.meters) > 1 else ""
    return "".join(finding.meters[:1]) + more


def suspects_of(event: Event) -> tuple[str, ...]:
    """The meters that may be at fault. Those that only feel a leak are not."""
    return tuple(tag for part in event.parts for tag in part.meters[: _BLAMED.get(part.kind, 1)])


def placed_at(finding: Finding) -> tuple[str, ...]:
    """Its elements. One that may be a meter's fault is at that meter, whatever else would fit."""
    return finding.elements if finding.kind in _OF_THE_WATER or not finding.meters else ()


def names_links(finding: Finding) -> bool:
    return finding.kind in _ON_LINKS


def witnesses_of(event: Event) -> tuple[str, ...]:
    """The meters whose charts show it."""
    return event.finding.meters[:_CHARTED]


def marks_of(event: Event) -> Json:
    """What a chart or the map marks of it. Times are in milliseconds."""
    finding, parts = event.finding, event.parts
    return {
        "id": event.id,
        "start": finding.start // MILLISECOND,
        "raised": event.raised // MILLISECOND,
        "cleared": None if event.cleared is None else event.cleared // MILLISECOND,
        "suspects": suspects_of(event),
        "silent": finding.kind is Kind.NO_DATA,
        "area": tuple(name for part in parts for name in placed_at(part)),
        "on_links": names_links(finding),
        "leaks": [
            {"nodes": part.area.nodes or part.elements[:1], "pipes": part.area.pipes}
            for part in parts
            if part.kind is Kind.LEAK and part.elements
        ],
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
