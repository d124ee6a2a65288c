"""Meters with their recent rows, a pageful at a time."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.findings import Event
from monitor.domain.times import MILLISECOND
from monitor.publish.charts.downsampling import Downsampled
from monitor.publish.charts.findings import marks_of, suspects_of, title_of
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus

PAGEFUL = 12


def listing(status: DaemonStatus, find: str, page: int, days: bool, furthest: bool) -> Json:
    """Suspects first, and then as in the meters table; or the furthest from their estimates first."""
    snapshot, recent = status.snapshot, status.recent
    if snapshot is None or not recent.meters:
        return {"count": 0, "page": 0, "pages": 1, "meters": []}
    faults: dict[str, list[Event]] = {}
    for event in status.events():
        for tag in suspects_of(event):
            faults.setdefault(tag, []).append(event)
    blamed = {tag for tag, events in faults.items() if events[0].cleared is None}
    if furthest:
        with np.errstate(all="ignore"):
            away = np.abs(snapshot.measured - snapshot.estimate) / (snapshot.upper - snapshot.lower)
        order = np.argsort(-np.nan_to_num(away, nan=-1), kind="stable").tolist()
    else:
        order = sorted(range(len(recent.meters)), key=lambda at: recent.meters[at].tag not in blamed)
    if wanted := find.strip().casefold():
        texts = [f"{meter.tag}\n{meter.group}\n{meter.element}".casefold() for meter in recent.meters]
        order = [at for at in order if wanted in texts[at]]
        order.sort(key=lambda at: recent.meters[at].tag.casefold() != wanted)
    pages = max(1, -(-len(order) // PAGEFUL))
    page, trail = min(page, pages - 1), recent.days if days else recent.rows
    cards = [
        _card(status, at, trail, faults.get(recent.meters[at].tag, ()))
        for at in order[page * PAGEFUL :][:PAGEFUL]
    ]
    return {"count": len(order), "page": page, "pages": pages, "meters": cards}


def present(status: DaemonStatus, tag: str) -> Json:
    """What a chart's caption says of a meter now."""
    snapshot, column = status.snapshot, status.recent.column.get(tag)
    if snapshot is None or column is None:
        return {}
    scale = status.recent.meters[column].shown_per_si
    now = {name: float(getattr(snapshot, name)[column]) * scale for name in ("measured", "lower", "upper")}
    return {"late": tag in snapshot.late, "now": now}


def _spans(event: Event) -> Json:
    marks = marks_of(event)
    return {name: marks[name] for name in ("start", "raised", "cleared", "silent")}


def _card(status: DaemonStatus, column: int, trail: Downsampled, faults: Sequence[Event]) -> Json:
    """`faults` are the meter's own, those that are open first."""
    meter = status.recent.meters[column]
    chart = trail.chart(column, meter.shown_per_si)
    shown = [each for each in faults if each.cleared is None or each.cleared // MILLISECOND >= chart["start"]]
    return present(status, meter.tag) | {
        "tag": meter.tag,
        "unit": meter.shown_unit,
        "chart": chart,
        "suspect": title_of(faults[0]) if faults and faults[0].cleared is None else None,
        "events": [_spans(event) for event in shown],
    }
