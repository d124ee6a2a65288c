"""A whole utility in the live daemon, through a start, steady running and a reload.

python -m benchmarks.scale.utility [--meters 10000] [--across learning|refit] [--cold]
"""

import argparse
import contextlib
import signal
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.scale.stage import PATIENCE, READING, Stage, Utility
from benchmarks.scale.usage import cpu_seconds, forget_peaks, loop_seconds, mebibytes, series, total
from tests.servers import until


class Watcher:
    """Scrapes the daemon four times a second, for as long as it waits for anything."""

    def __init__(self, daemon):
        self._daemon, self._waits = daemon, []

    def scrape(self, name):
        time.sleep(0.25)
        began, busy = time.monotonic(), loop_seconds(self._daemon)
        text = self._daemon.get("/metrics")[1]
        self._waits.append([time.monotonic() - began, loop_seconds(self._daemon) - busy])
        return total(text, name)

    def until(self, name, above=0):
        return until(lambda: (value := self.scrape(name)) > above and value, PATIENCE)

    @contextlib.contextmanager
    def phase(self, name, since_start=False):
        daemon, began, self._waits = self._daemon, time.monotonic(), []
        before = 0 if since_start else cpu_seconds(daemon)
        yield
        seconds, cpu, peak = (
            time.monotonic() - began,
            cpu_seconds(daemon) - before,
            mebibytes(daemon, "VmHWM"),
        )
        wall, busy = 1000 * np.transpose(self._waits)
        print(
            f"| {name} | {seconds:.0f} | {cpu[0]:.2f} + {cpu[1]:.2f} | {cpu.sum() / seconds:.3f} "
            f"| {peak[0]:.0f} + {peak[1]:.0f} | {np.median(wall):.0f}, {wall.max():.0f} | {busy.max():.0f} |",
            flush=True,
        )
        forget_peaks(daemon)


def reload(stage, daemon, watcher):
    """With one more meter. A checkpoint follows it."""
    with (stage.folder / "meters.csv").open("a") as table:
        table.write("\nNEW,flow,L/s,,,D0,scada,scada/new#0")
    asked = time.time()
    daemon.process.send_signal(signal.SIGHUP)
    reloaded = watcher.until("config_last_reload_success_timestamp_seconds", asked)
    watcher.until("checkpoint_timestamp_seconds", reloaded)


def measure(stack, count, across, seconds, cold):
    utility = Utility(count)
    stage = Stage(stack, utility, across)
    watcher = Watcher(daemon := stage.start(cold))
    stack.callback(lambda: print(daemon.log[-1500:]))
    print("| | s | CPU s: daemon + worker | cores | peak MiB | scrape, ms: median, most | its CPU ms: most |")
    with watcher.phase("start", since_start=True):
        daemon.get("/healthz")
        watcher.until("analysis_up")
        watcher.until("source_up")
    with stage.sending():
        with watcher.phase(f"across {across}" if across else "to the first row"):
            watcher.until(READING)
        text = daemon.get("/metrics")[1]
        print(f"{series(text):,} series; network_estimate_up {total(text, 'network_estimate_up'):.0f}")
        if not across:
            with watcher.phase("steady"):
                watcher.until("analysis_timestamp_seconds", time.time() + seconds)
            with watcher.phase("reload and checkpoint"):
                reload(stage, daemon, watcher)
    with contextlib.suppress(AssertionError):  # the counts below show it
        until(lambda: watcher.scrape("analysis_readings_total") >= utility.sent)
    text = daemon.get("/metrics")[1]
    print(f"sent {utility.sent:,}")
    for name in (
        *("analysis_readings_total", "readings_rejected_total", "analysis_failures_total"),
        *("learned_ratio", "events_open"),
    ):
        print(f"{name} {total(text, name):,.10g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, default=10_000)
    parser.add_argument("--across", choices=["learning", "refit"], help="measure that moment alone")
    parser.add_argument("--seconds", type=int, default=60, help="of steady load; whole minutes")
    parser.add_argument("--cold", action="store_true", help="with nothing compiled yet")
    given = parser.parse_args()
    with contextlib.ExitStack() as stack, threadpool_limits(1):
        measure(stack, given.meters, given.across, given.seconds, given.cold)


if __name__ == "__main__":
    main()
