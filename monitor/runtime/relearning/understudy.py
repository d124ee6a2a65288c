"""The second worker, from its start to the verdict on it."""

from pathlib import Path

from monitor.config import Site
from monitor.domain.actions import Action, Verb
from monitor.domain.findings import Kind
from monitor.domain.results import Snapshot
from monitor.domain.saved import Saved
from monitor.domain.times import SECOND
from monitor.runtime.relearning.past import PastSteps
from monitor.runtime.worker.analyzer import AnalysisError, Analyzer
from monitor.runtime.worker.wire import Configure, FindUnitChanges, Look, Restore, Step, Unreadable
from monitor.store.journal import Journal

_SEARCH_SECONDS = 3600  # it reads the whole journal


class Understudy:
    def __init__(self, site: Site, journal: Journal, start: Path | None) -> None:
        """It begins from an earlier checkpoint, or with none, from the journal's first entry."""
        self.analyzer = Analyzer(site.config.analysis.timeout / SECOND)
        self.position = 0
        self._site, self._journal, self._start = site, journal, start

    async def begin(self, inherited: Saved | None) -> str:
        """Why its checkpoint is of no use; empty if it is."""
        await self.analyzer.start(Configure(self._site.meters, self._site.settings, inherited))
        if self._start is None:
            return ""
        restored = await self.analyzer.ask(Restore(self._start))
        if isinstance(restored, Unreadable):
            return f"{self._start} cannot be read: {restored.problem}"
        self.position = restored.position
        return "" if restored.position else f"{self._start} has gone"

    async def study_units(self) -> bool:
        """False if a meter whose unit changed has not reported since, so that it may yet jump."""
        await self._journal.commit()
        changes = await self.analyzer.ask(FindUnitChanges(self._journal.folder), _SEARCH_SECONDS)
        site = self._site
        self._steps = PastSteps(self._journal, site.meters, self.position, changes, site.settings.clock)
        return all(change.reported for change in changes)

    async def catch_up(self, until: int) -> None:
        while step := await self._steps.next(until):
            self.position, inputs = step
            await self.analyzer.ask(Step(inputs, repeated=True))
        if self._steps.stuck:
            raise AnalysisError("the journal cannot be read")

    async def shortcoming(self, live: Snapshot) -> str:
        """Once it has caught up, why it should not take over; empty if it should."""
        own = (await self.analyzer.ask(Look())).snapshot
        if self._start is None:
            if own.learned < live.learned or (live.groups and not own.groups):
                return "the journal holds too little"
            named = {tag for event in own.events for tag in event.finding.meters}
            for event in live.events:
                if (
                    event.finding.kind is not Kind.NO_DATA
                    and event.finding.meters
                    and named.isdisjoint(event.finding.meters)
                ):
                    return f"event {event.id} would be learned as normal"
        declared = {(window.end, window.meters) for window in own.maintenance}
        missing = [
            Action(
                Verb.MAINTAIN, start=w.start, duration=w.end - w.start, meters=w.meters, by=w.by, note=w.note
            )
            for w in live.maintenance
            if (w.end, w.meters) not in declared
        ]
        missing += [
            Action(each.verb, each.link, start=each.start, by=each.by, note=each.note)
            for each in (live.network.stated if live.network else ())
            if own.network and each not in own.network.stated
        ]
        await self.analyzer.ask(Step([*missing], repeated=True))
        return ""
