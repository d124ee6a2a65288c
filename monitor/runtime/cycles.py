"""The analysis loop: hands the journal's steps to the engine, and what comes back to the outputs.

After any failure a new worker begins from the checkpoint, and repeats the steps since.
"""

import asyncio
import logging
import time
from dataclasses import replace

from monitor.config import Site
from monitor.domain.inputs import Input, Readings
from monitor.domain.times import SECOND
from monitor.publish.daemon_status import DaemonStatus
from monitor.runtime.announcer import Announcer
from monitor.runtime.operator_actions import OperatorActions
from monitor.runtime.recorder import Recorder
from monitor.runtime.relearning.relearner import Relearner
from monitor.runtime.steps import Steps
from monitor.runtime.systemd import notify
from monitor.runtime.worker.analyzer import AnalysisError, Analyzer
from monitor.runtime.worker.checkpoints import Checkpoints
from monitor.runtime.worker.remedies import Failures, remedied
from monitor.runtime.worker.wire import Configure, Look
from monitor.store.journal import Journal

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LAST_PAUSE_SECONDS = 0.1, 5.0  # a worker that cannot start must not take a whole core


class Cycles:
    def __init__(
        self,
        site: Site,
        journal: Journal,
        recorder: Recorder,
        analyzer: Analyzer,
        checkpoints: Checkpoints,
        status: DaemonStatus,
        actions: OperatorActions,
    ) -> None:
        self._site, self._journal, self._recorder = site, journal, recorder
        self._analyzer, self._checkpoints, self._status = analyzer, checkpoints, status
        self._announcer, self._actions = Announcer(journal, status), actions
        self._failures = Failures(journal.notes)
        self._relearner = Relearner(site, journal, status.health, checkpoints.position)
        self._inherited = journal.last  # steps up to here were recorded by an earlier daemon
        self._position = 0  # the end of the worker's last step
        self._steps = Steps(journal, site.meters, 0)
        self._shown = self._reconciled = self._finishing = False
        self._turn = asyncio.Lock()

    def finish(self) -> None:
        """Make `run` return, once it has analysed and saved all that is recorded."""
        self._finishing = True
        self._recorder.beat.set()

    async def change_site(self, site: Site) -> None:
        """Raises AnalysisError, and changes nothing, if the engine cannot take the site."""
        async with self._turn:
            if self._analyzer.running:
                try:
                    await self._analyzer.ask(Configure(site.meters, site.settings))
                except AnalysisError as error:
                    if error.traceback:  # it was no mere refusal, so the engine may be gone
                        await self._analyzer.stop()
                    raise
            await self._relearner.change_site(site, self._checkpoints.position)
            self._site, self._steps = site, Steps(self._journal, site.meters, self._position)
            self._analyzer.timeout = site.config.analysis.timeout / SECOND
            self._checkpoints.settings, self._checkpoints.wanted = site.config.store, True
            self._shown = self._reconciled = False

    async def run(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        self._chart_site()
        await self._status.archive.restore_charts()
        await self._status.archive.file()
        try:
            while True:
                last = self._finishing
                self._recorder.beat.clear()
                async with self._turn:
                    succeeded = await self._try_cycle(last)
                if last:
                    return
                await (self._recorder.beat.wait() if succeeded else asyncio.sleep(pause))
                pause = _FIRST_PAUSE_SECONDS if succeeded else min(2 * pause, _LAST_PAUSE_SECONDS)
        finally:
            await self._relearner.stop()
            await self._analyzer.stop()

    async def _try_cycle(self, last: bool) -> bool:
        began = time.monotonic()
        try:
            await self._cycle(last)
        except AnalysisError as error:
            self._status.failed(str(error))
            log.error("%s. A new worker will resume. %s", error, error.traceback)
            await self._analyzer.stop()
            await self._journal.commit()
            return False
        finally:
            self._status.busy_seconds += time.monotonic() - began
        return True

    async def _cycle(self, last: bool) -> None:
        self._analyzer.check()  # a worker that died while idle is no step's fault
        if not self._analyzer.running:
            await self._start()
        until = self._recorder.ready
        while step := await self._steps.next(until):
            await self._step(*step)
        if self._steps.stuck:
            return
        # What an earlier daemon last saw is not the present.
        if self._position > self._inherited and not self._recorder.resuming:
            await self._show()
            self._actions.answer()
            await self._relearn()
        notify("WATCHDOG=1")
        unsaved = self._position > self._checkpoints.position
        if unsaved and (last or self._checkpoints.due()):
            await self._status.archive.save()
            if await self._checkpoints.save(self._position):
                self._failures.forget_up_to(self._position)
                self._relearner.saved()

    async def _relearn(self) -> None:
        live = self._status.snapshot
        if live and await self._relearner.follow(self._position, live, self._analyzer):
            self._shown = self._reconciled = False
            self._checkpoints.wanted = True
            await self._show()

    async def _start(self) -> None:
        self._status.workers += 1
        self._relearner.restarted()
        await self._analyzer.start(Configure(self._site.meters, self._site.settings))
        restored = await self._checkpoints.restore()
        self._advance(restored.position)
        self._reconciled = False
        self._steps = Steps(self._journal, self._site.meters, restored.position)
        if restored.position:
            log.info("resumed from the checkpoint, with %d rows analysed", restored.rows)

    async def _step(self, position: int, inputs: list[Input]) -> None:
        new = self._announcer.is_new(position)
        request, given_up = remedied(inputs, self._failures.of(position))
        suspect = new and position <= self._inherited  # it may be what ended the earlier daemon
        if suspect:
            self._failures.trying(position)
            await self._journal.commit()
        try:
            stepped = await self._analyzer.ask(replace(request, repeated=not new))
        except AnalysisError:
            self._failures.add(position)
            raise
        finally:
            self._failures.tried(position)
        self._advance(position)
        if given_up:
            log.error("a step of the analysis kept failing, and was passed by giving up %s", given_up)
            self._status.remedies += 1
            self._reconciled, self._checkpoints.wanted = False, True
        if new:
            self._count(inputs, failed=bool(given_up))
            await self._announcer.announce(position, stepped.changes, stepped.outcomes)
            self._actions.note(stepped.outcomes)
        if suspect:
            await self._journal.commit()
        notify("WATCHDOG=1")

    def _advance(self, position: int) -> None:
        self._position, self._shown = position, False
        self._journal.analysed = max(self._journal.analysed, position)

    def _count(self, inputs: list[Input], failed: bool) -> None:
        for item in inputs:
            if isinstance(item, Readings):
                if failed:
                    self._status.rejected[item.source, "analysis_failed"] += len(item.meter)
                else:
                    self._status.readings_analysed += len(item.meter)

    async def _show(self) -> None:
        if self._shown:
            self._status.progressed()
            return
        try:
            view = await self._analyzer.ask(Look(has_accounts=self._reconciled))
        except AnalysisError:
            self._failures.add(self._position)
            raise
        if not self._reconciled:
            await self._announcer.reconcile(self._position, view.snapshot)
        before = self._status.snapshot
        if view.snapshot.learned >= 1 and before is not None and before.learned < 1:
            log.info("learning is done")
        await self._status.archive.file()
        self._chart_site()
        self._status.archive.add_rows(view.rows)
        accounts = view.snapshot.accounts or (before.accounts if before else None)
        self._status.succeeded(replace(view.snapshot, accounts=accounts), view.series)
        self._status.rejected.update(view.rejected)
        first, self._shown, self._reconciled = not self._reconciled, True, True
        await self._status.archive.close_cleared()
        if first:  # a checkpoint may already be past the rows that were repeated
            await self._status.archive.save()

    def _chart_site(self) -> None:
        self._status.recent.adopt(self._site.meters, self._site.settings, self._site.config.analysis.every)
