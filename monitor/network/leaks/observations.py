"""What the leak search sees of the rows: their mean over five minutes, and the model's view of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.domain.saved import Saved, carry_arrays, copy_arrays, places
from monitor.domain.times import HOUR, MINUTE
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit, try_point
from monitor.network.jacobian.linearisation import Linearisation
from monitor.network.plant import Plant

SPAN = 5 * MINUTE
_ARRAYS = ("sums", "counts", "wrong")
_LASTING = 0.01  # of a lasting error's variance is taken to wander, as no baseline follows it exactly


class Signatures:
    """What one unit of each cause does to the gauges. A scan needs only products with them."""

    def __init__(self, linear: Linearisation, leakable: Bools, devices: Floats) -> None:
        self._linear, self._leakable, self._devices = linear, leakable, devices

    @cached_property
    def rows(self) -> Floats:
        """One a cause."""
        return self.times(np.eye(self._devices.shape[1]))

    def times(self, weights: Floats) -> Floats:
        outflows = self._linear.signatures(weights)
        outflows[~self._leakable] = 0.0
        return np.concatenate([outflows, weights, self._devices @ weights])

    def lengths(self, basis: Floats, weights: Floats) -> Floats:
        """`weights @ (rows @ basis).T ** 2`."""
        others = np.concatenate([basis, self._devices @ basis])
        outflows = self._linear.lengths(basis, weights) * self._leakable
        return np.concatenate([outflows, weights @ (others**2).T], axis=1)


@dataclass(frozen=True, slots=True)
class Look:
    """It is against the model as drawn, with nothing learned and no leak in it."""

    time: int
    span: int
    residual: Floats  # of each gauge; NaN where it has none
    predicted: Floats
    still: Bools  # it reads exactly zero
    sigma: Floats  # as stated
    wander: Floats  # the covariance that demands and tank levels give the gauges
    signatures: Signatures


class Causes:
    """An outflow at each node, then an error in each gauge, then a change in each pump, valve or source."""

    def __init__(self, plant: Plant) -> None:
        model = plant.model
        self.gauges = plant.metering.keys
        self.nodes = len(model.nodes)
        self.meters = slice(self.nodes, self.nodes + len(self.gauges))
        sources, devices = np.flatnonzero(~model.junction & (plant.reach == 0)), np.flatnonzero(~model.pipe)
        self.unknowns = np.r_[sources, self.nodes + devices]
        self.labels = [
            *model.nodes,
            *(each.tag for each in plant.metering.gauges),
            *(model.nodes[node] for node in sources),
            *(model.links[link] for link in devices),
        ]
        kinds = np.repeat(list("nmsd"), [self.nodes, len(self.gauges), len(sources), len(devices)])
        self.names = [f"{kind} {label}" for kind, label in zip(kinds, self.labels, strict=True)]
        # The prior precision of a size. A node that moves no gauge would otherwise explain anything.
        self.restraint = np.full(len(self.names), 1e-12)
        self.restraint[: self.nodes] = max(float(np.abs(model.demands.base).sum()), 0.01) ** -2

    def is_meter(self, cause: int) -> bool:
        return self.meters.start <= cause < self.meters.stop


class Looks:
    def __init__(self, plant: Plant, causes: Causes) -> None:
        self._plant, self._causes = plant, causes
        self._last: int | None = None
        self.sums, self.counts = np.zeros((2, len(causes.gauges)))
        self.wrong = np.zeros(len(causes.gauges), dtype=bool)  # in a way that no leak could cause
        self._shares = np.full(plant.unknowns.size, _LASTING)
        self._shares[: causes.nodes][plant.model.junction | (plant.reach > 0)] = 1.0
        self._shares[plant.unknowns.common_demand] = self._shares[plant.unknowns.common_roughness + 1 :] = 1.0

    def add(self, time: int, fit: Fit, readings: Floats, leaks: Mapping[int, float]) -> Look | None:
        """`leaks` are those that the fit had in its model."""
        predicted = np.where(fit.linear.blind, np.nan, fit.trial.predicted - fit.linear.push(fit.trial.point))
        # A leak in the wrong place makes a sound meter look wrong, and only that meter can move it.
        self.wrong = fit.screening.aside & (self.wrong | (~fit.screening.leak_alike & (not leaks)))
        row = np.where(self.wrong, np.nan, readings - predicted)
        known = ~np.isnan(row)
        self.sums += np.where(known, row, 0.0)
        self.counts += known
        span = SPAN if self._last is None else time - self._last
        if 0 <= span < SPAN:
            return None
        residual = self.sums / np.where(self.counts > 0, self.counts, np.nan)
        self._last, self.sums[:], self.counts[:] = time, 0.0, 0.0

        shares, nodes = self._shares.copy(), list(leaks)
        shares[nodes] = 0.0
        wander, devices = fit.linear.survey(shares, self._causes.unknowns)
        signatures = Signatures(fit.linear, fit.linear.observable & self._plant.model.junction, devices)
        if leaks:
            residual += np.array(list(leaks.values())) @ signatures.rows[nodes]
        return Look(
            time,
            min(max(span, SPAN), HOUR),
            residual,
            self._nominal(fit, leaks),
            readings == 0,
            np.sqrt(np.maximum(fit.noise - self._plant.offset_variance, 1e-9 * fit.noise)),
            wander,
            signatures,
        )

    def save(self) -> Saved:
        last = np.array([] if self._last is None else [self._last], dtype=np.int64)
        return copy_arrays(self, _ARRAYS) | {"last": last}

    def restore(self, saved: Saved, gauges: list[str]) -> None:
        carry_arrays(self, _ARRAYS, saved, places(self._causes.gauges, gauges))
        self._last = next(iter(saved["last"].tolist()), None)

    def _nominal(self, fit: Fit, leaks: Mapping[int, float]) -> Floats:
        """A solve of its own, since whatever comes from the fit has the leak in it."""
        demand = fit.case.demand.copy()
        demand[list(leaks)] -= list(leaks.values())
        try:
            return try_point(self._plant, replace(fit.case, demand=demand), 0 * fit.trial.point).predicted
        except EpanetError:
            return np.full(len(self.sums), np.nan)
