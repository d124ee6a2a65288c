"""The compiled loops that take vectors through a linearisation. `work` is as in `simd`."""

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats, Ints
from monitor.domain.compiled import compiled
from monitor.network.jacobian.simd import get, put, total, zero

Rows = NDArray[np.uint32]


@compiled
def sweep(work: Floats, targets: Ints, sources: Ints, weights: Floats, backwards: bool) -> None:
    """Run an operator. Backwards, it applies the transpose."""
    if backwards:
        for step in range(len(weights) - 1, -1, -1):
            put(work, sources[step], get(work, sources[step]) + weights[step] * get(work, targets[step]))
    else:
        for step in range(len(weights)):
            put(work, targets[step], get(work, targets[step]) + weights[step] * get(work, sources[step]))


@compiled
def scale(work: Floats, rows: Ints, factors: Floats) -> None:
    for at in range(len(rows)):
        put(work, rows[at], factors[at] * get(work, rows[at]))


@compiled
def spread(work: Floats, node_rows: Rows, nodes: Floats, link_rows: Rows, links: Floats, common: int) -> None:
    """From the unknowns to the inflow at each node, with all heads fixed. `sparsity` describes the tables."""
    demand, roughness = get(work, common), get(work, common + 1)
    for node in range(node_rows.shape[1]):
        shared = nodes[1, node] * demand + nodes[2, node] * get(work, node_rows[1, node])
        put(work, node_rows[0, node], nodes[0, node] * get(work, node) + shared)
    for link in range(link_rows.shape[1]):
        start, end = link_rows[1, link], link_rows[2, link]
        flow = links[0, link] * get(work, link_rows[0, link]) + links[1, link] * roughness
        put(work, start, get(work, start) - flow)
        put(work, end, get(work, end) + flow)


@compiled
def gather(work: Floats, node_rows: Rows, nodes: Floats, link_rows: Rows, links: Floats, common: int) -> None:
    """The transpose of `spread`. The rows of the shared unknowns must start at zero."""
    demand = roughness = zero(work)
    for node in range(node_rows.shape[1]):
        weight, district = get(work, node_rows[0, node]), node_rows[1, node]
        put(work, node, nodes[0, node] * weight)
        demand = demand + nodes[1, node] * weight
        if nodes[2, node]:
            put(work, district, get(work, district) + nodes[2, node] * weight)
    for link in range(link_rows.shape[1]):
        weight = get(work, link_rows[2, link]) - get(work, link_rows[1, link])
        put(work, link_rows[0, link], links[0, link] * weight)
        roughness = roughness + links[1, link] * weight
    put(work, common, demand)
    put(work, common + 1, roughness)


@compiled
def flows(work: Floats, link_rows: Rows, links: Floats, common: int, first: int) -> None:
    """From the unknowns and the heads to the flows, whose rows begin at `first`."""
    roughness = get(work, common + 1)
    for link in range(link_rows.shape[1]):
        driven = links[0, link] * get(work, link_rows[0, link]) + links[1, link] * roughness
        loss = get(work, link_rows[3, link]) - get(work, link_rows[4, link])
        put(work, first + link, driven + links[2, link] * loss)


@compiled
def add_products(sums: Floats, one: Floats, other: Floats, weights: Floats) -> None:
    """sums += weights @ (one * other).T"""
    for at in range(len(weights)):
        weight = get(weights, at)
        for row in range(len(one)):
            sums[at, row] += total(weight * (get(one, row) * get(other, row)))
