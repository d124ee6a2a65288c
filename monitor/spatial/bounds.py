"""Equation 3.9: weighted least squares within bounds on α, and the confidence ellipsoid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from monitor.domain.arrays import Floats
from monitor.spatial.checks import as_matrix, as_vector
from monitor.spatial.pseudo import pseudo_svd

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
    from scipy.optimize import lsq_linear  # slow to import, and nothing else here needs it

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
    low, high = limits

    weights = noise**-0.5
    design = svd.u * svd.omega * weights[:, None]
    seen = np.abs(svd.omega) > np.abs(svd.omega[0]) * max(model.shape) * np.finfo(float).eps
    free = seen & (low < high)
    boxed = ~free & np.isfinite(low) & np.isfinite(high)
    alpha = np.clip(0.0, low, high)
    alpha[boxed] = (low[boxed] + high[boxed]) / 2
    variance = np.zeros(model.shape[1])
    if free.any():
        target = measured * weights - design[:, ~free] @ alpha[~free]
        # Columns of equal length keep weak directions above the solver's tolerance.
        lengths = np.linalg.norm(design[:, free], axis=0)
        unit = design[:, free] / lengths
        scaled = lsq_linear(unit, target, (low[free] * lengths, high[free] * lengths), "bvls", tol=1e-13).x
        alpha[free] = scaled / lengths
        variance = ((svd.vt[free].T @ (np.linalg.pinv(unit) / lengths[:, None])) ** 2).sum(axis=1)

    half = ellipsoid_half_widths(variance, confidence, max(int(free.sum()), 1) if joint else 1)
    half += np.abs(svd.vt[boxed]).T @ ((high[boxed] - low[boxed]) / 2)
    known = svd.vt[free | boxed]
    half[np.linalg.norm(np.eye(len(half)) - known.T @ known, axis=0) > _UNSEEN] = np.inf
    estimate = svd.vt.T @ alpha
    return BoundedEstimate(estimate, estimate - half, estimate + half, alpha)
