"""What EPANET read from the model, as arrays in SI."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.domain import units
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Quantity
from monitor.network.epanet.toolkit import EN, Project

FOOT = 0.3048
_FLOW_UNITS = ("cfs", "gpm", "MGD", "IMGD", "AFD", "L/s", "L/min", "ML/d", "m3/h", "m3/d", "m3/s")


class Node(IntEnum):
    JUNCTION, RESERVOIR, TANK = range(3)


class Link(IntEnum):
    CV, PIPE, PUMP, PRV, PSV, PBV, FCV, TCV, GPV, PCV = range(10)


PRESSURE_VALVES = (Link.PRV, Link.PSV, Link.PBV)


class Patterns(NamedTuple):
    """The first pattern is constant, for whatever has none."""

    factors: Floats  # of one after another
    firsts: Ints
    lengths: Ints
    start: int  # seconds
    step: int

    def period(self, seconds: int) -> int:
        return (seconds + self.start) // self.step

    def at(self, seconds: int) -> Floats:
        return self.factors.take(self.firsts + self.period(seconds) % self.lengths)


class Demands(NamedTuple):
    """A node may have several, each with its pattern."""

    node: Ints
    pattern: Ints
    base: Floats


@dataclass(frozen=True)
class Model:
    """The masks that it gives are shared, so they cannot be written to."""

    nodes: tuple[str, ...]
    node_kind: Ints
    elevation: Floats  # a reservoir's is its head
    coordinates: Floats
    demands: Demands
    head_pattern: Ints
    level: Floats  # of tanks, at the start
    min_level: Floats
    max_level: Floats
    area: Floats
    links: tuple[str, ...]
    link_kind: Ints
    start: Ints
    end: Ints
    vertices: Floats  # the links' bends, in order
    vertex_link: Ints
    length: Floats
    diameter: Floats
    roughness: Floats  # as EPANET takes it
    constant_power: Bools
    formula: int
    patterns: Patterns
    clock_start: int  # seconds past midnight
    gravity: float  # specific
    flow_unit: float  # EPANET's values times these are in SI; its pressures are in metres
    length_unit: float
    _are: dict[tuple[Link, ...], Bools] = field(default_factory=dict)
    _parts: dict[bytes, tuple[Ints, Bools]] = field(default_factory=dict)  # statuses seldom change

    @cached_property
    def junction(self) -> Bools:
        return _shared(self.node_kind == Node.JUNCTION)

    @cached_property
    def tank(self) -> Bools:
        return _shared(self.node_kind == Node.TANK)

    @cached_property
    def pipe(self) -> Bools:
        return self.are(Link.CV, Link.PIPE)

    @cached_property
    def consumer(self) -> Bools:
        return _shared(np.bincount(self.demands.node, minlength=len(self.nodes)) > 0)

    @cached_property
    def setting_unit(self) -> Floats:
        """Of each link: EPANET's setting times this is in SI."""
        return np.where(self.are(Link.FCV), self.flow_unit, 1.0)

    def are(self, *kinds: Link) -> Bools:
        if kinds not in self._are:
            self._are[kinds] = _shared(np.isin(self.link_kind, kinds))
        return self._are[kinds]

    def demand(self, factors: Floats) -> Floats:
        """At each node, given each pattern's factor."""
        each = self.demands.base * factors[self.demands.pattern]
        return np.bincount(self.demands.node, each, len(self.nodes)).astype(float, copy=False)

    def links_at(self, nodes: Bools) -> Bools:
        return nodes[self.start] | nodes[self.end]

    def parts(self, joining: Bools) -> Ints:
        """Number the sets of nodes that these links join."""
        return self._divide(joining)[0]

    def cut_off(self, joining: Bools) -> Bools:
        """The nodes that these links join to no tank or reservoir."""
        return self._divide(joining)[1]

    def _divide(self, joining: Bools) -> tuple[Ints, Bools]:
        key = joining.tobytes()
        if key not in self._parts:
            from monitor.network.jacobian.kernels import number_parts  # to check a model needs no numba

            if len(self._parts) >= 16:
                self._parts.clear()
            parts, fed = np.arange(len(self.nodes)), np.zeros(len(self.nodes), dtype=bool)
            number_parts(self.start[joining], self.end[joining], parts)
            fed[parts[~self.junction]] = True
            self._parts[key] = parts, _shared(~fed[parts])
        return self._parts[key]


