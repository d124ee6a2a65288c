"""What a joint fit says of each lasting error, and how surely."""

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.calibration.joint import Joint
from monitor.network.calibration.linear import MISPLACED

_SAMPLES = 96
_CAUTION = 1.25  # the samples take the learned scales and tails as exact, and a t's scale is less than its σ


class Posterior:
    """An unknown's lasting value is its mean over the snapshots in which the gauges can feel it."""

    def __init__(self, joint: Joint) -> None:
        linear, errors, problem = joint.linear, joint.errors, joint.linear.problem
        self.joint = joint
        felt = np.array([linear.jacobian[rows].any(axis=0) for rows in linear.rows]) * problem.rows[:, None]
        self.felt = felt.any(axis=0)
        self.shares: Floats = felt / np.where(self.felt, felt.sum(axis=0), 1.0)
        self.mean: Floats = errors.lasting + (self.shares * errors.passing).sum(axis=0)
        self.swing: Floats = (self.shares * (errors.lasting + errors.passing - self.mean) ** 2).sum(axis=0)
        self.variance, _, self.offset_variance = linear.variances(joint.scales)  # before the readings
        self.offset = self.offset_variance * linear.by_gauge(joint.weights)
        faulty = (np.abs(self.offset) > MISPLACED) & ~problem.plant.metering.unplaced
        self.read = linear.present.any(axis=0) & ~faulty  # the gauges whose offsets are learned
        self.offset[faulty], self.offset_variance[faulty] = 0.0, problem.beliefs.offset_variance[faulty]
        samples = linear.sample(joint.scales, joint.precision, self.shares, _SAMPLES)
        self.errors, self.offset_errors, self.leak_errors = (_CAUTION * each for each in samples)
