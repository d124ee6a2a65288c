"""A baseline is fitted to a rolling matrix, and tried on the stretches that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.calibration import Calibration, calibrate
from monitor.detect.design import Lore, flows, learn_design
from monitor.detect.layout import Residuals, View
from monitor.detect.pace import Pace
from monitor.detect.recent import run_lengths
from monitor.detect.relations import Modes, Relations
from monitor.detect.routine import learn_routine
from monitor.detect.switches import learn_rules
from monitor.detect.wander import wander
from monitor.domain.arrays import Bools, Floats
from monitor.domain.meters import Meter
from monitor.window.rolling import RollingMatrix

_FOLDS = 4
_EVERYDAY = 0.1  # of a flow


class Fit:
    def __init__(self, history: RollingMatrix, meters: Sequence[Meter], pace: Pace, lore: Lore) -> None:
        self._history, self._meters, self._pace = history, meters, pace
        self.design, self.rows = design, rows = learn_design(history, meters, pace.step, lore)
        self._span = len(history) * history.stride * pace.step
        self._values = np.nan_to_num(history.values).astype(float)
        self._real = history.real & design.ready
        self._states = design.switches.states(self._values)
        kept, self._mode = Modes.commonest(self._states)
        self._mode[np.isnan(rows).any(axis=1)] = -1  # after a gap, a row lacks its lags
        self._modes = Modes.gather(rows, kept, self._mode)
        self.relations = Relations(design.layout, self._modes, design.switches.weight)
        self._routine, self._routine_z = learn_routine(
            design.layout, rows, self._states, history.local, self._span
        )

    def held_out(self) -> Residuals:
        """Each stretch of history, by the relations of the rest."""
        found = Residuals.unknown(len(self.rows), len(self._meters))
        for fold in np.array_split(np.flatnonzero(self._mode >= 0), _FOLDS):
            rows = self.rows[fold]
            rest = Modes(
                self._modes.states,
                self._modes.grams - Modes.gather(rows, self._modes.states, self._mode[fold]).grams,
            )
            part = Relations(self.design.layout, rest, self.design.switches.weight).residuals(
                rows, self._states[fold]
            )
            found.z[fold], found.sd[fold] = part.z, part.sd
        found.z[:, View.ROUTINE] = self._routine_z
        found.z.transpose(1, 0, 2)[:, ~self._real] = np.nan
        return found

    def wander(self, held_out: Residuals) -> Floats:
        return wander(held_out.z[:, View.VIRTUAL] * held_out.sd * self.design.scale, self._span)

    def lasting_switches(self) -> Floats:
        return self.design.switches.lasting(self._values)

    def calibration(self, held_out: Residuals) -> Calibration:
        history, floor = self._history, np.vstack([self.relations.floor_share(), self._routine.floor_share()])
        # A rise of a tenth in a district's flow, for an hour or two, is a hydrant or a hot day.
        sd = np.sqrt(np.nansum(held_out.sd**2, axis=0) / len(history)) * self.design.scale + 1e-300
        everyday = _EVERYDAY * np.abs(self.design.centre) / sd * ~self._routine.balanced
        return calibrate(held_out.z, history.local, history.stride, floor, everyday, self.design, self._pace)

    def baseline(self, calibration: Calibration) -> Baseline:
        design, values, real, follows = self.design, self._values, self._real, self._history.follows
        rules = learn_rules(
            design.switches,
            values,
            real,
            follows,
            design.ready & ~design.layout.switched & ~flows(self._meters),
        )
        seen = real | ~real.any(axis=0)
        low, high = (
            values.min(axis=0, where=seen, initial=np.inf),
            values.max(axis=0, where=seen, initial=-np.inf),
        )
        # Movement within the noise floor may vanish with a change of rounding, so it does not count.
        steps = np.round(values / (3 * np.sqrt(design.layout.floor[: len(low)]) * design.scale))
        longest = _longest_run(steps, real & follows[:, None], self._pace.false_rate / len(low))
        return Baseline(
            self._meters, design, self.relations, self._routine, rules, calibration, low, high, longest
        )


def _longest_run(values: Floats, real: Bools, chance: float) -> Floats:
    """Zero is left out: it is where a stopped pump rests."""
    compared = real[1:] & real[:-1] & (values[1:] != 0)
    same = compared & (values[1:] == values[:-1])
    longest = run_lengths(same).max(axis=0)
    repeats = (same.sum(axis=0) + 1) / (compared.sum(axis=0) + 1.001)
    believable: Floats = np.maximum(np.maximum(np.log(chance) / np.log(repeats), 4.0 * longest), 5.0)
    return believable
