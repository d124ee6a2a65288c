"""Our reading of a Publish response against asyncua's own."""

import itertools
import math
import random
import struct
import uuid
from datetime import UTC, datetime

import pytest
from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import struct_from_binary, struct_to_binary, variant_to_binary

from monitor.ingest.opcua import publication
from monitor.ingest.opcua.publication import Message, read_publication

NOON = datetime(2025, 2, 3, 12, tzinfo=UTC)
TICKS = 133_830_576_001_234_567
NUMBERS = {
    "Boolean": [True, False],
    **{
        name: [-(2 ** (n - 1)), 2 ** (n - 1) - 1]
        for name, n in {"SByte": 8, "Int16": 16, "Int32": 32, "Int64": 64}.items()
    },
    **{name: [0, 2**n - 1] for name, n in {"Byte": 8, "UInt16": 16, "UInt32": 32, "UInt64": 64}.items()},
    "Float": [0.1, -math.inf, math.nan],
    "Double": [-0.0, 1e300, math.inf, math.nan],
}
OTHERS = {
    "Null": [None],
    "String": ["4.5", "", None],
    "DateTime": [NOON],
    "Guid": [uuid.UUID(int=7)],
    "ByteString": [b"\x05\x0b"],
    "XmlElement": [ua.XmlElement("<a/>")],
    "NodeId": [ua.NodeId("a", 2)],
    "ExpandedNodeId": [ua.ExpandedNodeId(5, 1)],
    "StatusCode": [ua.StatusCode(0x8000_0000)],
    "QualifiedName": [ua.QualifiedName("a", 2)],
    "LocalizedText": [ua.LocalizedText("a")],
    "ExtensionObject": [ua.Range(0.0, 1.0)],
    "DataValue": [ua.DataValue(1.5)],
    "Variant": [[ua.Variant(1.5)]],
    "DiagnosticInfo": [ua.DiagnosticInfo(SymbolicId=1)],
    "Double": [[1.0, 2.0], []],
}


def variants(values):
    return [variant_to_binary(ua.Variant(v, ua.VariantType[kind])) for kind in values for v in values[kind]]


def item(variant, mask, status=0, ticks=TICKS):
    """The fields in the order of OPC 10000-6, which not every mask can be given in asyncua's classes."""
    stamp = struct.Struct("<q").pack
    fields = {
        1: variant,
        2: struct.pack("<I", status),
        4: stamp(ticks),
        16: b"ps",
        8: stamp(TICKS + 90),
        32: b"ps",
    }
    return struct.pack("<IB", 1 + mask, mask) + b"".join(part for bit, part in fields.items() if mask & bit)


def data_change(items, node=b"\x01\x00\x2b\x03"):
    body = struct.pack("<i", len(items)) + b"".join(items) + struct.pack("<i", -1)
    return node + b"\x01" + struct.pack("<i", len(body)) + body


def response(*notifications, status=0):
    whole = ua.PublishResponse()
    whole.ResponseHeader.ServiceResult = ua.StatusCode(status)
    whole.Parameters = ua.PublishResult(2**32 - 2, [3, 4], True, ua.NotificationMessage(2**32 - 1, NOON, []))
    empty = struct_to_binary(whole)  # it ends in three empty lists, and ours is the first
    return empty[:-12] + struct.pack("<i", len(notifications)) + b"".join(notifications) + empty[-8:]


def agreed(content):
    ours, theirs = read_publication(Buffer(content)), struct_from_binary(ua.PublishResponse, Buffer(content))
    assert (ours.subscription, ours.more) == (theirs.Parameters.SubscriptionId, True)
    expected = Message.of(theirs.Parameters.NotificationMessage)
    assert list(map(repr, ours.message.changes)) == list(
        map(repr, expected.changes)
    )  # NaN, -0.0 and types too
    assert repr(ours.message) == repr(expected)
    return ours.message


def test_every_type_under_every_mask_reads_as_asyncua_reads_it():
    draw = random.Random(0)
    items = [
        item(variant, mask, draw.choice([0, 0x480, 0x4000_0000, 0x8034_0000]))
        for variant, mask in itertools.product(variants(NUMBERS) + variants(OTHERS), range(64))
    ]
    draw.shuffle(items)
    assert len(agreed(response(data_change(items))).changes) == len(items)


def test_stamps_at_the_edges():
    day = 864_000_000_000
    edges = [-(2**63), -1, 0, day, day + 9, day + 10, 2 * 10**18 - 1, 2 * 10**18, 2**63 - 1]
    items = [item(variants(NUMBERS)[0], mask, ticks=ticks) for ticks in edges for mask in (5, 13)]
    assert agreed(response(data_change(items))).changes[5][3:] == (None, 1_738_584_000_123_465)


def test_numbers_need_no_help_from_asyncua(monkeypatch):
    monkeypatch.delattr(publication, "change_of")
    items = [item(variant, 13) for variant in variants(NUMBERS)]
    changes = read_publication(Buffer(response(data_change(items)))).message.changes
    assert changes[0] == (13, 0, True, 1_738_584_000_123_456, None)
    assert len(changes) == len(items)


def test_other_envelopes_and_notifications_are_left_to_asyncua():
    items = [item(variant, 5) for variant in variants(NUMBERS)]
    long_id = data_change(items, node=b"\x02\x00\x00\x2b\x03\x00\x00")
    no_length = data_change(items)[:5] + struct.pack("<i", -1) + data_change(items)[9:]
    ended = b"\x01\x00\x34\x03\x01" + struct.pack("<iIB", 5, ua.StatusCodes.BadTimeout, 0)
    message = agreed(response(long_id, data_change([]), no_length, b"\0\0\0", data_change(items), ended))
    assert (len(message.changes), message.ended.name) == (3 * len(items), "BadTimeout")
    assert agreed(response()).empty


def test_a_refusal_or_a_short_body_is_an_error():
    with pytest.raises(ua.UaStatusCodeError, match="BadNoSubscription"):
        read_publication(Buffer(response(status=ua.StatusCodes.BadNoSubscription)))
    with pytest.raises(ua.UaError):
        read_publication(Buffer(response(data_change([item(variants(NUMBERS)[-1], 13)[:-9]]))))
