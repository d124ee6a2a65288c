"""Everything that a group has learned from its rolling matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.baseline.calibration import Calibration
from monitor.baseline.design import Design
from monitor.baseline.falls import SEVERAL, Falls
from monitor.baseline.layout import ROUTINE, VIRTUAL
from monitor.baseline.relations import Relations
from monitor.baseline.routine import Routine
from monitor.baseline.rules import Rules
from monitor.diagnosis.source import Habits
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.compiled import compiled
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, HOUR
from monitor.spatial import MostOrthogonal, most_orthogonal
from monitor.window.rolling import RollingMatrix

_TOLD = 0.7  # of the variance of a meter's step, that is left at most
_WILDEST = 1e9  # standard deviations, whose squares single precision can still add up


@dataclass(frozen=True)
class Baseline:
    meters: Sequence[Meter]
    history: RollingMatrix
    design: Design
    relations: Relations
    routine: Routine
    rules: Rules
    falls: Falls
    calibration: Calibration
    low: Floats  # the range that each meter has kept
    high: Floats
    longest_run: Floats  # of one unchanged value, that is still believable

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def examine(
        self, values: Floats, readings: Floats, local: Ints, follows: Bools, skip: int
    ) -> tuple[Singles, Singles, Floats, Floats]:
        """Each probe's z and its doubt, and each meter's estimate and spread, in SI.

        `values` are the `readings` less the known causes. The first `skip` rows serve only as lags.
        """
        design, routine = self.design, self.routine
        rows = design.rows(values, follows, shapes := design.profile.at(local))
        states = design.states(rows, self.relations)
        found, departures = self.relations.residuals(rows[skip:], states[skip:]), routine.z(rows, states)
        if values is not readings:  # water that is taken off an inflow is put back in the tank that fed it
            taken = np.nan_to_num((readings - values) / design.scale)
            departures -= taken @ routine.drawn * design.layout.storage / routine.sd
        found.z[:, ROUTINE] = departures[skip:]
        _to_si(
            *(
                found.z,
                found.expected,
                found.sd,
                self.calibration.spreads.by_hour,
                local[skip:] % DAY // HOUR,
            ),
            *(np.where(design.ready, design.scale, np.nan), design.centre, self.low, self.high),
        )
        z, doubt = np.zeros((2, len(found.z), found.z[0].size + 1), np.float32)
        z[:, :-1], doubt[:, :-1] = found.z.reshape(len(z), -1), found.doubt.reshape(len(z), -1)
        if len(self.falls.meters):
            if values is not readings:  # a meter whose error is steady still shows a step
                steady = np.isnan(values) & (np.abs(readings - design.centre) < self.high - self.low)
                shown = design.rows(np.where(steady, readings, values), follows, shapes)
                departures = routine.z(shown, states)
            steps = self.falls.steps(departures * routine.sd, states, follows)[skip:]
            if len(falling := self.falls.that_matter(steps)):
                z[falling, -1] = self.falls.z(steps[falling]).clip(0, _WILDEST)
        return z, doubt, found.expected, found.sd

    def departures(self, values: Floats, local: Ints, follows: Bools) -> tuple[Floats, Bools]:
        """In standard units: from each row's mode, and from routine, where tanks have their filling.

        Also gives each row's switches.
        """
        design = self.design
        rows = design.rows(values, follows, design.profile.at(local))
        states = design.states(rows, self.relations)
        departures = self.relations.departures(rows, states)
        return np.stack([departures, self.routine.z(rows, states) * self.routine.sd]), states

    @cached_property
    def past_sums(self) -> Floats:
        """Running sums of history's departures, and of those from routine. Only a cause needs them."""
        history = self.history
        past = self.departures(history.values.astype(float), history.local, history.follows)[0]
        sums = np.zeros((2, len(history) + 1, len(self.meters)))
        np.nancumsum(past, axis=1, out=sums[:, 1:])
        return sums

    def shown(self, expected: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """Estimates, with the spread whose 95% bounds held in history. A status is on or off."""
        (status, half), shown_sd = self._statuses, sd * self.calibration.spreads.coverage
        if not len(status):
            return expected, shown_sd
        shown = expected.copy()
        shown[:, status] = state = np.where(expected[:, status] > half, 2 * half, 0.0)
        sure = np.abs(expected[:, status] - state) + 2 * sd[:, status] < half
        shown_sd[:, status] = np.where(sure, 0.0, half / 0.98)
        return shown, shown_sd

    @cached_property
    def _statuses(self) -> tuple[Ints, Floats]:
        """Their columns, and the value that is halfway to on."""
        half = (self.design.layout.least_error * self.design.scale).round(12)
        status = np.flatnonzero((half > 0) & self.design.ready)
        return status, half[status]

    @cached_property
    def weak_directions(self) -> tuple[MostOrthogonal, Floats]:
        """Of the scaled, lagged matrix of the meters that move, and each meter's share in them."""
        layout = self.design.layout
        moving = np.flatnonzero(self.design.ready & (self.high > self.low))
        columns = layout.blocks.T[moving if len(moving) else slice(None)].ravel()
        moments = self.relations.overall[np.ix_(columns, columns)]
        found = most_orthogonal(moments, gram=True)
        shares = np.bincount(columns % layout.meters, (found.basis**2).mean(axis=1), layout.meters)
        return found, shares.astype(float)

    @cached_property
    def habits(self) -> Habits:
        layout = self.design.layout
        return Habits(
            self.design.ready,
            self.low,
            self.high,
            self._cross_checked(),
            layout.least_error > 0,
            ~(layout.switched | layout.storage),
            layout.storage,
            self.longest_run,
            self.outward,
            self.routine.beside,
        )

    @property
    def two_way(self) -> Bools:
        return np.abs(self.design.centre) < self.design.scale / 2

    @property
    def outward(self) -> Floats:
        """The sign of a leak's flow at each meter. A tank's runs both ways, and a leak drains the tank."""
        return np.where(np.where(self.two_way, -self.routine.filling, self.design.centre) < 0, -1.0, 1.0)

    def _cross_checked(self) -> Bools:
        """Whether the others would have moved too, had the water done what this meter says."""
        pressures = self.design.pressures
        by_all, by_time = (
            self._unexplained(np.ones_like(pressures)),
            self._unexplained(np.zeros_like(pressures)),
        )
        # Districts rise and fall together, so other flows foretell a flow without checking it.
        felt = by_all < 0.5 * self._unexplained(~pressures)
        # Water cannot move one logger of many, even if history has never shown it move at all.
        told = by_all < 0.25 * by_time
        # A pump foretells a tank's next step, and says nothing of its level.
        at_once = self._told_at_once() & (told | ~self.design.layout.storage)
        checked = at_once | (told & ~self._unnamed) | (pressures & (pressures.sum() >= SEVERAL))
        return np.where(self.design.inflows, felt | self.routine.balanced, checked)

    @property
    def _unnamed(self) -> Bools:
        return np.array([meter.quantity is Quantity.OTHER for meter in self.meters])

    def _told_at_once(self) -> Bools:
        """Whether the others foretell a meter's next step. Slow tags can share a trend and nothing else."""
        blocks, moments = self.design.layout.blocks.T, self.relations.overall
        timing = np.arange(blocks.size, len(moments))
        own = np.column_stack([blocks, np.tile(timing, (len(blocks), 1))])
        alone = np.linalg.inv(moments[own[:, :, None], own[:, None, :]])[:, 0, 0]
        told: Bools = alone < _TOLD * np.linalg.inv(moments).diagonal()[: len(blocks)]
        return told

    def _unexplained(self, given: Bools) -> Floats:
        """Each meter's variance that the time and the `given` other meters leave."""
        blocks, moments = self.design.layout.blocks.T, self.relations.overall
        variance = np.empty(len(blocks))
        columns = np.concatenate([blocks[given].ravel(), np.arange(blocks.size, len(moments))])
        precision = np.linalg.inv(moments[np.ix_(columns, columns)])
        own = np.arange(given.sum() * blocks.shape[1]).reshape(-1, blocks.shape[1])
        variance[given] = np.linalg.inv(precision[own[:, :, None], own[:, None, :]])[:, 0, 0]
        rest = blocks[~given, 0]
        shared = moments[np.ix_(rest, columns)]
        variance[~given] = moments[rest, rest] - ((shared @ precision) * shared).sum(axis=1)
        return variance


@compiled
def _to_si(
    z: Singles,
    expected: Floats,
    sd: Floats,
    by_hour: Floats,
    hour: Ints,
    scale: Floats,
    centre: Floats,
    low: Floats,
    high: Floats,
) -> None:
    """In place, and allowing for the spread at each row's hour."""
    for row in range(len(z)):
        spread = by_hour[hour[row]]
        for view in range(z.shape[1]):
            for meter in range(len(scale)):
                value = z[row, view, meter] / spread[view, meter]
                z[row, view, meter] = np.copysign(_WILDEST, value) if abs(value) > _WILDEST else value
        for meter in range(len(scale)):
            sd[row, meter] *= spread[VIRTUAL, meter] * scale[meter]
        for meter in range(len(scale)):
            # As in equation 3.9, the range that was kept bounds how far wild readings can drag an estimate.
            margin = high[meter] - low[meter] + 3 * sd[row, meter]
            value = expected[row, meter] * scale[meter] + centre[meter]
            value = low[meter] - margin if value < low[meter] - margin else value
            expected[row, meter] = high[meter] + margin if value > high[meter] + margin else value
