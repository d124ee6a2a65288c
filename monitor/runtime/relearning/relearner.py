"""When to go over the past, and when the result replaces the running analysis."""

import asyncio
import logging
from pathlib import Path

from monitor.config import Site
from monitor.domain.results import Snapshot
from monitor.domain.saved import Saved
from monitor.publish.health import Health
from monitor.runtime.relearning.understudy import Understudy
from monitor.runtime.worker.analyzer import AnalysisError, Analyzer
from monitor.runtime.worker.wire import Bequeath
from monitor.store.earlier import Earlier
from monitor.store.journal import Journal

log = logging.getLogger(__name__)

_TRIES = 3  # for each start and reload
_ROWS_AWAITED = 3  # for a first reading in a new unit


class Relearner:
    """Call it between cycles, or from them. The running analysis waits only for the last few steps."""

    def __init__(self, site: Site, journal: Journal, health: Health, saved: int) -> None:
        """`saved` is the position of the checkpoint."""
        self._journal, self._health = journal, health
        self._task: asyncio.Task[str] | None = None
        self._understudy: Understudy | None = None
        self._start: Path | None = None
        self._position = self._rows = 0  # of the running analysis
        self._cycled = asyncio.Event()
        self._tries = 0
        self._unsaved = False  # a worker has taken over, and is not yet in the checkpoint
        earlier = Earlier(journal, site.meters, site.settings.step)
        self._adopt(site, earlier, earlier.keep(saved) if earlier.forgets() else None)

    async def change_site(self, site: Site, saved: int) -> None:
        await self.stop()
        earlier = Earlier(self._journal, site.meters, site.settings.step)
        self._adopt(
            site, earlier, await asyncio.to_thread(earlier.keep, saved) if earlier.forgets() else None
        )

    async def stop(self) -> None:
        task, understudy, self._task, self._understudy = self._task, self._understudy, None, None
        if task:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        if understudy:
            await understudy.analyzer.stop()

    async def follow(self, position: int, live: Snapshot, analyzer: Analyzer) -> bool:
        """After each cycle. True if `analyzer` has been given the worker that knows more."""
        self._position, self._rows = position, live.rows
        self._cycled.set()
        self._earlier.expire(self._site.config.store.keep)
        wanted = self._health.relearning and self._tries < _TRIES and not self._unsaved
        if wanted and self._task is None and self._earlier.journalled:
            self._tries, self._start = self._tries + 1, self._earlier.best()
            log.info("relearning %d meters from %s", self._health.relearning, self._start or "the journal")
            inherited = None if self._start else await analyzer.ask(Bequeath())
            self._understudy = Understudy(self._site, self._journal, self._start)
            self._task = asyncio.create_task(self._prepare(self._understudy, inherited))
        if not (self._task and self._task.done() and self._understudy):
            return False
        try:
            return await self._conclude(self._task.result(), self._understudy, live, analyzer)
        except AnalysisError as error:
            log.error("relearning failed, and the running analysis goes on: %s. %s", error, error.traceback)
            return False
        finally:
            await self.stop()

    def saved(self) -> None:
        """The running analysis is in the checkpoint."""
        if self._unsaved:
            self._unsaved = False
            self._settle()

    def restarted(self) -> None:
        """The running analysis is again that of the checkpoint."""
        self._unsaved = False

    def _adopt(self, site: Site, earlier: Earlier, kept: Path | None) -> None:
        earlier.begin(kept)
        self._site, self._earlier, self._tries, self._unsaved = site, earlier, 0, False
        self._health.relearning = earlier.lacking

    async def _prepare(self, understudy: Understudy, inherited: Saved | None) -> str:
        if problem := await understudy.begin(inherited):
            return problem
        if not await understudy.study_units():
            rows = self._rows + _ROWS_AWAITED
            while self._rows < rows:
                self._cycled.clear()
                await self._cycled.wait()
            await understudy.study_units()
        for _ in range(3):  # each round has only what came during the one before
            await understudy.catch_up(self._position)
        return ""

    async def _conclude(
        self, problem: str, understudy: Understudy, live: Snapshot, analyzer: Analyzer
    ) -> bool:
        if not problem:
            await understudy.catch_up(self._position)
            problem = await understudy.shortcoming(live)
        if problem:
            log.warning("the past is not relearned, as %s", problem)
            if self._start:
                self._earlier.drop(self._start.name)
            self._settle()
            return False
        analyzer.exchange(understudy.analyzer)
        self._unsaved = True
        log.info("relearning is done")
        return True

    def _settle(self) -> None:
        self._earlier.settle(self._start)
        self._health.relearning, self._tries = self._earlier.lacking, 0
