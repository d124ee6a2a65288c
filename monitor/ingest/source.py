"""The contract of a live source, and the reconnection that every source shares."""

import asyncio
import logging
import random
import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, NoReturn, Protocol

from monitor.broker import IN_FLIGHT
from monitor.domain.arrays import Floats, Ints
from monitor.domain.inputs import Readings, SourceStatus
from monitor.ingest.inbox import Inbox, Receipt, now

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 15.0
_LOGGED_A_SECOND = 20


class Reason(StrEnum):
    """Why a source could not use what it was sent."""

    MALFORMED = "malformed"
    NOT_A_NUMBER = "not_a_number"
    BAD_QUALITY = "bad_quality"
    BAD_TIMESTAMP = "bad_timestamp"
    UNKNOWN_TOPIC = "unknown_topic"
    RETAINED = "retained"
    UNDATED = "undated"
    BAD_NODE = "bad_node"
    OVERFLOW = "overflow"
    NO_BIRTH = "no_birth"
    TOO_LARGE = "too_large"
    OVERLOAD = "overload"
    BAD_FILE = "bad_file"


class Limit(StrEnum):
    """What a server can grant less of than we ask, so that readings can be lost."""

    QOS = "qos"
    SESSION = "session"
    QUEUE = "queue"


def notes_on(source: str) -> str:
    """The subject of a source's notes in the journal."""
    return f"source {source}"


class Feed:
    """Where one source puts its readings, and says how it is doing."""

    def __init__(self, name: str, inbox: Inbox) -> None:
        self.name = name
        self.up = False
        self.problem = "not connected yet"
        self.readings = 0
        self.unstamped = 0  # readings that were given their time of arrival
        self.backfilled = 0  # readings fetched from a server's history
        self.last_reading: int | None = None  # when it arrived
        self.rejected: dict[str, int] = {reason.value: 0 for reason in Reason}
        self.refused: dict[str, str] = {}  # addresses that the server will not give us, and why
        self.limits: dict[str, str] = {}  # what each that is in force means
        self.certificates: dict[str, int] = {}  # when each expires, by role
        self.marks: deque[int] = deque(maxlen=IN_FLIGHT)  # of the latest QoS 1 messages
        self.notes: dict[str, Any] = {}  # what the source must know again after a restart
        self._inbox = inbox
        self._log_second = 0
        self._logged: Counter[Reason] = Counter()

    def connected(self) -> None:
        """Call once readings can flow, and before the first."""
        if not self.up:
            self.up, self.problem = True, ""
            self._inbox.put(SourceStatus(self.name, True, now()))
            log.info("source %s is up", self.name, extra={"about": self.name})

    def lost(self, problem: str) -> None:
        if self.up:
            self._inbox.put(SourceStatus(self.name, False, now()))
        if problem != self.problem:
            log.warning("source %s is down: %s; retrying", self.name, problem, extra={"about": self.name})
        self.up, self.problem = False, problem

    def limit(self, limit: Limit, in_force: bool, meaning: str) -> None:
        if not in_force:
            self.limits.pop(limit.value, None)
        elif self.limits.get(limit) != meaning:
            self.limits[limit.value] = meaning
            log.warning("source %s: %s", self.name, meaning, extra={"about": (self.name, limit)})

    def put(self, meter: Ints, time: Ints, value: Floats) -> None:
        if len(meter):
            self._inbox.put(Readings(self.name, meter, time, value))
            self.readings += len(meter)
            self.last_reading = now()

    def when_stored(self, receipt: Receipt, marks: list[int], repeatable: int) -> None:
        self.remember(marks)
        self._inbox.when_stored(receipt, self.name, marks, repeatable)

    def note(self, changes: Mapping[str, Any]) -> None:
        """They are stored with the readings so far. None removes a note."""
        for key, value in changes.items():
            self._inbox.notes[notes_on(self.name), key] = self.notes[key] = value
            if value is None:
                del self.notes[key]

    def remember(self, marks: Iterable[int]) -> None:
        """Note messages as taken, oldest first, so that they are known if they come again."""
        self.marks.extend(marks)

    @property
    def full(self) -> bool:
        return self._inbox.full

    async def room(self) -> None:
        """Wait while the analysis is behind."""
        await self._inbox.room()

    def reject(self, reason: Reason, address: str, detail: object, count: int = 1) -> None:
        self.rejected[reason] += count
        # Making a log record costs more than a reading, even one that the log then leaves out.
        second = int(time.monotonic())
        if second != self._log_second:
            self._log_second = second
            self._logged.clear()
        self._logged[reason] += 1
        if self._logged[reason] <= _LOGGED_A_SECOND:
            about = {"about": (self.name, reason)}
            log.warning("source %s: %s at %.200r: %.400s", self.name, reason, address, detail, extra=about)


class Source(Protocol):
    async def stream(self, feed: Feed) -> NoReturn:
        """Connect once and deliver until the link fails. Then release it, and raise the cause."""


async def keep_streaming(source: Source, feed: Feed) -> NoReturn:
    """Run a source for ever, backing off between attempts."""
    delay = FIRST_RETRY_SECONDS
    task = asyncio.current_task()
    assert task is not None
    while not task.cancelling():  # a library that is closing a link can swallow the cancellation
        began = time.monotonic()
        try:
            await source.stream(feed)
        except Exception as error:
            feed.lost(describe(error))
        if time.monotonic() - began > 2 * LAST_RETRY_SECONDS:  # a link that flaps keeps backing off
            delay = FIRST_RETRY_SECONDS
        await asyncio.sleep(delay * random.uniform(0.5, 1))
        delay = min(2 * delay, LAST_RETRY_SECONDS)
    raise asyncio.CancelledError


def describe(error: Exception) -> str:
    return str(error) or ("no answer in time" if isinstance(error, TimeoutError) else type(error).__name__)
