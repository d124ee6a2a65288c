"""Equation 3.9: weighted least squares within bounds on α, and the confidence ellipsoid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from monitor.domain.arrays import Bools, Floats
from monitor.spatial.checks import as_matrix, as_vector
from monitor.spatial.pseudo import pseudo_svd

_RANK = 1e-10  # with columns of unit length, a weaker direction is not seen
_UNSEEN = 1e-7  # a state with more than this along a direction that no meter sees is not determined


@dataclass(frozen=True, slots=True)
class BoundedEstimate:
    """A state that neither the measurements nor the bounds on α determine has infinite bounds."""

    estimate: Floats
    lower: Floats
    upper: Floats
    alpha: Floats


def ellipsoid_half_widths(variances: Floats, confidence: float = 0.95, states: int = 1) -> Floats:
    """The confidence ellipsoid's shadow on each axis: for one state, or for `states` of them jointly."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence}")
    widths: Floats = np.sqrt(chdtri(states, 1 - confidence) * variances)
    return widths


class BoundedLeastSquares:
    """Equation 3.9 for one M and R, factored once for any number of z. An infinite variance is no reading.

    α is `vt @ x`, and the rows of M must lie among those of `vt`.
    """

    def __init__(self, matrix: Floats, variances: Floats, vt: Floats, low: Floats, high: Floats) -> None:
        self._vt, self._low, self._high = vt, low, high
        self._boxed, self._weights = np.isfinite(low) & np.isfinite(high), variances**-0.5
        alpha, fixed = np.clip(0.0, low, high), low == high
        alpha[self._boxed] = (low[self._boxed] + high[self._boxed]) / 2
        self._centre, self._weighted = vt.T @ alpha, matrix * self._weights[:, None]
        # Columns of equal length, so that units do not decide the rank.
        self._lengths = np.linalg.norm(self._weighted, axis=0)
        self._lengths[self._lengths == 0] = 1.0
        svd = pseudo_svd((self._weighted - self._weighted @ vt[fixed].T @ vt[fixed]) / self._lengths)
        seen = np.abs(svd.omega) > _RANK
        self.u, self._v = svd.u[:, seen], svd.vt[seen].T  # u spans the weighted z that states can explain
        self.root = self._v / svd.omega[seen] / self._lengths[:, None]  # of the states' covariance
        self.determined = self.determines(np.eye(len(self.root)))
        self.unseen = np.zeros((len(self.root), len(self.root)))  # projects on what no reading shows
        if not self.determined.all():
            shown = np.linalg.qr(self._v * self._lengths[:, None])[0]
            self.unseen = (np.eye(len(shown)) - shown @ shown.T) * np.outer(*[~self.determined] * 2)
            self.root -= self.unseen @ self.root

    def determines(self, rows: Floats) -> Bools:
        """Whether the readings settle each of these sums of the states."""
        scaled = rows / self._lengths
        left = np.linalg.norm(scaled - scaled @ self._v @ self._v.T, axis=1)
        settled: Bools = left <= _UNSEEN * np.linalg.norm(scaled, axis=1)
        return settled

    def solve(self, z: Floats) -> tuple[Floats, int]:
        """The states, and how many bounds hold them back."""
        target = z * self._weights
        states = self._centre + self.root @ (self.u.T @ (target - self._weighted @ self._centre))
        alpha, free = self._vt @ states, self._low < self._high
        if not (free & ((alpha < self._low) | (alpha > self._high))).any():
            return states, 0
        from scipy.optimize import lsq_linear  # slow to import, and needed only when a bound is reached

        design, alpha = self._weighted @ self._vt.T, self._vt @ self._centre
        # Columns of equal length keep weak directions above the solver's tolerance.
        lengths = np.linalg.norm(design, axis=0)
        free &= lengths > lengths.max() * max(design.shape) * np.finfo(float).eps
        lengths, target = lengths[free], target - design[:, ~free] @ alpha[~free]
        limits = self._low[free] * lengths, self._high[free] * lengths
        found = lsq_linear(design[:, free] / lengths, target, limits, "bvls", tol=1e-13)
        alpha[free] = found.x / lengths
        return self._vt.T @ alpha, int(np.count_nonzero(found.active_mask))

    def leeway(self, states: Floats) -> Floats:
        """How far the bounds on α let each state lie from this estimate, unseen by any reading."""
        vt, alpha = self._vt[self._boxed], self._vt[self._boxed] @ states
        reach = np.maximum(self._high[self._boxed] - alpha, alpha - self._low[self._boxed])
        along = self.unseen @ vt.T
        endless = np.linalg.norm(self.unseen - along @ vt, axis=1) > _UNSEEN
        return np.where(endless, np.inf, np.abs(along) @ reach)


def bounded_estimate(
    matrix: ArrayLike,
    z: ArrayLike,
    variances: ArrayLike,
    alpha_bounds: tuple[ArrayLike, ArrayLike] | None = None,
    confidence: float = 0.95,
    *,
    joint: bool = False,
) -> BoundedEstimate:
    """Minimise (z − Mx)ᵀR⁻¹(z − Mx) with Vᵀx inside `alpha_bounds`, in the order and signs of `pseudo_svd`.

    The bounds hold each state with the given confidence or, if `joint`, all of them at once.
    """
    model = as_matrix(matrix, "matrix")
    measured = as_vector(z, len(model), "z")
    noise = as_vector(variances, len(model), "variances")
    if not (np.isfinite(measured).all() and np.isfinite(noise).all() and (noise > 0).all()):
        raise ValueError("z must be finite, and variances finite and positive")
    svd = pseudo_svd(model)
    sides = (-np.inf, np.inf) if alpha_bounds is None else alpha_bounds
    limits = [as_vector(side, len(svd.omega), "alpha_bounds") for side in sides]
    if len(limits) != 2 or (limits[0] > limits[1]).any():
        raise ValueError("alpha_bounds is (lower, upper), and no lower bound may exceed its upper")
    problem = BoundedLeastSquares(model, noise, svd.vt, *limits)
    estimate = problem.solve(measured)[0]
    states = max(problem.root.shape[1], 1) if joint else 1
    half = ellipsoid_half_widths((problem.root**2).sum(axis=1), confidence, states) + problem.leeway(estimate)
    return BoundedEstimate(estimate, estimate - half, estimate + half, svd.alpha(estimate))
