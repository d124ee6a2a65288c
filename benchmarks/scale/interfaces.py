"""Each way in to a running daemon, on a small site with an empty store and on a large one with a full store.

python -m benchmarks.scale.interfaces [METERS ...]
"""

import asyncio
import contextlib
import signal
import subprocess
import sys
import time
from resource import RUSAGE_CHILDREN, getrusage

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.scale.stage import PATIENCE, READING, Stage, Utility
from benchmarks.scale.usage import cpu_seconds, own_seconds, total
from monitor.domain.actions import Action, Outcome, Verb
from monitor.domain.findings import Event, Finding, Kind
from monitor.ingest.inbox import now
from monitor.store.journal import Journal
from monitor.store.ledger import AUDIT_KEPT, CLEARED_KEPT, Ledger
from tests.servers import until

PATHS = ("metrics", "healthz", "api/state", "api/events", "api/audit", "", "page/summary", "page/meters")
SUMMARY = "D1.F1 reads 3.2 L/s more than the other meters say that it should. Check the meter and its unit."


def fill_ledger(folder):
    """With as many cleared events and actions as are kept."""
    time = now()
    finding = Finding(Kind.BIAS, time, SUMMARY, ("D1.F1",))
    events = [Event(f"old-{number}", finding, time, time) for number in range(CLEARED_KEPT)]
    outcome = Outcome(Action(Verb.ACK, "old-1", time, by="night shift", via="command line"), summary=SUMMARY)
    with contextlib.closing(Journal(folder)) as journal:
        Ledger(journal.notes).record(0, events, False, [outcome] * AUDIT_KEPT)
        assert asyncio.run(journal.commit())


def request(daemon, path):
    spent = []
    for _ in range(7):
        before = own_seconds(daemon)
        status, text = daemon.get(f"/{path}")
        spent.append(own_seconds(daemon) - before)
    assert status == 200, text
    return f"{1000 * np.median(spent):.1f} ms, {len(text) / 1000:,.0f} kB"


def command(*arguments):
    before = sum(getrusage(RUSAGE_CHILDREN)[:2])
    line = [sys.executable, "-m", "monitor", *arguments]
    said = subprocess.run(line, check=True, capture_output=True, text=True).stdout
    return f"{sum(getrusage(RUSAGE_CHILDREN)[:2]) - before:.2f} s", said


def started(stage):
    daemon = stage.start()
    until(lambda: time.sleep(0.2) or daemon.get("/readyz")[0] == 200, PATIENCE)
    return daemon, "{:.1f} + {:.1f} s".format(*cpu_seconds(daemon))


def measure(stack, count):
    stage = Stage(stack, utility := Utility(count), lateness="2s")  # only to have a row sooner
    if utility.model:
        fill_ledger(stage.site.config.state_dir)
    config, found = stage.site.path, {}
    daemon, found["start"] = started(stage)
    daemon.wait_for_sources()
    with stage.sending():
        until(lambda: time.sleep(1) or total(daemon.get("/metrics")[1], READING), PATIENCE)
    found |= {f"/{path}": request(daemon, path) for path in PATHS}
    for words in ("list", "audit", "maintain D0.F1 --for 1h"):
        found[f"events {words}"] = command("events", config, *words.split())[0]
    seconds, said = command("export", config, "--out", stage.folder / "out.csv")
    found["export"] = f"{seconds}, {said.split()[1]} readings"
    daemon.stop()
    found["events list, stopped"] = command("events", config, "list")[0]
    daemon, found["restart after a kill"] = started(stage)
    began = time.monotonic()
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait() == 0
    return found | {"stop, by the wall clock": f"{time.monotonic() - began:.1f} s"}


def main():
    counts, columns = [int(each) for each in sys.argv[1:]] or [40, 10_000], []
    for count in counts:
        with contextlib.ExitStack() as stack, threadpool_limits(1):
            columns.append(measure(stack, count))
    print("| CPU time |", " | ".join(f"{count:,} meters" for count in counts), "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(column[name] for column in columns), "|")


if __name__ == "__main__":
    main()
