"""The response of every head, flow and gauge to the unknowns, around one solution.

T is the map from the unknowns to the states (every head, then every flow) and J the one to the gauges. The
unknowns' prior covariance is S², where S is their spread, so the states' is TS²Tᵀ and the gauges' JS²Jᵀ.
Inside, S is part of T and J.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.epanet.hydraulics import Solution
from monitor.network.estimation.unknowns import Case
from monitor.network.jacobian.operator_loops import add_products, copy_rows
from monitor.network.jacobian.response import Response
from monitor.network.plant import Plant

_ALIKE = 0.12  # the share by which losses, and so the bounds, may have moved while a linearisation serves
_NEVER_ALIKE = 2.0  # the factor, in any one district's losses or any one node's demand, however small
_NO_LOSS = 0.01  # m, over all of a district's pipes


class Linearisation:
    """An active PRV or PSV holds one head, and passes whatever flow balances that node.

    `Response` takes those flows as inputs, and its readings are the gauges and then the imbalances. So the
    valves need only small dense matrices here.
    """

    def __init__(
        self, plant: Plant, case: Case, point: Floats, solution: Solution, spread: Floats | None = None
    ) -> None:
        self.spread = spread = np.ones(len(point)) if spread is None else spread
        self._plant, self._space = plant, plant.space
        self.case, self.point, self.solution = case, point, solution
        derivatives = plant.physics.derivatives(solution)
        self._sparsity = sparsity = plant.space.sparsity(solution, derivatives)
        self.observable, self.blind = sparsity.observable, sparsity.blind
        self._response = Response(
            plant.space, sparsity, plant.unknowns.scales(case, point), derivatives, spread
        )
        self._blocks, self._vector = plant.space.work.blocks, plant.space.work.vector
        self._unknowns = slice(plant.unknowns.size)
        self._gauges = len(self.blind)
        self._valves = np.arange(sparsity.valve_flows.start, sparsity.valve_flows.stop)
        # From the imbalances to the flows that cancel them, and to what those flows do to the gauges.
        self._cancelling, self._passed_on = np.empty((0, 0)), np.empty((self._gauges, 0))
        if len(self._valves):
            effect = np.empty((self._gauges + len(self._valves), len(self._valves)))
            for columns, work in self._blocks(len(self._valves)):
                self._seed(work, self._valves[columns])
                effect[:, columns] = self._response.to_readings(work)
            self._cancelling = -np.linalg.pinv(effect[self._gauges :], 1e-10).astype(float)
            self._passed_on = effect[: self._gauges] @ self._cancelling

    def serves(self, case: Case, solution: Solution, spread: Floats) -> bool:
        """Whether it can stand for one around this solution. Sensitivities go as the heads that are lost."""
        own, plant = self.case, self._plant
        followed = ~plant.model.junction | case.metered | own.metered
        if not (
            np.array_equal(solution.status, self.solution.status)
            and np.array_equal(spread, self.spread)
            and case.throttles.keys() == own.throttles.keys()
            and _alike(case.link_sigma, own.link_sigma)
            and not _outgrown(case.node_sigma[~followed], own.node_sigma[~followed])
            and _alike(case.node_sigma[followed], own.node_sigma[followed])
        ):
            return False
        moved = np.abs(np.log(self._losses(solution) / self._own_losses))
        return bool(
            moved.max() < np.log(_NEVER_ALIKE) and np.mean(moved[plant.districts.of_node] ** 2) < _ALIKE**2
        )

    def gram(self) -> Floats:
        """JS²Jᵀ."""
        return self._to_gauges(self._to_gauges(self._gram).T)

    def survey(self, shares: Floats, unknowns: Ints, nodes: Ints) -> tuple[Floats, Floats, Floats]:
        """In one pass: J·diag(shares)·Jᵀ, these unknowns' `slopes` and these nodes' `signatures`."""
        forward = self._response.scaled(shares / self.spread**2)
        inflows = self._sparsity.node_rows[0, nodes].astype(np.int64)
        outward = np.where(self.observable[nodes], -1.0, 0.0)
        gram, slopes, outflows = (
            np.empty((rows, self._gauges)) for rows in (self._gauges, len(unknowns), len(nodes))
        )
        for columns, work in self._backwards(self._from_gauges(np.eye(self._gauges))):
            copy_rows(work, unknowns, 1 / self.spread[unknowns], slopes, columns.start)
            copy_rows(work, inflows, outward, outflows, columns.start)
            gram[:, columns] = self._to_gauges(forward.to_readings(work))
        return (gram + gram.T) / 2, slopes, outflows

    def slopes(self, weights: Floats, unknowns: Ints | slice) -> Floats:
        """What one more of each of these unknowns (a row) does to each column's weighted sum of gauges."""
        rows, per_spread = np.arange(len(self.spread))[unknowns], 1 / self.spread[unknowns]
        slopes = np.empty((len(rows), weights.shape[1]))
        for columns, work in self._backwards(self._from_gauges(weights)):
            copy_rows(work, rows, per_spread, slopes, columns.start)
        return slopes

    def pull(self, weights: Floats) -> Floats:
        """S²Jᵀ times a vector."""
        self._response.from_readings(self._vector, self._from_gauges(weights))
        return self._vector[self._unknowns] * self.spread

    def push(self, change: Floats) -> Floats:
        """J times a vector."""
        vector = self._vector
        vector[self._unknowns], vector[self._sparsity.valve_flows] = change / self.spread, 0
        return self._to_gauges(self._response.to_readings(vector).copy())

    def respond(self, change: Floats) -> Floats:
        """T times a vector."""
        self.push(change)
        vector = self._vector
        vector[self._sparsity.valve_flows] = (
            self._cancelling @ vector[self._sparsity.readings][self._gauges :]
        )
        return self._response.to_states(vector).copy()

    def signatures(self, weights: Floats) -> Floats:
        """What one more m³/s out of each node (a row) does to each column's weighted sum of gauges."""
        signatures, weights = np.empty((len(self.observable), weights.shape[1])), self._from_gauges(-weights)
        for columns, work in self._blocks(weights.shape[1]):
            signatures[:, columns] = self._response.to_inflows(work, weights[:, columns])
        return signatures

    def lengths(self, basis: Floats) -> Floats:
        """`(signatures(basis) ** 2).sum(axis=1)`, without forming the signatures."""
        lengths, basis = np.zeros(len(self.observable)), self._from_gauges(basis)
        for columns, work in self._blocks(basis.shape[1]):
            signatures = self._response.to_inflows(work, basis[:, columns])
            add_products(lengths, signatures, signatures, 1.0)
        return lengths

    def with_gauges(self, weights: Floats) -> Floats:
        """The prior covariance of the states with each column's weighted sum of gauges: TJᵀ times it."""
        return np.column_stack([self.respond(self.pull(column)) for column in weights.T])

    def covariance(self, weights: Floats, precision: Floats) -> Floats:
        """The states' covariance times a vector, or each column, after gauges of this precision.

        The weights may stop short of the flows.
        """
        if weights.ndim == 1:
            return self._covariance(self._vector, weights, precision).copy()
        result = np.empty((self._space.gauge - self._space.head, weights.shape[1]))
        for columns, work in self._blocks(weights.shape[1]):
            result[:, columns] = self._covariance(work, weights[:, columns], precision)
        return result

    def variance(self, whitener: Floats) -> Floats:
        """Of every state, after gauges whose innovations have the precision `whitener @ whitener.T`."""
        response, unknowns = self._response, self._space.unknowns
        variance = response.factor.variance.copy()
        # The unknowns that the factor leaves out.
        wide = np.concatenate([self._sparsity.fixing, np.arange(unknowns.common_demand, unknowns.size)])
        for columns, work in self._blocks(len(wide)):
            self._seed(work, wide[columns])
            states = response.to_states(work)
            add_products(variance, states, states, 1.0)
        if len(self._valves):
            self._add_valves(variance)
        weights = self._from_gauges(whitener)
        flows = self._cancelling @ self._gram[self._gauges :] @ weights
        for columns, work in self._blocks(whitener.shape[1]):
            states = self._states(work, weights[:, columns], flows[:, columns])
            add_products(variance, states, states, -1.0)
        least: Floats = np.maximum(variance, 0.0)
        return least

    def unmet(self, errors: Floats, offsets: Floats, precision: Floats) -> Floats:
        """Each state's mean square error after the fit, over samples of errors in unknowns and in gauges."""
        response, flows, gauges = self._response, self._sparsity.valve_flows, self._gauges
        squares = np.zeros(self._space.gauge - self._space.head)
        for columns, work in self._blocks(errors.shape[1]):
            work[self._unknowns] = before = errors[:, columns] / self.spread[:, None]
            work[flows] = 0
            read = response.to_readings(work).copy()
            back = self._from_gauges(-precision @ (self._to_gauges(read) + offsets[:, columns]))
            response.from_readings(work, back)
            work[self._unknowns] += before
            work[flows] = self._cancelling @ (read[gauges:] + self._gram[gauges:] @ back)
            states = response.to_states(work)
            add_products(squares, states, states, 1.0)
        mean: Floats = squares / errors.shape[1]
        return mean

    def _covariance(self, work: Floats, weights: Floats, precision: Floats) -> Floats:
        """T(I − JᵀPJ)Tᵀ, with the valves' share of each factor taken through the readings' Gram matrix."""
        response, flows, gauges = self._response, self._sparsity.valve_flows, self._gauges
        response.from_states(work, weights)
        before, by_valves = work[self._unknowns].copy(), self._cancelling.T @ work[flows]
        work[flows] = 0
        read = response.to_readings(work).copy()
        back = self._from_gauges(-(precision @ self._to_gauges(read + self._gram[:, gauges:] @ by_valves)))
        back[gauges:] += by_valves
        response.from_readings(work, back)
        work[self._unknowns] += before
        work[flows] = self._cancelling @ (read[gauges:] + self._gram[gauges:] @ back)
        return response.to_states(work)

    def _add_valves(self, variance: Floats) -> None:
        """With F the valves' flows, X the response to them and T₀ the map without them, T = T₀ + XF.

        So TTᵀ gains X(2T₀Fᵀ + XFFᵀ)ᵀ on its diagonal.
        """
        weights = np.concatenate([np.zeros_like(self._passed_on), 2 * self._cancelling.T])
        flows = self._cancelling @ self._gram[self._gauges :, self._gauges :] @ self._cancelling.T
        for columns, work in self._blocks(len(self._valves)):
            both = self._states(work, weights[:, columns], flows[:, columns]).copy()
            self._seed(work, self._valves[columns])
            add_products(variance, self._response.to_states(work), both, 1.0)

    def _states(self, work: Floats, weights: Floats, flows: Floats) -> Floats:
        self._response.from_readings(work, weights)
        work[self._sparsity.valve_flows] = flows
        return self._response.to_states(work)

    @cached_property
    def _own_losses(self) -> Floats:
        return self._losses(self.solution)

    def _losses(self, solution: Solution) -> Floats:
        """In each district's pipes and throttles together."""
        model, districts, head = self._plant.model, self._plant.districts, solution.head
        resists = self._plant.physics.resisting(solution.status)
        lost = np.fmax(np.abs(head[model.start] - head[model.end]), 0.0) * resists
        losses = np.bincount(districts.of_node[model.end], lost, len(districts.names))
        return np.asarray(losses + _NO_LOSS, float)

    @cached_property
    def _gram(self) -> Floats:
        """Of the readings."""
        gram: Floats = np.eye(self._gauges + len(self._valves))
        for columns, work in self._backwards(gram.copy()):
            gram[:, columns] = self._response.to_readings(work)
        return (gram + gram.T) / 2

    def _backwards(self, weights: Floats) -> Iterator[tuple[slice, Floats]]:
        """From weighted sums of the readings to the unknowns, some columns at a time."""
        for columns, work in self._blocks(weights.shape[1]):
            self._response.from_readings(work, weights[:, columns])
            yield columns, work

    def _to_gauges(self, readings: Floats) -> Floats:
        if not len(self._valves):
            return readings
        return readings[: self._gauges] + self._passed_on @ readings[self._gauges :]

    def _from_gauges(self, weights: Floats) -> Floats:
        return np.concatenate([weights, self._passed_on.T @ weights]) if len(self._valves) else weights

    def _seed(self, work: Floats, rows: Ints) -> None:
        work[: self._space.head] = 0
        work[rows, np.arange(len(rows))] = 1


def _alike(values: Floats, own: Floats) -> bool:
    return bool((np.abs(values - own) <= _ALIKE * own).all())


def _outgrown(demands: Floats, own: Floats) -> bool:
    """Bounds go as the demands' sigmas too. Losses can hide a rise in those, as where a tank is filling."""
    return bool(demands.sum() > (1 + _ALIKE) * own.sum() or (demands > _NEVER_ALIKE * own).any())
