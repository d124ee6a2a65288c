"""Networks whose models are wrong from the first day: what is learned in two weeks, and a burst after that.

python -m benchmarks.network_wrong [NAME...] [--seeds 0 1] [--bursts 4] [--events]
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from epanet_plus import EpanetConstants as EN
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from benchmarks.network_accuracy import contest_meters
from benchmarks.network_truth import Truth, models
from monitor.domain.arrays import Floats
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.findings import Kind, Report
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.state import Estimator
from monitor.domain.times import DAY, HOUR
from monitor.network import open_estimator
from simulators.leaks import Leak
from simulators.simulation import START, Block, Simulation
from simulators.town import generate_town
from simulators.variation import Variation

NAMES = ("L-TOWN", "CTOWN", "01-uk-style", "BWSN_Network_1", "town")
DEMAND, ROUGHNESS, SETTING, HEIGHT = 1.25, 0.88, 1.5, 0.5
NEAR = 300.0  # m along the pipes
_FELT = 0.15  # m, at three loggers: a closure that does less is not drawn, and such bursts are counted apart
_OF_METERS = (Kind.BIAS, Kind.DRIFT, Kind.SCALE, Kind.REVERSED, Kind.SWAPPED, Kind.FROZEN, Kind.INCONSISTENT)


class WrongSite:
    """A model, and in `plant` the network that it is wrong about. The meters table states no sigma."""

    def __init__(self, model: Path, meters: Sequence[Meter], seed: int, plant: Path) -> None:
        self.model, self.meters, self.seed, self.plant = model, meters, seed, plant
        self._random, self.truth = np.random.default_rng(seed), (truth := Truth(model))
        self.table = [replace(each, sigma=None) for each in meters]
        self._loggers = np.array([each.quantity is Quantity.PRESSURE for each in meters])
        self._nodes = [truth.nodes.index(meters[at].element) for at in np.flatnonzero(self._loggers)]
        self.heights = self._random.normal(0, HEIGHT, len(meters)) * self._loggers  # above their nodes
        self._lengths = np.maximum(truth.at_links(EN.EN_LENGTH) * truth.length_unit, 1e-3)

        truth.call("setoption", EN.EN_DEMANDMULT, DEMAND * truth.call("getoption", EN.EN_DEMANDMULT))
        truth.call("setlinkvalues", EN.EN_ROUGHNESS, (ROUGHNESS * truth.at_links(EN.EN_ROUGHNESS)).tolist())
        truth.call("saveinpfile", str(plant))
        usual = self._day()
        link, change = self._valve(usual), SETTING * self._random.choice([-1, 1])
        self.valve, self.setting = (
            truth.links[link],
            truth.call("getlinkvalue", link + 1, EN.EN_INITSETTING) + change,
        )
        truth.call("setlinkvalue", link + 1, EN.EN_INITSETTING, self.setting)
        truth.call("saveinpfile", str(plant))
        self.shut = self._shut(self._day())

    def simulation(self, step: int = HOUR) -> Simulation:
        return Simulation(self.plant, self.meters, seed=self.seed, step=step, variation=Variation(season=0.0))

    def values(self, block: Block) -> Floats:
        values: Floats = (
            block.readings * [each.to_si for each in self.meters] - self.heights * PASCALS_PER_METRE
        )
        return values

    def distance(self, one: str, other: str) -> float:
        """Between the nearest ends of two nodes or links, given as `node ID` or `link ID`."""
        truth = self.truth
        ends = [
            [truth.nodes.index(name)] if kind == "node" else truth.ends[truth.links.index(name)]
            for kind, name in (one.split(" ", 1), other.split(" ", 1))
        ]
        graph = coo_array((self._lengths, tuple(truth.ends.T)), (len(truth.nodes),) * 2).tocsr()
        return float(dijkstra(graph, directed=False, indices=ends[0])[:, ends[1]].min())

    def bursts(self, count: int, onset: int) -> Iterator[Leak]:
        """Of 5 to 15% of the mean demand, at junctions with pressure to spare."""
        truth, day = self.truth, list(Truth(self.plant).run(24))
        demand = np.mean([each.demand[truth.junctions].clip(0).sum() for each in day])
        served = [
            node
            for node in truth.junctions
            if min(each.head[node] for each in day) > truth.elevation[node] + 20
        ]
        for node in self._random.choice(served, count):
            hour = int(self._random.integers(12))
            yield Leak(
                truth.nodes[node], 1000 * demand * self._random.uniform(0.05, 0.15), onset + hour * HOUR
            )

    def feels(self, moved: Floats) -> bool:
        """Whether three loggers move by enough in half of these rows, which are the meters' true changes."""
        metres = np.abs(moved) * [each.to_si / PASCALS_PER_METRE for each in self.meters]
        return bool((np.median(metres[:, self._loggers], axis=0) > _FELT).sum() >= 3)

    def _day(self) -> Floats:
        return np.array([each.head for each in Truth(self.plant).run(8, 3 * 3600)])

    def _valve(self, usual: Floats) -> int:
        """The PRV that holds the most loggers' pressures."""
        truth, counts = self.truth, {}
        for link in np.flatnonzero(truth.link_kind == EN.EN_PRV).tolist():
            other = Truth(self.plant)
            other.call(
                "setlinkvalue",
                link + 1,
                EN.EN_INITSETTING,
                other.call("getlinkvalue", link + 1, EN.EN_INITSETTING) + 1,
            )
            heads = np.array([each.head for each in other.run(8, 3 * 3600)])
            counts[link] = np.median(heads - usual, axis=0)[self._nodes].sum()
        return max(counts, key=counts.__getitem__)

    def _shut(self, usual: Floats) -> str:
        """A pipe that cuts nobody off and leaves them their pressure, and that three loggers feel."""
        truth = self.truth
        plain = (truth.link_kind == EN.EN_PIPE) & (truth.at_links(EN.EN_INITSTATUS) > 0)
        plain &= (truth.node_kind[truth.ends] == EN.EN_JUNCTION).all(axis=1) & (
            truth.at_links(EN.EN_LINK_INCONTROL) == 0
        )

        def parts(links: np.ndarray) -> int:
            graph = coo_array((np.ones(links.sum()), tuple(truth.ends[links].T)), (len(truth.nodes),) * 2)
            return int(connected_components(graph, directed=False)[0])

        for link in self._random.permutation(np.flatnonzero(plain)).tolist():
            if parts(plain & (np.arange(len(plain)) != link)) > parts(plain):
                continue
            other = Truth(self.plant)
            other.call("setlinkvalue", link + 1, EN.EN_INITSTATUS, 0)
            moved = np.abs(np.array([each.head for each in other.run(8, 3 * 3600)]) - usual)
            if (np.median(moved[:, self._nodes], axis=0) > _FELT).sum() >= 3 and np.median(
                moved, axis=0
            ).max() < 10:
                truth.call("setlinkvalue", link + 1, EN.EN_INITSTATUS, 0)
                truth.call("saveinpfile", str(self.plant))
                return str(truth.links[link])
        raise ValueError(f"no closure in {self.model.name} moves three loggers")


