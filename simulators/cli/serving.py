"""The options and the work that both commands share when they serve readings."""

import asyncio
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import click

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter
from monitor.domain.times import SECOND, parse_duration
from simulators.files import write_meters
from simulators.player import LEAD, addressed, play
from simulators.sinks import Sink
from simulators.sinks.mqtt import MqttSink
from simulators.sinks.opcua import OpcUaSink


def _speed(text: str) -> float:
    speed = math.inf if text == "max" else float(text)
    if not speed > 0:
        raise ValueError("give a number above 0, or max")
    return speed


_OPTIONS = (
    click.option("--opcua", type=click.IntRange(0, 65535), metavar="PORT", help="Serve OPC UA on loopback."),
    click.option("--mqtt", metavar="URL", help="Publish to this broker. With --opcua, the tags alternate."),
    click.option("--topic", default="scada", show_default=True, help="The start of every MQTT topic."),
    click.option(
        "--speed", type=_speed, default="1", metavar="N|max", show_default=True, help="Times real time."
    ),
    click.option(
        "--lead",
        type=click.IntRange(1),
        default=LEAD,
        show_default=True,
        help="The most instants by which one protocol may run ahead of the other.",
    ),
    click.option(
        "--wait/--no-wait", default=True, show_default=True, help="For a subscriber to every OPC UA node."
    ),
    click.option(
        "--delay",
        type=parse_duration,
        default="0s",
        metavar="5s",
        help="A further wait, for MQTT subscribers.",
    ),
)


def serving_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True, slots=True)
class Serving:
    opcua: int | None
    mqtt: str | None
    topic: str
    speed: float
    lead: int
    wait: bool
    delay: int

    @property
    def wanted(self) -> bool:
        return self.opcua is not None or self.mqtt is not None

    def run(
        self, batches: Iterable[Readings], tags: Sequence[str], meters: Sequence[Meter], table: Path | None
    ) -> None:
        """Serve the batches' readings of these meters, and write where to find each to `table`."""
        if not self.wanted:
            raise InputError("say where to send the readings: --opcua PORT, --mqtt URL, or both")
        sinks = self._sinks([meter.tag for meter in meters])
        if table:
            write_meters(table, addressed(meters, sinks))
        click.echo(f"Played {asyncio.run(self._play(batches, tags, sinks))} readings.")

    def _sinks(self, tags: Sequence[str]) -> list[Sink]:
        both = self.opcua is not None and self.mqtt is not None
        sinks: list[Sink] = []
        if self.mqtt is not None:
            sinks.append(MqttSink(self.mqtt, tags[1::2] if both else tags, prefix=self.topic))
        if self.opcua is not None:
            sinks.append(OpcUaSink(self.opcua, tags[::2] if both else tags))
        return sinks

    async def _play(self, batches: Iterable[Readings], tags: Sequence[str], sinks: Sequence[Sink]) -> int:
        async with AsyncExitStack() as stack:
            for sink in sinks:
                await stack.enter_async_context(sink)
                click.echo(f"Source {sink.name}: {len(sink.tags)} tags at {sink.url}")
            if self.wait and self.opcua is not None:
                click.echo("Waiting for a subscriber to every OPC UA node.")
                await asyncio.gather(*(sink.subscribed() for sink in sinks))
            await asyncio.sleep(self.delay / SECOND)
            return await play(batches, tags, sinks, speed=self.speed, lead=self.lead)
