"""A baseline is fitted to a rolling matrix, and tried on the stretches that it was not fitted to."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.calibration import Calibration, calibrate
from monitor.baseline.columns import Columns
from monitor.baseline.design import Carryover, flows, learn_design
from monitor.baseline.layout import ROUTINE, VIRTUAL, Residuals
from monitor.baseline.pace import Pace
from monitor.baseline.relations import Grams, Relations
from monitor.baseline.routine import learn_routine
from monitor.baseline.rules import learn_rules
from monitor.baseline.wander import wander
from monitor.domain.arrays import Floats
from monitor.domain.meters import Meter
from monitor.window.rolling import RollingMatrix

_FOLDS = 4
_EVERYDAY = 0.1  # of a flow


class Fit:
    def __init__(
        self, history: RollingMatrix, meters: Sequence[Meter], pace: Pace, carryover: Carryover
    ) -> None:
        self._history, self._meters, self._pace, self._columns = history, meters, pace, Columns(history)
        self._span = len(history) * history.stride * pace.step
        self.design, self.rows = design, rows = learn_design(self._columns, meters, pace.step, carryover)
        self._states = design.switches.states(self._columns.values)
        kept, mode = Grams.commonest(self._states)
        # After a gap, a row lacks its lags.
        self._lagged = ~np.isnan(rows[:, design.layout.blocks[-1, np.argmax(design.ready)]])
        self._folds = np.array_split(np.flatnonzero(self._lagged), _FOLDS)
        self._parts = [Grams.gather(kept, rows, mode, fold) for fold in self._folds]
        self._grams = Grams(kept, reduce(np.add, (part.sums for part in self._parts)))
        self.relations = Relations(design.layout, self._grams, design.switches.weight)
        self._routine, self._routine_z = learn_routine(
            design.layout, rows, self._states, history.local, self._span
        )

    def held_out(self) -> Residuals:
        """Each stretch of history, by the relations of the rest."""
        layout, real = self.design.layout, self._columns.real
        found = Residuals.blank(len(self.rows), layout.meters)
        found.z[~self._lagged], found.sd[~self._lagged] = np.nan, np.nan
        for fold, part in zip(self._folds, self._parts, strict=True):
            rest = Grams(part.states, self._grams.sums - part.sums)
            Relations(layout, rest, self.design.switches.weight).apply(self.rows, self._states, fold, found)
        found.z[:, ROUTINE] = self._routine_z()
        row, meter = np.divmod(np.flatnonzero(~real), layout.meters)
        found.z[row, :, meter] = np.nan
        return found

    def wander(self, held_out: Residuals) -> Floats:
        return wander(
            lambda: held_out.z[:, VIRTUAL] * held_out.sd * self.design.scale, len(self._meters), self._span
        )

    def lasting_switches(self) -> Floats:
        return self.design.switches.lasting(self._columns.values)

    def calibration(self, held_out: Residuals) -> Calibration:
        history, floor = self._history, np.vstack([self.relations.floor_share(), self._routine.floor_share()])
        # A rise of a tenth in a district's flow, for an hour or two, is a hydrant or a hot day.
        sd = held_out.sd[self._lagged]
        typical = np.sqrt(np.einsum("ij,ij->j", sd, sd) / len(history)) * self.design.scale + 1e-300
        everyday = _EVERYDAY * np.abs(self.design.centre) / typical * ~self._routine.balanced
        return calibrate(held_out.z, history.local, history.stride, floor, everyday, self.design, self._pace)

    def baseline(self, calibration: Calibration) -> Baseline:
        design, columns, meters = self.design, self._columns, self._meters
        may_trigger = design.ready & ~design.layout.switched & ~flows(meters)
        rules = learn_rules(design.switches, columns, may_trigger)
        # Movement within the noise floor may vanish with a change of rounding, so it does not count.
        grain = 3 * np.sqrt(design.layout.floor[: len(meters)]) * design.scale
        longest = columns.longest_believable_run(grain, self._pace.false_rate / len(meters))
        return Baseline(
            meters,
            design,
            self.relations,
            self._routine,
            rules,
            calibration,
            columns.low,
            columns.high,
            longest,
        )
