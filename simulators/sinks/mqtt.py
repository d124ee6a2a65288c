"""Publishes readings to an MQTT broker in the `plain` format, a stamped reading a message."""

import asyncio
import logging
import math
from collections.abc import Sequence
from typing import Self
from urllib.parse import quote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.times import to_datetime

_WINDOW = 500  # messages that may await the broker's acknowledgement
_POLL_SECONDS = 0.002
_CONNECT_SECONDS = 10
_log = logging.getLogger(__name__)


class MqttSink:
    """At QoS 1. If the broker goes away, sending waits for it to return."""

    def __init__(self, url: str, tags: Sequence[str], *, prefix: str = "scada", name: str = "mqtt") -> None:
        self.url, self.tags, self.name, self._prefix = url, tags, name, prefix
        if set(prefix) & set("+#"):
            raise InputError(f"the topic prefix {prefix!r} cannot hold + or #")
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port or 1883
            if parts.scheme != "mqtt" or not self._host:
                raise ValueError(url)
        except ValueError:
            raise InputError(f"{url!r} is not a broker: write one such as mqtt://127.0.0.1:1883") from None
        self._topics = [self.address(tag) for tag in tags]
        self._sent = self._acknowledged = 0
        self._answer: str | None = None  # the broker's, to our connection
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.max_inflight_messages = _WINDOW
        self._client.reconnect_delay_set(1, 2)
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish

    def address(self, tag: str) -> str:
        return f"{self._prefix}/{quote(tag, safe='')}"

    async def __aenter__(self) -> Self:
        try:
            await asyncio.to_thread(self._client.connect, self._host, self._port)
            self._client.loop_start()
            async with asyncio.timeout(_CONNECT_SECONDS):
                while self._answer is None:  # noqa: ASYNC110 - paho's thread sets it
                    await asyncio.sleep(_POLL_SECONDS)
            if self._answer != "Success":
                raise ConnectionError(self._answer)
        except OSError as error:
            await self._close()
            raise InputError(f"cannot publish to {self.url}: {str(error) or 'no answer'}") from error
        self._client.on_disconnect = lambda *_: _log.warning("lost %s; waiting for it", self.url)
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                await self.drain()
        finally:
            await self._close()

    async def subscribed(self) -> None:
        """A publisher cannot see the broker's subscribers."""

    async def send(self, readings: Readings) -> None:
        instant, stamp = None, ""
        columns = readings.meter.tolist(), readings.time.tolist(), readings.value.tolist()
        for meter, time, value in zip(*columns, strict=True):
            if self._sent - self._acknowledged >= _WINDOW:
                await self._until_outstanding(_WINDOW // 2)
            if time != instant:
                instant, stamp = time, to_datetime(time).isoformat()
            number = repr(value) if math.isfinite(value) else "null"
            self._sent += 1
            self._client.publish(self._topics[meter], f'{{"value":{number},"timestamp":"{stamp}"}}', qos=1)

    async def drain(self) -> None:
        await self._until_outstanding(0)

    async def _until_outstanding(self, most: int) -> None:
        while self._sent - self._acknowledged > most:  # noqa: ASYNC110 - paho's thread counts
            await asyncio.sleep(_POLL_SECONDS)

    async def _close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        await asyncio.to_thread(self._client.loop_stop)

    def _on_connect(self, _client: Client, _data: object, _flags: object, reason: object, *_: object) -> None:
        self._answer = str(reason)

    def _on_publish(self, *_: object) -> None:
        self._acknowledged += 1
