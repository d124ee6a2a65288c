"""Where events are, for a crew: their search areas and isolating valves, as fields, words and GeoJSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import isfinite

import numpy as np

from monitor.config.crs import to_wgs84
from monitor.domain.arrays import Floats
from monitor.domain.findings import Event, Finding
from monitor.domain.meters import Meter
from monitor.domain.results import Snapshot
from monitor.domain.state import Isolation, Layout
from monitor.domain.times import format_instant
from monitor.publish.charts.findings import suspects_of
from monitor.publish.charts.network import Places
from monitor.publish.charts.numbers import Json
from monitor.publish.fields import event_fields
from monitor.publish.state import LITRES

Isolations = Mapping[str, Isolation]  # by pipe
OPENING = '{"type":"FeatureCollection","name":"mainswatch events"'  # by which a file is known as ours


def isolations_in(snapshot: Snapshot | None) -> Isolations:
    estimate = snapshot and snapshot.network and snapshot.network.estimate
    return {each.pipe: each for each in estimate.isolations} if estimate else {}


def place_fields(event: Event, isolations: Isolations) -> Json:
    """Empty for an event with no search area. A flood has that of its first leak."""
    finding = next((part for part in event.parts if part.area.nodes or part.area.pipes), None)
    if finding is None:
        return {}
    isolation = isolation_of(finding, isolations)
    area = {"nodes": list(finding.area.nodes), "pipes": list(finding.area.pipes)}
    return {"area": area, "isolation": isolation and _isolation_fields(isolation)}


def isolation_of(finding: Finding, isolations: Isolations) -> Isolation | None:
    return isolations.get(finding.area.pipes[0]) if finding.area.pipes and finding.area.nodes else None


def feature_collection(
    events: Iterable[Event], layout: Layout, meters: Sequence[Meter], isolations: Isolations
) -> Json:
    shapes = _Shapes(layout, meters)
    features = [feature for event in events for feature in _features(event, shapes, isolations)]
    return {"type": "FeatureCollection", "name": "mainswatch events", "features": features}


def _isolation_fields(isolation: Isolation) -> Json:
    def rounded(value: float) -> float | None:
        return round(value, 2) if isfinite(value) else None

    return {
        "pipe": isolation.pipe,
        "time": format_instant(isolation.time),
        "valves": list(isolation.valves),
        "cut_off": list(isolation.cut_off),
        "demand": rounded(LITRES * isolation.demand),
        "lowest_node": isolation.lowest_node or None,
        "lowest_pressure": rounded(isolation.lowest_pressure),
        "pressure_before": rounded(isolation.pressure_before),
        "summary": isolation.summary,
    }


class _Shapes:
    """The geometry of a place is None where the model has no coordinates for it."""

    def __init__(self, layout: Layout, meters: Sequence[Meter]) -> None:
        self.places, self._layout = Places(layout, meters), layout

    def of(self, place: int | None, as_point: bool = False) -> Json | None:
        if place is None or not np.isfinite(line := self.places.course(place)).all():
            return None
        if as_point or len(line) == 1:
            return {"type": "Point", "coordinates": self._written(_middle(line))[0]}
        return {"type": "LineString", "coordinates": self._written(line)}

    def _written(self, points: Floats) -> list[list[float]]:
        crs = self._layout.crs
        written: list[list[float]] = (to_wgs84(points, crs).round(7) if crs else points).tolist()
        return written


def _middle(line: Floats) -> Floats:
    return (line[(len(line) - 1) // 2 :][:1] + line[len(line) // 2 :][:1]) / 2


def _features(event: Event, shapes: _Shapes, isolations: Isolations) -> Iterator[Json]:
    """The event itself at its likeliest place, then each element that it concerns."""
    places, fields = shapes.places, event_fields(event)
    parts: list[tuple[str, str, int | None]] = []  # a role, a name and a place
    for finding in event.parts:
        nodes, links = places.area_of(finding)
        parts += [("node", name, places.node.get(name)) for name in nodes]
        parts += [("pipe", name, places.link.get(name)) for name in links]
        if isolation := isolation_of(finding, isolations):
            parts += [
                ("valve", *valve)
                for valve in zip(isolation.valves, map(places.link.get, isolation.links), strict=True)
            ]
    parts += [("meter", tag, places.meter[tag]) for tag in suspects_of(event) if tag in places.meter]
    if not parts:
        return

    def feature(geometry: Json | None, properties: Json) -> Json:
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    yield feature(shapes.of(parts[0][2], True), fields | {"role": "event"} | place_fields(event, isolations))
    shared, ranks = {key: fields[key] for key in ("id", "kind", "severity", "state")}, dict[str, int]()
    for role, name, place in parts:
        ranks[role] = ranks.get(role, 0) + 1
        yield feature(
            shapes.of(place, role != "pipe"), shared | {"role": role, "element": name, "rank": ranks[role]}
        )
