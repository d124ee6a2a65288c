"""The state folder: its lock, its files' version, and what happens to a damaged file."""

import contextlib
import errno
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from monitor.domain.errors import ConfigError, DiskError, InputError

FORMAT = 2  # of every file in the folder; a later version must still open the earlier ones
_DISK_FAULTS = (errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EIO)
JOURNAL, CHECKPOINT, RECORDS, CHARTS = "journal.db", "checkpoint.db", "records.db", "charts.db"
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
        raise (DiskError if error.errno in _DISK_FAULTS else ConfigError)(problem, folder) from None
    try:
        if os.statvfs(handle).f_flag & os.ST_RDONLY:
            raise DiskError(
                "this disk is read-only: mend it, or set `state_dir` to a writable folder", folder
            )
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
    """False for a new file. One from a later version is refused, and left as it is.

    SQLite's header has no checksum. So a number that is one bit from that of a known format is never given
    to a later one (after 1 and 2 comes 4), and such a file is left for its own checksums to judge.
    """
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > FORMAT and all((version ^ known).bit_count() > 1 for known in range(1, FORMAT + 1)):
        raise ConfigError(
            f"a later version of mainswatch wrote this (format {version}; this one reads up to {FORMAT}):"
            " run that version, or restore a backup of the state",
            path,
        )
    return bool(version or database.execute("SELECT 1 FROM sqlite_master").fetchone())


def create_tables(database: sqlite3.Connection, tables: str) -> None:
    database.executescript(f"BEGIN; {tables}; PRAGMA user_version = {FORMAT}; COMMIT")


def stamp(database: sqlite3.Connection) -> None:
    """In the transaction that writes this format, so that an earlier version never takes it for its own."""
    database.execute(f"PRAGMA user_version = {FORMAT}")


def is_damage(error: Exception) -> bool:
    """As opposed to a full disk, a lock or missing rights, which may pass."""
    return isinstance(error, DamagedError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _SIGNS_OF_DAMAGE


@contextlib.contextmanager
def garbled_as_damage(path: Path) -> Iterator[None]:
    """For the damage that SQLite does not call so."""
    try:
        yield
    except UnicodeDecodeError:  # its complaint quotes the table, and Python cannot decode that
        raise DamagedError("its list of tables is garbled") from None
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_READONLY and _written_by_no_sqlite(path):
            raise DamagedError("its header is garbled") from None
        raise


def _written_by_no_sqlite(path: Path) -> bool:
    """SQLite only reads a file whose write version, at byte 18, is above 2."""
    with path.open("rb") as file:
        return file.read(19)[18:] > b"\x02"


def set_aside(path: Path, why: str = "damaged") -> Path:
    """Rename a database, so that a new one can begin and nothing is overwritten."""
    aside = path.with_name(f"{why}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{path.name}")
    for ending in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{aside}{ending}")
    return aside


def remove(path: Path) -> None:
    for ending in _PARTS:
        Path(f"{path}{ending}").unlink(missing_ok=True)


def identity(path: Path) -> list[int | None]:
    """Which files the database and its log are. It changes if one is deleted, emptied or replaced."""
    numbers: list[int | None] = []
    for ending in ("", "-wal"):
        try:
            found = os.stat(f"{path}{ending}")  # noqa: PTH116 - at every commit, where Path is slow
            numbers.append(found.st_ino if found.st_size else None)
        except FileNotFoundError:
            numbers.append(None)
    return numbers


def is_emptied(path: Path) -> bool:
    """SQLite would take such a file for a new one."""
    return path.exists() and not path.stat().st_size


def damaged_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("damaged-*.db"))


def bytes_on_disk(path: Path) -> int:
    total = 0
    for ending in _PARTS:
        with contextlib.suppress(OSError):
            total += Path(f"{path}{ending}").stat().st_size
    return total
