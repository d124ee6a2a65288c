"""Small files beside the journal, which can still tell what it held when it is damaged, gone or full."""

import contextlib
import json
import os
import zlib
from pathlib import Path
from typing import Any


class Witness:
    """One line of JSON. It is overwritten in place, which needs no room on the disk."""

    def __init__(self, path: Path, room: int) -> None:
        self._path, self._room = path, room

    def read(self) -> Any:
        """None unless it is as it was written."""
        with contextlib.suppress(OSError):
            checksum, _, body = self._path.read_bytes().partition(b"\n")[0].partition(b" ")
            if checksum == _checksum(body):
                return json.loads(body)
        return None

    def write(self, value: Any, sync: bool = True) -> None:
        """It is only a second copy, so a failure is left for the journal to report."""
        body = json.dumps(value).encode()
        line = b"%s %s\n" % (_checksum(body), body)
        with contextlib.suppress(OSError):
            handle = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(handle, line.ljust(self._room if os.fstat(handle).st_size < self._room else 0))
                if sync:
                    os.fsync(handle)
            finally:
                os.close(handle)


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)
