"""The response of every head, flow and gauge to the unknowns, around one solution.

T is the map from the unknowns to the states (every head, then every flow) and J the one to the gauges. The
unknowns' prior covariance is S², where S is their spread, so the states' is TS²Tᵀ and the gauges' JS²Jᵀ.
Inside, S is part of T and J.
"""

from functools import cached_property

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.epanet.hydraulics import CLOSED, Solution
from monitor.network.estimation.unknowns import Case
from monitor.network.jacobian.linear_operator import LANES, blocks
from monitor.network.jacobian.operator_loops import add_products
from monitor.network.jacobian.response import Response
from monitor.network.plant import Plant

_ADD, _SUBTRACT = np.ones((1, LANES)), -np.ones((1, LANES))
_ALIKE = 0.15  # the share by which losses, and so the bounds, may have moved while a linearisation serves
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
        self._plant, self._space, self._case = plant, plant.space, case
        self.point, self.solution = point, solution
        derivatives = plant.physics.derivatives(solution)
        self._sparsity = sparsity = plant.space.sparsity(solution, derivatives)
        self.observable, self.blind = sparsity.observable, sparsity.blind
        self._response = Response(
            plant.space, sparsity, plant.unknowns.scales(case, point), derivatives, spread
        )
        self._work, self._unknowns = plant.space.work, slice(plant.unknowns.size)
        self._gauges = len(self.blind)
        self._valves = np.arange(sparsity.valve_flows.start, sparsity.valve_flows.stop)
        # From the imbalances to the flows that cancel them, and to what those flows do to the gauges.
        self._cancelling, self._passed_on = np.empty((0, 0)), np.empty((self._gauges, 0))
        if len(self._valves):
            effect = np.empty((self._gauges + len(self._valves), len(self._valves)))
            for columns, width in blocks(len(self._valves)):
                self._seed(self._valves[columns])
                effect[:, columns] = self._response.to_readings(self._work)[:, :width]
            self._cancelling = -np.linalg.pinv(effect[self._gauges :], 1e-10).astype(float)
            self._passed_on = effect[: self._gauges] @ self._cancelling

    def serves(self, case: Case, solution: Solution, spread: Floats) -> bool:
        """Whether it can stand for one around this solution. Sensitivities go as the heads that are lost."""
        own, followed = self._case, ~self._plant.model.junction | case.metered | self._case.metered
        return bool(
            np.array_equal(solution.status, self.solution.status)
            and np.array_equal(spread, self.spread)
            and case.throttles.keys() == own.throttles.keys()
            and _alike(case.link_sigma, own.link_sigma)
            and _alike(case.node_sigma[followed], own.node_sigma[followed])
            and _alike(self._losses(solution), self._own_losses)
        )

    def gram(self) -> Floats:
        """JS²Jᵀ."""
        return self._to_gauges(self._to_gauges(self._gram).T)

    def survey(self, shares: Floats, unknowns: Ints) -> tuple[Floats, Floats]:
        """In one pass: J·diag(shares)·Jᵀ, and these unknowns' rows of Jᵀ."""
        gram, rows = self._survey(self._response.scaled(shares / self.spread**2), unknowns)
        return self._to_gauges(self._to_gauges(gram).T), self._to_gauges(rows.T / self.spread[unknowns]).T

    def jacobian(self) -> Floats:
        """J, whole."""
        rows, weights = np.empty((self._gauges, len(self.point))), self._from_gauges(np.eye(self._gauges))
        for columns, width in blocks(self._gauges):
            self._response.from_readings(self._work, weights[:, columns])
            rows[columns] = self._work[self._unknowns, :width].T / self.spread
        return rows

    def pull(self, weights: Floats) -> Floats:
        """S²Jᵀ times a vector."""
        self._response.from_readings(self._space.vector, self._from_gauges(weights))
        return self._space.vector[self._unknowns] * self.spread

    def push(self, change: Floats) -> Floats:
        """J times a vector."""
        vector = self._space.vector
        vector[self._unknowns], vector[self._sparsity.valve_flows] = change / self.spread, 0
        return self._to_gauges(self._response.to_readings(vector).copy())

    def respond(self, change: Floats) -> Floats:
        """T times a vector."""
        self.push(change)
        vector = self._space.vector
        vector[self._sparsity.valve_flows] = (
            self._cancelling @ vector[self._sparsity.readings][self._gauges :]
        )
        return self._response.to_states(vector).copy()

    def signatures(self, weights: Floats) -> Floats:
        """What one more m³/s out of each node (a row) does to each column's weighted sum of gauges."""
        signatures, weights = np.empty((len(self.observable), weights.shape[1])), self._from_gauges(-weights)
        for columns, width in blocks(weights.shape[1]):
            signatures[:, columns] = self._response.to_inflows(self._work, weights[:, columns])[:, :width]
        return signatures

    def lengths(self, basis: Floats, weights: Floats) -> Floats:
        """`weights @ (signatures(basis) ** 2).T`, without forming the signatures."""
        lengths, basis = np.zeros((len(weights), len(self.observable))), self._from_gauges(basis)
        for columns, width in blocks(basis.shape[1]):
            signatures = self._response.to_inflows(self._work, basis[:, columns])
            lanes = np.zeros((len(weights), LANES))
            lanes[:, :width] = weights[:, columns]
            add_products(lengths, signatures, signatures, lanes)
        return lengths

    def with_gauges(self, weights: Floats) -> Floats:
        """The prior covariance of the states with each column's weighted sum of gauges: TJᵀ times it."""
        return np.column_stack([self.respond(self.pull(column)) for column in weights.T])

    def covariance(self, weights: Floats, precision: Floats) -> Floats:
        """The states' covariance times a vector, or each column, after gauges of this precision.

        The weights may stop short of the flows.
        """
        if weights.ndim == 1:
            return self._covariance(self._space.vector, weights, precision).copy()
        result = np.empty((self._space.gauge - self._space.head, weights.shape[1]))
        for columns, width in blocks(weights.shape[1]):
            result[:, columns] = self._covariance(self._work, weights[:, columns], precision)[:, :width]
        return result

    def variance(self, whitener: Floats) -> Floats:
        """Of every state, after gauges whose innovations have the precision `whitener @ whitener.T`."""
        response, unknowns = self._response, self._space.unknowns
        variance = response.factor.variance[None].copy()
        # The unknowns that the factor leaves out.
        wide = np.concatenate([self._sparsity.fixing, np.arange(unknowns.common_demand, unknowns.size)])
        for columns, _ in blocks(len(wide)):
            self._seed(wide[columns])
            states = response.to_states(self._work)
            add_products(variance, states, states, _ADD)
        if len(self._valves):
            self._add_valves(variance)
        weights = self._from_gauges(whitener)
        flows = self._cancelling @ self._gram[self._gauges :] @ weights
        for columns, _ in blocks(whitener.shape[1]):
            states = self._states(weights[:, columns], flows[:, columns])
            add_products(variance, states, states, _SUBTRACT)
        least: Floats = np.maximum(variance[0], 0.0)
        return least

    def unmet(self, errors: Floats, offsets: Floats, precision: Floats) -> Floats:
        """Each state's mean square error after the fit, over samples of errors in unknowns and in gauges."""
        response, work, flows, gauges = self._response, self._work, self._sparsity.valve_flows, self._gauges
        squares = np.zeros((1, self._space.gauge - self._space.head))
        for columns, _ in blocks(errors.shape[1]):
            work[self._unknowns] = before = errors[:, columns] / self.spread[:, None]
            work[flows] = 0
            read = response.to_readings(work).copy()
            back = self._from_gauges(-precision @ (self._to_gauges(read) + offsets[:, columns]))
            response.from_readings(work, back)
            work[self._unknowns] += before
            work[flows] = self._cancelling @ (read[gauges:] + self._gram[gauges:] @ back)
            states = response.to_states(work)
            add_products(squares, states, states, _ADD)
        mean: Floats = squares[0] / errors.shape[1]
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
        for columns, _ in blocks(len(self._valves)):
            both = self._states(weights[:, columns], flows[:, columns]).copy()
            self._seed(self._valves[columns])
            add_products(variance, self._response.to_states(self._work), both, _ADD)

    def _states(self, weights: Floats, flows: Floats) -> Floats:
        self._response.from_readings(self._work, weights)
        self._work[self._sparsity.valve_flows, : flows.shape[1]] = flows
        return self._response.to_states(self._work)

    @cached_property
    def _own_losses(self) -> Floats:
        return self._losses(self.solution)

    def _losses(self, solution: Solution) -> Floats:
        """In each district's pipes together."""
        model, head = self._plant.model, solution.head
        lost = np.fmax(np.abs(head[model.start] - head[model.end]), 0.0) * (solution.status != CLOSED)
        return np.bincount(self._plant.districts.of_node[model.end], lost * model.pipe) + _NO_LOSS

    @cached_property
    def _gram(self) -> Floats:
        """Of the readings."""
        return self._survey(self._response, self._valves[:0])[0]

    def _survey(self, forward: Response, unknowns: Ints) -> tuple[Floats, Floats]:
        count, work = self._gauges + len(self._valves), self._work
        gram, rows, unit = np.empty((count, count)), np.empty((len(unknowns), count)), np.eye(count)
        for columns, width in blocks(count):
            self._response.from_readings(work, unit[:, columns])
            rows[:, columns] = work[unknowns, :width]
            gram[:, columns] = forward.to_readings(work)[:, :width]
        return (gram + gram.T) / 2, rows

    def _to_gauges(self, readings: Floats) -> Floats:
        if not len(self._valves):
            return readings
        return readings[: self._gauges] + self._passed_on @ readings[self._gauges :]

    def _from_gauges(self, weights: Floats) -> Floats:
        return np.concatenate([weights, self._passed_on.T @ weights]) if len(self._valves) else weights

    def _seed(self, rows: Ints) -> None:
        self._work[: self._space.head] = 0
        self._work[rows, np.arange(len(rows))] = 1


def _alike(values: Floats, before: Floats) -> bool:
    return bool((np.abs(values - before) <= _ALIKE * before).all())
