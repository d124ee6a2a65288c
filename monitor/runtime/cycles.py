"""The analysis loop: hands the inbox to the engine, and what comes back to the outputs."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from monitor.domain.inputs import Input, Readings, Tick
from monitor.domain.meters import Meter
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import SECOND
from monitor.ingest.inbox import Inbox, now
from monitor.publish.alerts import Alerts
from monitor.publish.board import Board
from monitor.runtime.analyzer import Analyzer, WorkerLostError
from monitor.runtime.recap import Recap
from monitor.runtime.systemd import notify
from monitor.runtime.wire import Cycle, Failure

log = logging.getLogger(__name__)

_PLAYBACK_BEAT_SECONDS = 0.1
_RESTART_PAUSE_SECONDS = 2.0  # a worker that cannot start must not take a whole core


@dataclass(frozen=True, slots=True)
class Cadence:
    """In seconds of wall time."""

    beat: float  # between cycles, each of which proves the worker alive
    feed: float  # between handing it the inbox; 0 for every cycle

    @classmethod
    def of(cls, settings: Settings, every: int) -> Self:
        if settings.clock is Clock.DATA:
            return cls(_PLAYBACK_BEAT_SECONDS, 0.0)
        # A row is analysed only once, so looking often costs little, and it need not wait another step.
        beat = min(every / SECOND, max(settings.step / SECOND / 10, 1.0), 5.0)
        return cls(beat, every / SECOND if every > settings.step else 0.0)


class Cycles:
    def __init__(
        self,
        meters: Sequence[Meter],
        settings: Settings,
        every: int,
        inbox: Inbox,
        board: Board,
        alerts: Alerts | None,
    ) -> None:
        self._inbox, self._board, self._alerts = inbox, board, alerts
        self._cadence = Cadence.of(settings, every)
        self._analyzer = Analyzer(meters, settings)
        self._recap = Recap(meters)
        self._failed = self._finishing = False

    def finish(self) -> None:
        """Make `run` return, once it has analysed all that has come."""
        self._finishing = True
        self._inbox.crowded.set()

    async def run(self) -> None:
        next_feed = 0.0
        try:
            while True:
                began, last = time.monotonic(), self._finishing
                self._inbox.put(Tick(now()))
                due = began >= next_feed or self._failed or self._inbox.crowded.is_set()
                if due:
                    next_feed = began + self._cadence.feed - self._cadence.beat / 2
                await self._cycle(self._inbox.take() if due else [])
                if last:
                    return
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(began + self._cadence.beat - time.monotonic()):
                        await self._inbox.crowded.wait()
        finally:
            await self._analyzer.stop()

    async def _cycle(self, inputs: list[Input]) -> None:
        began = time.monotonic()
        request = self._recap.inputs() + inputs if self._failed else inputs
        self._recap.note(inputs)
        try:
            reply = await self._analyzer.cycle(request)
        except WorkerLostError as error:
            self._board.engine_lost()
            self._fail(Failure(f"{error}; its successor must learn again"), inputs)
            await asyncio.sleep(0 if self._finishing else _RESTART_PAUSE_SECONDS)
            return
        self._board.busy_seconds += time.monotonic() - began
        if isinstance(reply, Failure):
            self._fail(reply, inputs)
        else:
            self._publish(reply, inputs)

    def _fail(self, failure: Failure, inputs: list[Input]) -> None:
        self._failed = True
        self._board.failed(failure.problem)
        for item in inputs:
            if isinstance(item, Readings):
                self._board.reject(item.source, "analysis_failed", len(item.meter))
        log.error("%s %s", failure.problem, failure.traceback)

    def _publish(self, cycle: Cycle, inputs: list[Input]) -> None:
        before, snapshot = self._board.snapshot, cycle.snapshot
        self._failed = False
        self._board.succeeded(snapshot, cycle.series, cycle.changes)
        self._board.readings_analysed += sum(len(item.meter) for item in inputs if isinstance(item, Readings))
        if self._alerts:
            self._alerts.announce(cycle.changes, snapshot.events)
        notify("WATCHDOG=1")
        if snapshot.learned >= 1 and (before is None or before.learned < 1):
            log.info("learning is done")
        for event in cycle.changes:
            about = {"about": event.finding.kind}
            log.info("event %s is %s: %s", event.id, event.state, event.finding.summary, extra=about)
