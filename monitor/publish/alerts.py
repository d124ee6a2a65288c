"""Events to MQTT subscribers, in order, through broker outages and restarts."""

import asyncio
import contextlib
import json
import logging
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable

from monitor.broker import certificate_expiries, new_client
from monitor.config.connections import MqttAlerts
from monitor.domain.findings import Event
from monitor.publish.fields import event_fields
from monitor.store.ledger import Ledger

log = logging.getLogger(__name__)

_FAREWELL_SECONDS = 3


class Alerts:
    """paho is handed one message at a time, since its own queue has no bound.

    It sends that message again after each reconnection, until the broker acknowledges it.
    All state changes on the event loop; paho's thread only posts to it.
    """

    def __init__(
        self,
        broker: MqttAlerts,
        identity: str,
        ledger: Ledger,
        commit: Callable[[], Awaitable[object]],
    ) -> None:
        self.up = False
        self.sent = 0
        self.certificates: dict[str, int] = {}  # when each expires, by role
        self._broker, self._ledger, self._outbox, self._commit = broker, ledger, ledger.outbox, commit
        self._released = self._outbox.next  # alerts from this number on may not be stored yet
        self._sending = 0  # the number of the alert in flight
        self._settling: asyncio.Task[None] | None = None
        self._active: tuple[Event, ...] | None = None
        self._retained: dict[str, str] = {}  # what is still to be published, by subtopic
        self._in_flight: str | None = None  # its subtopic
        self._idle = asyncio.Event()
        self._client = new_client(broker, identity)
        self._client.will_set(f"{broker.topic}/status", "offline", qos=1, retain=True)
        self._client.reconnect_delay_set(1, 15)
        if ledger.position:  # before any analysis, an empty list would claim that all is well
            self.release()

    @property
    def backlog(self) -> int:
        return len(self._outbox)

    @property
    def dropped(self) -> int:
        return self._outbox.dropped

    def release(self) -> None:
        """Send what the ledger holds, now that it is stored."""
        self._released, active = self._outbox.next, tuple(self._ledger.open.values())
        if active != self._active:
            self._active = active
            self._retain_active()
        self._send_next()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        post, client = asyncio.get_running_loop().call_soon_threadsafe, self._client
        client.on_connect = lambda _c, _d, _f, code, _p: (
            post(self._lost, f"it refused the connection: {code}")
            if code.is_failure
            else post(self._connected)
        )  # type: ignore[assignment]
        client.on_connect_fail = lambda *_: post(self._lost, str(sys.exception()))  # type: ignore[assignment]
        client.on_disconnect = lambda *_: post(self._lost, "")  # type: ignore[assignment]
        client.on_publish = lambda *_: post(self._acknowledged)  # type: ignore[assignment]
        client.loop_start()
        try:
            yield
        finally:
            await self._say_farewell()

    async def _say_farewell(self) -> None:
        self._retained["status"] = "offline"
        self._idle.clear()
        self._send_next()
        if self.up:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), _FAREWELL_SECONDS)
        if self.backlog:
            log.warning("%d alerts were not delivered, and wait for the next start", self.backlog)
        self.up = False
        client = self._client
        client.on_connect = client.on_connect_fail = client.on_disconnect = client.on_publish = None
        if self._idle.is_set():
            client.disconnect()
        elif isinstance(link := client.socket(), socket.socket):
            # DISCONNECT would cancel the last will, and paho would wait for its acknowledgement.
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
        await asyncio.to_thread(client.loop_stop)
        if self._settling:
            await self._settling

    def _connected(self) -> None:
        log.info("the alerts' broker is up")
        self.up = True
        with contextlib.suppress(OSError, ValueError):
            self.certificates = certificate_expiries(self._broker, self._client)
        # A broker that has restarted may have lost both.
        self._retained.setdefault("status", "online")
        self._retain_active()
        self._send_next()

    def _lost(self, why: str) -> None:
        if why or self.up:
            log.warning("the alerts' broker is down: %s; retrying", why or "the connection was lost")
        self.up = False

    def _acknowledged(self) -> None:
        if self._in_flight == "events":
            self.sent += 1
            self._outbox.remove(self._sending)
            self._settling = asyncio.create_task(self._settle())
        else:
            self._in_flight = None
            self._send_next()

    async def _settle(self) -> None:
        """With each delivery stored before the next begins, a crash can repeat only the alert in flight."""
        await self._commit()
        self._in_flight = None
        self._send_next()

    def _retain_active(self) -> None:
        if self._active is not None:
            self._retained["active"] = json.dumps([event_fields(event) for event in self._active])

    def _send_next(self) -> None:
        if not self.up or self._in_flight:
            return
        if self._outbox and self._outbox.first()[0] < self._released:
            self._sending, event = self._outbox.first()
            self._in_flight, payload = "events", json.dumps(event_fields(event))
        elif self._retained:
            self._in_flight = min(self._retained)  # `active` before `status`
            payload = self._retained.pop(self._in_flight)
        else:
            self._idle.set()
            return
        topic = f"{self._broker.topic}/{self._in_flight}"
        self._client.publish(topic, payload, qos=1, retain=self._in_flight != "events")
