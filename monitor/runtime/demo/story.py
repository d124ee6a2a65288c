"""What happens in the demo's town: a quiet history, then one fault after another."""

import asyncio
import math
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import NoReturn

from monitor.domain.times import DAY, HOUR, MINUTE, SECOND, format_duration, format_instant
from monitor.publish.daemon_status import DaemonStatus
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.player import play
from simulators.simulation import Simulation
from simulators.sinks import Sink

STEP = 15 * MINUTE
LEARN = 7 * DAY
_HALF_DAY = DAY // 2
_SPEED = HOUR / SECOND  # once it has learned
_FAULTY, _SOUND = 20 * HOUR, 10 * HOUR  # long enough for a visitor to read an event and acknowledge it

_FAULTS = (
    ("bias", "HILL_PRESSURE2", 2.0, "reads 2 m high"),
    ("leak", "PJ40", 4.0, "leaks 4 L/s"),
    ("scale", "PARK_FLOW", 1.4, "reads 40% high"),
    ("frozen", "CENTRE_PRESSURE1", None, "is stuck"),
    ("reversed", "QUAY_FLOW", None, "is wired backwards"),
    ("dropout", "PARK_PRESSURE3", None, "has failed"),
)


async def tell(
    town: Simulation, sinks: Sequence[Sink], status: DaemonStatus, say: Callable[[str], None]
) -> NoReturn:
    async def until(condition: Callable[[], bool]) -> None:
        while not condition():  # noqa: ASYNC110 - the status has no events
            await asyncio.sleep(0.02)

    async def advance(duration: int, speed: float) -> None:
        await play([town.run(duration).batch()], town.tags, sinks, speed=speed)
        # The last rows may wait for their successors; the rest must be in before the town goes on.
        await until(lambda: bool(status.snapshot and (status.snapshot.time or 0) >= town.time - 4 * STEP))

    await until(lambda: all(source.up for source in status.sources))
    say(f"Learning from {format_duration(LEARN)} of readings, sent as fast as they will go.")
    for _ in range(LEARN // _HALF_DAY + 1):  # one more, so that the first fault comes at noon
        await advance(_HALF_DAY, math.inf)
    await until(lambda: bool(status.snapshot and status.snapshot.learned >= 1))
    say("Learned. An hour now passes each second.")
    faults = cycle(_FAULTS)
    while True:
        kind, tag, size, what = next(faults)
        town.faults = ()
        span = town.time, town.time + _FAULTY
        town.add(Leak(tag, size, *span) if kind == "leak" and size else Fault(kind, tag, *span, size))
        say(f"\nFAULT   {format_instant(town.time)}  {tag} {what}. The monitor has not been told.")
        await advance(_FAULTY, _SPEED)
        say(f"REPAIR  {format_instant(town.time)}  {tag} is sound again.")
        await advance(_SOUND, _SPEED)
