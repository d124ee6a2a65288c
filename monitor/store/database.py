"""The journal's SQLite file: numbered entries, and notes by subject and key. Every call blocks."""

import contextlib
import json
import logging
import sqlite3
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from monitor.store.folder import (
    DamagedError,
    create_tables,
    garbled_as_damage,
    has_tables,
    identity,
    is_emptied,
    remove,
    set_aside,
    stamp,
)
from monitor.store.tally import Count

log = logging.getLogger(__name__)

_TABLES = """
    CREATE TABLE entries (
        position INTEGER PRIMARY KEY, time INTEGER NOT NULL, ends_step INTEGER NOT NULL,
        marks BLOB NOT NULL, body BLOB NOT NULL, readings INTEGER NOT NULL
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
    readings: int = 0  # format 1 does not say


class Extent(NamedTuple):
    size: int = 0  # bytes in use
    oldest: int | None = None  # when the first entry was stored
    first: int = 0  # positions; 0 with no entries
    last: int = 0


class Database:
    def __init__(self, path: Path, create: bool = True) -> None:
        self.path, self._create = path, create
        self._connection: sqlite3.Connection | None = None
        self._files: list[int | None] | None = None  # those that this connection has written to

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._files = None

    def write(self, rows: Sequence[Row], notes: Mapping[tuple[str, str], str | None]) -> None:
        """One transaction, on the disk when this returns. A note of None is removed."""
        self._keep_in_place()
        with self._open() as database:
            if self._files is None:
                self._prepare(database)
            database.execute("BEGIN IMMEDIATE")
            if self._files is None:
                stamp(database)
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", rows)
            for key, value in notes.items():
                if value is None:
                    database.execute("DELETE FROM notes WHERE subject = ? AND key = ?", key)
                else:
                    database.execute(
                        "REPLACE INTO notes VALUES (?, ?, ?, ?)", (*key, value, _checksum(*key, value))
                    )
            database.execute("COMMIT")
            self._files = self._files or identity(self.path)

    def _prepare(self, database: sqlite3.Connection) -> None:
        if not has_tables(database, self.path):
            database.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
            create_tables(database, _TABLES)
        elif not database.execute(
            "SELECT 1 FROM pragma_table_info('entries') WHERE name = 'readings'"
        ).fetchall():
            create_tables(database, "ALTER TABLE entries ADD readings INTEGER NOT NULL DEFAULT 0")

    def _keep_in_place(self) -> None:
        """SQLite would go on writing to a deleted file. While it is open, it can be put back."""
        if self._files is None or self._connection is None:
            return
        if (files := identity(self.path)) == self._files:
            return
        if is_emptied(self.path) or is_emptied(Path(f"{self.path}-wal")):
            raise DamagedError("it or its log has been emptied")
        log.error("%s or its log was deleted or replaced, and is being put back", self.path)
        with contextlib.closing(self):  # which moves the log's entries into the database
            if files[0] == self._files[0]:
                return
            self.path.parent.mkdir(0o700, exist_ok=True)
            remove(draft := self.path.with_suffix(".draft"))
            try:
                with contextlib.closing(sqlite3.connect(draft)) as copy:
                    self._connection.backup(copy)
            except sqlite3.Error:
                remove(draft)
                raise
            finally:
                self.close()
                if self.path.exists():
                    set_aside(self.path, "replaced")
                remove(self.path)
        draft.rename(self.path)

    def notes(self) -> dict[str, dict[str, Any]]:
        return self._notes("SELECT * FROM notes")

    def note(self, subject: str, key: str) -> Any:
        """None if there is none."""
        return (
            self._notes("SELECT * FROM notes WHERE subject = ? AND key = ?", subject, key)
            .get(subject, {})
            .get(key)
        )

    def _notes(self, query: str, *values: str) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        for subject, key, value, checksum in list(self._select(query, *values)):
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
                _expect(Row(*values), int, int, int, bytes, bytes, int)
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

    def prune(self, most_bytes: int, analysed: int, expired: int) -> Count:
        """Remove a few of the oldest entries: those up to `expired`, and for room, those up to `analysed`."""
        if self._files is None:  # it may not have today's columns yet
            return Count()
        excess, freed, last, removed = self.extent().size - most_bytes, 0, None, Count()
        query = """
            SELECT position, readings, length(body) + length(marks) + 32
            FROM entries ORDER BY position LIMIT ?
        """
        with contextlib.closing(self._select(query, _PAGE_ROWS)) as found:
            for position, readings, size in found:
                _expect([readings, size], int, int)
                if freed >= _PAGE_BYTES or position > max(expired, analysed if freed < excess else 0):
                    break
                freed, last, removed = freed + size, position, removed + Count(1, readings)
        if last is not None:
            with self._open() as database:
                database.execute("DELETE FROM entries WHERE position <= ?", (last,))
                if self.path.stat().st_size > most_bytes + _PAGE_BYTES:  # the cap was lowered
                    database.executescript("PRAGMA incremental_vacuum")
        return removed

    def _select(self, query: str, *values: int | str) -> Generator[Any, None, None]:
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
            with garbled_as_damage(self.path):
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
        if self._create:
            self.path.parent.mkdir(0o700, exist_ok=True)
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
