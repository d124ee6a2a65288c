"""Kills a daemon at random moments under QoS 1 load, and compares what it kept with what was sent."""

import asyncio
import contextlib
import json
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from monitor.config import load_config
from monitor.engine import Engine
from monitor.publish.fields import event_fields
from monitor.runtime.steps import Steps
from monitor.store.journal import Journal
from monitor.store.reader import journalled_readings
from tests.servers import PATIENCE, RunningDaemon, until

TAGS = [f"F{number}" for number in range(10)]
FITFUL = [
    f"FITFUL{number}" for number in range(4)
]  # these fail and recover, so that there are alerts to lose
METERS = (
    "tag,source,address,reporting\n"
    + "".join(f"{tag},loggers,scada/{tag},on_change\n" for tag in ["SILENT", *FITFUL])
    + "".join(f"{tag},loggers,scada/{tag},\n" for tag in TAGS)
)


@dataclass
class Outcome:
    sent: int
    lost: int
    doubled: int
    alerts: list  # as they were heard
    expected: list  # the changes that one engine finds in the whole journal, never having stopped

    @property
    def distinct_alerts(self):
        """The alert that is in flight at a kill is sent again, as QoS 1 allows."""
        return [alert for alert, _ in groupby(self.alerts)]


class Load(threading.Thread):
    """Each reading's value is its number. Half of the meters send no stamp, so only that tells them apart."""

    def __init__(self, client, rate):
        super().__init__(daemon=True)
        self.sent, self.done, self._client, self._pause = 0, threading.Event(), client, len(TAGS) / rate

    def run(self):
        due = began = time.monotonic()
        working = {}
        while not self.done.wait((due := due + self._pause) - time.monotonic()):
            for at, tag in enumerate(FITFUL):
                if working.get(tag) != (works := (due - began - 3 * at) % 13 < 4):
                    working[tag] = works
                    reading = {"value": -1 if works else None, "timestamp": time.time()}
                    self._client.publish(f"scada/{tag}", json.dumps(reading), 1)
            for at, tag in enumerate(TAGS):
                stamp = {"timestamp": time.time()} if at % 2 else {}
                message = self._client.publish(f"scada/{tag}", json.dumps({"value": self.sent} | stamp), 1)
                self.sent += 1
            message.wait_for_publish(PATIENCE)


def kill_repeatedly(folder, broker, kills, rate, longest_life, seed=0):
    config = {
        "analysis": {"step": "200ms", "learn": "1d"},
        "store": {"checkpoint": "700ms"},
        "sources": [{"name": "loggers", "mqtt": {"url": broker.url, "topics": ["scada/#"]}}],
        "alerts": {"mqtt": {"url": broker.url}},
    }
    heard, chance = broker.subscribe("mainswatch/north/events"), random.Random(seed)
    load = Load(broker.client(), rate)
    with contextlib.ExitStack() as stack:

        def start():
            running = RunningDaemon(folder, METERS, **config)
            stack.callback(running.stop)
            return running

        running = start()
        running.wait_for_sources()
        broker.publish(("scada/SILENT", "NaN"))
        load.start()
        stack.callback(load.done.set)
        until(lambda: any(b"SILENT" in message.payload for message in heard))
        for _ in range(kills):
            until(lambda running=running: "source loggers is up" in running.log)
            time.sleep(chance.uniform(0, longest_life))
            running.stop()
            running = start()
        running.wait_for_sources()
        load.done.set()
        load.join()
        until(lambda: max(values(folder), default=0) == load.sent - 1)
        until(lambda: running.metrics()["mainswatch_alerts_backlog"] == 0)
        running.process.terminate()
        assert running.process.wait(PATIENCE) == 0, running.log
        assert "ERROR" not in running.log, running.log
    broker.publish(("mainswatch/north/events", "null"))
    until(lambda: heard[-1].payload == b"null")
    kept = Counter(values(folder))
    return Outcome(
        load.sent,
        len(set(range(load.sent)) - kept.keys()),
        kept.total() - len(kept),
        [
            {key: value for key, value in json.loads(each.payload).items() if key != "news"}
            for each in heard[:-1]
        ],
        asyncio.run(changes_without_a_stop(load_config(running.config))),
    )


def values(folder):
    batches = journalled_readings(folder / "state", on_damage=print)
    return [int(value) for _, batch in batches for value in batch.value[batch.value >= 0]]


async def changes_without_a_stop(site):
    engine, changes = Engine(site.meters, site.settings), []
    with contextlib.closing(Journal(site.config.state_dir)) as journal:
        steps = Steps(journal, site.meters, 0)
        while step := await steps.next(journal.last):
            changes += engine.step(step[1]).changes
    return [event_fields(event) for event in changes]
