"""Every event, with its changes, what was done about it and its evidence. Every call blocks."""

import contextlib
import hashlib
import json
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import zstandard
from pydantic import TypeAdapter

from monitor.domain.actions import NOT_ON_EVENTS, Outcome
from monitor.domain.findings import Area, Event
from monitor.store.entries import as_json
from monitor.store.folder import DamagedError, create_tables, garbled_as_damage, has_tables, stamp
from monitor.store.ledger import Entry

MOST_BYTES = 256 * 2**20  # beyond which the oldest cleared events go
_FIRST_KEPT, _LAST_KEPT = 50, 150  # of one event's changes, and likewise of the actions on it
_NAMES_KEPT = 5  # meters and elements of a past change
_EVENT, _OUTCOME = TypeAdapter(Event), TypeAdapter(Outcome)
_TABLES = """
    CREATE TABLE events (
        id TEXT PRIMARY KEY, raised INTEGER NOT NULL, cleared INTEGER, kind TEXT, severity TEXT, outcome TEXT,
        words TEXT, notes TEXT DEFAULT '', dropped INTEGER DEFAULT 0, finished INTEGER, body BLOB NOT NULL
    );
    CREATE INDEX events_by_time ON events (raised);
    CREATE TABLE meters (event TEXT REFERENCES events ON DELETE CASCADE, tag TEXT, PRIMARY KEY (event, tag))
        WITHOUT ROWID;
    CREATE TABLE entries (
        event TEXT REFERENCES events ON DELETE CASCADE, digest BLOB, is_action INTEGER, body BLOB NOT NULL,
        UNIQUE (event, digest)
    );
    CREATE TABLE evidence (event TEXT PRIMARY KEY REFERENCES events ON DELETE CASCADE, body BLOB NOT NULL)
"""
_FILTERS = {
    "kind": "kind = ?",
    "severity": "severity = ?",
    "outcome": "outcome = ?",
    "meter": "EXISTS (SELECT 1 FROM meters WHERE event = id AND tag = ?)",
    "since": "(cleared IS NULL OR cleared >= ?)",
    "until": "raised < ?",
}


@dataclass(frozen=True, slots=True)
class Record:
    event: Event
    changes: tuple[Event, ...] = ()  # oldest first, as are the actions
    actions: tuple[Outcome, ...] = ()
    dropped: int = 0  # entries from the middle of a long life
    evidence: Any = None


@dataclass(frozen=True, slots=True)
class Search:
    """An event matches if it has every word, meets every filter that is given, and was open in the time."""

    words: str = ""
    kind: str | None = None
    severity: str | None = None
    outcome: str | None = None
    meter: str | None = None
    since: int | None = None
    until: int | None = None


class Records:
    def __init__(self, path: Path, most_bytes: int = MOST_BYTES) -> None:
        self.path, self._most_bytes, self._turn = path, most_bytes, threading.Lock()

    def is_empty(self) -> bool:
        with self._open() as database:
            return database.execute("SELECT 1 FROM events LIMIT 1").fetchone() is None

    def file(self, entries: Iterable[Entry]) -> None:
        """All or none. An entry that was filed before changes nothing, so a crash can repeat it."""
        with self._open() as database:
            stamp(database)
            for entry in entries:
                if entry.event is not None:
                    _file_change(database, entry.key, entry.event)
                elif entry.outcome is not None and entry.outcome.action.verb not in NOT_ON_EVENTS:
                    _file_action(database, entry.outcome)
            self._make_room(database)

    def keep_evidence(self, evidence: Iterable[tuple[Event, Any]]) -> None:
        """Each is a JSON value. That of a cleared event is its last."""
        with self._open() as database:
            for event, value in evidence:
                query = "REPLACE INTO evidence SELECT id, ? FROM events WHERE id = ?"
                database.execute(query, (_pack(value), event.id))
                query = "UPDATE events SET finished = 1 WHERE id = ? AND cleared = ?"
                database.execute(query, (event.id, event.cleared))
            self._make_room(database)

    def unfinished(self, among: Collection[str] | None = None) -> list[Record]:
        """The events whose evidence is still being gathered, with what there is of it."""
        query = """
            SELECT events.body, evidence.body FROM events LEFT JOIN evidence ON event = id WHERE NOT finished
        """
        with self._open() as database:
            if among is None:
                rows = database.execute(query).fetchall()
            else:
                rows = [row for name in among for row in database.execute(f"{query} AND id = ?", (name,))]
        return [Record(_event(body), evidence=evidence and _unpack(evidence)) for body, evidence in rows]

    def read(self, name: str) -> Record | None:
        query = """
            SELECT events.body, dropped, evidence.body FROM events LEFT JOIN evidence ON event = id
            WHERE id = ?
        """
        with self._open() as database:
            if (row := database.execute(query, (name,)).fetchone()) is None:
                return None
            query = "SELECT is_action, body FROM entries WHERE event = ? ORDER BY rowid"
            entries = database.execute(query, (name,)).fetchall()
        changes = tuple(_event(body) for is_action, body in entries if not is_action)
        actions = tuple(_OUTCOME.validate_python(_unpack(body)) for is_action, body in entries if is_action)
        return Record(_event(row[0]), changes, actions, row[1], row[2] and _unpack(row[2]))

    def search(self, search: Search, skip: int, most: int) -> tuple[int, list[Event]]:
        """How many match, and some of them, the newest first."""
        tests = [(test, getattr(search, name)) for name, test in _FILTERS.items()]
        tests = [(test, value) for test, value in tests if value is not None]
        tests += [("instr(words || notes, ?)", word) for word in search.words.casefold().split()]
        where, values = " AND ".join(test for test, _ in tests) or "1", [value for _, value in tests]
        with self._open() as database:
            (count,) = database.execute(f"SELECT count(*) FROM events WHERE {where}", values).fetchone()
            query = f"SELECT body FROM events WHERE {where} ORDER BY raised DESC, rowid DESC LIMIT ? OFFSET ?"
            rows = database.execute(query, [*values, most, min(skip, count)]).fetchall()
        return count, [_event(body) for (body,) in rows]

    def _make_room(self, database: sqlite3.Connection) -> None:
        used = """
            SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size
        """
        oldest = "SELECT id FROM events WHERE cleared IS NOT NULL ORDER BY raised LIMIT 1"
        while database.execute(used).fetchone()[0] > self._most_bytes:
            if not database.execute(f"DELETE FROM events WHERE id = ({oldest})").rowcount:
                return

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with (
            self._turn,
            garbled_as_damage(self.path),
            contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as database,
        ):
            if not has_tables(database, self.path):
                create_tables(database, _TABLES)
            database.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; BEGIN")
            yield database
            database.execute("COMMIT")


