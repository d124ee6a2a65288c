"""One channel's notices: stored with the change that made them, then sent in order until each is taken."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from pydantic import TypeAdapter

from monitor.config.channels import Channel
from monitor.publish.notices.delivery import Reached, deliver_aside
from monitor.publish.notices.wording import Notice
from monitor.store.audience import Audience
from monitor.store.ledger import NoteQueue
from monitor.store.notes import Notes

log = logging.getLogger(__name__)

BACKLOG = 1000
_FIRST_PAUSE_SECONDS, _LAST_PAUSE_SECONDS = 1.0, 60.0
_PARTIAL_TRIES = 5  # after which the recipients that refuse a notice no longer hold up those that took it
_NOTICE = TypeAdapter(Notice)
Commit = Callable[[], Awaitable[object]]


def subjects_of(key: str) -> tuple[str, str]:
    """Of the notes that hold a channel's notices, and what it has heard."""
    return f"notices/{key}", f"heard/{key}"


class Outbox:
    def __init__(self, name: str, channel: Channel, notes: Notes, commit: Commit) -> None:
        self.name, self.channel, self._commit = name, channel, commit
        waiting, heard = subjects_of(channel.key)
        self.waiting, self.audience = NoteQueue(notes, waiting, _NOTICE, BACKLOG), Audience(notes, heard)
        self.sent = 0
        self.problem = ""
        self._released = self.waiting.next  # notices from this number on may not be stored yet
        self._work, self._finishing = asyncio.Event(), asyncio.Event()

    def release(self) -> None:
        self._released = self.waiting.next
        self._work.set()

    def finish(self) -> None:
        """Make `run` return, once nothing waits or a try has failed."""
        self._finishing.set()
        self._work.set()

    async def run(self) -> None:
        try:  # a URL that cannot work should show now, and not at the first burst
            await asyncio.to_thread(self.channel.service)
        except (OSError, ValueError) as error:
            self._note(str(error))
        while True:
            self._work.clear()
            if self.waiting and self.waiting.first()[0] < self._released:
                if not await self._send(*self.waiting.first()):
                    return
            elif self._finishing.is_set():
                return
            else:
                await self._work.wait()

    async def _send(self, number: int, notice: Notice) -> bool:
        """With each delivery stored before the next begins, a crash can repeat only the one in flight."""
        reached: Reached = set()
        pause, partial_tries = _FIRST_PAUSE_SECONDS, 0
        while True:
            self._note(await deliver_aside(self.channel, notice, reached))
            partial_tries += bool(reached)
            if not self.problem or partial_tries == _PARTIAL_TRIES:
                break
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._finishing.wait(), pause)
                return False
            pause = min(2 * pause, _LAST_PAUSE_SECONDS)
        self.sent += not self.problem
        self.waiting.dropped += bool(self.problem)
        self.waiting.remove(number)
        await asyncio.shield(self._commit())
        return True

    def _note(self, problem: str) -> None:
        if problem and problem != self.problem:
            log.warning("notices by channel %s are not getting out: %s", self.name, problem)
        elif self.problem and not problem:
            log.info("notices by channel %s are getting out again", self.name)
        self.problem = problem
