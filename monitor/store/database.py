"""The journal's SQLite file: numbered entries, and notes by subject and key. Every call blocks."""

import contextlib
import json
import sqlite3
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from monitor.store.folder import DamagedError, create_tables, garbled_as_damage, has_tables

_TABLES = """
    CREATE TABLE entries (
        position INTEGER PRIMARY KEY, time INTEGER NOT NULL, ends_step INTEGER NOT NULL,
        marks BLOB NOT NULL, body BLOB NOT NULL
    );
    CREATE TABLE notes (
        subject TEXT, key TEXT, value TEXT NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (subject, key)
    ) WITHOUT ROWID
"""
_SETTINGS = """
    PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 4194304
"""
_PAGE_ROWS, _PAGE_BYTES = 2000, 4_000_000  # of one read or deletion, so that no commit waits long


class Row(NamedTuple):
    position: int
    time: int  # when it was stored
    ends_step: bool  # the engine takes the entries up to here in one step
    marks: bytes  # by which the sources know a message that they have had
    body: bytes


class Extent(NamedTuple):
    size: int = 0  # bytes in use
    oldest: int | None = None  # when the first entry was stored
    first: int = 0  # positions; 0 with no entries
    last: int = 0


class Database:
    def __init__(self, path: Path, create: bool = True) -> None:
        self.path, self._create = path, create
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    def write(self, rows: Sequence[Row], notes: Mapping[tuple[str, str], str | None]) -> None:
        """One transaction, on the disk when this returns. A note of None is removed."""
        with self._open() as database:
            if not has_tables(database, self.path):
                database.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
                create_tables(database, _TABLES)
            database.execute("BEGIN IMMEDIATE")
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)
            for key, value in notes.items():
                if value is None:
                    database.execute("DELETE FROM notes WHERE subject = ? AND key = ?", key)
                else:
                    database.execute(
                        "REPLACE INTO notes VALUES (?, ?, ?, ?)", (*key, value, _checksum(*key, value))
                    )
            database.execute("COMMIT")

    def notes(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for subject, key, value, checksum in list(self._select("SELECT * FROM notes")):
            if checksum != _checksum(subject, key, value):
                raise DamagedError("a note fails its checksum")
            found.setdefault(subject, {})[key] = json.loads(value)
        return found

    def after(self, position: int) -> list[Row]:
        """The next few entries."""
        rows: list[Row] = []
        size = 0
        query = "SELECT * FROM entries WHERE position > ? ORDER BY position LIMIT ?"
        with contextlib.closing(self._select(query, position, _PAGE_ROWS)) as found:
            for values in found:
                _expect(values, int, int, int, bytes, bytes)
                if values[0] <= (rows[-1].position if rows else position):
                    raise DamagedError("its entries are out of order")
                rows.append(Row(*values))
                size += len(rows[-1].body)
                if size >= _PAGE_BYTES:
                    break
        return rows

    def latest_marks(self, entries: int) -> list[bytes]:
        """Of the last entries that have any, newest first."""
        query = (
            "SELECT marks FROM entries WHERE position > ? AND length(marks) ORDER BY position DESC LIMIT ?"
        )
        marks, size = [], 0
        with contextlib.closing(self._select(query, self.extent().last - 2 * entries, entries)) as found:
            for (blob,) in found:
                _expect([blob], bytes)
                marks.append(blob)
                size += len(blob)
                if size >= _PAGE_BYTES:
                    break
        return marks

    def extent(self) -> Extent:
        query = """
            SELECT (page_count - freelist_count) * page_size, time, position,
                (SELECT max(position) FROM entries)
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size,
                (SELECT time, position FROM entries ORDER BY position LIMIT 1)
        """
        for values in list(self._select(query)):
            _expect(values, int, int, int, int)
            return Extent(*values)
        return Extent()

    def prune(self, most_bytes: int, analysed: int, stored_before: int, saved: int) -> bool:
        """Remove a few of the oldest entries, and say whether there were any to remove.

        For room, those up to the position `analysed` may go; for their age, those up to `saved`.
        """
        excess, freed, last = self.extent().size - most_bytes, 0, None
        query = (
            "SELECT position, time, length(body) + length(marks) + 32 FROM entries ORDER BY position LIMIT ?"
        )
        with contextlib.closing(self._select(query, _PAGE_ROWS)) as found:
            for position, time, size in found:
                _expect([time, size], int, int)
                for_room, for_age = freed < excess and position <= analysed, time < stored_before
                if freed >= _PAGE_BYTES or not (for_room or (for_age and position <= saved)):
                    break
                freed, last = freed + size, position
        if last is not None:
            with self._open() as database:
                database.execute("DELETE FROM entries WHERE position <= ?", (last,))
                if self.path.stat().st_size > most_bytes + _PAGE_BYTES:  # the cap was lowered
                    database.executescript("PRAGMA incremental_vacuum")
        return last is not None

    def _select(self, query: str, *values: int) -> Generator[Any, None, None]:
        if self._connection is not None or self.path.exists():
            with self._open() as database:
                if has_tables(database, self.path):
                    with contextlib.closing(database.execute(query, values)) as cursor:
                        yield from cursor

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """After a failure the next call connects afresh, with no transaction left over."""
        cramped = False
        try:
            with garbled_as_damage():
                if self._connection is None:
                    cramped = self._connect_somehow()
                assert self._connection is not None
                yield self._connection
        except Exception:
            self.close()
            raise
        finally:
            if cramped:
                self.close()

    def _connect_somehow(self) -> bool:
        """With no room for the shared index, one process alone can still read the file. True if so."""
        try:
            self._connect(_SETTINGS)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_IOERR_SHMSIZE:
                raise
            self._connect(f"PRAGMA locking_mode = EXCLUSIVE; {_SETTINGS}")
            return True
        return False

    def _connect(self, settings: str) -> None:
        self.close()
        address = f"{self.path.absolute().as_uri()}?mode={'rwc' if self._create else 'rw'}"
        self._connection = sqlite3.connect(address, uri=True, isolation_level=None)
        self._connection.text_factory = lambda text: text.decode(
            errors="replace"
        )  # for the checksum to judge
        self._connection.executescript(settings)


def _checksum(*note: str) -> int:
    return zlib.crc32(ascii(note).encode())


def _expect(values: Sequence[object], *kinds: type) -> None:
    """SQLite reads some damaged pages without complaint."""
    if tuple(map(type, values)) != kinds:
        raise DamagedError("an entry is not in its form")
