"""Which element each meter measures, and how well."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from monitor.domain import units
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.errors import ConfigError
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.network.epanet.hydraulics import Solution
from monitor.network.epanet.model import PRESSURE_VALVES, Link, Model, Node
from monitor.tables.names import closest, miscoded

_LINKS = frozenset(Link)
_FITS: dict[Quantity, frozenset[Node] | frozenset[Link]] = {
    Quantity.PRESSURE: frozenset({Node.JUNCTION, Node.TANK}),
    Quantity.HEAD: frozenset(Node),
    Quantity.LEVEL: frozenset({Node.TANK}),
    Quantity.DEMAND: frozenset({Node.JUNCTION}),
    Quantity.FLOW: _LINKS,
    Quantity.VOLUME: _LINKS,
    Quantity.STATUS: _LINKS - {Link.CV},
    Quantity.SPEED: frozenset({Link.PUMP}),
    Quantity.SETTING: _LINKS - {Link.CV, Link.PIPE, Link.GPV},
}
_OF_NODES = (Quantity.PRESSURE, Quantity.HEAD, Quantity.LEVEL, Quantity.DEMAND)
_COMMANDS = (Quantity.STATUS, Quantity.SPEED, Quantity.SETTING)
_RATIOS = {"": 1.0, "-": 1.0, "1": 1.0, "pu": 1.0, "ratio": 1.0, "relative": 1.0, "%": 0.01, "percent": 0.01}

MAX_GAUGES = 2_000  # the algebra among them is dense: this many take 1 GiB and seconds a row

# For meters with no sigma.
PRESSURE_SIGMA = 0.2  # m
_LEVEL_SIGMA = 0.05
_FLOW_SHARE, _FLOW_SPEED, _FLOW_LEAST = 0.02, 0.01, 5e-5  # of the reading; m/s; m³/s
_DEMAND_SHARE, _DEMAND_LEAST = 0.05, 1e-6


def usual_flow_sigma(model: Model, links: Ints, flow: Floats) -> Floats:
    least = np.maximum(_FLOW_SPEED * np.pi / 4 * model.diameter[links] ** 2, _FLOW_LEAST)
    return np.hypot(_FLOW_SHARE * flow, least)


class Metering:
    """Gauges are the meters that are fitted, read as a head or a flow. The others command links."""

    def __init__(self, model: Model, meters: Sequence[Meter], path: Path | None) -> None:
        self._model, self.meters = model, tuple(meters)
        nodes, links = ({name: at for at, name in enumerate(names)} for names in (model.nodes, model.links))
        gauges: list[tuple[int, int, bool]] = []
        self.statuses: list[tuple[int, int]] = []  # the column and the link
        self.settings: list[tuple[int, int, float]] = []  # and the factor to SI
        for column, meter in enumerate(meters):
            if not meter.element or meter.quantity is Quantity.OTHER:
                continue
            try:
                element, at_node = _locate(meter, model, nodes, links)
                if meter.quantity is Quantity.STATUS:
                    self.statuses.append((column, element))
                elif meter.quantity in _COMMANDS:
                    self.settings.append((column, element, _setting_factor(meter, model, element)))
                else:
                    gauges.append((column, element, at_node))
            except ValueError as error:
                raise ConfigError(f"the meter {meter.tag!r}: {error}", path, meter.line) from error
        if len(gauges) > MAX_GAUGES:
            raise ConfigError(
                f"{len(gauges):,} meters are on the model, past the limit of {MAX_GAUGES:,}: leave the "
                "element empty for those that matter least, or run a site for each supply zone",
                path,
            )

        self.column, self.element, at_nodes = np.array(gauges, dtype=np.int64).reshape(-1, 3).T
        self.gauges = tuple(self.meters[column] for column in self.column)
        self.keys = [  # in saved states
            f"{each.tag} {each.quantity} {each.element}"
            + ("" if each.elevation is None else f" {each.elevation}")
            for each in self.gauges
        ]
        self.of_head = self._are(Quantity.PRESSURE, Quantity.HEAD, Quantity.LEVEL)
        self.of_flow: Bools = at_nodes == 0
        self.of_demand = ~self.of_head & ~self.of_flow
        node = np.where(self.of_flow, 0, self.element)
        self._state = self.element + len(nodes) * ~self.of_head + len(links) * self.of_demand
        link = np.where(self.of_flow, self.element, 0)
        self._ends = [np.where(self.of_flow, end[link], node) for end in (model.start, model.end)]
        self.of_source = self.of_head & ~model.junction[node]
        self.of_pressure = self._are(Quantity.PRESSURE) & ~model.tank[node]
        self.datum = np.where(self._are(Quantity.PRESSURE, Quantity.LEVEL), model.elevation[node], 0.0)
        stated = np.array([np.nan if each.elevation is None else each.elevation for each in self.gauges])
        self.surveyed: Bools = self._are(Quantity.PRESSURE) & ~np.isnan(stated)
        self.datum[self.surveyed] = stated[self.surveyed]
        self.unplaced = self.of_pressure & self.of_source & ~self.surveyed  # a reservoir has no height
        self.scale = np.where(self._are(Quantity.PRESSURE), PASCALS_PER_METRE * model.gravity, 1.0)
        self._sigma: Floats = (
            np.array([(meter.sigma or np.nan) / meter.shown_per_si for meter in self.gauges]) / self.scale
        )
        self.has_sigma: Bools = ~np.isnan(self._sigma)
        self._all_stated = self.has_sigma.all()

    def _are(self, *quantities: Quantity) -> Bools:
        return np.array([meter.quantity in quantities for meter in self.gauges], dtype=bool)

    def readings(self, values: Floats) -> Floats:
        read = values[self.column] / self.scale + self.datum
        return np.where(np.isfinite(read), read.clip(-1e9, 1e9), np.nan)

    def predicted(self, solution: Solution) -> Floats:
        """NaN for a gauge in a part that is cut off, where the model knows nothing."""
        predicted: Floats = np.concatenate([solution.head, solution.flow, solution.demand])[self._state]
        predicted[np.isnan(np.fmax(solution.head[self._ends[0]], solution.head[self._ends[1]]))] = np.nan
        return predicted

    def sigma(self, readings: Floats) -> Floats:
        if self._all_stated:
            return self._sigma
        size = np.nan_to_num(readings)
        usual = np.where(self.of_source, _LEVEL_SIGMA, PRESSURE_SIGMA)
        usual[self.of_flow] = usual_flow_sigma(self._model, self.element[self.of_flow], size[self.of_flow])
        usual[self.of_demand] = np.hypot(_DEMAND_SHARE * size[self.of_demand], _DEMAND_LEAST)
        return np.where(np.isnan(self._sigma), usual, self._sigma)


def _locate(meter: Meter, model: Model, nodes: dict[str, int], links: dict[str, int]) -> tuple[int, bool]:
    """A node and a link may share an id, so the quantity decides. A totaliser may be on either."""
    name, quantity = meter.element, meter.quantity
    if quantity is Quantity.VOLUME and name not in links and name in nodes:
        quantity = Quantity.DEMAND
    at_node = quantity in _OF_NODES
    known, others = (nodes, links) if at_node else (links, nodes)
    wanted, other = ("node", "link") if at_node else ("link", "node")
    if name not in known:
        if name in others:
            raise ValueError(
                f"{quantity} is measured at a {wanted}, but {name!r} is a {other}: name a {wanted}"
            )
        match = closest(name, known)
        remedy = miscoded(name, known) or (
            f"did you mean {match!r}?" if match else "use its id in the model, or leave the element empty"
        )
        raise ValueError(f"the model has no {wanted} {name!r}: {remedy}")
    kind = Node(model.node_kind[known[name]]) if at_node else Link(model.link_kind[known[name]])
    if kind not in _FITS[quantity] and quantity is not Quantity.PRESSURE:  # a reservoir may stand for a main
        fitting = [
            str(each) for each, kinds in _FITS.items() if (each in _OF_NODES) == at_node and kind in kinds
        ]
        noun = "check valve" if kind is Link.CV else kind.name.lower()
        raise ValueError(
            f"{name!r} is a {noun}, which has no {quantity} to measure: use {' or '.join(fitting)}"
        )
    return known[name], at_node


def _setting_factor(meter: Meter, model: Model, link: int) -> float:
    """What a row's value is multiplied by: a setting's unit depends on its link."""
    kind = model.link_kind[link]
    if kind == Link.PUMP:
        if meter.unit.lower() not in _RATIOS:
            raise ValueError(
                f"the model needs a speed relative to the pump's curve, not {meter.unit}: give 0 to 1, or %"
            )
        return _RATIOS[meter.unit.lower()] / meter.to_si
    if kind not in (*PRESSURE_VALVES, Link.FCV):
        return 1 / meter.to_si
    if not meter.unit and model.length_unit != 1:
        raise ValueError("give this setting a unit, such as psi or gpm")
    if kind == Link.FCV:
        return units.to_si(Quantity.FLOW, meter.unit) / meter.to_si
    return units.to_si(Quantity.PRESSURE, meter.unit) / (PASCALS_PER_METRE * model.gravity * meter.to_si)
