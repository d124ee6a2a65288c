"""The numbers by which each source knows the messages of an entry, should a broker send them again."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence

from msgspec import DecodeError, msgpack


def pack_marks(marks: Mapping[str, Sequence[int]]) -> bytes:
    return msgpack.encode(marks) if marks else b""


def unpack_marks(packed: Iterable[bytes], most: int) -> dict[str, list[int]]:
    """Each source's last few, oldest first."""
    marks: dict[str, list[int]] = {}
    for blob in packed:
        with contextlib.suppress(DecodeError, UnicodeDecodeError):  # damage can at worst repeat a reading
            for source, numbers in msgpack.decode(blob, type=dict[str, list[int]]).items():
                marks.setdefault(source, []).extend(numbers)
    return {source: numbers[-most:] for source, numbers in marks.items()}
