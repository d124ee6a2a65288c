"""Where the estimate says that customers have too little pressure: one event for each area."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.special import ndtr

from monitor.diagnosis.clearing import ROUND, has_come_back, wait_to_clear
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.findings import Area, Finding, Kind, Report, Resolution, Severity
from monitor.domain.meters import HEADS, Meter, Quantity
from monitor.domain.saved import Saved, carry, places
from monitor.domain.state import Estimate, Layout
from monitor.domain.times import DAY, HOUR, MINUTE

_PREFIX = "low_pressure/"
_SURE = 1.645  # standard deviations, for 95% on one side
_HEIGHT_ERROR = 0.5  # m, of a node's elevation
_AT_A_TANK, _AT_A_PUMP = 200.0, 100.0  # m of pipe
_RAISE_AFTER = 10 * MINUTE
_NORMAL_FOR = 8 * DAY  # after a node that was accepted was last low
_WORSE = 2.0  # m
_NAMED, _MAPPED = 10, 1000  # nodes
_NEVER = -(2**62)


@dataclass(slots=True)
class _Spell:
    start: int
    last: int  # when a customer was last surely low
    districts: list[str]  # none, for the customers who have never had enough
    recurs: bool
    lowest: dict[str, float] = field(default_factory=dict)  # at each node that has been surely low
    mended: int | None = None  # since when all have surely had enough
    told: Finding | None = None


class LowPressure:
    def __init__(self, layout: Layout, meters: Sequence[Meter], least: float, saved: Saved) -> None:
        """`least` is the pressure that customers should have, in m."""
        self._layout, self._least = layout, least
        self._nodes = np.flatnonzero(layout.customers & ~_low_by_design(layout, least))
        self._names = [layout.nodes[node] for node in self._nodes]
        self._place = {name: at for at, name in enumerate(self._names)}
        self._district = layout.node_district[self._nodes]
        at = places([meter.element for meter in meters], layout.nodes)
        of_head = np.array([meter.quantity in (*HEADS, Quantity.LEVEL) for meter in meters], dtype=bool)
        self._loggers = np.flatnonzero(of_head & (at >= 0))
        self._logged = at[self._loggers]
        self._served = np.zeros(len(self._nodes), dtype=bool)  # it has surely had enough
        self._normal = np.full(len(self._nodes), np.inf)  # a lower limit, where less has been accepted
        self._low_at = np.full(len(self._nodes), _NEVER)
        self._spells: dict[str, _Spell] = {}
        self._ended: dict[str, int] = {}  # when each district's latest event did
        if saved and saved["least"] == least:
            self._restore(saved)

    @property
    def standing(self) -> set[str]:
        return {name for name, spell in self._spells.items() if spell.told}

    def save(self) -> Saved:
        spells = [
            {"name": name, "start": each.start, "last": each.last, "districts": list(each.districts)}
            | {"recurs": each.recurs, "lowest": list(map(list, each.lowest.items())), "mended": each.mended}
            | {"told": each.told and each.told.save()}
            for name, each in self._spells.items()
        ]
        return {
            "least": self._least,
            "nodes": np.array(self._names, dtype=str),
            "served": self._served.copy(),
            "normal": self._normal.copy(),
            "low_at": self._low_at.copy(),
            "spells": spells,
            "ended": list(map(list, self._ended.items())),
        }

    def accept(self, cause: str) -> None:
        """Its nodes are raised again only if they fall further, or recover for a week and then fall."""
        for name, lowest in self._spells.pop(cause).lowest.items() if cause in self._spells else ():
            self._normal[self._place[name]] = lowest - _WORSE

    def take(self, estimate: Estimate) -> list[Report]:
        time, pressure = int(estimate.time), estimate.pressure.estimate[self._nodes]
        deviation = np.hypot(estimate.pressure.margin[self._nodes] / 1.96, _HEIGHT_ERROR)
        self._low_at[pressure < self._least] = time
        self._normal[np.isfinite(pressure) & (self._low_at < time - _NORMAL_FOR)] = np.inf
        short = (np.minimum(self._normal, self._least) - pressure) / deviation
        self._served |= pressure - _SURE * deviation > self._least
        low = dict(self._gather(time, self._borne_out(estimate, np.flatnonzero(short > _SURE))))
        reports = []
        for name, spell in list(self._spells.items()):
            if name in low:
                reports += self._go_on(name, time, low[name], pressure, deviation)
            elif spell.told:
                reports += self._wane(name, time, short[[self._place[node] for node in spell.lowest]])
            else:
                del self._spells[name]
        return reports

    def _borne_out(self, estimate: Estimate, low: Ints) -> Ints:
        """No bound allows for a shut pipe that was learned in the wrong place.

        With any such, a node must still be low with half of the loss that lies beyond its district's loggers.
        """
        if not (len(low) and any(map(_is_placed, estimate.corrections))):
            return low
        layout, head, checks = self._layout, estimate.head.estimate, estimate.meters
        logged = self._logged[np.isfinite(checks.residual[self._loggers]) & ~checks.set_aside[self._loggers]]
        floor = np.full(len(layout.districts), np.nan)
        np.fmin.at(floor, layout.node_district[logged], head[logged])
        unseen = np.nan_to_num(floor[self._district[low]] - head[self._nodes[low]])
        still: Bools = estimate.pressure.estimate[self._nodes[low]].clip(0) + unseen / 2 < self._least
        return low[still]

    def _gather(self, time: int, low: Ints) -> Iterator[tuple[str, Ints]]:
        """Each spell's low nodes. A district joins a neighbour's that has just begun, or starts its own."""
        if not len(low):
            return
        layout, members = self._layout, dict[str, list[Ints]]()
        if len(always := low[~self._served[low]]):
            self._spells.setdefault(_PREFIX, _Spell(time, time, [], True))
            yield _PREFIX, always
        low = low[self._served[low]]
        owner = {district: name for name, spell in self._spells.items() for district in spell.districts}
        for at in np.unique(self._district[low]).tolist():
            if (district := layout.districts[at]) not in owner:
                owner[district] = self._spell_for(time, at, owner)
            members.setdefault(owner[district], []).append(low[self._district[low] == at])
        yield from ((name, np.concatenate(parts)) for name, parts in members.items())

    def _spell_for(self, time: int, at: int, owner: dict[str, str]) -> str:
        district, sides = self._layout.districts[at], self._layout.node_district[self._layout.link_ends]
        beside = [
            owner.get(self._layout.districts[each]) for each in np.unique(sides[(sides == at).any(axis=1)])
        ]
        young = (name for name in beside if name and time - self._spells[name].start <= HOUR)
        recurs = has_come_back(time, self._ended.pop(district, None))
        name = next(young, _PREFIX + district)
        self._spells.setdefault(name, _Spell(time, time, [], recurs)).districts.append(district)
        return name

    def _go_on(self, name: str, time: int, low: Ints, pressure: Floats, deviation: Floats) -> list[Report]:
        spell = self._spells[name]
        spell.last, spell.mended = time, None
        for at in low.tolist():
            node = self._names[at]
            spell.lowest[node] = min(float(pressure[at]), spell.lowest.get(node, np.inf))
        if time - spell.start < _RAISE_AFTER:
            return []
        told, surest = spell.told, float((pressure[low] + _SURE * deviation[low]).min())
        if told and not spell.districts and time - spell.start >= DAY:
            self.accept(name)
            return [Report(time, name, told, Resolution.NEW_NORMAL)]
        grave = (surest < self._least / 2 and not spell.recurs) or (
            told and told.severity is Severity.CRITICAL
        )
        severity = Severity.INFO if not spell.districts else Severity.CRITICAL if grave else Severity.WARNING
        if told and severity is told.severity and not _is_worse(spell, told):
            return []
        confidence = float(ndtr(((self._least - pressure[low]) / deviation[low]).max()))
        spell.told = self._finding(spell, severity, confidence, float(deviation[low[pressure[low].argmin()]]))
        return [Report(time, name, spell.told)]

    def _wane(self, name: str, time: int, short: Floats) -> list[Report]:
        """It clears only on evidence."""
        spell = self._spells[name]
        assert spell.told
        spell.mended = (spell.mended or time) if (short < -_SURE).all() else None
        if spell.mended and time - spell.mended >= wait_to_clear(spell.recurs):
            report = Report(time, name, replace(spell.told, end=spell.mended), Resolution.ENDED)
        elif not spell.mended and time - spell.last > 2 * ROUND and np.isfinite(short).all():
            report = Report(time, name, spell.told, Resolution.WITHDRAWN)
        else:
            return []
        self._ended |= dict.fromkeys(self._spells.pop(name).districts, time)
        return [report]

    def _finding(self, spell: _Spell, severity: Severity, confidence: float, deviation: float) -> Finding:
        layout, names = self._layout, sorted(spell.lowest, key=spell.lowest.__getitem__)
        nodes, lowest = self._nodes[[self._place[name] for name in names[:_MAPPED]]], spell.lowest[names[0]]
        rank = np.full(len(layout.nodes), len(nodes))
        rank[nodes] = np.arange(len(nodes))
        nearest = np.where(
            np.isin(layout.link_kinds, ("pipe", "cv")), rank[layout.link_ends].min(axis=1), len(nodes)
        )
        pipes = np.argsort(nearest, kind="stable")[: (nearest < len(nodes)).sum()]
        depth = f"down to {lowest:.1f} ± {1.96 * deviation:.1f} m" if lowest > 0 else "down to zero"
        where = f"{len(names):,} nodes" if names[1:] else "1 node"
        summary = (
            f"Customers at {where} have had less than {self._least:g} m of pressure, {depth} at {names[0]}. "
        )
        if not spell.districts:
            summary += "That is so since watching began: check those nodes' elevations and demands."
        elif spell.recurs:
            summary += "It keeps coming back: check the peak demand, and the pumps' and valves' schedules."
        else:
            summary += "Check the pumps, valves and tanks that feed them, and look for a burst."
        return Finding(
            Kind.LOW_PRESSURE,
            spell.start,
            summary,
            elements=tuple(names[:_NAMED]),
            size=round(max(lowest, 0.0), 2),
            unit="m",
            severity=severity,
            confidence=confidence,
            district=layout.districts[layout.node_district[nodes[0]]],
            area=Area(tuple(names[:_MAPPED]), tuple(layout.links[pipe] for pipe in pipes)),
        )

    def _restore(self, saved: Saved) -> None:
        found = places(self._names, saved["nodes"].tolist())
        for array, key in ((self._served, "served"), (self._normal, "normal"), (self._low_at, "low_at")):
            carry(array, saved[key], found)
        self._ended = dict(saved["ended"])
        for each in saved["spells"]:
            if lowest := {node: value for node, value in each["lowest"] if node in self._place}:
                told = each["told"] and Finding.restore(each["told"])
                self._spells[each["name"]] = _Spell(
                    each["start"],
                    each["last"],
                    list(each["districts"]),
                    each["recurs"],
                    lowest,
                    each["mended"],
                    told,
                )


def _is_placed(correction: Correction) -> bool:
    return correction.kind in (Corrected.STATUS, Corrected.LEAK, Corrected.ROUGHNESS) and bool(
        correction.elements
    )


def _is_worse(spell: _Spell, told: Finding) -> bool:
    deeper = max(min(spell.lowest.values()), 0.0) <= (told.size or 0.0) - _WORSE
    return deeper or min(len(spell.lowest), _MAPPED) > 1.5 * len(told.area.nodes)


def _low_by_design(layout: Layout, least: float) -> Bools:
    """A pump's suction, and the outlet of a tank or reservoir that stands too little above it."""
    kinds, (start, end), count = np.array(layout.link_kinds), layout.link_ends.T, len(layout.nodes)
    sources, passive = np.array(layout.node_kinds) != "junction", kinds != "pump"
    length = np.where(sources[start] | sources[end], np.minimum(layout.length, _AT_A_TANK - 1), layout.length)
    # The lengths of twin mains would be added up, so only the shorter is kept.
    ways = np.flatnonzero(passive)[np.argsort(length[passive])]
    ways = ways[np.unique(layout.link_ends[ways], axis=0, return_index=True)[1]]
    graph = coo_array((length[ways] + 1e-3, (start[ways], end[ways])), (count, count)).tocsr()
    near, _, source = dijkstra(
        graph, False, np.flatnonzero(sources), return_predecessors=True, limit=_AT_A_TANK, min_only=True
    )
    low: Bools = np.isfinite(near) & (layout.elevation[source.clip(0)] - layout.elevation < least + _WORSE)
    if not passive.all():
        low |= np.isfinite(dijkstra(graph, False, start[~passive], limit=_AT_A_PUMP, min_only=True))
    return low
