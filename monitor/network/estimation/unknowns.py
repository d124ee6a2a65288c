"""The unknowns: how far each input of the model is from its prior, in standard deviations.

They lie in one vector: one a node (its demand, or a source's head), one a link (its roughness, speed or
setting), then the common demand, the common roughness, and each district's demand.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled
from monitor.domain.state import Priors
from monitor.network.districts import Districts
from monitor.network.epanet.hydraulics import CLOSED, OPEN, Commands, Inputs
from monitor.network.epanet.model import PRESSURE_VALVES, Link, Model
from monitor.network.epanet.toolkit import EN

_KNEE = 0.15  # below this share of its nominal value a demand tails off, so that it never changes sign
_SAND = 4.0  # Darcy-Weisbach's roughness must change this much more than the others' to matter as much
THROTTLE, _FLOW_SETTING = 0.2, 0.01  # relative
_MOST_DISTRICTS = 30  # smaller ones have few enough nodes to vary by themselves


class Sigmas(NamedTuple):
    """The unknowns' units: the `Priors` that are given, and for the rest those of a calibrated model."""

    demand: float = 0.30
    common_demand: float = 0.15
    district_demand: float = 0.04
    roughness: float = 0.09
    common_roughness: float = 0.02
    reservoir_head: float = 0.1
    valve_setting: float = 0.1
    pump_head: float = 0.01
    meter_elevation: float = 0.03


@dataclass(frozen=True, slots=True)
class Case:
    """The model's inputs at one instant, before the fit, and the standard deviation of each."""

    demand: Floats
    head: Floats
    limit: Ints
    shut: Bools  # links that a full or empty tank has closed, whichever way the model would send water
    commands: Commands
    node_sigma: Floats  # of a junction's demand, or of a source's head
    link_sigma: Floats
    metered: Bools  # the node's demand is read, so it is free to take either sign
    delivering: tuple[int, ...] = ()  # as in `Inputs`
    throttles: Mapping[int, float] = field(default_factory=dict)  # the same
    lost: Mapping[int, float] = field(default_factory=dict)  # at nodes, by leaks that were always there


@dataclass(frozen=True, slots=True)
class Scales:
    """What one standard deviation of an unknown does to its input, at a point."""

    node: Floats  # a junction's own demand, or a source's head
    shared_demand: Floats  # for a relative change in all demands
    link: Floats
    shared_roughness: Floats


class Unknowns:
    def __init__(self, model: Model, districts: Districts, given: Priors) -> None:
        self._model, self.given = model, given
        self.priors = priors = Sigmas(
            **{name: sigma for name in Sigmas._fields if (sigma := getattr(given, name)) is not None}
        )
        nodes, links = len(model.nodes), len(model.links)
        self.nodes, self.links = slice(0, nodes), slice(nodes, nodes + links)
        self.common_demand, self.common_roughness = nodes + links, nodes + links + 1

        consumers = np.bincount(districts.of_node, model.consumer)
        largest = np.argsort(-consumers, kind="stable")[
            : min(_MOST_DISTRICTS, np.count_nonzero(consumers > 1))
        ]
        self.district_names = tuple(districts.names[district] for district in largest)
        self.size = nodes + links + 2 + len(largest)
        of_district = np.full(len(consumers), self.common_demand)
        of_district[largest] = self.common_roughness + 1 + np.arange(len(largest))
        self.district = of_district[districts.of_node]  # each node's unknown
        self.district_sigma = np.where(self.district == self.common_demand, 0.0, priors.district_demand)

        by_metres = model.are(*PRESSURE_VALVES)
        self._by_metres, self._junction = np.flatnonzero(by_metres), model.junction.astype(float)
        stretch = _SAND if model.formula == EN.EN_DW else 1.0
        self.shared_roughness = model.pipe * priors.common_roughness * stretch
        self.link_sigma = np.select(
            [model.pipe, by_metres, model.are(Link.PUMP), model.are(Link.TCV), model.are(Link.FCV)],
            [
                priors.roughness * stretch,
                priors.valve_setting,
                priors.pump_head / 2,
                THROTTLE,
                _FLOW_SETTING,
            ],
        )

    def inputs(self, case: Case, point: Floats) -> Inputs:
        link = case.link_sigma * point[self.links] + self.shared_roughness * point[self.common_roughness]
        factor = np.exp(link.clip(-10, 10))
        commands = Commands(case.commands.status.copy(), case.commands.setting * factor)
        commands.status[case.shut], valves = CLOSED, self._by_metres
        commands.setting[valves] = case.commands.setting[valves] + link[valves]
        head, roughness = case.head + case.node_sigma * point[self.nodes], self._model.roughness * factor
        demand = self._demand(case, point)[0]
        for node, flow in case.lost.items():
            demand[node] += flow
        throttles = {valve: loss * factor[valve] for valve, loss in case.throttles.items()}
        for valve in throttles:
            commands.setting[valve] = case.commands.setting[valve]
            commands.status[valve] = CLOSED if commands.status[valve] == CLOSED else OPEN
        return Inputs(demand, head, case.limit, roughness, commands, case.delivering, throttles)

    def scales(self, case: Case, point: Floats) -> Scales:
        slope = self._demand(case, point)[1]
        return Scales(case.node_sigma * slope, case.demand * slope, case.link_sigma, self.shared_roughness)

    def _demand(self, case: Case, point: Floats) -> tuple[Floats, Floats]:
        common, own = self.priors.common_demand * point[self.common_demand], case.node_sigma * self._junction
        return _demands(case.demand, case.metered, own, point, common, self.district, self.district_sigma)


@compiled
def _demands(
    nominal: Floats, metered: Bools, own: Floats, point: Floats, common: float, district: Ints, sigma: Floats
) -> tuple[Floats, Floats]:
    """Each demand, and its slope against the straight line that it follows above the knee."""
    demand, slope = np.empty(len(nominal)), np.empty(len(nominal))
    for node, usual in enumerate(nominal):
        demand[node] = usual * (1 + common + sigma[node] * point[district[node]]) + own[node] * point[node]
        slope[node] = 1.0
        if demand[node] * usual < _KNEE * usual**2 and not metered[node]:
            slope[node] = np.exp(demand[node] / usual / _KNEE - 1)
            demand[node] = _KNEE * usual * slope[node]
    return demand, slope
