"""Makes the stored state that later versions must open: `python -m tests.runtime.make_stored_state`.

Run it when the format's number rises. The state of a released format is never made again.
It has a learned baseline, an open event whose alert is unsent, and readings past its checkpoint.
"""

import asyncio
import json
import shutil
import socket
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from monitor.config import load_config
from monitor.domain.inputs import Readings
from monitor.publish.fields import event_fields
from monitor.runtime.daemon import Daemon
from monitor.store.folder import CHECKPOINT, FORMAT, JOURNAL, RECORDS
from tests.runtime import district

STATES = Path(__file__).parent / "stored_states"
SAVED, JOURNALLED = district.LEARNED + 8, district.LEARNED + 10  # hours


async def run_daemon(config, readings):
    daemon, stop = Daemon(load_config(config)), asyncio.Event()
    times, values = map(np.array, zip(*readings, strict=True))
    meters = np.tile(np.arange(len(district.TAGS)), len(times))
    daemon.status.sources[0].connected()
    daemon.inbox.put(Readings("loggers", meters, times.repeat(len(district.TAGS)), values.ravel()))
    async with asyncio.timeout(120), asyncio.TaskGroup() as tasks:
        tasks.create_task(daemon.run(stop))
        while not (daemon.status.snapshot and daemon.status.snapshot.time == times[-1]):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        stop.set()
    return [event_fields(event) for event in daemon.status.events()]


def main():
    out = STATES / f"format-{FORMAT}"
    out.mkdir(parents=True, exist_ok=True)
    # A port that is ours and refuses, so that the alerts stay unsent.
    with TemporaryDirectory() as name, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = district.write_site(Path(name), f"mqtt://127.0.0.1:{closed.getsockname()[1]}")
        sound, faulty = district.readings(0, district.LEARNED), district.readings(district.LEARNED, SAVED, 8)
        asyncio.run(run_daemon(config, [*sound, *faulty]))
        shutil.copy(Path(name, "state", CHECKPOINT), out)
        (event,) = asyncio.run(run_daemon(config, district.readings(SAVED, JOURNALLED, 8)))
        for file in (JOURNAL, RECORDS):
            shutil.copy(Path(name, "state", file), out)
    facts = {"hours": JOURNALLED, "event": event}
    (out / "expected.json").write_text(json.dumps(facts, indent=2) + "\n")
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
