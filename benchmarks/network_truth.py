"""A network that differs from its model, and noisy meters on it. EPANET runs it, with no estimator code."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import epanet
import numpy as np
from epanet_plus import EpanetConstants as EN

from monitor.domain.arrays import Floats
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.times import SECOND, to_instant

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
MONDAY = to_instant(datetime(2024, 1, 1, tzinfo=UTC))
_GALLON, _DAY = 3.785411784e-3, 86400
_FLOW_UNITS = [0.3048**3, _GALLON / 60, 1e6 * _GALLON / _DAY, 4546.09 / _DAY, 1233.4818 / _DAY]
_FLOW_UNITS += [1e-3, 1e-3 / 60, 1e3 / _DAY, 1 / 3600, 1 / _DAY, 1.0]


def models() -> dict[str, Path]:
    paths = [
        *sorted((DATA / "networks").rglob("*.inp")),
        DATA / "ltown/L-TOWN.inp",
        DATA / "batadal/CTOWN.INP",
    ]
    return {path.stem: path for path in paths}


@dataclass(frozen=True)
class Moment:
    """In SI."""

    time: int
    seconds: int
    head: Floats
    flow: Floats
    demand: Floats
    state: Floats  # EPANET's: below 2 a link has shut itself, 2 is closed and above that open
    setting: Floats  # in the model's units, with pressures in metres


class Truth:
    def __init__(self, path: Path) -> None:
        self.path, self._project = path, epanet.EN_createproject()[1]
        self.call("open", str(path), os.devnull, "")
        self.call("setstatusreport", 0)
        self.call("setoption", EN.EN_PRESS_UNITS, EN.EN_METERS)
        self.call("setoption", EN.EN_ACCURACY, 1e-5)
        self.call("setoption", EN.EN_TRIALS, 200)
        self.call("setoption", EN.EN_UNBALANCED, 10)
        units = self.call("getflowunits")
        self.flow_unit, self.length_unit = _FLOW_UNITS[units], 1.0 if units >= EN.EN_LPS else 0.3048
        nodes, links = (
            range(1, self.call("getcount", kind) + 1) for kind in (EN.EN_NODECOUNT, EN.EN_LINKCOUNT)
        )
        self.nodes = [self.call("getnodeid", node) for node in nodes]
        self.links = [self.call("getlinkid", link) for link in links]
        self.node_kind = np.array([self.call("getnodetype", node) for node in nodes])
        self.link_kind = np.array([self.call("getlinktype", link) for link in links])
        self.ends = np.array([self.call("getlinknodes", link) for link in links]) - 1
        self.junctions = np.flatnonzero(self.node_kind == EN.EN_JUNCTION)
        self.elevation = self.at_nodes(EN.EN_ELEVATION) * self.length_unit
        self.start = MONDAY + self.call("gettimeparam", EN.EN_STARTTIME) * SECOND
        self._bases = [
            (node + 1, category + 1, self.call("getbasedemand", node + 1, category + 1))
            for node in self.junctions.tolist()
            for category in range(self.call("getnumdemands", node + 1))
        ]
        self._lasting, self._passing = np.ones(len(self.nodes) + 1), (0.0, 0.0)
        self._random = np.random.default_rng(0)

    def __del__(self) -> None:
        epanet.EN_deleteproject(self._project)

    def call(self, function: str, *arguments: Any) -> Any:
        code, *answer = getattr(epanet, f"EN_{function}")(self._project, *arguments)
        if code > 100:
            raise RuntimeError(epanet.EN_geterror(code)[1])
        return answer[0] if len(answer) == 1 else answer

    def at_nodes(self, quantity: int) -> Floats:
        return np.array(self.call("getnodevalues", quantity))

    def at_links(self, quantity: int) -> Floats:
        return np.array(self.call("getlinkvalues", quantity))

    def perturb(self, seed: int) -> "Truth":
        """Roughness by 8%; demands by 30% a node and 15% in common, half of that anew at each row."""
        self._random = random = np.random.default_rng(seed)
        roughness = self.at_links(EN.EN_ROUGHNESS)
        self.call(
            "setlinkvalues", EN.EN_ROUGHNESS, (roughness * random.lognormal(0, 0.08, len(roughness))).tolist()
        )
        self._passing = (0.21, 0.106)
        self._lasting = self._draw()
        return self

    def _draw(self) -> Floats:
        own, common = self._passing
        factors: Floats = self._random.lognormal(-(own**2) / 2, own, len(self._lasting))
        return factors * self._random.lognormal(-(common**2) / 2, common)

    def leak(self, node: str, flow: float) -> None:
        """A steady one, in m³/s."""
        if not epanet.EN_addpattern(self._project, "steady")[0]:
            self.call("setpatternvalue", self.call("getpatternindex", "steady"), 1, 1.0)
        base = flow / self.flow_unit / self.call("getoption", EN.EN_DEMANDMULT)
        self.call("adddemand", self.nodes.index(node) + 1, base, "steady", "")

    def run(self, rows: int, step: int = 3600) -> Iterator[Moment]:
        """Changes made between rows take effect at the next."""
        self.call("settimeparam", EN.EN_DURATION, rows * step)
        self.call("settimeparam", EN.EN_REPORTSTART, 0)
        self.call("settimeparam", EN.EN_REPORTSTEP, step)
        self.call("openH")
        self.call("initH", 0)
        seconds = 0
        while seconds < rows * step:
            if seconds % step == 0:
                factors = (self._lasting * self._draw()).tolist()
                for node, category, base in self._bases:
                    self.call("setbasedemand", node, category, base * factors[node])
            self.call("runH")
            if seconds % step == 0:
                yield self.moment(seconds)
            seconds += self.call("nextH")
        self.call("closeH")

    def moment(self, seconds: int) -> Moment:
        return Moment(
            self.start + seconds * SECOND,
            seconds,
            self.at_nodes(EN.EN_HEAD) * self.length_unit,
            self.at_links(EN.EN_FLOW) * self.flow_unit,
            self.at_nodes(EN.EN_DEMAND) * self.flow_unit,
            self.at_links(EN.EN_PUMP_STATE),
            self.at_links(EN.EN_SETTING),
        )

    def switches(self) -> list[int]:
        """The pumps, and whatever else a control or a rule acts on."""
        controlled = self.at_links(EN.EN_LINK_INCONTROL) > 0
        switched = (self.link_kind == EN.EN_PUMP) | (controlled & (self.link_kind != EN.EN_CVPIPE))
        return [int(link) for link in np.flatnonzero(switched)]

    def usual_meters(self, seed: int, pressures: int | None = None, sigma: float = 0.05) -> list[Meter]:
        """Pressures at 4% of the junctions, flows at the pumps and sources, and all levels and statuses."""
        count = pressures or max(2, round(0.04 * len(self.junctions)))
        chosen = np.random.default_rng(seed).choice(
            self.junctions, min(count, len(self.junctions)), replace=False
        )
        feeds = (self.link_kind == EN.EN_PUMP) | (self.node_kind[self.ends] != EN.EN_JUNCTION).any(axis=1)
        return [
            *(meter(Quantity.PRESSURE, self.nodes[node], sigma) for node in chosen),
            *(meter(Quantity.FLOW, self.links[link], 0.3) for link in np.flatnonzero(feeds)),
            *self.boundary_meters(),
        ]

    def boundary_meters(self) -> list[Meter]:
        tanks = np.flatnonzero(self.node_kind == EN.EN_TANK)
        levels = [meter(Quantity.LEVEL, self.nodes[tank], 0.02) for tank in tanks]
        return levels + [meter(Quantity.STATUS, self.links[link]) for link in self.switches()]

    def read(self, meters: Sequence[Meter], moment: Moment, noisy: bool = True) -> Floats:
        nodes, links = ({name: at for at, name in enumerate(names)} for names in (self.nodes, self.links))
        depth = moment.head - self.elevation
        sources = {
            Quantity.PRESSURE: (nodes, depth * PASCALS_PER_METRE * self.call("getoption", EN.EN_SP_GRAVITY)),
            Quantity.HEAD: (nodes, moment.head),
            Quantity.LEVEL: (nodes, depth),
            Quantity.DEMAND: (nodes, moment.demand),
            Quantity.FLOW: (links, moment.flow),
            Quantity.STATUS: (links, moment.state != 2),
            Quantity.SPEED: (links, moment.setting),
            Quantity.SETTING: (links, moment.setting),
        }
        exact = [sources[each.quantity][1][sources[each.quantity][0][each.element]] for each in meters]
        sigmas = np.array([(each.sigma or 0.0) * each.to_si for each in meters])
        return np.array(exact, float) + noisy * sigmas * self._random.standard_normal(len(meters))


class Nominal(Truth):
    """The model as it stands, which EPANET solves with the tank levels and statuses of a true moment."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._switches = self.switches()
        for control in range(self.call("getcount", EN.EN_CONTROLCOUNT), 0, -1):
            self.call("deletecontrol", control)
        self._offset = self.call("gettimeparam", EN.EN_PATTERNSTART)
        self.call("openH")

    def given(self, truth: Moment) -> Moment:
        self.call("settimeparam", EN.EN_PATTERNSTART, self._offset + truth.seconds)
        for tank in np.flatnonzero(self.node_kind == EN.EN_TANK).tolist():
            low, high = (
                self.call("getnodevalue", tank + 1, limit) for limit in (EN.EN_MINLEVEL, EN.EN_MAXLEVEL)
            )
            level = np.clip(
                (truth.head[tank] - self.elevation[tank]) / self.length_unit, low + 1e-6, high - 1e-6
            )
            self.call("setnodevalue", tank + 1, EN.EN_TANKLEVEL, level)
        self.call("initH", EN.EN_INITFLOW)
        at_tank = (self.node_kind[self.ends] == EN.EN_TANK).any(axis=1) & (self.link_kind != EN.EN_CVPIPE)
        for link in {*self._switches, *np.flatnonzero(at_tank & (truth.state == 1)).tolist()}:
            if truth.state[link] <= 2 or self.link_kind[link] == EN.EN_PIPE or not truth.setting[link]:
                self.call("setlinkvalue", link + 1, EN.EN_STATUS, float(truth.state[link] > 2))
            elif self.link_kind[link] != EN.EN_GPV:
                self.call("setlinkvalue", link + 1, EN.EN_SETTING, truth.setting[link])
        self.call("runH")
        return self.moment(truth.seconds)


def meter(quantity: Quantity, element: str, sigma: float | None = None) -> Meter:
    """In m or L/s."""
    unit, to_si = {
        Quantity.PRESSURE: ("m", PASCALS_PER_METRE),
        Quantity.HEAD: ("m", 1.0),
        Quantity.LEVEL: ("m", 1.0),
        Quantity.FLOW: ("L/s", 1e-3),
        Quantity.DEMAND: ("L/s", 1e-3),
    }.get(quantity, ("", 1.0))
    return Meter(f"{quantity}_{element}", quantity, unit, to_si, element, sigma)
