"""Boundaries between pressure zones that the model leaves open.

A boundary is often several shut valves. None does anything alone, so no search link by link finds it.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, dijkstra, maximum_flow

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.model import Link, Model

_MOST_LINKS = 4
_UNCUT = 1_000


def boundaries(
    model: Model, joining: Bools, cuttable: Bools, nodes: Ints, errors: Floats, gap: float
) -> Iterator[Ints]:
    """The fewest links that part the loggers at these nodes, where their errors fall in two far groups.

    Of the places where they could be, it gives those nearest to each group.
    """
    parts = model.parts(joining)
    for part in np.unique(parts[nodes]).tolist():
        within = parts[nodes] == part
        order = np.argsort(errors[within])
        steps = np.diff(errors[within][order])
        if steps.max(initial=0.0) > gap:
            low, high = np.split(nodes[within][order], [int(np.argmax(steps)) + 1])
            # The lower zone is the one that the PRVs feed.
            valves = model.are(Link.PRV) & (parts[model.start] == part) & (parts[model.end] == part)
            lower = _joined(
                model, _clear_of(model, joining, high), np.setdiff1d(np.r_[low, model.end[valves]], high)
            )
            apart = _clear_of(model, joining, lower)
            higher = _joined(model, apart, np.setdiff1d(np.r_[high, model.start[valves]], lower))
            yield from _least_cuts(model, joining, cuttable, lower, higher)


def _clear_of(model: Model, joining: Bools, nodes: Ints) -> Bools:
    return joining & ~np.isin(model.start, nodes) & ~np.isin(model.end, nodes)


def _joined(model: Model, joining: Bools, nodes: Ints) -> Ints:
    """These nodes and the mains between them, since a zone is all of a piece."""
    resistance = (model.length[joining] + 1) / model.diameter[joining].clip(0.01) ** 2
    graph = csr_array((resistance, (model.start[joining], model.end[joining])), (len(model.nodes),) * 2)
    joined = set(nodes[:1].tolist())
    before = dijkstra(graph, False, nodes[:1], return_predecessors=True)[1].ravel().tolist()
    for node in nodes.tolist():
        while node >= 0 and node not in joined:
            joined.add(node)
            node = before[node]
    return np.array(sorted(joined), dtype=np.int64)


def _least_cuts(model: Model, joining: Bools, cuttable: Bools, one: Ints, other: Ints) -> Iterator[Ints]:
    source, sink, start, end = (
        len(model.nodes),
        len(model.nodes) + 1,
        model.start[joining],
        model.end[joining],
    )
    tails = np.r_[start, end, np.full(len(one), source), other].astype(np.int32)
    heads = np.r_[end, start, one, np.full(len(other), sink)].astype(np.int32)
    room = np.r_[np.tile(np.where(cuttable[joining], 1, _UNCUT), 2), np.full(len(one) + len(other), _UNCUT)]
    graph = csr_array((room.astype(np.int32), (tails, heads)), (sink + 1, sink + 1))
    found = maximum_flow(graph, source, sink)
    if not 0 < found.flow_value <= _MOST_LINKS:
        return
    left = csr_array(graph - found.flow > 0)
    sides = breadth_first_order(left, source)[0], breadth_first_order(left.T, sink)[0]
    cuts = [joining & (np.isin(model.start, side) != np.isin(model.end, side)) for side in sides]
    yield from map(np.flatnonzero, np.unique(cuts, axis=0))
