"""The page's districts: groups of meters, the model's districts and the balances, the worst first."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from monitor.domain.districts import Accounts
from monitor.domain.findings import Event, Kind
from monitor.domain.results import NetworkView, Snapshot
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.districts.names import shown_names, worst_served
from monitor.publish.districts.week import latest_week, open_leaks
from monitor.publish.page.event import tone_of
from monitor.publish.page.headline import name_of

_SHOWN, _NAMED = 50, 3


def districts(status: DaemonStatus, snapshot: Snapshot) -> Json:
    events = [event for event in status.events() if event.cleared is None]
    groups = sorted(_groups(status, snapshot, events), key=lambda row: (not row["open"], row["name"]))
    modelled = list(_modelled(snapshot.network, snapshot.accounts, events)) if snapshot.network else []
    modelled.sort(key=lambda row: (not row["open"], np.nan_to_num(row["lowest"], nan=-math.inf)))
    balanced = list(_balanced(snapshot.accounts, events)) if snapshot.accounts else []
    return {
        name: {"count": len(rows), "rows": rows[:_SHOWN]}
        for name, rows in (("groups", groups), ("modelled", modelled), ("balanced", balanced))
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


def _modelled(view: NetworkView, accounts: Accounts | None, events: Sequence[Event]) -> Iterator[Json]:
    layout, estimate = view.layout, view.estimate
    if not layout.districts:
        return
    names = shown_names(layout, accounts)
    district_of = dict(zip(layout.nodes, layout.node_district.tolist(), strict=True))
    troubles: dict[str, list[Event]] = {}
    for event in events:
        places = (node for part in event.parts if part.kind is Kind.LEAK for node in part.elements[:1])
        for district in {names[district_of[node]] for node in places if node in district_of}:
            troubles.setdefault(district, []).append(event)
    for name, at in worst_served(names, estimate).items():
        row = _row(name, troubles.get(name, ())) | {"lowest": math.nan}
        if estimate and (node := estimate.lowest_node[at]) >= 0:
            lowest = estimate.lowest
            row |= {
                "lowest": float(lowest.estimate[at]),
                "margin": float(lowest.margin[at]),
                "node": layout.nodes[node],
            }
        yield row


def _balanced(accounts: Accounts, events: Sequence[Event]) -> Iterator[Json]:
    """Those with a leak or a problem come first, and otherwise they are in the weekly report's order."""
    leaks = open_leaks(accounts, events)
    standings = latest_week(accounts).standings
    for each in sorted(
        standings, key=lambda each: not (each.district.name in leaks or each.district.problem)
    ):
        figures = {
            "night": each.night_flow,
            "leakage": each.leakage,
            "lower": each.lower,
            "upper": each.upper,
        }
        name, problem = each.district.name, each.district.problem
        yield _row(name, leaks.get(name, ())) | figures | {"problem": problem}


def _row(name: str, events: Sequence[Event]) -> Json:
    named = [{"id": event.id, "name": name_of(event), "tone": tone_of(event)} for event in events[:_NAMED]]
    return {"name": name, "open": len(events), "events": named}
