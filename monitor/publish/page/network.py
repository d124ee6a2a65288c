"""The model's part of the page: a few figures at every refresh, and the map's data when it has changed."""

from monitor.domain.corrections import Correction
from monitor.domain.state import Estimate, Layout
from monitor.domain.times import MILLISECOND
from monitor.domain.wording import name_some
from monitor.publish.charts.network import can_be_drawn, field, geometry
from monitor.publish.charts.numbers import Json
from monitor.publish.corrections import correction_fields
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.fields import statement_fields

_STATES, _LISTED = 50, 100


def overview(status: DaemonStatus) -> Json | None:
    """`edition` changes when the drawing does, and `time` when the colouring does."""
    view = status.snapshot and status.snapshot.network
    if not view:
        return None
    layout, estimate = view.layout, view.estimate
    return {
        "edition": _edition(status, layout),
        "linear": bool(layout.states),
        "size": len(layout.nodes or layout.states),
        "withdrawn": view.withdrawn,
        "time": estimate and estimate.time,
        "corrections": [_correction(each) for each in view.corrections[:_LISTED]],
        "corrected": len(view.corrections),
        "stated": [
            statement_fields(each) | {"start": each.start // MILLISECOND} for each in view.stated[:_LISTED]
        ],
    } | (_figures(layout, estimate) if estimate else {})


def drawing(status: DaemonStatus) -> Json | None:
    view = status.snapshot and status.snapshot.network
    if not view or not can_be_drawn(view.layout):
        return None
    return geometry(view.layout, status.recent.meters)


def colouring(status: DaemonStatus) -> Json | None:
    view = status.snapshot and status.snapshot.network
    return field(view.estimate) if view else None


def _correction(correction: Correction) -> Json:
    """A factor on a district's demands may name thousands of nodes."""
    return correction_fields(correction) | {"element": name_some(correction.elements)}


def _edition(status: DaemonStatus, layout: Layout) -> str:
    return str(hash((layout.nodes, layout.links, layout.coordinates.tobytes(), id(status.recent.meters))))


def _figures(layout: Layout, estimate: Estimate) -> Json:
    values, seen = estimate.states, estimate.observability
    return {
        "unobservable": int((estimate.island < 0).sum()),
        "states": [
            {"name": name, "estimate": float(values.estimate[at]), "margin": float(values.margin[at])}
            for at, name in enumerate(layout.states[:_STATES])
        ],
        "least_known": seen.posterior[:1] if seen else (),
        "most_alike": seen.measurement[:1] if seen else (),
    }
