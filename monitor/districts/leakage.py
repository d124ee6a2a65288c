"""Tells leakage from demand in each district's daily profile.

A day's profile x is the customers' use u, which varies, plus k times the pressure p. The estimate of k is
wᵀ(x − u) / wᵀp, with the weights w = Σ⁻¹p that are least moved by the ways in which that district's days
differ. A change in leakage adds a multiple of ppᵀ to Σ, which leaves w as it is, so no leak is learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Singles
from monitor.domain.averages import mean, median, median_of_the_others, ratio
from monitor.domain.districts import Particulars

BLOCKS = 12  # of two hours each
_NIGHT = slice(0, 3)
_SIGNS = BLOCKS + 2  # then how the other districts' swing and night flow stand to their usual
_LAGS = np.array([3, 14, 28])  # days, between the profiles whose differences give Σ
_KEPT = 29  # days
_HELD = 14  # days, for which the best level must have lasted
_SEASON, _MEMORY = 42, 365  # days
_PRIOR = 20.0  # differences' worth
_HOUSEHOLD = 1.7 / 3.6e6  # m³/s at night: the usual allowance of 1.7 L/h a property
NIGHT_SHARE = 0.25  # of the customers' mean use, where nothing says what they use at night


@dataclass(frozen=True, slots=True)
class Assessed:
    """Mean flows over the day, one a district."""

    leakage: Floats
    lower: Floats
    upper: Floats
    rise: Floats  # above the best level held


@dataclass(frozen=True, slots=True)
class Levels:
    """One day's own evidence, for the ledger."""

    level: Floats  # of leakage, at a pressure of 1, from an arbitrary datum; NaN if the day is no evidence
    noise: Floats
    swing: Floats
    night: Floats  # the night flow at the best level
    pressure: Floats


