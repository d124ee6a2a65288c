"""Generated towns and public networks with made meters, and the districts that their flow meters enclose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from epanet_plus import EpanetConstants as EN
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from benchmarks.detection.cache import cached, place
from benchmarks.detection.runs import DATA, Table
from benchmarks.network_truth import Truth, meter
from monitor.domain.arrays import Floats
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, MINUTE
from simulators.hydraulics import Hydraulics
from simulators.leaks import Leak
from simulators.simulation import START, Simulation
from simulators.town import generate_town

STEP, DAYS = 15 * MINUTE, 23
PUBLIC = {
    "l-town": "ltown/L-TOWN.inp",
    "c-town": "batadal/CTOWN.INP",
    "modena": "networks/modena.inp",
    "uk-style": "networks/01-uk-style.inp",
    "net3": "networks/Net3.inp",
    "bwsn-1": "networks/BWSN_Network_1.inp",
    "ky4": "networks/ky4.inp",
}
_LEAST_PRESSURE = 15.0  # m, at a junction that may leak
_LEAST_USE = 15.0  # in sigmas of the inlets' meters, so that a fifth of it shows


@dataclass(frozen=True)
class District:
    holds: Mapping[str, bool]  # of every node and link of the network
    junctions: tuple[str, ...]  # where a leak may be
    inlets: tuple[str, ...]
    gauges: tuple[str, ...]  # the meters at its nodes
    use: float  # L/s, on average


@dataclass(frozen=True)
class Network:
    name: str
    inp: Path
    meters: tuple[Meter, ...]
    seed: int

    def table(self, leaks: Sequence[Leak] = ()) -> Table:
        """Until a leak opens, its readings are the clean ones."""

        def simulate() -> Floats:
            return self._simulation(leaks).run(DAYS * DAY).readings

        values = cached((self, STEP, DAYS, tuple(leaks)), simulate)
        return Table(self.meters, START + STEP * np.arange(len(values)), values, STEP)

    @cached_property
    def clean(self) -> Table:
        return self.table()

    @cached_property
    def districts(self) -> list[District]:
        """Those in which a leak would show."""
        model = Truth(self.inp)
        flows = {
            model.links.index(each.element): at
            for at, each in enumerate(self.meters)
            if each.quantity is Quantity.FLOW
        }
        # A meter on a street inside a loop divides nothing, and a pipe that stays shut joins nothing.
        shut = (model.at_links(EN.EN_INITSTATUS) == 0) & (model.at_links(EN.EN_LINK_INCONTROL) == 0)
        ends = np.delete(model.ends, [*flows, *np.flatnonzero(shut)], axis=0)
        graph = sparse.coo_array((np.ones(len(ends)), ends.T), shape=(len(model.nodes),) * 2)
        count, part = connected_components(graph, directed=False)
        use = np.bincount(part[model.junctions], _mean_demands(self.inp), count)
        least = cached((self, "least pressures"), self._least_pressures)
        found = []
        for number in range(count):
            nodes = {model.nodes[node] for node in np.flatnonzero(part == number)}
            inside = part[model.ends] == number
            inlets = [
                self.meters[at]
                for link, at in flows.items()
                if inside[link].sum() == 1
                and (self.clean.values[:, at] * (1 if inside[link, 1] else -1) > 0).mean() > 0.1
            ]
            noise = 1000 * np.linalg.norm([(each.sigma or 0.0) * each.to_si for each in inlets])
            junctions = [j for j in model.junctions if part[j] == number and least[j] > _LEAST_PRESSURE]
            if inlets and junctions and use[number] > _LEAST_USE * noise:
                gauges = [m for m in self.meters if m.quantity in (Quantity.PRESSURE, Quantity.LEVEL)]
                found.append(
                    District(
                        dict(
                            zip(
                                [*model.links, *model.nodes],
                                [*inside.all(axis=1), *(part == number)],
                                strict=True,
                            )
                        ),
                        tuple(model.nodes[junction] for junction in junctions),
                        tuple(each.tag for each in inlets),
                        tuple(each.tag for each in gauges if each.element in nodes),
                        float(use[number]),
                    )
                )
        return found

    def _simulation(self, leaks: Sequence[Leak] = ()) -> Simulation:
        return Simulation(self.inp, self.meters, seed=self.seed, step=STEP, leaks=leaks)

    def _least_pressures(self) -> Floats:
        simulation = self._simulation()
        return np.asarray(simulation.run(2 * DAY, states=True).heads.min(axis=0) - simulation.elevations)


@cache
def network(name: str) -> Network:
    """One of `PUBLIC`, or `town-SEED-METERS-NODES`."""
    if name in PUBLIC:
        return _with_made_meters(name, DATA / PUBLIC[name])
    seed, meters, nodes = map(int, name.split("-")[1:])
    town, inp = generate_town(seed, meters=meters, nodes=nodes), place(name, ".inp")
    if not inp.exists():
        town.write_inp(inp)
    return Network(name, inp, town.meters, seed)


def _with_made_meters(name: str, inp: Path) -> Network:
    """Flows at pumps, PRVs, sources and tanks, good to 0.5%; levels and statuses; and 20 pressures."""
    model = Truth(inp)
    consumers = model.junctions[_mean_demands(inp) > 0]
    loggers = np.random.default_rng(0).choice(consumers, 20, replace=False)
    feeds = np.isin(model.link_kind, (EN.EN_PUMP, EN.EN_PRV))
    feeds |= (model.node_kind[model.ends] != EN.EN_JUNCTION).any(axis=1)
    flows = [meter(Quantity.FLOW, model.links[link]) for link in np.flatnonzero(feeds)]
    usual = cached(
        (inp, flows), lambda: np.abs(Simulation(inp, flows, step=STEP).run(7 * DAY).true).mean(axis=0)
    )
    meters = [
        *(
            replace(each, sigma=float(f"{max(0.005 * flow, 0.02):.1g}"))
            for each, flow in zip(flows, usual, strict=True)
        ),
        *model.boundary_meters(),
        *(meter(Quantity.PRESSURE, model.nodes[node], 0.05) for node in loggers),
    ]
    return Network(name, inp, tuple(meters), 0)


def _mean_demands(inp: Path) -> Floats:
    return np.asarray(1000 * Hydraulics(inp).model_demands(np.arange(0, 7 * 86400, 900)).mean(axis=0))
