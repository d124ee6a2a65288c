"""One session and its subscription.

asyncua's own reconnection stays off: it can report a connection while its items are gone.
"""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from asyncua import ua
from asyncua.client.client import Client

from monitor.domain.settings import Clock, Settings
from monitor.domain.times import MILLISECOND
from monitor.ingest.opcua.items import Items
from monitor.ingest.source import Feed, Reason, Sample, describe

REQUEST_SECONDS = 10
KEEPALIVE_SECONDS = 2
SESSION_SECONDS = 60  # a server allows few sessions, so one that we could not close must lapse soon
_CLOSE_SECONDS = 2
_LARGEST_BATCH = 200_000


@dataclass(frozen=True)
class OpcUaSource:
    url: str
    nodes: Mapping[int, str]  # node id by meter position
    settings: Settings
    _stamps: dict[int, int] = field(default_factory=dict)  # the last from each meter, across sessions

    async def stream(self, feed: Feed) -> NoReturn:
        client = Client(self.url, timeout=REQUEST_SECONDS, watchdog_intervall=REQUEST_SECONDS)
        client.name = client.description = "mainswatch"
        client.session_timeout = SESSION_SECONDS * 1000
        try:
            await client.connect()
            await self._subscribe(client, feed)
        except Exception as error:
            feed.lost(describe(error))  # now, since closing a dead link takes time
            raise
        finally:
            with contextlib.suppress(Exception):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await client.disconnect()
            client.disconnect_socket()

    async def _subscribe(self, client: Client, feed: Feed) -> NoReturn:
        # Played-back data can change at any speed; a plant need only be sampled twice a row.
        played = self.settings.clock is Clock.DATA
        sampling = 0.0 if played else min(self.settings.step / MILLISECOND / 2, 1000.0)
        publishing = max(sampling, 50.0)
        # While this is full, asyncua asks for no more, and the server's own queues take up the slack.
        results: asyncio.Queue[ua.PublishResult] = asyncio.Queue(1)
        wanted = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=publishing,
            RequestedMaxKeepAliveCount=round(KEEPALIVE_SECONDS * 1000 / publishing),
            RequestedLifetimeCount=round(SESSION_SECONDS * 1000 / publishing),
            PublishingEnabled=True,
        )
        granted = await client.uaclient.create_subscription(wanted, results.put)
        keepalive = granted.RevisedPublishingInterval * granted.RevisedMaxKeepAliveCount / 1000
        items = Items(client, granted.SubscriptionId, self.nodes, self._stamps, sampling, feed)
        await items.create_missing()
        feed.connected()
        await feed.deliver(items.withdraw_missing())
        await _receive(results, items, feed, patience=3 * max(keepalive, KEEPALIVE_SECONDS))


async def _receive(
    results: asyncio.Queue[ua.PublishResult], items: Items, feed: Feed, patience: float
) -> NoReturn:
    sequence = 0
    samples: list[Sample] = []
    while True:
        try:
            async with asyncio.timeout(patience):
                result = await results.get()
        except TimeoutError:
            raise ConnectionError(f"the server sent no keep-alive for {patience:.0f} s") from None
        message = result.NotificationMessage
        for notification in message.NotificationData or ():
            if isinstance(notification, ua.DataChangeNotification):
                samples += items.decode(notification)
            elif isinstance(notification, ua.StatusChangeNotification):
                cause = notification.Status.name
                lost = cause == "BadShutdown"  # asyncua's word for any lost connection
                raise ConnectionError(
                    "the connection was lost" if lost else f"the subscription ended: {cause}"
                )
        if message.NotificationData:
            if sequence and message.SequenceNumber != sequence + 1:
                # A change may have been in it, and only a new subscription gives every current value.
                feed.reject(Reason.OVERFLOW, "the subscription", f"message {sequence + 1} never came")
                raise ConnectionError("a notification was lost")
            sequence = message.SequenceNumber
        # Notifications come by item, not by time, so part of a publication would close rows too early.
        if not result.MoreNotifications or len(samples) >= _LARGEST_BATCH:
            await feed.deliver(samples)
            samples = []
            await items.create_missing()
