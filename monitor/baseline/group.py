"""One group of meters as a source of residuals: its latest rows, and the baseline that they are held to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from monitor.baseline.baseline import Baseline
from monitor.baseline.clocks import Clocks
from monitor.baseline.falls import AFTER, BEFORE
from monitor.baseline.layout import ROUTINE, VIRTUAL
from monitor.baseline.observations import leak_signatures, observe
from monitor.baseline.training_window import TrainingWindow
from monitor.diagnosis.pace import Pace
from monitor.diagnosis.quarantine import Quarantine
from monitor.diagnosis.signs.thresholds import Thresholds
from monitor.diagnosis.source import Breach, Candidates, Correction, Habits, Observation, Residuals
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.codes import is_code
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import GroupView
from monitor.domain.times import HOUR
from monitor.domain.wording import amount
from monitor.window.rolling import RollingMatrix

_SHOWN_EIGENVALUES = 8
_SETTLED = 0.25  # standard deviations of a slow level


class Group:
    def __init__(
        self, name: str, site: Sequence[Meter], columns: Ints, history: RollingMatrix, pace: Pace
    ) -> None:
        self.name, self.columns, self.pace = name, columns, pace
        self.meters = [site[column] for column in columns]
        self._per_si = np.array([meter.shown_per_si for meter in self.meters])
        self._loggers = np.array([meter.quantity is Quantity.PRESSURE for meter in self.meters])
        self.window = TrainingWindow(self.meters, history, pace)
        self.rows = Quarantine(len(columns), history.end)
        self.rolled_at = history.end
        self.score = np.nan  # of the latest row
        self.clocks = Clocks()

    @property
    def baseline(self) -> Baseline:
        assert self.window.baseline is not None
        return self.window.baseline

    @property
    def thresholds(self) -> Thresholds | None:
        return self.window.baseline.calibration.thresholds if self.window.baseline else None

    @property
    def room(self) -> int:
        return self.rolled_at + self.pace.refit - self.rows.end

    @property
    def candidates(self) -> Candidates:
        return leak_signatures(self.baseline)[0]

    @property
    def habits(self) -> Habits:
        return self.baseline.habits

    def first_fit(self, turn: int) -> None:
        """Groups take turns, so that a large site's do not all refit on one row."""
        self.window.learn(self.rows.end, np.zeros(len(self.columns), bool))
        self.rolled_at -= 5 * turn % self.pace.refit
        self.window.learned_at -= 5 * turn % self.pace.refit
        self.window.calibrated_at -= turn * self.pace.relearn() % self.pace.recalibrate()

    def residuals(self, correct: Correction, first: int) -> Residuals:
        rows, earlier = self.rows, slice(max(first - AFTER - BEFORE, 0), None)
        readings, follows = rows.readings[earlier], rows.follows(self.pace.step)[earlier]
        values, skip = correct(rows.time[earlier], readings), first - earlier.start
        time, local = rows.time[earlier], rows.local[earlier]
        measured = self._measured(time, values)
        z, doubt, expected, sd = self.baseline.examine(measured, readings, local, follows, skip)
        # Where demand may keep another day's or hour's pattern, only what is beyond them all counts.
        least = most = expected
        for other in self.clocks.others(time, local):
            by_it, _, due, _ = self.baseline.examine(measured, readings, other, follows, skip)
            z = z.clip(np.minimum(by_it, 0), np.maximum(by_it, 0))
            least, most = np.minimum(least, due), np.maximum(most, due)
        if least is not expected:
            expected, sd = (least + most) / 2, np.hypot(sd, (most - least) / 2)
        surprise = self._out_of_turn(measured, follows)[skip:]
        return Residuals(z, doubt, expected, sd, self._breaches(values[skip:], rows.run[first:], surprise))

    def breaches(self, correct: Correction) -> Floats:
        """A switch that turned out of turn is in breach until it turns back, for a day at most."""
        rows, switches, rules = self.rows, self.baseline.design.switches, self.baseline.rules
        values = correct(rows.time, rows.readings)
        surprise, states = self._out_of_turn(values, rows.follows(self.pace.step)), switches.states(values)
        for row, rule in np.argwhere(surprise > 0.5):
            held = slice(row, row + self.pace.refit)
            surprise[held, rule] += np.logical_and.accumulate(
                states[held, rules.switch[rule]] == rules.turns_on[rule]
            )
        return self._breaches(values, rows.run, surprise)

    def breach(self, correct: Correction, meter: int) -> Breach:
        rows, rules, last = self.rows, self.baseline.rules, len(self.rows) - 1
        values = correct(rows.time[-2:], rows.readings[-2:])
        surprise = self._out_of_turn(values, rows.follows(self.pace.step)[-2:])[-1] * (rules.trigger == meter)
        if surprise.max(initial=0) < 1:
            return Breach(last - int(rows.run[last, meter]))
        rule, trigger = int(np.argmax(surprise)), self.meters[meter]
        switch = self.meters[self.baseline.design.switches.column[rules.switch[rule]]]
        now, low, high = (
            amount(value * trigger.shown_per_si, trigger.shown_unit)
            for value in (values[-1, meter], rules.low[rule], rules.high[rule])
        )
        return Breach(
            last,
            f"{switch.tag} went {'on' if rules.turns_on[rule] else 'off'} with {trigger.tag} at {now};"
            f" it has always done so between {low} and {high}."
            f" Check who or what switched it, and what the controller reads for {trigger.tag}.",
        )

    def shown(self, expected: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return self.baseline.shown(expected, sd)

    def observe(self, correct: Correction, onset: int) -> list[Observation]:
        rows = self.rows
        values = self._measured(rows.time, correct(rows.time, rows.readings))
        return observe(self.baseline, values, rows.local, rows.follows(self.pace.step), onset)

    def probe_of(self, meter: int, alone: bool) -> int:
        return (VIRTUAL if alone or self.baseline.design.layout.switched[meter] else ROUTINE) * len(
            self.columns
        ) + meter

    def roll(self, correct: Correction, level: Floats | None) -> bool:
        rows, before = self.rows, self.window.baseline
        self.rolled_at, count = rows.end, len(rows) - self.pace.recent
        if count > 0:
            values = self._measured(rows.time, correct(rows.time, rows.readings))
            self.window.take(rows, values[:count])
            aside = np.isnan(values[-1]) & np.isfinite(rows.readings[-1])
            rows.keep(slice(count, None))
            settled = level is not None and self._is_settled(level)
            if rows.end >= self.window.learned_at + self.pace.relearn(settled):
                self.window.learn(rows.end, aside)
        return self.window.baseline is not before

    def absorb(self, amounts: Floats, onset: int) -> None:
        earlier = self.rows.time < onset
        if self.window.baseline is not None:  # a status that was shifted would no longer be 0 or 1
            amounts = np.where(self.habits.discrete & np.isfinite(amounts), 0.0, amounts)
        self.rows.readings = np.where(earlier[:, None], self.rows.readings + amounts, self.rows.readings)
        self.window.absorb(amounts)

    def move(self, giver: int, taker: int, share: float, steady: float, onset: int) -> None:
        def moved(values: Floats) -> Floats:
            flow, values = share * values[:, giver] + steady, values.copy()
            values[:, giver] -= flow
            values[:, taker] += flow
            return values

        rows = self.rows
        rows.readings = np.where((rows.time < onset)[:, None], moved(rows.readings), rows.readings)
        self.window.rewrite(moved, [giver, taker])

    def view(self) -> GroupView | None:
        if self.window.baseline is None:
            return None
        found, weights = self.baseline.weak_directions
        tags = tuple(meter.tag for meter in self.meters)
        return GroupView(
            self.name, tags, found.spectrum.eigenvalues[:_SHOWN_EIGENVALUES], weights, self.score
        )

    def _coded(self, values: Floats) -> Bools:
        """Error codes, other than those that a meter could truly read."""
        baseline = self.baseline
        coded: Bools = (values < baseline.low) | (values > baseline.high) | ~baseline.design.ready
        if coded.any():
            coded[coded] = is_code((values * self._per_si)[coded])
        return coded

    def _measured(self, time: Ints, values: Floats) -> Floats:
        """Codes say nothing of the water, and neither does an hour's flow as the clocks change."""
        if self.window.baseline is None:
            return values
        void = self._coded(values)
        if self.pace.step >= HOUR:
            void |= self.clocks.muddled(time)[:, None] & self.baseline.design.inflows
        return np.where(void, np.nan, values) if void.any() else values

    def _out_of_turn(self, values: Floats, follows: Bools) -> Floats:
        baseline = self.baseline
        surprise = baseline.rules.surprise(baseline.design.switches, values, follows)
        return surprise / baseline.calibration.thresholds.normal

    def _breaches(self, values: Floats, run: NDArray[np.int32], surprise: Floats) -> Floats:
        """A reading that has stayed the same for too long, or a trigger whose switch has not heeded it."""
        baseline, habits = self.baseline, self.habits
        # A pump may run for days on end, and the meters that check its status will show when it has stopped.
        longest = np.where(habits.ready & ~(habits.discrete & habits.checked), habits.longest_run, np.inf)
        scores: Floats = np.where((run >= longest) & np.isfinite(values), run / longest, 0.0)
        scores[self._coded(values) & (run >= self.pace.confirms)] = 1.0
        for meter in np.flatnonzero(self._loggers & ~habits.ready):  # it may never have had pressure
            read = self.rows.readings[:, meter]
            zeros = np.cumsum(read == 0) * ~np.logical_or.accumulate(np.abs(read) > 0)
            scores[(zeros[-len(values) :] >= self.pace.refit) & (values[:, meter] == 0), meter] = 1.0
        row, rule = np.nonzero(surprise)
        np.maximum.at(scores, (row, baseline.rules.trigger[rule]), surprise[row, rule])
        return scores

    def _is_settled(self, level: Floats) -> bool:
        """Whether the window is whole, and each meter keeps to its estimate."""
        own = level[:-1].reshape(-1, len(self.columns))[VIRTUAL]
        return self.window.mature and bool((np.abs(own) <= _SETTLED).all())
