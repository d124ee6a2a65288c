"""The HTTP listener: metrics, health, events, the state, actions and the status page."""

import asyncio
import contextlib
import errno
import ipaddress
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from monitor.config.schema import Http
from monitor.domain.errors import InputError
from monitor.publish.access import Gate
from monitor.publish.actions import Act, Actions
from monitor.publish.charts.numbers import as_json
from monitor.publish.connections import Connections
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.districts import paths as districts
from monitor.publish.fields import event_fields
from monitor.publish.history import api as history
from monitor.publish.metrics import CONTENT_TYPE, render_metrics
from monitor.publish.page import routes
from monitor.publish.places import feature_collection, isolations_in
from monitor.publish.state import state_fields


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        cause = "the port is in use. Stop the program that has it, or" if taken else f"{error}. Please"
        raise InputError(f"cannot listen on {host}:{port}: {cause} listen on another address") from None


def url_of(listener: socket.socket, tls: bool = False) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"


def public_url(http: Http, listener: socket.socket) -> str:
    """Where someone on another machine would look for the page, unless it listens for this one alone."""
    host, port = listener.getsockname()[:2]
    if http.url or not ipaddress.ip_address(host).is_unspecified:
        return http.url or url_of(listener, http.tls is not None)
    return f"{'https' if http.tls else 'http'}://{(*http.hosts, socket.gethostname())[0]}:{port}/"


@contextlib.asynccontextmanager
async def serving(
    listener: socket.socket, status: DaemonStatus, gate: Gate | None = None, act: Act | None = None
) -> AsyncIterator[None]:
    """Only a socket that its own permissions guard may be given `act` with no gate."""
    pages, connections = _Pages(status), Connections()
    app = web.Application(middlewares=[connections.note, *([gate.guard] if gate else [])])
    app.add_routes(Actions(status, act).routes())
    app.add_routes(routes(status))
    app.router.add_get("/metrics", pages.metrics)
    app.router.add_get("/healthz", pages.health)
    app.router.add_get("/readyz", pages.readiness)
    app.router.add_get("/api/events", pages.events)
    app.router.add_get("/api/events.geojson", pages.places)
    app.router.add_get("/api/state", pages.state)
    app.add_routes(history.routes(status))
    app.add_routes(districts.routes(status))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    assert runner.server is not None
    accepting = asyncio.create_task(connections.accept(listener, runner.server, gate.tls if gate else None))
    try:
        yield
    finally:
        accepting.cancel()
        await asyncio.wait([accepting])
        listener.close()
        await runner.cleanup()


class _Pages:
    def __init__(self, status: DaemonStatus) -> None:
        self._status = status

    async def metrics(self, _: web.Request) -> web.Response:
        body = render_metrics(self._status)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    async def health(self, _: web.Request) -> web.Response:
        return self._verdict(not self._status.problem)

    async def readiness(self, _: web.Request) -> web.Response:
        return self._verdict(self._status.current)

    async def events(self, _: web.Request) -> web.Response:
        events = [event_fields(event) | self._status.place_of(event) for event in self._status.events()]
        return web.json_response(events, status=503 if self._status.problem else 200)

    async def places(self, _: web.Request) -> web.Response:
        status, snapshot = self._status, self._status.snapshot
        if snapshot is None or not status.current:
            return web.json_response({"problem": status.problem or "starting"}, status=503)
        if not (snapshot.network and snapshot.network.layout.nodes):
            return web.json_response({"problem": "there is no EPANET model to place events on"}, status=404)
        given = snapshot.events, snapshot.network.layout, status.recent.meters, isolations_in(snapshot)
        body = await asyncio.to_thread(lambda: as_json(feature_collection(*given)))
        return web.Response(body=body, content_type="application/geo+json")

    async def state(self, _: web.Request) -> web.Response:
        snapshot = self._status.snapshot
        if snapshot is None or not self._status.current:
            return web.json_response({"problem": self._status.problem or "starting"}, status=503)
        return web.json_response(body=await asyncio.to_thread(lambda: as_json(state_fields(snapshot))))

    def _verdict(self, good: bool) -> web.Response:
        state = self._status.problem or ("ok" if self._status.current else "starting")
        return web.Response(text=f"{state}\n", status=200 if good else 503)
