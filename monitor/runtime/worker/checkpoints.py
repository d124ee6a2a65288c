"""When the engine is saved, how it is restored, and how much of the journal may then go."""

import asyncio
import logging
import sqlite3
import time
from pathlib import Path
from typing import NoReturn

from monitor.config.schema import Store
from monitor.domain.times import SECOND
from monitor.publish.health import Health
from monitor.runtime.worker.analyzer import AnalysisError, Analyzer, WorkerLostError
from monitor.runtime.worker.remedies import TRIES
from monitor.runtime.worker.wire import Restore, Restored, Save, Stored, Unreadable
from monitor.store.ages import Ages
from monitor.store.checkpoint import checkpoint_position
from monitor.store.folder import CHECKPOINT, DamagedError, set_aside
from monitor.store.journal import Journal

log = logging.getLogger(__name__)

_PRUNE_SECONDS = 5.0
_RETRY_SECONDS = 30.0
_SUBJECT = "checkpoint"  # of the note which says that there is one


class Checkpoints:
    def __init__(self, journal: Journal, analyzer: Analyzer, health: Health, settings: Store) -> None:
        self.settings = settings
        self.wanted = False  # as soon as may be
        self._journal, self._analyzer, self._health = journal, analyzer, health
        self._path = journal.folder / CHECKPOINT
        self.position = _position(self._path)
        if self.position:
            health.checkpoint_at = self._path.stat().st_mtime
        self._tried_at, self._tried_bytes = time.monotonic(), 0
        self._failed_restores = self._interrupted_restores = 0

    async def restore(self) -> Restored:
        if self._failed_restores >= TRIES:
            self._give_up("the engine keeps failing on it")
        try:
            restored = await self._analyzer.ask(
                Restore(self._path), self._analyzer.timeout * (1 + self._interrupted_restores)
            )
        except AnalysisError as error:
            # A worker that is killed, or is slow, says nothing against the checkpoint.
            if isinstance(error, WorkerLostError) and not error.crashed:
                self._interrupted_restores += 1
            else:
                self._failed_restores += 1
            raise
        self._failed_restores = self._interrupted_restores = 0
        if isinstance(restored, Unreadable):
            if not restored.damaged:
                raise AnalysisError(f"{self._path} cannot be read: {restored.problem}")
            self._give_up(restored.problem)
            return await self.restore()
        if not restored.position and self._journal.notes.on(_SUBJECT):
            self._health.checkpoint_loss = f"{self._path} has gone, so the journal is analysed anew"
            log.error("%s", self._health.checkpoint_loss)
        self.position, self.wanted = restored.position, not self._health.checkpoint_problem
        return restored

    def due(self) -> bool:
        waited, every = time.monotonic() - self._tried_at, self.settings.checkpoint / SECOND
        if self._health.checkpoint_problem:
            return waited >= min(every, _RETRY_SECONDS)
        # What a restart would need must not be what the journal's cap removes.
        grown = self._journal.bytes_appended - self._tried_bytes >= self.settings.max_size // 4
        return self.wanted or grown or waited >= every

    async def save(self, position: int) -> bool:
        self.wanted, self._tried_at, self._tried_bytes = False, time.monotonic(), self._journal.bytes_appended
        health = self._health
        before = health.checkpoint_problem
        # A restart will not repeat these steps, so their alerts must be on the disk first.
        stored = Stored(problem="no checkpoint is made while the journal cannot be written")
        try:
            if await self._journal.commit():
                stored = Stored(problem="the analysis worker was lost while it wrote a checkpoint")
                stored = await self._analyzer.ask(Save(self._path, position))
        finally:
            health.checkpoint_problem = stored.problem
        if stored.problem:
            if stored.problem != before:
                log.error("%s. The last checkpoint is kept", stored.problem)
            return False
        self.position, health.checkpoint_at = position, time.time()
        health.checkpoint_written += stored.written
        self._journal.notes.put(_SUBJECT, "position", position)
        return True

    async def keep_pruning(self) -> NoReturn:
        ages, before = Ages(self._journal.notes), time.monotonic()
        while True:
            passed = time.monotonic() - before
            before += passed
            expired = ages.advance(int(passed * SECOND), self._journal.last, self.settings.keep)
            await self._journal.prune(self.settings.max_size, min(expired, self.position))
            await asyncio.sleep(_PRUNE_SECONDS)

    def _give_up(self, why: str) -> None:
        try:
            aside = set_aside(self._path)
        except OSError as error:
            raise AnalysisError(f"{self._path} cannot be restored, or moved aside: {error}") from None
        log.error(
            "the checkpoint is of no use (%s). It is kept as %s; the journal is analysed anew", why, aside
        )
        self._health.checkpoint_at = None
        self._journal.notes.remove(_SUBJECT, "position")


def _position(path: Path) -> int:
    try:
        return checkpoint_position(path) or 0
    except (sqlite3.Error, DamagedError, OSError):
        return 0  # the worker will meet the same, and say so
