"""One connection's messages: decoded, delivered, and acknowledged once they are stored."""

import asyncio
import contextlib
import time
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

from monitor.broker import SMALLEST_WINDOW
from monitor.broker.packets import (
    DISCONNECT,
    MAX_PAYLOAD_BYTES,
    PUBACK,
    PUBLISH,
    SUBACK,
    Splitter,
    after_properties,
    reason,
)
from monitor.broker.wire import BLOCK_BYTES, Wire
from monitor.ingest.payloads import Batch, Decoder
from monitor.ingest.source import Feed, Limit, Reason

STALL_SECONDS = 5.0  # of a full inbox, after which QoS 0 is dropped here, where it can be counted
_RETAINED, _QOS, _AGAIN = 1, 6, 8  # in a message's first byte
_LONGEST_PAUSE = 0.02
_PAUSE_A_MESSAGE = 50e-6
_LARGEST_BATCH = 200_000
_QUIET_SECONDS = 0.25
_CATCH_UP_SECONDS = 10
_FILTERS_A_PACKET = 8  # the most that AWS IoT takes
# No broker says that it dropped messages from our queue, but a backlog of just its usual limit betrays it.
_USUAL_QUEUES = (1000, 1_000_000)  # the default, and that of config/mosquitto.conf
_QUEUE_SLACK = 20  # messages, which were in flight or came as the queue was being sent


