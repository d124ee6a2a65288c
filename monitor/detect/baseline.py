"""Everything that a group has learned from its rolling matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.detect.calibration import Calibration, calibrate
from monitor.detect.design import Design, Lore, learn_design
from monitor.detect.pace import Pace
from monitor.detect.relations import Modes, Relations, Residuals, View
from monitor.detect.switches import Rules, learn_rules
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY
from monitor.spatial import Spectrum, spectrum
from monitor.window.rolling import RollingMatrix

_FOLDS = 4
_MARGIN = 1.0  # of the range that a meter has kept; an estimate goes no further beyond it
WANDER = 10.0
POWER = 5
BEYOND = 0.3


@dataclass(frozen=True)
class Baseline:
    meters: Sequence[Meter]
    design: Design
    relations: Relations
    rules: Rules
    calibration: Calibration
    low: Floats  # the range that each meter has kept
    high: Floats
    longest_run: Floats  # of one unchanged value, that is still believable

    def examine(self, values: Floats, local: Ints, follows: Bools, skip: int = 0) -> Residuals:
        """In the meters' SI units. The first `skip` rows serve only as lags."""
        design = self.design
        rows = design.rows(values, follows, design.profile.at(local))[skip:]
        found = self.relations.residuals(rows, design.states(rows, self.relations))
        spread = self.calibration.spread(local[skip:])
        sd = np.where(design.ready, found.sd * spread[:, View.VIRTUAL] * design.scale, np.nan)
        # Equation 3.9's bounds, so that wild readings elsewhere cannot drag an estimate just anywhere.
        margin = _MARGIN * (self.high - self.low) + 3 * sd
        expected = np.clip(
            found.expected * design.scale + design.centre, self.low - margin, self.high + margin
        )
        # A status is one state or the other.
        half = design.layout.least_error * design.scale
        state = np.where(expected > half, 2 * half, 0.0)
        sd = np.where(half > 0, np.where(np.abs(expected - state) + 2 * sd < half, 1e-6 * half, half), sd)
        return replace(found, z=found.z / spread, expected=np.where(half > 0, state, expected), sd=sd)

    @property
    def coverage(self) -> Floats:
        """What makes a standard deviation give bounds that hold 95% of readings. A status's is already exact."""
        return np.where(self.design.layout.least_error > 0, 1.0, self.calibration.coverage)

    @cached_property
    def weak_directions(self) -> tuple[Spectrum, Ints]:
        """Of the scaled, lagged matrix, and the meter behind each column. A tag that never moved relates to none."""
        layout = self.design.layout
        moving = np.flatnonzero(self.design.ready & (self.high > self.low))
        columns = layout.blocks[moving if len(moving) else slice(None)].ravel()
        return spectrum(self.relations.overall[np.ix_(columns, columns)]), columns % layout.meters

    @cached_property
    def cross_checked(self) -> Bools:
        """Whether the others would have moved too, had the water done what this meter says."""
        layout, moments = self.design.layout, self.relations.overall
        quantity = np.array([meter.quantity for meter in self.meters])
        everything, none = np.ones(layout.meters, bool), np.zeros(layout.meters, bool)
        by_all, by_time = (_unexplained(moments, layout.blocks, given) for given in (everything, none))
        # Districts rise and fall together, so other flows foretell a flow without checking it.
        by_flows = _unexplained(
            moments, layout.blocks, ~np.isin(quantity, [Quantity.PRESSURE, Quantity.HEAD])
        )
        checked = np.where(
            self.design.inflows,
            (by_all < 0.5 * by_flows) | (by_all < 0.02 * by_time),
            by_all < 0.25 * by_time,
        )
        return checked

    @cached_property
    def routine_likeness(self) -> Floats:
        """The correlations of the meters' departures from their routine."""
        return self.relations.routine_likeness()



