"""A file's bytes, within a limit, and their text."""

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from monitor.domain.errors import InputError
from monitor.tables.scratch import discard, scratch_file, writing_scratch

MIB = 2**20
GIB = 2**30
_MOST_PACKING = 50  # times smaller; a gzip file that unpacks to more, and past 1 GiB, is no export
_LONGEST_LINE = 64 * MIB
# The first that fits is taken. By likeliest language, a lone ³ or ° makes a table Japanese or Urdu.
_ENCODINGS = ["utf_8", "cp1252"]


def too_large(path: Path, limit: int) -> InputError:
    size = f"{limit / GIB:,.3g} GiB" if limit >= GIB else f"{limit / MIB:,g} MiB"
    return InputError(f"the file holds more than the limit of {size}: split it up", path)


@contextmanager
def open_bytes(path: Path, limit: int) -> Iterator[IO[bytes]]:
    """The content, to be read as often as need be. A pipe's is a copy, and so is a gzipped file's."""
    with ExitStack() as stack:
        try:
            if (size := path.stat().st_size) > limit:
                raise too_large(path, limit)
            file = stack.enter_context(path.open("rb"))
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            if size and not packed:
                yield file
                return
            source, copy = gzip.open(file) if packed else file, scratch_file()  # noqa: SIM115
            stack.callback(discard, copy)
            limit = min(limit, max(GIB, _MOST_PACKING * size))
            while chunk := source.read(MIB):
                with writing_scratch():
                    copy.write(chunk)
                    copy.flush()
                if copy.tell() > limit:
                    raise too_large(path, limit)
            copy.seek(0)
            yield copy
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"the gzip file is damaged ({error}): copy or export it again", path) from error
        except OSError as error:
            problem = f"cannot be read ({error.strerror}): check the path and its rights"
            raise InputError(problem, path) from error


def read_bytes(path: Path, limit: int) -> bytes:
    with open_bytes(path, limit) as file:
        return file.read()


def decode(content: bytes, path: Path) -> str:
    """Text whose lines end in a line feed."""
    return Text(io.BytesIO(content), path).read(len(content))


class Text:
    """A file's text, some whole lines at a time. They end in a line feed."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._path = path
        self._text = io.TextIOWrapper(file, self._encoding(file))

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def rewind(self) -> None:
        self._text.seek(0)

    def read(self, letters: int) -> str:
        """At least so many, until the end."""
        try:
            text, rest = self._text.read(letters), self._text.readline(_LONGEST_LINE)
        except UnicodeError as error:
            raise self._not_text() from error
        if "\0" in (text := (text + rest).rstrip("\0\x1a")):
            raise InputError("this is not text, or a NUL byte lies within it: save it as UTF-8", self._path)
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"a line is past the limit of {_LONGEST_LINE // MIB} MiB", self._path)
        return text

    def _encoding(self, file: IO[bytes]) -> str:
        """That which its byte-order mark gives, or else the first that fits all of it."""
        file.seek(0)
        marked, fitting = json.detect_encoding(file.read(4)), _ENCODINGS
        file.seek(0)
        if marked in ("utf-16", "utf-32"):
            return marked
        for chunk in _past_ascii(file):
            from charset_normalizer import from_bytes  # most files are spared loading it

            matches = from_bytes(chunk, cp_isolation=fitting, threshold=math.inf, preemptive_behaviour=False)
            if not matches:
                raise self._not_text()
            fitting = fitting[min(fitting.index(match.encoding) for match in matches) :]
        file.seek(0)
        return fitting[0].replace("utf_8", "utf_8_sig")

    def _not_text(self) -> InputError:
        return InputError("this is not text in a known encoding: save it as UTF-8", self._path)


def _past_ascii(file: IO[bytes]) -> Iterator[bytes]:
    """The chunks that are not ASCII, cut between the letters of UTF-8."""
    while chunk := file.read(MIB):
        if not chunk.isascii():
            following = file.read(3)
            beyond = re.sub(rb"^[\x80-\xbf]+", b"", following)
            file.seek(-len(beyond), io.SEEK_CUR)
            yield chunk + following.removesuffix(beyond)
