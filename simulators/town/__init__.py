"""A generated town: supply zones that draw on one reservoir."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from monitor.domain.errors import InputError
from monitor.domain.meters import Meter
from simulators.simulation import Simulation
from simulators.town.metering import choose_meters
from simulators.town.plan import Node, Plan, bore_for
from simulators.town.streets import BLOCK, carried, heading, neighbours
from simulators.town.zone import RAW_WATER_HEAD, Zone, ZoneBuilder

_ZONE_NODES = 300
_FEWEST_NODES, _MOST_NODES = 60, 100_000
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


@dataclass(frozen=True, slots=True)
class Town:
    seed: int
    inp: str  # the utility's model; a simulation departs from it
    meters: tuple[Meter, ...]
    nodes: Mapping[str, Node]
    links: Mapping[str, tuple[str, str]]

    def write_inp(self, path: Path) -> None:
        path.write_text(self.inp, encoding="utf-8")

    def simulation(self, **options: Any) -> Simulation:
        """The town at work. The options are `Simulation`'s; the seed is the town's unless given."""
        with TemporaryDirectory() as folder:
            inp = Path(folder) / "town.inp"
            self.write_inp(inp)
            return Simulation(inp, self.meters, **{"seed": self.seed, **options})


def generate_town(seed: int = 0, *, meters: int = 30, nodes: int | None = None) -> Town:
    """By default there are 300 nodes, or 1.2 a meter if that is more."""
    nodes = max(_ZONE_NODES, meters * 6 // 5) if nodes is None else nodes
    if not _FEWEST_NODES <= nodes <= _MOST_NODES:
        raise InputError(f"a town has from {_FEWEST_NODES} to {_MOST_NODES:,} nodes, not {nodes:,}")
    layout, metering = np.random.default_rng([seed, nodes]).spawn(2)
    count = max(1, round(nodes / _ZONE_NODES))
    sizes = np.diff(np.linspace(0, nodes - 1, count + 1).round().astype(int))  # less the reservoir
    plan, zones = Plan(), []
    for number, size in enumerate(sizes.tolist()):
        # A sunflower's spiral packs any number of zones evenly.
        centre = 0.88 * BLOCK * math.sqrt(size * (number + 0.5)) * heading(number * _GOLDEN_ANGLE)
        prefix = f"Z{number + 1:0{len(str(count))}}_" if count > 1 else ""
        zones.append(ZoneBuilder(plan, prefix, centre, size, layout).build())
    _bring_raw_water(plan, zones)
    title = f"A generated town of {nodes} nodes (seed {seed})"
    return Town(seed, plan.inp(title), choose_meters(plan, zones, meters, metering), plan.nodes, plan.links)


def _bring_raw_water(plan: Plan, zones: list[Zone]) -> None:
    """Join every station's intake to a reservoir beyond the first, by the shortest ways."""
    intake, station = plan.place(zones[0].intake), plan.place(zones[0].outlets["STATION"])
    reservoir = plan.reservoir("RESERVOIR", intake + 2 * (intake - station), RAW_WATER_HEAD)
    names = [reservoir, *(zone.intake for zone in zones)]
    places = np.array([plan.place(name) for name in names])
    pairs = neighbours(places)
    flows = carried(places, pairs, np.array([0.0, *(zone.capacity for zone in zones)]), [0])
    for (start, end), flow in zip(pairs, flows, strict=True):
        if flow:
            plan.pipe(names[start], names[end], bore_for(flow, 0.6))
