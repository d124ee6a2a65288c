"""One subscription, followed by its sequence numbers through any number of connections."""

import contextlib
from typing import Self

from asyncua import ua
from asyncua.ua.uaerrors._base import UaStatusCodeError

from monitor.ingest.opcua.binary import Message
from monitor.ingest.opcua.changes import Changes
from monitor.ingest.opcua.session import SESSION_SECONDS, Session

KEEPALIVE_SECONDS = 2
_LARGEST_MESSAGE = 10_000  # values; decoding one holds up the event loop
_NUMBERS = 2**32 - 1  # sequence numbers run from 1 to this, and then from 1 again


class EndedError(ConnectionError):
    """The subscription cannot be followed any further."""


class LostError(EndedError):
    """A change may have been in a lost message, and only a new subscription gives every current value."""


class Subscription:
    def __init__(self, session: Session, granted: ua.CreateSubscriptionResult) -> None:
        self.id: int = granted.SubscriptionId
        self.interval = granted.RevisedPublishingInterval / 1000
        self.patience = 3 * max(self.interval * granted.RevisedMaxKeepAliveCount, KEEPALIVE_SECONDS)
        self.silence = 0.0  # seconds for which we have been asking, and heard nothing from it
        self.acks: list[ua.SubscriptionAcknowledgement] = []
        self.changes: list[Changes] = []  # taken, and not yet delivered
        self.cut = False  # a connection has been lost, and perhaps messages with it
        self._session = session
        self._next = 1
        self._begun = False

    @classmethod
    async def create(cls, session: Session, sampling: float) -> Self:
        """Publishing outpaces sampling, in milliseconds, so that even a queue of one value keeps up."""
        publishing = min(max(sampling / 2, 50.0), 1000.0)
        request = ua.CreateSubscriptionRequest()
        request.Parameters = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=publishing,
            RequestedMaxKeepAliveCount=round(KEEPALIVE_SECONDS * 1000 / publishing),
            RequestedLifetimeCount=round(SESSION_SECONDS * 1000 / publishing),
            MaxNotificationsPerPublish=_LARGEST_MESSAGE,
            PublishingEnabled=True,
        )
        return cls(session, (await session.request(request, ua.CreateSubscriptionResponse)).Parameters)

    async def receive(self, message: Message) -> None:
        """A keep-alive bears the number of the next message, so it too shows what was lost on the way."""
        number, begun, self._begun, self.silence = message.number or 1, self._begun, True, 0.0
        if (number - self._next) % _NUMBERS > _NUMBERS // 2 and begun:
            _check_status(message)
            return  # we have had it
        try:
            while self._next != number:
                self._take(await self._republish(self._next))
        except LostError:
            if begun or self.cut:
                raise
            self._next = number  # nothing can have been lost, so this server counts from elsewhere
        if not message.empty:
            self._take(message)

    async def _republish(self, number: int) -> Message:
        request = ua.RepublishRequest()
        request.Parameters = ua.RepublishParameters(self.id, number)
        with contextlib.suppress(UaStatusCodeError):
            message = Message.of(
                (await self._session.request(request, ua.RepublishResponse)).NotificationMessage
            )
            if message.number == number and not message.empty:
                return message
        raise LostError(f"notification {number} was lost")

    def _take(self, message: Message) -> None:
        _check_status(message)
        self.changes += message.changes
        self.acks.append(ua.SubscriptionAcknowledgement(self.id, message.number))
        self._next = message.number % _NUMBERS + 1


def _check_status(message: Message) -> None:
    if message.ended is not None:
        raise EndedError(f"the subscription ended: {message.ended.name}")
