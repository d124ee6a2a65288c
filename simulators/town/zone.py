"""One supply zone: a pumping station, two tanks and four districts around a crossroads of trunk mains.

station ─▶ crossroads ─▶ low tank
   │           ├─▶ Centre (two inlets), Park
   │           └─▶ booster ─▶ Hill, high tank
   └─▶ PRV ─▶ Quay
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from monitor.domain.arrays import Floats
from simulators.town.plan import Plan, bore_for
from simulators.town.streets import BLOCK, carried, corners, heading, streets
from simulators.variation import lognormal

FIXED_NODES = 15  # those that are not street corners
RAW_WATER_HEAD = 25.0
_LOW_TANK, _HIGH_TANK = 76.0, 108.0  # floors
_MEAN_DEMAND = 0.17  # L/s a street corner
_PEAK = 2.0  # design flow over mean flow


@dataclass(frozen=True, slots=True)
class _Character:
    name: str
    share: float  # of the street corners
    ground: float
    roughness: float
    customers: tuple[float, float, float]  # the shares of homes, shops and industry


_DISTRICTS = (
    _Character("CENTRE", 0.30, 30.0, 105, (0.55, 0.42, 0.03)),
    _Character("PARK", 0.26, 35.0, 130, (0.92, 0.08, 0.0)),
    _Character("HILL", 0.20, 63.0, 135, (1.0, 0.0, 0.0)),
    _Character("QUAY", 0.24, 11.0, 115, (0.55, 0.15, 0.3)),
)


@dataclass(frozen=True, slots=True)
class Zone:
    """What the rest of the town needs to know of a zone."""

    prefix: str  # of every name in it
    intake: str
    capacity: float  # of the station, in L/s
    feeds: dict[str, tuple[str, float]]  # by name: the pipe, and its usual flow in L/s
    pumps: tuple[str, ...]
    tanks: tuple[str, ...]
    outlets: dict[str, str]  # by name: the junction after the station or the PRV
    districts: dict[str, list[str]]  # by name: its junctions


class ZoneBuilder:
    def __init__(self, plan: Plan, prefix: str, centre: Floats, nodes: int, rng: np.random.Generator) -> None:
        self._plan, self._prefix, self._centre, self._rng = plan, prefix, centre, rng
        self._angles = rng.uniform(0, 2 * np.pi) + np.pi / 2 * np.arange(4) + rng.uniform(-0.17, 0.17, 4)
        shares = np.cumsum([0.0, *(district.share for district in _DISTRICTS)])
        self._counts = np.diff(np.rint(shares * (nodes - FIXED_NODES)).astype(int))
        self._radius = BLOCK * np.sqrt(nodes / np.pi) * 1.15
        self._feeds: dict[str, tuple[str, float]] = {}
        self._districts: dict[str, list[str]] = {}

    def build(self) -> Zone:
        plan, prefix = self._plan, self._prefix
        demands = [_MEAN_DEMAND * lognormal(0.6, self._rng.standard_normal(count)) for count in self._counts]
        total, hill, quay = sum(d.sum() for d in demands), demands[2].sum(), demands[3].sum()
        trunk, hill_trunk = bore_for(_PEAK * total, 1.3), bore_for(_PEAK * hill, 1.0)

        # The main road runs from the station, over the crossroads, to the low tank.
        intake = self._junction("INTAKE", 0, 1.16, 8)
        station = self._junction("STATION", 0, 1.08, 8)
        lower = self._junction("M1", 0, 0.62, 18)
        upper = self._junction("M2", 0, 0.35, 24)
        cross = self._junction("CROSS", 0, 0.0, 32)
        park = self._junction("M3", 2, 0.45, 40)
        low_tank = self._tank("LOW_TANK", 2, _LOW_TANK, total)
        main = self._main([station, lower, upper, cross, park, low_tank], trunk)
        self._feeds["STATION"] = (main[0], 1.4 * total)
        lift = _LOW_TANK + 8 - RAW_WATER_HEAD
        duty = plan.pump(f"{prefix}PUMP1", intake, station, 1.15 * total, lift)
        assist = plan.pump(f"{prefix}PUMP2", intake, station, 0.9 * total, lift)
        plan.level_control(duty, low_tank, on_below=4.0, off_above=5.4)
        plan.level_control(assist, low_tank, on_below=3.7, off_above=4.4)

        side = self._junction("M4", 1, 0.3, 32)
        far_side = self._junction("M5", 1, 0.6, 32)
        self._main([cross, side, far_side], bore_for(_PEAK * demands[0].sum(), 1.0))

        suction = self._junction("BOOSTER_IN", 3, 0.14, 36)
        booster_out = self._junction("BOOSTER_OUT", 3, 0.22, 36)
        slope = self._junction("M6", 3, 0.5, 55)
        high_tank = self._tank("HIGH_TANK", 3, _HIGH_TANK, hill)
        self._main([cross, suction], hill_trunk)
        self._feeds["BOOSTER"] = (self._main([booster_out, slope, high_tank], hill_trunk)[0], 2 * hill)
        booster = plan.pump(f"{prefix}BOOSTER", suction, booster_out, 2 * hill, _HIGH_TANK - _LOW_TANK + 3)
        plan.level_control(booster, high_tank, on_below=2.8, off_above=5.2)

        valve_in = self._junction("PRV_IN", 0, 0.62, 16, aside=-15)
        valve_out = self._junction("PRV_OUT", 0, 0.62, 16, aside=-35)
        self._main([lower, valve_in], bore_for(_PEAK * quay, 1.0))
        plan.prv(f"{prefix}PRV", valve_in, valve_out, bore_for(_PEAK * quay, 1.5), pressure=38)

        for number, taps in enumerate([[upper, far_side], [park], [slope], [valve_out]]):
            self._district(number, demands[number], taps)
        pumps, tanks = (duty, assist, booster), (low_tank, high_tank)
        outlets = {"STATION": station, "PRV": valve_out}
        return Zone(prefix, intake, 2 * total, self._feeds, pumps, tanks, outlets, self._districts)

    def _district(self, number: int, demands: Floats, taps: list[str]) -> None:
        plan, rng, character = self._plan, self._rng, _DISTRICTS[number]
        first, last = self._angles[number], self._angles[(number + 1) % 4]
        points = self._centre + corners(len(demands), first, last, rng)
        waves = np.sin(points / rng.uniform(220, 380, 2) + rng.uniform(0, 2 * np.pi, 2))
        ground = character.ground + 3.5 * waves.sum(axis=1)
        customers = rng.choice(["homes", "shops", "industry"], len(points), p=character.customers)
        district = self._prefix + character.name
        names = [
            plan.junction(f"{self._prefix}{character.name[0]}J{k + 1}", *corner, district)
            for k, corner in enumerate(zip(points, ground, demands, customers, strict=True))
        ]
        self._districts[character.name] = names

        inlets = [int(np.argmin(np.linalg.norm(points - plan.place(tap), axis=1))) for tap in taps]
        inflow = demands.sum() / len(taps)
        for k, (tap, inlet) in enumerate(zip(taps, inlets, strict=True), start=1):
            pipe = plan.pipe(tap, names[inlet], bore_for(_PEAK * inflow, 1.0))
            self._feeds[character.name + (str(k) if len(taps) > 1 else "")] = (pipe, inflow)
        pairs = streets(points, rng)
        for (start, end), flow in zip(pairs, carried(points, pairs, demands, inlets), strict=True):
            roughness = character.roughness + 5 * rng.integers(-2, 3)
            plan.pipe(names[start], names[end], bore_for(_PEAK * flow, 1.0), float(roughness))

    def _place(self, road: int, along: float, aside: float = 0.0) -> Floats:
        """A place on one of the four roads, as a share of the zone's radius, and metres to its left."""
        angle = self._angles[road]
        return np.asarray(
            self._centre + along * self._radius * heading(angle) + aside * heading(angle + np.pi / 2)
        )

    def _junction(self, name: str, road: int, along: float, elevation: float, aside: float = 0.0) -> str:
        return self._plan.junction(self._prefix + name, self._place(road, along, aside), elevation)

    def _tank(self, name: str, road: int, floor: float, served: float) -> str:
        half_a_day = served * 43.2  # m³
        level = self._rng.uniform(3.0, 5.0)
        return self._plan.tank(self._prefix + name, self._place(road, 1.08), floor, half_a_day, level)

    def _main(self, nodes: list[str], bore: int) -> list[str]:
        return [self._plan.pipe(start, end, bore) for start, end in pairwise(nodes)]
