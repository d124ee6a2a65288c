"""The engine's saved state, in pieces, of which a checkpoint writes only those that have changed."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from monitor.domain.saved import Saved
from monitor.store.folder import DamagedError, create_tables, garbled_as_damage, has_tables, remove, stamp

PIECE = 256 * 1024
_TABLES = """
    CREATE TABLE pieces (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE contents (digest TEXT NOT NULL, body BLOB NOT NULL)
"""


@dataclass(frozen=True, slots=True)
class Checkpoint:
    position: int  # of the last journal entry that it includes
    saved: Saved


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> int:
    """Replace the checkpoint whole or not at all, and return how many bytes of the state were new."""
    if not path.exists():  # so that a file with nothing in it can only be a damaged one
        draft = path.with_suffix(".draft")
        remove(draft)
        remove(path)  # its log must not meet its successor
        written = _write(draft, checkpoint)
        draft.rename(path)
        return written
    return _write(path, checkpoint)


def _write(path: Path, checkpoint: Checkpoint) -> int:
    with _connect(path) as database:
        if not has_tables(database, path):
            database.execute("PRAGMA page_size = 16384")
            create_tables(database, _TABLES)
        database.execute("BEGIN IMMEDIATE")
        stamp(database)
        before = {digest for (digest,) in database.execute("SELECT digest FROM pieces")}
        present, written = set(before), 0
        contents: dict[str, dict[str, Any]] = {}
        for key, value in checkpoint.saved.items():
            form, data = _flatten(value)
            contents[key] = form | {"pieces": []}
            for start in range(0, len(data), PIECE):
                piece = data[start : start + PIECE]
                digest = _digest(piece)
                contents[key]["pieces"].append(digest)
                before.discard(digest)
                if digest not in present:
                    present.add(digest)
                    database.execute("INSERT INTO pieces VALUES (?, ?)", (digest, piece))
                    written += len(piece)
        database.executemany("DELETE FROM pieces WHERE digest = ?", ((digest,) for digest in before))
        body = json.dumps({"position": checkpoint.position, "values": contents}).encode()
        database.execute("DELETE FROM contents")
        database.execute("INSERT INTO contents VALUES (?, ?)", (_digest(body), body))
        database.execute("COMMIT")
    return written


def copy_checkpoint(path: Path, to: Path) -> None:
    """Nothing is left of a copy that fails."""
    remove(to)
    try:
        with _connect(path) as database, _connect(to) as copy:
            database.backup(copy)
    except BaseException:
        remove(to)
        raise


def read_checkpoint(path: Path) -> Checkpoint | None:
    """Raises DamagedError, or sqlite3's errors, unless every byte is as it was written."""
    if not path.exists():
        return None
    with _connect(path) as database:
        contents = _contents(database, path)
        saved = {}
        for key, form in contents["values"].items():
            data = bytearray()
            for digest in form["pieces"]:
                row = database.execute("SELECT body FROM pieces WHERE digest = ?", (digest,)).fetchone()
                data += _checked(row and row[0], digest, key)
            saved[key] = _rebuild(form, data)
    return Checkpoint(contents["position"], saved)


def checkpoint_position(path: Path) -> int | None:
    """None if there is no checkpoint."""
    if not path.exists():
        return None
    with _connect(path) as database:
        contents = _contents(database, path)
    return int(contents["position"])


@contextlib.contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database, garbled_as_damage(path):
        database.text_factory = lambda text: text.decode(errors="replace")  # for the checksum to judge
        database.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = OFF")
        yield database


def _contents(database: sqlite3.Connection, path: Path) -> Any:
    row = has_tables(database, path) and database.execute("SELECT body, digest FROM contents").fetchone()
    if not row:
        raise DamagedError("it is empty")
    return json.loads(_checked(row[0], row[1], "the list of contents"))


def _digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _checked(body: object, digest: str, what: str) -> bytes:
    if not isinstance(body, bytes) or _digest(body) != digest:
        raise DamagedError(f"{what} fails its checksum")
    return body


def _flatten(value: Any) -> tuple[dict[str, Any], memoryview]:
    if not isinstance(value, np.ndarray):
        return {}, memoryview(json.dumps(value).encode())
    if value.dtype.hasobject:
        raise TypeError("an array of objects cannot be saved")
    # Sums can differ in their last bit with the layout, so a restored array keeps it.
    order = "F" if np.isfortran(value) else "C"
    form = {"dtype": dtype_to_descr(value.dtype), "shape": value.shape, "order": order}
    return form, np.ravel(value.T if order == "F" else value).view(np.uint8).data


def _rebuild(form: dict[str, Any], data: bytearray) -> Any:
    if "dtype" not in form:
        return json.loads(data)
    return np.frombuffer(data, descr_to_dtype(form["dtype"])).reshape(form["shape"], order=form["order"])
