"""A file's bytes, within a limit, and their text."""

import gzip
import math
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from monitor.domain.errors import InputError

MIB = 2**20
# The first that fits is taken. By likeliest language, a lone ³ or ° makes a table Japanese or Urdu.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def too_large(path: Path, limit: int) -> InputError:
    return InputError(f"the file holds more than the limit of {limit / MIB:,g} MiB: split it up", path)


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    try:
        if path.stat().st_size > limit:
            raise too_large(path, limit)
        with path.open("rb") as file:
            content = (gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(limit + 1)  # noqa: SIM115
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged ({error}): copy or export it again", path) from error
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}): check the path and its rights", path) from error
    if len(content) > limit:
        raise too_large(path, limit)
    return content


def decode(content: bytes, path: Path) -> str:
    """Text whose lines end in a line feed."""
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    text = "\0" if match is None else str(match).rstrip("\0\x1a")
    if "\0" in text:
        raise InputError("this is not text in a known encoding: save it as UTF-8", path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
