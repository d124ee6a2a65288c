"""Thresholds, from how the tests fare on stretches of history that were held out of the fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from monitor.detect.design import Design
from monitor.detect.horizons import CLIP, LEVEL, SCATTER, SINGLE, Horizons, Singles, spans_for
from monitor.detect.layout import RELATIONS, View
from monitor.detect.pace import Pace
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.times import DAY, HOUR
from monitor.window.rolling import RUN

_MARGIN = 1.3  # what comes is less like history than history is like itself
_MARGIN_SUITS = 4.0  # events a year. Real tails thin out more slowly than a normal's, so rarer needs more
_HEAVINESS = 0.08
_ROUTINE_MARGIN = 1.15  # and the weather moves every meter from its routine
_FALL_MARGIN = 1.5  # demand falls on holidays and in rain, and nobody need be called out
# By view, for each independent value. A slow meter's next swing shows in its routine, not its relations.
_FREEDOM = np.array([[10.0], [10.0], [2.0]])
_QUICKEST = 0.4
_HABIT = 3  # occasions
_SHARES = 8  # about so many of the tests are independent, and share the allowed events
_TAIL, _BULK = 0.99, 0.9  # the quantiles that a spread is read from
_SYSTEMATIC = 0.5  # of the noise floor, which averaging does not reduce
_HOUR_TRUST = 20.0
_PEAKS = 12
_SHAPE_TRUST = 100.0  # independent values, at which half of their lopsidedness is believed
_BURST_SPAN = 6 * HOUR


@dataclass(frozen=True, slots=True)
class Calibration:
    by_hour: Floats  # hours by views by meters: z's spread at that time of day. Nights are the quiet hours
    coverage: Floats  # for each meter, what its bounds need to hold 95% of readings, relative to a normal's
    horizons: Horizons
    falling_limit: Floats  # tests by views by meters
    rising_limit: Floats
    normal_limit: float  # for a test whose statistic is truly normal

    def spread(self, local: Ints) -> Floats:
        spread: Floats = self.by_hour[local % DAY // HOUR]
        return spread

    def keeping(self, older: Self, meters: Bools) -> Self:
        """With the older one's figures for these meters."""

        def mixed(old: Floats, new: Floats) -> Floats:
            return np.where(meters, old, new)

        old, new = older.horizons, self.horizons
        return type(self)(
            mixed(older.by_hour, self.by_hour),
            mixed(older.coverage, self.coverage),
            Horizons(new.spans, mixed(old.carry, new.carry), mixed(old.scale, new.scale)),
            mixed(older.falling_limit, self.falling_limit),
            mixed(older.rising_limit, self.rising_limit),
            self.normal_limit,
        )


