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
        self._handle: int | None = None

    def close(self) -> None:
        """The next write opens it again, or makes it if it has gone."""
        handle, self._handle = self._handle, None
        if handle is not None:
            with contextlib.suppress(OSError):
                os.close(handle)

    def read(self) -> Any:
        """None unless it is as it was written."""
        with contextlib.suppress(OSError):
            checksum, _, body = self._path.read_bytes().partition(b"\n")[0].partition(b" ")
            if checksum == _checksum(body):
                return json.loads(body)
        return None

    def write(self, value: Any, sync: bool = True) -> None:
        """It is only a second copy, so a failure is left for the journal to report.

        Without `sync` the file stays open, as that is done at every commit.
        """
        body = json.dumps(value).encode()
        line = b"%s %s\n" % (_checksum(body), body)
        with contextlib.suppress(OSError):
            if self._handle is None:
                self._handle = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
                if os.fstat(self._handle).st_size < self._room:
                    line = line.ljust(self._room)
            os.pwrite(self._handle, line, 0)
            if sync:
                os.fsync(self._handle)
        if sync:
            self.close()


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)