def wrong_site(name: str, seed: int, folder: Path) -> WrongSite:
    """L-Town has BattLeDIM's meters. The others have 30 loggers, and flows at their pumps and sources."""
    if name == "town":
        generate_town(seed).write_inp(model := folder / "town.inp")
    else:
        model = models()[name]
    truth = Truth(model)
    meters = contest_meters(truth, seed) if name == "L-TOWN" else truth.usual_meters(seed, 30)
    return WrongSite(model, meters, seed, folder / "plant.inp")


@dataclass(frozen=True)
class Learned:
    held: float  # the share of the junctions' heads within their bounds, on the last two days
    rmse: float
    spread: float  # RMS σ over that
    reports: list[Report]
    corrections: tuple[Correction, ...]


def learn(site: WrongSite, estimator: Estimator, days: int) -> Learned:
    block, at = site.simulation().run(days * DAY, states=True), site.truth.junctions
    results = list(map(estimator.estimate, block.time, site.values(block)))
    error = (np.array([each.head.estimate for each in results]) - block.heads)[-48:, at]
    margin = np.array([each.head.margin for each in results])[-48:, at]
    rmse, known = float(np.sqrt(np.nanmean(error**2))), np.isfinite(error)
    spread = float(np.sqrt(np.nanmean(margin**2))) / 1.96 / rmse
    reports = [report for each in results for report in each.reports]
    return Learned(
        float((np.abs(error) <= margin)[known].mean()), rmse, spread, reports, results[-1].corrections
    )


