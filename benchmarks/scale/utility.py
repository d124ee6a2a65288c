"""A whole utility in the live daemon: a reading a meter a second, 14 days learned at 1 minute, and BWSN 2.

python -m benchmarks.scale.utility [--meters 10000] [--across learning|refit]
"""

import argparse
import contextlib
import json
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from epanet_plus import EpanetConstants as EN
from threadpoolctl import threadpool_limits

from benchmarks.network_truth import Truth, models
from benchmarks.scale.history import DISTRICT, district, write_history
from benchmarks.scale.usage import cpu_seconds, loop_seconds, mebibytes, series, total
from monitor.config import load_config
from monitor.domain.times import DAY, MINUTE, SECOND
from monitor.ingest.inbox import now
from tests.servers import Mosquitto, RunningDaemon, until

LEARNED = 14 * DAY // MINUTE
# The rows since learning leave the districts about half way between refits, as a site's are on average.
RUNNING = LEARNED + 2270
PATIENCE = 1800


class Utility:
    """About 240 meters on the model as it stands at this hour, and the rest in districts."""

    def __init__(self, count):
        truth = Truth(models()["BWSN_Network_2"]).perturb(0)
        offset = (now() - truth.start) % (7 * DAY) // SECOND
        truth.call(
            "settimeparam", EN.EN_PATTERNSTART, truth.call("gettimeparam", EN.EN_PATTERNSTART) + offset
        )
        self.model, self._meters = truth.path, truth.usual_meters(0, 240 - len(truth.usual_meters(0, 1)) + 1)
        exact = truth.read(self._meters, next(truth.run(1, 60)), noisy=False)
        self._exact = exact / [meter.to_si for meter in self._meters]
        self._districts = range((count - len(self._meters)) // DISTRICT)
        self._random, self.sent = np.random.default_rng(0), 0

    def modelled(self, rows):
        return self._random.normal(self._exact, [each.sigma or 0 for each in self._meters], (rows, 240))

    def table(self):
        lines = ["tag,quantity,unit,element,sigma,group,source,address"]
        for at, each in enumerate(self._meters):
            about = f"{each.tag},{each.quantity.value},{each.unit},{each.element},{each.sigma or ''}"
            lines.append(f"{about},trunk,scada,scada/trunk#{at}")
        lines += (
            f"D{number}.F{at},flow,L/s,,,D{number},scada,scada/{number}#{at}"
            for number in self._districts
            for at in range(DISTRICT)
        )
        return "\n".join(lines)

    def keep_sending(self, client, stop):
        second = int(time.time())
        while not stop.wait((second := second + 1) - time.time()):
            for topics, values in (
                (["trunk"], self.modelled(1)[0]),
                (self._districts, district(np.array([second * SECOND]))[0]),
            ):
                payload = json.dumps(
                    {"timestamp": second, "value": dict(enumerate(values.round(4).tolist()))}
                )
                for topic in topics:
                    client.publish(f"scada/{topic}", payload, qos=1)
                self.sent += len(topics) * len(values)


def start(stack, utility, across):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    broker = Mosquitto(folder)
    broker.start(more="max_queued_messages 0\nmax_inflight_messages 0\n")
    stack.callback(broker.stop)
    config = {
        "site": "utility",
        "meters": "meters.csv",
        "analysis": {"step": "1m", "learn": "14d", "window": "14d"},
        "network": {"inp": str(utility.model)},
        "sources": [{"name": "scada", "mqtt": {"url": broker.url, "topics": ["scada/#"], "format": "json"}}],
    }
    (folder / "meters.csv").write_text(utility.table())
    (folder / "config.yaml").write_text(json.dumps(config))
    rows = LEARNED - 1 if across == "learning" else RUNNING
    write_history(load_config(folder / "config.yaml"), utility.modelled, rows, now(), due=across == "refit")
    daemon = RunningDaemon(
        folder, utility.table(), **{key: config[key] for key in config.keys() - {"meters"}}
    )
    stack.callback(lambda: print(daemon.log[-2000:]))
    stack.callback(daemon.stop)
    return daemon, broker.client()


def measure(stack, count, across, seconds):
    utility = Utility(count)
    daemon, client = start(stack, utility, across)
    waits = []

    def scrape(name="analysis_up"):
        time.sleep(0.5)
        began, busy = time.monotonic(), loop_seconds(daemon)
        text = daemon.get("/metrics")[1]
        waits.append(1000 * np.array([time.monotonic() - began, loop_seconds(daemon) - busy]))
        return total(text, name)

    until(lambda: scrape() and scrape("source_up"), PATIENCE)
    print(f"ready: {cpu_seconds(daemon).sum():.1f} CPU s, peak {mebibytes(daemon, 'VmHWM').sum():.0f} MiB")
    stop = threading.Event()
    sender = threading.Thread(target=utility.keep_sending, args=(client, stop))
    stack.callback(stop.set)
    before, began = cpu_seconds(daemon), time.monotonic()
    waits.clear()
    sender.start()
    until(lambda: scrape("row_timestamp_seconds"), PATIENCE)
    print(f"to the first row: {(cpu_seconds(daemon) - before)[1]:.1f} CPU s in the worker, ", end="")
    print(f"{time.monotonic() - began:.0f} s, peak {mebibytes(daemon, 'VmHWM').sum():.0f} MiB")
    if not across:
        before, began = cpu_seconds(daemon), time.monotonic()
        until(lambda: scrape() and time.monotonic() - began >= seconds, PATIENCE)
        print(
            "cores, daemon and worker:",
            ((cpu_seconds(daemon) - before) / (time.monotonic() - began)).round(3),
        )
    stop.set()
    sender.join()
    with contextlib.suppress(AssertionError):  # the counts below show it
        until(lambda: scrape("analysis_readings_total") >= utility.sent)
    text = daemon.get("/metrics")[1]
    print("MiB, daemon and worker:", mebibytes(daemon).round(), "peak", mebibytes(daemon, "VmHWM").round())
    print(f"{series(text):,} series; a scrape's median, 99th percentile and most, in ms:")
    for name, taken in zip(("wall", "the daemon's CPU"), np.transpose(waits), strict=True):
        print(f"  {name}", np.percentile(taken, [50, 99, 100]).round())
    print(f"sent {utility.sent:,}")
    for name in (
        *("analysis_readings_total", "readings_rejected_total", "analysis_failures_total"),
        *("learned_ratio", "network_estimate_up", "events_open"),
    ):
        print(f"{name} {total(text, name):,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--across", choices=["learning", "refit"], help="measure that moment alone")
    parser.add_argument("--seconds", type=int, default=60, help="of steady load; whole minutes")
    given = parser.parse_args()
    with contextlib.ExitStack() as stack, threadpool_limits(1):
        measure(stack, given.meters, given.across, given.seconds)


if __name__ == "__main__":
    main()
