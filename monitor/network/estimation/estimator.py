"""A network's estimate, row by row."""

from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.state import Bounded, Estimate, Isolation, MeterChecks, Observability, Saved
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.memory import Memory
from monitor.network.estimation.observability import observe
from monitor.network.estimation.parity import Z95, among_all, blamed_alone, check_meters, misfits
from monitor.network.estimation.situation import Change, Situation, model_seconds
from monitor.network.estimation.switching import MISREAD, UNLIKELY, fit_switches
from monitor.network.isolation import Isolator
from monitor.network.judged import JudgedEstimator
from monitor.network.plant import Plant
from monitor.network.residuals import conditions
from monitor.network.residuals.places import Places
from monitor.network.residuals.prediction import predict
from monitor.network.residuals.source import Gauges, Prediction

_HEAD_FLOOR, _FLOW_FLOOR = 1e-3, 2e-6  # m and m³/s: a solution is no more exact than this
_FASTEST = 5.0  # m/s
_REFRESH = 30  # rows between looks at the weakest directions, unless the gauges in use change


class NetworkEstimator(JudgedEstimator):
    def __init__(
        self,
        plant: Plant,
        zone: ZoneInfo,
        false_events: float,
        isolator: Isolator | None = None,
        crs: str = "",
    ) -> None:
        self.plant, self._zone, self.layout = plant, zone, replace(plant.layout(), crs=crs)
        self._isolator = isolator
        self._now: Situation | None = None  # what `fit` was made from
        self.fit: Fit | None = None  # the latest row's, for analyses that build on its linearisation
        self._memory, self._where, metering = Memory(plant), Places(plant), plant.metering
        gauges = Gauges(metering.keys, metering.column, metering.scale, metering.datum)
        super().__init__(metering.meters, gauges, self._where, false_events)
        self._observed: Observability | None = None
        self._observed_with, self._rows_since = b"", 0
        # A pipe at rest between two tanks has almost no resistance, so its flow's linear variance is absurd.
        self._widest = np.where(plant.model.pipe, _FASTEST * np.pi / 4 * plant.model.diameter**2, np.inf) ** 2

    def _fit(
        self, time: int, values: Floats, placed: Sequence[tuple[str, float]], learn: bool
    ) -> tuple[Estimate, Prediction | None]:
        plant = self.plant
        try:
            seconds = model_seconds(time, self._zone, plant.model.clock_start)
            stated = [
                Change(len(plant.model.nodes) + plant.model.links.index(link), opened)
                for link, opened in self.stated.items()
            ]
            links = [change.unknown - len(plant.model.nodes) for change in stated]
            found = self._where.found(placed)
            leaks, changes = self._where.leaks(found), self._where.changes(found)
            now = Situation(plant, self._memory, time, seconds, values, leaks, [*changes, *stated])
            now.doubts.prices[[link for link in self._where.switches(found) if link not in links]] = UNLIKELY
            fit, widening = fit_switches(plant, now.case, now.doubts, now.evidence, now.start, self.fit)
        except EpanetError as error:
            return self._withdraw(time, f"EPANET could not solve the model ({str(error).rstrip('.')})")
        except np.linalg.LinAlgError:
            return self._withdraw(time, "the model's equations are singular at this state")
        if not fit.converged:
            return self._withdraw(time, "the fit to the meters did not converge")
        self.fit, self._now, dof = fit, now, int(fit.used.sum())
        misfit = misfits(fit.chi2, dof, fit.screening)
        inflation = max(fit.cost / max(dof, 1), 1.0) if misfit else 1.0
        head, flow, island = self._states(fit, inflation * fit.linear.variance(fit.whitener) + widening)
        pressure = Bounded(head.estimate - plant.model.elevation, head.margin)
        pressure.estimate[~plant.model.junction & ~plant.model.tank] = 0.0
        checks = self._check(fit, now)
        unseen = [plant.model.nodes[node] for node in np.flatnonzero((island < 0) & plant.model.consumer)]

        self._memory.follow(fit, now.nominal_head, now.source_sigma, time, now.seconds)
        self._memory.commands = now.as_drawn(fit.case).commands
        if learn and (not misfit or self.source.mismatch_accepted):
            self._memory.learn(fit, now.elapsed)
        meters = plant.metering.meters
        amiss = conditions.unobservable(time, unseen, linear=False)
        amiss |= conditions.mismatch(time, meters, checks, linear=False) if misfit else {}
        for column, _ in plant.metering.statuses:
            amiss |= (
                conditions.overruled(time, meters[column], values[column] > 0)
                if checks.set_aside[column]
                else {}
            )
        self.source.conditions = amiss
        lowest, lowest_node = plant.districts.lowest(pressure)
        estimate = Estimate(
            time,
            checks,
            head=head,
            pressure=pressure,
            flow=flow,
            demand=np.where(plant.model.junction & (island >= 0), fit.trial.solution.demand, np.nan),
            island=island,
            lowest=lowest,
            lowest_node=lowest_node,
            chi2=fit.chi2,
            dof=dof,
            observability=self._observe(fit, now),
        )
        blamable = blamed_alone(checks.residual[plant.metering.column], misfit)
        return estimate, predict(plant, self._where, now, fit, found, links, blamable)

    def isolate(self, pipe: str) -> Isolation | None:
        fit, now = self.fit, self._now
        if not (self._isolator and fit and now and pipe in self.layout.links):
            return None
        customers = {node: now.case.demand[node] - flow for node, flow in now.leaks.items()}
        return self._isolator.isolate(pipe, now.time, fit.trial.solution, customers)

    def _export(self) -> Saved:
        return self._memory.export()

    def _restore(self, saved: Saved) -> None:
        self._memory, self.fit, self._observed = Memory(self.plant), None, None
        self._memory.restore(saved)

    def _states(self, fit: Fit, variance: Floats) -> tuple[Bounded, Bounded, Ints]:
        """Heads, flows, and each node's island."""
        model, solution = self.plant.model, fit.trial.solution
        seen, shut = fit.linear.observable & ~np.isnan(solution.head), solution.status == CLOSED
        parts = model.parts(~shut)
        # Without its heads, a part's flows are known only where it has no one to supply.
        unknown = np.bincount(parts, ~seen & (fit.case.demand != 0)) > 0
        flowing = shut | ~unknown[parts[model.start]] | (seen[model.start] & seen[model.end])
        heads, flows = variance[: len(seen)], np.minimum(variance[len(seen) :], self._widest)
        island = np.where(seen, (np.bincount(parts, seen) > 0).cumsum()[parts] - 1, -1)
        return (
            _bounded(solution.head, heads + _HEAD_FLOOR**2, np.where(seen, 1.0, np.nan)),
            _bounded(solution.flow, flows + _FLOW_FLOOR**2, np.where(flowing, 1.0, np.nan)),
            island,
        )

    def _check(self, fit: Fit, now: Situation) -> MeterChecks:
        metering, noise = self.plant.metering, fit.noise
        variance, unused = fit.covariance.diagonal().copy(), ~fit.used
        variance[unused] -= ((fit.covariance[unused] @ fit.whitener) ** 2).sum(axis=1)
        fitted = np.where(fit.linear.blind, np.nan, fit.trial.predicted + self._memory.offset)
        variance, aside = np.maximum(variance, noise), fit.screening.aside
        checks = check_meters(now.readings, fitted, variance, fit.innovation, fit.precision, noise, aside)
        checks = among_all(checks, metering.column, len(metering.meters), metering.scale, metering.datum)
        on, said = fit.case.commands.status != CLOSED, now.case.commands.status != CLOSED
        if (overruled := (now.doubts.prices == MISREAD) & (on != said)).any():
            for column, link in metering.statuses:
                if overruled[link]:
                    checks.set_aside[column] = True
                    checks.expected.estimate[column], checks.expected.margin[column] = on[link], 0
        return checks

    def _observe(self, fit: Fit, now: Situation) -> Observability:
        self._rows_since += 1
        if (
            self._observed is None
            or self._rows_since >= _REFRESH
            or self._observed_with != fit.used.tobytes()
        ):
            self._observed = observe(self.plant, fit, now.time)
            self._observed_with, self._rows_since = fit.used.tobytes(), 0
        return self._observed

    def _withdraw(self, time: int, reason: str) -> tuple[Estimate, None]:
        self.fit = self._observed = None
        self.source.conditions = conditions.withdrawn(time, reason)
        nodes, districts = len(self.layout.nodes), len(self.layout.districts)
        return Estimate(
            time,
            MeterChecks.unknown(len(self.plant.metering.meters)),
            withdrawn=reason,
            head=Bounded.unknown(nodes),
            pressure=Bounded.unknown(nodes),
            flow=Bounded.unknown(len(self.layout.links)),
            demand=np.full(nodes, np.nan),
            island=np.full(nodes, -1),
            lowest=Bounded.unknown(districts),
            lowest_node=np.full(districts, -1),
        ), None


def _bounded(estimate: Floats, variance: Floats, known: Floats) -> Bounded:
    return Bounded(estimate * known, Z95 * np.sqrt(variance) * known)
