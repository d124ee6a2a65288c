"""Readings from an MQTT broker.

paho is driven from the event loop, not from its own thread: an exception cannot leave a dead reader
looking connected, and a full inbox slows the broker down.
"""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from monitor.broker import KEEPALIVE_SECONDS, new_client
from monitor.domain.settings import Clock, Settings
from monitor.ingest.inbox import now
from monitor.ingest.plain import decode
from monitor.ingest.source import Feed, Reason, Sample

_BURST = 500  # messages read before other work gets a turn
_IN_FLIGHT = 20  # Mosquitto's default: after this many it waits for us, so we must not pause
_PAUSE_SECONDS = 0.002  # lets messages gather, since waking costs more than reading one
_BATCH_SECONDS = 0.02


@dataclass(frozen=True)
class MqttSource:
    url: str
    identity: str
    topics: Sequence[str]  # filters
    meters: Mapping[str, int]  # position by topic
    settings: Settings

    async def stream(self, feed: Feed) -> NoReturn:
        client = new_client(self.url, self.identity)
        link = _Link(self, client, feed)
        await asyncio.to_thread(client.reconnect)
        try:
            await link.pump()
        finally:
            client.disconnect()


class _Link:
    """One connection."""

    def __init__(self, source: MqttSource, client: Client, feed: Feed) -> None:
        self._source, self._client, self._feed = source, client, feed
        self._zone = ZoneInfo(source.settings.timezone)
        self._samples: list[Sample] = []
        self._messages = 0
        self._failure = ""
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_disconnect = self._on_disconnect

    async def pump(self) -> NoReturn:
        began = delivered = time.monotonic()
        while True:
            count = self._read()
            moment = time.monotonic()
            if self._feed.up and (self._failure or not count or moment - delivered >= _BATCH_SECONDS):
                samples, self._samples, delivered = self._samples, [], moment
                await self._feed.deliver(samples)
            if self._failure:
                raise ConnectionError(self._failure)
            if not self._feed.up and moment - began > KEEPALIVE_SECONDS:
                raise ConnectionError("the broker did not confirm the subscription")
            if count:
                await asyncio.sleep(_PAUSE_SECONDS if count < _IN_FLIGHT else 0)
            else:
                await self._readable()

    def _read(self) -> int:
        first = self._messages
        for _ in range(_BURST):
            before = self._messages
            self._client.loop_read()
            if self._messages == before:
                break
        if self._client.want_write():
            self._client.loop_write()
        self._client.loop_misc()
        return self._messages - first

    async def _readable(self) -> None:
        """Wait for bytes, or for paho's next look at its keep-alive."""
        sock = self._client.socket()
        assert sock is not None  # closing it sets `_failure`
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        timer = loop.call_later(1, woken.set)
        loop.add_reader(sock, woken.set)
        try:
            await woken.wait()
        finally:
            loop.remove_reader(sock)
            timer.cancel()

    def _on_connect(self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _props: Any) -> None:
        if code.is_failure:
            self._failure = f"the broker refused the connection: {code}"
        else:
            client.subscribe([(topic, 1) for topic in self._source.topics])

    def _on_subscribe(self, _: Client, _data: Any, _mid: int, codes: list[ReasonCode], _props: Any) -> None:
        answers = zip(self._source.topics, codes, strict=True)
        self._feed.refused = {topic: str(code) for topic, code in answers if code.is_failure}
        if self._feed.refused:
            # Staying up on the other filters would have these meters' last values held as current.
            self._failure = f"the broker refused the subscription to {', '.join(self._feed.refused)}"
        else:
            self._feed.connected()

    def _on_disconnect(self, _: Client, _data: Any, _flags: Any, code: ReasonCode, _props: Any) -> None:
        silent = code == "Keep alive timeout"
        self._failure = self._failure or f"the broker {'stopped answering' if silent else 'hung up'}"

    def _on_message(self, _: Client, _data: Any, message: MQTTMessage) -> None:
        self._messages += 1
        try:
            topic = message.topic
        except UnicodeDecodeError:
            topic = ""
        meter = self._source.meters.get(topic)
        if meter is None:
            self._feed.reject(Reason.UNKNOWN_TOPIC, topic, "no meter has this address")
            return
        value, stamp, reason = decode(message.payload, self._zone)
        if stamp is None and message.retain:
            self._feed.reject(Reason.RETAINED, topic, "a retained message with no timestamp has no known age")
            return
        if reason is not None:
            self._feed.reject(reason, topic, message.payload[:100])
            # An empty message only clears a retained one, and our clock is no guide to the data's.
            if stamp is None and (not message.payload or self._source.settings.clock is Clock.DATA):
                return
        self._samples.append((meter, now() if stamp is None else stamp, value))
