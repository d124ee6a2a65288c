"""Keeps a group's rolling matrix, and the baseline that is learned from it, up to date."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.calibration import Calibration
from monitor.baseline.codes import without_codes
from monitor.baseline.design import Carryover
from monitor.baseline.fit import Fit
from monitor.baseline.repair import noise_for, repair
from monitor.diagnosis.pace import Pace
from monitor.diagnosis.quarantine import Quarantine
from monitor.domain.arrays import Bools, Floats
from monitor.domain.meters import Meter
from monitor.window.rolling import MOST_ROWS, RollingMatrix

_LEAST_READINGS = 24
_READINGS_A_METER = 8  # of the group, that a slow or new meter needs before it joins in


class TrainingWindow:
    """The baseline follows from `history`, `carryover` and `calibration`, so only those need saving."""

    def __init__(self, meters: Sequence[Meter], history: RollingMatrix, pace: Pace) -> None:
        self._meters, self._pace = meters, pace
        self.history, self.carryover = history, Carryover.none(len(meters))
        self.waiting = RollingMatrix.empty(len(meters))  # rows that the next fit will add
        first_rows = len(history) or min(pace.window, MOST_ROWS) // 2
        self.needed = max(first_rows, min(pace.window, _LEAST_READINGS)) // 2  # before a meter is judged
        self.learned_at = self.calibrated_at = history.end
        self.baseline: Baseline | None = None

    @property
    def mature(self) -> bool:
        """Until then, each fit has more to go on than the last."""
        whole = self.history.end >= self._pace.window
        return whole and self.baseline is not None and bool(self.baseline.design.ready.all())

    def take(self, rows: Quarantine, values: Floats) -> None:
        """The oldest rows in quarantine. Meters that were set aside are filled in from the others."""
        count = len(values)
        local, follows = rows.local[:count], rows.follows(self._pace.step)[:count]
        real, number = np.isfinite(values), rows.first + np.arange(count)
        if self.baseline is not None:  # what a correction leaves is no noise of a meter that has never moved
            still = self.baseline.design.ready & (self.baseline.low == self.baseline.high)
            real &= ~still | (values == rows.readings[:count])
        if self.baseline is not None and not real.all():
            design, relations = self.baseline.design, self.baseline.relations
            low, high = self.baseline.low, self.baseline.high
            whole = design.rows(values, follows, design.profile.at(local))
            drawn = relations.draw(
                whole, design.states(whole, relations), noise_for(number, len(self._meters))
            )
            # One that has never moved would learn a noise that it does not have, and then ever less of it.
            drawn = np.where(low == high, low, drawn * design.scale + design.centre)
            values = np.where(design.ready & ~real, drawn, values)
        new = RollingMatrix(number, local, follows, np.asarray(values, np.float32), real, self.history.stride)
        self.waiting = self.waiting.extended(new.only(np.asarray(real.any(axis=1))))

    def absorb(self, amounts: Floats) -> None:
        """Move history by these amounts, as if it had always been so. Where one is NaN, forget it."""
        kept = np.isfinite(amounts)
        self.history, self.waiting = (
            replace(rows, values=(rows.values + amounts).astype(np.float32), real=rows.real & kept)
            for rows in (self.history, self.waiting)
        )
        known = self.carryover
        self.carryover = replace(known, wander=known.wander * kept, switch_at=known.switch_at * kept)
        if self.baseline is not None:
            self.refit(self.baseline.calibration)

    def rewrite(self, change: Callable[[Floats], Floats], meters: list[int]) -> None:
        """Make history as if these meters had always been so. Each of them then depends on the others."""

        def rewritten(rows: RollingMatrix) -> RollingMatrix:
            real = rows.real.copy()
            real[:, meters] = real[:, meters].all(axis=1, keepdims=True)
            return replace(rows, values=change(rows.values.astype(float)).astype(np.float32), real=real)

        self.history, self.waiting = rewritten(self.history), rewritten(self.waiting)
        if self.baseline is not None:
            self.refit(self.baseline.calibration)

    def resume(self, calibration: Calibration | None) -> None:
        if calibration is None:
            self._calibrate(self.calibrated_at, *np.zeros((2, len(self._meters)), bool))
        else:
            self.refit(calibration)

    def refit(self, calibration: Calibration) -> None:
        self.baseline = Fit(self.history, self._meters, self._pace, self.carryover).baseline(calibration)

    def learn(self, now: int, aside: Bools) -> None:
        self.history = self.history.extended(self.waiting, self._pace.window)
        self.waiting, self.learned_at = RollingMatrix.empty(len(self._meters)), now
        was_ready = np.zeros(len(aside), bool) if self.baseline is None else self.baseline.design.ready
        self.history = without_codes(self.history, self._meters, ~was_ready)
        joining = ~was_ready if was_ready.all() else self._ready() & ~was_ready
        if joining.any():
            self.history = repair(self.history, was_ready | joining, self._meters, self._pace)
            self._calibrate(now, was_ready, aside)
        elif self.baseline is not None and now >= self.calibrated_at + self._pace.recalibrate(self.mature):
            self._calibrate(now, was_ready, aside)
        elif self.baseline is not None:
            self.refit(self.baseline.calibration)

    def _ready(self) -> Bools:
        real = self.history.real
        if not len(real):
            return np.zeros(len(self._meters), bool)
        enough = real.sum(axis=0) >= min(
            self.needed, max(_LEAST_READINGS, _READINGS_A_METER * len(self._meters))
        )
        ready: Bools = enough & (len(real) - np.argmax(real, axis=0) >= self.needed)
        return ready

    def _calibrate(self, now: int, was_ready: Bools, aside: Bools) -> None:
        history, carryover = self.history, self.carryover
        # A meter that is set aside or silent has too little to show. Its old figures stand.
        kept = was_ready & (aside | (history.real.sum(axis=0) < min(self.needed, _LEAST_READINGS)))
        # A meter may change its role only now, as its residuals are then other ones.
        anew = Carryover(np.zeros(len(kept)), carryover.switch_at, np.where(kept, carryover.storage, np.nan))
        fit = Fit(history, self._meters, self._pace, anew)
        held_out = fit.held_out()
        wander, switch_at = np.where(kept, carryover.wander, fit.wander(held_out)), fit.lasting_switches()
        switch_at = np.where(switch_at > 0, switch_at, carryover.switch_at)
        self.carryover = Carryover(wander, switch_at, fit.design.layout.storage.astype(float))
        if self.carryover.wander.any():
            fit = Fit(history, self._meters, self._pace, self.carryover)
            held_out = fit.held_out()
        calibration, self.calibrated_at = fit.calibration(held_out), now
        if self.baseline is not None:
            calibration = calibration.keeping(self.baseline.calibration, kept)
        self.baseline = fit.baseline(calibration)
