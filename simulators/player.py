"""Plays readings into sinks, at any speed."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter
from monitor.domain.times import SECOND
from simulators.sinks import Sink

LEAD = 100
_READINGS_AT_ONCE = 20_000  # so that one burst holds neither the event loop nor much memory for long


def addressed(meters: Iterable[Meter], sinks: Sequence[Sink]) -> tuple[Meter, ...]:
    """The meters, each with the source and address of the sink that carries it."""
    carriers = {tag: sink for sink in sinks for tag in sink.tags}
    return tuple(
        replace(meter, source=carriers[meter.tag].name, address=carriers[meter.tag].address(meter.tag))
        for meter in meters
    )


async def play(
    batches: Iterable[Readings],
    tags: Sequence[str],
    sinks: Sequence[Sink],
    *,
    speed: float = math.inf,
    lead: int = LEAD,
) -> int:
    """Send each reading, with its own stamp, to every sink that has its tag, and return how many were read.

    The batches come oldest first, and their `meter` is a position in `tags`. `speed` is the data's seconds
    in one real second. No sink gets more than `lead` instants ahead of another.
    """
    routes = [_route(tags, sink) for sink in sinks]
    played = 0
    async for burst in _bursts(batches, speed, lead):
        for sink, route in zip(sinks, routes, strict=True):
            meter = route[burst.meter]
            carried = meter >= 0
            await sink.send(Readings(sink.name, meter[carried], burst.time[carried], burst.value[carried]))
        for sink in sinks:
            await sink.drain()
        played += len(burst.time)
    return played


def _route(tags: Sequence[str], sink: Sink) -> Ints:
    positions = {tag: position for position, tag in enumerate(sink.tags)}
    return np.array([positions.get(tag, -1) for tag in tags], dtype=np.int64)


async def _bursts(batches: Iterable[Readings], speed: float, lead: int) -> AsyncIterator[Readings]:
    """The readings in order of time, each once it is due."""
    clock, source = asyncio.get_running_loop().time, iter(batches)
    began: tuple[float, int] | None = None
    # Reading a file or solving a network takes a while, and must not stall the servers.
    while (batch := await asyncio.to_thread(next, source, None)) is not None:
        if not len(batch.time):
            continue
        order = np.argsort(batch.time, kind="stable")
        instants, starts = np.unique(batch.time[order], return_index=True)
        bounds = np.append(starts, len(order))
        began = began or (clock(), int(instants[0]))
        due = began[0] + (instants - began[1]) / SECOND / speed
        first = 0
        while first < len(instants):
            await asyncio.sleep(max(0.0, due[first] - clock()))
            fit = int(np.searchsorted(bounds, bounds[first] + _READINGS_AT_ONCE, side="right")) - 1
            ready = int(np.searchsorted(due, clock(), side="right"))
            last = max(first + 1, min(first + lead, fit, ready))
            part = order[bounds[first] : bounds[last]]
            yield Readings(batch.source, batch.meter[part], batch.time[part], batch.value[part])
            first = last
