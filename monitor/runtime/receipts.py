"""When senders hear that they may forget their messages: once those are on the disk.

A broker stops sending when too many are unacknowledged, and that would end the monitoring too. Only then
are messages acknowledged without being stored, and the journal first notes them as its own to lose.
"""

import logging
from collections import Counter, deque
from collections.abc import Callable

from monitor.broker import IN_FLIGHT, SMALLEST_WINDOW
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import SECOND
from monitor.ingest.inbox import Taken
from monitor.store.journal import Journal

log = logging.getLogger(__name__)

LEAST_SILENCE_SECONDS = 60.0
_MOST_WAITING = IN_FLIGHT * 9 // 10  # messages of one source, short of what we allow a broker
_AT_ONCE_SECONDS = 2.0


class Receipts:
    def __init__(self, journal: Journal, clock: Callable[[], float]) -> None:
        self._journal, self._clock = journal, clock
        self._silence = LEAST_SILENCE_SECONDS
        self._takes: deque[tuple[int, Taken]] = deque()  # each with its entry's position
        self._waiting: Counter[str] = Counter()  # messages, by source
        self._heard: dict[str, float] = {}
        self._prodded: dict[str, float] = {}
        self._blocked: set[str] = set()

    def adopt(self, settings: Settings) -> None:
        usual = 2 * settings.step / SECOND if settings.clock is Clock.WALL else 0
        self._silence = max(usual, LEAST_SILENCE_SECONDS)

    def add(self, taken: Taken) -> None:
        """Call once its inputs are in the journal's last entry."""
        if taken.marks:
            taken.clear()
            self._takes.append((self._journal.last, taken))
        for source, marks in taken.marks.items():
            self._waiting[source] += len(marks)
            self._heard[source] = moment = self._clock()
            if moment - self._prodded.pop(source, -_AT_ONCE_SECONDS) < _AT_ONCE_SECONDS:
                self._blocked.add(source)

    def stored(self, position: int) -> None:
        while self._takes and self._takes[0][0] <= position:
            self._oldest()[1].stored()
        self._blocked.clear()
        self._prodded.clear()

    async def not_stored(self) -> None:
        moment, given_up = self._clock(), []
        for source in list(self._waiting):
            most = 0 if source in self._blocked else _MOST_WAITING
            # Brokers do not say their limit. If this one has met it, a little room brings more at once.
            silent = moment - self._heard[source] >= self._silence and source not in self._prodded
            if silent and self._waiting[source] >= SMALLEST_WINDOW:
                most, self._prodded[source] = self._waiting[source] - 1, moment
            while self._waiting[source] > most:
                given_up.append(self._oldest())
        if given_up:
            log.error("messages are acknowledged though not stored, or their broker would stop sending")
            await self._journal.answer_for([position for position, _ in given_up])
        for _, taken in given_up:
            taken.stored()

    def _oldest(self) -> tuple[int, Taken]:
        position, taken = self._takes.popleft()
        self._waiting.subtract({source: len(marks) for source, marks in taken.marks.items()})
        return position, taken
