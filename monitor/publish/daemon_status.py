"""What the daemon knows at this moment. The analysis loop writes it; pages and metrics read it."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

from monitor.domain.findings import Event
from monitor.domain.results import Snapshot
from monitor.publish.alerts import Alerts
from monitor.publish.charts.numbers import Json
from monitor.publish.health import Health
from monitor.publish.history.archive import Archive
from monitor.publish.notices.notifier import Notifier
from monitor.publish.places import isolations_in, place_fields
from monitor.publish.pulse import Pulse
from monitor.publish.recent import Recent
from monitor.store.ledger import Ledger
from monitor.store.records import Record


class SourceView(Protocol):
    name: str
    up: bool
    problem: str
    readings: int
    unstamped: int
    backfilled: int
    last_reading: int | None
    rejected: dict[str, int]
    refused: dict[str, str]
    limits: dict[str, str]
    certificates: dict[str, int]


class DaemonStatus:
    def __init__(
        self,
        site: str,
        sources: Sequence[SourceView],
        ledger: Ledger,
        health: Health,
        stale_after: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.site, self.sources, self.ledger, self.health = site, sources, ledger, health
        self.alerts: Alerts | None = None
        self.notifier: Notifier | None = None
        self.url = ""  # where people open the status page
        self.snapshot: Snapshot | None = None
        self.recent = Recent()
        self.archive = Archive(health.journal.folder, ledger, self.recent)
        self.series = b""  # the snapshot as metrics
        self.analysed_at: float | None = None  # Unix time
        self.cycles = self.failures = self.workers = self.remedies = self.readings_analysed = 0
        self.busy_seconds = 0.0
        self.rejected: Counter[tuple[str, str]] = Counter()  # after their source had passed them on
        self.refused: Counter[str] = Counter(dict.fromkeys(("host", "origin", "password", "token"), 0))
        self.certificates: dict[str, int] = {}  # when the listener's expires, by role
        self._failure, self._pulse = "", Pulse()
        self._stale_after, self._clock = stale_after, clock
        self._progressed = clock()

    def succeeded(self, snapshot: Snapshot, series: bytes) -> None:
        self.snapshot, self.series, self._failure = snapshot, series, ""
        self.progressed()

    def progressed(self) -> None:
        self.cycles += 1
        self._pulse.note(self._last_reading())
        self.analysed_at, self._progressed = time.time(), self._clock()

    def failed(self, problem: str) -> None:
        self.failures += 1
        self._failure = problem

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

    @property
    def reading_age(self) -> float | None:
        """Of the last reading from any source, in seconds. None if none has come since the start."""
        return self._pulse.note(self._last_reading())

    @property
    def feed_is_silent(self) -> bool:
        return self._pulse.is_silent(self._last_reading(), self.recent.settings.step)

    def _last_reading(self) -> int:
        return max((source.last_reading or 0 for source in self.sources), default=0)

    @property
    def zone(self) -> str:
        return self.recent.settings.timezone

    async def record(self, name: str) -> Record | None:
        """Raises UnavailableError if only the records could say, and they cannot be read."""
        return await self.archive.read(name, next((e for e in self.events() if e.id == name), None))

    def place_of(self, event: Event) -> Json:
        """Its search area. Only an open event, on a current estimate, has an isolation too."""
        live = self.current and event.cleared is None
        return place_fields(event, isolations_in(self.snapshot if live else None))

    def events(self) -> list[Event]:
        """The open events, then those lately cleared; the newest first in each."""
        cleared = list(self.ledger.cleared)
        gone = {event.id for event in cleared} - self.ledger.open.keys()  # since the snapshot
        open_now = self.snapshot.events if self.snapshot else self.ledger.open.values()
        still_open = (event for event in open_now if event.id not in gone)
        return [*sorted(still_open, key=lambda event: -event.raised), *reversed(cleared)]
