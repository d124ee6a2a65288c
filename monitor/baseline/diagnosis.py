"""What kind of fault makes a meter read as it does, given what the others say it should read."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.findings import Kind
from monitor.spatial import pseudo_svd

_LEAST_ROWS = 4
_FITS = 6.0  # a mean squared misfit, in variances, up to which a fault's model explains the readings
_PRICE = 6.0  # in χ², of a less usual fault than a bias
_TOLERANCE = 0.2  # within which a pseudo-singular value is 1 or −1


@dataclass(frozen=True, slots=True)
class Evidence:
    """Rows since the onset by meters, in each meter's own unit."""

    position: Floats  # of each row, counted from the onset
    actual: Floats
    expected: Floats
    sd: Floats
    low: Floats  # the range that each meter has kept
    high: Floats


@dataclass(frozen=True, slots=True)
class Diagnosis:
    kind: Kind
    error: float  # what the first meter reads too much, at present
    gain: float = 1.0
    onset: float = 0.0  # in rows from the evidence's onset; a drift began before it showed


def diagnose(evidence: Evidence, long_unchanged: bool) -> Diagnosis:
    """Of the first meter or, for a swap, the first two."""
    position, actual, expected, sd = (
        evidence.position,
        evidence.actual[:, 0],
        evidence.expected[:, 0],
        evidence.sd[:, 0],
    )
    error, weight = actual - expected, sd**-2.0
    bias = float(np.average(error, weights=weight))
    reach = evidence.high[0] - evidence.low[0]
    far_out = bool(np.all(np.maximum(evidence.low[0] - actual, actual - evidence.high[0]) > reach + 6 * sd))
    if long_unchanged or _stuck(actual, expected, sd):
        return Diagnosis(Kind.OUT_OF_RANGE if far_out and actual[-1] else Kind.FROZEN, float(error[-1]))
    if len(actual) < _LEAST_ROWS:
        return Diagnosis(Kind.INCONSISTENT, bias)
    if evidence.actual.shape[1] > 1 and _swapped(evidence):
        return Diagnosis(Kind.SWAPPED, bias)

    gain = float(np.sum(weight * actual * expected) / max(np.sum(weight * expected**2), 1e-300))
    omega = float(pseudo_svd([[gain]]).omega[0])
    slope, intercept = np.polyfit(position, error, 1, w=weight**0.5)
    onset = float(np.clip(-intercept / slope, -1e6, position[-1])) if slope else np.inf
    line = slope * position + intercept
    reversed_ = abs(omega + 1) < _TOLERANCE
    proportional = Diagnosis(Kind.REVERSED if reversed_ else Kind.SCALE, float(np.mean(error)), omega)
    gain_price = -_PRICE if reversed_ else 2 * _PRICE if abs(omega - 1) < _TOLERANCE / 2 else _PRICE / 3
    # Each with its misfit, and its price. A gain above one makes the noise larger too.
    options = [
        (Diagnosis(Kind.BIAS, bias), (error - bias) / sd, 0.0),
        (
            proportional,
            (actual - omega * expected) / (sd * np.maximum(abs(omega), 1.0)),
            gain_price,
        ),
    ]
    if onset < position[-1] / 2:
        options.append((Diagnosis(Kind.DRIFT, float(line[-1]), onset=onset), (error - line) / sd, 2 * _PRICE))
    least = min((misfit for _, misfit, _ in options), key=_badness)
    rows = _independent_rows(least)
    best, misfit, _ = min(options, key=lambda option: rows * np.log(_badness(option[1])) + option[2])
    if _badness(misfit) < max(_FITS, 0.01 * _badness(error / sd)) and _badness(misfit) < 0.75 * _badness(
        error / sd
    ):
        return best
    return Diagnosis(Kind.OUT_OF_RANGE if far_out else Kind.INCONSISTENT, bias)


def _stuck(actual: Floats, expected: Floats, sd: Floats) -> bool:
    """The onset may be a little early, so the first rows do not count."""
    later = slice(len(actual) // 4, None)
    unchanged = len(actual) >= _LEAST_ROWS and np.ptp(actual[later]) == 0
    wrong = np.mean(((actual - expected) / sd)[later] ** 2) > 4
    return bool(unchanged and wrong and np.ptp(expected) > 4 * np.median(sd))


def _swapped(evidence: Evidence) -> bool:
    """The gain matrix of a swap keeps the two meters' sum, and turns their difference round."""
    actual, expected = evidence.actual[:, :2], evidence.expected[:, :2]
    design = np.vstack([expected, expected[:, ::-1]])
    own, other = np.linalg.lstsq(design, np.concatenate([actual[:, 0], actual[:, 1]]))[0]
    svd = pseudo_svd([[own, other], [other, own]], tie=2 * _TOLERANCE)
    turned = int(np.argmin(svd.omega))
    along_difference = abs(svd.vt[turned] @ [1.0, -1.0]) > 1.4
    kept = abs(svd.omega[1 - turned] - 1) < _TOLERANCE
    better = np.sum((actual - expected[:, ::-1]) ** 2) < 0.3 * np.sum((actual - expected) ** 2)
    plain = np.mean(((actual - expected) / evidence.sd[:, :2]) ** 2) > _FITS
    return bool(svd.omega[turned] < 0 and along_difference and kept and better and plain)


def _badness(misfit: Floats) -> float:
    """A mean square that a few odd rows do not own."""
    squares = misfit**2
    return float(np.mean(np.minimum(squares, 25 * max(float(np.median(squares)), 1.0)))) + 0.05


def _independent_rows(misfit: Floats) -> float:
    likeness = float(np.clip(misfit[1:] @ misfit[:-1] / (misfit @ misfit + 1e-300), 0, 0.98))
    return len(misfit) * (1 - likeness) / (1 + likeness)
