"""The time before a site has enough history to be judged."""

from collections.abc import Sequence

import numpy as np

from monitor.baseline.saving import identities
from monitor.domain.arrays import Floats, Ints
from monitor.domain.meters import Meter
from monitor.domain.saved import Saved, nest, part, places
from monitor.domain.settings import Settings
from monitor.domain.times import HOUR
from monitor.window.rolling import RollingMatrix

LEAST_ROWS = 12  # whatever was asked for
NEARLY = 0.999  # the most progress that is shown before all is learned
_BATCH_ROWS = 512


class Warmup:
    def __init__(self, meters: Sequence[Meter], settings: Settings, saved: Saved) -> None:
        self._meters, self._settings = meters, settings
        self._history = RollingMatrix.empty(len(meters))
        self._waiting: list[tuple[Ints, Floats]] = []  # local times and values
        self._rows, self.covered, self._first_time, self._last_time, self._last_gap = saved.get(
            "count", [0] * 5
        )
        self.over: bool = saved.get("over", False)
        if saved and not self.over:
            self._history = RollingMatrix.restore(
                part(saved, "history"), places(identities(meters), saved["meters"])
            )

    def save(self) -> Saved:
        count = [self._rows, self.covered, self._first_time, self._last_time, self._last_gap]
        kept = (
            {} if self.over else {"meters": identities(self._meters), **nest("history", self.history.save())}
        )
        return {"count": count, "over": self.over, **kept}

    @property
    def progress(self) -> float:
        settings = self._settings
        wanted = settings.learn if settings.learn_until is None else settings.learn_until - self._first_time
        share = min(self.covered / max(wanted, 1), self._rows / LEAST_ROWS, NEARLY)
        return 1.0 if self.over else float(share)

    @property
    def history(self) -> RollingMatrix:
        self._store()
        return self._history

    def hand_over(self) -> RollingMatrix:
        history, self._history = self.history, RollingMatrix.empty(0)
        return history

    def take(self, times: Ints, local: Ints, values: Floats) -> int:
        """Take the rows that belong to learning, and say how many of the batch that was."""
        settings, usable = self._settings, np.flatnonzero(np.isfinite(values).any(axis=1))
        if not len(usable):
            return len(times)
        time = times[usable]
        if not self._rows:
            self._first_time, self._last_time = int(time[0]), int(time[0]) - settings.step
        gaps = np.diff(time, prepend=self._last_time)
        # Meters slower than the step cover the time between their rows. An outage covers none.
        rhythm = np.minimum(gaps, np.concatenate([[self._last_gap], gaps[:-1]]))
        covered = self.covered + np.cumsum(np.where(rhythm > HOUR, 0, rhythm).clip(settings.step))
        before = self._rows + np.arange(len(time))
        if settings.learn_until is None:
            ends = np.flatnonzero((before + 1 >= LEAST_ROWS) & (covered >= settings.learn)) + 1
        else:
            ends = np.flatnonzero((before >= LEAST_ROWS) & (time > settings.learn_until))
        count, self.over = int(ends[0]) if len(ends) else len(time), bool(len(ends))
        if count:
            self._waiting.append((local[usable[:count]], values[usable[:count]]))
            self._rows, self.covered = self._rows + count, int(covered[count - 1])
            self._last_time, self._last_gap = int(time[count - 1]), int(gaps[count - 1])
        if sum(len(waiting[0]) for waiting in self._waiting) >= _BATCH_ROWS:
            self._store()
        if not self.over:
            return len(times)
        return int(usable[count - 1]) + 1 if count else 0

    def _store(self) -> None:
        if self._waiting:
            local, values = (np.concatenate(column) for column in zip(*self._waiting, strict=True))
            number, follows = self._rows + np.arange(-len(local), 0), np.ones(len(local), bool)
            new = RollingMatrix(number, local, follows, values.astype(np.float32), np.isfinite(values))
            self._history = self._history.extended(new)
            self._waiting.clear()
