"""One connection that publishes at QoS 1, a message at a time, and hears what the broker makes of each."""

import time
from typing import Self

from monitor.broker.client import new_client
from monitor.broker.packets import ANSWER, DISCONNECT, Splitter, publication, reason
from monitor.broker.wire import RefusedError, VersionError, Wire
from monitor.config.connections import MqttBroker

TOO_LARGE = 0x95  # a reason code
_LARGEST_PACKET = 2**28 - 1
_HEADER_BYTES = 10  # of a message, beside its topic


class Publisher:
    def __init__(self, wire: Wire, retains: bool) -> None:
        self.wire, self.retains = wire, retains
        self._splitter, self._heard, self._number = Splitter(), time.monotonic(), 0

    @classmethod
    async def connect(
        cls, link: MqttBroker, identity: str, will: tuple[str, str], retain: bool = True
    ) -> Self:
        """The last will, a topic and a payload, is retained if the broker can retain."""
        wire = Wire(new_client(link, identity))
        wire.client.will_set(*will, qos=1, retain=retain)
        try:
            await wire.open()
        except BaseException as error:
            wire.close()
            if retain and isinstance(error, RefusedError) and wire.answer == "Retain not supported":
                return await cls.connect(link, identity, will, retain=False)
            if isinstance(error, VersionError) and not wire.five:
                raise VersionError(f"{error}, or cannot retain, which only MQTT 5 can tell us") from None
            raise
        return cls(wire, retain)

    def room(self, topic: str) -> int:
        """The largest payload that the broker has said it will take."""
        return self.wire.granted("MaximumPacketSize", _LARGEST_PACKET) - len(topic.encode()) - _HEADER_BYTES

    async def publish(self, topic: str, payload: bytes, retain: bool) -> int:
        """Gives the broker's reason code, which from 0x80 up is a refusal. MQTT 3.1.1 has none."""
        if len(payload) > self.room(topic):
            return TOO_LARGE
        self._number = self._number % 0xFFFF + 1
        number = self._number.to_bytes(2)
        self.wire.send(publication(topic, number, payload, retain and self.retains, self.wire.five))
        while True:
            for answer in await self.listen():
                if answer[:2] == number:
                    return sum(answer[2:3])

    async def listen(self) -> list[bytes]:
        """Wait a little for answers, or until the wire is woken. Raises if the link has failed."""
        wire, answers = self.wire, []
        await wire.readable(1 if wire.flushed else 0.01)
        if block := wire.read():
            self._heard = time.monotonic()
        for first, body, _ in self._splitter.split(block):
            if first >> 4 == DISCONNECT:
                raise ConnectionError(f"the broker hung up: {reason(DISCONNECT, sum(body[:1]))}")
            if first >> 4 == ANSWER:
                answers.append(body)
        wire.check_silence(self._heard)
        wire.send()
        return answers
