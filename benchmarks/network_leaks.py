"""Leaks put into a simulated network whose model is wrong: how soon each is raised, and how near.

python -m benchmarks.network_leaks [leaks|clean|faults|second] [--town] [--seed N] [--without PART...] ...
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from threadpoolctl import threadpool_limits

from benchmarks.detection.ablations import OF_A_MODEL, without
from benchmarks.network_accuracy import contest_meters
from benchmarks.network_truth import Truth, models
from monitor.domain.findings import Kind, Report
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.network import open_estimator
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.operations import Operation
from simulators.simulation import START, Simulation
from simulators.town import generate_town
from simulators.variation import Variation

NEAR = 300.0  # m along the pipes
ROUGH = Variation(0.15, 0.4, 0.7, 0.15, 0.1)  # two to three times what the priors assume
FALSE_EVENTS = 2.0  # a year: the model's half of the daemon's default
_A_DRAW = 5  # cases that share one perturbed network, and its clean rows


@dataclass
class Site:
    inp: Path
    meters: Sequence[Meter]
    step: int
    clean: int
    sigmas: bool = True  # whether the meters table states them
    variation: Variation | None = None

    def __post_init__(self) -> None:
        self.layout = layout = open_estimator(self.inp, self.meters).layout
        self.junctions = [
            n for n, kind in zip(layout.nodes, layout.node_kinds, strict=True) if kind == "junction"
        ]
        shape = (len(layout.nodes),) * 2
        self._graph = coo_array((np.maximum(layout.length, 1e-3), tuple(layout.link_ends.T)), shape).tocsr()
        self._warm: tuple[int, Any, list[Report]] | None = None

    def distance(self, one: str, other: str) -> float:
        at = self.layout.nodes.index
        return float(dijkstra(self._graph, directed=False, indices=at(one))[at(other)])

    def watch(self, draw: int, incidents: Sequence[Leak | Fault | Operation], until: int) -> list[Report]:
        """Every report, those of the clean rows too."""
        simulation = Simulation(self.inp, self.meters, seed=draw, step=self.step, variation=self.variation)
        simulation.add(*incidents)
        block = simulation.run(until - START)
        table = self.meters if self.sigmas else [replace(each, sigma=None) for each in self.meters]
        estimator = open_estimator(self.inp, table, false_events=FALSE_EVENTS)
        values = block.readings * [each.to_si for each in table]

        def run(rows: Any) -> list[Report]:
            results = map(estimator.estimate, block.time[rows], values[rows])
            return [report for result in results for report in result.reports]

        first = block.time < START + self.clean
        if self._warm and self._warm[0] == draw:
            estimator.restore(self._warm[1])
        else:
            reports = run(first)
            self._warm = draw, estimator.export(), reports
        return self._warm[2] + run(~first)

    def cases(self, seed: int, count: int) -> Iterator[tuple[int, np.random.Generator, int]]:
        """The draw, the case's own random numbers, and an onset within six hours of the clean rows' end."""
        self._warm = None
        for case in range(count):
            random = np.random.default_rng([seed, case])
            rows = min(6 * HOUR, self.clean) // self.step
            onset = START + self.clean + self.step * int(random.integers(rows + 1))
            yield seed + case // _A_DRAW, random, onset

    def leak(self, random: np.random.Generator, onset: int, growth: int = 0) -> Leak:
        return Leak(str(random.choice(self.junctions)), random.uniform(5, 25) / 3.6, onset, growth=growth)


def events(reports: Sequence[Report]) -> list[list[Report]]:
    """Each cause's reports but the one that clears it."""
    by_cause: dict[str, list[Report]] = {}
    for report in reports:
        if not report.clears:
            by_cause.setdefault(report.cause, []).append(report)
    return list(by_cause.values())


def leak_events(reports: Sequence[Report], since: int) -> list[list[Any]]:
    return [each for each in events(reports) if each[0].time >= since and each[-1].finding.kind is Kind.LEAK]


