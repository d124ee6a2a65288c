"""The part of Sparkplug B's protobuf that we read, and its numbers."""

import zlib
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from monitor.broker.packets import MAX_PAYLOAD_BYTES
from monitor.ingest.payloads.batch import MANY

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
    "11 long_value [uint64], 12 float_value [float], 13 double_value [double], 14 boolean_value [bool], "
    "18 template_value [Template]",
    "Outline": "1 timestamp uint64, 2 metrics [bytes], 3 seq uint64, 4 uuid bytes, 5 body bytes",
}
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}  # by datatype
_WHOLE = (*range(1, 9), 13)  # the integers, and a time
_DATATYPES = {
    "int_value": _WHOLE,
    "long_value": _WHOLE,
    "float_value": (9,),
    "double_value": (10,),
    "boolean_value": (11,),
}
_GOOD = 192
_SHORT_BYTES = 128  # not worth a second look
_REUSED_BYTES = 2**16  # an object keeps all that was ever read into it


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
Payload, _Metric, _Properties = _CLASSES["Payload"], _CLASSES["Metric"], _CLASSES["Properties"]
_Merged, _Columns, _Outline = _CLASSES["Merged"], _CLASSES["Columns"], _CLASSES["Outline"]
REBIRTH = {"name": b"Node Control/Rebirth", "datatype": 11, "boolean_value": True}


def parse(content: bytes) -> Any:
    """A payload, unpacked if it is compressed. Raises ValueError."""
    _read_into(payload := Payload(), content)
    return payload


class DataParser:
    """Reads into the same objects for a while: as protobuf frees them, it has the whole heap trimmed."""

    def __init__(self) -> None:
        self._outline, self._merged, self._used = _Outline(), _Merged(), 0

    def parse(self, content: bytes) -> tuple[Any, "Table | None"]:
        """As `parse`, but many metrics come apart, as a table. Both last only until the next call."""
        if len(content) < _SHORT_BYTES:
            return parse(content), None
        if self._used > _REUSED_BYTES:
            self._outline, self._merged, self._used = _Outline(), _Merged(), 0
        used, self._used = self._used + len(content), _REUSED_BYTES + 1  # should it fail, at any size
        content = _read_into(self._outline, content)
        self._used = used + len(content)
        if len(packed := self._outline.metrics) < MANY:
            return parse(content), None
        try:
            self._merged.ParseFromString(content)
            return self._outline, Table(self._merged.metrics, packed)
        except DecodeError as error:
            raise ValueError(str(error)) from None


def _read_into(payload: Any, content: bytes) -> bytes:
    """Gives back the content, unpacked."""
    try:
        payload.ParseFromString(content)
        if payload.uuid == b"SPBV1.0_COMPRESSED":
            inflater = zlib.decompressobj(zlib.MAX_WBITS + 32)  # DEFLATE or GZIP
            content = inflater.decompress(payload.body, MAX_PAYLOAD_BYTES)
            if not inflater.eof:
                raise ValueError(f"it is cut short, or unpacks to more than {MAX_PAYLOAD_BYTES:,} bytes")
            payload.ParseFromString(content)
    except (DecodeError, zlib.error) as error:
        raise ValueError(str(error)) from None
    return content


def integer(raw: int, datatype: int) -> int | None:
    """Signed numbers travel as unsigned ones. None where it would take the datatype to tell."""
    if bits := _SIGNED_BITS.get(datatype):
        raw %= 1 << bits
        return raw - (1 << bits) if raw >> (bits - 1) else raw
    return raw if datatype or raw < 128 else None


def fits(metric: Any, datatype: int) -> bool:
    """Whether a change could be of a metric that was born with this datatype."""
    form = metric.WhichOneof("value")
    return metric.datatype in (0, datatype) and datatype in _DATATYPES.get(form, (datatype,))


def is_good(properties: Any) -> bool:
    for key, quality in zip(properties.keys, properties.values, strict=False):
        if key.lower() == b"quality":
            return _GOOD in (quality.int_value, quality.long_value)
    return True


class Table:
    """Metrics as a list for each field, which protobuf makes far sooner than we can visit them.

    No encoder writes a field twice, so a list is in step with the metrics if it is as long.
    """

    def __init__(self, columns: Any, packed: Sequence[bytes]) -> None:
        self._columns, self._packed, self._count = columns, packed, len(packed)
        self._plain = not (any(columns.is_null[:]) or any(columns.is_historical[:]))
        for each in set(columns.properties[:]):
            self._plain &= is_good(_Properties.FromString(each))

    def metrics(self) -> list[Any]:
        return [_Metric.FromString(packed) for packed in self._packed[:]]

    def part(self, wanted: Iterable[bool]) -> "Table":
        self._packed = self._packed[:]
        packed = list(compress(self._packed, wanted))
        return Table(_Columns.FromString(b"".join(packed)), packed)

    def keys(self) -> list[Any] | None:
        """Their names, or their aliases if none has a name."""
        names = self._columns.name[:]
        keys = self._columns.alias[:] if not any(names) else names if all(names) else []
        return keys if len(keys) == self._count else None

    def stamps(self) -> list[int] | None:
        """0 where a metric has none. None if that cannot be told."""
        stamps = self._columns.timestamp[:] or [0] * self._count
        return stamps if len(stamps) == self._count else None

    def values(self, born_as: Iterable[int]) -> list[Any] | None:
        """None unless all are good, present numbers of one type. `born_as` has their datatypes at birth."""
        columns = self._columns
        if not self._plain:
            return None
        for form in ("double_value", "float_value", "boolean_value"):
            if len(column := getattr(columns, form)) == self._count:
                return column[:]  # type: ignore[no-any-return]
        raws = columns.int_value[:] or columns.long_value[:]
        datatypes = columns.datatype[:] or [0] * self._count
        if not len(raws) == len(datatypes) == self._count:
            return None
        kinds = (
            set(datatypes)
            if all(datatypes)
            else {own or born for own, born in zip(datatypes, born_as, strict=False)}
        )
        if len(kinds) > 1:
            return None
        (datatype,) = kinds
        if integer(largest := max(raws), datatype) == largest:
            return list(raws)
        return [integer(raw, datatype) for raw in raws] if datatype else None
