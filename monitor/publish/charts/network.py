"""A network as the map's scripts take it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.findings import Finding
from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import Estimate, Layout
from monitor.publish.charts.findings import names_links, placed_at
from monitor.publish.charts.numbers import Json, short

_SIDE = 99_999  # of the square that the map is drawn in
_ON_NODES = (Quantity.PRESSURE, Quantity.HEAD, Quantity.LEVEL, Quantity.DEMAND)


def can_be_drawn(layout: Layout) -> bool:
    return bool(layout.nodes) and len(np.unique(layout.coordinates[_placed(layout)], axis=0)) > 1


class Places:
    """A place is a node's position, or the count of nodes plus a link's."""

    def __init__(self, layout: Layout, meters: Sequence[Meter]) -> None:
        self._layout = layout
        self.node = {name: at for at, name in enumerate(layout.nodes)}
        self.link = {name: len(self.node) + at for at, name in enumerate(layout.links)}
        self.meter = {}
        for meter in meters:
            first, second = (self.node, self.link) if meter.quantity in _ON_NODES else (self.link, self.node)
            if (at := first.get(meter.element, second.get(meter.element))) is not None:
                self.meter[meter.tag] = at

    def course(self, place: int) -> Floats:
        """A node's one point, or a link's from end to end."""
        layout, link = self._layout, place - len(self.node)
        if link < 0:
            return layout.coordinates.take([place], axis=0)
        start, end = layout.coordinates[layout.link_ends[link]]
        first, last = np.searchsorted(layout.vertex_link, [link, link + 1])
        return np.vstack([start, layout.vertices[first:last].reshape(-1, 2), end])

    def area_of(self, finding: Finding) -> tuple[Sequence[str], Sequence[str]]:
        """Its nodes and its links. Without a search area, only its kind says which an id of both means."""
        if finding.area.nodes or finding.area.pipes:
            return finding.area.nodes, finding.area.pipes
        names = placed_at(finding)
        links = [
            name for name in names if name in self.link and (names_links(finding) or name not in self.node)
        ]
        return [name for name in names if name in self.node and name not in links], links


def geometry(layout: Layout, meters: Sequence[Meter]) -> Json:
    """What never changes. `bends` holds the vertices of each link that has any, as x, y, x, y."""
    placed, sites = layout.coordinates[_placed(layout)], Places(layout, meters).meter
    corner: Floats = placed.min(axis=0)
    scale = _SIDE / float(np.ptp(placed, axis=0).max())

    def scaled(points: Floats) -> Floats:
        return ((points - corner) * scale).round()

    x, y = scaled(layout.coordinates).T
    bends = defaultdict[int, list[int]](list)
    for link, point in zip(
        layout.vertex_link.tolist(), scaled(layout.vertices.reshape(-1, 2)).astype(int).tolist(), strict=True
    ):
        bends[link] += point
    return {
        "nodes": layout.nodes,
        "links": layout.links,
        "x": x.tolist(),
        "y": y.tolist(),
        "ends": layout.link_ends.ravel().tolist(),
        "bends": bends,
        "kinds": {at: kind for at, kind in enumerate(layout.link_kinds) if kind != "pipe"},
        "stores": [at for at, kind in enumerate(layout.node_kinds) if kind != "junction"],
        "meters": {"tags": list(sites), "at": list(sites.values())},
    }


def field(estimate: Estimate | None) -> Json | None:
    """Each node's pressure and its margin, in m, the least known direction of the heads, and what to shut."""
    if estimate is None:
        return None
    weak = estimate.observability.posterior[:1] if estimate.observability else ()
    return {
        "pressure": estimate.pressure.estimate.round(2).tolist(),
        "margin": short(estimate.pressure.margin, 3),
        "isolations": {
            each.pipe: {"valves": each.valves, "links": each.links} for each in estimate.isolations
        },
        "weak": [
            {"node": node, "share": share}
            for way in weak
            for node, share in zip(way.elements, way.shares, strict=True)
        ],
    }


def _placed(layout: Layout) -> np.ndarray:
    return np.asarray(np.isfinite(layout.coordinates).all(axis=1))
