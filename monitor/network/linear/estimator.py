"""Weighted least squares on any linear model Z = MX. What the meters leave open is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter
from monitor.domain.state import Bounded, Direction, Estimate, Layout, Observability, Saved
from monitor.network.directions import directions
from monitor.network.estimation.parity import (
    GROSS,
    Z95,
    among_all,
    blamed_alone,
    check_meters,
    misfits,
    screen,
)
from monitor.network.judged import JudgedEstimator
from monitor.network.linear.matrix import LinearModel
from monitor.network.residuals import conditions
from monitor.network.residuals.source import Gauges, Prediction, Survey
from monitor.spatial import BoundedLeastSquares, most_orthogonal, pseudo_svd, spectrum

_FREE = 1e6  # times the meters' variance: the states may be anything


@dataclass(frozen=True, slots=True)
class _Solver:
    """For one set of meters in use. Its matrices have a place for every meter."""

    problem: BoundedLeastSquares
    precision: Floats
    dof: int
    state_variance: Floats  # NaN where the meters do not determine it
    meter_variance: Floats
    island: Ints
    measurement: tuple[Direction, ...]
    posterior: tuple[Direction, ...]


class LinearEstimator(JudgedEstimator):
    def __init__(self, model: LinearModel, meters: Sequence[Meter], false_events: float) -> None:
        self.layout, self._model, self._count = Layout(states=model.states), model, len(meters)
        used = [meters[column] for column in model.columns]
        self._names = [f"{meter.tag} {meter.element}" for meter in used]
        self._scale = np.array([1 / meter.shown_per_si for meter in used])
        self._noise = np.array([meter.sigma for meter in used], dtype=float) ** 2
        self._held = np.zeros(len(used), dtype=bool)
        super().__init__(
            meters, Gauges(self._names, model.columns, self._scale, 0 * self._scale), None, false_events
        )
        vt = pseudo_svd(model.whole).vt if len(model.whole) else model.whole
        self._solver = lru_cache(maxsize=4)(partial(_prepare, model, vt, self._noise))

    def _fit(
        self, time: int, values: Floats, placed: Sequence[tuple[str, float]], learn: bool
    ) -> tuple[Estimate, Prediction | None]:
        model, noise = self._model, self._noise
        readings = values[model.columns] / self._scale
        readings[~np.isfinite(readings)] = np.nan
        present = ~np.isnan(readings)
        known = np.clip(np.nan_to_num(readings), -1e100, 1e100)
        screening = screen(self._solver(present.tobytes()).precision, known, noise, self._held)
        used = present & ~screening.aside
        solver = self._solver(used.tobytes())
        states, held_back = solver.problem.solve(known)
        drawn = model.matrix @ states
        fitted = drawn.copy()
        left = readings - fitted
        chi2 = float(np.sum(left[used] ** 2 / noise[used]))
        fitted[np.isnan(solver.meter_variance)] = np.nan
        checks = check_meters(
            readings, fitted, solver.meter_variance + noise, left, solver.precision, noise, screening.aside
        )
        checks = among_all(checks, model.columns, self._count, self._scale, np.zeros(len(noise)))
        self._held = np.where(present, screening.aside, self._held)

        # A bound on α is a check of its own, even where the meters have none to spare.
        dof = solver.dof + held_back
        misfit = misfits(chi2, max(dof, min(len(model.whole), 1)), screening)
        inflation = max((chi2 + GROSS**2 * screening.aside.sum()) / max(dof, 1), 1.0) if misfit else 1.0
        variance = inflation * solver.state_variance
        for rivals in screening.rivals.items():
            variance = variance + self._doubt(known, used, states, *rivals)
        unseen = [model.states[state] for state in np.flatnonzero(solver.island < 0)]
        amiss = conditions.mismatch(time, self._meters, checks, linear=True) if misfit else {}
        self.source.conditions = conditions.unobservable(time, unseen, linear=True) | amiss
        blamable = blamed_alone(checks.residual[model.columns], misfit)
        estimate = Estimate(
            time,
            checks,
            states=Bounded(np.where(solver.island < 0, np.nan, states), Z95 * np.sqrt(variance)),
            island=solver.island,
            chi2=chi2,
            dof=dof,
            observability=Observability(time, solver.measurement, solver.posterior),
        )
        return estimate, Prediction(drawn, 0 * drawn, np.sqrt(noise), blamable, b"", self._survey)

    def isolate(self, pipe: str) -> None:
        """A matrix has no pipes."""

    def _export(self) -> Saved:
        return {"set_aside": np.array(self._names, dtype=str)[self._held]}

    def _restore(self, saved: Saved) -> None:
        self._held = np.isin(self._names, saved.get("set_aside", np.array([], dtype=str)))

    def _survey(self) -> Survey:
        seen = (
            self._solver(np.ones(len(self._noise), bool).tobytes()).problem.u * np.sqrt(self._noise)[:, None]
        )
        none = np.empty((0, len(self._noise)), np.float32)
        return Survey(_FREE * seen @ seen.T, 0 * self._noise, none, np.empty(0, np.float32))

    def _doubt(self, readings: Floats, used: Bools, states: Floats, aside: int, rivals: list[int]) -> Floats:
        """Where the wrong meter may have been set aside, the bounds reach the other choices' states."""
        variance = np.zeros(len(states))
        for rival in rivals[:2]:
            other = used.copy()
            other[aside], other[rival] = True, False
            shift = self._solver(other.tobytes()).problem.solve(readings)[0] - states
            variance = np.maximum(variance, (shift / Z95) ** 2)
        return variance


def _prepare(model: LinearModel, vt: Floats, noise: Floats, in_use: bytes) -> _Solver:
    used = np.frombuffer(in_use, dtype=bool)
    problem = BoundedLeastSquares(model.matrix, np.where(used, noise, np.inf), vt, *model.alpha_bounds)
    weights, u, root, known = used / np.sqrt(noise), problem.u, problem.root, problem.determined
    weighted = model.matrix * weights[:, None]
    touches = csr_array((weighted[:, known] != 0).astype(float))
    island = np.full(len(known), -1)
    island[known] = connected_components(touches.T @ touches, directed=False)[1]
    weak, wide = (
        most_orthogonal(weighted.T).spectrum,
        spectrum((root * known[:, None]) @ (root * known[:, None]).T),
    )
    return _Solver(
        problem=problem,
        precision=(np.eye(len(used)) - u @ u.T) * np.outer(weights, weights),
        dof=int(used.sum() - u.shape[1]),
        state_variance=np.where(known, (root**2).sum(axis=1), np.nan),
        meter_variance=np.where(
            problem.determines(model.matrix), ((model.matrix @ root) ** 2).sum(axis=1), np.nan
        ),
        island=island,
        measurement=directions(weak.eigenvalues, weak.directions, model.states),
        posterior=directions(
            np.sqrt(wide.eigenvalues[::-1])[: known.sum()], wide.directions[:, ::-1], model.states
        ),
    )
