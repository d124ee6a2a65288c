"""Asks a session for its subscriptions' notifications, and delivers them."""

import asyncio
import contextlib
import time
from typing import NoReturn

from asyncua import ua
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors._base import UaStatusCodeError

from monitor.ingest.opcua.binary import Publication, read_publication
from monitor.ingest.opcua.changes import Changes
from monitor.ingest.opcua.items import Items
from monitor.ingest.opcua.nodes import Nodes
from monitor.ingest.opcua.session import Session
from monitor.ingest.opcua.subscription import EndedError, LostError
from monitor.ingest.source import Reason

_LARGEST_BATCH = 200_000
LEAST_PAUSE_SECONDS = 1.0  # that is taken to overflow a queue of one value


class Subscriber:
    def __init__(self, session: Session, nodes: Nodes, sampling: float) -> None:
        self.sound = False  # worth taking up again after a lost connection
        self._session, self._nodes, self._sampling = session, nodes, sampling / 1000
        self._items = Items(session, nodes, sampling)
        self._subscriptions = self._items.subscriptions
        self._answered = False  # on this connection
        self._heard: float | None = None  # when the last answer came
        self._missing: set[int] = set()  # meters whose values are yet to be withdrawn

    async def delete(self) -> None:
        with contextlib.suppress(UaStatusCodeError):  # they may be gone already
            await self._session.client.uaclient.delete_subscriptions(list(self._subscriptions))

    async def follow(self) -> NoReturn:
        """While the inbox is full we ask for no more, and the server's own queues take up the slack."""
        feed, self._answered, finished = self._nodes.feed, False, 0.0
        try:
            while True:
                if self._items.due:
                    self.sound = False  # cut short, it would leave items that we know nothing of
                    await self._items.create_missing()
                    self.sound, self._missing = True, self._items.missing
                self._check_pause()
                result = await self._publish()
                self.sound = self._answered = True
                subscription = self._subscriptions[result.subscription]
                await subscription.receive(result.message)
                self._check_silence()
                feed.connected()
                # Notifications come by item, not by time, so part of a publication would close rows early.
                if not result.more or sum(map(len, subscription.changes)) >= _LARGEST_BATCH:
                    self._deliver()
                    await feed.room()
                if not result.more:
                    # Some busy servers answer at once with the little they have, and a round trip costs
                    # as much as hundreds of values. One that keeps to its interval never waits here.
                    gap = min(subscription.interval, self._sampling) / 2 / len(self._subscriptions)
                    await asyncio.sleep(finished + gap - time.monotonic())
                    finished = time.monotonic()
        except EndedError as error:
            self.sound = False
            if isinstance(error, LostError):
                feed.reject(Reason.OVERFLOW, "the subscription", error)
            raise
        finally:
            for subscription in self._subscriptions.values():
                subscription.cut = True
            self._deliver()  # they count as had, so they would not come a second time

    def _deliver(self) -> None:
        self._nodes.withdraw(self._missing)
        self._missing = set()
        for subscription in self._subscriptions.values():
            if subscription.changes:
                changes, subscription.changes = Changes.join(subscription.changes), []
                self._nodes.take(changes)

    def _check_pause(self) -> None:
        """A queue of one value is overwritten with no sign, so any pause in our asking may have lost some."""
        pause = 0 if self._heard is None else time.monotonic() - self._heard
        if self._items.unqueued and pause > max(self._sampling, LEAST_PAUSE_SECONDS):
            self._nodes.interrupted(self._items.unqueued)
            problem = f"the server keeps only their last values, and we had none for {pause:.0f} s"
            self._nodes.feed.reject(Reason.OVERFLOW, f"{len(self._items.unqueued):,} nodes", problem)

    def _check_silence(self) -> None:
        """One subscription's keep-alives say nothing of another."""
        if any(each.silence > each.patience for each in self._subscriptions.values()):
            raise EndedError("a subscription has stopped sending keep-alives")

    async def _publish(self) -> Publication:
        subscriptions, request, began = self._subscriptions.values(), ua.PublishRequest(), time.monotonic()
        request.Parameters.SubscriptionAcknowledgements = [ack for each in subscriptions for ack in each.acks]
        patience = max(each.patience for each in subscriptions)
        try:
            result = read_publication(await self._session.send(request, patience))
        except TimeoutError:
            self.sound = self._answered  # once may be the link; again, and it is the subscription
            raise ConnectionError(f"the server sent no keep-alive for {patience:.0f} s") from None
        except UaStatusCodeError as error:
            self.sound = self._answered and error.code != StatusCodes.BadNoSubscription
            raise
        self._heard = time.monotonic()
        for each in subscriptions:
            # A slow answer is the link's doing, and keeps the others waiting their turn.
            each.acks, each.silence = (
                [],
                each.silence + min(self._heard - began, each.patience / 3) / len(subscriptions),
            )
        return result if result.subscription in self._subscriptions else await self._publish()
