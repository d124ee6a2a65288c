"""One connection's socket, on the event loop.

paho opens it and writes the packets that need encoding. It has no thread here, so an exception cannot
leave a dead reader looking connected.
"""

import asyncio
import contextlib
import socket
import ssl
import time
from typing import Any, TypeVar

from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from monitor.broker.client import new_client
from monitor.broker.packets import PINGREQ
from monitor.config.connections import MqttBroker

BLOCK_BYTES = 256 * 1024  # read before other work gets a turn
_NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_Link = TypeVar("_Link", bound=MqttBroker)


class VersionError(ConnectionError):
    """The broker refused us in a way that may mean that it speaks another version."""


class RefusedError(ConnectionError):
    """The broker understood us, and said no."""


class Wire:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.five = client.protocol == MQTTProtocolVersion.MQTTv5
        self.answer: ReasonCode | None = None  # to our CONNECT
        self.resumed = False  # the broker had kept our session
        self._loop = asyncio.get_running_loop()
        self._socket: socket.socket | None = None
        self._incoming, self._outgoing = memoryview(bytearray(BLOCK_BYTES)), bytearray()
        self._pinger: asyncio.TimerHandle | None = None
        self._woken = asyncio.Event()
        self._terms: object = None

    async def open(self) -> None:
        client = self.client
        client.on_connect = self._on_connect
        await asyncio.to_thread(client.reconnect)
        deadline = time.monotonic() + client.keepalive
        while self.answer is None and isinstance(link := client.socket(), socket.socket):
            if time.monotonic() > deadline:
                raise ConnectionError("the broker did not answer")
            self._socket = link
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self.readable(1)
            client.loop_write()
            client.loop_read()  # one packet and no more, so whatever follows is left for `read`
        if self.answer is None:
            raise VersionError("the broker hung up at once: check whether it needs TLS or a certificate")
        if self.answer.is_failure:
            kind = VersionError if self.answer == "Unsupported protocol version" else RefusedError
            raise kind(f"the broker refused the connection: {self.answer}")
        self._ping()

    def _on_connect(self, _: Client, _data: Any, flags: ConnectFlags, code: ReasonCode, terms: Any) -> None:
        self.answer, self.resumed, self._terms = code, flags.session_present, terms

    def granted(self, term: str, otherwise: int) -> int:
        """One of the properties with which an MQTT 5 broker accepted us."""
        return int(getattr(self._terms, term, otherwise))

    def check_silence(self, heard: float) -> None:
        if time.monotonic() - heard > 1.5 * self.client.keepalive:
            raise ConnectionError("the broker stopped answering")

    def close(self, politely: bool = True) -> None:
        if self._pinger:
            self._pinger.cancel()
        self._socket = None
        link = self.client.socket()
        if politely and not self._outgoing:
            self.client.disconnect()
        if link:
            link.close()

    def read(self) -> bytes:
        """What has come, which may be nothing."""
        assert self._socket is not None
        size = 0
        with contextlib.suppress(*_NOT_NOW):
            while size < BLOCK_BYTES:
                if not (more := self._socket.recv_into(self._incoming[size:])):
                    if size:
                        break
                    raise ConnectionError("the broker hung up")
                size += more
        return bytes(self._incoming[:size])

    async def readable(self, seconds: float) -> None:
        assert self._socket is not None
        if self.client.socket() is None:
            raise ConnectionError("the broker hung up")
        woken, number = self._woken, self._socket.fileno()
        woken.clear()
        timer = self._loop.call_later(seconds, woken.set)
        self._loop.add_reader(number, woken.set)
        try:
            await woken.wait()
        finally:
            self._loop.remove_reader(number)
            timer.cancel()

    def wake(self) -> None:
        """End a wait in `readable`."""
        self._woken.set()

    @property
    def flushed(self) -> bool:
        """Whether paho may write, without cutting into a packet of ours."""
        return not self._outgoing

    def send(self, packets: bytes = b"") -> None:
        """What the socket will not take now goes with the next call. `read` finds a dead link."""
        if self._socket is None:
            return
        self._outgoing += packets
        if self.client.want_write():
            self.client.loop_write()
        with contextlib.suppress(OSError):
            while self._outgoing and not self.client.want_write():
                del self._outgoing[: self._socket.send(self._outgoing)]

    def _ping(self) -> None:
        """On a timer, so that the broker keeps the link while a full inbox stops us from reading."""
        self.send(PINGREQ)
        self._pinger = self._loop.call_later(max(self.client.keepalive, 1) / 2, self._ping)


async def with_version(link: _Link, identity: str) -> _Link:
    """With `auto` made 5, if the broker speaks that.

    It is asked under another id, which leaves our session alone, and with no properties to misread.
    """
    if link.version != "auto":
        return link
    five = link.model_copy(update={"version": "5"})
    trial = new_client(five.model_copy(update={"client_id": None}), f"{identity} trial")
    with contextlib.closing(Wire(trial)) as wire:
        try:
            await wire.open()
        except VersionError:
            return link
        except RefusedError:
            pass  # the real connection will say why, if it is refused too
    return five
