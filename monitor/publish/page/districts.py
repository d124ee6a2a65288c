"""The page's districts: the meters' groups and the model's districts, those in trouble first."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from monitor.domain.findings import Event, Kind
from monitor.domain.results import NetworkView, Snapshot
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.page.event import tone_of
from monitor.publish.page.headline import name_of

_SHOWN, _NAMED = 50, 3


def districts(status: DaemonStatus, snapshot: Snapshot) -> Json:
    events = [event for event in status.events() if event.cleared is None]
    groups = sorted(_groups(status, snapshot, events), key=lambda row: (not row["open"], row["name"]))
    modelled = list(_modelled(snapshot.network, events)) if snapshot.network else []
    modelled.sort(key=lambda row: (not row["open"], np.nan_to_num(row["lowest"], nan=-math.inf)))
    return {
        name: {"count": len(rows), "rows": rows[:_SHOWN]}
        for name, rows in (("groups", groups), ("modelled", modelled))
    }


def _groups(status: DaemonStatus, snapshot: Snapshot, events: Sequence[Event]) -> Iterator[Json]:
    """A meter that no baseline holds yet is in the group that the meters table gives it."""
    learned = {tag: group.name for group in snapshot.groups for tag in group.tags}
    group_of = {meter.tag: learned.get(meter.tag, meter.group) for meter in status.recent.meters}
    scores = {group.name: group.score for group in snapshot.groups}
    current: dict[str, list[bool]] = {}
    for name, has_value in zip(group_of.values(), np.isfinite(snapshot.measured).tolist(), strict=False):
        current.setdefault(name, []).append(has_value)
    troubles: dict[str, list[Event]] = {}
    for event in events:
        tags = (
            tag for part in event.parts for tag in part.meters[: None if part.kind is Kind.NO_DATA else 1]
        )
        for name in {group_of[tag] for tag in tags if tag in group_of}:
            troubles.setdefault(name, []).append(event)
    for name, meters in current.items():
        label = name or ("Other meters" if len(current) > 1 else "All meters")
        figures = {"meters": len(meters), "current": sum(meters), "score": scores.get(name)}
        yield _row(label, troubles.get(name, ())) | figures


def _modelled(view: NetworkView, events: Sequence[Event]) -> Iterator[Json]:
    layout, estimate = view.layout, view.estimate
    if not layout.districts:
        return
    district_of = dict(zip(layout.nodes, layout.node_district.tolist(), strict=True))
    troubles: dict[int, list[Event]] = {}
    for event in events:
        places = (node for part in event.parts if part.kind is Kind.LEAK for node in part.elements[:1])
        for district in {district_of[node] for node in places if node in district_of}:
            troubles.setdefault(district, []).append(event)
    for at, name in enumerate(layout.districts):
        row = _row(name, troubles.get(at, ())) | {"lowest": math.nan}
        if estimate and (node := estimate.lowest_node[at]) >= 0:
            lowest = estimate.lowest
            row |= {
                "lowest": float(lowest.estimate[at]),
                "margin": float(lowest.margin[at]),
                "node": layout.nodes[node],
            }
        yield row


def _row(name: str, events: Sequence[Event]) -> Json:
    named = [{"id": event.id, "name": name_of(event), "tone": tone_of(event)} for event in events[:_NAMED]]
    return {"name": name, "open": len(events), "events": named}
