"""Events to MQTT subscribers, in order, through broker outages and restarts."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from math import inf
from typing import NoReturn

from monitor.broker import certificate_expiries
from monitor.broker.packets import ANSWER, reason
from monitor.broker.publisher import TOO_LARGE, Publisher
from monitor.broker.wire import with_version
from monitor.config.connections import MqttAlerts
from monitor.domain.findings import Event
from monitor.publish.fields import event_fields
from monitor.publish.shortening import Fields, fitted
from monitor.store.ledger import Ledger

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 15.0
_FAREWELL_SECONDS = 3
_SMALL_BYTES = 2000  # a message of this size is not suspected of being too large


class Alerts:
    """An alert leaves the outbox only when the broker has accepted it."""

    def __init__(
        self,
        broker: MqttAlerts,
        identity: str,
        ledger: Ledger,
        commit: Callable[[], Awaitable[object]],
    ) -> None:
        self.sent = 0
        self.certificates: dict[str, int] = {}  # when each expires, by role
        self._broker, self._identity = broker, identity
        self._ledger, self._outbox, self._commit = ledger, ledger.outbox, commit
        self._released = self._outbox.next  # alerts from this number on may not be stored yet
        self._active: tuple[Event, ...] | None = None
        self._status = "online"
        self._unsent: set[str] = set()  # of the retained subtopics
        self._refused: dict[str, tuple[str, float]] = {}  # why, and when to try again, by subtopic
        self._most: int | None = None  # bytes, where trial has shown a limit that the broker did not state
        self._failed_under = 0  # links in a row that failed with a large message on its way
        self._publisher: Publisher | None = None
        self._down = "not connected yet"
        self._idle = asyncio.Event()
        if ledger.position:  # before any analysis, an empty list would claim that all is well
            self.release()

    @property
    def problem(self) -> str:
        """Why subscribers may not be hearing from us; empty if they are."""
        return self._down or next((why for why, _ in self._refused.values()), "")

    @property
    def up(self) -> bool:
        return not self.problem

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
            self._unsent.add("active")
        self._wake()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        sending = asyncio.create_task(self._keep_sending())
        try:
            yield
        finally:
            self._status = "offline"
            self._unsent.add("status")
            self._wake()
            if self._publisher:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._idle.wait(), _FAREWELL_SECONDS)
            if self.backlog:
                log.warning("%d alerts were not delivered, and wait for the next start", self.backlog)
            sending.cancel()
            await asyncio.wait([sending])
            self._down = "stopped"

    def _wake(self) -> None:
        self._idle.clear()
        if self._publisher:
            self._publisher.wire.wake()

    async def _keep_sending(self) -> NoReturn:
        delay = FIRST_RETRY_SECONDS
        while True:
            began = time.monotonic()
            try:
                await self._send_until_lost()
            except Exception as error:
                if (why := str(error) or type(error).__name__) != self._down:
                    log.warning("the alerts' broker is down: %s; retrying", why)
                self._down = why
            if not self._failed_under:  # it may come back with other limits
                self._most = None
            if time.monotonic() - began > LAST_RETRY_SECONDS or self._failed_under:
                delay = FIRST_RETRY_SECONDS
            await asyncio.sleep(delay)
            delay = min(2 * delay, LAST_RETRY_SECONDS)

    async def _send_until_lost(self) -> NoReturn:
        link, will = (
            await with_version(self._broker, self._identity),
            (f"{self._broker.topic}/status", "offline"),
        )
        self._publisher = publisher = await Publisher.connect(link, self._identity, will)
        try:
            self._connected(publisher)
            while True:
                if subtopic := self._next():
                    await self._send(publisher, subtopic)
                else:
                    self._idle.set()
                    await publisher.listen()
        finally:
            self._publisher = None
            # Saying goodbye cancels the last will, which must speak unless we have said `offline` ourselves.
            publisher.wire.close(politely=self._status == "offline" and "status" not in self._unsent)

    def _connected(self, publisher: Publisher) -> None:
        log.info("the alerts' broker is up")
        if not publisher.retains:
            log.warning(
                "the alerts' broker cannot retain, so new subscribers get neither `active` nor `status`"
            )
        self._down = ""
        with contextlib.suppress(OSError, ValueError):
            self.certificates = certificate_expiries(self._broker, publisher.wire.client)
        # A broker that has restarted may have lost both.
        self._unsent |= {"status"} if self._active is None else {"status", "active"}

    def _next(self) -> str | None:
        """A subtopic that the broker refuses holds up no other."""
        due = ["events"] if self._outbox and self._outbox.first()[0] < self._released else []
        due += sorted(self._unsent)  # `active` before `status`
        return next(
            (each for each in due if self._refused.get(each, ("", -inf))[1] <= time.monotonic()), None
        )

    async def _send(self, publisher: Publisher, subtopic: str) -> None:
        if subtopic == "events":
            number, event = self._outbox.first()
            if await self._publish(publisher, subtopic, event_fields(event) | {"news": event.news}):
                self.sent += 1
                self._outbox.remove(number)
                # With each delivery stored before the next begins, a crash can repeat only one alert.
                await asyncio.shield(self._commit())
            return
        state = self._status, self._active
        message = self._status if subtopic == "status" else list(map(event_fields, self._active or ()))
        if await self._publish(publisher, subtopic, message) and state == (self._status, self._active):
            self._unsent.discard(subtopic)

    async def _publish(
        self, publisher: Publisher, subtopic: str, message: str | Fields | list[Fields]
    ) -> bool:
        topic = f"{self._broker.topic}/{subtopic}"
        most = self._most or publisher.room(topic)
        payload = message.encode() if isinstance(message, str) else fitted(message, most)
        try:
            code = await publisher.publish(topic, payload, retain=subtopic != "events")
        except OSError:
            # Under MQTT 3.1.1 a broker can only hang up on a message that is too large. Once may be chance.
            self._failed_under = self._failed_under + 1 if len(payload) > _SMALL_BYTES else 0
            if self._failed_under > 1:
                self._most = len(payload) // 2
            raise
        self._failed_under = 0
        if code == TOO_LARGE and len(payload) <= most:
            self._most = max(len(payload) // 2, 1)
        elif code >= 0x80:
            why = f"the broker refuses {topic}: {reason(ANSWER, code)}"
            if subtopic not in self._refused:
                log.error("alerts are not getting out, as %s; retrying", why)
            self._refused[subtopic] = why, time.monotonic() + LAST_RETRY_SECONDS
        elif self._refused.pop(subtopic, None):
            log.info("the alerts' broker now accepts %s", topic)
        return code < 0x80
