"""Groups found from the data, against those of a table that names each meter's supply zone.

python -m benchmarks.scale.groups [METERS ...]

The generated town's meters are shuffled. It learns 14 days at 15 minutes and runs two more, in the last of
which one pressure meter in 50 reads a metre out.
"""

import sys
import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from monitor.baseline.grouping import find_groups
from monitor.baseline.warmup import Warmup
from monitor.domain.meters import PASCALS_PER_METRE, Quantity
from monitor.domain.results import Rows
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, MINUTE
from monitor.engine.detector import Detector
from simulators.town import generate_town

SETTINGS = Settings(15 * MINUTE, 14 * DAY)


def faulty_town(count):
    town, random = generate_town(5, meters=count), np.random.default_rng(5)
    block, order = town.simulation(step=SETTINGS.step).run(16 * DAY), random.permutation(count)
    meters = [town.meters[at] for at in order]
    values = block.readings.take(order, axis=1) * [meter.to_si for meter in meters]
    faulty = np.flatnonzero([meter.quantity is Quantity.PRESSURE for meter in meters])[::50]
    values[-DAY // SETTINGS.step :, faulty] += random.choice([-1, 1], len(faulty)) * PASCALS_PER_METRE
    return meters, Rows(block.time, values), {meters[at].tag for at in faulty}


def cost_of_finding(meters, rows):
    warmup = Warmup(meters, SETTINGS, {})
    warmup.take(rows.time, rows.time, rows.values)
    history, began = warmup.hand_over(), time.process_time()
    count, seconds = len(find_groups(meters, history)), time.process_time() - began
    tracemalloc.start()  # in a run of its own, as it slows what it measures
    find_groups(meters, history)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{count} | {seconds:.2f} | {peak >> 20}"


def detection(meters, rows, faulty):
    began = time.process_time()
    reports = Detector(meters, SETTINGS).judge(rows).reports
    seconds, blamed = time.process_time() - began, defaultdict(set)
    for report in reports:
        blamed[report.cause].update(report.finding.meters if report.finding else ())
    named, false = faulty & set().union(*blamed.values()), sum(map(faulty.isdisjoint, blamed.values()))
    return f"{seconds:.1f} | {len(named)} of {len(faulty)} | {false}"


def main():
    detection(*faulty_town(30))  # so that no compiling is timed
    print("| meters | zones | groups | CPU s to form | MiB to form | CPU s in all | named | false |")
    for count in map(int, sys.argv[1:] or [1000, 10_000]):
        meters, rows, faulty = faulty_town(count)
        for zones, listed in (("given", meters), ("not given", [replace(each, group="") for each in meters])):
            figures = f"{cost_of_finding(listed, rows)} | {detection(listed, rows, faulty)}"
            print(f"| {count:,} | {zones} | {figures} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