def _shared(mask: Bools) -> Bools:
    mask.flags.writeable = False
    return mask


def read_model(project: Project) -> Model:
    project("setoption", EN.EN_PRESS_UNITS, EN.EN_METERS)
    code = project("getflowunits")
    metric = code >= EN.EN_LPS
    flow_unit, length_unit = units.to_si(Quantity.FLOW, _FLOW_UNITS[code]), 1.0 if metric else FOOT
    nodes = range(1, project("getcount", EN.EN_NODECOUNT) + 1)
    links = range(1, project("getcount", EN.EN_LINKCOUNT) + 1)
    kind = np.array([project("getnodetype", node) for node in nodes])
    ends = np.array([project("getlinknodes", link) for link in links], dtype=np.int64).reshape(-1, 2) - 1
    lowest, highest = (project.nodes(limit) * length_unit for limit in (EN.EN_MINLEVEL, EN.EN_MAXLEVEL))
    storage = (project.nodes(EN.EN_MAXVOLUME) - project.nodes(EN.EN_MINVOLUME)) * length_unit**3
    bends = [(link, at + 1) for link in links for at in range(project("getvertexcount", link))]
    return Model(
        nodes=tuple(project("getnodeid", node) for node in nodes),
        node_kind=kind,
        elevation=project.nodes(EN.EN_ELEVATION) * length_unit,
        coordinates=np.array([_coordinates(project, node) for node in nodes]),
        demands=_read_demands(project, kind, flow_unit),
        head_pattern=np.where(kind == Node.RESERVOIR, project.nodes(EN.EN_PATTERN), 0).astype(np.int64),
        level=project.nodes(EN.EN_TANKLEVEL) * length_unit,
        min_level=lowest,
        max_level=highest,
        area=storage / np.maximum(highest - lowest, 1e-9),
        links=tuple(project("getlinkid", link) for link in links),
        link_kind=np.array([project("getlinktype", link) for link in links]),
        start=ends[:, 0].copy(),
        end=ends[:, 1].copy(),
        vertices=np.array([project("getvertex", *bend) for bend in bends], dtype=float).reshape(-1, 2),
        vertex_link=np.array([link - 1 for link, _ in bends], dtype=np.int64),
        length=project.links(EN.EN_LENGTH) * length_unit,
        diameter=project.links(EN.EN_DIAMETER) * (0.001 if metric else FOOT / 12),
        roughness=project.links(EN.EN_ROUGHNESS),
        constant_power=project.links(EN.EN_PUMP_POWER) > 0,
        formula=round(project("getoption", EN.EN_HEADLOSSFORM)),
        patterns=_read_patterns(project),
        clock_start=project("gettimeparam", EN.EN_STARTTIME),
        gravity=project("getoption", EN.EN_SP_GRAVITY),
        flow_unit=flow_unit,
        length_unit=length_unit,
    )


def _coordinates(project: Project, node: int) -> list[float]:
    return [np.nan, np.nan] if project.status("getcoord", node) else list(project("getcoord", node))


def _read_patterns(project: Project) -> Patterns:
    factors = [
        np.array(
            [project("getpatternvalue", pattern, at + 1) for at in range(project("getpatternlen", pattern))]
        )
        for pattern in range(1, project("getcount", EN.EN_PATCOUNT) + 1)
    ]
    start, step = (project("gettimeparam", time) for time in (EN.EN_PATTERNSTART, EN.EN_PATTERNSTEP))
    lengths = np.array([1, *map(len, factors)])
    return Patterns(np.concatenate([[1.0], *factors]), np.cumsum(lengths) - lengths, lengths, start, step)


def _read_demands(project: Project, kind: Ints, flow_unit: float) -> Demands:
    default = round(project("getoption", EN.EN_DEMANDPATTERN))
    nodes, patterns, bases = [], [], []
    for node in np.flatnonzero(kind == Node.JUNCTION).tolist():
        for category in range(1, project("getnumdemands", node + 1) + 1):
            if base := project("getbasedemand", node + 1, category):
                nodes.append(node)
                patterns.append(project("getdemandpattern", node + 1, category) or default)
                bases.append(base)
    scaled = np.array(bases, dtype=float) * project("getoption", EN.EN_DEMANDMULT) * flow_unit
    return Demands(np.array(nodes, dtype=np.int64), np.array(patterns, dtype=np.int64), scaled)
