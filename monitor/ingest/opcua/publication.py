"""Reads a Publish response from its bytes. This is our one use of asyncua's internals for speed.

asyncua builds five objects for each value. Here a plain number with a source stamp is one `unpack`;
any other value, and any other kind of notification, is still asyncua's to decode.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from struct import Struct, calcsize
from struct import error as TooShortError
from typing import Any, Self

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import extensionobject_from_binary, nodeid_from_binary, struct_from_binary

from monitor.ingest.opcua.nodes import NO_STAMP, Change, change_of

_NUMBERS = dict(enumerate("?bBhHiIqQfd", start=1))  # by built-in type, from Boolean to Double
_VALUE, _STATUS, _SOURCE = 1, 2, 4  # in a DataValue's mask
_TRAILING = {8: 8, 16: 2, 32: 2}  # the bytes of the server's stamp, and of each stamp's picoseconds
_DATA_CHANGE = b"\x01\x00\x2b\x03\x01"  # the node id 811 in four bytes, then "a binary body follows"
_UNIX_EPOCH = 11_644_473_600_000_000  # in microseconds since 1601
_FIRST_TICK = 10 * (NO_STAMP + _UNIX_EPOCH + 1)
_LAST_TICK = 2 * 10**18  # in the 80th century
_COUNT, _ABOUT, _BODY = Struct("<i"), Struct("<?I8xi"), Struct("<5sii")
_Layout = tuple[Callable[[bytes, int], tuple[Any, ...]], int]


def _layouts() -> dict[bytes, _Layout]:
    """How to unpack an item as handle, value, status and ticks, and its size, by its mask and type."""
    layouts: dict[bytes, _Layout] = {}
    for mask, (kind, number) in product(range(64), _NUMBERS.items()):
        if mask & _VALUE and mask & _SOURCE:
            trailing = sum(size for bit, size in _TRAILING.items() if mask & bit)
            form = f"<I2x{number}{'I' if mask & _STATUS else '0s'}q{trailing}x"
            layouts[bytes([mask, kind])] = Struct(form).unpack_from, calcsize(form)
    return layouts


_LAYOUTS = _layouts()


@dataclass(slots=True)
class Message:
    number: int
    empty: bool  # a keep-alive
    changes: list[Change]
    ended: ua.StatusCode | None = None  # why the server has ended the subscription

    @classmethod
    def of(cls, decoded: ua.NotificationMessage) -> Self:
        message = cls(decoded.SequenceNumber, not decoded.NotificationData, [])
        for notification in decoded.NotificationData or ():
            message.add(notification)
        return message

    def add(self, notification: object) -> None:
        if isinstance(notification, ua.DataChangeNotification):
            self.changes += map(_change, notification.MonitoredItems or ())
        elif isinstance(notification, ua.StatusChangeNotification):
            self.ended = notification.Status


@dataclass(frozen=True, slots=True)
class Publication:
    subscription: int
    more: bool  # the server had more than fitted
    message: Message


def read_publication(response: Buffer) -> Publication:
    nodeid_from_binary(response)
    header: Any = struct_from_binary(ua.ResponseHeader, response)
    header.ServiceResult.check()
    subscription = int.from_bytes(response.read(4), "little")
    response.skip(4 * max(_COUNT.unpack(response.read(4))[0], 0))  # the numbers that can be asked for again
    more, number, count = _ABOUT.unpack(response.read(_ABOUT.size))
    message = Message(number, count < 1, [])
    for _ in range(count):
        if (changes := _read_changes(response)) is None:
            message.add(extensionobject_from_binary(response))
        else:
            message.changes += changes
    return Publication(subscription, more, message)


def _read_changes(response: Buffer) -> list[Change] | None:
    """None, with nothing consumed, unless a sound data change in the usual envelope comes next."""
    ahead = response.copy()
    try:
        envelope, length, count = _BODY.unpack(ahead.read(min(_BODY.size, len(ahead))))
        if envelope != _DATA_CHANGE or length < _COUNT.size:
            return None
        changes = _read_items(bytes(ahead.read(length - _COUNT.size)), count)
    except TooShortError:
        return None
    response.skip(len(response) - len(ahead))
    return changes


def _read_items(items: bytes, count: int) -> list[Change]:
    changes: list[Change] = []
    at = 0
    for _ in range(count):
        if layout := _LAYOUTS.get(items[at + 4 : at + 6]):
            unpack, size = layout
            handle, value, status, ticks = unpack(items, at)
            if _FIRST_TICK <= ticks < _LAST_TICK:
                changes.append((handle - 1, status or 0, value, ticks // 10 - _UNIX_EPOCH, None))
                at += size
                continue
        rest = Buffer(items, at)
        changes.append(_change(struct_from_binary(ua.MonitoredItemNotification, rest)))
        at = rest.cur_pos
    return changes


def _change(item: Any) -> Change:
    return change_of(item.ClientHandle - 1, item.Value)
