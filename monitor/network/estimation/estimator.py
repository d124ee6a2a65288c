"""A network's estimate, row by row."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.codes import is_code
from monitor.domain.corrections import Correction
from monitor.domain.findings import Finding
from monitor.domain.saved import nest, part
from monitor.domain.state import Bounded, Estimate, Isolation, MeterChecks, Observability, Saved
from monitor.network.calibration.known import Reference, switched
from monitor.network.calibration.learner import Learner
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.bounds import Bounds
from monitor.network.estimation.draining import drained
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.lead import Lead
from monitor.network.estimation.memory import Memory
from monitor.network.estimation.observability import observe
from monitor.network.estimation.options import MISREAD, UNLIKELY, Effects
from monitor.network.estimation.parity import among_all, blamed_alone, check_meters
from monitor.network.estimation.situation import Change, Situation, model_seconds
from monitor.network.estimation.switching import fit_switches
from monitor.network.isolation import Isolator
from monitor.network.judged import JudgedEstimator
from monitor.network.ledger.books import NetworkBooks, summed
from monitor.network.plant import Plant
from monitor.network.residuals import conditions
from monitor.network.residuals.places import Places
from monitor.network.residuals.prediction import predict
from monitor.network.residuals.source import Gauges, Prediction

_REFRESH = 30  # rows between looks at the weakest directions, unless the gauges in use change


class NetworkEstimator(JudgedEstimator):
    _books: NetworkBooks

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
        self._learner = Learner(plant, self._memory.known)
        gauges = Gauges(metering.keys, metering.column, metering.scale, metering.datum)
        self._books = NetworkBooks(plant, self._where, zone)
        super().__init__(metering.meters, gauges, self._where, false_events)
        self._shown_per_si = np.array([each.shown_per_si for each in metering.gauges])
        self._lead: Lead | None = None
        self._effects, self._bounds = Effects(plant), Bounds(plant.model, self._memory.known)
        self._observed: Observability | None = None
        self._observed_with, self._rows_since = b"", 0

    def _fit(
        self, time: int, values: Floats, placed: Sequence[tuple[str, float]], learn: bool
    ) -> tuple[Estimate, Prediction | None]:
        plant = self.plant
        if dry := drained(plant, values, self._memory.head):
            self._unjudged, learn = dry.columns, False
        stated = {plant.model.links.index(link): opened for link, opened in self.stated.items()}
        found = self._where.found(placed)
        try:
            if learn and self._learner.is_new:
                self._begin(time, values, found, stated)
            now, fit, widening = self._fit_to(time, values, found, stated)
        except EpanetError as error:
            return self._withdraw(time, f"EPANET could not solve the model ({str(error).rstrip('.')})")
        except np.linalg.LinAlgError:
            return self._withdraw(time, "the model's equations are singular at this state")
        as_read = plant.metering.readings(self._as_read)
        if not fit.converged:
            if learn:  # the model may be what stands in the way
                self._learner.add(now, fit, True, as_read)
            return self._withdraw(time, "the fit to the meters did not converge")
        self.fit, self._lead, self._now = fit, fit.lead, now
        misfit, known = fit.misfit, self._memory.known
        head, flow, island = self._bounds.states(fit, misfit, widening)
        pressure = Bounded(head.estimate - plant.model.elevation, head.margin)
        pressure.estimate[~plant.model.junction & ~plant.model.tank] = 0.0
        checks = self._check(fit, now)
        unseen = [plant.model.nodes[node] for node in np.flatnonzero((island < 0) & plant.model.consumer)]

        self._memory.follow(fit, now.nominal_head, now.source_sigma, time, now.seconds)
        self._memory.commands = now.as_drawn(fit.case).commands
        known.datum[:] = now.datum
        self.source.conditions = self._conditions(time, values, checks, unseen, misfit and not dry)
        self.source.conditions |= conditions.drained(time, dry.tanks) if dry else {}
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
            dof=fit.dof,
            observability=self._observe(fit, now),
            corrections=self._learner.corrections,
        )
        blamable = blamed_alone(checks.residual[plant.metering.column], misfit)
        blamable *= ~self._learner.excuses(now, fit)
        reference = self._learner.reference or Reference.pending(known)
        prediction = predict(plant, self._where, now, fit, reference, found, stated, blamable, self._books)
        shown = self._as_read[plant.metering.column] * self._shown_per_si
        self._books.note(time, prediction.booked, (shown == 0) | is_code(shown))
        if learn and self._learner.reference and self._learner.age:
            self._books.add(now, fit, switched(known.defects), reference)
        if learn:
            self._learner.add(now, fit, misfit, as_read)
        return estimate, prediction

    @property
    def learned_for(self) -> int:
        """The time that the rows learned from stand for. There are no corrections before `ENOUGH`."""
        return self._learner.age

    def calibrate(self) -> tuple[Correction, ...]:
        """Fit all the rows so far, without waiting for the next time that that is due."""
        self._learner.refit()
        return self._learner.corrections

    def _begin(
        self, time: int, values: Floats, found: Mapping[int, float], stated: Mapping[int, bool]
    ) -> None:
        """Try the first row on a calibrated model, whose narrow priors show a switch best, then on any."""
        for disrepair in (0.0, 1.0):
            self._learner.expect(disrepair)
            now, fit, _ = self._fit_to(time, values, found, stated)
            if not (fit.screening.aside.any() or fit.misfit):
                break
        self._learner.begin(now, fit)

    def _fit_to(
        self, time: int, values: Floats, found: Mapping[int, float], stated: Mapping[int, bool]
    ) -> tuple[Situation, Fit, Floats]:
        where, model = self._where, self.plant.model
        seconds = model_seconds(time, self._zone, model.clock_start)
        changes = [
            *where.changes(found),
            *(Change(len(model.nodes) + link, on) for link, on in stated.items()),
        ]
        leaks = summed([*where.leaks(found).items(), *self._books.taken.items()])
        now = Situation(self.plant, self._memory, time, seconds, values, leaks, changes)
        now.doubts.prices[[link for link in where.switches(found) if link not in stated]] = UNLIKELY
        return now, *fit_switches(
            self.plant, self._effects, now.case, now.doubts, now.evidence, now.start, self._lead
        )

    def _conditions(
        self, time: int, values: Floats, checks: MeterChecks, unseen: Sequence[str], misfit: bool
    ) -> dict[str, Finding]:
        meters, learner = self.plant.metering.meters, self._learner
        amiss = conditions.unobservable(time, unseen, linear=False)
        if learner.gross or not learner.reference:
            amiss |= conditions.wrong_model(time, learner.corrections)
        if misfit and learner.reference and not learner.tolerates_misfit:
            amiss |= conditions.mismatch(time, meters, checks, linear=False)
        for column, _ in self.plant.metering.statuses:
            if checks.set_aside[column]:
                amiss |= conditions.overruled(time, meters[column], values[column] > 0)
        return amiss

    def isolate(self, pipe: str) -> Isolation | None:
        fit, now = self.fit, self._now
        if not (self._isolator and fit and now and pipe in self.layout.links):
            return None
        customers = {node: now.case.demand[node] - flow for node, flow in now.leaks.items()}
        return self._isolator.isolate(pipe, now.time, fit.trial.solution, customers)

    def _export(self) -> Saved:
        saved = (
            self._memory.export() | nest("learner", self._learner.save()) | nest("books", self._books.save())
        )
        return saved | nest("lead", self._lead.save(self.plant) if self._lead else {})

    def _restore(self, saved: Saved) -> None:
        self._memory, self._effects = Memory(self.plant), Effects(self.plant)
        self.fit = self._lead = self._observed = None
        self._memory.restore(saved)
        self._bounds = Bounds(self.plant.model, self._memory.known)
        self._learner = Learner(self.plant, self._memory.known)
        same_model = self._learner.restore(part(saved, "learner"))
        if same_model and (lead := part(saved, "lead")):
            with suppress(EpanetError, np.linalg.LinAlgError):  # the next row then starts afresh
                self._lead = Lead.restore(self.plant, lead)
        self._books = NetworkBooks(self.plant, self._where, self._zone)
        if books := part(saved, "books"):
            self._books.restore(books, same_model)

    def _check(self, fit: Fit, now: Situation) -> MeterChecks:
        metering, noise = self.plant.metering, fit.noise
        variance, unused = fit.covariance.diagonal().copy(), ~fit.used
        variance[unused] -= ((fit.covariance[unused] @ fit.whitener) ** 2).sum(axis=1)
        fitted = np.where(fit.linear.blind | np.isnan(now.datum), np.nan, fit.trial.predicted + now.offset)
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
        self.fit = self._lead = self._observed = None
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
            corrections=self._learner.corrections,
        ), None
