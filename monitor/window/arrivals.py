"""How each meter's readings arrive: in time for their rows, or habitually late, as a logger's uploads do."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled
from monitor.domain.meters import Meter, Reporting
from monitor.domain.saved import Fields, Saved, carry_fields, copy_fields
from monitor.domain.times import DAY, HOUR, WEEK
from monitor.window.samples import NEVER, Grid, Samples

_HABIT = 3  # deliveries, or samples from a meter that has no habit yet
_SLOW = 7 * HOUR // 2  # between the usual upload periods
PART_OF_DAY, _EARLY = 3 * HOUR, HOUR // 4  # uploads set for the hour fall well inside a part
_FIRST_DELAY, _LONGEST_DELAY = DAY + HOUR, 8 * DAY  # a long first upload is taken for a daily one
_AWAITED, _OVERDUE = 1.1, 1.5  # times the period between uploads


class Arrivals:
    """A delivery is all that one meter sends during one step."""

    def __init__(self, meters: Sequence[Meter], grid: Grid, lateness: int) -> None:
        self._grid, self._patience = grid, grid.patience * grid.step
        self._hole = lateness + grid.step
        self._on_change = np.array([meter.reporting is Reporting.ON_CHANGE for meter in meters])
        count = len(meters)
        self.late = np.zeros(count, bool)
        self.slow = np.zeros(count, np.int64)  # if late by many hours, its part of the day, counted from 1
        self.newest = np.full(count, NEVER)
        self._hole_from, self._hole_to = np.full((2, count), NEVER)  # the latest gap in its stamps
        self._punctual = np.zeros(count, np.int64)  # deliveries
        self._backlog = np.zeros(count, np.int64)  # late samples since the last of those
        self._judged = np.full(count, NEVER)  # the row of its last delivery
        self._streak = np.zeros(count, np.int64)  # deliveries against its habit
        self._streak_since, self._since, self._heard = np.zeros((3, count), np.int64)
        self._delay = np.zeros(count, np.int64)  # how old its newest stamp gets before more comes
        self._lag = np.zeros(count, np.int64)  # and how old that was when it came
        self._doubted = np.zeros(count, bool)  # the last delay was too long to believe
        self._back_by = np.zeros(count, np.int64)  # how old its stamps were when they first went back

    def _fields(self) -> Fields:
        return {
            "late": self.late,
            "slow": self.slow,
            "newest": self.newest,
            "_hole_from": self._hole_from,
            "_hole_to": self._hole_to,
            "_punctual": self._punctual,
            "_backlog": self._backlog,
            "_judged": self._judged,
            "_streak": self._streak,
            "_streak_since": self._streak_since,
            "_since": self._since,
            "_heard": self._heard,
            "_delay": self._delay,
            "_lag": self._lag,
            "_doubted": self._doubted,
            "_back_by": self._back_by,
        }

    def save(self) -> Saved:
        return copy_fields(self._fields())

    def restore(self, saved: Saved, was_at: Ints) -> None:
        carry_fields(self._fields(), saved, was_at)

    @property
    def once_punctual(self) -> Bools:
        return self._punctual >= _HABIT

    def newly_late(self, now: int) -> Bools:
        return self.late & (now - self._since < 2 * DAY)

    def awaited(self, now: int) -> Bools:
        return self.late & ~self._silent_for(_AWAITED, now)

    def overdue(self, now: int) -> Bools:
        return self.late & self._silent_for(_OVERDUE, now)

    def set_back(self, by: int) -> None:
        """The wall clock went back."""
        for times in (self._streak_since, self._since, self._heard):
            times -= by
        self.newest[~self.late] = NEVER

    def forget(self, meters: Bools) -> None:
        """Their stamps began again."""
        self.late[meters], self.newest[meters] = False, NEVER

    def note(self, samples: Samples, behind: Bools, now: int) -> Bools:
        """`behind` marks the samples that missed their rows. Says which samples cannot have come before."""
        before, columns = self.newest, (samples.meter, samples.time, samples.value)
        new, tallies = _tally(*columns, behind, before, self._hole_from, self._hole_to)
        oldest, newest, filled, delivered, missed, punctual, usable = tallies.T
        self._hole_from = np.maximum(self._hole_from, filled)
        opened = (newest > NEVER) & (oldest > before + self._hole)
        self._hole_from[opened], self._hole_to[opened] = before[opened], oldest[opened]
        self.newest = np.maximum(before, newest)
        tardy = (delivered > 0) & ((missed > 0) | (punctual == 0))
        # A change stands from when it comes, whatever its stamp. Only a run of them is an upload.
        tardy &= ~self._on_change | (newest > oldest + max(self._hole, self._patience))
        first_age = np.where(newest > oldest + _SLOW, _FIRST_DELAY, np.minimum(now - oldest, _FIRST_DELAY))
        age = np.where(before > NEVER, now - before, first_age)
        self._time_deliveries(usable > 0, age, now)
        back = (delivered > 0) & (newest == NEVER) & (punctual == 0) & ~self.late
        resent = self._resent(back, samples, now) if back.any() else back
        turned = self._judge((delivered > 0) & ~resent, tardy, missed, now)
        if (set_back := turned & (newest == NEVER)).any():  # its clock jumped back, and has stayed there
            self.newest[set_back] = samples.span(len(before))[1][set_back]
            self._heard[set_back] = now
        self.slow[(self.slow == 0) & (self._delay > _SLOW)] = 1 + (now + _EARLY) % DAY // PART_OF_DAY
        self.slow *= self.late
        return new

    def _resent(self, back: Bools, samples: Samples, now: int) -> Bools:
        """Of the meters whose stamps went back, those that repeat their past.

        A clock that was set back then keeps pace with ours, and no zone or summer time puts it a day out.
        """
        age = now - samples.span(len(back))[1]
        unsteady = back & (np.abs(age - self._back_by) > self._grid.step)
        self._back_by[unsteady], self._streak[unsteady] = age[unsteady], 0
        resent: Bools = back & (age > DAY)
        return resent

    def _judge(self, delivered: Bools, tardy: Bools, missed: Ints, now: int) -> Bools:
        """Which meters now prove to be late."""
        row = self._grid.row(now)
        judged = delivered & (self._judged != row)
        self._judged[judged] = row
        self._streak_since[judged & (self._streak == 0)] = now
        self._streak = np.where(judged, (self._streak + 1) * (tardy != self.late), self._streak)
        self._streak[delivered & ~tardy & ~self.late] = 0  # whatever else it sent during this row
        self._punctual += judged & ~tardy & ~self.late
        self._backlog = np.where(delivered, (self._backlog + missed) * tardy, self._backlog)
        habit = self._streak >= _HABIT
        turned: Bools = ~self.late & tardy & (habit | (~self.once_punctual & (self._backlog >= _HABIT)))
        # A logger that calls in often for a while, as in an alarm, keeps its place and its baseline.
        served = now - self._streak_since >= np.minimum(self._streak_since - self._since, WEEK)
        changed = turned | (self.late & habit & served)
        self.late = self.late ^ changed
        self._streak[changed], self._since[changed], self._doubted[changed] = 0, now, True
        return turned

    def _time_deliveries(self, heard: Bools, age: Ints, now: int) -> None:
        """A missed upload must not pass for the meter's rhythm, but two in a row are a new one."""
        gap = now - self._heard
        surprising = self.late & (age > _OVERDUE * self._delay + self._patience)
        apart = heard & (gap > np.minimum(self._patience, (self._delay - self._lag) // 2))
        believed = heard & (~surprising | (self._doubted & apart))
        remembered = np.where(self.late | (self._backlog > 0), self._delay - gap // 4, 0)
        delay = np.clip(np.maximum(age, remembered), 0, _LONGEST_DELAY)
        self._delay[believed] = delay[believed]
        self._doubted[apart] = (surprising & ~believed)[apart]
        self._heard[heard], self._lag[heard] = now, np.maximum(now - self.newest[heard], 0)

    def _silent_for(self, periods: float, now: int) -> Bools:
        period = np.maximum(self._delay - self._lag, 0)
        silent: Bools = now - self._heard > periods * period + self._patience
        return silent


@compiled
def _tally(
    meters: Ints, times: Ints, values: Floats, behind: Bools, before: Ints, hole_from: Ints, hole_to: Ints
) -> tuple[Bools, Ints]:
    """Which samples are newer than their meter's `before`, or fill its hole; and a row of tallies a meter.

    Those are its oldest and newest new stamps, the last that fills, and how many samples were delivered,
    were new and missed their rows, were in time, and were new and usable.
    """
    new, tallies = np.empty(len(meters), np.bool_), np.zeros((len(before), 7), np.int64)
    for meter in range(len(before)):
        tallies[meter, 0], tallies[meter, 1], tallies[meter, 2] = -NEVER, NEVER, NEVER
    for at, meter in enumerate(meters):
        time = times[at]
        newer = time > before[meter]
        filling = not newer and hole_from[meter] < time < hole_to[meter]
        new[at] = newer or filling
        if newer:
            tallies[meter, 0], tallies[meter, 1] = min(tallies[meter, 0], time), max(tallies[meter, 1], time)
            tallies[meter, 4] += behind[at]
            tallies[meter, 6] += np.isfinite(values[at])
        elif filling:
            tallies[meter, 2] = max(tallies[meter, 2], time)
        tallies[meter, 3] += time != before[meter] and not filling
        tallies[meter, 5] += not behind[at]
    return new, tallies
