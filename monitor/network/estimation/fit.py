"""Weighted least squares for one row: Gauss-Newton steps, taken among the gauges rather than the unknowns."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.network.epanet.hydraulics import Solution
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.lead import Lead
from monitor.network.estimation.parity import GROSS, Screening, misfits, screen, whiten
from monitor.network.estimation.unknowns import Case
from monitor.network.jacobian.linearisation import Linearisation
from monitor.network.plant import Plant

_ROUNDS, _CORRECTIONS, _HALVINGS = 8, 3, 4
_LOST = 1e12  # the χ² of a gauge that a step has cut off


@dataclass(frozen=True, slots=True)
class Evidence:
    readings: Floats  # less what has been learned of their offsets; NaN where missing
    noise: Floats  # variances
    held: Bools  # set aside in the row before
    prior: Floats  # the unknowns' mean
    spread: Floats  # and their standard deviations


@dataclass(frozen=True, slots=True)
class Trial:
    point: Floats
    solution: Solution
    predicted: Floats


@dataclass(frozen=True, slots=True)
class Fit:
    case: Case
    trial: Trial
    linear: Linearisation
    noise: Floats  # the gauges' variances
    covariance: Floats  # of the innovations
    innovation: Floats  # NaN where a gauge is missing, or where the model cannot predict it
    screening: Screening
    used: Bools
    whitener: Floats  # times its transpose, the precision
    precision: Floats  # of the gauges in use
    chi2: float
    cost: float  # χ², and a price for each reading that it leaves out
    surprise: float  # the cost, and the log of how loosely the gauges were predicted: −2 log likelihood

    @property
    def lead(self) -> Lead:
        return Lead(self.trial.point, self.linear, self.noise, self.used, self.whitener, self.precision)

    @property
    def dof(self) -> int:
        return int(self.whitener.shape[1])

    @property
    def misfit(self) -> bool:
        return bool(misfits(self.chi2, self.dof, self.screening))

    @property
    def converged(self) -> bool:
        """At a kink, such as a valve about to shut, the fit may stop short of its linear forecast."""
        return self.chi2 < 10 * (self.screening.chi2 + self.dof + GROSS**2)


def fit(plant: Plant, case: Case, evidence: Evidence, start: Floats, last: Lead | None = None) -> Fit:
    """Raises EpanetError if the model has no solution at `start`."""
    trial = (last and _head_start(plant, case, evidence, start, last)) or try_point(plant, case, start)
    shared = last.linear if last and last.linear.serves(case, trial.solution, evidence.spread) else None
    for _ in range(_ROUNDS):
        linear = shared or Linearisation(plant, case, trial.point, trial.solution, evidence.spread)
        covariance = linear.gram() + np.diag(evidence.noise)
        innovation = np.where(linear.blind, np.nan, _innovation(evidence, linear, trial))
        present = ~np.isnan(innovation)
        whitener = whiten(covariance, present)
        looseness = -float(np.log(whitener[present].diagonal() ** 2 * evidence.noise[present]).sum())
        precision = whitener @ whitener.T
        screening = screen(precision, innovation, evidence.noise, evidence.held, _Leaks(linear, whitener))
        used = present & ~screening.aside
        if screening.aside.any():
            whitener = whiten(covariance, used)
            precision = whitener @ whitener.T

        before = chi2 = _objective(evidence, used, trial)
        if before - screening.chi2 > (0.01 if trial.point is start else _worth_a_solve(whitener)):
            trial, chi2 = _Step(plant, case, evidence, linear, used, whitener).take(trial, innovation, before)
        slack = 1 + 0.02 * whitener.shape[1]
        near = abs(chi2 - screening.chi2) < slack and linear.serves(case, trial.solution, evidence.spread)
        if near or (before - chi2 < slack and not shared):  # it serves where it led, or leads no further
            break
        shared = None
    innovation = np.where(present, _innovation(evidence, linear, trial), np.nan)
    left_out = np.count_nonzero(~np.isnan(evidence.readings) & ~used)
    cost = chi2 + GROSS**2 * left_out
    return Fit(
        case,
        trial,
        linear,
        evidence.noise,
        covariance,
        innovation,
        screening,
        used,
        whitener,
        precision,
        chi2,
        cost,
        cost + looseness,
    )


def _head_start(plant: Plant, case: Case, evidence: Evidence, start: Floats, last: Lead) -> Trial | None:
    """While nothing has switched, the last row's fit is the start, and its Jacobian gives the first step."""
    if (case.commands.status != last.linear.case.commands.status).any():
        return None
    # What this row's readings have set, such as a level or a throttle's loss, stays where they put it.
    kept = (start == evidence.prior) & (np.abs(last.point - start) < GROSS * evidence.spread)
    kept[plant.unknowns.links][[*case.throttles, *last.linear.case.throttles]] = False
    try:
        trial = try_point(plant, case, np.where(kept, last.point, start))
    except EpanetError:
        return None
    if (trial.solution.status != last.linear.solution.status).any():
        return None
    innovation = _innovation(evidence, last.linear, trial)
    if np.isnan(innovation[last.used]).any():
        return trial
    if screen(last.precision, innovation, evidence.noise, np.zeros_like(last.used)).aside.any():
        return trial
    step = _Step(plant, case, evidence, last.linear, last.used, last.whitener)
    return step.take(trial, innovation, _objective(evidence, last.used, trial))[0]


