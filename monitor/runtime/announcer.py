"""Each change of an event: stored, and only then logged and sent."""

import asyncio
import logging
from collections.abc import Sequence

from monitor.domain.actions import Outcome
from monitor.domain.findings import Event
from monitor.domain.results import Snapshot
from monitor.ingest.inbox import now
from monitor.publish.daemon_status import DaemonStatus
from monitor.store.announced import Announced
from monitor.store.journal import Journal

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self, journal: Journal, status: DaemonStatus) -> None:
        self._journal, self._status, self._ledger = journal, status, status.ledger
        self._announced = Announced(journal.folder, journal.notes, status.ledger)

    def is_new(self, position: int) -> bool:
        """Whether a step's changes are still to be announced."""
        return position > self._ledger.position

    async def announce(
        self, position: int, changes: Sequence[Event], outcomes: Sequence[Outcome] = ()
    ) -> None:
        self._ledger.record(position, changes, self._status.alerts is not None, outcomes)
        if self._status.notifier:
            self._status.notifier.take(changes)
        if changes or outcomes:
            copy = self._announced.copy()
            await self._journal.commit()  # should it fail, an alert is still better sent than not
            await asyncio.to_thread(self._announced.write, copy)
        for outcome in outcomes:
            action, result = outcome.action, f"refused: {outcome.problem}" if outcome.problem else "done"
            log.info("%s %s, by %r via %s: %s", action.verb, action.target, action.by, action.via, result)
        for event in changes:
            about = {"about": event.finding.kind}
            log.info("event %s is %s: %s", event.id, event.state, event.finding.summary, extra=about)
        if self._status.alerts:
            self._status.alerts.release()
        if changes and self._status.notifier:
            self._status.notifier.release()

    async def reconcile(self, position: int, snapshot: Snapshot) -> None:
        """Another config, version or checkpoint may have left the engine with other events than we said."""
        await self.announce(position, self._ledger.differences(snapshot.events, snapshot.time or now()))
