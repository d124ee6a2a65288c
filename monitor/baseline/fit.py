"""A baseline is fitted to a rolling matrix, and tried on the stretches that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.calibration import Calibration, probes_of
from monitor.baseline.columns import Columns
from monitor.baseline.design import Carryover, flows, learn_design
from monitor.baseline.falls import Falls
from monitor.baseline.layout import ROUTINE, VIRTUAL, Deviations
from monitor.baseline.packing import Packing
from monitor.baseline.relations import Grams, Relations
from monitor.baseline.routine import learn_routine
from monitor.baseline.rules import learn_rules
from monitor.baseline.spreads import Spreads
from monitor.baseline.wander import wander
from monitor.diagnosis.pace import Pace
from monitor.diagnosis.signs.thresholds import calibrate
from monitor.domain.arrays import Floats
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.times import MINUTE
from monitor.window.rolling import RollingMatrix

_FOLDS = 4
_QUICK = 5 * MINUTE
_EVERYDAY = 0.1  # of a flow
_FALL, _FALL_SHARE = 0.5, 0.02  # that matters: in m, or of a reading whose quantity is not known


class Fit:
    def __init__(
        self, history: RollingMatrix, meters: Sequence[Meter], pace: Pace, carryover: Carryover
    ) -> None:
        self._history, self._meters, self._pace, self._columns = history, meters, pace, Columns(history)
        self._span = len(history) * history.stride * pace.step
        self.design, self.rows = design, rows = learn_design(self._columns, meters, pace.step, carryover)
        self._states = design.switches.states(self._columns.values)
        kept, self._mode = Grams.commonest(self._states)
        # After a gap, a row lacks its lags.
        self._lagged = ~np.isnan(rows[:, design.layout.blocks[-1, np.argmax(design.ready)]])
        self._grams = Grams.gather(
            Packing(design.layout), kept, rows, self._mode, np.flatnonzero(self._lagged)
        )
        self.relations = Relations(design.layout, self._grams, design.switches.weight)
        self._routine, self._routine_z = learn_routine(
            design.layout, design.inflows & design.ready, rows, self._states, history.local, self._span
        )
        self._departures = np.where(
            self._columns.real, self._routine.z(rows, self._states) * self._routine.sd, np.nan
        )
        unnamed = (
            np.array([meter.quantity is Quantity.OTHER for meter in meters])
            & ~design.inflows
            & (design.centre > 0)
        )
        watched = (
            (design.pressures | unnamed) & design.ready & ~design.layout.switched & ~design.layout.storage
        )
        # Over slow rows a tank's draining looks like a fall, and any metered inflow shows a burst better.
        watched &= pace.step <= _QUICK or not design.inflows.any()
        least = np.where(
            design.pressures,
            _FALL * np.where([meter.quantity is Quantity.HEAD for meter in meters], 1, PASCALS_PER_METRE),
            _FALL_SHARE * design.centre,
        )
        self._falls = Falls.learn(
            self._departures, self._states, history.follows, watched, least / design.scale
        )

    def held_out(self) -> Deviations:
        """Each stretch of history, by the relations of the rest."""
        layout, real = self.design.layout, self._columns.real
        found = Deviations.blank(len(self.rows), layout.meters)
        found.z[~self._lagged], found.sd[~self._lagged] = np.nan, np.nan
        for fold in np.array_split(np.flatnonzero(self._lagged), _FOLDS):
            rest = Grams.gather(self._grams.packing, self._grams.states, self.rows, self._mode, fold)
            np.subtract(self._grams.sums, rest.sums, out=rest.sums)
            Relations(layout, rest, self.design.switches.weight).apply(self.rows, self._states, fold, found)
        found.z[:, ROUTINE] = self._routine_z()
        row, meter = np.divmod(np.flatnonzero(~real), layout.meters)
        found.z[row, :, meter] = np.nan
        return found

    def wander(self, held_out: Deviations) -> Floats:
        return wander(
            lambda: held_out.z[:, VIRTUAL] * held_out.sd * self.design.scale, len(self._meters), self._span
        )

    def lasting_switches(self) -> Floats:
        return self.design.switches.lasting(self._columns.values)

    def calibration(self, held_out: Deviations) -> Calibration:
        history, floor = self._history, np.vstack([self.relations.floor_share(), self._routine.floor_share()])
        # A rise of a tenth in a district's flow, for an hour or two, is a hydrant or a hot day.
        sd = held_out.sd[self._lagged]
        typical = np.sqrt(np.einsum("ij,ij->j", sd, sd) / len(history)) * self.design.scale + 1e-300
        everyday = _EVERYDAY * np.abs(self.design.centre) / typical * ~self._routine.balanced
        spreads, z = Spreads.learn(held_out.z, history.local)
        falls = self._falls.z(self._falls.steps(self._departures, self._states, history.follows))
        z, probes = (
            np.column_stack([z.reshape(len(z), -1), falls.astype(np.float32)]),
            probes_of(self.design.inflows, floor, everyday),
        )
        return Calibration(spreads, calibrate(z, history.stride, probes, self._pace))

    def baseline(self, calibration: Calibration) -> Baseline:
        design, columns, meters = self.design, self._columns, self._meters
        may_trigger = design.ready & ~design.layout.switched & ~flows(meters)
        rules = learn_rules(design.switches, columns, may_trigger)
        # Movement within the noise floor may vanish with a change of rounding, so it does not count.
        grain = 3 * np.sqrt(design.layout.floor[: len(meters)]) * design.scale
        longest = columns.longest_believable_run(grain, self._pace.false_rate / len(meters))
        return Baseline(
            meters,
            self._history,
            design,
            self.relations,
            self._routine,
            rules,
            self._falls,
            calibration,
            columns.low,
            columns.high,
            np.maximum(longest, self._pace.least_frozen),
        )
