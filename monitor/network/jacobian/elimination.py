"""The factor of the head equations A, and the variances that independent errors give through it."""

import heapq
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.model import Model
from monitor.network.jacobian import kernels


class Ordering:
    """The order in which nodes are eliminated, fewest neighbours first, and the links that this creates."""

    def __init__(self, model: Model) -> None:
        size = len(model.nodes)
        order, neighbours = _fewest_first(size, model.start, model.end)
        order = _by_branches(order, neighbours)
        self.order = np.array(order)
        self.place = np.argsort(self.order)
        counts = [len(neighbours[node]) for node in order]
        self.starts = np.r_[0, np.cumsum(counts)]
        others = self.place[[other for node in order for other in neighbours[node]]]
        keys = np.sort(np.repeat(np.arange(size), counts) * size + others)
        columns, self.rows = np.divmod(keys, size)
        self.earlier, self.later = self.order[columns], self.order[self.rows]
        first, second = np.sort([self.place[model.start], self.place[model.end]], axis=0)
        self.links = np.array([model.start, model.end, np.searchsorted(keys, first * size + second)])

    def reached_from(self, nodes: Bools) -> Bools:
        """These nodes, and all to which their elimination passes anything on."""
        reached = nodes.tolist()
        for earlier, later in zip(self.earlier.tolist(), self.later.tolist(), strict=True):
            reached[later] |= reached[earlier]
        return np.array(reached)


@dataclass(frozen=True, slots=True)
class Factor:
    shares: Floats  # of the earlier node's inflow, that each entry passes to the later
    inverse_pivots: Floats  # in the order of elimination; 1 where the head is held
    variance: Floats  # of every head, then every flow


def factorise(
    ordering: Ordering,
    held: Bools,
    conductance: Floats,
    outflow: Floats,
    link_error: Floats,
    node_error: Floats,
) -> Factor:
    """The errors are standard deviations of flow along each link and out of each node, at fixed heads.

    Their covariance B has the form of A itself, and A⁻¹BA⁻¹ = −d/dε (A + εB)⁻¹. So one complex step gives the
    variance of every head, and of every link's loss, for about the cost of the factor.
    """
    of_links, of_nodes = np.array([conductance, link_error]), np.array([outflow, node_error])
    edge, across = np.zeros((2, len(ordering.rows)), dtype=complex)
    ground, pivot, down = np.empty((3, len(held)), dtype=complex)
    variance = np.empty(len(held) + len(conductance))
    kernels.assemble(ordering.links, ordering.place, held, of_links, of_nodes, edge, ground)
    kernels.eliminate(ordering.starts, ordering.rows, edge, ground, pivot)
    kernels.resistances(ordering.starts, ordering.rows, edge, ground, pivot, across, down)
    kernels.variances(ordering.links, ordering.place, held, of_links, across, down, variance)
    return Factor(edge.real, 1 / pivot.real, variance)


def _fewest_first(size: int, start: Ints, end: Ints) -> tuple[list[int], list[set[int]]]:
    """The order, and the neighbours that each node has when its turn comes."""
    neighbours: list[set[int]] = [set() for _ in range(size)]
    for one, other in zip(start.tolist(), end.tolist(), strict=True):
        neighbours[one].add(other)
        neighbours[other].add(one)
    waiting = sorted((len(around), node) for node, around in enumerate(neighbours))
    order: dict[int, None] = {}
    while waiting:
        degree, node = heapq.heappop(waiting)
        if node not in order and degree == len(neighbours[node]):
            order[node] = None
            for other in neighbours[node]:
                neighbours[other] |= neighbours[node]
                neighbours[other] -= {node, other}
                heapq.heappush(waiting, (len(neighbours[other]), other))
    return list(order), neighbours


def _by_branches(order: list[int], neighbours: list[set[int]]) -> list[int]:
    """The same elimination, with each node straight after those that lead to it, which are then in cache."""
    place = {node: at for at, node in enumerate(order)}
    waiting: list[int] = []
    leading: list[list[int]] = [[] for _ in order]
    for node in order:
        (leading[min(neighbours[node], key=place.__getitem__)] if neighbours[node] else waiting).append(node)
    backwards = []
    while waiting:
        backwards.append(waiting.pop())
        waiting += leading[backwards[-1]]
    return backwards[::-1]
