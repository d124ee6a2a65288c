"""A network on the drawing board, and its EPANET input file. Units are m, mm for bores, and L/s."""

import math
from dataclasses import dataclass, field

import numpy as np

from monitor.domain.arrays import Floats
from simulators.town.patterns import PATTERN_MINUTES, weekly_patterns

TANK_HEIGHT = 6.0
_BORES = (80, 100, 150, 200, 250, 300, 400, 500, 600, 800, 1000, 1200)


@dataclass(frozen=True, slots=True)
class Node:
    x: float
    y: float
    elevation: float
    demand: float = 0.0  # mean, in L/s
    district: str = ""  # empty on the trunk mains


def bore_for(flow: float, velocity: float) -> int:
    """The smallest stock bore that carries the flow within the velocity."""
    needed = 1000 * math.sqrt(4 * flow / 1000 / velocity / math.pi)
    return next((bore for bore in _BORES if bore >= needed), 200 * math.ceil(needed / 200))


@dataclass(slots=True)
class Plan:
    nodes: dict[str, Node] = field(default_factory=dict)
    links: dict[str, tuple[str, str]] = field(default_factory=dict)
    _sections: dict[str, list[str]] = field(default_factory=dict)

    def junction(
        self,
        name: str,
        place: Floats,
        elevation: float,
        demand: float = 0.0,
        pattern: str = "",
        district: str = "",
    ) -> str:
        self._write("JUNCTIONS", name, f"{elevation:.2f}", f"{demand:.4f}", pattern)
        return self._node(name, place, elevation, demand, district)

    def reservoir(self, name: str, place: Floats, head: float) -> str:
        self._write("RESERVOIRS", name, head)
        return self._node(name, place, head)

    def tank(self, name: str, place: Floats, floor: float, volume: float, level: float) -> str:
        diameter = math.sqrt(4 * volume / TANK_HEIGHT / math.pi)
        self._write("TANKS", name, floor, f"{level:.2f}", 0, TANK_HEIGHT, f"{diameter:.1f}", 0)
        return self._node(name, place, floor)

    def pipe(self, start: str, end: str, bore: int, roughness: float = 130) -> str:
        length = max(5.0, float(np.linalg.norm(self.place(start) - self.place(end))))
        name = f"P{len(self._sections.get('PIPES', ())) + 1}"
        return self._link("PIPES", name, start, end, f"{length:.1f}", bore, f"{roughness:.0f}", 0, "Open")

    def pump(self, name: str, start: str, end: str, flow: float, lift: float) -> str:
        self._write("CURVES", name, f"{flow:.2f}", f"{lift:.1f}")
        return self._link("PUMPS", name, start, end, "HEAD", name)

    def level_control(self, pump: str, tank: str, on_below: float, off_above: float) -> None:
        self._write("CONTROLS", f"LINK {pump} OPEN IF NODE {tank} BELOW {on_below}")
        self._write("CONTROLS", f"LINK {pump} CLOSED IF NODE {tank} ABOVE {off_above}")

    def prv(self, name: str, start: str, end: str, bore: int, pressure: float) -> str:
        return self._link("VALVES", name, start, end, bore, "PRV", pressure, 0)

    def place(self, node: str) -> Floats:
        return np.array([self.nodes[node].x, self.nodes[node].y])

    def inp(self, title: str) -> str:
        step = f"0:{PATTERN_MINUTES:02}"
        sections = {
            "TITLE": [title],
            **self._sections,
            "PATTERNS": [
                " ".join([name, *(f"{value:.3f}" for value in hour)])
                for name, week in weekly_patterns().items()
                for hour in week.reshape(7 * 24, -1)
            ],
            "TIMES": ["Duration 168:00", f"Hydraulic Timestep {step}", f"Pattern Timestep {step}"],
            "OPTIONS": ["Units LPS", "Headloss H-W", "Accuracy 0.0001"],
        }
        # EPANET needs a node before its links, and a link before its controls.
        order = "TITLE JUNCTIONS RESERVOIRS TANKS PIPES PUMPS VALVES CURVES CONTROLS PATTERNS TIMES OPTIONS"
        blocks = ["\n".join([f"[{name}]", *sections[name]]) for name in [*order.split(), "COORDINATES"]]
        return "\n\n".join([*blocks, "[END]\n"])

    def _node(self, name: str, place: Floats, elevation: float, demand: float = 0, district: str = "") -> str:
        x, y = (round(float(value), 1) for value in place)
        self.nodes[name] = Node(x, y, round(float(elevation), 2), float(demand), district)
        self._write("COORDINATES", name, x, y)
        return name

    def _link(self, section: str, name: str, start: str, end: str, *properties: object) -> str:
        self.links[name] = (start, end)
        self._write(section, name, start, end, *properties)
        return name

    def _write(self, section: str, *cells: object) -> None:
        self._sections.setdefault(section, []).append(" ".join(map(str, cells)).rstrip())
