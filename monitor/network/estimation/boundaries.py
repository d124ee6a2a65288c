"""Valves that follow their meters from row to row, whatever the model says of them.

A valve whose own setting is metered, such as a PRV with a logger at its outlet, has that setting left free.
Any other is taken as a throttle with a free loss. Both get a start from which the fit can find them.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, OPEN, Solution
from monitor.network.epanet.model import Link
from monitor.network.estimation.unknowns import THROTTLE, Case
from monitor.network.plant import Plant

_FREE_HEAD, _FREE_LOG = 10.0, 2.0  # standard deviations: in m, and of a log flow or log loss
_NOISE = 4.0  # standard deviations within which a flow may be zero
_NO_HEIGHT = 3.5  # m: an outlet that reads so much too low is throttled, and not just at another height
_LEAST_DROP = 0.05  # m; across a valve with less, the fit could not feel its loss
_NUDGE = 0.3  # m of setting, that bring a valve which is shut or wide open back to regulating
_OPEN_LOSS, _SHUT_LOSS = 0.1, 1e9
_TWO_G = 19.62
_TRIES = 3


class _Valve(NamedTuple):
    link: int
    flow: int  # its gauges, or −1. A flow counts only if there is another way round, which could take a share
    inlet: int
    outlet: int


class Read(NamedTuple):
    values: Floats  # NaN where a gauge is missing or distrusted
    sigma: Floats


class Boundaries:
    def __init__(self, plant: Plant) -> None:
        self._plant, model, metering = plant, plant.model, plant.metering
        flows, heads = np.full(len(model.links), -1), np.full(len(model.nodes), -1)
        flows[metering.element[metering.of_flow]] = np.flatnonzero(metering.of_flow)
        heads[metering.element[metering.of_head]] = np.flatnonzero(metering.of_head)
        inlets, outlets = heads[model.start], np.where(model.junction[model.end], heads[model.end], -1)
        self.metered: Bools = (flows >= 0) | (outlets >= 0) | (model.are(Link.PSV) & (inlets >= 0))
        self.metered &= ~model.pipe & ~model.are(Link.PUMP, Link.GPV)
        self.metered[[link for _, link, _ in metering.settings]] = False
        self._told = {link for _, link in metering.statuses}
        self._valves = []
        for link in np.flatnonzero(self.metered).tolist():
            others = (plant.controls.initial().status != CLOSED) & (np.arange(len(flows)) != link)
            only_way = model.cut_off(others)[[model.start[link], model.end[link]]].any()
            self._valves.append(_Valve(link, -1 if only_way else flows[link], inlets[link], outlets[link]))
        self.watched: Bools = np.zeros(len(flows), bool)  # the PRVs whose settings their meters can show
        self.watched[[each.link for each in self._valves if max(each.flow, each.outlet) >= 0]] = True
        self.watched &= model.are(Link.PRV)

    def drive(
        self, case: Case, start: Floats, free: Floats, read: Read, loss: Floats, overruled: Collection[int]
    ) -> Case:
        """Sets these valves' `start` and their `free` spread. `loss` is the throttles', from the last row."""
        if not self._valves:
            return case
        row = _Row(self._plant, case, start, free, Read(*(np.r_[each, np.nan] for each in read)))
        following = []
        for valve in self._valves:
            link, status = valve.link, case.commands.status
            if link in overruled:
                continue
            if status[link] == CLOSED and row.passes(valve) and link not in self._told:
                status[link] = OPEN
            if status[link] != CLOSED and row.begin(valve, loss[link]):
                following.append(valve)
        for _ in range(_TRIES if following else 0):
            solution = self._plant.solve(row.case, start)
            following = [valve for valve in following if row.steer(valve, solution)]
            if not following:
                break
        return row.case

    def restart(self, case: Case, start: Floats, read: Read) -> None:
        """Find a `start` for a case whose throttles are settled already."""
        loss, own = (
            np.zeros(len(case.shut)),
            replace(case, commands=case.commands.copy(), link_sigma=case.link_sigma.copy()),
        )
        loss[list(case.throttles)] = list(case.throttles.values())
        found = self.drive(own, start, np.zeros(len(start)), read, loss, ()).throttles
        for link in found.keys() & case.throttles.keys():
            start[len(case.head) + link] = np.log(found[link] / loss[link]) / THROTTLE

    def tighten(self, case: Case, point: Floats, readings: Floats, solution: Solution) -> None:
        """A wide-open PRV feels no setting. If its inlet reads higher, move `point` to where it does."""
        model = self._plant.model
        for link, _, inlet, _ in self._valves:
            movable = self.watched[link] and case.link_sigma[link] and link not in case.throttles
            wide = movable and solution.status[link] == OPEN
            if wide and inlet >= 0 and readings[inlet] - solution.head[model.start[link]] > _NO_HEIGHT:
                held = (solution.head - model.elevation)[model.end[link]] - _NUDGE
                point[len(case.head) + link] = (held - case.commands.setting[link]) / case.link_sigma[link]


class _Row:
    def __init__(self, plant: Plant, case: Case, start: Floats, free: Floats, read: Read) -> None:
        self._model, self._read, self._throttles = plant.model, read, dict[int, float]()
        self._start, self._free = start[plant.unknowns.links], free[plant.unknowns.links]
        self.case = replace(case, throttles=self._throttles)

    def passes(self, valve: _Valve) -> bool:
        return bool(abs(self._read.values[valve.flow]) > _NOISE * self._read.sigma[valve.flow])

    def begin(self, valve: _Valve, loss: float) -> bool:
        """From the readings alone. Say whether a solution could better that."""
        link, (flow, inlet, outlet) = valve.link, self._read.values[list(valve[1:])]
        kind, regulates = self._model.link_kind[link], self.case.commands.status[link] == ACTIVE and not loss
        if regulates and kind == Link.FCV and np.isfinite(flow):
            wanted = max(flow, self._read.sigma[valve.flow]) / max(self.case.commands.setting[link], 1e-9)
            self._set(link, np.log(wanted), _FREE_LOG)
            return False
        held, sustains = outlet if kind == Link.PRV else inlet, kind == Link.PSV and np.isnan(outlet)
        if regulates and (kind == Link.PRV or (sustains and np.isfinite([held, flow]).any())):
            if np.isfinite(held):
                self._hold(link, held, 0.0 if np.isnan(flow) or self.passes(valve) else -1.0)
            elif np.isfinite(flow):
                self._set(link, self._start[link] * self.case.link_sigma[link], _FREE_HEAD)
            return self.passes(valve)
        if np.isfinite([flow, inlet, outlet]).all():
            drop = (inlet - outlet) * np.sign(flow) if self.passes(valve) else abs(inlet - outlet)
            self._throttle(link, self._loss(link, drop, max(abs(flow), self._read.sigma[valve.flow])))
            return False
        if loss or np.isfinite(flow):
            self._throttle(link, loss or (self.case.commands.setting[link] if kind == Link.TCV else 0.0))
        return bool(np.isfinite([flow, outlet]).any())

    def steer(self, valve: _Valve, solution: Solution) -> bool:
        """Say whether it had to be moved."""
        model, link, (flow, _, outlet) = self._model, valve.link, self._read.values[list(valve[1:])]
        above, below = solution.head[model.start[link]], solution.head[model.end[link]]
        passed, sigma = solution.flow[link], self._read.sigma[valve.flow]
        if not np.isfinite(above - below):
            return False
        if self._free[link] and link not in self._throttles:  # shut, it would not feel its setting
            if stuck := solution.status[link] == CLOSED and above > below:
                self._hold(link, below if model.link_kind[link] == Link.PRV else above, _NUDGE)
            return bool(stuck)
        if np.isfinite(flow):
            if abs(passed - flow) < 0.3 * abs(flow) + _NOISE * sigma:
                return False
            drop = 0.0 if passed * flow < 0 and self.passes(valve) else abs(above - below)
            self._throttle(link, self._loss(link, drop, max(abs(flow), sigma)))
            return True
        allowed = 0.5 if link in self._throttles else _NO_HEIGHT
        if passed <= 1e-6 or not (
            below - outlet > allowed or (link in self._throttles and outlet - below > allowed)
        ):
            return False
        self._throttle(link, self._loss(link, above - outlet, passed))
        return True

    def _hold(self, link: int, head: float, opening: float) -> None:
        """Set a PRV or PSV to this head, and then so many metres more open."""
        model = self._model
        node, way = (model.end[link], 1) if model.link_kind[link] == Link.PRV else (model.start[link], -1)
        self._set(
            link, head + way * opening - model.elevation[node] - self.case.commands.setting[link], _FREE_HEAD
        )

    def _set(self, link: int, change: float, spread: float) -> None:
        if sigma := self.case.link_sigma[link]:
            self._start[link], self._free[link] = change / sigma, spread / sigma

    def _throttle(self, link: int, loss: float) -> None:
        self._throttles[link], self.case.link_sigma[link] = min(max(loss, _OPEN_LOSS), _SHUT_LOSS), THROTTLE
        self._set(link, 0.0, _FREE_LOG)

    def _loss(self, link: int, drop: float, flow: float) -> float:
        speed = flow / (np.pi / 4 * self._model.diameter[link] ** 2)
        return float(_TWO_G * max(drop, _LEAST_DROP) / speed**2)
