"""Our reading of the busy responses against asyncua's own."""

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

from monitor.ingest.opcua import binary
from monitor.ingest.opcua.binary import Message, read_publication
from monitor.ingest.opcua.changes import NO_STAMP, Changes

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


def rows(*parts):
    """The meter, status, both stamps and value of each."""
    changes = Changes.join(parts)
    return [(*whole, repr(changes.given(at))) for at, whole in enumerate(changes.whole.T.tolist())]


def agreed(content):
    ours, theirs = read_publication(Buffer(content)), struct_from_binary(ua.PublishResponse, Buffer(content))
    assert (ours.subscription, ours.more) == (theirs.Parameters.SubscriptionId, True)
    message, expected = ours.message, Message.of(theirs.Parameters.NotificationMessage)
    assert rows(*message.changes) == rows(*expected.changes)
    assert (message.number, message.empty, message.ended) == (expected.number, expected.empty, expected.ended)
    return message


def every_item():
    masks = [mask for mask in range(64) if mask & 24 != 24]  # see the test of picoseconds
    draw = random.Random(0)
    odd = [b"\x01\x02", b"\x0a\x01\x00\x80\x7f"]  # a true that is not 1, and a signalling NaN
    items = [
        item(variant, mask, draw.choice([0, 0x480, 0x4000_0000, 0x8034_0000]))
        for variant, mask in itertools.product(variants(NUMBERS) + variants(OTHERS) + odd, masks)
    ]
    draw.shuffle(items)
    return items


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_type_under_every_mask_reads_as_asyncua_reads_it():
    items = every_item()
    assert len(rows(*agreed(response(data_change(items))).changes)) == len(items)
    for each in items:
        agreed(response(data_change([each] * 3)))


def test_so_do_the_results_of_a_read():
    values = [each[4:] for each in every_item()]
    for listed in (values, values[:1] * 5, [b"\0"], []):
        head = struct_to_binary(ua.ReadResponse())[:-8]
        content = head + struct.pack("<i", len(listed)) + b"".join(listed) + struct.pack("<i", 0)
        theirs = struct_from_binary(ua.ReadResponse, Buffer(content)).Results
        assert rows(binary.read_results(Buffer(content))) == rows(Changes.of((0, data) for data in theirs))


@pytest.mark.parametrize("node", [b"\x01\x00\x92\x02", b"\x02\x00\x00\x92\x02\x00\x00"])
def test_and_a_page_of_history(node):
    values = [each[4:] for each in every_item()] + [b"\0"]
    body = struct.pack("<i", len(values)) + b"".join(values)
    result = struct.pack("<iIi4s", 1, 0, 4, b"more") + node + b"\x01" + struct.pack("<i", len(body)) + body
    content = struct_to_binary(ua.HistoryReadResponse())[:-8] + result + struct.pack("<i", 0)
    (theirs,) = struct_from_binary(ua.HistoryReadResponse, Buffer(content)).Results
    ours, rest = binary.read_history(Buffer(content))
    assert rows(ours) == rows(Changes.of((0, data) for data in theirs.HistoryData.DataValues))
    assert (len(ours), rest) == (len(values), b"more")


def test_a_request_to_read_is_written_as_asyncua_writes_it():
    nodes = [ua.NodeId(7), ua.NodeId("é;", 2), ua.NodeId(uuid.UUID(int=7), 3)]
    ours = binary.read_request(binary.packed_reads(nodes), 500)
    wanted = [ua.ReadValueId(node, ua.AttributeIds.Value) for node in nodes]
    theirs = ua.ReadRequest(RequestHeader=ours.RequestHeader)
    theirs.Parameters = ua.ReadParameters(500, ua.TimestampsToReturn.Both, wanted)
    assert struct_to_binary(ours) == struct_to_binary(theirs)


def test_the_sources_picoseconds_come_before_the_servers_stamp():
    """So OPC 10000-6 has it, and node-opcua. asyncua 2.2 has them after it, and misreads that stamp alone."""
    content = response(data_change([item(v, mask) for v in variants(NUMBERS) for mask in (29, 31, 61, 63)]))
    ours = rows(*read_publication(Buffer(content)).message.changes)
    theirs = Message.of(
        struct_from_binary(ua.PublishResponse, Buffer(content)).Parameters.NotificationMessage
    )
    assert ours == [(*row[:3], 1_738_584_000_123_465, row[4]) for row in rows(*theirs.changes)]


def test_stamps_at_the_edges():
    day = 864_000_000_000
    edges = [-(2**63), -1, 0, day, day + 9, day + 10, 2 * 10**18 - 1, 2 * 10**18, 2**63 - 1]
    items = [item(variants(NUMBERS)[0], mask, ticks=ticks) for ticks in edges for mask in (5, 13)]
    assert rows(*agreed(response(data_change(items))).changes)[5][2:4] == (NO_STAMP, 1_738_584_000_123_465)


def test_numbers_need_no_help_from_asyncua(monkeypatch):
    monkeypatch.delattr(binary, "from_binary")
    items = [item(variant, mask) for variant in variants(NUMBERS) for mask in (5, 9, 1)]
    found = rows(*read_publication(Buffer(response(data_change(items)))).message.changes)
    assert found[0] == (5, 0, 1_738_584_000_123_456, NO_STAMP, "1.0")
    assert len(found) == len(items)


def test_other_envelopes_and_notifications_are_left_to_asyncua():
    items = [item(variant, 5) for variant in variants(NUMBERS)]
    long_id = data_change(items, node=b"\x02\x00\x00\x2b\x03\x00\x00")
    no_length = data_change(items)[:5] + struct.pack("<i", -1) + data_change(items)[9:]
    ended = b"\x01\x00\x34\x03\x01" + struct.pack("<iIB", 5, ua.StatusCodes.BadTimeout, 0)
    message = agreed(response(long_id, data_change([]), no_length, b"\0\0\0", data_change(items), ended))
    assert (len(rows(*message.changes)), message.ended.name) == (3 * len(items), "BadTimeout")
    assert agreed(response()).empty


def test_a_refusal_or_a_short_body_is_an_error():
    with pytest.raises(ua.UaStatusCodeError, match="BadNoSubscription"):
        read_publication(Buffer(response(status=ua.StatusCodes.BadNoSubscription)))
    number, word = item(variants(NUMBERS)[-1], 13), item(variants(OTHERS)[1], 13)
    for items in ([number[:-9]], [word, number[:-5]], [number, word[:-9]], [number, b""]):
        with pytest.raises(ua.UaError):
            read_publication(Buffer(response(data_change(items))))
