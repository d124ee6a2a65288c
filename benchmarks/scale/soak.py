"""A year at 15 minutes through the live daemon, with a fault, a leak and a reload each month.

Each month its pages, its events' records and its districts' reports are read, as staff would.
The restarts are all in the first months, so that a leak of memory has the rest of the year to show.
python -m benchmarks.scale.soak [--years 1]
"""

import argparse
import contextlib
import json
import signal
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.scale.history import DISTRICT, district
from benchmarks.scale.usage import handles, mebibytes, series, total
from monitor.domain.times import DAY, MINUTE, SECOND
from monitor.store.folder import CHARTS, RECORDS
from tests.servers import Mosquitto, RunningDaemon, until

START, STEP, MONTH = 19_000 * DAY, 15 * MINUTE, 31  # days
DISTRICTS = 4  # each with an inlet and two pressures
ROWS = [f"F{at},flow,L/s,works," for at in range(DISTRICT)]
for kind, quantity in (("IN", "flow,L/s"), ("PA", "pressure,m"), ("PB", "pressure,m")):
    ROWS += [f"{kind}{at},{quantity},town,D{at}" for at in range(DISTRICTS)]
METERS = "tag,quantity,unit,group,into,source,address\n"
METERS += "".join(f"{row},scada,scada/all#{at}\n" for at, row in enumerate(ROWS))
PAGES = ("/", "/events", "/weekly", "/api/districts", "/api/balance.csv")
FAULT_DAYS, LEAK_DAYS, LEAK = (20, 21), range(17, 26), 3.0  # L/s
FAULTS = [
    lambda values: values + 3,
    lambda values: np.full_like(values, 50.0),
    lambda values: values * np.nan,
    lambda values: values * 1.2,
]


def town(times, leaks):
    """The districts' inflows, and the pressures that those draw down."""
    random, turn = np.random.default_rng(int(times[0])), 2 * np.pi * (times[:, None] % DAY) / DAY
    demand = (10 + 2 * np.arange(DISTRICTS)) * (1 - 0.5 * np.cos(turn - 0.8))
    flows = demand * random.normal(1, 0.03, demand.shape) + leaks
    pressures = np.hstack([50 - 0.01 * flows**2, 42 - 0.02 * flows**2])
    return np.hstack([flows, random.normal(pressures, 0.05)])


class Soak:
    def __init__(self, stack):
        self.folder = Path(stack.enter_context(TemporaryDirectory()))
        self.broker, self.raised = Mosquitto(self.folder), set()
        self.start_broker()
        stack.callback(self.broker.stop)
        self.start_daemon()
        stack.callback(lambda: self.daemon.stop())

    def start_broker(self):
        self.broker.start()
        self.client = self.broker.client()

    def start_daemon(self):
        link = {"url": self.broker.url, "topics": ["scada/#"], "format": "json"}
        self.daemon = RunningDaemon(
            self.folder,
            METERS,
            analysis={"step": "15m", "learn": "14d", "clock": "data"},
            store={"max_size": "2MB", "checkpoint": "2s"},
            sources=[{"name": "scada", "mqtt": link}],
            alerts={"mqtt": {"url": self.broker.url}},
        )
        self.daemon.wait_for_sources()

    def upset(self, month):
        if month in (1, 2):
            self.daemon.process.send_signal(signal.SIGKILL if month == 1 else signal.SIGTERM)
            self.daemon.process.wait()
            self.start_daemon()
        elif month == 3:
            self.broker.stop()
            until(lambda: not self.metric("source_up"))
            self.start_broker()
            self.daemon.wait_for_sources()

    def metric(self, name):
        time.sleep(0.05)
        return total(self.daemon.get("/metrics")[1], name)

    def send(self, day):
        times = START + day * DAY + np.arange(0, DAY, STEP)
        month, of_month = divmod(day, MONTH)
        leaks = LEAK * (of_month in LEAK_DAYS) * (np.arange(DISTRICTS) == month % DISTRICTS)
        values = np.hstack([district(times), town(times, leaks)])
        if of_month in FAULT_DAYS:
            values[:, month % DISTRICT] = FAULTS[month % len(FAULTS)](values[:, month % DISTRICT])
            self.client.publish("scada/all", "{garbled", qos=1)
        if of_month == FAULT_DAYS[1]:
            self.daemon.process.send_signal(signal.SIGHUP)
            self.upset(month)
        for stamp, row in zip((times // SECOND).tolist(), values.round(3).tolist(), strict=True):
            heard = {at: value for at, value in enumerate(row) if np.isfinite(value)}
            self.client.publish("scada/all", json.dumps({"timestamp": stamp, "value": heard}), qos=1)
        until(lambda: self.metric("row_timestamp_seconds") >= times[-4] // SECOND)

    def report(self, month):
        daemon = self.daemon
        text, events = daemon.get("/metrics")[1], json.loads(daemon.get("/api/events")[1])
        new = [event for event in events if event["id"] not in self.raised]
        self.raised.update(event["id"] for event in new)
        named = any(f"F{month % DISTRICT}" in event["meters"] for event in new)
        leaks = [event for event in new if event["kind"] == "leak" and event["cleared"]]
        placed = any(event["district"] == f"D{month % DISTRICTS}" for event in leaks)
        for path in (*PAGES, *(f"{under}/events/{each['id']}" for each in new for under in ("", "/api"))):
            assert daemon.get(path)[0] == 200, path
        records = json.loads(daemon.get("/api/history")[1])["count"]
        kept = sum(
            file.stat().st_size for name in (RECORDS, CHARTS) for file in self.folder.rglob(f"{name}*")
        )
        disk = (f"{size / 1e6:.1f}" for size in (total(text, "store_size_bytes"), kept))
        cells = [month + 1, *mebibytes(daemon).round(1), handles(daemon).sum(), series(text), *disk, records]
        print(
            "",
            *cells,
            len(new),
            *("yes" if each else "no" for each in (named, placed)),
            "",
            sep=" | ",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=1)
    months = 12 * parser.parse_args().years
    with contextlib.ExitStack() as stack:
        soak = Soak(stack)
        print(
            "| month | daemon, MiB | worker, MiB | handles | series | store, MB | records and charts, MB"
            " | records | new events | fault named | leak raised and cleared |"
        )
        for month in range(months):
            for day in range(month * MONTH, (month + 1) * MONTH):
                soak.send(day)
            soak.report(month)
        print(f"failed cycles since the last restart: {soak.metric('analysis_failures_total'):.0f}")


if __name__ == "__main__":
    main()
