"""A source's nodes: which the server has, and what their values mean. This outlives every session."""

import logging
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from math import inf, isfinite, isnan, nan
from typing import Any

from asyncua import ua
from asyncua.client.client import Client
from asyncua.ua.status_codes import StatusCodes, get_name_and_doc
from asyncua.ua.uaerrors._base import UaError

from monitor.domain.times import to_instant
from monitor.ingest.inbox import now
from monitor.ingest.source import Feed, Reason, Sample

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0  # for nodes that the server refuses
_NOT_GOOD = 0xC000_0000
_OVERFLOW = 0x480
NO_STAMP = to_instant(datetime(1601, 1, 2, tzinfo=UTC))  # a null time decodes as the first day of 1601
_MOST_GAPS = 200_000

# A meter, a status code, a value, the source's stamp and, for want of that, the server's.
Change = tuple[int, int, Any, int | None, int | None]


@dataclass(slots=True)
class Gap:
    """The time between two of a meter's readings, in which it may have had others."""

    meter: int
    after: int
    before: int


class Nodes:
    def __init__(self, addresses: Mapping[int, str], feed: Feed, journalled: int | None) -> None:
        self.addresses, self.feed = addresses, feed
        self.ids: dict[int, ua.NodeId] = {}
        self.gaps: deque[Gap] = deque(maxlen=_MOST_GAPS)
        self.vanished: set[int] = set()  # nodes that left the server while we watched them
        self._journalled = journalled
        # The engine may hold a value from before a restart. We know neither it nor its own stamp.
        self._last: dict[int, Sample] = (
            {} if journalled is None else {m: (m, journalled, inf) for m in addresses}
        )
        self._interrupted = {} if journalled is None else dict.fromkeys(addresses, journalled)

    def interrupted(self) -> None:
        """Changes since each meter's last reading may have been missed."""
        self._interrupted = {meter: last[1] for meter, last in self._last.items()} | self._interrupted

    async def resolve(self, client: Client, meters: Iterable[int]) -> list[int]:
        """Those that have a node id. A namespace's index can move, so `nsu=` is looked up each time."""
        namespaces, found = await client.get_namespace_array(), []
        for meter in sorted(meters):
            try:
                self.ids[meter] = node_id(self.addresses[meter], namespaces)
                found.append(meter)
            except (UaError, ValueError) as error:
                self.ids.pop(meter, None)
                self.refuse(meter, str(error))
        return found

    def refuse(self, meter: int, why: str) -> None:
        address = self.addresses[meter]
        if self.feed.refused.get(address) != why:
            self.feed.refused[address] = why
            self.feed.reject(Reason.BAD_NODE, address, why)

    def accept(self, meter: int) -> None:
        if self.feed.refused.pop(self.addresses[meter], None):
            log.info("source %s: node %r is back", self.feed.name, self.addresses[meter])

    def withdraw(self, meters: Iterable[int]) -> list[Sample]:
        """Cancel what an earlier session said of nodes that this one lacks, or it would be held as current.

        Each keeps its old stamp, so that the node's value stands again if it returns unchanged.
        """
        standing = [last for meter in meters if (last := self._last.get(meter)) and not isnan(last[2])]
        samples = [(meter, stamp, nan) for meter, stamp, _ in standing]
        self._last.update((sample[0], sample) for sample in samples)
        return samples

    def decode(self, changes: Iterable[Change]) -> list[Sample]:
        """Live values as samples, less any that only repeat the last."""
        samples = []
        for meter, code, value, stamp, served in changes:
            if meter not in self.addresses:
                continue
            last = self._last.get(meter)
            if code & _OVERFLOW == _OVERFLOW:
                self.feed.reject(Reason.OVERFLOW, self.addresses[meter], "the server dropped earlier values")
                if last:
                    self._interrupted.setdefault(meter, last[1])
            if code or type(value) is not float or not isfinite(value):
                value = self._number(meter, code, value)
            if value is nan:
                # It must cancel the last value, whatever its stamp. The server's clock is no guide here:
                # it could outdate a good value that follows with an old stamp.
                stamp = max(filter(None, (stamp, last and last[1])), default=None)
            elif stamp is None and (stamp := served) is None:
                stamp = now()
                self.feed.unstamped += 1
            if stamp is None:
                continue
            if last and last[2] is nan and stamp < last[1] == self._journalled:
                stamp = last[1]  # or our guess at when it had no value would outdate this one
            if meter in self._interrupted and (after := self._interrupted.pop(meter)) < stamp:
                self.gaps.append(Gap(meter, after, stamp))
            if (sample := (meter, stamp, value)) != last:  # within a tuple, our one NaN equals itself
                self._last[meter] = sample
                samples.append(sample)
        return samples

    def number(self, meter: int, data: ua.DataValue) -> float:
        return self._number(*change_of(meter, data)[:3])

    def _number(self, meter: int, code: int, value: Any) -> float:
        if code == StatusCodes.BadNodeIdUnknown:
            self.vanished.add(meter)
            self.refuse(meter, "BadNodeIdUnknown")
            return nan
        if code & _NOT_GOOD:
            self.feed.reject(
                Reason.BAD_QUALITY, self.addresses[meter], get_name_and_doc(code & 0xFFFF_0000)[0]
            )
            return nan
        try:
            number = nan if value is None else float(value)
        except (TypeError, ValueError):
            self.feed.reject(Reason.MALFORMED, self.addresses[meter], repr(value))
            return nan
        if not isfinite(number):
            self.feed.reject(Reason.NOT_A_NUMBER, self.addresses[meter], value)
            return nan
        return number


def change_of(meter: int, data: ua.DataValue) -> Change:
    code, stamp = data.StatusCode.value if data.StatusCode else 0, instant(data.SourceTimestamp)
    served = instant(data.ServerTimestamp) if stamp is None else None
    return meter, code, data.Value.Value if data.Value else None, stamp, served


def instant(stamp: datetime | None) -> int | None:
    return time if stamp is not None and (time := to_instant(stamp)) > NO_STAMP else None


def node_id(address: str, namespaces: list[str]) -> ua.NodeId:
    if address.startswith("nsu="):
        uri, _, rest = address.removeprefix("nsu=").partition(";")
        if uri not in namespaces:
            raise ValueError("the server has no such namespace")
        address = f"ns={namespaces.index(uri)};{rest}"
    prefix, marker, name = address.partition("s=") if address.startswith("s=") else address.partition(";s=")
    if marker:  # asyncua would split the name at any semicolon within it
        return ua.NodeId(ua.String(name), ua.Int16(int(prefix.removeprefix("ns=") or 0)))
    return ua.NodeId.from_string(address)


def address_of(node: ua.NodeId, namespaces: list[str]) -> str:
    """By its namespace's name where that can be written, since the index can move."""
    index, name = node.NamespaceIndex, node.Identifier
    uri = namespaces[index] if index < len(namespaces) else None
    space = f"nsu={uri}" if uri and ";" not in uri and namespaces.index(uri) == index else f"ns={index}"
    if isinstance(name, bytes):
        return f"{space};b={b64encode(name).decode()}"
    return f"{space};{'i' if isinstance(name, int) else 's' if isinstance(name, str) else 'g'}={name}"
