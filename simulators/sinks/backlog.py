"""What an asyncua server has yet to deliver. That is private to it, so only this file looks inside."""

import asyncio
import logging
from collections.abc import Iterator

from asyncua.server.internal_subscription import InternalSubscription
from asyncua.server.monitored_item_service import MonitoredItemData
from asyncua.server.server import Server

_POLL_SECONDS = 0.005
_log = logging.getLogger(__name__)


class Backlog:
    def __init__(self, server: Server, namespace: int, patience: float) -> None:
        self._inner, self._namespace, self._patience = server.iserver, namespace, patience
        self._stalled: set[InternalSubscription] = set()

    def watched(self) -> int:
        """How many of our nodes have a subscriber."""
        return len(
            {
                item.read_value_id.NodeId
                for subscription in self._subscriptions()
                for item in self._items(subscription)
                if item.read_value_id
            }
        )

    def room(self) -> int:
        """How many values can be written to each node before some subscriber's queue overflows."""
        return min(
            (
                item.queue_size
                - len(subscription._triggered_datachanges.get(item.monitored_item_id or 0, ()))
                for subscription in self._subscriptions()
                for item in self._items(subscription)
            ),
            default=self._inner.max_monitored_item_queue_size,
        )

    async def cleared(self, *, acknowledged: bool = False) -> None:
        """Wait until every subscriber has taken its values. One that stalls is left behind until it does."""

        def behind() -> list[InternalSubscription]:
            return [
                subscription
                for subscription in self._subscriptions()
                if subscription._triggered_datachanges
                or (acknowledged and subscription._not_acknowledged_results)
                if next(self._items(subscription), None)
            ]

        try:
            async with asyncio.timeout(self._patience):
                while behind():  # noqa: ASYNC110 - asyncua has no event for it
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            self._stalled.update(behind())
            _log.warning("an OPC UA client has taken nothing for %g s, and may lose values", self._patience)

    def _subscriptions(self) -> list[InternalSubscription]:
        self._stalled -= {stalled for stalled in self._stalled if not stalled._triggered_datachanges}
        subscriptions = self._inner.subscription_service.subscriptions.values()
        return [subscription for subscription in subscriptions if subscription not in self._stalled]

    def _items(self, subscription: InternalSubscription) -> Iterator[MonitoredItemData]:
        for item in subscription.monitored_item_srv._monitored_items.values():
            if item.read_value_id and item.read_value_id.NodeId.NamespaceIndex == self._namespace:
                yield item
