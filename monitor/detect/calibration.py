"""Thresholds, from how the relations fare on stretches of history that they were not learned from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from monitor.detect.horizons import CLIP, LEVEL, SCATTER, SINGLE, Horizons, slow_level, spans_for
from monitor.detect.pace import Pace
from monitor.detect.relations import View
from monitor.domain.arrays import Floats, Ints
from monitor.domain.times import DAY, HOUR
from monitor.window.rolling import RUN

TAIL = 0.99
SYSTEMATIC = 0.5
HOUR_TRUST = 40.0
PEAKS = 12
TAIL_POWER = 1.0
CARRY = 1.0
DOF = 1.0
MARGIN = 1.0


@dataclass(frozen=True, slots=True)
class Calibration:
    by_hour: Floats  # hours by views by meters: z's spread at that time of day. Nights are the quiet hours
    coverage: Floats  # for each meter, what its bounds need to hold 95% of readings, relative to a normal's
    horizons: Horizons
    limit: Floats  # tests by views by meters
    normal_limit: float  # for a test whose statistic is truly normal
    persistence: (
        Floats  # for each meter, the share of its residual that wanders too slowly for history to show
    )

    def spread(self, local: Ints) -> Floats:
        spread: Floats = self.by_hour[local % DAY // HOUR]
        return spread


def calibrate(z: Floats, local: Ints, stride: int, systematic: Floats, pace: Pace) -> Calibration:
    """`z` is rows by views by meters, NaN where there was no reading."""
    present = ~np.isnan(z)
    by_hour = _by_hour(z, local)
    z = z / by_hour[local % DAY // HOUR]
    coverage = np.maximum(_quantile(np.abs(z[:, View.VIRTUAL]), 0.95) / ndtri(0.975), 0.05)

    spans = spans_for(pace.recent)
    thinned = np.maximum(np.minimum(spans, RUN), spans // stride)
    level = slow_level(z, thinned[LEVEL])[2] * present
    bounded = np.clip(np.nan_to_num(z), -CLIP, CLIP)
    carry = CARRY * np.clip((bounded * level).sum(axis=0) / ((level**2).sum(axis=0) + 1e-9), 0, 1)
    shape = (len(spans), *z.shape[1:])
    statistic = Horizons(thinned, carry, np.ones(shape)).follow(z, np.zeros(())).statistic

    rate = pace.false_rate / np.prod(shape)
    scale, limit = np.empty(shape), np.empty(shape)
    for test, span in enumerate(thinned):
        every = max(span // 4, 1)
        sample = np.where(present[::every], np.abs(statistic[::every, test]), np.nan)
        if test == SCATTER:
            scale[test] = np.maximum(_quantile(sample, TAIL) / 1.57, 1.0) ** 0.5
            limit[test] = np.minimum(scale[test] * (0.5 - ndtri(rate / 2) / 2.4), 0.9 * CLIP)
            continue
        white = np.hypot((2 * spans[test] - 1) ** -0.5, SYSTEMATIC * systematic * (test != SINGLE))
        scale[test] = np.maximum(_quantile(sample, TAIL) / ndtri(0.5 + TAIL / 2), np.minimum(white, 1.0))
        independent = _independent(statistic[:, test], span) * (present.mean(axis=0) if span == 1 else 1)
        chance = rate * spans[test] ** 0.5 / 2
        limit[test] = MARGIN * scale[test] * -stdtrit(np.maximum(DOF * independent, 2.0), chance)
    for test in range(len(spans)):
        limit[test] *= _tail_factor(
            np.abs(statistic[:, test]) / limit[test], thinned[test], pace, len(spans), test
        )
    persistence = 1 / np.maximum(_independent(np.nan_to_num(z[:, View.VIRTUAL]), max(len(z) // 50, 1)), 1.0)
    return Calibration(
        by_hour, coverage, Horizons(spans, carry, scale), limit, float(-ndtri(rate)), persistence
    )


def _by_hour(z: Floats, local: Ints) -> Floats:
    if np.ptp(local) < 2 * DAY:
        return np.ones((24, *z.shape[1:]))
    flat = z.reshape(len(z), -1)
    usual = np.maximum(_quantile(np.abs(flat), 0.9) / ndtri(0.95), 0.3)
    distance = np.abs(np.arange(24)[:, None] - local % DAY // HOUR)
    near = np.maximum(1 - np.minimum(distance, 24 - distance) / 2, 0)
    # Rows within an hour are far from independent, so it is the days that count.
    near *= min(1.0, len(np.unique(local // HOUR)) * 2 / len(z))
    squares = near @ np.minimum(np.nan_to_num(flat / usual) ** 2, 9.0)
    counts = near @ ~np.isnan(flat)
    overall = (squares.sum(axis=0) + 1e-9) / (counts.sum(axis=0) + 1e-9)
    relative = (squares / overall + HOUR_TRUST) / (counts + HOUR_TRUST)
    return np.sqrt(relative).reshape(24, *z.shape[1:])


def _quantile(sizes: Floats, share: float) -> Floats:
    """Of each column, without its NaNs; 0 where there is nothing else."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(sizes, 0, -1), np.float32), axis=-1)
    place = (share * (~np.isnan(ordered)).sum(axis=-1, keepdims=True)).astype(int)
    return np.nan_to_num(
        np.take_along_axis(ordered, np.minimum(place, len(sizes) - 1), axis=-1)[..., 0].astype(float)
    )


def _independent(series: Floats, span: int) -> Floats:
    """How many independent values the series is worth. A meter that wanders has shown little of its range."""
    spaced = np.clip(series[::span], -2 * CLIP, 2 * CLIP)
    likeness = (spaced[1:] * spaced[:-1]).sum(axis=0) / (
        (spaced[1:] ** 2 + spaced[:-1] ** 2).sum(axis=0) / 2 + 1e-12
    )
    count: Floats = len(spaced) * (1 - likeness**2) / (1 + likeness**2)
    return count


def _tail_factor(scores: Floats, span: int, pace: Pace, tests: int, test: int) -> float:
    """Real residuals have heavier tails than a normal's. Medians keep a few real incidents from setting them."""
    length = max(4 * span, pace.quiet)
    worst = scores.reshape(len(scores), -1).max(axis=1)
    peaks = np.sort(np.maximum.reduceat(worst, np.arange(0, len(worst), length)))[::-1]
    allowed = pace.false_rate * len(worst) / tests
    count = min(max(PEAKS, int(4 * allowed)), len(peaks) // 2)
    if count < 4:
        return 1.0
    decay = (np.median(peaks[:count]) - peaks[count]) / np.log(2)
    return max(1.0, float(peaks[count] + decay * np.log(count / allowed))) ** TAIL_POWER
