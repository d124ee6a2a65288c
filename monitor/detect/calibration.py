"""Thresholds, from how the relations fare on stretches of history that they were not learned from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from monitor.detect.horizons import CLIP, LEVEL, SCATTER, SINGLE, Horizons, slow_level, spans_for
from monitor.detect.layout import View
from monitor.detect.pace import Pace
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.times import DAY, HOUR
from monitor.window.rolling import RUN

TAIL = 0.99
BULK = 0.9
SYSTEMATIC = 0.5
HOUR_TRUST = 40.0
PEAKS = 12
TAIL_POWER = 1.0
DOF = 10.0
MARGIN = 1.3
SLOW_MARGIN = 1.0
BURST = 1.0
QUICK = 0.4
FEW = 300
ROUTINE_MARGIN = 1.15
FALL = 1.5
SHARES = 8


@dataclass(frozen=True, slots=True)
class Calibration:
    by_hour: Floats  # hours by views by meters: z's spread at that time of day. Nights are the quiet hours
    coverage: Floats  # for each meter, what its bounds need to hold 95% of readings, relative to a normal's
    horizons: Horizons
    limit: Floats  # tests by views by meters
    rising_limit: Floats
    normal_limit: float  # for a test whose statistic is truly normal

    def spread(self, local: Ints) -> Floats:
        spread: Floats = self.by_hour[local % DAY // HOUR]
        return spread

    def keeping(self, older: "Calibration", meters: Bools) -> "Calibration":
        """With the older one's figures for these meters."""

        def mixed(old: Floats, new: Floats) -> Floats:
            return np.where(meters, old, new)

        old, new = older.horizons, self.horizons
        return Calibration(
            mixed(older.by_hour, self.by_hour),
            mixed(older.coverage, self.coverage),
            Horizons(new.spans, mixed(old.carry, new.carry), mixed(old.scale, new.scale)),
            mixed(older.limit, self.limit),
            mixed(older.rising_limit, self.rising_limit),
            self.normal_limit,
        )


def calibrate(
    z: Floats, local: Ints, stride: int, systematic: Floats, inflows: Bools, pace: Pace
) -> Calibration:
    """`z` is rows by views by meters, NaN where there was no reading."""
    present = ~np.isnan(z)
    by_hour = _by_hour(z, local)
    z = z / by_hour[local % DAY // HOUR]
    coverage = np.maximum(_quantiles(np.abs(z[:, View.VIRTUAL]), 0.95)[0] / ndtri(0.975), 0.05)

    spans = spans_for(pace.recent)
    thinned = np.maximum(np.minimum(spans, RUN), spans // stride)
    level = slow_level(z, thinned[LEVEL])[2] * present
    bounded = np.clip(np.nan_to_num(z), -CLIP, CLIP)
    carry = np.clip((bounded * level).sum(axis=0) / ((level**2).sum(axis=0) + 1e-9), 0, 1)
    shape = (len(spans), *z.shape[1:])
    scale, limit, rising = np.ones(shape), np.empty(shape), np.full(shape, np.inf)
    single, changes = _quantiles(np.abs(z - carry * level), TAIL, BULK)
    # Where much of the residual is slow, the changes in it are that much smaller.
    quick = np.clip(changes / np.maximum(_quantiles(np.abs(z), BULK)[0], 1e-9), QUICK, 1.0)
    scale[SINGLE] = np.maximum(single / ndtri(0.5 + TAIL / 2), quick)
    statistic = Horizons(thinned, carry, scale).follow(z, np.zeros(())).statistic

    rate = pace.false_rate / np.prod(shape)
    for test, span in enumerate(thinned):
        every = max(span // 4, 1)
        tail, bulk = _quantiles(
            np.where(present[::every], np.abs(statistic[::every, test]), np.nan), TAIL, BULK
        )
        shown = independent(statistic[:, SINGLE if test == SCATTER else test], 1 if test == SCATTER else span)
        shown *= present.mean(axis=0) if test in (SINGLE, SCATTER) else 1
        sigmas = -stdtrit(np.maximum(DOF * shown, 2.0), rate * spans[test] ** 0.5 / 2)
        if test == SCATTER:
            scale[test] = np.maximum(tail / 1.57, quick)
            limit[test] = MARGIN * scale[test] * (0.5 + sigmas / 2.4)
            limit[test, View.ROUTINE] = np.inf
            continue
        white = np.minimum(np.hypot(quick * (2 * spans[test] - 1) ** -0.5, SYSTEMATIC * systematic), 1.0)
        tail, bulk = tail / ndtri(0.5 + TAIL / 2), bulk / ndtri(0.5 + BULK / 2)
        # One incident in history fills the tail of a long mean.
        scale[test] = np.maximum(tail if span * FEW < len(z) or test == len(spans) - 1 else bulk, white)
        limit[test] = (
            MARGIN * scale[test] * sigmas * (SLOW_MARGIN if spans[test] * pace.step > 6 * HOUR else 1)
        )
        if test != SINGLE and spans[test] * pace.step <= 6 * HOUR:
            burst = BURST * np.maximum(bulk, white) * sigmas
            rising[test, : View.ROUTINE, inflows] = burst[: View.ROUTINE, inflows].T
    for test, view in np.ndindex(shape[:2]):
        scores = np.abs(statistic[:, test, view]) / limit[test, view]
        limit[test, view] *= _tail_factor(scores, thinned[test], pace, SHARES, test)
    limit[:, View.ROUTINE] *= ROUTINE_MARGIN
    rising = np.minimum(rising, limit)
    limit[..., inflows] *= FALL
    return Calibration(by_hour, coverage, Horizons(spans, carry, scale), limit, rising, float(-ndtri(rate)))


def _by_hour(z: Floats, local: Ints) -> Floats:
    if np.ptp(local) < 2 * DAY:
        return np.ones((24, *z.shape[1:]))
    flat = z.reshape(len(z), -1)
    usual = np.maximum(_quantiles(np.abs(flat), 0.9)[0] / ndtri(0.95), 0.3)
    distance = np.abs(np.arange(24)[:, None] - local % DAY // HOUR)
    near = np.maximum(1 - np.minimum(distance, 24 - distance) / 2, 0)
    # Rows within an hour are far from independent, so it is the days that count.
    near *= min(1.0, len(np.unique(local // HOUR)) * 2 / len(z))
    squares = near @ np.minimum(np.nan_to_num(flat / usual) ** 2, 9.0)
    counts = near @ ~np.isnan(flat)
    overall = (squares.sum(axis=0) + 1e-9) / (counts.sum(axis=0) + 1e-9)
    relative = (squares / overall + HOUR_TRUST) / (counts + HOUR_TRUST)
    return np.sqrt(relative).reshape(24, *z.shape[1:])


def _quantiles(sizes: Floats, *shares: float) -> Floats:
    """Of each column, without its NaNs; 0 where there is nothing else."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(sizes, 0, -1), np.float32), axis=-1)
    places = (np.array(shares) * (~np.isnan(ordered)).sum(axis=-1, keepdims=True)).astype(int)
    return np.nan_to_num(np.moveaxis(np.take_along_axis(ordered, places, axis=-1), -1, 0).astype(float))


def independent(series: Floats, span: int) -> Floats:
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
