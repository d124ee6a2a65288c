"""Room on disk for what a long file holds, so that memory need not grow with it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from monitor.domain.errors import InputError

_IN_MEMORY = 16 * 2**20  # bytes; a short file needs no disk
_FOR_LARGE_FILES = "/var/tmp"  # /tmp is often memory


def scratch_file() -> IO[bytes]:
    """It has no name, so it is gone once closed, however the program ends."""
    return tempfile.SpooledTemporaryFile(_IN_MEMORY, dir=_folder())


def discard(scratch: IO[bytes]) -> None:
    with suppress(OSError):  # closing tries again to write what a full disk refused
        scratch.close()


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problem = f"cannot keep a working copy in {_folder() or tempfile.gettempdir()} ({error.strerror})"
        raise InputError(f"{problem}: make room there, or name another folder in TMPDIR") from error


def _folder() -> str | None:
    return _FOR_LARGE_FILES if "TMPDIR" not in os.environ and os.access(_FOR_LARGE_FILES, os.W_OK) else None
