"""Which districts there are, and which meters make up the balance of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import nan

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from monitor.domain.arrays import Ints
from monitor.domain.districts import Basis, District, Particulars
from monitor.domain.meters import FLOWS, PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.state import Layout
from monitor.domain.wording import name_some

_THROUGH = (Quantity.FLOW, Quantity.VOLUME)
_HEIGHTS = (Quantity.LEVEL, Quantity.HEAD, Quantity.PRESSURE)
_STATIONS = ("pump", "prv", "psv", "pbv", "fcv", "pcv")  # at which the model's own districts end


@dataclass(slots=True)
class Zone:
    """A district's meters, by tag."""

    name: str
    basis: Basis
    flows: dict[str, float] = field(default_factory=dict)  # 1 into it, and −1 out of it
    tanks: dict[str, float] = field(default_factory=dict)  # m³ for each unit of the reading; NaN if not known
    gauges: list[str] = field(default_factory=list)  # of pressure
    parts: list[str] = field(default_factory=list)
    problem: str = ""  # why its balance can never close
    served: bool = True

    @property
    def inlets(self) -> tuple[str, ...]:
        return tuple(tag for tag, sign in self.flows.items() if sign > 0)


def find_zones(meters: Sequence[Meter], absent: Sequence[Meter], layout: Layout) -> list[Zone]:
    """`absent` are the meters of the table that a replay's files lack."""
    zones: dict[str, Zone] = {}
    if layout.nodes:
        meters = _Network(layout, meters).complete(zones)
    for meter in (*meters, *absent):
        for name, sign in ((meter.into, 1.0), (meter.out_of, -1.0)):
            if name and meter.into != meter.out_of:  # two of the model's parts may be one district
                _join(zones.setdefault(name, Zone(name, Basis.TABLE)), meter, sign)
    missing = {meter.tag for meter in absent}
    for zone in zones.values():
        zone.gauges = [tag for tag in zone.gauges if tag not in missing]
        if lacking := [tag for tag in (*zone.flows, *zone.tanks) if tag in missing]:
            zone.problem = f"The files have no readings of {name_some(lacking)}."
        elif not zone.inlets and not zone.problem:
            named = name_some([*zone.flows, *zone.tanks, *zone.gauges])
            zone.problem = (
                f"It has {named}, but no inlet: put its name under `into` for each flow that feeds it."
            )
    found = [zone for zone in zones.values() if zone.basis is Basis.TABLE or zone.flows]
    return found if any(zone.basis is Basis.TABLE or not zone.problem for zone in found) else _alone(meters)


def describe(zones: Sequence[Zone], table: Sequence[Particulars]) -> tuple[list[District], list[str]]:
    """The districts, and the names in the districts table that are none of them."""
    listed = {each.name.casefold(): each for each in table}
    districts = [
        District(
            replace(listed.pop(zone.name.casefold(), Particulars("")), name=zone.name),
            zone.basis,
            zone.inlets,
            tuple(zone.parts),
            served=zone.served,
        )
        for zone in zones
    ]
    return districts, [each.name for each in listed.values()]


def _join(zone: Zone, meter: Meter, sign: float) -> None:
    if meter.quantity in FLOWS:
        zone.flows[meter.tag] = sign
    elif meter.quantity is Quantity.LEVEL or meter.tank_area:
        zone.tanks[meter.tag] = meter.tank_area or nan
    elif meter.quantity is Quantity.PRESSURE:
        zone.gauges.append(meter.tag)


def _alone(meters: Sequence[Meter]) -> list[Zone]:
    """Each flow is a district until it is seen to stop. If it is its group's only one, it has the gauges."""
    zones = {m.tag: Zone(m.tag, Basis.FLOW, {m.tag: 1.0}) for m in meters if m.quantity in _THROUGH}
    groups: dict[str, list[Meter]] = {}
    for meter in meters:
        groups.setdefault(meter.group, []).append(meter)
    for name, members in groups.items():
        if name and len(fed := [zones[each.tag] for each in members if each.tag in zones]) == 1:
            fed[0].gauges = [each.tag for each in members if each.quantity is Quantity.PRESSURE]
    return list(zones.values())


