"""What any choice of new meters would leave of the heads' uncertainty, at several times of day.

A candidate is a state: a node's position, or the count of nodes plus a link's.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.errors import InputError
from monitor.domain.times import HOUR
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.memory import Memory
from monitor.network.estimation.parity import whiten
from monitor.network.estimation.situation import Situation
from monitor.network.jacobian.linearisation import Linearisation
from monitor.network.metering import usual_flow_sigma
from monitor.network.plant import Plant

HOURS = (0, 4, 8, 12, 16, 20)
_USELESS = 1e30  # the variance of a meter where there is no head to read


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
            linear.observable, pressure_sigma**2 + plant.unknowns.priors.meter_elevation**2, _USELESS
        )
        self.noise = np.r_[at_nodes, usual_flow_sigma(model, np.arange(len(model.links)), solution.flow) ** 2]

    def covariance(self, weights: Floats) -> Floats:
        """Of the states, times a vector or each column. The weights may stop short of the flows."""
        return self._linear.covariance(weights, self._precision)

    def with_heads(self, weights: Floats) -> Floats:
        """The covariance of every state with each column's weighted sum of the heads that count."""
        return self.covariance(weights * self.counted[:, None])


@dataclass(frozen=True)
class Posterior:
    """An instant's, once some new meters are in place.

    To add or remove one takes vvᵀ/d from the states' covariance, and a few solves give v.
    """

    instant: Instant
    variance: Floats
    chosen: tuple[int, ...]
    among: Floats  # the covariance of their readings, before any is read

    @property
    def head_variance(self) -> float:
        return max(float(self.variance[: len(self.instant.counted)] @ self.instant.counted), 0.0)

    def covariance(self, weights: Floats) -> Floats:
        """Of the states, times a vector."""
        return self._given_chosen(self.instant.covariance(weights))

    def toggled(self, state: int) -> tuple["Posterior", Floats, float]:
        """With this meter added, or removed if it is there; and the v and d of that."""
        if state in self.chosen:
            kept = np.not_equal(self.chosen, state)
            weights = self._whitener @ self._whitener[self.chosen.index(state)]
            change, spread = self._with(self.chosen, weights), -weights[self.chosen.index(state)]
            chosen, among = tuple(each for each in self.chosen if each != state), self.among[kept][:, kept]
        else:
            column, chosen = self._with((state,), np.ones(1)), (*self.chosen, state)
            change, among = self._given_chosen(column), np.empty((len(chosen), len(chosen)))
            spread = max(change[state], 0.0) + self.instant.noise[state]
            among[:-1, :-1], among[-1], among[:, -1] = self.among, column[list(chosen)], column[list(chosen)]
            among[-1, -1] += self.instant.noise[state]
        return Posterior(self.instant, self.variance - change**2 / spread, chosen, among), change, spread

    @cached_property
    def _whitener(self) -> Floats:
        return whiten(self.among, np.ones(len(self.chosen), dtype=bool))

    def _with(self, states: tuple[int, ...], weights: Floats) -> Floats:
        """Every state's covariance with this weighted sum of some, before any new meter is read."""
        spread = np.zeros(len(self.variance))
        spread[list(states)] = weights
        return self.instant.covariance(spread)

    def _given_chosen(self, before: Floats) -> Floats:
        if not self.chosen:
            return before
        return before - self._with(self.chosen, self._whitener @ (before[list(self.chosen)] @ self._whitener))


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

    def start(self) -> list[Posterior]:
        return [Posterior(each, each.variance, (), np.empty((0, 0))) for each in self.instants]

    def curve(self, chosen: Iterable[int]) -> Floats:
        """The RMS standard deviation of the junctions' heads, in m, as each of the chosen is added."""
        posteriors = self.start()
        totals = [head_variance(posteriors)]
        for state in chosen:
            posteriors = [each.toggled(int(state))[0] for each in posteriors]
            totals.append(head_variance(posteriors))
        rms: Floats = np.sqrt(np.array(totals) / max(sum(each.counted.sum() for each in self.instants), 1))
        return rms


def head_variance(posteriors: Iterable[Posterior]) -> float:
    return sum(each.head_variance for each in posteriors)
