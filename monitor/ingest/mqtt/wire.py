"""One connection's socket, on the event loop.

paho opens it and writes the packets that need encoding. It has no thread here, so an exception cannot
leave a dead reader looking connected.
"""

import asyncio
import contextlib
import socket
import ssl
import time
from typing import Any

from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.reasoncodes import ReasonCode

from monitor.ingest.mqtt.packets import PINGREQ

BLOCK_BYTES = 256 * 1024  # read before other work gets a turn
_NOT_NOW = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class VersionError(ConnectionError):
    """The broker refused us in a way that may mean that it speaks another version."""


class RefusedError(ConnectionError):
    """The broker understood us, and said no."""


class Wire:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.resumed = False  # the broker had kept our session
        self._loop = asyncio.get_running_loop()
        self._socket: socket.socket | None = None
        self._incoming, self._outgoing = memoryview(bytearray(BLOCK_BYTES)), bytearray()
        self._pinger: asyncio.TimerHandle | None = None
        self._answer: ReasonCode | None = None

    async def open(self) -> None:
        client = self.client
        client.on_connect = self._on_connect
        await asyncio.to_thread(client.reconnect)
        deadline = time.monotonic() + client.keepalive
        while self._answer is None and isinstance(link := client.socket(), socket.socket):
            if time.monotonic() > deadline:
                raise ConnectionError("the broker did not answer")
            self._socket = link
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self.readable(1)
            client.loop_write()
            client.loop_read()  # one packet and no more, so whatever follows is left for `read`
        if self._answer is None:
            raise VersionError("the broker hung up at once: check whether it needs TLS or a certificate")
        if self._answer.is_failure:
            kind = VersionError if self._answer == "Unsupported protocol version" else RefusedError
            raise kind(f"the broker refused the connection: {self._answer}")
        self._ping()

    def _on_connect(self, _: Client, _data: Any, flags: ConnectFlags, code: ReasonCode, _props: Any) -> None:
        self._answer, self.resumed = code, flags.session_present

    def close(self) -> None:
        if self._pinger:
            self._pinger.cancel()
        self._socket = None
        link = self.client.socket()
        if not self._outgoing:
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
        woken, number = asyncio.Event(), self._socket.fileno()
        timer = self._loop.call_later(seconds, woken.set)
        self._loop.add_reader(number, woken.set)
        try:
            await woken.wait()
        finally:
            self._loop.remove_reader(number)
            timer.cancel()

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
