"""What operators do about events, and what comes of it."""

from dataclasses import dataclass
from enum import StrEnum

from monitor.domain.findings import Event, Kind, Resolution


class Verb(StrEnum):
    ACK = "ack"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"
    ACCEPT = "accept"
    UNACCEPT = "unaccept"
    FOUND = "found"  # record what a crew found
    MAINTAIN = "maintain"  # declare a maintenance window
    END = "end"  # one early, or call it off


@dataclass(frozen=True, slots=True)
class Action:
    """It takes effect after the rows of its step."""

    verb: Verb
    target: str = ""  # the id of an event or a window
    time: int = 0  # by the wall clock
    duration: int = 0  # of a shelf or a window
    start: int | None = None  # of a window; at once if None
    meters: tuple[str, ...] = ()  # of a window, the whole site if empty; or those of an event, as shown
    by: str = ""  # as the operator gave it
    via: str = ""  # as the daemon saw it
    note: str = ""
    ticket: str = ""  # pairs it with its outcome
    kind: Kind | None = None  # with `meters` and `size`, the event as shown: no more than that is accepted
    size: float | None = None
    found: Resolution | None = None


@dataclass(frozen=True, slots=True)
class Window:
    """A time of maintenance, from `start` to just before `end`."""

    id: str
    start: int
    end: int
    meters: tuple[str, ...] = ()  # the whole site if empty
    by: str = ""
    note: str = ""


@dataclass(frozen=True, slots=True)
class Outcome:
    action: Action
    problem: str = ""  # why it was refused
    summary: str = ""  # of the event, as it then stood
    event: Event | None = None
    window: Window | None = None
