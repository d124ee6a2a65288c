"""A source's monitored items, in as many subscriptions as its server makes them need."""

import time
from collections import deque
from functools import partial

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors._base import UaStatusCodeError

from monitor.ingest.opcua import nodes
from monitor.ingest.opcua.session import CHUNK, Session
from monitor.ingest.opcua.subscription import Subscription
from monitor.ingest.source import Limit

QUEUE_SIZE = 10_000  # of each item; the usual 1 keeps only the last change of each publication
_FULL = StatusCodes.BadTooManyMonitoredItems
_FILTER_REFUSED = {
    StatusCodes.BadFilterNotAllowed,
    StatusCodes.BadMonitoredItemFilterInvalid,
    StatusCodes.BadMonitoredItemFilterUnsupported,
}


class Items:
    """An item's client handle is its meter's position plus one, since some servers take 0 for none."""

    def __init__(self, session: Session, wanted: nodes.Nodes, sampling: float) -> None:
        self.subscriptions: dict[int, Subscription] = {}  # by id
        self.unqueued: set[int] = set()  # meters of which the server keeps only the last value
        self._session, self._nodes, self._sampling = session, wanted, sampling
        self._created: dict[int, tuple[int, int]] = {}  # the subscription's id and the item's, by meter
        self._full: set[int] = set()  # subscriptions
        self._unfiltered: set[int] = set()
        self._next_try = 0.0

    @property
    def missing(self) -> set[int]:
        return self._nodes.addresses.keys() - self._created.keys()

    @property
    def due(self) -> bool:
        lacking = len(self._created) < len(self._nodes.addresses) or bool(self._nodes.vanished)
        return not self.subscriptions or (lacking and time.monotonic() >= self._next_try)

    async def create_missing(self) -> None:
        if not self.subscriptions:
            await self._subscribe()
        await self._delete_vanished()
        waiting = deque(await self._nodes.resolve(self._session.client, self.missing))
        while waiting and (subscription := await self._with_room()) is not None:
            asked = [waiting.popleft() for _ in range(min(len(waiting), CHUNK))]
            results = await self._session.in_chunks(asked, partial(self._create, subscription))
            for meter, result in zip(asked, results, strict=True):
                if self._ask_again(subscription, meter, result):
                    waiting.append(meter)
        for meter in waiting:
            self._nodes.refuse(meter, "BadTooManyMonitoredItems")
        # An empty subscription that is full shows a limit on the whole server, which others may yet free.
        self._full &= self._in_use()
        meaning = (
            f"the server keeps only the last value of {len(self.unqueued):,} nodes, so quick changes are lost"
        )
        self._nodes.feed.limit(Limit.QUEUE, bool(self.unqueued), meaning)
        self._next_try = time.monotonic() + nodes.RETRY_SECONDS

    def _ask_again(self, subscription: int, meter: int, result: ua.MonitoredItemCreateResult) -> bool:
        if result.StatusCode.is_good():
            self._created[meter] = subscription, result.MonitoredItemId
            self._nodes.accept(meter)
            if result.RevisedQueueSize <= 1:
                self.unqueued.add(meter)
        elif result.StatusCode.value == _FULL:
            self._full.add(subscription)
            return True
        elif result.StatusCode.value in _FILTER_REFUSED and meter not in self._unfiltered:
            self._unfiltered.add(meter)
            return True
        else:
            self._nodes.refuse(meter, result.StatusCode.name)
        return False

    def _in_use(self) -> set[int]:
        return {subscription for subscription, _ in self._created.values()}

    async def _with_room(self) -> int | None:
        if roomy := self.subscriptions.keys() - self._full:
            return min(roomy)
        if self._full - self._in_use():
            return None
        try:
            return await self._subscribe()
        except UaStatusCodeError:  # it allows no more
            self._full.clear()  # so that they are tried again
            return None

    async def _subscribe(self) -> int:
        subscription = await Subscription.create(self._session, self._sampling)
        self.subscriptions[subscription.id] = subscription
        return subscription.id

    async def _delete_vanished(self) -> None:
        gone = [self._created.pop(meter) for meter in self._nodes.vanished & self._created.keys()]
        self._nodes.vanished.clear()
        for subscription in {subscription for subscription, _ in gone}:
            own = [item for owner, item in gone if owner == subscription]
            await self._session.in_chunks(own, partial(self._delete, subscription))
            self._full.discard(subscription)

    async def _delete(self, subscription: int, items: list[int]) -> list[ua.StatusCode]:
        doomed = ua.DeleteMonitoredItemsParameters(subscription, items)
        return await self._session.client.uaclient.delete_monitored_items(doomed)

    async def _create(self, subscription: int, meters: list[int]) -> list[ua.MonitoredItemCreateResult]:
        requests = [self._request(meter) for meter in meters]
        try:
            return await self._session.client.uaclient.create_monitored_items(
                ua.CreateMonitoredItemsParameters(subscription, ua.TimestampsToReturn.Both, requests)
            )
        except UaStatusCodeError as error:
            if error.code != _FULL:
                raise
        # Some servers refuse a whole call that would not fit.
        if len(meters) > 1:
            first = await self._create(subscription, meters[: len(meters) // 2])
            if first[-1].StatusCode.value != _FULL:
                return first + await self._create(subscription, meters[len(first) :])
            return first + first[-1:] * (len(meters) - len(first))
        return [ua.MonitoredItemCreateResult(ua.StatusCode(ua.UInt32(_FULL)))]

    def _request(self, meter: int) -> ua.MonitoredItemCreateRequest:
        wanted = ua.MonitoringParameters(meter + 1, self._sampling, QueueSize=QUEUE_SIZE, DiscardOldest=True)
        if meter not in self._unfiltered:
            # An equal value with a new stamp is a new sample, and the only evidence of a frozen meter.
            wanted.Filter = ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp)
        return ua.MonitoredItemCreateRequest(
            ua.ReadValueId(self._nodes.ids[meter], AttributeIds.Value), ua.MonitoringMode.Reporting, wanted
        )
