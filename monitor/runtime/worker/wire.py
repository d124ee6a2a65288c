"""What passes between the daemon and its own worker, over pipes that only they hold."""

import pickle
import struct
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from types import SimpleNamespace
from typing import Generic, TypeVar

from monitor.domain.actions import Outcome
from monitor.domain.findings import Event
from monitor.domain.inputs import Input
from monitor.domain.meters import Meter
from monitor.domain.results import Snapshot
from monitor.domain.saved import Saved
from monitor.domain.settings import Settings
from monitor.publish.charts.downsampling import Lines
from monitor.store.units import UnitChange

LENGTH = struct.Struct("!Q")
Reply = TypeVar("Reply")


class Request(Generic[Reply]):
    """The worker answers each with its reply, or with a Failure."""


@dataclass(frozen=True, slots=True)
class Failure:
    problem: str
    traceback: str = ""


@dataclass(frozen=True, slots=True)
class View:
    snapshot: Snapshot
    series: bytes  # the snapshot as metrics
    rejected: Counter[tuple[str, str]]  # since the last view, by source and reason
    rows: tuple[Lines, ...] = ()  # since the last view, for the page's charts


@dataclass(frozen=True, slots=True)
class Stepped:
    changes: tuple[Event, ...]
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True, slots=True)
class Restored:
    position: int  # 0 with no checkpoint
    rows: int


@dataclass(frozen=True, slots=True)
class Unreadable:
    problem: str
    damaged: bool  # if not, it may well be readable later


@dataclass(frozen=True, slots=True)
class Stored:
    written: int = 0  # bytes
    problem: str = ""


class Forget(Enum):
    NOTHING = auto()
    OPEN_ROWS = auto()
    EVERYTHING = auto()


@dataclass(frozen=True)
class Configure(Request[None]):
    """Analyse this site from now on, keeping all that applies. If the site is refused, nothing changes."""

    meters: tuple[Meter, ...]
    settings: Settings
    inherited: Saved | None = None  # parts of another worker's state, for a new one to begin with


@dataclass(frozen=True)
class Bequeath(Request[Saved]):
    """Give the part of the state that reaches further back than the journal: the districts' history."""


@dataclass(frozen=True)
class Restore(Request[Restored | Unreadable]):
    path: Path


@dataclass(frozen=True)
class Step(Request[Stepped]):
    inputs: list[Input]
    forget: Forget = Forget.NOTHING
    repeated: bool = False  # an earlier worker has counted what it rejects


@dataclass(frozen=True)
class Look(Request[View]):
    """The districts' accounts are large, and change once a day."""

    has_accounts: bool = (
        False  # those of this worker's last view, which are then left out unless they changed
    )


@dataclass(frozen=True)
class FindUnitChanges(Request[list[UnitChange]]):
    folder: Path


@dataclass(frozen=True)
class Save(Request[Stored]):
    path: Path
    position: int


def frame(message: object) -> bytes:
    parts: list[bytes] = []  # pickle writes a large array as it is, so that is copied only once
    pickle.dump(message, SimpleNamespace(write=parts.append), pickle.HIGHEST_PROTOCOL)
    return b"".join([LENGTH.pack(sum(memoryview(part).nbytes for part in parts)), *parts])