def try_point(plant: Plant, case: Case, point: Floats) -> Trial:
    solution = plant.solve(case, point)
    return Trial(point, solution, plant.metering.predicted(solution))


def _worth_a_solve(whitener: Floats) -> float:
    """A smaller gain in χ² than this is not worth one."""
    return 0.1 + 0.01 * int(whitener.shape[1])


def _innovation(evidence: Evidence, linear: Linearisation, trial: Trial) -> Floats:
    return evidence.readings - trial.predicted + linear.push(trial.point - evidence.prior)


def _objective(evidence: Evidence, used: Bools, trial: Trial) -> float:
    misses = ((evidence.readings - trial.predicted) ** 2 / evidence.noise)[used]
    moved = (trial.point - evidence.prior) / evidence.spread
    return float(moved @ moved + np.where(np.isnan(misses), _LOST, misses).sum())


@dataclass(frozen=True, slots=True)
class _Step:
    plant: Plant
    case: Case
    evidence: Evidence
    linear: Linearisation
    used: Bools
    whitener: Floats

    def take(self, start: Trial, innovation: Floats, before: float) -> tuple[Trial, float]:
        """Aim, then correct for the curvature met: that costs a solve, where a new Jacobian costs many."""
        best, least, last = start, before, np.inf
        aim = first = self._aim(innovation)
        promised, worth = before - self._forecast(innovation), _worth_a_solve(self.whitener)
        for _ in range(_CORRECTIONS):
            trial, value = self._attempt(aim)
            if trial is None or value >= last:
                break
            best, least, last = (trial, value, value) if value < least else (best, least, value)
            met = _innovation(self.evidence, self.linear, trial)
            if value - self._forecast(met) < worth:
                break
            aim = self._aim(met)
        for halving in range(1, _HALVINGS + 1 if best is start else 0):
            if promised / 2 ** (halving - 1) < worth:
                break
            trial, value = self._attempt(start.point + (first - start.point) / 2**halving)
            if trial is not None and value < least:
                return trial, value
        return best, least

    def _aim(self, innovation: Floats) -> Floats:
        return self.evidence.prior + self.linear.pull(self.whitener @ self._white(innovation))

    def _forecast(self, innovation: Floats) -> float:
        """The χ² at the aim, if there were no curvature."""
        return float((self._white(innovation) ** 2).sum())

    def _white(self, innovation: Floats) -> Floats:
        return self.whitener.T @ np.where(self.used & ~np.isnan(innovation), innovation, 0.0)

    def _attempt(self, point: Floats) -> tuple[Trial | None, float]:
        try:
            trial = try_point(self.plant, self.case, point)
        except EpanetError:
            return None, np.inf
        return trial, _objective(self.evidence, self.used, trial)


class _Leaks:
    """The most χ² that one new outflow could explain, so that a burst is not blamed on the meters near it."""

    def __init__(self, linear: Linearisation, whitener: Floats) -> None:
        self._linear, self._whitener = linear, whitener
        self._lengths: Floats | None = None  # of the whitened signatures, squared

    def __call__(self, weights: Floats, leaving: Floats) -> float:
        if self._lengths is None:
            self._lengths = self._linear.lengths(self._whitener)
        along, lost = self._linear.signatures(np.column_stack([weights, leaving])).T
        lengths, self._lengths = self._lengths, self._lengths * (1 + 1e-9) - lost**2
        # 1 m³/s must move something.
        return float((np.maximum(along, 0) ** 2 / np.maximum(lengths, 1.0)).max())
