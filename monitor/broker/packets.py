"""The packets that we read and write ourselves.

paho holds a whole message of any size, up to 256 MiB, before it shows it, and reads a few bytes a call.
"""

import contextlib
from collections.abc import Iterator

from paho.mqtt.reasoncodes import ReasonCode

MAX_PAYLOAD_BYTES = 4 * 2**20
PUBLISH, ANSWER, SUBACK, DISCONNECT = 3, 4, 9, 14  # types; the answer to a PUBLISH is a PUBACK
PINGREQ = b"\xc0\x00"
PUBACK = b"\x40\x02"  # then the packet's id
_HEAD_BYTES = 2 + 65_535 + 2  # the longest topic, and a packet's id


class Splitter:
    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._lacking = 0  # bytes, before another look is worth while
        self._skipping = 0

    def split(self, block: bytes) -> Iterator[tuple[int, bytes, bool]]:
        """Each finished packet's first byte, its body, and whether that is whole or was too long to keep."""
        if self._skipping:
            block, self._skipping = block[self._skipping :], max(self._skipping - len(block), 0)
        self._parts.append(block)
        self._lacking -= len(block)
        if self._lacking > 0:
            return
        data, at, self._lacking = b"".join(self._parts), 0, 0
        size = len(data)
        while at + 1 < size:
            length, start = data[at + 1], at + 2
            if length > 127:
                try:
                    length, start = varint(data, at + 1)
                except IndexError:
                    break
            whole = length <= MAX_PAYLOAD_BYTES
            end = start + (length if whole else _HEAD_BYTES)
            if end > size:
                self._lacking = end - size
                break
            yield data[at], data[start:end], whole
            at = start + length
        self._parts, self._skipping = [data[at:]], self._skipping or max(at - size, 0)


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for place in range(4):
        number |= (data[at + place] & 127) << 7 * place
        if data[at + place] < 128:
            return number, at + place + 1
    raise ConnectionError("the broker sent something other than MQTT")


def after_properties(body: bytes, at: int) -> int:
    length, start = varint(body, at)
    return start + length


def publication(topic: str, number: bytes, payload: bytes, retain: bool, five: bool) -> bytes:
    """A PUBLISH at QoS 1, with no properties."""
    name = topic.encode()
    body = len(name).to_bytes(2) + name + number + bytes(five) + payload
    head, length = bytearray([PUBLISH << 4 | 2 | retain]), len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


def reason(packet: int, code: int) -> str:
    """Brokers also use codes that the standard keeps for a DISCONNECT."""
    for kind in (packet, DISCONNECT):
        with contextlib.suppress(KeyError, ValueError):
            return str(ReasonCode(kind, identifier=code))
    return f"code {code}"
