"""What happens in the demo's town: a quiet history, then one fault after another."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NoReturn

from monitor.domain.times import DAY, HOUR, MINUTE, SECOND, format_duration, format_instant
from monitor.publish.daemon_status import DaemonStatus
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.operations import Operation
from simulators.player import play
from simulators.simulation import Simulation
from simulators.sinks import Sink

STEP = 15 * MINUTE
LEARN = 7 * DAY
_AT_ONCE = 12 * HOUR


@dataclass(frozen=True, slots=True)
class Scene:
    what: str  # it begins with the name of what is at fault
    incident: Fault | Leak | Operation  # it is moved to the time of the scene
    lasts: int = 20 * HOUR  # long enough for a visitor to read an event and acknowledge it
    rest: int = 10 * HOUR  # from its repair to the next scene
    hours_a_second: int = 1

    def begin(self, town: Simulation) -> None:
        town.faults = ()
        town.add(replace(self.incident, start=town.time, end=town.time + self.lasts))


SCENES = (
    Scene("HILL_PRESSURE2 reads 2 m high", Fault("bias", "HILL_PRESSURE2", 0, size=2.0)),
    Scene("P60 has been left shut at a valve", Operation("P60", 0)),
    Scene("PJ40 has burst, and loses 4 L/s", Leak("PJ40", 4.0, 0)),
    Scene(
        "QJ56 has a slow leak, which grows to 3 L/s in two weeks. Meanwhile a day passes in two seconds:"
        " watch Quay rise in the weekly report",
        Leak("QJ56", 3.0, 0, growth=14 * DAY),
        lasts=14 * DAY,
        rest=4 * DAY,
        hours_a_second=12,
    ),
    Scene("PARK_FLOW reads 40% high", Fault("scale", "PARK_FLOW", 0, size=1.4)),
    Scene("CENTRE_PRESSURE1 is stuck", Fault("frozen", "CENTRE_PRESSURE1", 0)),
    Scene("QUAY_FLOW is wired backwards", Fault("reversed", "QUAY_FLOW", 0)),
    Scene("PARK_PRESSURE3 has failed", Fault("dropout", "PARK_PRESSURE3", 0)),
)


async def tell(
    town: Simulation, sinks: Sequence[Sink], status: DaemonStatus, say: Callable[[str], None]
) -> NoReturn:
    async def until(condition: Callable[[], bool]) -> None:
        while not condition():  # noqa: ASYNC110 - the status has no events
            await asyncio.sleep(0.02)

    async def advance(duration: int, hours_a_second: float) -> None:
        end = town.time + duration
        while town.time < end:
            batch = town.run(min(_AT_ONCE, end - town.time)).batch()
            await play([batch], town.tags, sinks, speed=hours_a_second * HOUR / SECOND)
            # The last rows may wait for their successors; the rest must be in before the town goes on.
            await until(lambda: bool(status.snapshot and (status.snapshot.time or 0) >= town.time - 4 * STEP))

    await until(lambda: all(source.up for source in status.sources))
    say(f"Learning from {format_duration(LEARN)} of readings, sent as fast as they will go.")
    await advance(LEARN + 12 * HOUR, math.inf)  # so that the first fault comes at noon
    await until(lambda: bool(status.snapshot and status.snapshot.learned >= 1))
    say("Learned. An hour now passes each second. The monitor is told of none of these faults.")
    scenes = cycle(SCENES)
    while True:
        scene = next(scenes)
        scene.begin(town)
        say(f"\nFAULT   {format_instant(town.time)}  {scene.what}.")
        await advance(scene.lasts, scene.hours_a_second)
        say(f"REPAIR  {format_instant(town.time)}  {scene.what.split()[0]} is sound again.")
        await advance(scene.rest, scene.hours_a_second)
