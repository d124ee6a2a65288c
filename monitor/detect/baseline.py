"""Everything that a group has learned from its rolling matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.detect.calibration import Calibration
from monitor.detect.design import Design
from monitor.detect.layout import Residuals, View
from monitor.detect.relations import Relations
from monitor.detect.routine import Routine
from monitor.detect.switches import Rules
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter
from monitor.spatial import Spectrum, spectrum


@dataclass(frozen=True)
class Baseline:
    meters: Sequence[Meter]
    design: Design
    relations: Relations
    routine: Routine
    rules: Rules
    calibration: Calibration
    low: Floats  # the range that each meter has kept
    high: Floats
    longest_run: Floats  # of one unchanged value, that is still believable

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def examine(self, values: Floats, local: Ints, follows: Bools, skip: int = 0) -> Residuals:
        """In the meters' SI units. The first `skip` rows serve only as lags."""
        design = self.design
        rows = design.rows(values, follows, design.profile.at(local))[skip:]
        states = design.states(rows, self.relations)
        found = self.relations.residuals(rows, states)
        found.z[:, View.ROUTINE] = self.routine.z(rows, states)
        spread = self.calibration.spread(local[skip:])
        sd = np.where(design.ready, found.sd * spread[:, View.VIRTUAL] * design.scale, np.nan)
        # As in equation 3.9, the range that was kept bounds how far wild readings can drag an estimate.
        margin = self.high - self.low + 3 * sd
        expected = np.clip(
            found.expected * design.scale + design.centre, self.low - margin, self.high + margin
        )
        return replace(found, z=found.z / spread, expected=expected, sd=sd)

    def shown(self, expected: Floats, sd: Floats) -> tuple[Floats, Floats]:
        """Estimates, with the spread whose 95% bounds held in history. A status is on or off."""
        half = (self.design.layout.least_error * self.design.scale).round(12)
        state = np.where(expected > half, 2 * half, 0.0)
        state_sd = np.where(np.abs(expected - state) + 2 * sd < half, 0.0, half / 0.98)
        status = (half > 0) & self.design.ready
        return np.where(status, state, expected), np.where(status, state_sd, sd * self.calibration.coverage)

    @cached_property
    def weak_directions(self) -> tuple[Spectrum, Ints]:
        """Of the scaled, lagged matrix of the meters that move, and the meter behind each column."""
        layout = self.design.layout
        moving = np.flatnonzero(self.design.ready & (self.high > self.low))
        columns = layout.blocks[moving if len(moving) else slice(None)].ravel()
        return spectrum(self.relations.overall[np.ix_(columns, columns)]), columns % layout.meters

    @cached_property
    def cross_checked(self) -> Bools:
        """Whether the others would have moved too, had the water done what this meter says."""
        pressures = self.design.pressures
        by_all, by_time = (
            self._unexplained(np.ones_like(pressures)),
            self._unexplained(np.zeros_like(pressures)),
        )
        # Districts rise and fall together, so other flows foretell a flow without checking it.
        felt = by_all < 0.5 * self._unexplained(~pressures)
        return np.where(self.design.inflows, felt | self.routine.balanced, by_all < 0.25 * by_time)

    def _unexplained(self, given: Bools) -> Floats:
        """Each meter's variance that the time and the `given` other meters leave."""
        blocks, moments = self.design.layout.blocks, self.relations.overall
        variance = np.empty(len(blocks))
        columns = np.concatenate([blocks[given].ravel(), np.arange(blocks.size, len(moments))])
        precision = np.linalg.inv(moments[np.ix_(columns, columns)])
        own = np.arange(given.sum() * blocks.shape[1]).reshape(-1, blocks.shape[1])
        variance[given] = np.linalg.inv(precision[own[:, :, None], own[:, None, :]])[:, 0, 0]
        rest = blocks[~given, 0]
        shared = moments[np.ix_(rest, columns)]
        variance[~given] = moments[rest, rest] - ((shared @ precision) * shared).sum(axis=1)
        return variance