class Link:
    def __init__(self, wire: Wire, topics: Sequence[str], decoder: Decoder, batch: Batch, feed: Feed) -> None:
        self._wire, self._topics, self._decoder, self._batch, self._feed = wire, topics, decoder, batch, feed
        self._five = wire.five
        self._splitter = Splitter()
        self.on_births: Callable[[], None] = lambda: None  # called when the decoder's have changed
        self._asked: dict[int, Sequence[str]] = {}  # the filters of each SUBSCRIBE that awaits its answer
        self._granted: dict[str, int] = {}  # a code for each filter
        self._confirmed = False
        self._acks: list[bytes] = []  # packet ids, of messages not yet delivered
        self._marks: list[int] = []  # and how to know each of them again
        self._any_qos_0 = False  # among them
        if not wire.resumed:
            feed.marks.clear()
        self._taken = set(feed.marks)
        self._unacked = 0  # delivered, and not yet stored
        self._window = 0  # the most that the broker has let go unacknowledged
        self._backlog_until, self._long_away = 0.0, False
        self._queued = 0  # messages of that backlog
        self._shed: set[str] = set()  # topics

    def unsubscribe(self, topics: Sequence[str]) -> None:
        for some in _packets(topics):
            self._wire.client.unsubscribe(list(some))

    async def run(self, long_away: bool) -> NoReturn:
        """After a `long_away`, what the broker has queued is too old to take its time of arrival."""
        wire = self._wire
        for some in _packets(self._topics):
            self._asked[wire.client.subscribe([(topic, 1) for topic in some])[1] or 0] = some
        self._decoder.connected(self._batch)
        began = heard = time.monotonic()
        if wire.resumed:
            self._backlog_until, self._long_away = began + _CATCH_UP_SECONDS, long_away
        while True:
            block = wire.read()
            if block or self._decoder.waiting:
                await self._take(block)
            if block:
                heard = time.monotonic()
            wire.check_silence(heard)
            if not self._feed.up and time.monotonic() - began > wire.client.keepalive:
                raise ConnectionError("the broker did not confirm the subscription")
            if len(block) < BLOCK_BYTES:
                await self._gather()
            else:
                await asyncio.sleep(0)

    async def _gather(self) -> None:
        """Wait for a message, then for a few more: waking and committing cost more than reading."""
        began, settled = time.monotonic(), not self._unacked
        self._wire.send()
        watchful = self._backlog_until or self._decoder.waiting or not self._wire.flushed
        await self._wire.readable(_QUIET_SECONDS if watchful else 1)
        if settled and self._confirmed and time.monotonic() - began >= 0.9 * _QUIET_SECONDS:
            self._check_backlog()
            self._backlog_until = 0.0
        # A broker with a small window stops until it hears from us, so it gets a short pause.
        await asyncio.sleep(min(self._window * _PAUSE_A_MESSAGE or _LONGEST_PAUSE, _LONGEST_PAUSE))

    async def _take(self, block: bytes) -> None:
        feed, batch = self._feed, self._batch
        if time.monotonic() > self._backlog_until:
            self._backlog_until = 0.0
        shedding = feed.full
        for first, body, whole in self._splitter.split(block):
            if first >> 4 == PUBLISH:
                self._on_message(first, body, whole, shedding)
            elif first >> 4 == SUBACK:
                self._on_subscribe(body)
            elif first >> 4 == DISCONNECT:
                self._deliver()
                raise ConnectionError(f"the broker hung up: {reason(DISCONNECT, sum(body[:1]))}")
        while self._shed:
            self._decoder.missed(self._shed.pop(), batch)
        self._decoder.release(batch)
        if self._decoder.births_changed:
            self._decoder.births_changed = False
            self.on_births()
        if self._confirmed or len(batch.samples) > _LARGEST_BATCH:
            feed.connected()
        patient = bool(self._acks)  # the broker keeps QoS 1 for as long as we take
        self._deliver()
        while batch.replies and self._confirmed and self._wire.flushed:
            self._wire.client.publish(*batch.replies.pop())
        if feed.full and (patient or not shedding):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if patient else STALL_SECONDS):
                    await feed.room()

    def _deliver(self) -> None:
        if not self._feed.up:
            return
        before = self._feed.readings
        self._batch.deliver()
        repeatable, self._any_qos_0 = 0 if self._any_qos_0 else self._feed.readings - before, False
        if self._acks and not self._decoder.waiting:
            acks, marks, self._acks, self._marks = self._acks, self._marks, [], []
            self._unacked += len(acks)
            self._window = max(self._window, self._unacked)
            self._feed.when_stored(partial(self._acknowledge, acks), marks, repeatable)

    def _acknowledge(self, acks: list[bytes]) -> None:
        self._unacked -= len(acks)
        self._wire.send(PUBACK + PUBACK.join(acks))

    def _on_subscribe(self, body: bytes) -> None:
        codes = body[after_properties(body, 2) if self._five else 2 :]
        self._granted.update(zip(self._asked.pop(int.from_bytes(body[:2])), codes, strict=True))
        if self._asked:
            return
        self._feed.refused = refused = {
            topic: reason(SUBACK, code) for topic, code in self._granted.items() if code >= 0x80
        }
        if refused:
            # Staying up on the other filters would have these meters' last values held as current.
            raise ConnectionError(f"the broker refused the subscription to {', '.join(refused)}")
        self._confirmed = True
        weak = ", ".join(topic for topic, code in self._granted.items() if code == 0)
        self._feed.limit(
            Limit.QOS, bool(weak), f"the broker grants only QoS 0 for {weak}, so an outage loses them"
        )
        if weak and self._wire.resumed:
            self._feed.reject(Reason.OVERFLOW, weak, "the broker keeps nothing for us at QoS 0")
            self._decoder.lost_track()
        self._check_backlog()
        if len(self._acks) + self._unacked < SMALLEST_WINDOW:
            self._backlog_until = 0.0

    def _check_backlog(self) -> None:
        """Call where the backlog may just have ended."""
        if any(0 <= self._queued - size <= _QUEUE_SLACK for size in _USUAL_QUEUES):
            problem = (
                f"it held {self._queued:,} messages, the usual limit, so the broker probably dropped others"
            )
            self._feed.reject(Reason.OVERFLOW, "the queue", problem)
            self._queued += _QUEUE_SLACK + 1
            self._decoder.lost_track()
            self._decoder.missed(None, self._batch)
            self._deliver()

    def _on_message(self, first: int, body: bytes, whole: bool, shedding: bool) -> None:
        batch, qos = self._batch, first & _QOS
        at = 2 + (body[0] << 8 | body[1])
        batch.topic = body[2:at].decode("utf-8", "replace")
        topic_end = at
        if qos:
            self._acks.append(body[at : at + 2])
            at += 2
            self._queued += bool(self._backlog_until) and not first & _RETAINED
        elif shedding:
            batch.reject(Reason.OVERLOAD, "the analysis is too far behind")
            self._shed.add(batch.topic)
            return
        else:
            self._any_qos_0 = True
        if not whole:
            batch.reject(Reason.TOO_LARGE, f"the message is past the limit of {MAX_PAYLOAD_BYTES:,} bytes")
            self._decoder.missed(batch.topic, batch)
            return
        if self._five:
            at = after_properties(body, at) if body[at] else at + 1
        payload = body[at:]
        if qos:
            # Properties are left out of it, since a message's time to live runs down.
            mark = int.from_bytes(self._acks[-1]) << 32 | zlib.crc32(payload, zlib.crc32(body[:topic_end]))
            if first & _AGAIN and mark in self._taken:
                return
            self._marks.append(mark)
        batch.aged = bool(first & _RETAINED or (qos and self._backlog_until and self._long_away))
        batch.queued = not first & _RETAINED
        self._decoder.decode(payload, batch)


def _packets(topics: Sequence[str]) -> list[Sequence[str]]:
    return [topics[at : at + _FILTERS_A_PACKET] for at in range(0, len(topics), _FILTERS_A_PACKET)]
