"""How far a residual lies along each signature, once both are whitened, summed over several horizons."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from monitor.domain.arrays import Floats
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.network.leaks.observations import Look

HORIZONS = np.array([1, 30 * MINUTE, 3 * HOUR, DAY])  # time constants; the first holds one look
PLACING = 2  # the horizon whose whitening places a leak
_WANDER = 0.6  # over n looks, the demands' variance counts n to this power times: 0 if white, 1 if fixed
_SAME_CONDITIONS = 6 * HOUR
_FURTHEST = 1e3  # standard deviations
_SWING_ERROR = 0.08  # of what a swing in demand does to each gauge
_WIDEST_SWING = 2.0  # standard deviations


@dataclass(frozen=True, slots=True)
class Angles:
    """A row a horizon and a column a cause. Σ is the covariance, r the residual and g a signature."""

    along: Floats  # gᵀΣ⁻¹r
    length: Floats  # gᵀΣ⁻¹g
    energy: float  # rᵀΣ⁻¹r, for one look
    gauges: int


def inflation(span: int, leverage: float, learned: float) -> tuple[Floats, Floats]:
    """What the scatter and the wander are multiplied by at each horizon, the baseline's error included."""
    looks = np.maximum(2 * HORIZONS / span, 1.0)
    error = np.maximum(np.minimum(looks, _SAME_CONDITIONS / span) * leverage, looks / learned)
    return 1 + error, looks**_WANDER + 4 * error


def swing_misfit(residual: Floats, scatter: Floats, wander: Floats) -> Floats:
    """Each gauge's variance: a hot day's demand is not spread as the model's is, which looks like a leak."""
    present = ~np.isnan(residual)
    among = (wander + scatter)[present][:, present]
    swing = wander[:, present] @ np.linalg.solve(among, residual[present])
    variance: Floats = _SWING_ERROR**2 * np.minimum(swing**2, _WIDEST_SWING**2 * np.abs(np.diag(wander)))
    return variance


def measure(
    look: Look, residual: Floats, scatter: Floats, wander: Floats, by: tuple[Floats, Floats]
) -> Angles:
    """One basis makes both covariances diagonal, so it whitens every horizon."""
    present = ~np.isnan(residual)
    unit = scatter.diagonal()[present] ** -0.5
    scale = unit[:, None] * unit
    ratios, vectors, failed = lapack.dsygvd(
        *(each[present][:, present] * scale for each in (wander, scatter))
    )
    if failed:
        raise np.linalg.LinAlgError("the residuals' scatter is not positive definite")
    basis = np.zeros((len(residual), len(unit)))
    basis[present] = vectors * unit[:, None]
    weights = 1 / (by[0][:, None] + by[1][:, None] * np.maximum(ratios, 0.0))
    white = residual[present] @ basis[present]
    energy = float(weights[0] @ white**2)
    shrink = _FURTHEST / max(np.sqrt(energy), _FURTHEST)
    along = look.signatures.times(basis @ (weights * white * shrink).T).T
    return Angles(along, look.signatures.lengths(basis, weights), energy * shrink**2, len(unit))


class Sums:
    """Fading sums of `Angles`."""

    def __init__(self, restraint: Floats) -> None:
        self._restraint = restraint
        self.totals = np.zeros((3, len(HORIZONS), len(restraint)))  # along, length, and the first's variance

    def add(self, angles: Angles, span: int) -> None:
        kept = np.exp(-span / HORIZONS)[:, None]
        self.totals *= np.array([kept, kept, kept**2])
        self.totals[0] += angles.along
        self.totals[1:] += angles.length

    def scores(self) -> Floats:
        """Each is standard normal, or narrower, while nothing is wrong."""
        scores: Floats = self.totals[0] / np.sqrt(self.totals[2] + self._restraint)
        return scores

    def sizes(self, cause: int) -> tuple[Floats, Floats]:
        """At each horizon, with their standard errors."""
        along, length, variance = self.totals[:, :, cause]
        restraint = self._restraint[cause]
        return along / (length + restraint), np.sqrt(variance + restraint) / (length + restraint)