def leaks(site: Site, seed: int, count: int, verbose: bool = False) -> str:
    """Odd cases grow for two days. Each is watched for a day at full size, and its last report counts."""
    rows, others = [], 0
    for case, (draw, random, onset) in enumerate(site.cases(seed, count)):
        leak = site.leak(random, onset, case % 2 * 2 * DAY)
        reports = site.watch(draw, [leak], onset + leak.growth + DAY)
        found, row = leak_events(reports, onset), [bool(leak.growth), np.inf, np.inf, np.inf, np.nan, np.nan]
        others += len(events(reports)) - bool(found)
        if found:
            first, last = (
                next(each for each in found[0] if each.finding.kind is Kind.LEAK),
                found[0][-1].finding,
            )
            away = [site.distance(leak.node, each.elements[0]) for each in (first.finding, last)]
            row[1:] = (
                (first.time - onset) / HOUR,
                *away,
                abs(last.size / leak.size - 1),
                abs(last.start - onset) / HOUR,
            )
        rows.append(row)
        if verbose:
            told = [
                (each[-1].finding.kind.value, (each[0].time - onset) // MINUTE) for each in events(reports)
            ]
            print(case, leak.node, f"{3.6 * leak.size:.0f} m³/h", np.round(row, 2).tolist(), told, flush=True)
    grows, delay, at_first, at_last, size, onset_error = np.array(rows, dtype=float).T
    abrupt = grows == 0
    return (
        f"{np.isfinite(delay).sum()} of {count} | {(at_last <= NEAR).sum()} | {(at_first <= NEAR).sum()} "
        f"| {np.median(at_last):.0f} | {np.median(delay[abrupt]):.2f} | {np.median(delay[~abrupt]):.1f} "
        f"| {np.nanmedian(size):.0%} | {np.nanmedian(onset_error[abrupt]):.2f} | {others}"
    )


def clean(site: Site, seed: int, count: int, days: int) -> str:
    site.clean = 0
    found = [
        each for draw in range(count) for each in events(site.watch(seed + draw, [], START + days * DAY))
    ]
    kinds = Counter(each[0].finding.kind.value for each in found)
    return f"{count} × {days} clean days: {dict(kinds) or 'nothing'}"


def faults(site: Site, seed: int, count: int) -> str:
    """A day of one wrong pressure or flow meter: 3 to 30 sigmas of bias, as much drift, a gain, or frozen."""
    gauges = [each for each in site.meters if each.quantity in (Quantity.PRESSURE, Quantity.FLOW)]
    tally: Counter[str] = Counter()
    for case, (draw, random, onset) in enumerate(site.cases(seed, count)):
        quantity = Quantity.FLOW if case % 3 == 0 else Quantity.PRESSURE
        wrong = random.choice([each for each in gauges if each.quantity is quantity])
        kind, size = (
            ("bias", "drift", "scale", "frozen")[case % 4],
            random.uniform(3, 30) * random.choice([-1, 1]),
        )
        sized = {"scale": 1 + size / 100, "frozen": None}.get(kind, size * wrong.sigma)
        reports = site.watch(draw, [Fault(kind, wrong.tag, onset, size=sized)], onset + DAY)
        found = [report.finding for report in reports if report.finding]
        if any(each.kind is Kind.LEAK for each in found):
            tally[f"a leak, for a {kind} {quantity} meter"] += 1
        elif any("leak" in each.summary for each in found):
            tally["the meter or a leak"] += 1
        else:
            tally["no leak"] += 1
    return str(dict(tally))


def second(site: Site, seed: int, count: int) -> str:
    """A second leak a day after the first, which is repaired a day later still."""
    tally: Counter[str] = Counter()
    for draw, random, onset in site.cases(seed, count):
        one, two = replace(site.leak(random, onset), end=onset + 2 * DAY), site.leak(random, onset + DAY)
        reports = site.watch(draw, [one, two], onset + 2 * DAY + 12 * HOUR)
        ended = {report.cause: report.time for report in reports if report.clears}
        found = leak_events(reports, onset)
        later = [each for each in found if each[0].time >= two.start]
        tally["second raised"] += bool(later) and later[0][0].time < one.end
        still = [each[-1].finding for each in found if each[0].cause not in ended]
        tally["second alone open at the end"] += len(still) == 1
        tally["and within 300 m"] += len(still) == 1 and site.distance(two.node, still[0].elements[0]) <= NEAR
        tally["first cleared by its repair"] += bool(found) and ended.get(found[0][0].cause, 0) >= one.end
        tally["other events"] += max(len(events(reports)) - 2, 0)
    return f"of {count}: {dict(tally)}"


def add_site_options(parser: argparse.ArgumentParser, minutes: int) -> None:
    for name, default in (("seed", 1000), ("cases", 50), ("minutes", minutes), ("clean-hours", 72)):
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("town", "no-sigmas", "rough", "verbose"):
        parser.add_argument(f"--{name}", action="store_true")


def open_site(given: argparse.Namespace, folder: Path) -> Site:
    if given.town:
        town, inp = generate_town(given.seed), folder / "town.inp"
        town.write_inp(inp)
        meters: Sequence[Meter] = town.meters
    else:
        inp = models()["L-TOWN"]
        meters = [each for each in contest_meters(Truth(inp), 0) if each.quantity is not Quantity.STATUS]
    spans = given.minutes * MINUTE, given.clean_hours * HOUR
    return Site(inp, meters, *spans, not given.no_sigmas, ROUGH if given.rough else None)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", default="leaks", choices=["leaks", "clean", "faults", "second"])
    add_site_options(parser, minutes=5)
    parser.add_argument("--days", type=int, default=91)
    parser.add_argument("--without", choices=["nothing", *OF_A_MODEL], nargs="+", default=["nothing"])
    given = parser.parse_args()
    site = open_site(given, folder)
    measure = {
        "leaks": partial(leaks, verbose=given.verbose),
        "clean": partial(clean, days=given.days),
        "faults": faults,
        "second": second,
    }[given.what]
    if given.what == "leaks":
        print(
            "| without | raised | within 300 m | when first raised | median m | abrupt, h | growing, h "
            "| size error | onset error, h | other events |\n" + "|---" * 10 + "|"
        )
    for name in given.without:
        with without(name):
            print(f"| {name} | {measure(site, given.seed, given.cases)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
