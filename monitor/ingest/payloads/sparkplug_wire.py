"""The part of Sparkplug B's protobuf that we read, and its numbers."""

import zlib
from collections.abc import Iterable, Mapping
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
    # Other views of a payload's bytes. Protobuf merges the repeats of a lone message, and joins their lists.
    "Merged": "2 metrics Columns",
    "Columns": "1 name [bytes], 2 alias [uint64], 3 timestamp [uint64], 4 datatype [uint32], "
    "5 is_historical [bool], 7 is_null [bool], 9 properties [bytes], 10 int_value [uint32], "
    "11 long_value [uint64], 12 float_value [float], 13 double_value [double], 14 boolean_value [bool]",
    "Apart": "2 metrics [bytes]",
}
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype
_GOOD = 192


def _classes() -> dict[str, Any]:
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
            if name.endswith("_value") and label == kinds.LABEL_OPTIONAL:
                field.oneof_index = 0
        if any(field.HasField("oneof_index") for field in message.field):
            message.oneof_decl.add(name="value")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {title: message_factory.GetMessageClass(pool.FindMessageTypeByName(title)) for title in _SCHEMA}


_CLASSES = _classes()
Payload, _Properties = _CLASSES["Payload"], _CLASSES["Properties"]
_Merged, _Columns, _Apart = _CLASSES["Merged"], _CLASSES["Columns"], _CLASSES["Apart"]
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


def is_good(properties: Any) -> bool:
    for key, quality in zip(properties.keys, properties.values, strict=False):
        if key == b"Quality":
            return _GOOD in (quality.int_value, quality.long_value)
    return True


class Table:
    """Metrics as a list for each field, which protobuf makes far sooner than we can visit them.

    A list is in step with the metrics only if every one of them has that field.
    """

    def __init__(self, columns: Any, count: int, content: bytes = b"") -> None:
        self._columns, self._count, self._content = columns, count, content

    @classmethod
    def of(cls, payload: Any) -> "Table":
        payload.DiscardUnknownFields()
        content = payload.SerializeToString()  # in which no metric has a field twice
        return cls(_Merged.FromString(content).metrics, len(payload.metrics), content)

    def split(self, groups: Iterable[list[int]]) -> list["Table"]:
        """A table for each list of positions."""
        metrics = _Apart.FromString(self._content).metrics[:]
        return [
            Table(_Columns.FromString(b"".join([metrics[at] for at in group])), len(group))
            for group in groups
        ]

    def names(self, aliases: Mapping[int, bytes]) -> list[bytes] | None:
        """None unless all are named, or all have only an alias that is known."""
        names = self._columns.name[:]
        if not any(names):
            names = list(map(aliases.get, self._columns.alias[:]))
        return names if len(names) == self._count and all(names) else None

    def stamps(self) -> list[int] | None:
        """0 where a metric has none. None if that cannot be told."""
        stamps = self._columns.timestamp[:] or [0] * self._count
        return stamps if len(stamps) == self._count else None

    def values(self, born_as: int) -> list[Any] | None:
        """None unless all are good, present numbers of one type. `born_as` is their datatype at birth."""
        columns = self._columns
        if any(columns.is_null[:]) or any(columns.is_historical[:]):
            return None
        if not all(is_good(_Properties.FromString(each)) for each in set(columns.properties[:])):
            return None
        for form in ("double_value", "float_value", "boolean_value"):
            if len(column := getattr(columns, form)) == self._count:
                return list(column[:])
        raws = columns.int_value[:] or columns.long_value[:]
        datatypes = columns.datatype[:] or [0] * self._count
        if not len(raws) == len(datatypes) == datatypes.count(datatypes[0]) == self._count:
            return None
        datatype = datatypes[0] or born_as
        if integer(max(raws), datatype) == max(raws):
            return list(raws)
        return [integer(raw, datatype) for raw in raws] if datatype else None
