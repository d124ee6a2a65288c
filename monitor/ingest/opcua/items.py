"""The monitored items of one subscription, and the readings that they give."""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from math import isfinite, isnan, nan

from asyncua import ua
from asyncua.client.client import Client
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.status_codes import StatusCodes, get_name_and_doc
from asyncua.ua.uaerrors._base import UaError, UaStatusCodeError

from monitor.domain.times import to_instant
from monitor.ingest.inbox import now
from monitor.ingest.source import Feed, Reason, Sample

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0
QUEUE_SIZE = 10_000  # of each item; the usual 1 keeps only the last change of each publication
_CHUNK = 500
_NOT_GOOD = 0xC000_0000
_OVERFLOW = 0x480
_NO_STAMP = datetime(1601, 1, 2, tzinfo=UTC)  # a null time decodes as the first day of 1601
_FILTER_REFUSED = {
    StatusCodes.BadFilterNotAllowed,
    StatusCodes.BadMonitoredItemFilterInvalid,
    StatusCodes.BadMonitoredItemFilterUnsupported,
}


class Items:
    """An item's client handle is its meter's position plus one, since some servers take 0 for none."""

    def __init__(
        self,
        client: Client,
        subscription: int,
        nodes: Mapping[int, str],
        stamps: dict[int, int],
        sampling: float,
        feed: Feed,
    ) -> None:
        self._client, self._subscription, self._nodes = client, subscription, nodes
        self._stamps, self._sampling, self._feed = stamps, sampling, feed
        self._created: dict[int, int] = {}  # the server's item id, by meter
        self._gone: list[int] = []  # items whose node has left the server
        self._unfiltered: set[int] = set()
        self._chunk = _CHUNK
        self._next_try = 0.0

    async def create_missing(self) -> None:
        """Create the items that the server does not have, unless that was tried a moment ago."""
        if len(self._created) == len(self._nodes) or time.monotonic() < self._next_try:
            return
        while self._gone:
            doomed, self._gone = self._gone[: self._chunk], self._gone[self._chunk :]
            await self._client.uaclient.delete_monitored_items(
                ua.DeleteMonitoredItemsParameters(self._subscription, doomed)
            )
        namespaces = await self._client.get_namespace_array()
        waiting = []
        for meter in sorted(self._nodes.keys() - self._created.keys()):
            try:
                waiting.append((meter, _node_id(self._nodes[meter], namespaces)))
            except (UaError, ValueError) as error:
                self._refuse(meter, str(error))
        while waiting:
            chunk, waiting = waiting[: self._chunk], waiting[self._chunk :]
            waiting += await self._create(chunk)
        self._next_try = time.monotonic() + RETRY_SECONDS

    def withdraw_missing(self) -> list[Sample]:
        """Cancel what an earlier session said of nodes that this one lacks, or it would be held as current.

        Each keeps its old stamp, so that the node's value stands again if it returns unchanged.
        """
        gone = self._stamps.keys() - self._created.keys()
        return [(meter, self._stamps.pop(meter), nan) for meter in gone]

    async def _create(self, chunk: list[tuple[int, ua.NodeId]]) -> list[tuple[int, ua.NodeId]]:
        """Returns those to ask for again at once, in another way."""
        requests = [self._request(meter, node) for meter, node in chunk]
        try:
            results = await self._client.uaclient.create_monitored_items(
                ua.CreateMonitoredItemsParameters(self._subscription, ua.TimestampsToReturn.Both, requests)
            )
        except UaStatusCodeError as error:
            if error.code != StatusCodes.BadTooManyOperations or len(chunk) == 1:
                raise
            self._chunk = len(chunk) // 2
            return chunk
        again = []
        for (meter, node), result in zip(chunk, results, strict=True):
            if result.StatusCode.is_good():
                self._created[meter] = result.MonitoredItemId
                if self._feed.refused.pop(self._nodes[meter], None):
                    log.info("source %s: node %r is back", self._feed.name, self._nodes[meter])
            elif result.StatusCode.value in _FILTER_REFUSED and meter not in self._unfiltered:
                self._unfiltered.add(meter)
                again.append((meter, node))
            else:
                self._refuse(meter, result.StatusCode.name)
        return again

    def _request(self, meter: int, node: ua.NodeId) -> ua.MonitoredItemCreateRequest:
        wanted = ua.MonitoringParameters(meter + 1, self._sampling, QueueSize=QUEUE_SIZE, DiscardOldest=True)
        if meter not in self._unfiltered:
            # An equal value with a new stamp is a new sample, and the only evidence of a frozen meter.
            wanted.Filter = ua.DataChangeFilter(Trigger=ua.DataChangeTrigger.StatusValueTimestamp)
        return ua.MonitoredItemCreateRequest(
            ua.ReadValueId(node, AttributeIds.Value), ua.MonitoringMode.Reporting, wanted
        )

    def _refuse(self, meter: int, why: str) -> None:
        address = self._nodes[meter]
        if self._feed.refused.get(address) != why:
            self._feed.refused[address] = why
            self._feed.reject(Reason.BAD_NODE, address, why)

    def decode(self, notification: ua.DataChangeNotification) -> list[Sample]:
        samples = []
        for item in notification.MonitoredItems or ():
            meter = item.ClientHandle - 1
            if meter not in self._nodes:
                continue
            value, stamp = self._value(meter, item.Value), _instant(item.Value.SourceTimestamp)
            if isnan(value):
                # It must cancel the last value, whatever its stamp. The server's clock is no guide here:
                # it could outdate a good value that follows with an old stamp.
                stamp = max(filter(None, (stamp, self._stamps.get(meter))), default=None)
            elif stamp is None:
                stamp = _instant(item.Value.ServerTimestamp) or now()
            if stamp is not None:
                self._stamps[meter] = stamp
                samples.append((meter, stamp, value))
        return samples

    def _value(self, meter: int, data: ua.DataValue) -> float:
        code = data.StatusCode.value if data.StatusCode else 0
        if code & _OVERFLOW == _OVERFLOW:
            self._feed.reject(Reason.OVERFLOW, self._nodes[meter], "the server dropped earlier values")
        if code == StatusCodes.BadNodeIdUnknown:
            if meter in self._created:
                self._gone.append(self._created.pop(meter))
            self._refuse(meter, "BadNodeIdUnknown")
            return nan
        if code & _NOT_GOOD:
            self._feed.reject(Reason.BAD_QUALITY, self._nodes[meter], get_name_and_doc(code & 0xFFFF_0000)[0])
            return nan
        value = data.Value.Value if data.Value else None
        try:
            number = nan if value is None else float(value)
        except (TypeError, ValueError):
            self._feed.reject(Reason.MALFORMED, self._nodes[meter], repr(value))
            return nan
        if not isfinite(number):
            self._feed.reject(Reason.NOT_A_NUMBER, self._nodes[meter], value)
            return nan
        return number


def _instant(stamp: datetime | None) -> int | None:
    return to_instant(stamp) if stamp is not None and stamp > _NO_STAMP else None


def _node_id(address: str, namespaces: list[str]) -> ua.NodeId:
    """A namespace's index can move when the server restarts, so `nsu=` is looked up each time."""
    if address.startswith("nsu="):
        uri, _, rest = address.removeprefix("nsu=").partition(";")
        if uri not in namespaces:
            raise ValueError("the server has no such namespace")
        address = f"ns={namespaces.index(uri)};{rest}"
    return ua.NodeId.from_string(address)
