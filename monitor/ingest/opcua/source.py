"""A server as a source: takes up its subscription where it stopped, or makes another and fills the gap."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from monitor.config import connections
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MILLISECOND, SECOND
from monitor.ingest.opcua.gaps import GapFile
from monitor.ingest.opcua.history import fill_gaps
from monitor.ingest.opcua.nodes import Nodes
from monitor.ingest.opcua.polling import poll
from monitor.ingest.opcua.session import Session
from monitor.ingest.opcua.subscriber import Subscriber
from monitor.ingest.source import Feed


class OpcUaSource:
    def __init__(
        self,
        link: connections.OpcUaSource,
        addresses: Mapping[int, str],
        settings: Settings,
        state_dir: Path,
        journalled: int | None = None,
    ) -> None:
        self._link, self._addresses, self._settings, self._journalled = link, addresses, settings, journalled
        self._session, self._state_dir = Session(link, state_dir), state_dir
        # Played-back data can change at any speed; a plant need only be sampled twice a row.
        usual = 0 if settings.clock is Clock.DATA else settings.step / 2
        self._sampling = (usual if link.sampling is None else link.sampling) / MILLISECOND
        self._kept: tuple[Nodes, GapFile] | None = None  # from one connection to the next
        self._subscriber: Subscriber | None = None

    async def stream(self, feed: Feed) -> NoReturn:
        if self._kept is None:
            nodes = Nodes(self._addresses, feed, self._journalled, self._settings)
            path = self._state_dir / "opcua" / f"{feed.name}.json"
            self._kept = nodes, GapFile(path, self._addresses, nodes.gaps)
        nodes, file = self._kept
        feed.certificates = self._session.certificates
        async with self._session.connected():
            history = asyncio.create_task(fill_gaps(self._session, nodes, file, self._link.backfill))
            try:
                if self._link.poll:
                    nodes.interrupted()
                    await poll(self._session, nodes, self._link.poll / SECOND, self._sampling)
                await (await self._subscribe(nodes)).follow()
            finally:
                history.cancel()
                file.note()

    async def _subscribe(self, nodes: Nodes) -> Subscriber:
        if self._subscriber and self._session.resumed:
            if self._subscriber.sound:
                return self._subscriber
            await self._subscriber.delete()
        self._subscriber = None
        nodes.interrupted()
        self._subscriber = Subscriber(self._session, nodes, self._sampling)
        return self._subscriber