def judge_corrections(site: WrongSite, corrections: Sequence[Correction]) -> tuple[bool, int, float, float]:
    """Whether the shut pipe is named, the false defects, and the PRV's and the heights' errors."""
    gross = [each for each in corrections if each.kind in (Corrected.STATUS, Corrected.LEAK)]
    named = any(
        site.shut in each.elements or site.distance(f"link {site.shut}", f"link {each.elements[0]}") <= NEAR
        for each in gross
        if each.kind is Corrected.STATUS
    )
    settings = {each.elements[0]: each.now for each in corrections if each.kind is Corrected.SETTING}
    moves = {each.tag: each.now - each.was for each in corrections if each.kind is Corrected.ELEVATION}
    left = [
        moves.get(each.tag, 0.0) - height
        for each, height in zip(site.meters, site.heights, strict=True)
        if height
    ]
    valve = abs(settings[site.valve] - site.setting) if site.valve in settings else SETTING
    return named, len(gross) - named, valve, float(np.sqrt(np.mean(np.square(left))))


def last_findings(reports: Sequence[Report]) -> list[Report]:
    return list({each.cause: each for each in reports if each.finding}.values())


class Burst(NamedTuple):
    right: bool
    felt: bool
    said: str


def burst(site: WrongSite, estimator: Estimator, leak: Leak, days: int, clean: Block) -> Burst:
    """It is watched for a day, after the clean days. Its true size is its mean flow over that day."""
    simulation = site.simulation()
    simulation.add(leak)
    block = simulation.run(leak.start + DAY - START)
    later, leaking = block.time >= START + days * DAY, block.time >= leak.start
    felt = site.feels((block.true - clean.true[: len(block.time)])[leaking])
    results = map(estimator.estimate, block.time[later], site.values(block)[later])
    told = last_findings(
        [report for each in results for report in each.reports if report.cause != "network:corrections"]
    )
    said = f"{leak.size:.1f} L/s at {leak.node}{'' if felt else ', barely felt'}: " + "; ".join(
        f"{each.finding.kind}" for each in told if each.finding
    )
    if (
        len(told) != 1
        or not (finding := told[0].finding)
        or finding.kind is not Kind.LEAK
        or not finding.size
    ):
        return Burst(False, felt, said)
    node = next(each for each in finding.elements if each in site.truth.nodes)
    distance, size = (
        site.distance(f"node {leak.node}", f"node {node}"),
        finding.size / block.leaks[leaking, 0].mean(),
    )
    right = bool(distance <= NEAR and abs(size - 1) <= 0.3)
    return Burst(right, felt, f"{said}, {distance:.0f} m away, {size:.0%} of its size")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--days", type=int, default=14)
    parser.add_argument("--bursts", type=int, default=4)
    parser.add_argument("--events", action="store_true")
    options = parser.parse_args()
    print(
        "| network | seed | heads held | RMSE, m | σ/error | events | blamed | shut pipe named | false "
        "| PRV's error, m | heights' error, m | bursts | of those felt |"
    )
    for name, seed in ((name, seed) for name in options.names for seed in options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            site = wrong_site(name, seed, Path(folder))
            estimator = open_estimator(site.model, site.table)
            got, saved, bursts = learn(site, estimator, options.days), estimator.export(), []
            clean = site.simulation().run((options.days + 2) * DAY)
            for leak in site.bursts(options.bursts, START + options.days * DAY):
                estimator.restore(saved)
                bursts.append(burst(site, estimator, leak, options.days, clean))
        told = [each.finding for each in last_findings(got.reports) if each.finding]
        blamed = len({each.cause for each in got.reports if each.finding and each.finding.kind in _OF_METERS})
        named, false, valve, heights = judge_corrections(site, got.corrections)
        felt = [each.right for each in bursts if each.felt]
        print(
            f"| {name} | {seed} | {got.held:.1%} | {got.rmse:.2f} | {got.spread:.1f} | {len(told)} "
            f"| {blamed} | {'yes' if named else 'no'} | {false} | {valve:.2f} | {heights:.2f} "
            f"| {sum(each.right for each in bursts)} of {len(bursts)} | {sum(felt)} of {len(felt)} |",
            flush=True,
        )
        if options.events:
            print(f"  truly: {site.shut} is shut, and {site.valve} holds {site.setting:.1f} m")
            lines = [f"hour {(each.start - START) // HOUR}, {each.kind}: {each.summary}" for each in told]
            lines += [each.summary for each in got.corrections if each.kind is not Corrected.ELEVATION]
            print(*(f"  {line}" for line in (*lines, *(each.said for each in bursts))), sep="\n")


if __name__ == "__main__":
    main()
