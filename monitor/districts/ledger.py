"""Each district's leaks, from its daily level: a step up, or a creep above the best level held.

A district's open leaks form a stack. Each has a floor, the level without it and all later ones, so the
latest takes what the level has since gained, and a new step shows as plainly as if none were open.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.districts.leakage import NIGHT_SHARE, Levels
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.averages import median

_SPANS = (2, 3, 4, 6)  # days since a step, that it is looked for at
_BEFORE, _HELD, _KEPT = 10, 14, 34  # days
_SURE, _LIKELY = 4.0, 2.5  # standard errors: for a new leak, and for the repair of a known one
_STEP, _CREEP = 0.15, 0.3  # the least shares of night flow
_FADED, _MOST_OF = 0.35, 0.6  # of a leak's size
_DEEPER = 0.4  # the logarithm of how much less likely a repair is for each later leak that is open


@dataclass(slots=True)
class Leak:
    """Flows are at the district's first pressure."""

    key: str
    onset: int  # a day
    floor: float
    size: float
    first: float  # its size when it was found
    crept: bool
    end: int | None = None

    @property
    def sizes(self) -> tuple[float, ...]:
        """What its repair may take off the level."""
        return (self.size,) if self.crept else (self.size, self.first)

    def growth(self, day: int) -> float:
        """In a day, on average."""
        return (self.size - (0.0 if self.crept else self.first)) / max(day - self.onset, 1)


