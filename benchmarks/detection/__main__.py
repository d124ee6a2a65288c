"""python -m benchmarks.detection [--only NAME...] [--verbose] [--peers | --ablate | --nudge N]"""

import argparse
import importlib
from collections.abc import Callable
from functools import partial

from threadpoolctl import threadpool_limits

from benchmarks.detection import contests, faults, mixed, water
from benchmarks.detection.ablations import WITHOUT, without
from benchmarks.detection.nudging import nudged, ranges
from benchmarks.detection.runs import be_verbose
from monitor.domain.times import MINUTE

TABLE = {
    "batadal": contests.batadal,
    "skab": contests.skab,
    "faults": faults.meter_faults,
    "ltown": water.ltown,
    "districts": water.districts,
    **{f"town-{seed}": partial(water.town, 30, seed) for seed in (31, 32, 33)},
    "fresh-towns": partial(water.fresh_towns, listed=True),
    "fresh-towns-no-table": partial(water.fresh_towns, listed=False),
    "town-1000": partial(water.town, 1000, 31, 15 * MINUTE),
}
ABLATED = (contests.batadal, contests.skab, water.ltown, partial(mixed.in_short, 20))


def _nudged(measure: Callable[[], str], seed: int) -> str:
    with nudged(seed):
        return measure()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", nargs="+", help="rows of the table, or mechanisms to take away")
    parser.add_argument("--peers", action="store_true", help="needs the `peers` extra")
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--nudge", type=int, help="each figure's range over so many moved defaults")
    parser.add_argument("--verbose", action="store_true", help="list each row's events")
    options = parser.parse_args()
    if options.verbose:
        be_verbose()
    if options.peers:
        peers = importlib.import_module("benchmarks.detection.peers")
        for detect in (contests.mainswatch, peers.pyod_pca, peers.half_space_trees):
            print(f"| {detect.__name__} | {contests.batadal(detect)} | {contests.skab(detect)} |", flush=True)
    elif options.ablate:
        for name in options.only or ["nothing", *WITHOUT]:
            with without(name):
                print(f"| {name} | {' | '.join(measure() for measure in ABLATED)} |", flush=True)
    elif options.nudge:
        for name in options.only or TABLE:
            print(f"| {name} | {ranges([_nudged(TABLE[name], seed) for seed in range(options.nudge)])} |")
    else:
        for name in options.only or TABLE:
            print(f"| {name} | {TABLE[name]()} |", flush=True)


with threadpool_limits(1):
    main()
