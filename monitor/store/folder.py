"""The state folder: its lock, its files' version, and what happens to a damaged file."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from monitor.domain.errors import ConfigError, InputError

FORMAT = 1  # of every file in the folder; a later version must still open the earlier ones
JOURNAL, CHECKPOINT = "journal.db", "checkpoint.db"
_PARTS = ("-wal", "-shm", "-journal", "")  # the database last, so that its log never meets its successor
# Our statements are fixed and our values small, so the last three can only come of the file.
_SIGNS_OF_DAMAGE = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_TOOBIG,
    sqlite3.SQLITE_CONSTRAINT,
)


class DamagedError(Exception):
    """A file does not hold what was written to it."""


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself: it needs no disk space, and ends with its process."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        problem = f"cannot keep the state here ({error.strerror}): set `state_dir` to a folder of its own"
        raise ConfigError(problem, folder) from None
    try:
        if not os.access(folder, os.W_OK):
            raise ConfigError(
                "the state cannot be written here: set `state_dir` to a writable folder", folder
            )
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            problem = "another mainswatch is using this state: stop it, or give each its own `state_dir`"
            raise InputError(problem, folder) from None
        yield
    finally:
        os.close(handle)


def has_tables(database: sqlite3.Connection, path: Path) -> bool:
    """False for a new file. One from a later version is refused, and left as it is."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise ConfigError(
            f"a later version of mainswatch wrote this (format {version}; this one reads up to {FORMAT}):"
            " run that version, or restore a backup of the state",
            path,
        )
    return bool(version)


def create_tables(database: sqlite3.Connection, tables: str) -> None:
    database.executescript(f"BEGIN; {tables}; PRAGMA user_version = {FORMAT}; COMMIT")


def is_damage(error: Exception) -> bool:
    """As opposed to a full disk, a lock or missing rights, which may pass."""
    return isinstance(error, DamagedError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _SIGNS_OF_DAMAGE


@contextlib.contextmanager
def garbled_as_damage() -> Iterator[None]:
    """SQLite's complaint about a garbled table quotes it, and Python cannot decode that."""
    try:
        yield
    except UnicodeDecodeError:
        raise DamagedError("its list of tables is garbled") from None


def set_aside(path: Path, why: str = "damaged") -> Path:
    """Rename a database, so that a new one can begin and nothing is overwritten."""
    aside = path.with_name(f"{why}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{path.name}")
    for ending in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{aside}{ending}")
    return aside


def damaged_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("damaged-*.db"))


def bytes_on_disk(path: Path) -> int:
    total = 0
    for ending in _PARTS:
        with contextlib.suppress(OSError):
            total += Path(f"{path}{ending}").stat().st_size
    return total
