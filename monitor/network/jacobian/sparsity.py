"""Which rows of the work array a linearisation joins. That changes only when a status does, so it is kept.

The rows are the unknowns, the flows of the PRVs and PSVs, the heads, the flows, the gauges, the imbalances at
the nodes that those valves hold, and one for what flows into any other fixed head. A free node's row holds
its inflow until the equations are solved, and then its head.

The weights of the steps come from one table: a 1; four entries a node, for its inflow against its own, the
common and its district's unknown and against its head; and three a link, for its flow against its own and the
common unknown and against the head across it. Each kind lies in a run. The fixed heads' scales come last.
"""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.network.epanet.hydraulics import ACTIVE, Solution
from monitor.network.epanet.model import Link, Model
from monitor.network.estimation.unknowns import Unknowns
from monitor.network.jacobian.derivatives import Derivatives
from monitor.network.jacobian.elimination import Ordering
from monitor.network.jacobian.linear_operator import Part, Steps, WorkArrays
from monitor.network.metering import Metering

_KEPT_NODES = 100_000  # over all the wirings that are kept


@dataclass(frozen=True, slots=True)
class Solving:
    """The factor's entries and pivots, or some of them, and the rows that they act on."""

    entries: Ints
    later: Ints
    earlier: Ints
    pivots: Ints
    rows: Ints


