"""The response of every head, flow and gauge to the unknowns, around one solution.

T is the map from the unknowns to the states (every head, then every flow) and J the one to the gauges. The
unknowns' prior covariance is the identity, so the states' is TTᵀ and the gauges' JJᵀ.
"""

from functools import cached_property

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.elimination import factorise
from monitor.network.hydraulics import ACTIVE, Solution
from monitor.network.model import Link
from monitor.network.plant import Plant
from monitor.network.tape import Steps, Tape, blocks, steps
from monitor.network.unknowns import Case


class Linearisation:
    """An active PRV or PSV holds one head, and passes whatever flow balances that node.

    The tape first solves with those flows fixed, which is a symmetric problem, and then adds the response to
    the flows that cancel the imbalances.
    """

    def __init__(self, plant: Plant, case: Case, point: Floats, solution: Solution) -> None:
        self._plant, model = plant, plant.model
        self.point, self.solution = point, solution
        self._scales, self._slopes = plant.unknowns.scales(case, point), plant.physics.slopes(solution)
        nodes, links, gauges = len(model.nodes), len(model.links), len(plant.metering.gauges)
        wet = ~np.isnan(solution.head)
        active = (
            model.are(Link.PRV, Link.PSV) & (solution.status == ACTIVE) & wet[model.start] & wet[model.end]
        )
        self._valves = np.flatnonzero(active)
        self._pinned = np.where(model.are(Link.PRV), model.end, model.start)[self._valves]
        self._held, self.observable = self._find_held(wet)
        self.blind = plant.metering.of_head.copy()  # the gauges of heads that mean nothing
        self.blind[self.blind] = ~self.observable[plant.metering.element[self.blind]]

        sizes = [
            plant.unknowns.size,
            nodes,
            nodes,
            links,
            gauges,
            len(self._valves),
            2 * nodes * active.any(),
        ]
        self._inflow, self._head, self._flow, self._gauge, self._imbalance, self._again, rows = np.cumsum(
            sizes
        )
        self._work = plant.work[:rows]
        self._unknowns, self._gauges = slice(0, self._inflow), slice(self._gauge, self._imbalance)
        self._states = slice(self._head, self._gauge)

        self._link_error = self._slopes.drive * self._scales.link
        node_error = self._scales.demand * self._slopes.served
        self._factor = factorise(
            plant.ordering,
            self._held,
            self._slopes.conductance,
            self._slopes.outflow,
            self._link_error,
            node_error,
        )
        self._solving, self._reading = self._solve_steps(), self._read_steps()
        self._tape = Tape.of(self._solving + self._valve_steps() + self._reading)
        self._to_gauges = self._tape.between(slice(0, self._head), self._gauges, rows)

    def gram(self) -> Floats:
        """JJᵀ."""
        count = self._gauges.stop - self._gauges.start
        gram, unit = np.empty((count, count)), np.eye(count)
        for columns, width in blocks(count):
            self._pull(unit[:, columns])
            self._push(self._to_gauges)
            gram[:, columns] = self._work[self._gauges, :width]
        symmetric: Floats = (gram + gram.T) / 2
        return symmetric

    def survey(self, shares: Floats, unknowns: Ints) -> tuple[Floats, Floats, Floats]:
        """In one pass: J·diag(shares)·Jᵀ, every node's signature, and these unknowns' rows of Jᵀ."""
        count, work = self._gauges.stop - self._gauges.start, self._work
        gram, unit = np.empty((count, count)), np.eye(count)
        signatures, rows = np.empty((self._head - self._inflow, count)), np.empty((len(unknowns), count))
        for columns, width in blocks(count):
            self._pull(unit[:, columns])
            signatures[:, columns] = -work[self._inflow : self._head, :width]
            rows[:, columns] = work[unknowns, :width]
            work[self._unknowns] *= shares[:, None]
            self._push(self._to_gauges)
            gram[:, columns] = work[self._gauges, :width]
        return (gram + gram.T) / 2, signatures, rows

    def pull(self, weights: Floats) -> Floats:
        """Jᵀ times a vector."""
        self._pull(weights[:, None])
        return self._work[self._unknowns, 0].copy()

    def push(self, change: Floats) -> Floats:
        """J times a vector."""
        self._work[self._unknowns, 0] = change
        self._push(self._to_gauges)
        return self._work[self._gauges, 0].copy()

    def respond(self, changes: Floats) -> Floats:
        """T times each column."""
        result = np.empty((self._gauge - self._head, changes.shape[1]))
        for columns, width in blocks(changes.shape[1]):
            self._work[self._unknowns, :width] = changes[:, columns]
            self._push(self._to_states)
            result[:, columns] = self._work[self._states, :width]
        return result

    def signatures(self, weights: Floats) -> Floats:
        """What one more m³/s out of each node (a row) does to each column's weighted sum of gauges."""
        signatures = np.empty((self._head - self._inflow, weights.shape[1]))
        for columns, width in blocks(weights.shape[1]):
            self._pull(-weights[:, columns])
            signatures[:, columns] = self._work[self._inflow : self._head, :width]
        return signatures

    def with_gauges(self, weights: Floats) -> Floats:
        """The prior covariance of the states with each column's weighted sum of gauges: TJᵀ times it."""
        result = np.empty((self._gauge - self._head, weights.shape[1]))
        for columns, width in blocks(weights.shape[1]):
            self._pull(weights[:, columns])
            self._push(self._to_states)
            result[:, columns] = self._work[self._states, :width]
        return result

    def covariance(self, weights: Floats, precision: Floats) -> Floats:
        """The states' covariance times each column, after gauges whose innovations have this precision.

        Columns may stop short of the flows.
        """
        result, work = np.empty((self._gauge - self._head, weights.shape[1])), self._work
        for columns, width in blocks(weights.shape[1]):
            work.fill(0)
            work[self._head : self._head + len(weights), :width] = weights[:, columns]
            self._to_states.run_back(work)
            before = work[self._unknowns].copy()
            self._push(self._to_gauges)
            self._pull(-precision @ work[self._gauges])
            work[self._unknowns] += before
            self._push(self._to_states)
            result[:, columns] = work[self._states, :width]
        return result

    def variance(self, whitener: Floats) -> Floats:
        """Of every state, after gauges whose innovations have the precision `whitener @ whitener.T`."""
        variance: Floats = np.concatenate([self._factor.head_variance, self._factor.flow_variance])
        unknowns, states = self._plant.unknowns, self._work[self._states]
        wide = np.r_[np.flatnonzero(self._scales.head), unknowns.links.start + self._valves]
        wide = np.r_[wide, unknowns.common_demand : unknowns.size]  # the unknowns that the factor leaves out
        for columns, _ in blocks(len(wide)):
            self._seed(wide[columns])
            self._to_states.run(self._work)
            variance += np.einsum("ij,ij->i", states, states)
        if len(self._valves):
            variance += self._valve_variance(wide)
        for columns, _ in blocks(whitener.shape[1]):
            self._pull(whitener[:, columns])
            self._push(self._to_states)
            variance -= np.einsum("ij,ij->i", states, states)
        variance[variance < 0] = 0.0
        return variance

    def _valve_variance(self, wide: Ints) -> Floats:
        """With F the valves' flows, X the response to them and T₀ the map without them: T = T₀ + XF."""
        work, states = self._work, self._work[self._states]
        fixed, variance = Tape.of(self._solving + self._reading), np.zeros(len(states))
        for columns, _ in blocks(len(self._valves)):
            self._seed(self._flow + self._valves[columns])
            self._to_states.run_back(work)
            work[wide] = 0
            self._push(self._to_states)
            both = states.copy()
            self._push(fixed)
            both += states
            self._seed(self._flow + self._valves[columns])
            fixed.run(work)
            variance += np.einsum("ij,ij->i", states, both)
        return variance

    @cached_property
    def _to_states(self) -> Tape:
        return self._tape.between(self._unknowns, self._states, len(self._work))

    def _seed(self, rows: Ints) -> None:
        self._work.fill(0)
        self._work[rows, np.arange(len(rows))] = 1

    def _pull(self, weights: Floats) -> None:
        self._work.fill(0)
        self._work[self._gauges, : weights.shape[1]] = weights
        self._to_gauges.run_back(self._work)

    def _push(self, tape: Tape) -> None:
        self._work[self._inflow :] = 0
        tape.run(self._work)

    def _find_held(self, wet: Bools) -> tuple[Bools, Bools]:
        """The nodes whose heads are not solved for, and those whose heads mean something."""
        held = ~self._plant.model.junction | ~wet
        held[self._pinned] = True
        parts = self._plant.model.parts(self._slopes.conductance > 0)
        # A part that only a flow control valve feeds, say, has nothing to set its heads.
        floating = (np.bincount(parts, held | (self._slopes.outflow > 0)) == 0)[parts]
        held[np.flatnonzero(floating)[np.unique(parts[floating], return_index=True)[1]]] = True
        return held, wet & ~floating

    def _demand_steps(self, rows: Ints, nodes: Ints, sign: float) -> list[Steps]:
        unknowns, served = self._plant.unknowns, sign * self._slopes.served[nodes]
        shared = served * self._scales.shared_demand[nodes]
        return [
            steps(rows, nodes, served * self._scales.demand[nodes]),
            steps(rows, unknowns.common_demand, shared * unknowns.priors.common_demand),
            steps(rows, unknowns.district[nodes], shared * unknowns.district_sigma[nodes]),
        ]

    def _solve_steps(self) -> list[Steps]:
        """From the unknowns to the heads, with the valves' flows fixed."""
        model, unknowns, slopes = self._plant.model, self._plant.unknowns, self._slopes
        inflow, head = self._inflow, self._head
        links = np.arange(len(model.links))
        flows, sources = self._flow + links, np.flatnonzero(self._scales.head)
        consumers = np.flatnonzero((self._scales.demand != 0) | (self._scales.shared_demand != 0))
        edge = np.flatnonzero(self._held[model.start] | self._held[model.end])
        near, far = np.r_[model.start[edge], model.end[edge]], np.r_[model.end[edge], model.start[edge]]
        return [
            *self._demand_steps(inflow + consumers, consumers, -1.0),
            steps(flows, unknowns.links.start + links, self._link_error),
            steps(flows, unknowns.common_roughness, slopes.drive * self._scales.shared_roughness),
            steps(inflow + model.start, flows, -1.0),
            steps(inflow + model.end, flows, 1.0),
            steps(head + sources, sources, self._scales.head[sources]),
            steps(head + self._pinned, unknowns.links.start + self._valves, self._scales.link[self._valves]),
            steps(inflow + near, head + far, np.tile(slopes.conductance[edge], 2) * ~self._held[near]),
            *self._factor.solve(inflow, head),
        ]

    def _valve_steps(self) -> list[Steps]:
        """From the imbalances at the held nodes, by the valves' flows, to what those add to the heads."""
        model, count, head = self._plant.model, len(self._valves), self._head
        if not count:
            return []
        rows, flows = self._imbalance + np.arange(count), self._flow + self._valves
        row_of = np.zeros(len(model.nodes), dtype=np.int64)
        row_of[self._pinned] = rows
        balance = [
            steps(rows, self._inflow + self._pinned, 1.0),
            steps(rows, head + self._pinned, -self._slopes.outflow[self._pinned]),
        ]
        for near, far in ((model.start, model.end), (model.end, model.start)):
            at = np.flatnonzero(row_of[near])
            balance.append(steps(row_of[near[at]], head + far[at], self._slopes.conductance[at]))
            balance.append(steps(row_of[near[at]], head + near[at], -self._slopes.conductance[at]))

        passing = [steps(self._inflow + model.start[self._valves], flows, -1.0)]
        passing.append(steps(self._inflow + model.end[self._valves], flows, 1.0))
        trial, effect = (
            Tape.of(passing + self._factor.solve(self._inflow, head) + balance),
            np.empty((count, count)),
        )
        for columns, width in blocks(count):
            self._seed(flows[columns])
            trial.run(self._work)
            effect[:, columns] = self._work[rows, :width]

        nodes = np.arange(len(model.nodes))
        return [
            *balance,
            steps(
                np.repeat(flows, count),
                np.tile(rows, count),
                -np.linalg.pinv(effect, 1e-10).astype(float).ravel(),
            ),
            *((targets - self._inflow + self._again, sources, signs) for targets, sources, signs in passing),
            *self._factor.solve(self._again, self._again + len(nodes)),
            steps(head + nodes, self._again + len(nodes) + nodes, 1.0),
        ]

    def _read_steps(self) -> list[Steps]:
        """From the heads to the flows, and from both to the gauges."""
        model, metering = self._plant.model, self._plant.metering
        flows, rows = self._flow + np.arange(len(model.links)), self._gauge + np.arange(len(metering.gauges))
        nodes, of_demand = metering.element[metering.of_demand], metering.of_demand
        read = np.where(metering.of_flow, self._flow, self._head) + metering.element
        weights = np.ones(len(rows))
        weights[of_demand] = self._slopes.outflow[nodes]
        return [
            steps(flows, self._head + model.start, self._slopes.conductance),
            steps(flows, self._head + model.end, -self._slopes.conductance),
            steps(rows, read, weights),
            *self._demand_steps(rows[of_demand], nodes, 1.0),
        ]