class Fit:
    """The relations in a rolling matrix, before any threshold is set."""

    def __init__(self, history: RollingMatrix, meters: Sequence[Meter], pace: Pace, lore: Lore) -> None:
        self._history, self._meters, self._pace = history, meters, pace
        self.design, self.rows = learn_design(history, meters, pace.step, lore)
        self._whole = ~np.isnan(self.rows).any(axis=1)
        self.states = self.design.switches.states(np.nan_to_num(history.values).astype(float))
        kept, self._mode = Modes.commonest(self.states)
        self._modes = Modes.gather(self.rows[self._whole], kept, self._mode[self._whole])
        self.relations = Relations(self.design.layout, self._modes, self.design.switches.weight)

    def held_out(self) -> Residuals:
        """Each stretch of history, by the relations of the rest."""
        count, meters = len(self.rows), len(self._meters)
        found = Residuals.unknown(count, meters)
        for fold in np.array_split(np.flatnonzero(self._whole), _FOLDS):
            inside = Modes.gather(self.rows[fold], self._modes.states, self._mode[fold])
            rest = Modes(inside.states, self._modes.grams - inside.grams)
            relations = Relations(self.design.layout, rest, self.design.switches.weight)
            part = relations.residuals(self.rows[fold], self.states[fold])
            found.z[fold], found.sd[fold] = part.z, part.sd
        found.z.transpose(1, 0, 2)[:, ~(self._history.real & self.design.ready)] = np.nan
        return found

    def wander(self, held_out: Residuals) -> Floats:
        """A meter that the others do not explain, and that moves slowly, has shown little of its range."""
        errors = held_out.z[:, View.VIRTUAL] * held_out.sd
        parts = np.array_split(errors, 8)
        means = np.array([np.nansum(part, axis=0) / np.maximum(np.isfinite(part).sum(axis=0), 1) for part in parts])
        slow, whole = (means**2).mean(axis=0), np.nansum(errors**2, axis=0) / (np.isfinite(errors).sum(axis=0) + 1e-9)
        unseen = max(WANDER * DAY / (len(errors) * self._history.stride * self._pace.step) - 1, 0)
        wander: Floats = slow * np.minimum(slow / (whole + 1e-300), 1) ** POWER * unseen * self.design.scale**2
        return np.where(wander > 1e-3 * whole * self.design.scale**2, wander, 0.0)

    def calibration(self, held_out: Residuals) -> Calibration:
        history = self._history
        return calibrate(held_out.z, history.local, history.stride, self.relations.systematic_share(), self.design.inflows, self._pace
        )

    def baseline(self, calibration: Calibration) -> Baseline:
        history, design = self._history, self.design
        values, real = np.nan_to_num(history.values).astype(float), history.real & design.ready
        may_trigger = design.ready.copy()
        may_trigger[design.switches.column] = False
        rules = learn_rules(design.switches, values, real, history.follows, may_trigger)
        seen = real | ~real.any(axis=0)
        low, high = np.where(seen, values, np.inf).min(axis=0), np.where(seen, values, -np.inf).max(axis=0)
        noise = np.sqrt(design.layout.floor[: len(low)]) * design.scale
        longest = _longest_run(np.round(values / (3 * noise)), real, history.follows, self._pace.false_rate / len(low))
        return Baseline(self._meters, design, self.relations, rules, calibration, low, high, longest)


def _unexplained(moments: Floats, blocks: Ints, given: Bools) -> Floats:
    """Each meter's variance that the time and the `given` other meters leave."""
    variance = np.empty(len(blocks))
    columns = np.concatenate([blocks[given].ravel(), np.arange(blocks.size, len(moments))])
    precision = np.linalg.inv(moments[np.ix_(columns, columns)])
    own = np.arange(given.sum() * blocks.shape[1]).reshape(-1, blocks.shape[1])
    variance[given] = np.linalg.inv(precision[own[:, :, None], own[:, None, :]])[:, 0, 0]
    rest = blocks[~given, 0]
    shared = moments[np.ix_(rest, columns)]
    variance[~given] = moments[rest, rest] - ((shared @ precision) * shared).sum(axis=1)
    return variance


def _longest_run(values: Floats, real: Bools, follows: Bools, chance: float) -> Floats:
    """Zero is left out: it is where a stopped pump rests."""
    compared = real[1:] & real[:-1] & follows[1:, None] & (values[1:] != 0)
    same = compared & (values[1:] == values[:-1])
    count = np.cumsum(same, axis=0)
    longest = (count - np.maximum.accumulate(np.where(same, 0, count), axis=0)).max(axis=0)
    repeats = (same.sum(axis=0) + 1) / (compared.sum(axis=0) + 1.001)
    believable: Floats = np.maximum(np.maximum(np.log(chance) / np.log(repeats), 4.0 * longest), 5.0)
    return believable