class Workspace:
    """The rows, and all else that the linearisations of a model share."""

    def __init__(self, model: Model, metering: Metering, unknowns: Unknowns) -> None:
        self.model, self.metering, self.unknowns, self.ordering = model, metering, unknowns, Ordering(model)
        self._holding = model.are(Link.PRV, Link.PSV)
        valves = int(self._holding.sum())
        self.head = unknowns.size + valves
        self.flow = self.head + len(model.nodes)
        self.gauge = self.flow + len(model.links)
        rows = self.gauge + len(metering.gauges) + valves + 1
        self.work = WorkArrays(rows)

        # The gauges and the valves touch few nodes, and only those eliminated after these matter to them.
        links = self._holding | model.links_at(self._ends(self._holding))
        links[metering.element[metering.of_flow]] = True
        touched = self._ends(links)
        touched[metering.element[~metering.of_flow]] = True
        self.whole = self._solving(np.ones_like(touched))
        self.trunk = self._solving(self.ordering.reached_from(touched))
        self._kept: dict[bytes, Sparsity] = {}

    def sparsity(self, solution: Solution, derivatives: Derivatives) -> "Sparsity":
        masks = (
            ~np.isnan(solution.head),
            self._holding & (solution.status == ACTIVE),
            derivatives.conductance > 0,
            derivatives.outflow > 0,
        )
        key = b"".join([mask.tobytes() for mask in masks])
        if key not in self._kept:
            if len(self._kept) > min(_KEPT_NODES // len(self.model.nodes), 64):
                self._kept.clear()
            self._kept[key] = Sparsity(self, *masks)
        return self._kept[key]

    def _ends(self, links: Bools) -> Bools:
        nodes = np.zeros(len(self.model.nodes), dtype=bool)
        nodes[self.model.start[links]] = nodes[self.model.end[links]] = True
        return nodes

    def _solving(self, nodes: Bools) -> Solving:
        ordering = self.ordering
        entries, pivots = np.flatnonzero(nodes[ordering.earlier]), np.flatnonzero(nodes[ordering.order])
        later, earlier = self.head + ordering.later[entries], self.head + ordering.earlier[entries]
        return Solving(entries, later, earlier, pivots, self.head + ordering.order[pivots])


class Sparsity:
    def __init__(self, space: Workspace, wet: Bools, holding: Bools, conducting: Bools, leaky: Bools) -> None:
        model, unknowns, self._space = space.model, space.unknowns, space
        nodes, links = len(model.nodes), len(model.links)
        self.valves = np.flatnonzero(holding & wet[model.start] & wet[model.end])
        self._pinned = np.where(model.are(Link.PRV), model.end, model.start)[self.valves]
        self.held, self.observable = _find_held(model, wet, self._pinned, conducting, leaky)
        self.blind = space.metering.of_head.copy()  # the gauges of heads that mean nothing
        self.blind[self.blind] = ~self.observable[space.metering.element[self.blind]]

        imbalance, count = space.gauge + len(space.metering.gauges), len(self.valves)
        self.valve_flows = slice(unknowns.size, unknowns.size + count)
        self.readings = slice(space.gauge, imbalance + count)  # the gauges, then the imbalances
        inflow = np.where(self.held, space.work.rows - 1, space.head + np.arange(nodes))
        inflow[self._pinned] = imbalance + np.arange(count)
        own = nodes + np.arange(links)
        own[self.valves] = unknowns.size + np.arange(count)
        heads = space.head + model.start, space.head + model.end
        self.node_rows = np.array([inflow, unknowns.district], dtype=np.uint32)
        self.link_rows = np.array([own, inflow[model.start], inflow[model.end], *heads], dtype=np.uint32)
        self.held_rows, self.held_inflows = space.head + np.flatnonzero(self.held), inflow[self.held]
        self.sources = np.flatnonzero(~model.junction)
        self.settings = nodes + self.valves  # their unknowns
        self.fixing = np.r_[self.sources, self.settings]  # the unknowns that set a head

        self._of_node, self._of_link = 1 + nodes * np.arange(4), 1 + 4 * nodes + links * np.arange(3)
        direct, through_heads = self._gauge_steps()
        self.before, self.after = Steps.of(*self._held_steps(), *direct), Steps.of(*through_heads)

    def flow_steps(self, rows: Ints, links: Ints) -> tuple[list[Part], list[Part]]:
        """What these links' flows take from the unknowns, and what from the heads."""
        own, _, _, start, end = self.link_rows[:, links].astype(np.int64)
        drive, shared, conductance = self._of_link[:, None] + links
        return (
            [(rows, own, drive, 1), (rows, self._space.unknowns.common_roughness, shared, 1)],
            [(rows, start, conductance, 1), (rows, end, conductance, -1)],
        )

    def _held_steps(self) -> list[Part]:
        """From the unknowns to the fixed heads, and on to their neighbours' inflows."""
        model, head = self._space.model, self._space.head
        scales = self._of_link[2] + len(model.links) + np.arange(len(self.fixing))
        parts: list[Part] = [(head + np.r_[self.sources, self._pinned], self.fixing, scales, 1)]
        for near, far in ((model.start, model.end), (model.end, model.start)):
            at = np.flatnonzero(self.held[far] & ~self.held[near])
            parts.append((head + near[at], head + far[at], self._of_link[2] + at, 1))
        return parts

    def _gauge_steps(self) -> tuple[list[Part], list[Part]]:
        space = self._space
        model, metering, unknowns, head = space.model, space.metering, space.unknowns, space.head
        rows, element = space.gauge + np.arange(len(metering.gauges)), metering.element
        direct, through_heads = self.flow_steps(rows[metering.of_flow], element[metering.of_flow])
        through_heads.append((rows[metering.of_head], head + element[metering.of_head], 0, 1))
        rows, nodes = rows[metering.of_demand], element[metering.of_demand]
        *entries, outflow = self._of_node[:, None] + nodes
        for unknown, entry in zip(
            (nodes, unknowns.common_demand, unknowns.district[nodes]), entries, strict=True
        ):
            direct.append((rows, unknown, entry, -1))
        through_heads.append((rows, head + nodes, outflow, -1))

        inflow, pinned = self.node_rows[0].astype(np.int64), np.unique(self._pinned)
        through_heads.append((inflow[pinned], head + pinned, self._of_node[3] + pinned, 1))
        for near, far in ((model.start, model.end), (model.end, model.start)):
            at = np.flatnonzero(np.isin(near, pinned))
            through_heads.append((inflow[near[at]], head + far[at], self._of_link[2] + at, 1))
            through_heads.append((inflow[near[at]], head + near[at], self._of_link[2] + at, -1))
        return direct, through_heads


def _find_held(
    model: Model, wet: Bools, pinned: Ints, conducting: Bools, leaky: Bools
) -> tuple[Bools, Bools]:
    """The nodes whose heads are not solved for, and those whose heads mean something."""
    held = ~model.junction | ~wet
    held[pinned] = True
    parts = model.parts(conducting)
    # A part that only a flow control valve feeds, say, has nothing to set its heads.
    floating = (np.bincount(parts, held | leaky) == 0)[parts]
    held[np.flatnonzero(floating)[np.unique(parts[floating], return_index=True)[1]]] = True
    return held, wet & ~floating
