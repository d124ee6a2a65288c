"""Each meter's recent rows, for the status page."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np

from monitor.domain.meters import Meter
from monitor.domain.results import Results
from monitor.domain.saved import Saved, nest, part, places
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, MINUTE
from monitor.publish.charts.downsampling import SCORE, Downsampled, Lines, width_for

_CELLS, FEWEST_ROWS, _MOST = 1_200_000, 120, 288  # a trail's stretches times its meters; its stretches
_LONG, _LONGER_BY = 2 * DAY, 7
_WAITING_VALUES = 12_000_000


class Backlog:
    """The worker's rows since the daemon last looked. After a long catch-up, only the latest."""

    def __init__(self) -> None:
        self._lines: deque[Lines] = deque()
        self._size = 0

    def add(self, results: Results) -> None:
        if len(results.rows.time):
            self._lines.append(Lines.of(results))
            self._size += self._lines[-1].values.size
        while self._size > _WAITING_VALUES and len(self._lines) > 1:
            self._size -= self._lines.popleft().values.size

    def take(self) -> tuple[Lines, ...]:
        lines, self._lines, self._size = tuple(self._lines), deque(), 0
        return lines


class Recent:
    """`rows` has every one of the latest rows, and `days` goes further back in less detail."""

    def __init__(self) -> None:
        self.meters: Sequence[Meter] = ()
        self.settings = Settings(MINUTE, 0)
        self.every = 0  # between cycles
        self._begin()

    def adopt(self, meters: Sequence[Meter], settings: Settings, every: int = 0) -> None:
        """Meters that stay in the table keep their rows."""
        same = settings.step == self.settings.step and (
            meters is self.meters or _columns(meters) == _columns(self.meters)
        )
        before = None if same else self.save()
        self.meters, self.settings, self.every = meters, settings, every
        if before is not None:
            self._begin()
            self.restore(before)

    def take(self, lines: Lines) -> None:
        self.rows.add(lines)
        self.days.add(lines)
        self.added_at = time.monotonic()

    def finest(self, since: int) -> Downsampled:
        """The trail that goes back so far in the most detail, or else the one that goes furthest."""
        return self.rows if self.rows.reaches(since) else self.days

    def save(self) -> Saved:
        """Each stretch is a value of its own, so that only the new ones need be written."""
        saved: Saved = {"columns": _columns(self.meters), "step": self.settings.step}
        for name, trail in self._trails():
            saved |= nest(name, {str(time): ends for time, ends in trail.held().items()})
        return saved

    def restore(self, saved: Saved) -> None:
        if saved["step"] != self.settings.step:
            return
        was_at = places(_columns(self.meters), saved["columns"])
        known, was_at = np.append(was_at >= 0, True), np.append(was_at, SCORE)
        for name, trail in self._trails():
            held = part(saved, name).items()
            trail.hold({int(time): np.where(known, ends[:, was_at], np.nan) for time, ends in held})

    def _trails(self) -> tuple[tuple[str, Downsampled], ...]:
        return ("rows", self.rows), ("days", self.days)

    def _begin(self) -> None:
        step, count = self.settings.step, min(max(_CELLS // (len(self.meters) + 1), FEWEST_ROWS), _MOST)
        self.rows = Downsampled(step, count)
        self.days = Downsampled(max(width_for(_LONG, step, count), _LONGER_BY * step), count)
        self.column = {meter.tag: column for column, meter in enumerate(self.meters)}
        self.added_at = time.monotonic()


def _columns(meters: Sequence[Meter]) -> list[str]:
    return [f"{meter.quantity} {meter.tag}" for meter in meters]
