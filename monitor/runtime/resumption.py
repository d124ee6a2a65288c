"""After a restart, rows wait until the sources have given what they kept for us."""

from collections.abc import Iterable

from monitor.domain.inputs import Input, Readings, SourceStatus
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import SECOND

_QUIET = SECOND // 2  # a source that pauses this long has no backlog
_TO_CONNECT, _TO_CATCH_UP = 10 * SECOND, 30 * SECOND


class Resumption:
    def __init__(self, sources: Iterable[str], settings: Settings, began: int) -> None:
        self._settings, self._began = settings, began
        self._awaited: dict[str, int | None] = dict.fromkeys(sources)  # when each was last heard

    def note(self, inputs: Iterable[Input], time: int) -> None:
        for item in inputs:
            if isinstance(item, SourceStatus) and item.source in self._awaited:
                self._awaited[item.source] = time if item.up else None
            elif isinstance(item, Readings) and item.source in self._awaited and len(item.time):
                self._awaited[item.source] = time
                if item.time.max() >= self._began - self._settings.lateness:
                    del self._awaited[item.source]

    def over(self, time: int) -> bool:
        waited = time - self._began
        # Under the data clock a backlog closes its own rows.
        quiet = _QUIET if self._settings.clock is Clock.WALL else 0
        return not 0 <= waited < _TO_CATCH_UP or all(
            waited >= _TO_CONNECT if heard is None else time - heard >= quiet
            for heard in self._awaited.values()
        )
