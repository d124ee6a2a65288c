"""Runs one live source, and shows what it has given the engine."""

import asyncio
import math

from monitor.domain.inputs import Readings
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY, SECOND
from monitor.ingest.inbox import CAPACITY, Inbox
from monitor.ingest.source import Feed, keep_streaming
from tests.servers import until

WALL = Settings(step=SECOND // 10, learn=DAY, clock=Clock.WALL)
DATA = Settings(step=SECOND, learn=DAY, clock=Clock.DATA)


class Watch:
    def __init__(self, loop, source, capacity=CAPACITY, marks=()):
        self.inbox = Inbox(capacity)
        self.feed = Feed("plant", self.inbox)
        self._loop, self._seen = loop, []
        self.marks = []
        self.feed.remember(marks)
        self._task = loop.call(lambda: asyncio.create_task(keep_streaming(source, self.feed)))

    def stop(self):
        self._loop.call(self._task.cancel)
        until(self._task.done)

    def seen(self, store=True):
        """In order: "up", "down", and (meter, Unix time, value or None)."""
        taken = self._loop.call(self.inbox.take)
        self.marks += taken.marks.get("plant", [])
        if store:
            self._loop.call(taken.stored)
        for item in taken:
            if isinstance(item, Readings):
                values = [None if math.isnan(value) else value for value in item.value.tolist()]
                self._seen += zip(item.meter.tolist(), (item.time / SECOND).tolist(), values, strict=True)
            else:
                self._seen.append("up" if item.up else "down")
        return self._seen

    def first(self, count):
        until(lambda: len(self.seen()) >= count)
        return self._seen[:count]

    def values(self, meter=0):
        return [item[2] for item in self.seen() if item[0] == meter]

    def rejected(self):
        return {reason: count for reason, count in self.feed.rejected.items() if count}
