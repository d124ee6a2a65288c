"""A broker as a source: a lasting session, in whichever version the broker speaks."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from monitor.broker import certificate_expiries, new_client
from monitor.broker.wire import Wire, with_version
from monitor.config import connections
from monitor.domain.settings import Settings
from monitor.domain.times import MINUTE
from monitor.ingest.inbox import now
from monitor.ingest.mqtt.link import Link
from monitor.ingest.payloads import Batch, new_decoder
from monitor.ingest.source import Feed

SHORT_OUTAGE = MINUTE  # after which a queued message's time of arrival is no guide to its age


class MqttSource:
    def __init__(
        self,
        link: connections.MqttSource,
        addresses: Mapping[int, str],
        settings: Settings,
        state_dir: Path,
        identity: str,
        journalled: int | None = None,
    ) -> None:
        self._link, self._settings, self._state_dir, self._identity = link, settings, state_dir, identity
        self._decoder = new_decoder(link, addresses)
        self._last_up, self._journalled = journalled or 0, journalled

    async def stream(self, feed: Feed) -> NoReturn:
        batch = Batch(feed, self._settings)
        if self._journalled is not None:
            self._decoder.restarted(self._journalled, batch)
            batch.deliver()
            self._journalled = None
        self._link = await with_version(self._link, self._identity)
        wire = Wire(new_client(self._link, self._identity, lasting=True))
        try:
            await wire.open()
            feed.certificates = certificate_expiries(self._link, wire.client)
            self._drop_old_filters(wire, self._state_dir / "mqtt" / f"{feed.name}.json")
            link = Link(wire, self._link.topics, self._decoder, batch, feed)
            await link.run(long_away=now() - self._last_up > SHORT_OUTAGE)
        finally:
            if feed.up:
                self._last_up = now()
                self._decoder.disconnected(batch)
                batch.deliver()
            wire.close()

    def _drop_old_filters(self, wire: Wire, record: Path) -> None:
        """A session outlives the config, and MQTT has no way to list its subscriptions."""
        topics, before = list(self._link.topics), []
        with contextlib.suppress(OSError, ValueError, TypeError):
            before = json.loads(record.read_bytes())
            if old := [topic for topic in before if topic not in topics]:
                wire.client.unsubscribe(old)
        if before != topics:
            with contextlib.suppress(OSError):  # readings matter more than a tidy session
                record.parent.mkdir(parents=True, exist_ok=True)
                record.write_text(json.dumps(topics))
