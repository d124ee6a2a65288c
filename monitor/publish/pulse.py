"""Whether readings are still arriving. This is known well before each meter's value goes stale."""

import time
from collections import deque

from monitor.domain.times import SECOND

_STEPS, _AT_LEAST_SECONDS = 2, 10.0  # with no reading at all, after which a feed is silent
_BEYOND_USUAL = 1.5  # times its usual pause, for a feed that is slower than the step
_PAUSES_KEPT = 30


class Pulse:
    """Times are by the wall clock."""

    def __init__(self) -> None:
        self._last, self._pause = 0, 0.0
        self._pauses = deque([0.0, 0.0], _PAUSES_KEPT)

    def note(self, last: int) -> float | None:
        """Given when the last reading arrived, or 0 if none has, gives its age in seconds."""
        if last != self._last:
            self._pauses.append(self._pause)
        self._last, self._pause = last, time.time() - last / SECOND if last else 0.0
        return self._pause if last else None

    def is_silent(self, last: int, step: int) -> bool:
        """A pause is usual once it has come twice, so one outage teaches nothing."""
        age, usual = self.note(last), sorted(self._pauses)[-2]
        return age is None or age > max(_STEPS * step / SECOND, _AT_LEAST_SECONDS, _BEYOND_USUAL * usual)
