"""Reloads, kills, clock jumps and disk faults in a seeded order, under QoS 1 load."""

import contextlib
import json
import os
import random
import resource
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.runtime.killing import values
from tests.runtime.test_daemon import has_ended
from tests.servers import PATIENCE, RunningDaemon, until

TAGS = [f"F{number}" for number in range(6)]
HEADER = "tag,quantity,unit,source,address\n"
SENDING = HEADER + "".join(f"{tag},flow,L/s,loggers,scada/{tag}\n" for tag in TAGS)
WHOLE = SENDING + "SILENT,flow,L/s,loggers,scada/SILENT\n"
YEAR = 365 * 86400
# The daemon's clock is ahead by the seconds that a link's target gives.
CLOCK = """
import os, time
true_ns = time.time_ns
time.time_ns = lambda: true_ns() + int(os.readlink({!r})) * 10**9
time.time = lambda: time.time_ns() / 1e9
"""


@dataclass
class Outcome:
    sent: int
    missing: int
    counted: int  # as lost, by the daemon
    doubled: int
    announced: int  # events
    dangling: set  # those that subscribers and the daemon disagree about

    @property
    def sound(self):
        """What a kill left unacknowledged comes again, even if its first copy was counted as lost."""
        return self.missing <= self.counted and not self.doubled and not self.dangling


class Load(threading.Thread):
    """Each reading's value is its number. The meters take turns to fall silent, so that there are events."""

    def __init__(self, client):
        super().__init__(daemon=True)
        self.sent, self.done, self._client = 0, threading.Event(), client

    def run(self):
        while not self.done.wait(0.1):
            for at, tag in enumerate(TAGS):
                if at < 3 or (time.monotonic() - 4 * at) % 12 < 5:
                    reading = {"value": self.sent, "timestamp": time.time()}
                    self._client.publish(f"scada/{tag}", json.dumps(reading), 1).wait_for_publish(PATIENCE)
                    self.sent += 1


class Site:
    """Each of `FAULTS` is a method."""

    def __init__(self, folder, broker, chance):
        self.folder, self.state, self.chance = folder, folder / "state", chance
        self.meters, self.running = WHOLE, None
        self.config = {
            "analysis": {"step": "200ms", "learn": "20s"},
            "store": {"checkpoint": "1s"},
            "sources": [{"name": "loggers", "mqtt": {"url": broker.url, "topics": ["scada/#"]}}],
            "alerts": {"mqtt": {"url": broker.url}},
        }
        (folder / "sitecustomize.py").write_text(CLOCK.format(str(folder / "ahead")))
        self.set_clock(0)

    def start(self):
        path = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))
        self.running = RunningDaemon(self.folder, self.meters, {"PYTHONPATH": path}, **self.config)
        until(lambda: self.running.metrics().get(("mainswatch_source_up", "loggers")))

    def end(self, how=signal.SIGKILL):
        workers = self.workers()
        self.running.process.send_signal(how)
        assert self.running.process.wait(PATIENCE) in (0, 74, -signal.SIGKILL), self.running.log
        assert "Traceback" not in self.running.log, self.running.log
        until(lambda: all(map(has_ended, workers)))

    def workers(self):
        pid = self.running.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def set_clock(self, ahead):
        (self.folder / "next").symlink_to(str(ahead))
        (self.folder / "next").rename(self.folder / "ahead")

    def set_room(self, most):
        for pid in (self.running.process.pid, *self.workers()):
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (most, resource.RLIM_INFINITY))

    def reload(self):
        (self.folder / "meters.csv").write_text(self.meters)
        self.running.config.write_text(json.dumps(json.loads(self.running.config.read_text()) | self.config))
        before = self.running.metrics()[last := "mainswatch_config_last_reload_success_timestamp_seconds"]
        self.running.process.send_signal(signal.SIGHUP)
        until(lambda: self.running.metrics()[last] != before)

    def change_table(self):
        tables = [WHOLE, SENDING, WHOLE.replace("L/s", "m3/h", 1), WHOLE.replace("F5,flow", "G5,flow")]
        self.meters = self.chance.choice([table for table in tables if table != self.meters])
        self.reload()

    def change_step(self):
        self.config["analysis"]["step"] = "400ms" if self.config["analysis"]["step"] == "200ms" else "200ms"
        self.reload()

    def jump_clock(self):
        self.set_clock(self.chance.choice([YEAR, -YEAR, 3600, -3600]))

    def fill_disk(self):
        self.set_room(32768)  # room for the log, and for what is overwritten in place

    def mend(self):
        self.set_clock(0)
        self.set_room(resource.RLIM_INFINITY)

    def delete_journal(self):
        for path in self.state.glob(self.chance.choice(["journal.db", "journal.db-wal", "journal.db*"])):
            path.unlink(missing_ok=True)

    def kill_worker(self):
        for pid in self.workers()[:1]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def kill(self):
        self.end()
        self.start()

    def restart(self):
        self.end(signal.SIGTERM)
        self.start()

    def damage_log(self):
        self.end()
        with contextlib.suppress(FileNotFoundError), (self.state / "journal.db-wal").open("r+b") as log:
            log.seek(int(log.seek(0, os.SEEK_END) * self.chance.random()))
            log.write(self.chance.randbytes(100))
        self.start()

    def empty_file(self):
        self.end()
        (self.state / self.chance.choice(["journal.db", "checkpoint.db"])).write_bytes(b"")
        self.start()

    def flip_format(self):
        self.end()
        with contextlib.suppress(FileNotFoundError), (self.state / "checkpoint.db").open("r+b") as file:
            file.seek(62)
            file.write(b"\x10")
        self.start()


FAULTS = [
    *(
        "change_table",
        "change_table",
        "change_step",
        "jump_clock",
        "fill_disk",
        "mend",
        "mend",
        "delete_journal",
    ),
    *("kill_worker", "kill", "restart", "damage_log", "empty_file", "flip_format"),
]


def run_through(folder, broker, faults, longest_pause, seed):
    chance, heard = random.Random(seed), broker.subscribe("mainswatch/north/events")
    site, load = Site(folder, broker, chance), Load(broker.client())
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: site.running.stop())
        site.start()
        stack.push(lambda failure, *_: failure and print(site.running.log))
        load.start()
        stack.callback(load.done.set)
        until(lambda: heard)
        for fault in chance.sample(faults, len(faults)):
            getattr(site, fault)()
            time.sleep(chance.uniform(0, longest_pause))
        site.mend()
        site.running.wait_for_sources()
        sent = load.sent
        until(lambda: load.sent > sent)
        load.done.set()
        load.join()
        until(lambda: site.running.metrics()["mainswatch_journal_up"] and load.sent - 1 in values(folder))

        def states():
            return {
                alert["id"]: alert["state"] for alert in [json.loads(message.payload) for message in heard]
            }

        def dangling():
            events = json.loads(site.running.get("/api/events")[1])
            still_open = {name for name, state in states().items() if state != "cleared"}
            return still_open ^ {event["id"] for event in events if event["state"] != "cleared"}

        deadline = time.monotonic() + PATIENCE
        while (left := dangling()) and time.monotonic() < deadline:
            time.sleep(0.1)
        counted, kept = (
            site.running.metrics()["mainswatch_journal_lost_readings_total"],
            Counter(values(folder)),
        )
        site.end(signal.SIGTERM)
    return Outcome(
        load.sent, load.sent - len(kept), int(counted), kept.total() - len(kept), len(states()), left
    )
