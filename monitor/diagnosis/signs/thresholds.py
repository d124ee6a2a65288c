"""Thresholds, from how a source's probes fared on rows that it had not learned from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit

from monitor.diagnosis import tuning
from monitor.diagnosis.pace import Pace
from monitor.diagnosis.signs.horizons import LEVEL, SCATTER, SINGLE, Horizons, spans_for
from monitor.diagnosis.signs.time_series import (
    BULK,
    TAIL,
    carried,
    independent,
    quantiles,
    spreads,
    stretch_peaks,
)
from monitor.diagnosis.tuning import BURST_SPAN, HABIT, MARGIN
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.saved import Saved, moved
from monitor.domain.settings import FALSE_EVENTS
from monitor.window.rolling import RUN


@dataclass(frozen=True, slots=True)
class Probes:
    """What a source knows of each of its probes."""

    meter: Ints  # that it tests, or −1 for a direction among many
    family: Ints  # probes of one kind, which share a tail
    weather: Bools  # it follows demand, which no other meter is allowed to explain
    inflow: Bools  # its rises are real water, such as bursts
    episode: Ints  # if above 0, its z is already a test of so many rows, and its tail is real water
    floor: Floats  # the noise floor's share of its spread
    everyday: Floats  # a rise that is no news if it is brief


@dataclass(frozen=True)
class Thresholds:
    probes: Probes
    horizons: Horizons
    falling: Floats  # tests by probes
    rising: Floats
    normal: float  # for a test whose statistic is truly normal

    @cached_property
    def per_limit(self) -> Singles:
        """The score for each unit of a statistic, as it rises and as it falls."""
        return np.array([1 / self.rising, 1 / self.falling], np.float32)

    def scores(self, statistic: Singles, probes: Ints | slice = slice(None)) -> Singles:
        """Of tests by rows by those probes. 1 is the threshold."""
        rising, falling = self.per_limit[:, :, None][..., probes]
        scores: Singles = np.maximum(statistic * rising, -statistic * falling)
        return scores

    def horizons_of(self, probes: Ints) -> Horizons:
        return Horizons(self.horizons.spans, self.horizons.carry[probes], self.horizons.scale[:, probes])

    def keeping(self, older: Self, probes: Bools) -> Self:
        """With the older one's figures for these probes."""
        new, old = self.save(), older.save()
        mixed = {name: np.where(probes, old[name], new[name]) for name in _BLANKS}
        return self.restore(self.probes, new | mixed, np.arange(len(probes)))

    def save(self) -> Saved:
        horizons = {"spans": self.horizons.spans, "carry": self.horizons.carry, "scale": self.horizons.scale}
        return horizons | {"falling": self.falling, "rising": self.rising, "normal": np.array(self.normal)}

    @classmethod
    def restore(cls, probes: Probes, saved: Saved, was_at: Ints) -> Self:
        """A probe that is new cannot alarm until thresholds are set again."""
        carry, scale, falling, rising = (moved(saved[name], was_at, _BLANKS[name]) for name in _BLANKS)
        return cls(probes, Horizons(saved["spans"], carry, scale), falling, rising, float(saved["normal"]))


_BLANKS = {"carry": 0.0, "scale": 1.0, "falling": np.inf, "rising": np.inf}


def untried(probes: Probes, pace: Pace) -> Thresholds:
    """With no history, z is taken to be standard normal, and averaging to gain nothing."""
    spans = spans_for(pace.recent)
    scale = np.ones((len(spans), len(probes.meter)))
    limit = float(-MARGIN * _caution(pace) * ndtri(pace.false_rate / max(scale.size, 1)))
    return Thresholds(probes, Horizons(spans, 0 * scale[0], scale), limit * scale, limit * scale, limit)


