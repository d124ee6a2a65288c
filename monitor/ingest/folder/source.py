"""Looks at a folder over and over, and delivers what is new in each file that has settled."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from monitor.config import connections
from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter
from monitor.domain.settings import Settings
from monitor.domain.times import SECOND
from monitor.ingest.folder.listing import Listing, Version, list_files, may_be_cut, version_of
from monitor.ingest.folder.reading import Dropped, why_unread
from monitor.ingest.folder.spans import covered, extended
from monitor.ingest.inbox import joined, now
from monitor.ingest.source import Feed, Reason

log = logging.getLogger(__name__)

_LOOKS = 3  # in the time that a file takes to settle
_LONGEST_PAUSE_SECONDS = 10.0
_UNENDED, _RESTLESS, _RETRIED = 10, 20, 20  # times `settle`
_MOST_HELD = 250_000  # readings
_FILE, _METER = "file ", "meter "  # before the keys of its notes


@dataclass(slots=True)
class _Unread:
    """Times are in seconds, by the monotonic clock: a file server's clock may be wrong."""

    version: Version
    since: float  # that it has been as it is
    restless_since: float
    problem: str = ""
    retry_at: float = 0.0


class FolderSource:
    def __init__(
        self, link: connections.FolderSource, meters: Mapping[int, Meter], settings: Settings
    ) -> None:
        self._link, self._meters, self._settings = link, meters, settings
        self._settle = link.settle / SECOND
        wanted = sorted((meter.address, meter.unit) for meter in meters.values())
        # Under other meters or keys, a file that was read may hold more.
        self._terms = hashlib.sha256(repr((wanted, link, settings.timezone)).encode()).hexdigest()[:12]
        self._unread: dict[str, _Unread] = {}
        self._held: list[Readings] = []
        self._notes: dict[str, Any] = {}  # that go with the held readings

    async def stream(self, feed: Feed) -> NoReturn:
        self._held, self._notes = [], {}
        while True:
            await self.look(feed)
            await asyncio.sleep(min(self._settle / _LOOKS, _LONGEST_PAUSE_SECONDS))

    async def look(self, feed: Feed) -> None:
        """All that is ready goes together, so that no logger's rows close without another's."""
        listing = await asyncio.to_thread(list_files, self._link.path, self._link.files)
        feed.connected()
        for name in self._settled(listing, feed):
            await self._read(name, self._unread[name], feed)
        gone = (key for key in feed.notes if key.startswith(_FILE) and key[len(_FILE) :] not in listing.files)
        self._notes |= dict.fromkeys(gone)
        await self._deliver(feed)
        problems = {name: each.problem for name, each in self._unread.items() if each.problem}
        feed.refused = listing.unreadable | problems

    def _settled(self, listing: Listing, feed: Feed) -> list[str]:
        moment, before, self._unread = time.monotonic(), self._unread, {}
        for name, version in listing.files.items():
            if feed.notes.get(_FILE + name) == [*version, self._terms]:
                continue
            file = self._unread[name] = before.get(name) or _Unread(version, moment, moment)
            if file.version != version:
                if moment - file.since >= self._settle:
                    file.restless_since, file.problem = moment, ""
                file.version, file.since, file.retry_at = version, moment, 0.0
                if moment - file.restless_since > _RESTLESS * self._settle:
                    self._refuse(name, "it never rests for as long as `settle`: shorten that", feed)
        return [
            name
            for name, file in self._unread.items()
            if moment >= max(file.since + self._settle, file.retry_at)
        ]

    async def _read(self, name: str, file: _Unread, feed: Feed) -> None:
        path = self._link.path / name
        waited = time.monotonic() - file.since
        if waited < _UNENDED * self._settle and await asyncio.to_thread(may_be_cut, path):
            return
        try:
            dropped = await asyncio.to_thread(
                Dropped, name, self._link, self._meters, self._settings.timezone
            )
        except Exception as error:  # whatever one file holds, the others are read
            if await asyncio.to_thread(version_of, path) == file.version:
                # What stood in the way may have been a full disk or a share that was away.
                file.retry_at = time.monotonic() + max(_RETRIED * self._settle, waited)
                self._refuse(name, why_unread(error), feed)
            return
        if await asyncio.to_thread(version_of, path) != file.version:
            return
        batches, count = dropped.batches(), 0
        while batch := await asyncio.to_thread(next, batches, None):
            count += self._hold(batch, name, feed)
            if sum(len(each.time) for each in self._held) >= _MOST_HELD:
                await self._deliver(feed)
        self._notes[_FILE + name] = [*file.version, self._terms]
        del self._unread[name]
        if count:
            said = "; ".join([f"{count:,} new readings", *dropped.notes])
            log.info("source %s: read %.200r: %s", feed.name, name, said, extra={"about": feed.name})

    def _hold(self, batch: Readings, name: str, feed: Feed) -> int:
        """Keeps what no earlier file gave, and says how much that is."""
        new, order = np.zeros(len(batch.time), bool), np.argsort(batch.meter, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(batch.meter[order])) + 1) if len(order) else ():
            key, times = _METER + self._meters[int(batch.meter[own[0]])].address, batch.time[own]
            spans = self._notes.get(key) or feed.notes.get(key, [])
            new[own] = ~covered(spans, times)
            if new[own].any():
                self._notes[key] = extended(spans, times, self._settings.step, now())
        if bad := int(np.isnan(batch.value[new]).sum()):
            feed.reject(Reason.BAD_QUALITY, name, f"{bad:,} marked bad, or not a number", bad)
        self._held.append(Readings(feed.name, batch.meter[new], batch.time[new], batch.value[new]))
        return int(new.sum())

    async def _deliver(self, feed: Feed) -> None:
        """Nothing may come between the readings and their notes, or a crash could store one alone."""
        await feed.room()
        for held in joined(self._held):
            assert isinstance(held, Readings)
            order = np.argsort(held.time, kind="stable")
            feed.put(held.meter[order], held.time[order], held.value[order])
        feed.note(self._notes)
        self._held, self._notes = [], {}

    def _refuse(self, name: str, problem: str, feed: Feed) -> None:
        if problem != self._unread[name].problem:
            feed.reject(Reason.BAD_FILE, name, problem)
        self._unread[name].problem = problem
