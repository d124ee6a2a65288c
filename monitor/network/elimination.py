"""The factor of the head equations A, and the variances that independent errors give through it."""

import heapq
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network import kernels
from monitor.network.model import Model
from monitor.network.tape import Steps

_TINY = 1e-40


class Ordering:
    """The order in which nodes are eliminated, fewest neighbours first, and the links that this creates."""

    def __init__(self, model: Model) -> None:
        self.start, self.end, size = model.start, model.end, len(model.nodes)
        order, neighbours = _fewest_first(size, model.start, model.end)
        self.order = np.array(order)
        self.place = np.argsort(self.order)
        counts = [len(neighbours[node]) for node in order]
        self.starts = np.r_[0, np.cumsum(counts)]
        others = self.place[[other for node in order for other in neighbours[node]]]
        keys = np.sort(np.repeat(np.arange(size), counts) * size + others)
        columns, self.rows = np.divmod(keys, size)
        self.earlier, self.later = self.order[columns], self.order[self.rows]
        first, second = np.sort([self.place[model.start], self.place[model.end]], axis=0)
        self.entry = np.searchsorted(keys, first * size + second)  # of each link


@dataclass(frozen=True, slots=True)
class Factor:
    ordering: Ordering
    shares: Floats
    inverse_pivots: Floats  # 0 where the head is held
    head_variance: Floats
    flow_variance: Floats

    def solve(self, inflow: int, head: int) -> list[Steps]:
        """Steps from the rows of inflows that start at `inflow`, which they spoil, to the rows of heads."""
        order, earlier, later = self.ordering.order, self.ordering.earlier, self.ordering.later
        return [
            (inflow + later, inflow + earlier, self.shares),
            (head + order, inflow + order, self.inverse_pivots),
            (head + earlier[::-1], head + later[::-1], self.shares[::-1]),
        ]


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
    start, end, size = ordering.start, ordering.end, len(held)
    links = conductance + 1j * _TINY * link_error**2
    inner = ~held[start] & ~held[end]
    free_end = np.where(held[start], end, start)
    edge = np.zeros(len(ordering.rows), dtype=complex)
    np.add.at(edge, ordering.entry[inner], links[inner])
    ground = outflow + 1j * _TINY * node_error**2
    np.add.at(ground, free_end[~inner], links[~inner])
    ground = np.where(held, 1.0, ground)[ordering.order]

    pivot, down, across = np.empty(size, dtype=complex), np.empty(size, dtype=complex), np.zeros_like(edge)
    kernels.eliminate(ordering.starts, ordering.rows, edge, ground, pivot)
    kernels.resistances(ordering.starts, ordering.rows, edge, ground, pivot, across, down)
    down = np.where(held, 0.0, down[ordering.place])
    loss = np.where(inner, across[ordering.entry], down[free_end])
    flow_variance = conductance**2 * -loss.imag / _TINY + link_error**2 * (1 - 2 * conductance * loss.real)
    inverse = np.where(held[ordering.order], 0.0, 1 / pivot.real)
    return Factor(ordering, edge.real, inverse, -down.imag / _TINY, flow_variance)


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
