"""Moves the inbox into the journal, tells the senders, and marks where each of the engine's steps ends.

One commit covers all that came during the one before, and none waits for the analysis.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass
from typing import Self

from monitor.config import Site
from monitor.domain.inputs import Input, Readings, SourceStatus, Tick
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import SECOND
from monitor.ingest.inbox import Inbox, now
from monitor.runtime.receipts import Receipts
from monitor.runtime.resumption import Resumption
from monitor.store.journal import Journal

_PLAYBACK_BEAT_SECONDS = 0.1
_COMMIT_SECONDS = 1.0  # at the longest, for readings whose sender waits for nothing
_LONGEST_STEP_SECONDS = 5.0  # while the analysis is behind, steps grow to this, since large ones cost less
_GLANCE_SECONDS = 0.1
_STEP_READINGS, _BACKLOG_READINGS = 250_000, 2_000_000  # the most in a step, and in the first after a restart


@dataclass(frozen=True, slots=True)
class Cadence:
    """In seconds of wall time."""

    beat: float  # between cycles, each of which proves the worker alive
    feed: float  # between steps; 0 for every cycle

    @classmethod
    def of(cls, settings: Settings, every: int) -> Self:
        if settings.clock is Clock.DATA:
            return cls(_PLAYBACK_BEAT_SECONDS, 0.0)
        # A row is analysed only once, so looking often costs little, and it need not wait another step.
        beat = min(every / SECOND, max(settings.step / SECOND / 10, 1.0), 5.0)
        return cls(beat, every / SECOND if every > settings.step else 0.0)


class Recorder:
    def __init__(self, site: Site, inbox: Inbox, journal: Journal, after: int) -> None:
        """Entries are numbered from past `after`, the furthest position that anything refers to."""
        self._inbox, self._journal = inbox, journal
        self.beat = asyncio.Event()  # time for a cycle
        self._statuses: dict[str, SourceStatus] = {}
        self._receipts = Receipts(journal, time.monotonic)
        self._unanalysed: deque[tuple[int, int]] = deque()  # each step's end, and its bytes
        self._step_readings = self._step_began_at = 0
        self._next_beat = self._last_step = self._next_try = float("-inf")
        self._finishing = self._hurried = False
        self._adopt(site, after)
        self.ready = journal.last  # the position up to which the analysis may go
        self._resumption = self._resume(site)
        self._recorded = now()  # when the inbox was last taken

    @property
    def resuming(self) -> bool:
        return self._resumption is not None

    @property
    def journalled(self) -> dict[str, int]:
        """The time of each source's newest stored reading."""
        return dict(self._journal.notes.on("newest"))

    def change_site(self, site: Site) -> None:
        """Call while no source that numbers the meters differently is running."""
        self._record(ends_step=False)
        self._adopt(site)
        self._next_beat = self._last_step = float("-inf")
        self._inbox.awaited.set()

    def hurry(self, item: Input) -> None:
        """Have this recorded and analysed now, whatever the cadence."""
        self._inbox.put(item)
        self._hurried = True
        self._inbox.awaited.set()

    def finish(self) -> None:
        """Make `run` return, once all that has come is stored."""
        self._finishing = True
        self._inbox.awaited.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            watch = tasks.create_task(self._hurry_when_crowded())
            await self._keep_recording()
            watch.cancel()

    async def _hurry_when_crowded(self) -> None:
        while True:
            await self._inbox.crowded.wait()
            self._inbox.crowded.clear()
            self._inbox.awaited.set()

    async def _keep_recording(self) -> None:
        while True:
            moment, last = time.monotonic(), self._finishing
            on_beat = moment >= self._next_beat
            if on_beat:
                self._next_beat = moment + self._cadence.beat
            if self._resumption and self._resumption.over(self._recorded):
                self._resumption, on_beat = None, True
            ends_step = self._step_is_large() or (
                not self._resumption and (last or self._hurried or (on_beat and self._step_is_due(moment)))
            )
            self._hurried &= not ends_step
            self._record(ends_step, tick=ends_step or (on_beat and not self._resumption))
            end = self._journal.last
            await self._commit(insist=last)
            if ends_step:
                self.ready, self._last_step = end, moment
            if on_beat or ends_step:
                self.beat.set()
            if last:
                return
            if ends_step:
                await self._wait_for_analysis()
            await self._wait_for_inputs()

    def _adopt(self, site: Site, after: int = 0) -> None:
        self._cadence = Cadence.of(site.settings, site.config.analysis.every)
        self._most_bytes = site.config.store.max_size
        self._receipts.adopt(site.settings)
        names = {source.name for source in site.config.sources}
        self._statuses = {name: status for name, status in self._statuses.items() if name in names}
        for name in self.journalled.keys() - names:
            self._journal.notes.remove("newest", name)
        self._journal.begin(site.meters, after)

    def _resume(self, site: Site) -> Resumption | None:
        """The engine must hear that every link went down with us, and the time, before any reading."""
        stopped = self._journal.notes.on("clock").get("tick")
        names = [source.name for source in site.config.sources]
        if stopped is not None:
            for name in names:
                self._inbox.put(SourceStatus(name, False, stopped))
        self._inbox.put(Tick(now()))
        return None if stopped is None else Resumption(names, site.settings, now())

    def _step_is_due(self, moment: float) -> bool:
        behind = self._journal.analysed < self.ready
        wait = max(self._cadence.feed - self._cadence.beat / 2, _LONGEST_STEP_SECONDS if behind else 0)
        return moment - self._last_step >= wait

    def _step_is_large(self) -> bool:
        most = _BACKLOG_READINGS if self._resumption else _STEP_READINGS
        size = self._journal.bytes_appended - self._step_began_at
        crowded = self._step_readings + self._inbox.readings >= most
        return crowded or size >= self._most_bytes // 8 or self._journal.full

    def _record(self, ends_step: bool, tick: bool = False) -> None:
        taken, moment = self._inbox.take(), now()
        self._recorded = moment
        inputs: list[Input] = list(taken)
        self._note(inputs, moment)
        for (subject, key), value in taken.notes.items():
            if value is None:
                self._journal.notes.remove(subject, key)
            else:
                self._journal.notes.put(subject, key, value)
        if ends_step:  # so that the journal can be analysed from any step on
            inputs += self._statuses.values()
        if tick:
            inputs.append(Tick(moment))
            self._journal.notes.put("clock", "tick", moment)
        if inputs:
            self._journal.append(inputs, moment, ends_step, taken.marks, taken.repeatable)
        self._receipts.add(taken)
        if ends_step:
            self._unanalysed.append((self._journal.last, self._journal.bytes_appended - self._step_began_at))
            self._step_readings, self._step_began_at = 0, self._journal.bytes_appended

    def _note(self, inputs: list[Input], moment: int) -> None:
        notes = self._journal.notes
        for item in inputs:
            if isinstance(item, SourceStatus):
                self._statuses[item.source] = item
            elif isinstance(item, Readings) and len(item.time):
                self._step_readings += len(item.time)
                newest = max(int(item.time.max()), notes.on("newest").get(item.source, 0))
                notes.put("newest", item.source, min(newest, moment))
        if self._resumption:
            self._resumption.note(inputs, moment)

    async def _commit(self, insist: bool) -> None:
        last, stored = self._journal.last, False
        if insist or not self._journal.problem or time.monotonic() >= self._next_try:
            stored = await self._journal.commit()
            self._next_try = time.monotonic() + _COMMIT_SECONDS
        if stored:
            self._receipts.stored(last)
        else:
            await self._receipts.not_stored()

    async def _wait_for_analysis(self) -> None:
        """Only analysed entries may go to make room, so the sources wait while the others are many."""
        while not self._finishing:
            while self._unanalysed and self._unanalysed[0][0] <= self._journal.analysed:
                self._unanalysed.popleft()
            if sum(size for _, size in self._unanalysed) <= self._most_bytes // 2 and not self._journal.full:
                return
            await asyncio.sleep(_GLANCE_SECONDS)
            await self._commit(insist=False)
            self.beat.set()

    async def _wait_for_inputs(self) -> None:
        inbox = self._inbox
        if self._finishing:
            return
        longest = _GLANCE_SECONDS if self._resumption else _COMMIT_SECONDS
        timer = asyncio.get_running_loop().call_later(
            min(self._next_beat - time.monotonic(), longest), inbox.awaited.set
        )
        try:
            await inbox.awaited.wait()
        finally:
            timer.cancel()