class _Network:
    """A balance closes only at flow meters, so a pump or a valve without one joins its two sides."""

    def __init__(self, layout: Layout, meters: Sequence[Meter]) -> None:
        self._layout, self._meters = layout, meters
        self._nodes = {name: at for at, name in enumerate(layout.nodes)}
        self._links = {name: at for at, name in enumerate(layout.links)}
        joining = np.isin(layout.link_kinds, _STATIONS)
        joining[[self._links[meter.element] for meter in meters if self._on_a_link(meter)]] = False
        ends, count = layout.node_district[layout.link_ends[joining]].T, len(layout.districts)
        graph = coo_array((np.ones(ends.shape[1]), (ends[0], ends[1])), (count, count))
        self._part_of: Ints = connected_components(graph, directed=False)[1].astype(np.int64)
        self._part = self._part_of[layout.node_district]  # of each node

    def complete(self, zones: dict[str, Zone]) -> list[Meter]:
        """The meters, with the model's districts where the table gives none. Those are added to `zones`."""
        layout, sides = self._layout, [self._sides(meter) for meter in self._meters]
        names = self._names(sides, zones)
        for name, part in zip(layout.districts, self._part_of.tolist(), strict=True):
            if part in names:
                zones[names[part]].parts.append(name)
        supplied = {layout.districts[at] for at in np.unique(layout.node_district[layout.customers]).tolist()}
        for zone in zones.values():
            zone.served = not supplied.isdisjoint(zone.parts)
        # Of two meters of the same water, the one that the table places counts, or else the first.
        measured = {self._water(meter) for meter in self._meters if meter.into or meter.out_of}
        completed = []
        for meter, (into, out_of) in zip(self._meters, sides, strict=True):
            if meter.into or meter.out_of or self._water(meter) not in measured:
                measured.add(self._water(meter))
                into_, out_of_ = meter.into or names.get(into, ""), meter.out_of or names.get(out_of, "")
                meter = replace(meter, into=into_, out_of=out_of_, tank_area=self._area(meter))
            completed.append(meter)
        for node in np.flatnonzero(np.array(layout.node_kinds) == "tank").tolist():
            if self._part[node] in names and ("tank", layout.nodes[node]) not in measured:
                problem = f"The tank {layout.nodes[node]} has no level meter, so its filling is unknown."
                zones[names[self._part[node]]].problem = problem
        return completed

    def _names(self, sides: Sequence[tuple[int, int]], zones: dict[str, Zone]) -> dict[int, str]:
        """By part. One that the table divides is left to the table, and one with a source has no balance."""
        layout, given = self._layout, dict[int, set[str]]()
        for meter, parts in zip(self._meters, sides, strict=True):
            for part, name in zip(parts, (meter.into, meter.out_of), strict=True):
                if name and part >= 0:
                    given.setdefault(part, set()).add(name)
        sources = set(self._part[np.array(layout.node_kinds) == "reservoir"].tolist())
        own = dict(zip(reversed(self._part_of.tolist()), reversed(layout.districts), strict=True))
        names = {}
        for part in sorted(own.keys() - sources):
            if len(chosen := given.get(part, {own[part]})) == 1:
                (names[part],) = chosen
                zones.setdefault(
                    names[part], Zone(names[part], Basis.TABLE if part in given else Basis.MODEL)
                )
        return names

    def _on_a_link(self, meter: Meter) -> bool:
        return meter.quantity in _THROUGH and meter.element in self._links

    def _tank(self, meter: Meter) -> int | None:
        node = self._nodes.get(meter.element) if meter.quantity in _HEIGHTS else None
        return node if node is not None and self._layout.node_kinds[node] == "tank" else None

    def _water(self, meter: Meter) -> tuple[str, str]:
        if self._tank(meter) is not None:
            return "tank", meter.element
        if meter.quantity in FLOWS and meter.element:
            return "link" if self._on_a_link(meter) else "customer", meter.element
        return "meter", meter.tag

    def _area(self, meter: Meter) -> float | None:
        if (node := self._tank(meter)) is None:
            return meter.tank_area
        per_metre = PASCALS_PER_METRE * self._layout.gravity if meter.quantity is Quantity.PRESSURE else 1.0
        return (meter.tank_area or float(self._layout.tank_area[node])) / per_metre

    def _sides(self, meter: Meter) -> tuple[int, int]:
        """The parts that it is into and out of, or −1."""
        if self._on_a_link(meter):
            start, end = self._part[self._layout.link_ends[self._links[meter.element]]].tolist()
            return (end, start) if start != end else (-1, -1)
        if meter.element not in self._nodes or meter.quantity not in (*FLOWS, *_HEIGHTS):
            return -1, -1
        part = int(self._part[self._nodes[meter.element]])
        return (-1, part) if meter.quantity in FLOWS else (part, -1)
