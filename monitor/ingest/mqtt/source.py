"""A broker as a source: a lasting session, in whichever version the broker speaks."""

import contextlib
from collections.abc import Collection, Mapping
from math import isinf, isnan, nan
from pathlib import Path
from typing import NoReturn

from monitor.broker import certificate_expiries, new_client
from monitor.broker.client import SESSION_SECONDS
from monitor.broker.wire import Wire, with_version
from monitor.config import connections
from monitor.domain.settings import Settings
from monitor.domain.times import HOUR, MINUTE, SECOND, format_duration
from monitor.ingest.inbox import now
from monitor.ingest.mqtt.link import Link
from monitor.ingest.mqtt.session import SessionFiles
from monitor.ingest.payloads import Batch, new_decoder
from monitor.ingest.payloads.latest import Latest
from monitor.ingest.source import Feed, Limit, Reason

SHORT_OUTAGE = 2 * MINUTE  # or a step, after which a queued message's time of arrival is no guide to its age
_UNCHANGED_PLANT = HOUR  # of outage, after which a node may well have been set up anew


class MqttSource:
    def __init__(
        self,
        link: connections.MqttSource,
        addresses: Mapping[int, str],
        settings: Settings,
        state_dir: Path,
        identity: str,
        journalled: int | None = None,
        on_change: Collection[int] = (),
    ) -> None:
        self._link, self._settings, self._state_dir, self._identity = link, settings, state_dir, identity
        self._addresses, self._decoder = addresses, new_decoder(link, addresses)
        self._latest = Latest(addresses, journalled, on_change)
        self._last_up, self._journalled = journalled or 0, journalled
        self._files: SessionFiles | None = None

    async def stream(self, feed: Feed) -> NoReturn:
        batch = Batch(feed, self._settings, self._latest)
        files = self._files = self._files or self._recall(feed.name, batch)
        self._link = await with_version(self._link, self._identity)
        wire = Wire(new_client(self._link, self._identity, lasting=True))
        try:
            await wire.open()
            feed.certificates = certificate_expiries(self._link, wire.client)
            away = now() - self._last_up
            self._check_session(wire, feed, away)
            link = Link(wire, self._link.topics, self._decoder, batch, feed)
            link.unsubscribe(files.change_filters(self._link.topics))
            link.on_births = lambda: files.keep({"births": self._decoder.births(), "up": now()})
            files.keep({"births": self._decoder.births(), "up": self._last_up})
            await link.run(long_away=away > max(SHORT_OUTAGE, self._settings.step))
        finally:
            if feed.up:
                self._last_up = now()
                self._decoder.disconnected(batch)
                batch.deliver()
                files.keep({"births": self._decoder.births(), "up": self._last_up, "values": self._values()})
            wire.close()

    def _recall(self, name: str, batch: Batch) -> SessionFiles:
        """Not sooner, since in a reload the source that this replaces writes them as it stops."""
        files = SessionFiles(self._state_dir / "mqtt", name)
        if self._link.client_id is None:
            self._link = self._link.model_copy(update={"client_id": files.client_id(self._identity)})
        last = files.recall()
        with contextlib.suppress(LookupError, ValueError, TypeError, AttributeError):
            self._last_up = max(self._last_up, int(last["up"]))
            self._decoder.recall(last["births"])
            for meter, address in self._addresses.items():
                if address in last["values"]:
                    self._latest.value[meter] = nan if (value := last["values"][address]) is None else value
        if self._journalled is not None:
            self._decoder.restarted(self._journalled, batch)
            batch.deliver()
        return files

    def _values(self) -> dict[str, float | None]:
        values = ((address, float(self._latest.value[meter])) for meter, address in self._addresses.items())
        return {address: None if isnan(value) else value for address, value in values if not isinf(value)}

    def _check_session(self, wire: Wire, feed: Feed, away: int) -> None:
        kept = wire.granted("SessionExpiryInterval", SESSION_SECONDS)
        feed.limit(
            Limit.SESSION,
            kept < SESSION_SECONDS,
            f"the broker keeps our messages through an outage of only {format_duration(kept * SECOND)}",
        )
        if self._last_up and not wire.resumed:
            feed.reject(
                Reason.OVERFLOW, "the session", "the broker had not kept it, nor what was sent meanwhile"
            )
        if not wire.resumed or away > _UNCHANGED_PLANT:
            self._decoder.lost_track()
