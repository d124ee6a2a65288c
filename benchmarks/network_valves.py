"""Pipes shut, valves turned and pumps worn in a simulated network whose model is wrong: what each is called.

python -m benchmarks.network_valves [closures|settings|pumps] [--town] [--seed N] [--cases N] ...
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.network_leaks import Site, add_site_options, events, open_site
from monitor.domain.findings import Kind
from monitor.domain.meters import PASCALS_PER_METRE, Quantity
from monitor.domain.times import DAY, HOUR
from simulators.operations import Operation
from simulators.simulation import START, Simulation
from simulators.variation import EXACT

MOVED, LOGGERS = 0.15, 3  # m in a day's mean, at so many
_DRY = 100.0  # m: EPANET gives a far greater fall where a closure cuts customers off


def links_of(site: Site, kind: str) -> list[str]:
    return [
        link for link, each in zip(site.layout.links, site.layout.link_kinds, strict=True) if each == kind
    ]


def heads(site: Site, *operations: Operation) -> tuple[np.ndarray, np.ndarray]:
    """The loggers' and the nodes', every four hours of the model's first day."""
    loggers = [each for each in site.meters if each.quantity is Quantity.PRESSURE]
    simulation = Simulation(site.inp, loggers, step=4 * HOUR, variation=EXACT)
    simulation.add(*operations)
    block = simulation.run(DAY, states=True)
    return block.true * [each.to_si / PASCALS_PER_METRE for each in loggers], block.heads


def closure(site: Site, random: np.random.Generator) -> tuple[str, float | None]:
    """A pipe that moves enough loggers, and leaves everyone with water."""
    usual = heads(site)
    while True:
        pipe = str(random.choice(links_of(site, "pipe")))
        at_loggers, at_nodes = (
            now - was for now, was in zip(heads(site, Operation(pipe, START)), usual, strict=True)
        )
        if (np.abs(at_loggers).mean(axis=0) >= MOVED).sum() >= LOGGERS and np.abs(at_nodes).max() < _DRY:
            return pipe, None


def setting(site: Site, random: np.random.Generator) -> tuple[str, float | None]:
    """A PRV, turned down by 0.5 to 5 m."""
    return str(random.choice(links_of(site, "prv"))), -random.uniform(0.5, 5)


def wear(site: Site, random: np.random.Generator) -> tuple[str, float | None]:
    """A pump that loses 5 to 20% of its head."""
    return str(random.choice(links_of(site, "pump"))), random.uniform(0.8, 0.95) ** 0.5


CHANGES: dict[str, tuple[Callable[..., tuple[str, float | None]], Kind]] = {
    "closures": (closure, Kind.VALVE),
    "settings": (setting, Kind.VALVE),
    "pumps": (wear, Kind.PUMP),
}


def measure(site: Site, what: str, seed: int, count: int, verbose: bool = False) -> str:
    """Each change lasts for a day, and is watched for half a day more."""
    (choose, kind), tally, delays, named = CHANGES[what], Counter[str](), [], []
    for case, (draw, random, onset) in enumerate(site.cases(seed, count)):
        link, size = choose(site, random)
        reports = site.watch(draw, [Operation(link, onset, onset + DAY, size)], onset + DAY + 12 * HOUR)
        found = [each for each in events(reports) if each[0].time >= onset]
        last = [each[-1].finding for each in found]
        right = len(found) == 1 and last[0].kind is kind and link in last[0].elements
        tally["right"] += right
        tally["first"] += right and last[0].elements[0] == link
        tally["cleared"] += right and any(
            each.clears and each.cause == found[0][0].cause and each.time >= onset + DAY for each in reports
        )
        tally["leak"] += any(each.kind is Kind.LEAK for each in last)
        tally["ever"] += any(report.finding.kind is Kind.LEAK for each in found for report in each)
        if right:
            delays.append((found[0][0].time - onset) / HOUR)
            named.append(len(last[0].elements))
        if verbose:
            told = [
                (round((each[0].time - onset) / HOUR, 1), *dict.fromkeys(r.finding.kind.value for r in each))
                for each in found
            ]
            places = [(each.kind.value, each.elements[:3], each.size) for each in last]
            print(case, link, size, right, told, places, flush=True)
    counts = " | ".join(str(tally[name]) for name in ("first", "cleared", "leak", "ever"))
    return f"{tally['right']} of {count} | {counts} | {np.median(delays):.2f} | {np.median(named):.0f}"


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", default="closures", choices=list(CHANGES))
    add_site_options(parser, minutes=15)
    given = parser.parse_args()
    print(
        "| change | one event, right in kind and element | named first | cleared once undone "
        "| a leak in the end | a leak at any time | median delay, h | median elements |\n" + "|---" * 8 + "|"
    )
    figures = measure(open_site(given, folder), given.what, given.seed, given.cases, given.verbose)
    print(f"| {given.what} | {figures} |")


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
