"""Maintenance windows: which meters are not to be believed, and when."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.actions import Action, Outcome, Window
from monitor.domain.arrays import Bools, Ints
from monitor.domain.inputs import OLDEST
from monitor.domain.saved import Saved
from monitor.domain.times import format_local
from monitor.domain.wording import name_some

MOST_WINDOWS = 1000


class Maintenance:
    """A window that has ended is kept for as long as a late reading can still fall in it."""

    def __init__(self, tags: Sequence[str], saved: Saved, zone: str = "UTC") -> None:
        self._zone = zone
        self._column = {tag: column for column, tag in enumerate(tags)}
        self._declared: int = saved.get("declared", 0)
        self._windows = {
            name: Window(name, start, end, tuple(meters), by, note)
            for name, start, end, meters, by, note in saved.get("windows", [])
        }

    def save(self) -> Saved:
        windows = [[w.id, w.start, w.end, list(w.meters), w.by, w.note] for w in self._windows.values()]
        return {"declared": self._declared, "windows": windows}

    def standing(self, now: int) -> tuple[Window, ...]:
        """Those under way, and those to come."""
        return tuple(window for window in self._windows.values() if now < window.end)

    def declare(self, action: Action, now: int) -> Outcome:
        self._windows = {name: window for name, window in self._windows.items() if window.end > now - OLDEST}
        start = now if action.start is None else action.start
        end = start + action.duration
        if unknown := [repr(tag[:80]) for tag in action.meters if tag not in self._column]:
            return Outcome(action, f"the meters table has no {name_some(unknown)}: give tags as it has them")
        if end <= now:
            ended = format_local(end, self._zone)
            return Outcome(action, f"that window ended at {ended}, and past rows are not judged again")
        if len(self.standing(now)) >= MOST_WINDOWS:
            return Outcome(action, f"there are already {MOST_WINDOWS:,} windows: end some first")
        self._declared += 1
        meters = tuple(dict.fromkeys(action.meters))
        window = Window(f"M{self._declared}", max(start, now), end, meters, action.by, action.note)
        self._windows[window.id] = window
        return Outcome(replace(action, target=window.id), window=window)

    def end(self, action: Action, now: int) -> Outcome:
        window = self._windows.get(action.target)
        if window is None or window.end <= now:
            return Outcome(action, f"no window {action.target!r} is under way or to come")
        window = replace(window, end=max(now, window.start))
        if window.end > window.start:
            self._windows[window.id] = window
        else:
            del self._windows[window.id]
        return Outcome(action, window=window)

    def covered_until(self, tags: Sequence[str], time: int) -> int | None:
        """If all these meters are in a window at this time, when the first comes out. No tags: the site."""
        active = [window for window in self._windows.values() if window.start <= time < window.end]
        site = max((window.end for window in active if not window.meters), default=time)
        ends = {tag: window.end for window in sorted(active, key=lambda w: w.end) for tag in window.meters}
        until = max(site, min((ends.get(tag, time) for tag in tags), default=time))
        return until if until > time else None

    def hides(self, time: Ints, meter: Ints) -> Bools | None:
        """Which readings fall in a window; None if there are none. The two arrays broadcast."""
        if not (self._windows and time.size):
            return None
        first, last, hidden = time.min(), time.max(), None
        for window in self._windows.values():
            if window.start <= last and first < window.end:
                chosen = np.full(len(self._column), not window.meters)
                chosen[[self._column[tag] for tag in window.meters if tag in self._column]] = True
                inside = (window.start <= time) & (time < window.end) & chosen[meter]
                hidden = inside if hidden is None else hidden | inside
        return hidden
