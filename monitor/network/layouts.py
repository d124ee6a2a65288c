"""What any choice of new meters would leave of the heads' uncertainty, at several times of day.

A candidate is a state: a node's position, or the count of nodes plus a link's.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.errors import InputError
from monitor.domain.times import HOUR
from monitor.network.fit import whiten
from monitor.network.linearisation import Linearisation
from monitor.network.memory import Memory
from monitor.network.metering import usual_flow_sigma
from monitor.network.plant import Plant
from monitor.network.situation import Situation
from monitor.network.toolkit import EpanetError

HOURS = (0, 4, 8, 12, 16, 20)


class Instant:
    """The posterior that the present meters would give at one time of day."""

    def __init__(self, plant: Plant, hour: int, pressure_sigma: float) -> None:
        model, metering = plant.model, plant.metering
        now = Situation(plant, Memory(plant), hour * HOUR, hour * 3600, np.full(len(metering.meters), np.nan))
        for _, link, _ in metering.settings:
            now.case.link_sigma[link] = plant.unknowns.link_sigma[link]  # it will be read
        solution = plant.solve(now.case, now.start)
        self._linear = linear = Linearisation(plant, now.case, now.start, solution)
        predicted = metering.predicted(solution)
        noise = metering.sigma(predicted) ** 2 + plant.offset_variance
        whitener = whiten(linear.gram() + np.diag(noise), ~np.isnan(predicted) & ~linear.blind)
        self._precision, self.variance = whitener @ whitener.T, linear.variance(whitener)
        self.counted = linear.observable & model.junction
        at_nodes = np.where(
            linear.observable, pressure_sigma**2 + plant.unknowns.priors.meter_elevation**2, np.inf
        )
        self.noise = np.r_[at_nodes, usual_flow_sigma(model, np.arange(len(model.links)), solution.flow) ** 2]
        self._columns: dict[int, Floats] = {}

    def with_heads(self, weights: Floats) -> Floats:
        """The covariance of every state with each column's weighted sum of the heads that count."""
        return self._linear.covariance(weights * self.counted[:, None], self._precision)

    def columns(self, chosen: Sequence[int]) -> Floats:
        """The covariance of every state with each of these."""
        if new := [state for state in chosen if state not in self._columns]:
            if len(self._columns) > 4 * len(chosen) + 64:
                self._columns = {state: self._columns[state] for state in chosen if state in self._columns}
            units = np.zeros((len(self.variance), len(new)))
            units[new, np.arange(len(new))] = 1
            self._columns |= zip(new, self._linear.covariance(units, self._precision).T.copy(), strict=True)
        return np.array([self._columns[state] for state in chosen]).reshape(len(chosen), len(self.variance)).T

    def whitener(self, chosen: Sequence[int], columns: Floats) -> Floats:
        """Its first j columns serve for the first j of the chosen."""
        noise = self.noise[list(chosen)]
        return whiten(
            columns[list(chosen)] + np.diag(np.minimum(noise, 1e30)), np.ones(len(chosen), dtype=bool)
        )

    def head_variances(self, chosen: Sequence[int]) -> Floats:
        """Their sum with none of the chosen, with the first, with the first two and so on."""
        columns, heads = self.columns(chosen), np.flatnonzero(self.counted)
        gains = ((columns[heads] @ self.whitener(chosen, columns)) ** 2).sum(axis=0)
        left: Floats = np.maximum(self.variance[heads].sum() - np.r_[0.0, np.cumsum(gains)], 0.0)
        return left


class Layouts:
    def __init__(self, plant: Plant, path: Path, pressure_sigma: float) -> None:
        self.instants: list[Instant] = []
        failure = None
        for hour in HOURS:
            try:
                self.instants.append(Instant(plant, hour, pressure_sigma))
            except EpanetError as error:
                failure = error
        if not self.instants:
            raise InputError(
                f"EPANET cannot solve this model at any time of day, so correct it there. {failure}", path
            )

    def curve(self, chosen: Sequence[int] | Ints) -> Floats:
        """The RMS standard deviation of the junctions' heads, in m, as each of the chosen is added."""
        total = np.sum(
            [instant.head_variances([int(state) for state in chosen]) for instant in self.instants], axis=0
        )
        rms: Floats = np.sqrt(total / max(sum(int(instant.counted.sum()) for instant in self.instants), 1))
        return rms
