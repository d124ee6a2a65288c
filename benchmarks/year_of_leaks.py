"""L-Town's 2019, with its 23 overlapping leaks and an uncalibrated model, scored by BattLeDIM's rule.

python -m benchmarks.year_of_leaks [--moved SEED...] [--days N] [--events]
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
from epanet_plus import EpanetConstants as EN
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from threadpoolctl import threadpool_limits

from benchmarks.detection.cache import cached
from benchmarks.detection.runs import DATA, METER_KINDS, Table, date, describe, new_engine, read, run
from benchmarks.network_truth import Truth
from monitor.config.meters import read_meters
from monitor.domain.arrays import Floats
from monitor.domain.findings import Event, Kind
from monitor.domain.times import DAY, HOUR
from simulators.leaks import Leak
from simulators.operations import Operation
from simulators.simulation import Simulation

MODEL = DATA / "ltown/L-TOWN.inp"
_NEAR, _SEARCH, _WATER = 300.0, 500.0, 0.8  # m; € for a search that far; € for each m³
_SHUT = ("p37", "p379")


@dataclass(frozen=True)
class Year:
    table: Table
    places: Sequence[str]  # of the leaks
    flows: Floats  # rows by leaks, in m³/h


def rebuilt() -> Year:
    table, meters = read("ltown/rebuilt/readings.csv.gz"), read_meters(DATA / "ltown/rebuilt/meters.csv")
    table = replace(table, meters=meters, values=table.values[:, [table.tags.index(m.tag) for m in meters]])
    leaks = pl.read_csv(DATA / "ltown/leak_flows.csv.gz", try_parse_dates=True)
    rows = np.searchsorted(leaks["time"].dt.epoch("us").to_numpy(), table.time)
    return Year(table, leaks.columns[1:], leaks.drop("time").to_numpy()[rows])


def moved(seed: int) -> Year:
    """The same leaks at other junctions, with the simulator's demands and roughness."""
    year, network = rebuilt(), _network()
    table, time = year.table, year.table.time
    nodes = [network.nodes[at] for at in np.random.default_rng(seed).choice(network.junctions, 23, False)]
    leaks = []
    for node, flow in zip(nodes, year.flows.T, strict=True):
        running, size = np.flatnonzero(flow), float(np.quantile(flow[flow > 0], 0.99))
        start, full = int(time[running[0]]), int(time[np.argmax(flow > 0.9 * size)])
        end = int(time[running[-1] + 1]) if running[-1] + 1 < len(time) else None
        leaks.append(Leak(node, size / 3.6, start, end, (full - start) * (full > start + DAY)))

    def simulate() -> Floats:
        meters = [replace(meter, sigma=0.005 if meter.unit == "m" else 0.05) for meter in table.meters]
        simulation = Simulation(MODEL, meters, seed=seed, start=int(time[0]), step=table.step, leaks=leaks)
        simulation.add(*(Operation(link, int(time[0])) for link in _SHUT))
        block = simulation.run(int(np.ptp(time)) + table.step)
        return np.hstack([block.readings, 3.6 * block.leaks])[np.searchsorted(block.time, time)]

    values, flows = np.split(cached(("moved", seed, leaks), simulate), [len(table.meters)], axis=1)
    return Year(replace(table, values=values), nodes, flows)


@cache
def _network() -> Truth:
    return Truth(MODEL)


def distances(place: str, others: Sequence[str]) -> Floats:
    """Along the pipes, to the middle of any that is a pipe."""
    network = _network()
    lengths = np.maximum(network.at_links(EN.EN_LENGTH), 1e-3)

    def ends(name: str) -> tuple[list[int], float]:
        if name in network.nodes:
            return [network.nodes.index(name)], 0.0
        return network.ends[link := network.links.index(name)].tolist(), lengths[link] / 2

    graph = coo_array((lengths, tuple(network.ends.T)), (len(network.nodes),) * 2).tocsr()
    nodes, half = ends(place)
    reach = dijkstra(graph, directed=False, indices=nodes, min_only=True) + half
    return np.array([(reach[ends(other)[0]].min() + ends(other)[1]) * (other != place) for other in others])


def score(year: Year, events: Sequence[Event], show: bool = False) -> str:
    """A leak event counts from when it was raised, at its last place, as `events.csv` has them."""
    time, found, earned, false = year.table.time, set[int](), 0.0, 0
    known = {*_network().nodes, *_network().links}
    for event in sorted(events, key=lambda event: event.raised):
        finding, row, verdict = event.finding, min(np.searchsorted(time, event.raised), len(time) - 1), ""
        if finding.kind is Kind.LEAK:
            far = np.full(len(year.places), np.inf)
            if finding.elements and finding.elements[0] in known:
                far = np.where(year.flows[row] > 0, distances(finding.elements[0], year.places), np.inf)
            near = [at for at in np.argsort(far).tolist() if far[at] <= _NEAR]
            if new := [at for at in near if at not in found]:
                water = year.flows[row:, new[0]].sum() * year.table.step / HOUR
                earned += (gain := _WATER * water - _SEARCH * far[new[0]] / _NEAR)
                found.add(new[0])
                verdict = f"{year.places[new[0]]} at {far[new[0]]:.0f} m, €{gain:,.0f}: "
            elif near:
                verdict = f"{year.places[near[0]]} again: "
            else:
                earned, false = earned - _SEARCH, false + 1
                verdict = f"false, {far.min():.0f} m from {year.places[np.argmin(far)]}: "
        if show:
            print(f"  {verdict}{describe(event)}")
    for at in sorted({*range(len(year.places))} - found) if show else ():
        running = time[year.flows[:, at] > 0]
        print(
            f"  missed {year.places[at]}, {date(running[0])}" if len(running) else "", end="\n" * any(running)
        )
    blamed = {event.finding.meters[0] for event in events if event.finding.kind in METER_KINDS}
    return f"€{earned:,.0f} | {len(found)} | {false} | {len(blamed)} | {len(events)}"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--moved", type=int, nargs="+", help="seeds for the leaks' places")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--events", action="store_true")
    options = parser.parse_args()
    print("| | earned | leaks | false reports | meters blamed | events |")
    for seed in options.moved or [None]:
        year = rebuilt() if seed is None else moved(seed)
        table = year.table.rows(slice(options.days * DAY // year.table.step))
        events = run(table, new_engine(table, model=MODEL)).events
        print(
            f"| {'rebuilt' if seed is None else seed} | {score(year, events, options.events)} |", flush=True
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
