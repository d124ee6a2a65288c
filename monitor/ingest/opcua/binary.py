"""The busy requests and responses, as bytes. This is our one use of asyncua's internals for speed.

asyncua builds five objects for each value. Here booleans and numbers are copied straight into columns;
any other value, and any other kind of notification, is still asyncua's to decode.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import accumulate
from struct import Struct
from typing import Any, NamedTuple, Self

import numpy as np
from asyncua import ua
from asyncua.common.utils import Buffer, NotEnoughData
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.ua_binary import (
    Primitives,
    extensionobject_from_binary,
    from_binary,
    nodeid_from_binary,
    struct_from_binary,
    struct_to_binary,
)
from asyncua.ua.uaerrors._base import UaError
from numpy.typing import NDArray

from monitor.domain.arrays import Ints
from monitor.domain.times import to_instant
from monitor.ingest.opcua.changes import NO_STAMP, Changes

# By built-in type, from Boolean to Double.
_NUMBERS = dict(enumerate(["?", "i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8"], start=1))
_VALUE, _STATUS, _SOURCE, _SERVER = 1, 2, 4, 8  # in a DataValue's mask
_AFTER_VALUE = {_STATUS: 4, _SOURCE: 8, 16: 2, _SERVER: 8, 32: 2}  # bytes; 16 and 32 are picoseconds
_HANDLE = 4  # bytes, before each value of a notification
# A node id in four bytes, then "a binary body follows".
_DATA_CHANGE, _HISTORY_DATA = b"\x01\x00\x2b\x03\x01", b"\x01\x00\x92\x02\x01"
_FIRST_TICK = to_instant(datetime(1601, 1, 1, tzinfo=UTC))
_LAST_STAMP = to_instant(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
_ABOUT, _ENVELOPE = Struct("<?I8x"), Struct("<5si")
_count = Primitives.Int32.unpack


class _Layout(NamedTuple):
    size: int
    number: str
    offsets: dict[int, int]  # of what follows the value, by its bit in the mask


def _layout(mask: int, number: str) -> _Layout:
    present = {bit: size for bit, size in _AFTER_VALUE.items() if mask & bit}
    *offsets, size = accumulate(present.values(), initial=2 + np.dtype(number).itemsize)
    return _Layout(size, number, dict(zip(present, offsets, strict=True)))


# By a DataValue's first two bytes, which are its mask and its type.
_LAYOUTS = {
    mask | kind << 8: _layout(mask, number)
    for mask in range(_VALUE, 64, 2)
    for kind, number in _NUMBERS.items()
}
_SIZES = {key: layout.size for key, layout in _LAYOUTS.items()}


@dataclass(slots=True)
class Message:
    number: int
    empty: bool  # a keep-alive
    changes: list[Changes] = field(default_factory=list)
    ended: ua.StatusCode | None = None  # why the server has ended the subscription

    @classmethod
    def of(cls, decoded: ua.NotificationMessage) -> Self:
        message = cls(decoded.SequenceNumber, not decoded.NotificationData)
        for notification in decoded.NotificationData or ():
            message.add(notification)
        return message

    def add(self, notification: object) -> None:
        if isinstance(notification, ua.DataChangeNotification):
            items = notification.MonitoredItems or ()
            self.changes.append(Changes.of((item.ClientHandle - 1, item.Value) for item in items))
        elif isinstance(notification, ua.StatusChangeNotification):
            self.ended = notification.Status


@dataclass(frozen=True, slots=True)
class Publication:
    subscription: int
    more: bool  # the server had more than fitted
    message: Message


def read_publication(response: Buffer) -> Publication:
    _check_header(response)
    subscription = Primitives.UInt32.unpack(response)
    response.skip(4 * max(_count(response), 0))  # the numbers that can be asked for again
    more, number = _ABOUT.unpack(response.read(_ABOUT.size))
    count = _count(response)
    message = Message(number, count < 1)
    for _ in range(count):
        if (body := _open(response, _DATA_CHANGE)) is None:
            message.add(extensionobject_from_binary(response))
        else:
            message.changes.append(_read_values(body, _HANDLE))
    return Publication(subscription, more, message)


def read_results(response: Buffer) -> Changes:
    """Of a Read. Their meters are for the caller to fill in."""
    _check_header(response)
    return _read_values(response.read(len(response)), 0)


def read_history(response: Buffer) -> tuple[Changes, bytes | None]:
    """Of a HistoryRead of one node, with its continuation point. The meter is for the caller to fill in."""
    _check_header(response)
    if _count(response) != 1:
        raise UaError("the server did not answer for the node")
    ua.StatusCode(Primitives.UInt32.unpack(response)).check()
    rest = Primitives.ByteString.unpack(response)
    if (body := _open(response, _HISTORY_DATA)) is not None:
        return _read_values(body, 0), rest
    values = getattr(extensionobject_from_binary(response), "DataValues", None) or ()
    return Changes.of((0, data) for data in values), rest


class _Array(ua.ByteString):
    """An array is its count and then its items, which is how asyncua writes a ByteString of that length."""

    items: int

    def __len__(self) -> int:
        return self.items


@dataclass
class _ReadRequest:
    TypeId: ua.NodeId
    RequestHeader: ua.RequestHeader
    MaxAge: ua.Double
    TimestampsToReturn: ua.TimestampsToReturn
    NodesToRead: ua.ByteString


def packed_reads(nodes: Iterable[ua.NodeId]) -> list[bytes]:
    """Each node's part of a request for its value, to be written once and sent many times."""
    return [struct_to_binary(ua.ReadValueId(node, AttributeIds.Value)) for node in nodes]


