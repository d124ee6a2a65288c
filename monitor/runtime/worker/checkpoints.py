"""When the engine is saved, how it is restored, and how much of the journal may then go."""

import asyncio
import logging
import sqlite3
import time
from pathlib import Path
from typing import NoReturn

from monitor.config.schema import Store
from monitor.domain.times import SECOND
from monitor.ingest.inbox import now
from monitor.publish.health import Health
from monitor.runtime.worker.analyzer import AnalysisError, Analyzer
from monitor.runtime.worker.remedies import TRIES
from monitor.runtime.worker.wire import Restore, Restored, Save, Stored, Unreadable
from monitor.store.checkpoint import checkpoint_position
from monitor.store.folder import CHECKPOINT, DamagedError, set_aside
from monitor.store.journal import Journal

log = logging.getLogger(__name__)

_PRUNE_SECONDS = 5.0
_RETRY_SECONDS = 30.0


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
        self._failed_restores = 0

    async def restore(self) -> Restored:
        if self._failed_restores >= TRIES:
            self._give_up("the engine keeps failing on it")
        self._failed_restores += 1
        restored = await self._analyzer.ask(Restore(self._path))
        self._failed_restores = 0
        if isinstance(restored, Unreadable):
            if not restored.damaged:
                raise AnalysisError(f"{self._path} cannot be read: {restored.problem}")
            self._give_up(restored.problem)
            return await self.restore()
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
        return True

    async def keep_pruning(self) -> NoReturn:
        while True:
            await self._journal.prune(self.settings.max_size, now() - self.settings.keep, self.position)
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


def _position(path: Path) -> int:
    try:
        return checkpoint_position(path) or 0
    except (sqlite3.Error, DamagedError, OSError):
        return 0  # the worker will meet the same, and say so
