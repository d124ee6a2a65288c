"""The listener's connections. Each takes a file descriptor, which the sources, alerts and store need too."""

import asyncio
import contextlib
import socket
import ssl
import time
from typing import NoReturn

from aiohttp import web
from aiohttp.typedefs import Handler

MOST = 256  # the usual limit on descriptors is 1,024
IDLE_SECONDS = 75.0  # since a connection's last request began; a scrape a minute keeps its own
_PAUSE_SECONDS = 1.0


class Connections:
    """Past the limit the idlest goes, so that idle clients can never keep a scrape out."""

    def __init__(self) -> None:
        self._open: dict[int, tuple[socket.socket, float]] = {}  # by descriptor, the idlest first

    @web.middleware
    async def note(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if (link := request.get_extra_info("socket")) and (held := self._open.get(link.fileno())):
            self._touch(held[0])
        return await handler(request)

    async def accept(
        self, listener: socket.socket, server: web.Server, tls: ssl.SSLContext | None
    ) -> NoReturn:
        """We accept them ourselves, since aiohttp hears of one only after its TLS handshake."""
        loop = asyncio.get_running_loop()

        async def serve(link: socket.socket) -> None:
            with contextlib.suppress(OSError):  # the handshake failed
                await loop.connect_accepted_socket(server, link, ssl=tls)

        listener.setblocking(False)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_sweeping())
            while True:
                try:
                    link, _ = await loop.sock_accept(listener)
                except OSError:
                    await asyncio.sleep(_PAUSE_SECONDS)
                    continue
                self._touch(link)
                if len(self._open) > MOST:
                    self._close(next(iter(self._open)))
                tasks.create_task(serve(link))
                await asyncio.sleep(0)  # or in a rush, none would get the turn that it needs to close

    async def _keep_sweeping(self) -> NoReturn:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 10)
            for number, (link, used) in list(self._open.items()):
                if link.fileno() < 0 or time.monotonic() - used > IDLE_SECONDS:
                    self._close(number)

    def _touch(self, link: socket.socket) -> None:
        self._open.pop(link.fileno(), None)
        self._open[link.fileno()] = link, time.monotonic()

    def _close(self, number: int) -> None:
        """Whatever is reading or writing it then finds it ended, and releases it."""
        with contextlib.suppress(OSError):
            self._open.pop(number)[0].shutdown(socket.SHUT_RDWR)
