"""How well the loggers bear each other out, and so how far the heads between them can be trusted."""

from bisect import bisect_left

import numpy as np
from scipy.special import ndtr

from monitor.domain.arrays import Bools, Floats
from monitor.network.calibration.joint import Joint
from monitor.network.calibration.linear import MISPLACED
from monitor.network.estimation.parity import Z95

_MISSED = 0.05
_STEPS = 1000  # of the standard deviation, up to where a logger would be taken as faulty


def unexplained(joint: Joint, loggers: Bools, scatter: Floats) -> float:
    """The variance that heads need for 95% of these loggers' readings to be foreseen from the other gauges.

    `scatter` is the variance of each gauge's rows, beyond its stated noise.
    """
    linear, weights = joint.linear, joint.weights
    problem, offsets, own = (
        linear.problem,
        linear.variances(joint.scales)[2],
        linear.own_variance(joint.scales),
    )
    # A height that is known cannot be blamed for a logger's error.
    spare = np.where(problem.plant.metering.surveyed, offsets - problem.beliefs.offset_variance, 0.0)
    excused = problem.noise[linear.present] - own - spare[linear.gauge]
    error, allowed, share = np.zeros((3, len(weights)))
    for gauge in (left_out := np.intersect1d(np.flatnonzero(loggers), linear.gauge)).tolist():
        at = np.flatnonzero(linear.gauge == gauge)
        covariance, rows = np.linalg.inv(joint.precision[np.ix_(at, at)]), problem.rows[linear.snapshot[at]]
        error[at], allowed[at] = covariance @ weights[at], covariance.diagonal() + excused[at]
        share[at] = rows / rows.sum() / len(left_out)
    return widening(error, allowed.clip(0), scatter[linear.gauge], share, len(left_out))


def widening(error: Floats, allowed: Floats, scatter: Floats, share: Floats, loggers: int) -> float:
    """What must be added to the allowed variances. It is nothing if so few loggers could miss by chance."""
    spread = np.sqrt(scatter + 1e-12)

    def missed(added: float) -> float:
        margin = Z95 * np.sqrt(allowed + added)
        return float(share @ (ndtr((error - margin) / spread) + ndtr((-error - margin) / spread))) - _MISSED

    if not loggers or missed(0.0) <= Z95 * np.sqrt(_MISSED * (1 - _MISSED) / loggers):
        return 0.0
    step = bisect_left(range(_STEPS), True, key=lambda step: missed((MISPLACED * step / _STEPS) ** 2) <= 0)
    return (MISPLACED * step / _STEPS) ** 2
