"""One fit to all the snapshots, by Gauss-Newton steps taken among their readings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.calibration.known import CHOKED, Defect
from monitor.network.calibration.linear import MISPLACED, Linear
from monitor.network.calibration.priors import Kind
from monitor.network.calibration.problem import Errors, Problem
from monitor.network.calibration.scales import Scales, invert, surprise
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Trial
from monitor.network.estimation.parity import GROSS

_ROUNDS, _CORRECTIONS = 12, 3
_DAMPINGS = (0.0, 0.75, 0.97, 0.998)  # the share of the present errors that a step's prior keeps
_BENT = 2.0  # standard deviations
_DISREPAIR, _DISREPAIR_PRICE = (0.0, 0.5, 1.0), 4.0
_FAULTY = 100.0  # the χ² that it costs to give up a logger, which its heavy tail alone makes too cheap
_HOPELESS = 30.0


@dataclass(frozen=True)
class Joint:
    linear: Linear
    errors: Errors
    trials: list[Trial]
    scales: Scales
    precision: Floats
    surprise: float  # −2 log likelihood, the scales' own included

    @property
    def weights(self) -> Floats:
        return self.precision @ self.linear.misfit

    @cached_property
    def disowns(self) -> bool:
        """Whether it fits only by taking some logger to be faulty."""
        return bool(_disowned(self.linear, self.trials))

    @cached_property
    def bent(self) -> Ints:
        """The pipes that it has made far narrower, the most first. They may stand in for one that is shut."""
        problem = self.linear.problem
        model, links = problem.plant.model, problem.plant.unknowns.links
        sigmas = self.errors.lasting[links] / np.sqrt(
            self.linear.variances(self.scales)[0][links].clip(1e-12)
        )
        sizes = np.abs(sigmas) * model.pipe
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > _BENT)]

    def straightened(self, defects: dict[Defect, float]) -> Errors:
        """A start for a fit with these defects instead."""
        lasting, nodes = self.errors.lasting.copy(), len(self.linear.problem.plant.model.nodes)
        lasting[nodes + self.bent] = 0.0
        lasting[
            [nodes + link for kind, link in self.errors.defects.keys() - defects.keys() if kind == CHOKED]
        ] = 0.0
        return Errors(lasting, self.errors.passing, defects)


def fit_jointly(problem: Problem, errors: Errors, scales: Scales | None = None, bar: float = np.inf) -> Joint:
    """Gauss-Newton steps, with the scales learned between them. Raises EpanetError if it cannot start."""
    trials = problem.solve(errors)
    for attempt in range(_ROUNDS):
        linear = Linear(problem, *problem.tightened(errors, trials))
        terms, misfit, before = linear.terms, linear.misfit, scales
        if scales is None or attempt == 1:
            scales = _expect(linear, scales)
        scales = linear.rescaled(misfit, scales)
        precision, looseness = invert(terms.covariance(scales.of(terms)))
        weights = precision @ misfit
        errors, trials, cost, gain = _step(linear, scales, precision)
        settled = before is not None and np.abs(np.log(scales.of(terms) / before.of(terms))).max() < 0.7
        hopeless = attempt > 1 and weights @ misfit + looseness + scales.price > bar + _HOPELESS
        if hopeless or (attempt and settled and (gain < 2 or abs(cost - weights @ misfit) < 2)):
            break
    assert scales
    faulty = _FAULTY * _disowned(linear, trials)
    unread = np.count_nonzero(np.isfinite(problem.readings) & ~linear.present)
    return Joint(
        linear,
        errors,
        trials,
        scales,
        precision,
        cost + looseness + scales.price + GROSS**2 * unread + faulty,
    )


def _disowned(linear: Linear, trials: list[Trial]) -> int:
    """The loggers that are too far out to be sound."""
    metering = linear.problem.plant.metering
    far = linear.gauge[np.abs(linear.left(trials)) > MISPLACED]
    return int((metering.of_head & ~metering.unplaced)[np.unique(far)].sum())


def disrepairs(linear: Linear, scales: Scales | None = None) -> Floats:
    """The surprise at the misfit if the model is calibrated, half so, or not at all."""
    beliefs, terms, surprises = linear.problem.beliefs, linear.terms, []
    for disrepair in _DISREPAIR:
        kinds = beliefs.scales(disrepair)
        if scales is not None:
            kinds[Kind.HOURLY_DEMAND :] = scales.kinds[Kind.HOURLY_DEMAND :]
        surprises.append(
            surprise(terms.covariance(Scales(kinds, kinds, linear.no_tails).of(terms)), linear.misfit)
        )
    return np.array(surprises)


def _expect(linear: Linear, scales: Scales | None) -> Scales:
    """How well calibrated the model looks as a whole, which says what to expect of what no meter sees."""
    beliefs = linear.problem.beliefs
    prices = disrepairs(linear, scales) + _DISREPAIR_PRICE * np.abs(np.subtract(_DISREPAIR, beliefs.expected))
    expected = beliefs.scales(_DISREPAIR[int(np.argmin(prices))])
    return (
        Scales(expected, expected, linear.no_tails) if scales is None else replace(scales, expected=expected)
    )


def _step(linear: Linear, scales: Scales, precision: Floats) -> tuple[Errors, list[Trial], float, float]:
    """The errors and solutions that it leads to, their cost, and how much that has fallen.

    It is corrected for the curvature that it meets and, failing that, damped as by Levenberg and Marquardt.
    """
    start, pushed = linear.errors, linear.push(linear.errors)
    best = start, linear.trials
    least = before = linear.cost(*best, scales)
    if before - linear.misfit @ precision @ linear.misfit < 1:
        return *best, before, 0.0
    for kept in _DAMPINGS:
        precision = invert(linear.damped(scales, 1 - kept))[0] if kept else precision
        misfit, last = linear.misfit, np.inf
        for _ in range(_CORRECTIONS):
            errors = linear.explain((1 - kept) * precision @ (misfit - kept * pushed), scales).plus(
                start, kept
            )
            try:
                trials = linear.problem.solve(errors)
            except EpanetError:
                break
            if (cost := linear.cost(errors, trials, scales)) < least:
                best, least = (errors, trials), cost
            met = linear.left(trials) + linear.push(errors)
            if not (cost < last and ((met - misfit) ** 2 / linear.own_variance(scales)).sum() > 1):
                break
            misfit, last = met, cost
        if least < before:
            break
    return *best, least, before - least