def read_request(reads: Sequence[bytes], max_age: float) -> object:
    usual, nodes = ua.ReadRequest(), _Array(b"".join(reads))
    nodes.items = len(reads)
    return _ReadRequest(
        usual.TypeId, usual.RequestHeader, ua.Double(max_age), ua.TimestampsToReturn.Both, nodes
    )


def _check_header(response: Buffer) -> None:
    nodeid_from_binary(response)
    header: Any = struct_from_binary(ua.ResponseHeader, response)
    header.ServiceResult.check()


def _open(response: Buffer, envelope: bytes) -> bytes | None:
    """An extension object's body. None, with nothing consumed, unless it comes in this envelope."""
    if len(response) < _ENVELOPE.size:
        return None
    found, length = _ENVELOPE.unpack(response.copy().read(_ENVELOPE.size))
    if found != envelope or length < 4:
        return None
    response.skip(_ENVELOPE.size)
    return response.read(length)


def _read_values(body: bytes, lead: int) -> Changes:
    """The array that a body begins with. Each of its DataValues follows `lead` bytes."""
    starts, others = _walk(body, lead)
    changes = Changes.blank(len(starts))
    if lead:
        changes.meter[:] = _gather(body, "<u4", starts - lead)
        changes.whole[0] -= 1
    for at, data in others.items():
        changes.set(at, data)
    places = np.delete(np.arange(len(starts)), list(others)) if others else np.arange(len(starts))
    keys = _gather(body, "<u2", starts[places])
    if len(keys) and (keys == keys[0]).all():
        _copy(body, _LAYOUTS[keys[0]], starts[places], changes, places if others else slice(None))
    else:
        for key in set(keys.tolist()):
            alike = places[keys == key]
            _copy(body, _LAYOUTS[key], starts[alike], changes, alike)
    stamps = changes.whole[2:]
    np.minimum(np.maximum(stamps, NO_STAMP, out=stamps), _LAST_STAMP, out=stamps)
    return changes


def _walk(body: bytes, lead: int) -> tuple[Ints, dict[int, ua.DataValue]]:
    """Where each value starts, and by position those that asyncua had to decode."""
    count, at = _count(Buffer(body)), 4 + lead
    if size := _SIZES.get(int.from_bytes(body[at : at + 2], "little")):
        end = 4 + count * (step := lead + size)
        masks, kinds = body[at:end:step], body[at + 1 : end : step]
        if end <= len(body) and masks.count(body[at]) == kinds.count(body[at + 1]) == count:
            return np.arange(at, end, step), {}
    starts, others, size_of = [], {}, _SIZES.get
    body += b"\0"  # a DataValue can be one byte
    try:
        for place in range(count):
            starts.append(at)
            if (size := size_of(body[at] | body[at + 1] << 8)) is None:
                rest = Buffer(body, at, len(body) - 1 - at)
                others[place], size = from_binary(ua.DataValue, rest), rest.cur_pos - at
            at += size + lead
    except IndexError:
        at = len(body) + lead
    if at - lead >= len(body):
        raise NotEnoughData("a list of values is cut short")
    return np.fromiter(starts, np.int64, len(starts)), others


def _copy(body: bytes, layout: _Layout, starts: Ints, changes: Changes, places: Ints | slice) -> None:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        changes.value[places] = _gather(body, layout.number, starts, 2)
    if _STATUS in layout.offsets:
        changes.code[places] = _gather(body, "<u4", starts, layout.offsets[_STATUS])
    for bit, stamps in ((_SOURCE, changes.source), (_SERVER, changes.served)):
        if bit in layout.offsets:
            stamps[places] = _gather(body, "<i8", starts, layout.offsets[bit]) // 10 + _FIRST_TICK


def _gather(body: bytes, kind: str, starts: Ints, offset: int = 0) -> NDArray[Any]:
    """The number at each of these bytes, however it is aligned."""
    room = len(body) - offset - np.dtype(kind).itemsize + 1
    return np.ndarray(room, kind, body, offset, (1,))[starts]