class Ledger:
    def __init__(self, names: Sequence[str]) -> None:
        count, self._names = len(names), names
        self.open: dict[int, list[Leak]] = {}  # by district, earliest first
        self.ended: dict[str, Leak] = {}  # on the latest day
        # Only the days that had a level, the latest first.
        self._level, self._swing, self._day = np.full((3, count, _KEPT), np.nan)
        self._steady = np.zeros(count)  # how many of those there have been since the last step
        self._ground, self._ground_swing, self._calm = np.full((3, count), np.nan)
        self.pressure = np.ones(count)

    @property
    def fields(self) -> dict[str, NDArray[Any]]:
        """Each has a row a district."""
        return {
            "level": self._level,
            "swing": self._swing,
            "day": self._day,
            "steady": self._steady,
            "ground": self._ground,
            "ground_swing": self._ground_swing,
            "calm": self._calm,
            "mean_pressure": self.pressure,
        }

    def save(self) -> list[list[Any]]:
        return [[at, [asdict(leak) for leak in leaks]] for at, leaks in self.open.items()]

    def restore(self, saved: Sequence[tuple[int, Sequence[Mapping[str, Any]]]], was_at: Ints) -> None:
        """The leaks of the districts that are as they were."""
        stacks = dict(saved)
        self.open = {at: leaks for at, leaks in self.open.items() if was_at[at] < 0}
        for at, was in enumerate(was_at.tolist()):
            if was in stacks:
                self.open[at] = [Leak(**each) for each in stacks[was]]
        self.open = dict(sorted(self.open.items()))

    def excess(self, at: int, onset: int, days: int) -> Floats:
        """A district's latest levels after a day, above those before it. Empty unless there are so many."""
        level, day = self._level[at], self._day[at]
        after, before = level[day > onset], level[day < onset][:_BEFORE]
        return after[:days] - np.median(before) if len(after) >= days and len(before) else np.empty(0)

    def accept(self, key: str) -> None:
        for at, leaks in list(self.open.items()):
            for number in [number for number, leak in enumerate(leaks) if leak.key == key]:
                size = leaks.pop(number).size
                for earlier in leaks[:number]:
                    earlier.floor += size
                self._ground[at] += size
                if not leaks:
                    del self.open[at]
                    self._ground[at] = np.median(self._level[at, : int(min(self._steady[at], 7))])
                    self._calm[at] = self._day[at, 0]

    def disregard(self, at: int, since: int) -> None:
        """The levels from this day on were of water that has moved between districts."""
        days = int((self._day[at] >= since).sum())
        for recent in (self._level, self._swing, self._day):
            recent[at] = np.append(recent[at, days:], np.full(days, np.nan))
        leaks = self.open.pop(at, [])
        if earlier := [leak for leak in leaks if leak.onset < since]:
            self.open[at] = earlier

    def take(self, day: int, today: Levels) -> None:
        self.ended, known = {}, np.isfinite(today.level)
        for recent, latest in (
            (self._level, today.level),
            (self._swing, today.swing),
            (self._day, day + 0 * today.level),
        ):
            recent[known] = np.column_stack([latest[known], recent[known, :-1]])
        self._steady += known
        self.pressure[known] = today.pressure[known]
        stepped = self._follow_steps(today, known)
        self._follow_creep(day, today, known & ~stepped)
        for at in [at for at in self.open if known[at] and not stepped[at]]:
            self._track(at)
        self.open = {at: leaks for at, leaks in sorted(self.open.items()) if leaks}

    def _follow_steps(self, today: Levels, known: Bools) -> Bools:
        """Every day since a step must have moved, so that no burst of a day or two is taken for one."""
        best, found = np.zeros(len(known)), np.zeros((4, len(known)))
        same = np.where(np.arange(_KEPT) < self._steady[:, None], self._level, np.nan)
        for span in _SPANS:
            after, earlier = same[:, :span], same[:, span : span + _BEFORE]
            before, count = median(earlier), np.isfinite(earlier).sum(1)
            jump = median(after) - before
            whole = (np.sign(jump)[:, None] * (after - before[:, None]) > np.abs(jump)[:, None] / 2).all(1)
            error = today.noise * np.sqrt(1 / span + 1 / np.maximum(count, 1))
            z = np.where(whole & known & (count >= 3), np.abs(jump) / np.maximum(error, 1e-9), 0.0)
            better, best = z > best, np.maximum(z, best)
            # A return from a dip is no leak, and neither is what a change of demand could do to the night.
            swing, seen = median(self._swing[:, :span]), self._swing[:, span : span + _BEFORE]
            demand = np.abs(swing - swing.clip(np.fmin.reduce(seen, 1), np.fmax.reduce(seen, 1)))
            sure = jump - np.maximum(median(same[:, span:]) - before, 0) - NIGHT_SHARE * demand
            found[:, better] = np.array([span + 0 * jump, before, jump, sure])[:, better]
        stepped, (spans, floors, jumps, sures) = np.zeros(len(known), bool), found
        risen = (best > _SURE) & (sures > _STEP * today.night) & np.isfinite(self._ground)
        for at in np.flatnonzero(risen | ((best > _LIKELY) & (jumps < 0))).tolist():
            span = int(spans[at])
            onset = int(self._day[at, span - 1])
            if risen[at] and self._has_grown(at, span, jumps[at], best[at]):
                continue
            if risen[at]:
                self._begin(at, onset, floors[at], jumps[at], crept=False)
            elif not self._repair(at, onset, -float(jumps[at]), floors[at] + jumps[at], best[at] > _SURE):
                continue
            stepped[at], self._steady[at] = True, span - 1  # it came partway through its first day
        return stepped

    def _has_grown(self, at: int, span: int, jump: float, z: float) -> bool:
        """Whether a jump is only the latest leak's growth.

        It is if it would be no step without that leak's growth so far, or if a line fits the levels better.
        """
        if not self.open.get(at):
            return False
        leak, count = self.open[at][-1], int(min(self._steady[at], span + _BEFORE))
        level, day = self._level[at, :count], self._day[at, :count]
        due = leak.growth(int(day[0])) * (day[:span].mean() - day[span:].mean())
        line, step = np.corrcoef([level, day, day >= day[span - 1]])[0, 1:]
        if line > step and self._steady[at] == count:  # it has grown since it was found, so it was no step
            leak.crept = True
        return bool(line > step or z * (1 - due / jump) < _SURE)

    def _follow_creep(self, day: int, today: Levels, known: Bools) -> None:
        level, swing = self._level[:, :_HELD], median(self._swing[:, :_HELD])
        held = np.sort(level)[:, _HELD - 4]
        lower = known & np.isfinite(level[:, -1]) & ~(held >= self._ground)
        lower &= self._steady >= _HELD  # the days before an accepted step are of another ground
        lower[list(self.open)] = False
        self._ground[lower], self._ground_swing[lower] = held[lower], swing[lower]
        least = np.maximum(_CREEP * today.night, 3 * today.noise)
        rise = np.minimum(median(level), median(level[:, :3])) - self._ground
        self._calm[known & ~(rise > least / 4)] = day
        crept = known & (rise - NIGHT_SHARE * np.abs(swing - self._ground_swing) > least)
        for at in np.flatnonzero(crept).tolist():
            if at not in self.open:
                self._begin(at, int(self._calm[at]), self._ground[at], rise[at], crept=True)

    def _begin(self, at: int, onset: int, floor: float, size: float, crept: bool) -> None:
        leak = Leak(f"{self._names[at]}/{onset}", onset, float(floor), float(size), float(size), crept)
        self.open.setdefault(at, []).append(leak)

    def _repair(self, at: int, day: int, fall: float, level: float, sure: bool) -> bool:
        """It is that of the leak whose size is most like the fall, and a later one is the likelier.

        A fall that is not `sure` must take the level most of the way back to the latest leak's floor.
        """
        stack = self.open.get(at, [])
        if not stack or not (sure or level - stack[-1].floor < _FADED * stack[-1].first):
            return False
        odds = [
            min(abs(np.log(fall / max(size, 1e-9))) for size in leak.sizes) + _DEEPER * depth
            if fall > _MOST_OF * min(leak.sizes)
            else np.inf
            for depth, leak in enumerate(reversed(stack))
        ]
        if min(odds) == np.inf:
            return False
        leak = stack[number := len(stack) - 1 - int(np.argmin(odds))]
        # Its two steps measure it better than the level did, which has the seasons in it too.
        leak.size = float(np.median([*leak.sizes, fall]))
        for later in stack[number + 1 :]:
            later.floor -= fall
        self._end(at, leak, day)
        return True

    def _track(self, at: int) -> None:
        leak, days = self.open[at][-1], int(min(self._steady[at], _HELD))
        size = float(np.median(self._level[at, :days])) - leak.floor
        if np.median(self._level[at, : min(days, 7)]) - leak.floor < _FADED * leak.first:
            self._end(at, leak, int(self._day[at, min(days, 7) // 2]))
        elif not leak.crept and days <= 7:
            leak.size, leak.first = size, max(size, leak.first)
        else:
            leak.size = size

    def _end(self, at: int, leak: Leak, day: int) -> None:
        self.open[at].remove(leak)
        if leak.crept:
            self._calm[at] = day
        leak.end, self.ended[leak.key] = day, leak
