"""The linearised network with the flows of its PRVs and PSVs as inputs, which makes it symmetric."""

import copy
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.estimation.unknowns import Scales
from monitor.network.jacobian import operator_loops
from monitor.network.jacobian.derivatives import Derivatives
from monitor.network.jacobian.elimination import factorise
from monitor.network.jacobian.linear_operator import LinearOperator, Steps
from monitor.network.jacobian.sparsity import Solving, Sparsity, Workspace


class _Solver(NamedTuple):
    passing: LinearOperator  # inflows to the nodes eliminated later; its transpose brings heads back
    rows: Ints
    inverse_pivots: Floats


class Response:
    """Each pass acts on a work array, whose rows `sparsity` describes."""

    def __init__(
        self, space: Workspace, sparsity: Sparsity, scales: Scales, derivatives: Derivatives, spread: Floats
    ) -> None:
        self._space, self._sparsity, unknowns = space, sparsity, space.unknowns
        node, link = scales.node * spread[unknowns.nodes], scales.link * spread[unknowns.links]
        node_error, link_error = node * derivatives.served, link * derivatives.drive
        self.factor = factorise(
            space.ordering,
            sparsity.held,
            derivatives.conductance,
            derivatives.outflow,
            link_error,
            node_error,
        )
        self._whole, self._trunk = self._solver(space.whole), self._solver(space.trunk)
        link_error[sparsity.valves] = 1.0  # the unknown is then the flow itself
        shared = -derivatives.served * scales.shared_demand
        common = unknowns.priors.common_demand * spread[unknowns.common_demand]
        of_nodes = -node_error, shared * common, shared * unknowns.district_sigma * spread[unknowns.district]
        roughness = scales.shared_roughness * spread[unknowns.common_roughness]
        of_links = link_error, derivatives.drive * roughness, derivatives.conductance
        fixing = node[sparsity.sources], link[sparsity.valves]
        self._weigh(np.concatenate([[1.0], *of_nodes, -derivatives.outflow, *of_links, *fixing]))

    def scaled(self, shares: Floats) -> "Response":
        """As if each unknown were first multiplied by its share."""
        unknowns, scaled = self._space.unknowns, copy.copy(self)
        scaled._weigh(self._table.copy())
        (_, nodes, _, links, _), before = scaled._tables, scaled._before
        shares = np.concatenate([shares, np.ones(self._space.work.rows - len(shares))])
        nodes[0] *= shares[unknowns.nodes]
        nodes[1] *= shares[unknowns.common_demand]
        nodes[2] *= shares[unknowns.district]
        links[0] *= shares[self._sparsity.link_rows[0]]
        links[1] *= shares[unknowns.common_roughness]
        before.weights[:] *= shares[before.sources]
        return scaled

    def to_readings(self, work: Floats) -> Floats:
        """From the unknowns and the valves' flows."""
        self._push(work, self._trunk)
        self._after.run(work)
        return work[self._sparsity.readings]

    def to_states(self, work: Floats) -> Floats:
        """From the unknowns and the valves' flows."""
        space, (_, _, link_rows, links, common) = self._space, self._tables
        self._push(work, self._whole)
        operator_loops.flows(work, link_rows, links, common, space.flow)
        return work[space.head : space.gauge]

    def from_readings(self, work: Floats, weights: Floats) -> None:
        """The transpose of `to_readings`, but for the valves' flows, which it leaves at zero."""
        self._back_to_inflows(work, weights)
        self._back_to_unknowns(work)
        work[self._sparsity.valve_flows] = 0

    def from_states(self, work: Floats, weights: Floats) -> None:
        """The transpose of `to_states`. The weights may stop short of the flows."""
        space, nodes = self._space, len(self._space.model.nodes)
        work[space.head :] = 0
        _fill(work[space.head :], weights)
        direct, through_heads = self._flow_tapes(np.unique((weights[nodes:] != 0).nonzero()[0]))
        through_heads.run_back(work)
        self._solve(work, self._whole, self._whole)
        self._back_to_unknowns(work)
        direct.run_back(work)

    def to_inflows(self, work: Floats, weights: Floats) -> Floats:
        """What one more m³/s into each node does to these weighted sums of the readings."""
        self._back_to_inflows(work, weights)
        work[self._sparsity.held_rows] = work[self._sparsity.held_inflows]
        return work[self._space.head : self._space.flow]

    def _flow_tapes(self, links: Ints) -> list[LinearOperator]:
        if not len(links):
            return [LinearOperator(links, links, np.empty(0))] * 2
        steps = self._sparsity.flow_steps(self._space.flow + links, links)
        return [Steps.of(*parts).operator(self._table) for parts in steps]

    def _weigh(self, table: Floats) -> None:
        sparsity, nodes, links = self._sparsity, len(self._space.model.nodes), len(self._space.model.links)
        self._table, self._before, self._after = (
            table,
            sparsity.before.operator(table),
            sparsity.after.operator(table),
        )
        self._tables = (
            sparsity.node_rows,
            table[1 : 1 + 4 * nodes].reshape(4, nodes),
            sparsity.link_rows,
            table[1 + 4 * nodes :][: 3 * links].reshape(3, links),
            self._space.unknowns.common_demand,
        )

    def _solver(self, solving: Solving) -> _Solver:
        shares, inverses = self.factor.shares[solving.entries], self.factor.inverse_pivots[solving.pivots]
        return _Solver(LinearOperator(solving.later, solving.earlier, shares), solving.rows, inverses)

    def _solve(self, work: Floats, given: _Solver, wanted: _Solver) -> None:
        """From inflows, which are zero outside one part of the factor, to the heads in another."""
        both = given if wanted is self._whole else wanted
        given.passing.run(work)
        operator_loops.scale(work, both.rows, both.inverse_pivots)
        wanted.passing.run_back(work)

    def _push(self, work: Floats, wanted: _Solver) -> None:
        work[self._sparsity.held_rows] = work[self._space.gauge :] = 0
        operator_loops.spread(work, *self._tables)
        self._before.run(work)
        self._solve(work, self._whole, wanted)

    def _back_to_inflows(self, work: Floats, weights: Floats) -> None:
        space = self._space
        work[space.head : space.flow] = work[space.gauge :] = 0
        _fill(work[space.gauge :], weights)
        self._after.run_back(work)
        self._solve(work, self._trunk, self._whole)

    def _back_to_unknowns(self, work: Floats) -> None:
        work[self._sparsity.settings] = work[self._space.unknowns.common_demand : self._space.head] = 0
        operator_loops.gather(work, *self._tables)
        self._before.run_back(work)


def _fill(work: Floats, weights: Floats) -> None:
    """Its first rows and columns."""
    work[tuple(map(slice, weights.shape))] = weights
