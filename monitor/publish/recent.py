"""Each meter's recent rows, for the status page. They are held in memory only."""

import time
from collections import deque
from collections.abc import Sequence

from monitor.domain.meters import Meter
from monitor.domain.results import Results
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, MINUTE
from monitor.publish.charts.downsampling import Downsampled, Lines, width_for

_CELLS, _FEWEST, _MOST = 1_200_000, 120, 288  # a trail's stretches times its meters; its stretches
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

    def add(self, meters: Sequence[Meter], settings: Settings, rows: Sequence[Lines], every: int = 0) -> None:
        same = settings.step == self.settings.step and (
            meters is self.meters or _columns(meters) == _columns(self.meters)
        )
        self.meters, self.settings, self.every = meters, settings, every
        if not same:
            self._begin()
        for lines in rows:
            self.rows.add(lines)
            self.days.add(lines)
            self.added_at = time.monotonic()

    def _begin(self) -> None:
        step, count = self.settings.step, min(max(_CELLS // (len(self.meters) + 1), _FEWEST), _MOST)
        self.rows = Downsampled(step, count)
        self.days = Downsampled(max(width_for(_LONG, step, count), _LONGER_BY * step), count)
        self.column = {meter.tag: column for column, meter in enumerate(self.meters)}
        self.added_at = time.monotonic()


def _columns(meters: Sequence[Meter]) -> list[tuple[str, str]]:
    return [(meter.tag, meter.quantity) for meter in meters]
