"""Gives messages to a format's decoder, with no broker."""

import json
import math
from dataclasses import replace

from monitor.config.connections import MqttSource
from monitor.ingest.inbox import Inbox
from monitor.ingest.payloads import Batch, new_decoder
from monitor.ingest.source import Feed
from tests.ingest.watching import WALL


class Reader:
    def __init__(self, *addresses, settings=WALL, **keys):
        link = MqttSource(url="mqtt://127.0.0.1", topics=["#"], **keys)
        for address in addresses:
            link.check_address(address)
        self.feed = Feed("plant", Inbox())
        self.batch = Batch(self.feed, replace(settings, timezone="Europe/London"))
        self.decoder = new_decoder(link, dict(enumerate(addresses)))

    def __call__(self, payload, topic="t"):
        """(meter, Unix time, value or None) for each reading."""
        self.batch.topic = topic
        self.decoder.decode(
            payload if isinstance(payload, bytes) else json.dumps(payload).encode(), self.batch
        )
        return self.found()

    def found(self):
        samples = list(zip(*(column.tolist() for column in self.batch.samples.arrays()), strict=True))
        self.batch.deliver()
        assert not any(math.isinf(value) for _, _, value in samples)
        return [(meter, time / 1e6, None if math.isnan(value) else value) for meter, time, value in samples]

    @property
    def rejected(self):
        return {reason: count for reason, count in self.feed.rejected.items() if count}
