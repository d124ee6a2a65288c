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
from monitor.network.linear.matrix import LinearModel
from monitor.network.parity import GROSS, Z95, among_all, check_meters, misfits, screen
from monitor.network.watch import Verdicts, Watch
from monitor.spatial import BoundedLeastSquares, most_orthogonal, pseudo_svd, spectrum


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


class LinearEstimator:
    def __init__(self, model: LinearModel, meters: Sequence[Meter]) -> None:
        self.layout, self._model, self._count = Layout(states=model.states), model, len(meters)
        used = [meters[column] for column in model.columns]
        self._names = [f"{meter.tag} {meter.element}" for meter in used]
        self._scale = np.array([1 / meter.shown_per_si for meter in used])
        self._noise = np.array([meter.sigma for meter in used], dtype=float) ** 2
        self._held = np.zeros(len(used), dtype=bool)
        self._watch = Watch(meters, linear=True)
        vt = pseudo_svd(model.whole).vt if len(model.whole) else model.whole
        self._solver = lru_cache(maxsize=4)(partial(_prepare, model, vt, self._noise))

    def estimate(self, time: int, values: Floats, *, learn: bool = True) -> Estimate:
        model, noise, time = self._model, self._noise, int(time)
        readings = values[model.columns] / self._scale
        readings[~np.isfinite(readings)] = np.nan
        present = ~np.isnan(readings)
        known = np.clip(np.nan_to_num(readings), -1e100, 1e100)
        screening = screen(self._solver(present.tobytes()).precision, known, noise, self._held)
        used = present & ~screening.aside
        solver = self._solver(used.tobytes())
        states, held_back = solver.problem.solve(known)
        fitted = model.matrix @ states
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
        verdicts = Verdicts(values, checks, screening, model.columns, misfit, unseen)
        return Estimate(
            time,
            checks,
            states=Bounded(np.where(solver.island < 0, np.nan, states), Z95 * np.sqrt(variance)),
            island=solver.island,
            chi2=chi2,
            dof=dof,
            observability=Observability(time, solver.measurement, solver.posterior),
            reports=self._watch.judge(time, verdicts),
        )

    def isolate(self, pipe: str) -> None:
        """A matrix has no pipes."""

    def accept(self, cause: str) -> None:
        self._watch.accept(cause)

    def export(self) -> Saved:
        return {"set_aside": np.array(self._names, dtype=str)[self._held]} | self._watch.export()

    def restore(self, saved: Saved) -> None:
        self._held = np.isin(self._names, saved.get("set_aside", np.array([], dtype=str)))
        self._watch.restore(saved)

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