def calibrate(z: Singles, stride: int, probes: Probes, pace: Pace) -> Thresholds:
    """`z` is rows by probes, NaN without a reading. Its rows are one run in `stride`."""
    found = untried(probes, pace)
    spans, scale, falling, rising = found.horizons.spans, found.horizons.scale, found.falling, found.rising
    thinned, certain = np.maximum(np.minimum(spans, RUN), spans // stride), np.zeros_like(z)
    # The slow level is what a test that wholly allows for it takes off.
    wholly = Horizons(thinned[[SINGLE, SCATTER, LEVEL]], scale[0], scale[: SCATTER + 2])
    carry, changes = carried(z, wholly.follow(z, certain).statistic[SINGLE])
    found.horizons.carry[:] = carry = carry * (probes.episode == 0)
    single, change = spreads(changes, TAIL, BULK)
    # Where much of the residual is slow, the changes in it are that much smaller.
    usual = spreads(z, 0.5, BULK)
    quick = np.clip(change / np.maximum(usual[1], 1e-9), tuning.QUICKEST, 1.0)
    scale[SINGLE] = np.maximum(single, quick)
    statistics = Horizons(thinned, carry, scale).follow(z, certain).statistic
    unread = np.isnan(z)
    independent_rows = independent(statistics[SINGLE], 1) * (1 - unread.mean(axis=0))
    # A slow meter's next swing shows in its routine, and history has shown few swings.
    freedom, burst = np.where(probes.weather, 2.0, 10.0), np.full(scale.shape, np.inf)

    for test, span in enumerate(thinned.tolist()):
        statistic = statistics[test]
        shown = independent_rows if test in (SINGLE, SCATTER) else independent(statistic, span)
        chance = pace.false_rate / scale.size * spans[test] ** 0.5 / 2
        sigmas = -stdtrit(np.maximum(freedom * shown, 2.0), chance) * _caution(pace)
        peaks = stretch_peaks(statistic, max(4 * span, pace.quiet))
        every = max(span // 4, 1)
        sample = np.where(unread[::every], np.nan, statistic[::every])
        if test == SCATTER:  # its running mean of squares is about χ² with 7 degrees of freedom
            scale[test] = np.maximum(spreads(sample, TAIL)[0] * 1.64, quick)
            limit = _with_tail(MARGIN * scale[test] * (0.6 + sigmas / 2.1), peaks, probes, pace, len(z))
            rising[test] = np.where(probes.weather, np.inf, limit)
            continue
        tail, bulk = (single, change) if test == SINGLE else spreads(sample, TAIL, BULK)
        least = np.hypot(quick * (2 * spans[test] - 1) ** -0.5, tuning.SYSTEMATIC * probes.floor).clip(max=1)
        scale[test] = np.maximum(tail, least)
        limit = _with_tail(MARGIN * scale[test] * sigmas, peaks, probes, pace, len(z))
        lopsided = _lopsided(sample, sigmas * shown / (shown + tuning.SHAPE_TRUST))
        falling[test], rising[test] = np.maximum(limit, MARGIN * np.minimum(bulk, tail) * sigmas * lopsided)
        # Where the tail is real water, it sets the limit only if it is a habit.
        habit = np.sort(peaks, axis=0)[-min(HABIT, len(peaks))]
        if test == SINGLE:
            middle, high = usual * ndtri([[0.75], [0.5 + BULK / 2]])
            episodic = np.maximum(middle + (high - middle) / ndtri(BULK) * sigmas, habit).clip(min=sigmas)
        elif test < len(spans) - 1:
            bulk = np.maximum(bulk * lopsided[1] ** 0.5, least)
            burst[test] = np.maximum(bulk * sigmas, tuning.HABIT_MARGIN * habit)

    lasts = (spans * pace.step)[:, None]
    burst = np.where(lasts > BURST_SPAN, MARGIN * burst, burst)
    burst[(lasts < BURST_SPAN / 2) & probes.weather] = np.inf
    rising[:] = np.where(probes.inflow, np.minimum(rising, burst), rising)
    rising[:] = np.where(lasts <= BURST_SPAN, np.maximum(rising, probes.everyday), rising)
    falling[:, probes.inflow] *= tuning.FALL_MARGIN
    # Where flows are metered they tell of a leak better than pressures do, whose routine is far from linear.
    metered = probes.inflow.any()
    episodic = np.maximum(episodic, rising[SINGLE]) if metered else episodic
    for limits in (falling, rising):
        limits[:, probes.weather] *= MARGIN**0.5
        limits[:, probes.weather & ~probes.inflow] *= MARGIN**metered
        limits[:, probes.episode > 0] = np.inf
    rising[SINGLE] = np.where(probes.episode > 0, episodic, rising[SINGLE])
    return found


def _caution(pace: Pace) -> float:
    return float(max(FALSE_EVENTS / pace.false_events, 1.0) ** tuning.HEAVINESS)


def _lopsided(sample: Singles, sigmas: Floats) -> Floats:
    """How much further down, and up, a log-normal of this sample's shape reaches so many deviations out."""
    low, middle, high = quantiles(sample, 0.05, 0.5, 0.95)
    ratio = (high - middle + 1e-9) / (middle - low + 1e-9)
    lean = np.log(ratio.clip(1 / tuning.FALL_MARGIN, tuning.FALL_MARGIN)) / ndtri(0.95)
    reach = np.maximum(np.stack([-lean, lean]) * np.minimum(sigmas, 8), 1e-9)
    factors: Floats = np.expm1(reach) / reach
    return factors


def _with_tail(limit: Floats, peaks: Singles, probes: Probes, pace: Pace, rows: int) -> Floats:
    """Raised for each family, as the tail of its peaks extrapolates to its share of the allowed events.

    Medians keep a few real incidents from setting it.
    """
    allowed = pace.false_rate * rows / 8  # about so many of the tests are independent
    count, limit = min(max(tuning.PEAKS, int(4 * allowed)), len(peaks) // 2), limit.copy()
    for family in np.unique(probes.family) if count >= tuning.LEAST_ROWS else ():
        own = probes.family == family
        worst = np.sort((peaks[:, own] / limit[own]).max(axis=1))[::-1]
        decay = (np.median(worst[:count]) - worst[count]) / np.log(2)
        limit[own] *= max(worst[count] + decay * np.log(count / allowed), 1.0)
    return limit
