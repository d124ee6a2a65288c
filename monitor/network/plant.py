"""A model with its meters: everything that is read and prepared once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.meters import Meter
from monitor.domain.state import Layout, Priors
from monitor.network.districts import Districts
from monitor.network.epanet.controls import Controls
from monitor.network.epanet.hydraulics import CLOSED, Hydraulics, Solution
from monitor.network.epanet.model import Link, Model, Node
from monitor.network.estimation.unknowns import Case, Unknowns
from monitor.network.jacobian.derivatives import Physics
from monitor.network.jacobian.sparsity import Workspace
from monitor.network.metering import Metering
from monitor.network.opening import open_network

_RESERVOIR_REACH = 5.0  # m, where its head has a meter
_TANK_REACH = 0.4  # of its range of levels


@dataclass(frozen=True, slots=True)
class Plant:
    model: Model
    metering: Metering
    controls: Controls
    hydraulics: Hydraulics
    physics: Physics
    districts: Districts
    unknowns: Unknowns
    space: Workspace
    reach: Floats  # how far a source's head may be from a guess, where it is followed from row to row; else 0
    offset_variance: Floats  # of each gauge's lasting error

    def solve(self, case: Case, point: Floats) -> Solution:
        return self.hydraulics.solve(self.unknowns.inputs(case, point))

    def layout(self) -> Layout:
        model = self.model
        return Layout(
            nodes=model.nodes,
            node_kinds=tuple(Node(kind).name.lower() for kind in model.node_kind.tolist()),
            elevation=model.elevation,
            coordinates=model.coordinates,
            links=model.links,
            link_kinds=tuple(Link(kind).name.lower() for kind in model.link_kind.tolist()),
            link_ends=np.column_stack([model.start, model.end]),
            length=model.length,
            districts=self.districts.names,
            node_district=self.districts.of_node,
            vertices=model.vertices,
            vertex_link=model.vertex_link,
            gravity=model.gravity,
            customers=np.bincount(model.demands.node, model.demands.base, len(model.nodes)) > 0,
            tank_area=model.area,
        )


def open_plant(inp: Path, meters: Sequence[Meter], priors: Priors, meters_path: Path | None = None) -> Plant:
    model, metering, controls, hydraulics, physics = open_network(inp, meters, meters_path)
    districts = Districts(model, metering.element[metering.of_flow], controls.initial().status == CLOSED)
    unknowns = Unknowns(model, districts, priors)
    reach = np.zeros(len(model.nodes))
    reach[metering.element[metering.of_source]] = _RESERVOIR_REACH
    reach[model.tank] = np.maximum(_TANK_REACH * (model.max_level - model.min_level), 0.1)[model.tank]
    offsets = np.where(metering.of_pressure, unknowns.priors.meter_elevation**2, 0.0)
    space = Workspace(model, metering, unknowns)
    return Plant(model, metering, controls, hydraulics, physics, districts, unknowns, space, reach, offsets)
