"""A network as the map's scripts take it."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.meters import Meter, Quantity
from monitor.domain.state import Estimate, Layout
from monitor.publish.charts.numbers import Json, short

_SIDE = 99_999  # of the square that the map is drawn in
_ON_NODES = (Quantity.PRESSURE, Quantity.HEAD, Quantity.LEVEL, Quantity.DEMAND)


def can_be_drawn(layout: Layout) -> bool:
    return bool(layout.nodes) and len(np.unique(layout.coordinates[_placed(layout)], axis=0)) > 1


def geometry(layout: Layout, meters: Sequence[Meter]) -> Json:
    """What never changes. A meter is `at` a node's position, or the count of nodes plus a link's."""
    placed = layout.coordinates[_placed(layout)]
    x, y = np.rint((layout.coordinates - placed.min(axis=0)) * (_SIDE / np.ptp(placed, axis=0).max())).T
    nodes = {name: at for at, name in enumerate(layout.nodes)}
    links = {name: len(nodes) + at for at, name in enumerate(layout.links)}
    sites = {}
    for meter in meters:
        first, second = (nodes, links) if meter.quantity in _ON_NODES else (links, nodes)
        if (at := first.get(meter.element, second.get(meter.element))) is not None:
            sites[meter.tag] = at
    return {
        "nodes": layout.nodes,
        "links": layout.links,
        "x": x.tolist(),
        "y": y.tolist(),
        "ends": layout.link_ends.ravel().tolist(),
        "stores": [at for at, kind in enumerate(layout.node_kinds) if kind != "junction"],
        "meters": {"tags": list(sites), "at": list(sites.values())},
    }


def field(estimate: Estimate | None) -> Json | None:
    """Each node's pressure and its margin, in m, and the least known direction of the heads."""
    if estimate is None:
        return None
    weak = estimate.observability.posterior[:1] if estimate.observability else ()
    return {
        "pressure": estimate.pressure.estimate.round(2).tolist(),
        "margin": short(estimate.pressure.margin, 3),
        "weak": [
            {"node": node, "share": share}
            for way in weak
            for node, share in zip(way.elements, way.shares, strict=True)
        ],
    }


def _placed(layout: Layout) -> np.ndarray:
    return np.asarray(np.isfinite(layout.coordinates).all(axis=1))
