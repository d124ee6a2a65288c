"""The unknowns: how far each input of the model is from its prior, in standard deviations.

They lie in one vector: one a node (its demand, or a source's head), one a link (its roughness, speed or
setting), then the common demand, the common roughness, and each district's demand.
"""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.state import Priors
from monitor.network.districts import Districts
from monitor.network.hydraulics import CLOSED, Commands, Inputs
from monitor.network.model import PRESSURE_VALVES, Link, Model
from monitor.network.toolkit import EN

_KNEE = 0.15  # below this share of its nominal value a demand tails off, so that it never changes sign
_SAND = (
    4.0  # Darcy-Weisbach's roughness must change this much more than the other formulas' to matter as much
)
_THROTTLE, _FLOW_SETTING = 0.2, 0.01  # relative
_MOST_DISTRICTS = 30  # smaller ones have few enough nodes to vary by themselves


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


@dataclass(frozen=True, slots=True)
class Scales:
    """What one standard deviation of an unknown does to its input, at a point."""

    demand: Floats  # the node's own
    shared_demand: Floats  # for a relative change in all demands
    head: Floats
    link: Floats
    shared_roughness: Floats


class Unknowns:
    def __init__(self, model: Model, districts: Districts, priors: Priors) -> None:
        self._model, self.priors = model, priors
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

        self._pipe, self._by_metres = model.pipe, model.are(*PRESSURE_VALVES)
        stretch = _SAND if model.formula == EN.EN_DW else 1.0
        self._shared_roughness = self._pipe * priors.common_roughness * stretch
        self.link_sigma = np.select(
            [self._pipe, self._by_metres, model.are(Link.PUMP), model.are(Link.TCV), model.are(Link.FCV)],
            [
                priors.roughness * stretch,
                priors.valve_setting,
                priors.pump_head / 2,
                _THROTTLE,
                _FLOW_SETTING,
            ],
        )

    def inputs(self, case: Case, point: Floats) -> Inputs:
        model, setting = self._model, case.commands.setting
        link = case.link_sigma * point[self.links] + self._shared_roughness * point[self.common_roughness]
        factor = np.exp(np.clip(link, -10, 10))
        return Inputs(
            demand=self._demand(case, point)[0],
            head=case.head + case.node_sigma * point[self.nodes],
            limit=case.limit,
            roughness=model.roughness * factor,
            commands=Commands(
                np.where(case.shut, CLOSED, case.commands.status),
                np.where(self._by_metres, setting + link, setting * factor),
            ),
            delivering=case.delivering,
        )

    def scales(self, case: Case, point: Floats) -> Scales:
        junction, slope = self._model.junction, self._demand(case, point)[1]
        own, head = case.node_sigma * junction * slope, case.node_sigma * ~junction
        return Scales(own, case.demand * slope, head, case.link_sigma, self._shared_roughness)

    def _demand(self, case: Case, point: Floats) -> tuple[Floats, Floats]:
        """Each demand, and its slope against the straight line that it follows above the knee."""
        shared = (
            self.priors.common_demand * point[self.common_demand] + self.district_sigma * point[self.district]
        )
        demand = case.demand * (1 + shared) + case.node_sigma * point[self.nodes] * self._model.junction
        low = np.flatnonzero((demand * case.demand < _KNEE * case.demand**2) & ~case.metered)
        slope = np.ones(len(demand))
        slope[low] = np.exp(demand[low] / case.demand[low] / _KNEE - 1)
        demand[low] = _KNEE * case.demand[low] * slope[low]
        return demand, slope
