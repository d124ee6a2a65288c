"""The compiled loops that take vectors through a linearisation.

`work` is one vector, or has a vector in each column, called a lane. What does not depend on the lane is read
before the loop over them, or that loop would not vectorise.
"""

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats, Ints
from monitor.domain.compiled import compiled

Rows = NDArray[np.uint32]


@compiled
def sweep(work: Floats, targets: Ints, sources: Ints, weights: Floats, backwards: bool) -> None:
    """Run an operator. Backwards, it applies the transpose."""
    if backwards:
        targets, sources, weights = sources[::-1], targets[::-1], weights[::-1]
    rows, lanes = _in_lanes(work)
    for step in range(len(weights)):
        target, source, weight = targets[step], sources[step], weights[step]
        for lane in range(lanes):
            rows[target, lane] += weight * rows[source, lane]


@compiled
def scale(work: Floats, scaled: Ints, factors: Floats) -> None:
    rows, lanes = _in_lanes(work)
    for at in range(len(scaled)):
        row, factor = scaled[at], factors[at]
        for lane in range(lanes):
            rows[row, lane] *= factor


@compiled
def spread(work: Floats, node_rows: Rows, nodes: Floats, link_rows: Rows, links: Floats, common: int) -> None:
    """From the unknowns to the inflow at each node, with all heads fixed. `sparsity` describes the tables."""
    rows, lanes = _in_lanes(work)
    demand, roughness = rows[common].copy(), rows[common + 1].copy()
    for node in range(node_rows.shape[1]):
        inflow, district = node_rows[0, node], node_rows[1, node]
        own, by_all, by_district = nodes[0, node], nodes[1, node], nodes[2, node]
        for lane in range(lanes):
            shared = by_all * demand[lane] + by_district * rows[district, lane]
            rows[inflow, lane] = own * rows[node, lane] + shared
    for link in range(link_rows.shape[1]):
        unknown, start, end = link_rows[0, link], link_rows[1, link], link_rows[2, link]
        own, by_all = links[0, link], links[1, link]
        for lane in range(lanes):
            flow = own * rows[unknown, lane] + by_all * roughness[lane]
            rows[start, lane] -= flow
            rows[end, lane] += flow


@compiled
def gather(work: Floats, node_rows: Rows, nodes: Floats, link_rows: Rows, links: Floats, common: int) -> None:
    """The transpose of `spread`. The rows of the shared unknowns must start at zero."""
    rows, lanes = _in_lanes(work)
    demand, roughness = np.zeros(lanes), np.zeros(lanes)
    for node in range(node_rows.shape[1]):
        inflow, district = node_rows[0, node], node_rows[1, node]
        own, by_all, by_district = nodes[0, node], nodes[1, node], nodes[2, node]
        for lane in range(lanes):
            weight = rows[inflow, lane]
            rows[node, lane] = own * weight
            demand[lane] += by_all * weight
            if by_district:
                rows[district, lane] += by_district * weight
    for link in range(link_rows.shape[1]):
        unknown, start, end = link_rows[0, link], link_rows[1, link], link_rows[2, link]
        own, by_all = links[0, link], links[1, link]
        for lane in range(lanes):
            weight = rows[end, lane] - rows[start, lane]
            rows[unknown, lane] = own * weight
            roughness[lane] += by_all * weight
    for lane in range(lanes):
        rows[common, lane], rows[common + 1, lane] = demand[lane], roughness[lane]


@compiled
def flows(work: Floats, link_rows: Rows, links: Floats, common: int, first: int) -> None:
    """From the unknowns and the heads to the flows, whose rows begin at `first`."""
    rows, lanes = _in_lanes(work)
    roughness = rows[common + 1].copy()
    for link in range(link_rows.shape[1]):
        unknown, start, end = link_rows[0, link], link_rows[3, link], link_rows[4, link]
        own, by_all, by_loss = links[0, link], links[1, link], links[2, link]
        for lane in range(lanes):
            driven = own * rows[unknown, lane] + by_all * roughness[lane]
            rows[first + link, lane] = driven + by_loss * (rows[start, lane] - rows[end, lane])


@compiled
def copy_rows(work: Floats, copied: Ints, factors: Floats, into: Floats, first: int) -> None:
    """into[:, first : first + lanes] = work[copied] * factors[:, None]"""
    for at in range(len(copied)):
        source, target, factor = work[copied[at]], into[at, first:], factors[at]
        for lane in range(len(source)):
            target[lane] = factor * source[lane]


@compiled
def add_products(sums: Floats, one: Floats, other: Floats, sign: float) -> None:
    """sums += sign * (one * other).sum(axis=1)"""
    for row in range(len(one)):
        total = 0.0
        for lane in range(one.shape[1]):
            total += one[row, lane] * other[row, lane]
        sums[row] += sign * total


@compiled
def _in_lanes(work: Floats) -> tuple[Floats, int]:
    lanes = work.shape[-1] if work.ndim == 2 else 1
    return work.reshape(len(work), lanes), lanes
