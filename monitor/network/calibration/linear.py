"""The snapshots' joint response to the errors, and so the terms of their misfit."""

from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.calibration.known import CHOKED, LEAKING
from monitor.network.calibration.priors import Kind
from monitor.network.calibration.problem import Errors, Problem
from monitor.network.calibration.scales import Scales, Terms, rescale
from monitor.network.estimation.fit import Trial
from monitor.network.jacobian.linearisation import Linearisation

MISPLACED = 4.0  # m: a logger that is further out than this is faulty, and not just at another height
_CHOKED = 10.0**2
_RESCALINGS = 3
_LOST = 1e6  # the χ² of a gauge that a step has cut off


class Linear:
    """The problem around one set of errors. Its rows are the readings, snapshot by snapshot."""

    def __init__(self, problem: Problem, errors: Errors, trials: list[Trial]) -> None:
        self.problem, self.errors, self.trials = problem, errors, trials
        plant = problem.plant
        self._linear = [
            Linearisation(plant, case, trial.point, trial.solution)
            for case, trial in zip(problem.cases(errors.defects), trials, strict=True)
        ]
        self.present: Bools = np.isfinite(problem.readings - [trial.predicted for trial in trials])
        self.present &= ~np.array([each.blind for each in self._linear])
        self.snapshot, self.gauge = self.present.nonzero()
        ends = self.present.sum(axis=1).cumsum().tolist()
        self.rows = [slice(*each) for each in zip([0, *ends], ends, strict=False)]
        self.jacobian = np.empty((ends[-1], plant.unknowns.size))
        for linear, present, rows in zip(self._linear, self.present, self.rows, strict=True):
            self.jacobian[rows] = linear.slopes(np.eye(len(present))[:, present], slice(None)).T
        self.leaks = [defect for defect in errors.defects if defect.kind == LEAKING]
        self._outflows = (
            self.signatures[:, [node for _, node in self.leaks]] if self.leaks else self.jacobian[:, :0]
        )
        self.misfit = self.left(trials) + self.push(errors)
        self._make_terms()

    @cached_property
    def signatures(self) -> Floats:
        """Of an outflow at each node, in its column."""
        unit = np.eye(self.present.shape[1])
        return np.vstack(
            [
                (linear.signatures(unit[:, present]) * linear.observable[:, None]).T
                for linear, present in zip(self._linear, self.present, strict=True)
            ]
        )

    def left(self, trials: list[Trial]) -> Floats:
        left: Floats = (self.problem.readings - [trial.predicted for trial in trials])[self.present]
        return left

    def push(self, errors: Errors) -> Floats:
        """What these errors do to the readings."""
        pushed: Floats = self._outflows @ [errors.defects[leak] for leak in self.leaks]
        for rows, passing in zip(self.rows, errors.passing, strict=True):
            pushed[rows] += self.jacobian[rows] @ (errors.lasting + passing)
        return pushed

    def damped(self, scales: Scales, share: float) -> Floats:
        """The misfit's covariance, with this share of the variance of all but the gauges' own errors."""
        variance = scales.of(self.terms)
        variance[: -len(self.gauge) - np.count_nonzero(self.problem.beliefs.offset_variance)] *= share
        return self.terms.covariance(variance)

    def rescaled(self, misfit: Floats, scales: Scales) -> Scales:
        for _ in range(_RESCALINGS):
            scales = rescale(
                self.terms, misfit, scales, self.problem.beliefs.learned, self.problem.beliefs.most
            )
        return scales

    def variances(self, scales: Scales) -> tuple[Floats, Floats, Floats]:
        """Of the lasting errors, the passing ones and the offsets."""
        problem, beliefs, kinds = self.problem, self.problem.beliefs, scales.kinds
        lasting, passing, offsets, _, _ = np.split(scales.tails, self._owners)
        return (
            self._lasting * kinds[self._kind] * lasting,
            problem.passing * kinds[problem.passing_kind] * np.where(problem.is_free, 1.0, passing),
            beliefs.offset_variance * kinds[beliefs.offset_kind] * offsets,
        )

    def own_variance(self, scales: Scales) -> Floats:
        return self.terms.split(scales.of(self.terms))[2]

    def explain(self, weights: Floats, scales: Scales) -> Errors:
        lasting, passing, _ = self.variances(scales)
        pulls = np.array([weights[rows] @ self.jacobian[rows] for rows in self.rows])
        flows = self.problem.leak_variance * (weights @ self._outflows)
        defects = self.errors.defects | dict(zip(self.leaks, flows.tolist(), strict=True))
        return Errors(lasting * pulls.sum(axis=0), passing * pulls, defects)

    def by_gauge(self, values: Floats) -> Floats:
        return np.bincount(self.gauge, values, self.present.shape[1]).astype(float)

    def cost(self, errors: Errors, trials: list[Trial], scales: Scales) -> float:
        """With the offsets that suit these errors best."""
        (lasting, passing, offsets), own = self.variances(scales), self.own_variance(scales)
        left = self.left(trials)
        missing, left = np.isnan(left).sum(), np.nan_to_num(left)
        spared = offsets * self.by_gauge(left / own) ** 2 / (1 + offsets * self.by_gauge(1 / own))
        moved = (errors.lasting**2 / lasting.clip(1e-9)).sum() + (
            errors.passing**2 / passing.clip(1e-9)
        ).sum()
        moved += sum(flow**2 for flow in errors.defects.values()) / max(self.problem.leak_variance, 1e-18)
        return float(left @ (left / own) - spared.sum() + moved + _LOST * missing)

    def sample(
        self, scales: Scales, precision: Floats, shares: Floats, count: int
    ) -> tuple[Floats, Floats, Floats]:
        """Draws of what is still wrong with the unknowns' means, the offsets and the leaks."""
        random, (lasting, passing, offsets) = np.random.default_rng(0), self.variances(scales)

        def draw(variance: Floats) -> Floats:
            drawn: Floats = np.sqrt(variance)[:, None] * random.standard_normal(
                (len(variance), count), np.float32
            )
            return drawn

        errors, of_gauges = draw(lasting), draw(offsets)
        of_leaks = draw(np.full(len(self.leaks), self.problem.leak_variance))
        read = self.jacobian @ errors + of_gauges[self.gauge] + self._outflows @ of_leaks
        read += draw(self.own_variance(scales))
        for rows, variance, share in zip(self.rows, passing, shares, strict=True):
            at = np.flatnonzero(variance)
            own = draw(variance[at])
            read[rows] += self.jacobian[rows, at] @ own
            errors[at] += share[at, None] * own
        weights = precision @ read
        for rows, variance, share in zip(self.rows, passing, shares, strict=True):
            errors -= (lasting + share * variance)[:, None] * (self.jacobian[rows].T @ weights[rows])
        np.subtract.at(of_gauges, self.gauge, offsets[self.gauge, None] * weights)
        return errors, of_gauges, of_leaks - self.problem.leak_variance * self._outflows.T @ weights

    def _make_terms(self) -> None:
        problem, beliefs, jacobian = self.problem, self.problem.beliefs, self.jacobian
        size, gauges = jacobian.shape[1], self.present.shape[1]
        self._owners = np.cumsum([size, size, gauges, gauges])
        self.no_tails = np.ones(self._owners[-1] + 1)
        self._lasting, self._kind = beliefs.variance * ~problem.is_free.all(axis=0), beliefs.kind.copy()
        choked = [
            len(problem.plant.model.nodes) + link for kind, link in self.errors.defects if kind == CHOKED
        ]
        self._lasting[choked], self._kind[choked] = _CHOKED, Kind.FIXED

        felt = jacobian.any(axis=0)  # no gauge feels a node with no demand, or a pipe to a dead end

        def gram(rows: slice, variance: Floats) -> Floats:
            scaled = jacobian[rows].compress(kept := felt & (variance > 0), axis=1)
            scaled *= np.sqrt(variance[kept])
            gram: Floats = scaled @ scaled.T
            return gram

        many = (Kind.DEMAND, Kind.ROUGHNESS)
        grams = [gram(slice(None), self._lasting * (self._kind == kind)) for kind in many]
        hourly = problem.passing * (problem.passing_kind == Kind.HOURLY_DEMAND)
        grams.append(block_diag(*map(gram, self.rows, hourly)))
        none = np.full(max(size, len(self.gauge)), -1)
        parts: list[tuple[Floats, Floats, Ints, Ints]] = [
            (jacobian[:, :0], np.ones(3), np.array([*many, Kind.HOURLY_DEMAND]), none[:3])
        ]
        tailed = np.where(beliefs.of_device, np.arange(size), -1)
        at = np.flatnonzero(~np.isin(self._kind, many) & (self._lasting > 0))
        parts.append((jacobian[:, at], self._lasting[at], self._kind[at], tailed[at]))
        for rows, variance, kind in zip(self.rows, problem.passing, problem.passing_kind, strict=True):
            at = np.flatnonzero((kind != Kind.HOURLY_DEMAND) & (variance > 0))
            at = at[jacobian[rows, at].any(axis=0)]
            columns = np.zeros((len(jacobian), len(at)))
            columns[rows] = jacobian[rows, at]
            parts.append(
                (columns, variance[at], kind[at], np.where(kind[at] == Kind.HOURLY_DEVICE, size + at, -1))
            )
        leaks = len(self.leaks)
        parts.append(
            (self._outflows, np.full(leaks, problem.leak_variance), np.full(leaks, Kind.FIXED), none[:leaks])
        )
        at = np.flatnonzero(beliefs.offset_variance)
        parts.append(
            (
                1.0 * (self.gauge[:, None] == at),
                beliefs.offset_variance[at],
                beliefs.offset_kind[at],
                2 * size + at,
            )
        )
        kind = np.where(problem.plant.metering.of_head, Kind.HEAD_NOISE, Kind.FLOW_NOISE)[self.gauge]
        parts.append((jacobian[:, :0], problem.noise[self.present], kind, 2 * size + gauges + self.gauge))
        columns, variance, kind, owner = (np.hstack(each) for each in zip(*parts, strict=True))
        most = np.where(np.isin(kind, (Kind.HEIGHT, Kind.SURVEYED)), (MISPLACED / 3) ** 2, np.inf)
        self.terms = Terms(grams, columns, variance, kind, owner, most)
