"""The engine's inputs as the bytes of one journal entry.

An entry is zlib's, checksum included: a line of JSON that lists the inputs, then each batch's columns.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np
from pydantic import TypeAdapter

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
    columns: list[bytes] = []
    for item in inputs:
        kind = type(item).__name__
        if isinstance(item, Readings):
            listed.append((kind, [item.source, len(item.meter)]))
            whole = np.array([item.meter, item.time], _WHOLE)
            whole[:, 1:] -= whole[:, :-1]  # as differences, these shrink to almost nothing
            columns += [whole.tobytes(), item.value.astype(_REAL, copy=False).tobytes()]
        else:
            listed.append((kind, as_json(_FORMS[kind], item)))
    return zlib.compress(b"".join([json.dumps(listed).encode(), b"\n", *columns]), 1)


def decode(body: bytes) -> list[Input]:
    try:
        listed, _, columns = zlib.decompress(body).partition(b"\n")
    except (zlib.error, TypeError) as error:
        raise DamagedError(f"it fails its checksum ({error})") from None
    inputs: list[Input] = []
    offset = 0
    for kind, fields in json.loads(listed):
        if kind == Readings.__name__:
            source, count = fields
            meter, time = np.frombuffer(columns, _WHOLE, 2 * count, offset).reshape(2, count).cumsum(axis=1)
            value = np.frombuffer(columns, _REAL, count, offset + 16 * count).astype(np.float64)
            inputs.append(Readings(source, meter, time, value))
            offset += 24 * count
        else:
            inputs.append(_FORMS[kind].validate_python(fields))
    return inputs