class Leakage:
    def __init__(self, particulars: Sequence[Particulars], has_tank: Sequence[bool]) -> None:
        count, self._has_tank = len(particulars), np.array(has_tank, bool)
        self._stated = np.array([each.night_use for each in particulars])
        self._allowed = np.array([each.properties * _HOUSEHOLD for each in particulars])
        self._profiles = np.full((count, _KEPT, _SIGNS), np.nan, np.float32)  # the latest first
        self._pressures = np.ones((count, _KEPT, BLOCKS), np.float32)
        self._scatter, self._differences = np.zeros((count, _SIGNS, _SIGNS)), np.zeros(count)
        self._best, self._best_pressure = np.full((count, _SIGNS), np.nan), np.ones((count, BLOCKS))
        self._usual, self._days, self._noise = np.zeros((count, 2)), np.zeros(count), np.zeros(count)
        self._datum = np.zeros(count)  # it takes up the jumps that a new best level gives

    @property
    def fields(self) -> dict[str, NDArray[Any]]:
        """Each has a row a district."""
        return {
            "profiles": self._profiles,
            "pressures": self._pressures,
            "scatter": self._scatter,
            "differences": self._differences,
            "best": self._best,
            "best_pressure": self._best_pressure,
            "usual": self._usual,
            "days": self._days,
            "noise": self._noise,
            "datum": self._datum,
        }

    def skip(self, days: int) -> None:
        """Make room for days of which nothing is known yet."""
        for recent, blank in ((self._profiles, np.nan), (self._pressures, 1.0)):
            recent[:, days:] = recent[:, : max(_KEPT - days, 0)]
            recent[:, :days] = blank

    def take(self, flow: Floats, pressure: Floats, holiday: bool) -> tuple[Assessed, Levels]:
        """The next day, as districts by blocks. Pressures are relative, and flows that were not read are NaN.

        A holiday's demand follows no pattern, so its leakage is that of the days before.
        """
        self.skip(1)
        if not holiday:
            self._record(flow, pressure)
        covariance = self._covariance()
        weights = self._weights(covariance)
        self._keep_the_best(weights)
        standing, least, most = self._standing()
        levels = self._levels(weights, standing, self._profiles[:, :7], self._pressures[:, :7])
        noise = self._follow_noise(
            levels, np.sqrt(np.einsum("di,dij,dj->d", weights, covariance, weights) / 2)
        )
        level, days = _recent(levels, noise)
        swing = np.abs(_swing(mean(self._profiles[:, :7], 1)) - _swing(self._best))
        # The weights take out the changes of demand that they have seen. A new one may move the night too.
        margin = 2 * np.sqrt(noise**2 * (1 + 1 / days) + (NIGHT_SHARE * swing) ** 2)
        rise, mean_pressure = level - standing, pressure.mean(1)
        # A tank and its pumps blur the hours by much more than the noise is taken to be at first.
        unsure = self._has_tank & (self._days <= _HELD)
        figures = (level, (least + rise - margin) * ~unsure, most + rise + margin, rise)
        night = self._best[:, :BLOCKS].min(1)
        today = Levels(levels[:, 0] - self._datum, noise, _swing(self._profiles[:, 0]), night, mean_pressure)
        return Assessed(*(np.maximum(each, 0.0) * mean_pressure for each in figures)), today

    @property
    def profiles(self) -> Singles:
        """Districts by days by blocks, the latest first."""
        return self._profiles[..., :BLOCKS]

    def move(self, at: int, flow: Floats, days: int) -> None:
        """The district has had this much more to supply for so many days, which is no leakage."""
        standing = self._standing()[0]
        self._best[at, :BLOCKS] += flow
        self._datum += np.nan_to_num(self._standing()[0] - standing)
        self._profiles[at, days + 1 :, :BLOCKS] += flow
        self._profiles[at, days] = np.nan  # the day on which it moved

    def _record(self, flow: Floats, pressure: Floats) -> None:
        read = np.isfinite(flow)
        usable = (read.sum(1) >= 0.75 * BLOCKS) & (read[:, _NIGHT].sum(1) >= 2)
        lately = mean(self._profiles[:, 1 : _HELD + 1, :BLOCKS], 1)
        flow = np.where(read, flow, lately + mean(flow - lately)[:, None])
        usable &= np.isfinite(flow).all(1)
        flow[~usable] = np.nan
        own = np.column_stack([_swing(flow), flow[:, _NIGHT].mean(1)])
        self._days += usable
        self._usual[usable] += (own - self._usual)[usable] / np.minimum(self._days[usable], _MEMORY)[:, None]
        others = [np.nan_to_num(median_of_the_others(each, 3), nan=1.0) for each in ratio(own, self._usual).T]
        self._profiles[usable, 0] = np.column_stack([flow, *others])[usable]
        self._pressures[:, 0] = pressure
        self._hold(usable & (self._days == 1))
        self._learn()

    def _learn(self) -> None:
        """A day far unlike the rest counts as no more than twice as far as is usual."""
        changes = (self._profiles[:, :1] - self._profiles[:, _LAGS]).astype(float)
        known = np.isfinite(changes[..., 0])
        changes[~known] = 0.0
        spread = np.einsum("dii->d", self._covariance()[:, :BLOCKS, :BLOCKS])
        share = np.minimum(ratio(4 * spread[:, None], (changes[..., :BLOCKS] ** 2).sum(2)), 1.0)
        kept = np.where(known.any(1), 1 - 1 / _MEMORY, 1.0)
        self._scatter *= kept[:, None, None]
        self._scatter += (changes * np.nan_to_num(share)[..., None]).transpose(0, 2, 1) @ changes
        self._differences[:] = self._differences * kept + known.sum(1)

    def _covariance(self) -> Floats:
        """Of the difference between two days. At first, demand is taken to move in proportion."""
        best = np.nan_to_num(self._best[:, :BLOCKS], nan=1.0)
        night = best.min(1, keepdims=True)
        use = best - night + _swing(best)[:, None] * NIGHT_SHARE / (1 - NIGHT_SHARE)
        ways = np.zeros((len(best), 3, _SIGNS))
        ways[:, 0, :BLOCKS] = ways[:, 1, :BLOCKS] = 0.1 * use
        ways[:, 1, BLOCKS] = 0.1
        ways[:, 2, :BLOCKS], ways[:, 2, BLOCKS + 1] = 0.03 * np.abs(night), 0.03
        apart = np.full((len(best), _SIGNS), 0.02)
        apart[:, :BLOCKS] = 0.05 * use + 0.02 * np.abs(night) + 1e-7
        covariance: Floats = self._scatter + _PRIOR * ways.transpose(0, 2, 1) @ ways
        diagonal = np.einsum("dii->di", covariance)
        diagonal += 0.1 * diagonal + _PRIOR * apart**2
        return covariance / (self._differences + _PRIOR)[:, None, None]

    def _weights(self, covariance: Floats) -> Floats:
        """A leak that runs for weeks follows the other districts by chance, and they would explain it away.

        Demand that rises everywhere by some share adds about that share to a district's own night flow.
        So the weights on the others come to no more than that flow, and the rest are the best given those.
        """
        pressure = self._best_pressure[..., None]
        own, crossed = covariance[:, :BLOCKS, :BLOCKS], covariance[:, :BLOCKS, BLOCKS:]
        solved = np.linalg.solve(own, np.concatenate([pressure, crossed], 2))
        alone = solved[..., :1] / (pressure.mT @ solved[..., :1])
        # How the district's own weights answer a weight on the others, while a leak still counts in full.
        answer = alone @ (pressure.mT @ solved[..., 1:]) - solved[..., 1:]
        others = -np.linalg.solve(covariance[:, BLOCKS:, BLOCKS:] + crossed.mT @ answer, crossed.mT @ alone)
        night = np.abs(np.nan_to_num(self._best[:, _NIGHT].mean(1)))[:, None, None]
        others *= np.fmin(ratio(night, np.abs(others).sum(1, keepdims=True)), 1.0)
        return np.concatenate([alone + answer @ others, others], 1)[..., 0].astype(float)

    def _follow_noise(self, levels: Floats, at_first: Floats) -> Floats:
        """Of one day's level. It is taken from days close together, so that a leak's onset hardly counts."""
        np.copyto(self._noise, at_first, where=self._days <= _LAGS[0])
        change = np.minimum(np.abs(levels[:, 0] - levels[:, _LAGS[0]]) * np.sqrt(np.pi) / 2, 3 * self._noise)
        self._noise += np.nan_to_num(change - self._noise) / np.minimum(self._days + 3, _SEASON)
        return self._noise

    def _keep_the_best(self, weights: Floats) -> None:
        """A level is held if nearly every day of a fortnight is as low."""
        standing = self._standing()[0]
        levels = self._levels(weights, standing, self._profiles[:, :_HELD], self._pressures[:, :_HELD])
        young = np.isfinite(levels[:, 0]) & (self._days <= _HELD)
        if (better := young | ((levels < standing[:, None]).sum(1) >= _HELD - 3)).any():
            self._hold(better)
            anew = self._levels(
                weights, self._standing()[0], self._profiles[:, :_HELD], self._pressures[:, :_HELD]
            )
            self._datum += np.nan_to_num(mean(anew - levels))

    def _hold(self, which: Bools) -> None:
        if which.any():
            profiles = self._profiles[which, :_HELD]
            self._best[which] = mean(profiles, 1)
            pressures = np.where(np.isnan(profiles[..., :1]), np.nan, self._pressures[which, :_HELD])
            self._best_pressure[which] = mean(pressures, 1)

    def _standing(self) -> tuple[Floats, Floats, Floats]:
        """The leakage at the best level, with its least and most: the night flow less the customers' use."""
        best = self._best[:, :BLOCKS]
        night = np.arange(len(best)), np.nan_to_num(best).argmin(1)
        flow, swing = best[night], _swing(best)
        # With nothing stated, a works that runs day and night may take all of it.
        guessed = swing * NIGHT_SHARE / (1 - NIGHT_SHARE), flow, 0.05 * swing
        allowed = self._allowed * np.array([[1.0], [3.0], [0.5]])
        stated = self._stated * np.array([[1.0], [1.3], [0.7]])
        use = np.where(np.isfinite(stated), stated, np.where(np.isfinite(allowed), allowed, guessed))
        standing, least, most = np.maximum(flow - use, 0.0) / self._best_pressure[night]
        return standing, least, most

    def _levels(self, weights: Floats, standing: Floats, profiles: Singles, pressures: Singles) -> Floats:
        """Districts by days: the leakage at a pressure of 1."""
        use = self._best.copy()
        use[:, :BLOCKS] -= standing[:, None] * self._best_pressure
        excess = np.einsum("dti,di->dt", profiles - use[:, None], weights)
        return ratio(excess, np.einsum("dti,di->dt", pressures, weights[:, :BLOCKS]))


def _swing(profiles: Floats | Singles) -> Floats:
    """The mean flow above the quietest block's, which a steady leak leaves as it is."""
    swing: Floats = profiles[:, :BLOCKS].mean(1, float) - profiles[:, :BLOCKS].min(1)
    return swing


def _recent(levels: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The median of the week, or of fewer days where those plainly differ from it; and of how many."""
    level, days = median(levels), np.full(len(levels), 7.0)
    for span, far in ((3, 2.0), (1, 4.0)):
        latest = median(levels[:, :span])
        differs = np.abs(latest - level) > far * noise
        level, days = np.where(differs, latest, level), np.where(differs, span, days)
    return level, days
