"""Meters with their recent rows: a pageful of them, or those that show an event."""

import numpy as np

from monitor.domain.results import Snapshot
from monitor.publish.charts.downsampling import Downsampled
from monitor.publish.charts.findings import marks_of, suspects_of, title_of, witnesses_of
from monitor.publish.charts.numbers import Json
from monitor.publish.daemon_status import DaemonStatus

PAGEFUL = 12
_LEAD_ROWS = 48  # shown before an event's start


def listing(status: DaemonStatus, find: str, page: int, days: bool, furthest: bool) -> Json:
    """Suspects first, and then as in the meters table; or the furthest from their estimates first."""
    snapshot, recent = status.snapshot, status.recent
    if snapshot is None or not recent.meters:
        return {"count": 0, "page": 0, "pages": 1, "meters": []}
    blamed = {tag: event for event in status.events() if event.cleared is None for tag in suspects_of(event)}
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
    page, cards = min(page, pages - 1), []
    for column in order[page * PAGEFUL :][:PAGEFUL]:
        card = _card(status, snapshot, column, recent.days if days else recent.rows)
        if event := blamed.get(card["tag"]):
            marks = marks_of(event) | {"suspects": ()}
            card |= {"suspect": title_of(event), "marks": marks}
        cards.append(card)
    return {"count": len(order), "page": page, "pages": pages, "meters": cards}


def evidence(status: DaemonStatus, event_id: str) -> list[Json]:
    """From a little before the event began."""
    snapshot, recent = status.snapshot, status.recent
    event = next((event for event in status.events() if event.id == event_id), None)
    if snapshot is None or event is None:
        return []
    start = event.finding.start
    trail = recent.rows if recent.rows.reaches(start - recent.rows.width) else recent.days
    since = start - max(_LEAD_ROWS * trail.width, 2 * (event.raised - start))
    columns = [recent.column[tag] for tag in witnesses_of(event) if tag in recent.column]
    return [_card(status, snapshot, column, trail, since) for column in columns]


def _card(
    status: DaemonStatus, snapshot: Snapshot, column: int, trail: Downsampled, since: int | None = None
) -> Json:
    meter = status.recent.meters[column]
    return {
        "tag": meter.tag,
        "unit": meter.shown_unit,
        "late": meter.tag in snapshot.late,
        "now": {
            name: float(getattr(snapshot, name)[column]) * meter.shown_per_si
            for name in ("measured", "lower", "upper")
        },
        "chart": trail.chart(column, meter.shown_per_si, since, away=since is not None),
    }
