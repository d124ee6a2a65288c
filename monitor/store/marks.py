"""The numbers by which each source knows the messages of an entry, should a broker send them again."""

import contextlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence


def pack_marks(marks: Mapping[str, Sequence[int]]) -> bytes:
    return zlib.compress(json.dumps(marks, separators=(",", ":")).encode(), 1) if marks else b""


def unpack_marks(packed: Iterable[bytes], most: int) -> dict[str, list[int]]:
    """Each source's last few, oldest first."""
    marks: dict[str, list[int]] = {}
    for blob in packed:
        with contextlib.suppress(zlib.error, TypeError):  # damage here can at worst repeat a reading
            for source, numbers in json.loads(zlib.decompress(blob)).items():
                marks.setdefault(source, []).extend(numbers)
    return {source: numbers[-most:] for source, numbers in marks.items()}
