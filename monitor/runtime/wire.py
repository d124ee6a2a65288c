"""What passes between the daemon and its own worker, over pipes that only they hold."""

import pickle
import struct
from dataclasses import dataclass

from monitor.domain.findings import Event
from monitor.domain.results import Snapshot

LENGTH = struct.Struct("!Q")


@dataclass(frozen=True, slots=True)
class Cycle:
    changes: tuple[Event, ...]
    snapshot: Snapshot
    series: bytes  # the snapshot as metrics


@dataclass(frozen=True, slots=True)
class Failure:
    problem: str
    traceback: str = ""


def frame(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(body)) + body
