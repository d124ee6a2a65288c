"""Gives each channel the news that is severe enough for it. No channel waits for another."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterable, Iterator

from prometheus_client.core import Metric

from monitor.config.schema import Config
from monitor.domain.findings import Event
from monitor.publish.notices.outbox import Commit, Outbox, subjects_of
from monitor.publish.notices.wording import notice_of
from monitor.publish.series import counter, gauge
from monitor.store.notes import Notes
from monitor.tables.names import counted

log = logging.getLogger(__name__)

_FAREWELL_SECONDS = 10


class Notifier:
    def __init__(self, config: Config, url: str, notes: Notes, commit: Commit) -> None:
        """`url` is where people reach the status page."""
        self._about, self._notes, self._commit = (config.site, config.timezone, url), notes, commit
        self.outboxes = [Outbox(*named, notes, commit) for named in config.alerts.channels.items()]
        self._forget_other_channels()

    def take(self, changes: Iterable[Event]) -> None:
        """The journal's next commit stores the notices. Call `release` after it."""
        for event in changes:
            for outbox in self.outboxes:
                if news := outbox.audience.hear(event, outbox.channel.severity):
                    outbox.waiting.append(notice_of(event, news, *self._about))

    def release(self) -> None:
        for outbox in self.outboxes:
            outbox.release()

    @contextlib.asynccontextmanager
    async def running(self, open_events: Iterable[Event]) -> AsyncIterator[None]:
        """A new channel is first told of the events that are open."""
        self.take(open_events)
        if any(outbox.waiting for outbox in self.outboxes):
            await self._commit()
        self.release()
        senders = [asyncio.create_task(outbox.run()) for outbox in self.outboxes]
        try:
            yield
        finally:
            for outbox in self.outboxes:
                outbox.finish()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*senders), _FAREWELL_SECONDS)

    def warnings(self) -> Iterator[str]:
        for outbox in self.outboxes:
            if outbox.problem:
                waiting = counted(len(outbox.waiting), "notice")
                yield f"Channel {outbox.name} is failing, with {waiting} waiting: {outbox.problem}."

    def families(self) -> Iterator[Metric]:
        each, label = [([outbox.name], outbox) for outbox in self.outboxes], ["channel"]
        failing = ((name, bool(outbox.problem)) for name, outbox in each)
        yield gauge("notices_failing", "Whether a channel's last try failed.", label, failing)
        waiting = ((name, len(outbox.waiting)) for name, outbox in each)
        yield gauge("notices_backlog", "Notices that a channel has not yet taken.", label, waiting)
        sent = ((name, outbox.sent) for name, outbox in each)
        yield counter("notices_sent", "Notices that a channel has taken.", label, sent)
        dropped = ((name, outbox.waiting.dropped) for name, outbox in each)
        yield counter("notices_dropped", "Notices that some recipient never got.", label, dropped)

    def _forget_other_channels(self) -> None:
        notes, names = self._notes, {outbox.channel.key: outbox.name for outbox in self.outboxes}
        for key, name in list(notes.on("channels").items()):
            if key not in names:
                if waiting := len(notes.on(subjects_of(key)[0])):
                    log.warning("channel %s has gone, and with it %s", name, counted(waiting, "notice"))
                for subject in subjects_of(key):
                    for note in list(notes.on(subject)):
                        notes.remove(subject, note)
                notes.remove("channels", key)
        for key, name in names.items():
            notes.put("channels", key, name)
