"""A baseline is fitted to a rolling matrix, and tried on the stretches that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.calibration import Calibration, calibrate
from monitor.detect.design import Lore, flows, learn_design
from monitor.detect.layout import ROUTINE, VIRTUAL, Residuals
from monitor.detect.pace import Pace
from monitor.detect.ranges import Ranges, longest_believable_run
from monitor.detect.relations import Grams, Relations
from monitor.detect.routine import learn_routine
from monitor.detect.switches import learn_rules
from monitor.detect.wander import wander
from monitor.domain.arrays import Floats
from monitor.domain.meters import Meter
from monitor.window.rolling import RollingMatrix

_FOLDS = 4
_EVERYDAY = 0.1  # of a flow


class Fit:
    def __init__(self, history: RollingMatrix, meters: Sequence[Meter], pace: Pace, lore: Lore) -> None:
        self._history, self._meters, self._pace = history, meters, pace
        self._span = len(history) * history.stride * pace.step
        self._values, self._real, ready = (
            history.values.astype(float),
            history.real,
            np.ones(len(meters), bool),
        )
        if np.isnan(history.values).any():
            ready = np.asarray(~np.isnan(history.values).any(axis=0))
            self._values[:, ~ready], self._real = 0.0, history.real & ready
        self._ranges = Ranges.of(self._values, self._real)
        self.design, self.rows = design, rows = learn_design(
            history, self._values, self._real, ready, self._ranges, meters, pace.step, lore
        )
        self._states = design.switches.states(self._values)
        kept, self._mode = Grams.commonest(self._states)
        # After a gap, a row lacks its lags.
        self._whole = np.flatnonzero(~np.isnan(rows[:, design.layout.blocks[-1, np.argmax(ready)]]))
        self._grams = Grams.gather(kept, rows, self._mode, self._whole)
        self.relations = Relations(design.layout, self._grams, design.switches.weight)
        self._routine, self._routine_z = learn_routine(
            design.layout, rows, self._states, history.local, self._span
        )

    def held_out(self) -> Residuals:
        """Each stretch of history, by the relations of the rest."""
        layout, grams = self.design.layout, self._grams
        found = Residuals.blank(len(self.rows), layout.meters)
        gaps = np.setdiff1d(np.arange(len(self.rows)), self._whole, assume_unique=True)
        found.z[gaps], found.sd[gaps] = np.nan, np.nan
        for fold in np.array_split(self._whole, _FOLDS):
            rest = Grams(
                grams.states, grams.sums - Grams.gather(grams.states, self.rows, self._mode, fold).sums
            )
            Relations(layout, rest, self.design.switches.weight).apply(self.rows, self._states, fold, found)
        found.z[:, ROUTINE] = self._routine_z()
        if not self._real.all():
            np.copyto(found.z, np.nan, where=~self._real[:, None])
        return found

    def wander(self, held_out: Residuals) -> Floats:
        return wander(
            lambda: held_out.z[:, VIRTUAL] * held_out.sd * self.design.scale, len(self._meters), self._span
        )

    def lasting_switches(self) -> Floats:
        return self.design.switches.lasting(self._values)

    def calibration(self, held_out: Residuals) -> Calibration:
        history, floor = self._history, np.vstack([self.relations.floor_share(), self._routine.floor_share()])
        # A rise of a tenth in a district's flow, for an hour or two, is a hydrant or a hot day.
        sd = held_out.sd[self._whole]
        typical = np.sqrt(np.einsum("ij,ij->j", sd, sd) / len(history)) * self.design.scale + 1e-300
        everyday = _EVERYDAY * np.abs(self.design.centre) / typical * ~self._routine.balanced
        return calibrate(held_out.z, history.local, history.stride, floor, everyday, self.design, self._pace)

    def baseline(self, calibration: Calibration) -> Baseline:
        design, ranges, meters = self.design, self._ranges, self._meters
        history = self._values, self._real, self._history.follows
        may_trigger = design.ready & ~design.layout.switched & ~flows(meters)
        rules = learn_rules(design.switches, *history, ranges, may_trigger)
        # Movement within the noise floor may vanish with a change of rounding, so it does not count.
        grain = 3 * np.sqrt(design.layout.floor[: len(meters)]) * design.scale
        longest = longest_believable_run(*history, grain, self._pace.false_rate / len(meters))
        return Baseline(
            meters,
            design,
            self.relations,
            self._routine,
            rules,
            calibration,
            ranges.low,
            ranges.high,
            longest,
        )
