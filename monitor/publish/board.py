"""What the daemon knows at this moment. The analysis loop writes it; pages and metrics read it."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from monitor.domain.findings import Event
from monitor.domain.results import Snapshot

CLEARED_EVENTS_KEPT = 1000


class SourceView(Protocol):
    name: str
    up: bool
    problem: str
    readings: int
    last_reading: int | None
    rejected: dict[str, int]
    refused: dict[str, str]


class Board:
    def __init__(
        self,
        site: str,
        sources: Sequence[SourceView],
        stale_after: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.site, self.sources = site, sources
        self.snapshot: Snapshot | None = None
        self.series = b""  # the snapshot as metrics
        self.cleared: deque[Event] = deque(maxlen=CLEARED_EVENTS_KEPT)
        self.analysed_at: float | None = None  # Unix time
        self.cycles = self.failures = self.restarts = self.readings_analysed = 0
        self.busy_seconds = 0.0
        self.rejected: dict[tuple[str, str], int] = {}  # after their source had passed them on
        self._engine_rejected: Mapping[tuple[str, str], int] = {}
        self._failure = ""
        self._stale_after, self._clock = stale_after, clock
        self._progressed = clock()

    def succeeded(self, snapshot: Snapshot, series: bytes, changes: Sequence[Event]) -> None:
        self.snapshot, self.series, self._failure = snapshot, series, ""
        self.cleared.extend(event for event in changes if event.cleared is not None)
        for key, total in snapshot.rejected.items():
            self.reject(*key, total - self._engine_rejected.get(key, 0))
        self._engine_rejected = snapshot.rejected
        self.cycles += 1
        self.analysed_at, self._progressed = time.time(), self._clock()

    def failed(self, problem: str) -> None:
        self.failures += 1
        self._failure = problem

    def engine_lost(self) -> None:
        """Its successor counts from zero, and our counters must not."""
        self.restarts += 1
        self._engine_rejected = {}

    def reject(self, source: str, reason: str, count: int) -> None:
        self.rejected[source, reason] = self.rejected.get((source, reason), 0) + count

    @property
    def problem(self) -> str:
        """Why the analysis cannot be relied on; empty if it can, or is only starting."""
        silence = self._clock() - self._progressed
        if not self._failure and silence > self._stale_after:
            return f"no analysis cycle has finished for {silence:.0f} s"
        return self._failure

    @property
    def current(self) -> bool:
        return self.snapshot is not None and not self.problem

    def events(self) -> list[Event]:
        """The open events, then those lately cleared; the newest first in each."""
        open_now = self.snapshot.events if self.snapshot else ()
        return [*sorted(open_now, key=lambda event: -event.raised), *reversed(self.cleared)]
