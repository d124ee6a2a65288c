"""The monitored items of one subscription."""

import time

from asyncua import ua
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.status_codes import StatusCodes

from monitor.ingest.opcua import nodes
from monitor.ingest.opcua.session import Session

QUEUE_SIZE = 10_000  # of each item; the usual 1 keeps only the last change of each publication
_FILTER_REFUSED = {
    StatusCodes.BadFilterNotAllowed,
    StatusCodes.BadMonitoredItemFilterInvalid,
    StatusCodes.BadMonitoredItemFilterUnsupported,
}


class Items:
    """An item's client handle is its meter's position plus one, since some servers take 0 for none."""

    def __init__(self, session: Session, subscription: int, wanted: nodes.Nodes, sampling: float) -> None:
        self._session, self._subscription = session, subscription
        self._nodes, self._sampling = wanted, sampling
        self._created: dict[int, int] = {}  # the server's item id, by meter
        self._unfiltered: set[int] = set()
        self._next_try = 0.0

    @property
    def missing(self) -> set[int]:
        return self._nodes.addresses.keys() - self._created.keys()

    @property
    def due(self) -> bool:
        lacking = len(self._created) < len(self._nodes.addresses) or bool(self._nodes.vanished)
        return lacking and time.monotonic() >= self._next_try

    async def create_missing(self) -> None:
        session, vanished = self._session, self._nodes.vanished
        gone = [self._created.pop(meter) for meter in vanished & self._created.keys()]
        vanished.clear()
        await session.in_chunks(gone, self._delete)
        waiting = await self._nodes.resolve(session.client, self.missing)
        while waiting:
            asked, waiting = waiting, []
            for meter, result in zip(asked, await session.in_chunks(asked, self._create), strict=True):
                if result.StatusCode.is_good():
                    self._created[meter] = result.MonitoredItemId
                    self._nodes.accept(meter)
                elif result.StatusCode.value in _FILTER_REFUSED and meter not in self._unfiltered:
                    self._unfiltered.add(meter)
                    waiting.append(meter)
                else:
                    self._nodes.refuse(meter, result.StatusCode.name)
        self._next_try = time.monotonic() + nodes.RETRY_SECONDS

    async def _delete(self, items: list[int]) -> list[ua.StatusCode]:
        doomed = ua.DeleteMonitoredItemsParameters(self._subscription, items)
        return await self._session.client.uaclient.delete_monitored_items(doomed)

    async def _create(self, meters: list[int]) -> list[ua.MonitoredItemCreateResult]:
        requests = [self._request(meter) for meter in meters]
        return await self._session.client.uaclient.create_monitored_items(
            ua.CreateMonitoredItemsParameters(self._subscription, ua.TimestampsToReturn.Both, requests)
        )

    def _request(self, meter: int) -> ua.MonitoredItemCreateRequest:
        wanted = ua.MonitoringParameters(meter + 1, self._sampling, QueueSize=QUEUE_SIZE, DiscardOldest=True)
        if meter not in self._unfiltered:
            # An equal value with a new stamp is a new sample, and the only evidence of a frozen meter.
            wanted.Filter = ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp)
        return ua.MonitoredItemCreateRequest(
            ua.ReadValueId(self._nodes.ids[meter], AttributeIds.Value), ua.MonitoringMode.Reporting, wanted
        )
