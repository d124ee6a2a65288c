"""What shutting a link does to the gauges. That is no small change, so it takes a solve with and without."""

from collections.abc import Mapping

import numpy as np

from monitor.domain.arrays import Floats, Ints, Singles
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, Commands, Inputs
from monitor.network.epanet.model import Link
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.unknowns import Case
from monitor.network.jacobian.linearisation import Linearisation
from monitor.network.plant import Plant

_STILL = 1e-5  # m³/s
_KEPT_STATES = 16  # each open cause, and each review of one, asks about much the same links at the same few


class Links:
    """A `state` is the model's inputs at some instant, packed so that they can be kept and solved again."""

    def __init__(self, plant: Plant) -> None:
        self._plant, nodes, links = plant, len(plant.model.nodes), len(plant.model.links)
        self._cuts = np.cumsum([nodes] * 3 + [links] * 4)
        self._solved: dict[bytes, dict[int, Floats]] = {}  # the effects at each state, the latest used last

    def pack(self, inputs: Inputs) -> Singles:
        loss = np.zeros(len(inputs.roughness))
        loss[list(inputs.throttles)] = list(inputs.throttles.values())
        parts = (
            inputs.demand,
            inputs.head,
            inputs.limit,
            inputs.roughness,
            *inputs.commands,
            loss,
            inputs.delivering,
        )
        return np.concatenate(parts).astype(np.float32)

    def switched(self, inputs: Inputs, shut: Mapping[int, bool]) -> Inputs:
        commands = inputs.commands.copy()
        for link, closed in shut.items():
            commands.status[link] = CLOSED if closed else self._plant.controls.opened[link]
        return inputs._replace(commands=commands)

    def read(self, inputs: Inputs) -> Floats:
        """What the gauges would. NaN where the model has no solution."""
        try:
            return self._plant.metering.predicted(self._plant.hydraulics.solve(inputs))
        except EpanetError:
            return np.full(len(self._plant.metering.gauges), np.nan)

    def effects(self, state: Singles, links: list[int]) -> Floats:
        """Links by gauges: shut, less open. It is nothing for a link that customers cannot do without."""
        key = state.tobytes()
        solved = self._solved[key] = self._solved.pop(key, {})
        if len(self._solved) > _KEPT_STATES:
            del self._solved[next(iter(self._solved))]
        if new := [link for link in links if link not in solved]:
            solved.update(zip(new, self._effects(self._unpack(state), new), strict=True))
        return np.reshape([solved[link] for link in links], (len(links), len(self._plant.metering.gauges)))

    def directions(self, state: Singles) -> Floats:
        """Links by gauges: the way that each one's effect begins, from its two ends' responses."""
        model, metering = self._plant.model, self._plant.metering
        if (linear := self.linearised(state)) is None:
            return np.zeros((len(model.links), len(metering.gauges)))
        outflows = outflows_of(linear)
        directions: Floats = outflows[model.end] - outflows[model.start]
        metered = np.flatnonzero(metering.of_flow)
        directions[metering.element[metered], metered] -= 1  # its own meter misses the water too
        # A valve that holds a pressure or a flow passes on no change at its ends, and shuts by its setting.
        holding = model.are(Link.PRV, Link.PSV, Link.FCV) & (linear.solution.status == ACTIVE)
        if len(held := np.flatnonzero(holding)):
            directions[held] = linear.slopes(np.eye(len(metering.gauges)), len(model.nodes) + held)
        return directions

    def slopes(self, state: Singles, unknowns: Ints) -> Floats:
        """Sources, pumps and valves by gauges: what one unit more of each head, speed or setting does."""
        if (linear := self.linearised(state)) is None:
            return np.zeros((len(unknowns), len(self._plant.metering.gauges)))
        return linear.slopes(np.eye(len(linear.blind)), unknowns)

    def in_line(self, state: Singles, link: int) -> Ints:
        """The links that lose most of their flow with this one, those that lose the most first."""
        inputs = self._unpack(state)
        try:
            shut, opened = (
                np.abs(self._plant.hydraulics.solve(self.switched(inputs, {link: closed})).flow)
                for closed in (True, False)
            )
        except EpanetError:
            return np.empty(0, np.int64)
        left = (shut + _STILL) / (opened + _STILL)
        return np.argsort(left, kind="stable")[: np.count_nonzero(left < 0.5)]

    def _effects(self, inputs: Inputs, links: list[int]) -> Floats:
        model = self._plant.model
        effects, usual = np.zeros((len(links), len(self._plant.metering.gauges))), self.read(inputs)
        joining = inputs.commands.status != CLOSED
        supplied = model.consumer & ~model.cut_off(joining)
        for row, link in enumerate(links):
            other = self.switched(inputs, {link: joining[link]})
            if not (model.cut_off(other.commands.status != CLOSED) & supplied).any():
                effects[row] = (self.read(other) - usual) * (1 if joining[link] else -1)
        return np.nan_to_num(effects)

    def linearised(self, state: Singles) -> Linearisation | None:
        plant, inputs = self._plant, self._unpack(state)
        demand, head, limit, _, commands, *_ = inputs
        sigmas = np.ones(len(demand)), np.ones(len(commands.status))
        case = Case(
            demand, head, limit, commands.status == CLOSED, commands, *sigmas, np.ones(len(demand), bool)
        )
        try:
            return Linearisation(plant, case, np.zeros(plant.unknowns.size), plant.hydraulics.solve(inputs))
        except (EpanetError, np.linalg.LinAlgError):
            return None

    def _unpack(self, state: Singles) -> Inputs:
        demand, head, limit, roughness, status, setting, loss, delivering = np.split(
            state.astype(float), self._cuts
        )
        commands = Commands(status.astype(np.int64), setting)
        throttles = {link: loss[link] for link in np.flatnonzero(loss).tolist()}
        pumps = tuple(delivering.astype(int).tolist())
        return Inputs(demand, head, limit.astype(np.int64), roughness, commands, pumps, throttles)


def outflows_of(linear: Linearisation) -> Floats:
    """Nodes by gauges: what an outflow at each does."""
    outflows: Floats = linear.signatures(np.eye(len(linear.blind))) * linear.observable[:, None]
    return outflows