def calibrate(
    z: Floats, local: Ints, stride: int, floor: Floats, everyday: Floats, design: Design, pace: Pace
) -> Calibration:
    """`z` is rows by views by meters, NaN without a reading. `floor` is the noise floor's share of it."""
    present, by_hour = ~np.isnan(z), _by_hour(z, local)
    z = z / by_hour[local % DAY // HOUR]
    coverage = np.maximum(_spreads(z[:, View.VIRTUAL], 0.95)[0], 0.05)

    spans = spans_for(pace.recent)
    thinned = np.maximum(np.minimum(spans, RUN), spans // stride)
    scale, certain = np.ones((len(spans), *z.shape[1:])), np.zeros(z.shape)
    # The slow level is what a test that wholly allows for it takes off.
    level = (
        np.nan_to_num(z)
        - Horizons(thinned[[SINGLE, SCATTER, LEVEL]], scale[0], scale[:3])
        .follow(z, certain)
        .statistic[:, SINGLE]
    )
    carry = np.clip(
        (np.nan_to_num(z).clip(-CLIP, CLIP) * level).sum(axis=0) / ((level**2).sum(axis=0) + 1e-9), 0, 1
    )
    single, changes = _spreads(z - carry * level, _TAIL, _BULK)
    # Where much of the residual is slow, the changes in it are that much smaller.
    quick = np.clip(changes / np.maximum(_spreads(z, _BULK)[0], 1e-9), _QUICKEST, 1.0)
    scale[SINGLE] = np.maximum(single, quick)
    statistics = Horizons(thinned, carry, scale).follow(z, certain).statistic

    rate, (falling, rising, burst) = pace.false_rate / scale.size, np.full((3, *scale.shape), np.inf)
    caution = max(_MARGIN_SUITS / pace.false_events, 1.0) ** _HEAVINESS
    for test, span in enumerate(thinned.tolist()):
        statistic, every = statistics[:, test], max(span // 4, 1)
        sample = np.where(present[::every], statistic[::every], np.nan)
        tail, bulk = _spreads(sample, _TAIL, _BULK)
        if test in (SINGLE, SCATTER):
            shown = _independent(statistics[:, SINGLE], 1) * present.mean(axis=0)
        else:
            shown = _independent(statistic, span)
        sigmas = -stdtrit(np.maximum(_FREEDOM * shown, 2.0), rate * spans[test] ** 0.5 / 2)
        sigmas *= caution
        if test == SCATTER:  # its running mean of squares is about χ² with 7 degrees of freedom
            scale[test] = np.maximum(tail * 1.64, quick)
            limit = _MARGIN * scale[test] * (0.6 + sigmas / 2.1)
        else:
            least = np.minimum(np.hypot(quick * (2 * spans[test] - 1) ** -0.5, _SYSTEMATIC * floor), 1.0)
            scale[test] = np.maximum(tail, least)
            limit = _MARGIN * scale[test] * sigmas
        peaks = _peaks(statistic, max(4 * span, pace.quiet))
        limit *= _tail_factors((peaks / limit).max(axis=2), pace.false_rate * len(z) / _SHARES)[:, None]
        if test == SCATTER:
            rising[test, RELATIONS] = limit[RELATIONS]
            continue
        lopsided = _lopsided(sample, sigmas * shown / (shown + _SHAPE_TRUST))
        falling[test], rising[test] = np.maximum(limit, _MARGIN * np.minimum(bulk, tail) * sigmas * lopsided)
        if SCATTER < test < len(spans) - 1:
            # An inflow's tail is real water, such as bursts. It sets the limit only where it is a habit.
            habit = 1.25 * np.sort(peaks, axis=0)[-min(_HABIT, len(peaks))]
            burst[test] = np.maximum(np.maximum(bulk * lopsided[1] ** 0.5, least) * sigmas, habit)

    lasts = spans * pace.step
    burst[lasts > _BURST_SPAN] *= _MARGIN
    burst[lasts < _BURST_SPAN / 2, View.ROUTINE] = np.inf
    rising = np.where(design.inflows, np.minimum(rising, burst), rising)
    brief = (
        (lasts <= _BURST_SPAN)[:, None, None]
        & (np.arange(len(View)) != View.ROUTINE)[:, None]
        & design.inflows
    )
    rising = np.where(brief, np.maximum(rising, everyday), rising)
    falling[..., design.inflows] *= _FALL_MARGIN
    # Where flows are metered they tell of a leak better than pressures do, whose routine is far from linear.
    routine = _ROUTINE_MARGIN * np.where(design.pressures & design.inflows.any(), _MARGIN, 1.0)
    falling[:, View.ROUTINE] *= routine
    rising[:, View.ROUTINE] *= routine
    return Calibration(
        by_hour,
        coverage,
        Horizons(spans, carry, scale),
        falling,
        rising,
        float(-_MARGIN * caution * ndtri(rate)),
    )


def _by_hour(z: Floats, local: Ints) -> Floats:
    if np.ptp(local) < 2 * DAY:
        return np.ones((24, *z.shape[1:]))
    flat = z.reshape(len(z), -1)
    distance = np.abs(np.arange(24)[:, None] - local % DAY // HOUR)
    near = np.maximum(1 - np.minimum(distance, 24 - distance) / 2, 0)
    # Rows within an hour are far from independent, so it is the days that count.
    near *= min(1.0, len(np.unique(local // HOUR)) * 2 / len(z))
    squares = near @ np.minimum(np.nan_to_num(flat / np.maximum(_spreads(flat, _BULK)[0], 0.3)) ** 2, 9.0)
    counts = near @ ~np.isnan(flat)
    overall = (squares.sum(axis=0) + 1e-9) / (counts.sum(axis=0) + 1e-9)
    relative: Floats = (squares / overall + _HOUR_TRUST) / (counts + _HOUR_TRUST)
    return np.sqrt(relative).reshape(24, *z.shape[1:])


def _spreads(values: Floats, *shares: float) -> Floats:
    """Each column's standard deviation without its NaNs, were it normal, by each of these quantiles."""
    ordered = np.sort(np.abs(np.moveaxis(values, 0, -1), dtype=np.float32, order="C"), axis=-1)
    places = (np.array(shares) * (~np.isnan(ordered)).sum(axis=-1, keepdims=True)).astype(int)
    spreads: Floats = np.nan_to_num(np.take_along_axis(ordered, places, axis=-1)) / ndtri(
        0.5 + np.array(shares) / 2
    )
    return np.moveaxis(spreads, -1, 0)


def _lopsided(values: Floats, sigmas: Floats) -> Floats:
    """How much further down, and up, a log-normal of these values' shape reaches so many deviations out."""
    places = np.multiply.outer([0.05, 0.5, 0.95], (~np.isnan(values)).sum(axis=0)).astype(int)
    low, middle, high = np.take_along_axis(np.sort(values, axis=0), places, 0)
    lean = (
        np.log(np.nan_to_num((high - middle + 1e-9) / (middle - low + 1e-9), nan=1.0).clip(2 / 3, 1.5))
        / 1.645
    )
    reach = np.maximum(np.stack([-lean, lean]) * np.minimum(sigmas, 8), 1e-3)
    factors: Floats = np.expm1(reach) / reach
    return factors


def _independent(series: Singles, span: int) -> Floats:
    """How many independent values the series is worth."""
    spaced = np.clip(series[::span], -2 * CLIP, 2 * CLIP)
    likeness = (spaced[1:] * spaced[:-1]).sum(axis=0) / (
        (spaced[1:] ** 2 + spaced[:-1] ** 2).sum(axis=0) / 2 + 1e-12
    )
    count: Floats = len(spaced) * (1 - likeness**2) / (1 + likeness**2)
    return count


def _peaks(statistic: Singles, length: int) -> Floats:
    """The worst of each stretch: one for each event that there could have been."""
    peaks: Floats = np.maximum.reduceat(np.abs(statistic), np.arange(0, len(statistic), length))
    return peaks


def _tail_factors(peaks: Floats, allowed: float) -> Floats:
    """For each view, what the limit must be raised by, as the peaks' tail extrapolates to `allowed` events.

    Medians keep a few real incidents from setting it.
    """
    peaks = np.sort(peaks, axis=0)[::-1]
    count = min(max(_PEAKS, int(4 * allowed)), len(peaks) // 2)
    if count < 4:
        return np.ones(peaks.shape[1])
    decay = (np.median(peaks[:count], axis=0) - peaks[count]) / np.log(2)
    factors: Floats = np.maximum(peaks[count] + decay * np.log(count / allowed), 1.0)
    return factors
