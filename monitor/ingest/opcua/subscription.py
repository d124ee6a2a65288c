"""One subscription, followed by its sequence numbers through any number of connections."""

import asyncio
import contextlib
import time
from typing import NoReturn, Self

from asyncua import ua
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors._base import UaStatusCodeError

from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MILLISECOND
from monitor.ingest.opcua.binary import Message, Publication, read_publication
from monitor.ingest.opcua.changes import Changes
from monitor.ingest.opcua.items import Items
from monitor.ingest.opcua.nodes import Nodes
from monitor.ingest.opcua.session import SESSION_SECONDS, Session
from monitor.ingest.source import Reason

KEEPALIVE_SECONDS = 2
_LARGEST_MESSAGE = 10_000  # values; decoding one holds up the event loop
_LARGEST_BATCH = 200_000
_NUMBERS = 2**32 - 1  # sequence numbers run from 1 to this, and then from 1 again


class Subscription:
    def __init__(
        self, session: Session, nodes: Nodes, granted: ua.CreateSubscriptionResult, sampling: float
    ) -> None:
        self.sound = False  # worth taking up again after a lost connection
        self._session, self._nodes, self._id = session, nodes, granted.SubscriptionId
        self._items = Items(session, self._id, nodes, sampling)
        keepalive = granted.RevisedPublishingInterval * granted.RevisedMaxKeepAliveCount / 1000
        self._patience = 3 * max(keepalive, KEEPALIVE_SECONDS)
        self._gap = min(granted.RevisedPublishingInterval, sampling) / 2000  # seconds
        self._answered = False  # on this connection
        self._next: int | None = None
        self._acks: list[ua.SubscriptionAcknowledgement] = []
        self._changes: list[Changes] = []  # taken, and not yet delivered
        self._missing: set[int] = set()  # and meters whose values are yet to be withdrawn

    @classmethod
    async def create(cls, session: Session, nodes: Nodes, settings: Settings) -> Self:
        # Played-back data can change at any speed; a plant need only be sampled twice a row.
        sampling = 0.0 if settings.clock is Clock.DATA else min(settings.step / MILLISECOND / 2, 1000.0)
        publishing = max(sampling, 50.0)
        request = ua.CreateSubscriptionRequest()
        request.Parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=publishing,
            RequestedMaxKeepAliveCount=round(KEEPALIVE_SECONDS * 1000 / publishing),
            RequestedLifetimeCount=round(SESSION_SECONDS * 1000 / publishing),
            MaxNotificationsPerPublish=_LARGEST_MESSAGE,
            PublishingEnabled=True,
        )
        response = await session.request(request, ua.CreateSubscriptionResponse)
        return cls(session, nodes, response.Parameters, sampling)

    async def delete(self) -> None:
        with contextlib.suppress(UaStatusCodeError):  # it may be gone already
            await self._session.client.uaclient.delete_subscriptions([self._id])

    async def follow(self) -> NoReturn:
        """While the inbox is full we ask for no more, and the server's own queues take up the slack."""
        feed, self._answered, finished = self._nodes.feed, False, 0.0
        try:
            while True:
                if self._items.due:
                    self.sound = False  # cut short, it would leave items that we know nothing of
                    await self._items.create_missing()
                    self.sound, self._missing = True, self._items.missing
                result = await self._publish()
                self.sound = self._answered = True
                await self._receive(result.message)
                feed.connected()
                # Notifications come by item, not by time, so part of a publication would close rows early.
                if not result.more or sum(map(len, self._changes)) >= _LARGEST_BATCH:
                    self._deliver()
                    await feed.room()
                if not result.more:
                    # Some busy servers answer at once with the little they have, and a round trip costs
                    # as much as hundreds of values. One that keeps to its interval never waits here.
                    await asyncio.sleep(finished + self._gap - time.monotonic())
                    finished = time.monotonic()
        finally:
            self._deliver()  # they count as had, so they would not come a second time

    def _deliver(self) -> None:
        self._nodes.withdraw(self._missing)
        self._missing = set()
        if self._changes:
            changes, self._changes = Changes.join(self._changes), []
            self._nodes.take(changes)

    async def _publish(self) -> Publication:
        request = ua.PublishRequest()
        request.Parameters.SubscriptionAcknowledgements = self._acks
        try:
            result = read_publication(await self._session.send(request, self._patience))
        except TimeoutError:
            self.sound = self._answered  # once may be the link; again, and it is the subscription
            raise ConnectionError(f"the server sent no keep-alive for {self._patience:.0f} s") from None
        except UaStatusCodeError as error:
            self.sound = self._answered and error.code != StatusCodes.BadNoSubscription
            raise
        self._acks = []
        return result if result.subscription == self._id else await self._publish()

    async def _receive(self, message: Message) -> None:
        """A keep-alive bears the number of the next message, so it too shows what was lost on the way."""
        number = message.number or 1
        self._next = self._next or number
        if (number - self._next) % _NUMBERS > _NUMBERS // 2:
            self._check_status(message)
            return  # we have had it
        while self._next != number:
            self._take(await self._republish(self._next))
        if not message.empty:
            self._take(message)

    async def _republish(self, number: int) -> Message:
        request = ua.RepublishRequest()
        request.Parameters = ua.RepublishParameters(self._id, number)
        with contextlib.suppress(UaStatusCodeError):
            message = Message.of(
                (await self._session.request(request, ua.RepublishResponse)).NotificationMessage
            )
            if message.number == number and not message.empty:
                return message
        # A change may have been in it, and only a new subscription gives every current value.
        self.sound = False
        self._nodes.feed.reject(Reason.OVERFLOW, "the subscription", f"message {number} never came")
        raise ConnectionError("a notification was lost")

    def _take(self, message: Message) -> None:
        self._check_status(message)
        self._changes += message.changes
        self._acks.append(ua.SubscriptionAcknowledgement(self._id, message.number))
        self._next = message.number % _NUMBERS + 1

    def _check_status(self, message: Message) -> None:
        if message.ended is not None:
            self.sound = False
            raise ConnectionError(f"the subscription ended: {message.ended.name}")
