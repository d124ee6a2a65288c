"""Thresholds, from how the tests fare on stretches of history that were held out of the fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from monitor.baseline.design import Design
from monitor.baseline.horizons import LEVEL, SCATTER, SINGLE, Horizons, spans_for
from monitor.baseline.layout import RELATIONS, ROUTINE, VIEWS, VIRTUAL
from monitor.baseline.pace import Pace
from monitor.baseline.quantiles import Sample, tail_spreads
from monitor.baseline.series import BULK, TAIL, carried, independent, spread_by_hour, stretch_peaks
from monitor.domain.arrays import Bools, Floats, Ints, Singles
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
_SYSTEMATIC = 0.5  # of the noise floor, which averaging does not reduce
_PEAKS = 12
_SHAPE_TRUST = 100.0  # independent values, at which half of their lopsidedness is believed
_BURST_SPAN = 6 * HOUR


@dataclass(frozen=True)
class Calibration:
    by_hour: Floats  # hours by views by meters: z's spread at that time of day. Nights are the quiet hours
    coverage: Floats  # for each meter, what its bounds need to hold 95% of readings, relative to a normal's
    horizons: Horizons
    falling_limit: Floats  # tests by views by meters
    rising_limit: Floats
    normal_limit: float  # for a test whose statistic is truly normal

    @cached_property
    def per_limit(self) -> Singles:
        """The score for each unit of a statistic, as it rises and as it falls."""
        return np.array([1 / self.rising_limit, 1 / self.falling_limit], np.float32)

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
    z: Singles, local: Ints, stride: int, floor: Floats, everyday: Floats, design: Design, pace: Pace
) -> Calibration:
    """`z` is rows by views by meters, NaN without a reading. `floor` is the noise floor's share of it."""
    by_hour = spread_by_hour(z, local)
    z = z / by_hour.astype(np.float32)[local % DAY // HOUR]
    held, usual = tail_spreads(z, 0.95, BULK)
    coverage = np.maximum(held[VIRTUAL], 0.05)

    spans = spans_for(pace.recent)
    thinned = np.maximum(np.minimum(spans, RUN), spans // stride)
    scale, certain = np.ones((len(spans), *z.shape[1:])), np.zeros_like(z)
    # The slow level is what a test that wholly allows for it takes off.
    wholly = Horizons(thinned[[SINGLE, SCATTER, LEVEL]], scale[0], scale[:3])
    carry, changes = carried(z, wholly.follow(z, certain).statistic[SINGLE])
    singles = Sample(changes)
    single, change = singles.spreads(TAIL, BULK)
    # Where much of the residual is slow, the changes in it are that much smaller.
    quick = np.clip(change / np.maximum(usual, 1e-9), _QUICKEST, 1.0)
    scale[SINGLE] = np.maximum(single, quick)
    statistics = Horizons(thinned, carry, scale).follow(z, certain).statistic
    independent_rows = independent(statistics[SINGLE], 1) * singles.count.reshape(usual.shape) / len(z)

    rate, (falling, rising, burst) = pace.false_rate / scale.size, np.full((3, *scale.shape), np.inf)
    caution = max(_MARGIN_SUITS / pace.false_events, 1.0) ** _HEAVINESS
    for test, span in enumerate(thinned.tolist()):
        statistic = statistics[test]
        shown = independent_rows if test in (SINGLE, SCATTER) else independent(statistic, span)
        sigmas = -stdtrit(np.maximum(_FREEDOM * shown, 2.0), rate * spans[test] ** 0.5 / 2)
        sigmas *= caution
        if test == SCATTER:  # its running mean of squares is about χ² with 7 degrees of freedom
            scale[test] = np.maximum(tail_spreads(statistic, TAIL, like=z)[0] * 1.64, quick)
            limit = _MARGIN * scale[test] * (0.6 + sigmas / 2.1)
        else:
            sample = singles if test == SINGLE else Sample(statistic, max(span // 4, 1), like=z)
            tail, bulk = sample.spreads(TAIL, BULK)
            least = np.minimum(np.hypot(quick * (2 * spans[test] - 1) ** -0.5, _SYSTEMATIC * floor), 1.0)
            scale[test] = np.maximum(tail, least)
            limit = _MARGIN * scale[test] * sigmas
        peaks = stretch_peaks(statistic, max(4 * span, pace.quiet))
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
    burst[lasts < _BURST_SPAN / 2, ROUTINE] = np.inf
    rising = np.where(design.inflows, np.minimum(rising, burst), rising)
    brief = (lasts <= _BURST_SPAN)[:, None, None] & (np.arange(VIEWS) != ROUTINE)[:, None] & design.inflows
    rising = np.where(brief, np.maximum(rising, everyday), rising)
    falling[..., design.inflows] *= _FALL_MARGIN
    # Where flows are metered they tell of a leak better than pressures do, whose routine is far from linear.
    routine = _ROUTINE_MARGIN * np.where(design.pressures & design.inflows.any(), _MARGIN, 1.0)
    falling[:, ROUTINE] *= routine
    rising[:, ROUTINE] *= routine
    return Calibration(
        by_hour,
        coverage,
        Horizons(spans, carry, scale),
        falling,
        rising,
        float(-_MARGIN * caution * ndtri(rate)),
    )


def _lopsided(sample: Sample, sigmas: Floats) -> Floats:
    """How much further down, and up, a log-normal of this sample's shape reaches so many deviations out."""
    low, middle, high = sample.quantiles([0.05, 0.5, 0.95])
    lean = (
        np.log(np.nan_to_num((high - middle + 1e-9) / (middle - low + 1e-9), nan=1.0).clip(2 / 3, 1.5))
        / 1.645
    )
    reach = np.maximum(np.stack([-lean, lean]) * np.minimum(sigmas, 8), 1e-3)
    factors: Floats = np.expm1(reach) / reach
    return factors


def _tail_factors(peaks: Floats, allowed: float) -> Floats:
    """For each view, what the limit must be raised by, as the peaks' tail extrapolates to `allowed` events.

    Medians keep a few real incidents from setting it.
    """
    peaks = np.sort(peaks, axis=0)[::-1]
    count = min(max(_PEAKS, int(4 * allowed)), len(peaks) // 2)
    if count < 4:
        return np.ones(peaks.shape[1])
    decay = ((peaks[(count - 1) // 2] + peaks[count // 2]) / 2 - peaks[count]) / np.log(2)
    factors: Floats = np.maximum(peaks[count] + decay * np.log(count / allowed), 1.0)
    return factors
