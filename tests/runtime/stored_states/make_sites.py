"""Makes stored sites that later versions must open: `python -m tests.runtime.stored_states.make_sites`.

Each is a site's files, its stopped daemon's state, and the readings that come next, in which its troubles
go on for a day and are then mended. One that exists is never made again.
"""

import asyncio
import json
import shutil
import socket
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from monitor.config import load_config
from monitor.domain.actions import Action, Verb
from monitor.domain.inputs import Readings
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.publish.fields import audit_fields, event_fields
from monitor.runtime.daemon import Daemon
from monitor.store.folder import CHECKPOINT, FORMAT, JOURNAL, RECORDS
from monitor.store.reader import journalled_ledger
from simulators.faults import Fault, inject
from simulators.files import write_meters
from simulators.leaks import Leak
from simulators.meters import make_meter
from simulators.simulation import START
from simulators.town import generate_town

STOPPED = START + 11 * DAY + 6 * HOUR  # the last row that is stored, and the hour of the daily uploads
MENDED, END = STOPPED + DAY + HOUR, STOPPED + 5 * DAY + HOUR


@dataclass
class Site:
    meters: list
    step: int
    values: np.ndarray
    sound: str  # a pressure that has never had a fault
    late: list = field(default_factory=list)  # the columns that are uploaded once a day
    inp: str = ""


def town(*incidents, modelled):
    made, step = generate_town(3, meters=22, nodes=80 if modelled else 300), 30 * MINUTE
    simulation = made.simulation(step=step)
    simulation.add(*incidents)
    values = simulation.run(END - START).readings
    return Site(list(made.meters), step, values, "CENTRE_PRESSURE1", inp=made.inp if modelled else "")


def pressures(groups, faulty):
    """Each group has four loggers that follow one pressure. The second is off in the `faulty` ones."""
    random, time = np.random.default_rng(1), np.arange(START, END, HOUR)
    meters = [make_meter(f"{name}{n}", "pressure", "m", "", 0.05, name) for name in groups for n in "1234"]
    common = 3 * np.sin(2 * np.pi * time / DAY)[:, None] + random.normal(0, 0.5, (len(time), len(groups)))
    values = 40 + common.repeat(4, axis=1) + random.normal(0, 0.05, (len(time), len(meters)))
    faults = [Fault("bias", f"{name}2", STOPPED - 12 * HOUR, MENDED, 3.0) for name in faulty]
    values = inject(time, values, [meter.tag for meter in meters], faults).round(2)
    return Site(meters, HOUR, values, f"{groups[-1]}4")


SITES = {
    "model": lambda: town(
        Fault("bias", "HILL_PRESSURE1", STOPPED - 40 * HOUR, MENDED, 30.0),
        Leak("PJ9", 2.0, STOPPED - 18 * HOUR, MENDED),
        modelled=True,
    ),
    "shift": lambda: town(Leak("PJ9", 7.0, STOPPED - 3 * DAY, MENDED), modelled=False),
    "late": lambda: replace(pressures("AB", "B"), late=[4, 5, 6, 7]),
    "flood": lambda: pressures("ABCDEFGHIJ", "ABCDEFGHIJ"),
}


def arrivals(time, values, late, rows):
    """What comes during these rows. At 06:00 the late loggers send their last 24 hours."""
    live = np.setdiff1d(np.arange(values.shape[1]), late)
    cells = [(row, meter) for row in rows for meter in live]
    for at in time[rows][time[rows] % DAY == STOPPED % DAY]:
        cells += [(row, meter) for row in np.flatnonzero((time <= at) & (time > at - DAY)) for meter in late]
    row, meter = np.array(cells).T
    return Readings("loggers", meter, time[row], values[row, meter])


def settings(site):
    analysis = {"step": f"{site.step // MINUTE}m", "learn": "7d", "clock": "data"}
    return {"analysis": analysis} | ({"network": {"inp": "model.inp"}} if site.inp else {})


def sources(broker):
    return {"sources": [{"name": "loggers", "mqtt": {"url": broker, "topics": ["scada/#"]}}]}


def write_config(folder, keys, broker):
    basics = {"site": "north", "meters": "meters.csv", "http": {"listen": "127.0.0.1:0"}}
    (folder / "config.yaml").write_text(json.dumps(basics | keys | sources(broker)))
    return folder / "config.yaml"


async def run_daemon(config, site, time):
    daemon, stop = Daemon(load_config(config)), asyncio.Event()
    status = daemon.status
    status.sources[0].connected()
    async with asyncio.timeout(900), asyncio.TaskGroup() as tasks:
        tasks.create_task(daemon.run(stop))
        stored = np.flatnonzero(time <= STOPPED)
        for rows in np.array_split(stored, len(stored) if site.late else 12):
            daemon.inbox.put(arrivals(time, site.values, site.late, rows))
            due = time[rows[-1]] - 4 * HOUR * bool(site.late)
            while due > START and not (status.snapshot and (status.snapshot.time or 0) >= due):  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        while status.snapshot.time < STOPPED:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        if site.inp:
            (fault,) = (event for event in status.snapshot.events if event.finding.kind == "bias")
            for action in (
                Action(Verb.ACK, fault.id, note="A spare logger is on order."),
                Action(Verb.SHELVE, "none", duration=HOUR),
                Action(Verb.MAINTAIN, duration=6 * HOUR, meters=("QUAY_PRESSURE1",), note="New battery."),
            ):
                await daemon._actions.act(replace(action, by="control room", via="command line"))
        stop.set()
    return status.snapshot


def make(site, folder, broker):
    time = np.arange(START, END, site.step)
    meters = [replace(meter, source="loggers", address=f"scada/{meter.tag}") for meter in site.meters]
    write_meters(folder / "meters.csv", meters)
    if site.inp:
        (folder / "model.inp").write_text(site.inp)
    config = write_config(folder, settings(site), broker)
    snapshot = asyncio.run(run_daemon(config, site, time))
    config.unlink()
    ledger = journalled_ledger(folder / "state")
    for path in (folder / "state").iterdir():
        if path.name not in (CHECKPOINT, JOURNAL, RECORDS):
            path.unlink()
    np.savez_compressed(folder / "readings.npz", time=time, values=site.values)
    facts = {
        "config": settings(site),
        "stopped": STOPPED,
        "mended": MENDED,
        "sound": site.sound,
        "late": site.late,
        "rows": snapshot.rows,
        "events": [event_fields(event) for event in snapshot.events],
        "audit": [audit_fields(outcome) for outcome in ledger.audit],
        "windows": [[w.id, w.start, w.end, w.meters, w.by, w.note] for w in snapshot.maintenance],
    }
    (folder / "expected.json").write_text(json.dumps(facts, indent=2) + "\n")


def main():
    for name, site in SITES.items():
        if not (out := Path(__file__).parent / f"format-{FORMAT}-{name}").exists():
            # A port that is ours and refuses, as the readings are handed straight to the daemon.
            with TemporaryDirectory() as folder, socket.socket() as closed:
                closed.bind(("127.0.0.1", 0))
                make(site(), Path(folder), f"mqtt://127.0.0.1:{closed.getsockname()[1]}")
                shutil.copytree(folder, out)
            print(f"Wrote {out}")


if __name__ == "__main__":
    main()
