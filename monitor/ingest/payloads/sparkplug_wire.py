"""The part of Sparkplug B's protobuf that we read, and its numbers."""

import zlib
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from monitor.ingest.source import MAX_PAYLOAD_BYTES

# A type in brackets repeats. Text is read as bytes, which cannot fail.
_SCHEMA = {
    "Payload": "1 timestamp uint64, 2 metrics [Metric], 3 seq uint64, 4 uuid bytes, 5 body bytes",
    "Metric": "1 name bytes, 2 alias uint64, 3 timestamp uint64, 4 datatype uint32, 5 is_historical bool, "
    "7 is_null bool, 9 properties Properties, 10 int_value uint32, 11 long_value uint64, "
    "12 float_value float, 13 double_value double, 14 boolean_value bool, 15 string_value bytes, "
    "18 template_value Template",
    "Template": "2 metrics [Metric], 5 is_definition bool",
    "Properties": "1 keys [bytes], 2 values [Property]",
    "Property": "3 int_value uint32, 4 long_value uint64, 8 string_value bytes",
}
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype
_GOOD = 192


def _payload_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug")
    for title, fields in _SCHEMA.items():
        message = file.message_type.add(name=title)
        for number, name, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if "[" in kind else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if (kind := kind.strip("[]")) in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if name.endswith("_value"):
                field.oneof_index = 0
        if "_value" in fields:
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()
REBIRTH = {"name": b"Node Control/Rebirth", "datatype": 11, "boolean_value": True}


def parse(content: bytes) -> Any:
    """A payload, unpacked if it is compressed. Raises ValueError."""
    try:
        payload = Payload.FromString(content)
        if payload.uuid != b"SPBV1.0_COMPRESSED":
            return payload
        inflater = zlib.decompressobj(zlib.MAX_WBITS + 32)  # DEFLATE or GZIP
        content = inflater.decompress(payload.body, MAX_PAYLOAD_BYTES)
        if not inflater.eof:
            raise ValueError(f"it is cut short, or unpacks to more than {MAX_PAYLOAD_BYTES:,} bytes")
        return Payload.FromString(content)
    except (DecodeError, zlib.error) as error:
        raise ValueError(str(error)) from None


def integer(raw: int, datatype: int) -> int | None:
    """Signed numbers travel as unsigned ones. None where it would take the datatype to tell."""
    if bits := _SIGNED_BITS.get(datatype):
        raw %= 1 << bits
        return raw - (1 << bits) if raw >> (bits - 1) else raw
    return raw if datatype or raw < 128 else None


def is_good(metric: Any) -> bool:
    properties = metric.properties
    for key, quality in zip(properties.keys, properties.values, strict=False):
        if key == b"Quality":
            return _GOOD in (quality.int_value, quality.long_value)
    return True
