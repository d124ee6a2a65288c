"""The files that a folder holds, and which of them their writers have finished."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Self

from monitor.domain.errors import InputError
from monitor.domain.inputs import OLDEST
from monitor.ingest.inbox import now

_UNFINISHED = (".*", "~*", "*~", "*.tmp", "*.temp", "*.part", "*.partial", "*.filepart", "*.crdownload")
_SEALED = ("*.gz", "*.xlsx", "*.xlsm", "*.parquet")  # half of one cannot be read


class Version(NamedTuple):
    """It changes with any write to a file, even one that puts back its time of modification."""

    size: int
    modified: int  # ns
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@dataclass(slots=True)
class Listing:
    """Names are relative to the folder, with / between their parts."""

    files: dict[str, Version] = field(default_factory=dict)  # oldest first
    unreadable: dict[str, str] = field(default_factory=dict)  # and why


def matches(name: str, *patterns: str) -> bool:
    """By its whole name or its last part, in any case."""
    spellings = name.casefold(), name.rpartition("/")[2].casefold()
    return any(fnmatchcase(each, pattern.casefold()) for pattern in patterns for each in spellings)


def list_files(folder: Path, pattern: str) -> Listing:
    """Raises InputError if the folder itself cannot be read."""
    listing, oldest = Listing(), 1000 * (now() - OLDEST)

    def refused(error: OSError) -> None:
        problem = f"cannot be read ({error.strerror}): check the path, its mount and its rights"
        if Path(error.filename) == folder:
            raise InputError(problem, folder)
        if not isinstance(error, FileNotFoundError):  # it was tidied away just now
            listing.unreadable[_shown(Path(error.filename).relative_to(folder).as_posix())] = problem

    for parent, folders, names in os.walk(folder, onerror=refused):
        folders[:] = [name for name in folders if not matches(name, *_UNFINISHED)]
        within = Path(parent).relative_to(folder)
        for name in ((within / each).as_posix() for each in names if not matches(each, *_UNFINISHED)):
            try:
                status = (folder / name).stat() if matches(name, pattern) else None
            except OSError as error:
                refused(error)
                continue
            if not (status and stat.S_ISREG(status.st_mode) and status.st_size):
                continue
            if name != (shown := _shown(name)):
                listing.unreadable[shown] = "its name is not UTF-8: have it renamed"
            elif max(status.st_mtime_ns, status.st_ctime_ns) > oldest:
                listing.files[name] = Version.of(status)
    listing.files = dict(sorted(listing.files.items(), key=lambda each: (each[1].modified, each[0])))
    return listing


def version_of(path: Path) -> Version | None:
    with suppress(OSError):
        return Version.of(path.stat())
    return None


def may_be_cut(path: Path) -> bool:
    """Text that stops within a line may stop within a number."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        return not (matches(path.name, *_SEALED) or file.read().rstrip(b"\0").endswith((b"\n", b"\r")))
    return False


def _shown(name: str) -> str:
    return name.encode(errors="replace").decode()
