"""The engine's inputs as the bytes of one journal entry.

An entry is Zstandard's, checksum included: a line of JSON listing the inputs, then each batch's columns.
"""

import json
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np
import zstandard
from pydantic import TypeAdapter

from monitor.domain.arrays import Ints
from monitor.domain.inputs import Input, Readings
from monitor.store.folder import DamagedError

_FORMS: dict[str, TypeAdapter[Any]] = {
    kind.__name__: TypeAdapter(kind) for kind in get_args(Input) if kind is not Readings
}
_WHOLE, _REAL = np.dtype("<i8"), np.dtype("<f8")


def as_json(form: TypeAdapter[Any], value: object) -> Any:
    """A dataclass as a JSON value, though numpy's scalars stand in for its numbers."""
    return form.dump_python(value, mode="json", warnings=False, fallback=lambda scalar: scalar.item())


def encode(inputs: Iterable[Input]) -> bytes:
    listed: list[tuple[str, Any]] = []
    columns: list[Any] = []
    for item in inputs:
        kind = type(item).__name__
        if isinstance(item, Readings):
            listed.append((kind, [item.source, len(item.meter)]))
            value = np.ascontiguousarray(item.value, _REAL)
            columns += [_differences(item.meter), _differences(item.time), value]
        else:
            listed.append((kind, as_json(_FORMS[kind], item)))
    parts = [json.dumps(listed).encode() + b"\n", *columns]
    size = sum(memoryview(part).nbytes for part in parts)
    stream = zstandard.ZstdCompressor(level=1, write_checksum=True).compressobj(size)
    return b"".join([*map(stream.compress, parts), stream.flush()])


def _differences(column: Ints) -> Ints:
    """These shrink to almost nothing."""
    differences = np.empty(len(column), _WHOLE)
    differences[:1] = column[:1]
    np.subtract(column[1:], column[:-1], out=differences[1:])
    return differences


def decode(body: bytes) -> list[Input]:
    try:
        # As a stream, so that a damaged length in the frame's head is not taken for memory to reserve.
        stream = zstandard.ZstdDecompressor().decompressobj()
        content = stream.decompress(body)
    except (zstandard.ZstdError, TypeError) as error:
        raise DamagedError(f"it fails its checksum ({error})") from None
    if not (stream.eof and content):
        raise DamagedError("it is cut short")
    offset = content.index(b"\n") + 1
    inputs: list[Input] = []
    for kind, fields in json.loads(content[:offset]):
        if kind == Readings.__name__:
            source, count = fields
            meter, time = np.frombuffer(content, _WHOLE, 2 * count, offset).reshape(2, count).cumsum(axis=1)
            value = np.frombuffer(content, _REAL, count, offset + 16 * count).astype(np.float64)
            inputs.append(Readings(source, meter, time, value))
            offset += 24 * count
        else:
            inputs.append(_FORMS[kind].validate_python(fields))
    return inputs
