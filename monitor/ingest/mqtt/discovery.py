"""A short look at a broker, under an id of its own, so that a running daemon keeps its link and its queue."""

import asyncio
import contextlib
import uuid
from collections.abc import Callable, Sequence

from monitor.broker import new_client
from monitor.broker.wire import Wire
from monitor.config.connections import MqttBroker
from monitor.domain.inputs import Readings
from monitor.ingest.inbox import Inbox
from monitor.ingest.mqtt.link import Link
from monitor.ingest.payloads import Batch, Decoder
from monitor.ingest.source import Feed

_LOOK_SECONDS = 0.02


class Discovery:
    """Of its readings, only each meter's newest time and value is kept."""

    def __init__(self, broker: MqttBroker) -> None:
        self._broker, self._inbox = broker.model_copy(update={"client_id": None}), Inbox()
        self.feed = Feed(broker.url, self._inbox)
        self.newest: dict[int, tuple[int, float]] = {}

    async def log_in(self) -> None:
        with contextlib.closing(self._new_wire()) as wire:
            await wire.open()

    async def listen(
        self, topics: Sequence[str], decoder: Decoder, batch: Batch, seconds: float, done: Callable[[], bool]
    ) -> None:
        """For `seconds` from when the broker confirms, or until `done`. Raises if the link fails."""
        clock = asyncio.get_running_loop().time
        with contextlib.closing(self._new_wire()) as wire:
            await wire.open()
            link = asyncio.create_task(Link(wire, topics, decoder, batch, self.feed).run(long_away=False))
            try:
                began = clock()
                while not self.feed.up or (clock() - began < seconds and not done()):
                    began = began if self.feed.up else clock()
                    if (await asyncio.wait([link], timeout=_LOOK_SECONDS))[0]:
                        link.result()
                    self._take()
            finally:
                link.cancel()
                await asyncio.wait([link])

    def _take(self) -> None:
        taken = self._inbox.take()
        for item in taken:
            if isinstance(item, Readings):
                samples = zip(item.meter.tolist(), item.time.tolist(), item.value.tolist(), strict=True)
                for meter, time, value in samples:
                    if meter not in self.newest or time >= self.newest[meter][0]:
                        self.newest[meter] = time, value
        taken.stored()

    def _new_wire(self) -> Wire:
        return Wire(new_client(self._broker, str(uuid.uuid4())))