def _file_change(database: sqlite3.Connection, key: str, event: Event) -> None:
    finding, whole = event.finding, as_json(_EVENT, event)
    query = "INSERT OR IGNORE INTO events (id, raised, body) VALUES (?, ?, '')"
    database.execute(query, (event.id, int(event.raised)))
    meters, elements = finding.meters[:_NAMES_KEPT], finding.elements[:_NAMES_KEPT]
    brief = replace(
        event, finding=replace(finding, meters=meters, elements=elements, area=Area()), includes=()
    )
    if not _add_entry(database, event.id, [key, whole], False, as_json(_EVENT, brief)):
        return
    words = [event.id, finding.kind, finding.district, finding.summary, *finding.meters, *finding.elements]
    database.execute(
        "UPDATE events SET (cleared, kind, severity, outcome, words, finished, body) = (?, ?, ?, ?, ?, 0, ?)"
        " WHERE id = ?",
        (
            whole["cleared"],
            finding.kind,
            finding.severity,
            event.outcome,
            _searchable(words),
            _pack(whole),
            event.id,
        ),
    )
    database.execute("DELETE FROM meters WHERE event = ?", (event.id,))
    database.executemany("REPLACE INTO meters VALUES (?, ?)", ((event.id, tag) for tag in finding.meters))


def _file_action(database: sqlite3.Connection, outcome: Outcome) -> None:
    action, whole = outcome.action, as_json(_OUTCOME, outcome)
    row = database.execute("SELECT body FROM events WHERE id = ?", (action.target,)).fetchone()
    if row is None or not _add_entry(database, action.target, whole, True, whole):
        return
    query = "UPDATE events SET notes = substr(notes || ?, -20000) WHERE id = ?"
    database.execute(query, (_searchable([action.by, action.note]), action.target))
    if action.found is not None and not outcome.problem:
        body = _pack(_unpack(row[0]) | {"outcome": action.found})
        query = "UPDATE events SET (outcome, body) = (?, ?) WHERE id = ?"
        database.execute(query, (action.found, body, action.target))


def _add_entry(database: sqlite3.Connection, event: str, identity: Any, is_action: bool, value: Any) -> bool:
    """False if it was already there."""
    digest = hashlib.sha256(json.dumps(identity).encode()).digest()[:12]
    query = "INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)"
    if not database.execute(query, (event, digest, is_action, _pack(value))).rowcount:
        return False
    query = "SELECT rowid FROM entries WHERE event = ? AND is_action = ? ORDER BY rowid"
    for row in database.execute(query, (event, is_action)).fetchall()[_FIRST_KEPT:-_LAST_KEPT]:
        database.execute("DELETE FROM entries WHERE rowid = ?", row)
        database.execute("UPDATE events SET dropped = dropped + 1 WHERE id = ?", (event,))
    return True


def _searchable(texts: Iterable[str]) -> str:
    return "".join(f"{text}\n" for text in texts).casefold().replace("\0", " ")


def _event(body: bytes) -> Event:
    return _EVENT.validate_python(_unpack(body))


def _pack(value: Any) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(json.dumps(value).encode())


def _unpack(body: bytes) -> Any:
    try:
        return json.loads(zstandard.ZstdDecompressor().decompressobj().decompress(body))
    except (zstandard.ZstdError, TypeError, ValueError) as error:
        raise DamagedError(f"a record fails its checksum ({error})") from None
