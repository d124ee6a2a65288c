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
    SHUT = "shut"  # state that a link is
    OPEN = "open"
    RELEASE = "release"  # leave it to the model and the meters again


ON_LINKS = (Verb.SHUT, Verb.OPEN, Verb.RELEASE)
NOT_ON_EVENTS = (Verb.MAINTAIN, Verb.END, *ON_LINKS)


@dataclass(frozen=True, slots=True)
class Action:
    """It takes effect after the rows of its step."""

    verb: Verb
    target: str = ""  # the id of an event, a window or a link
    time: int = 0  # by the wall clock
    duration: int = 0  # of a shelf or a window
    start: int | None = None  # of a window or a statement; at once if None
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
class Statement:
    """What an operator has said of a link."""

    link: str
    opened: bool | None  # None releases it
    start: int
    by: str = ""
    note: str = ""

    @property
    def verb(self) -> Verb:
        return Verb.RELEASE if self.opened is None else Verb.OPEN if self.opened else Verb.SHUT


@dataclass(frozen=True, slots=True)
class Outcome:
    action: Action
    problem: str = ""  # why it was refused
    summary: str = ""  # of the event, as it then stood, or of the statement
    event: Event | None = None
    window: Window | None = None
