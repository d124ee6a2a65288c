"""The valves that isolate a pipe, and what shutting them would do to everyone else."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.domain.state import Isolation
from monitor.network.epanet.hydraulics import CLOSED, Hydraulics, Inputs, Solution
from monitor.network.epanet.model import Link, Model
from monitor.network.epanet.toolkit import EN, EpanetError, Project
from monitor.network.valves import Valve

_BLOCKED = 1e12  # a minor loss that stands in for a shut valve, where EPANET will not close a check valve


class Isolator:
    """It has an EPANET project of its own, so that its trials leave no trace in the estimate."""

    def __init__(self, inp: Path, model: Model, valves: Sequence[Valve]) -> None:
        self._model, self._project = model, Project(inp)
        self._project("setoption", EN.EN_PRESS_UNITS, EN.EN_METERS)
        self._hydraulics = Hydraulics(self._project, model)
        self._losses = self._project.links(EN.EN_MINORLOSS)
        self._valves = defaultdict[int, list[Valve]](list)
        for valve in valves:
            self._valves[valve.link].append(valve)

    def isolate(self, pipe: str, time: int, now: Solution, leaks: Mapping[int, float]) -> Isolation:
        """`leaks` gives what is left of the demand at each node whose demand in `now` includes a leak."""
        model, link = self._model, self._model.links.index(pipe)
        inside, valves = self._segment(link, now.commands.status == CLOSED)
        if len(sources := np.flatnonzero(inside & ~model.junction)):
            problem = f"no known valve lies between it and {model.nodes[sources[0]]}"
            return Isolation(pipe, time, problem=problem)
        found = Isolation(
            pipe, time, tuple(v.name for v in valves), tuple(model.links[v.link] for v in valves)
        )
        demand = now.inputs.demand.copy()
        for node, rest in leaks.items():
            if inside[node] or node in (model.start[link], model.end[link]):
                demand[node] = rest
        try:
            head = self._shut(now.inputs._replace(demand=demand), {link, *(valve.link for valve in valves)})
        except EpanetError:
            return replace(found, problem="EPANET could not solve the network with these shut")
        dry = np.isnan(head) & ~np.isnan(now.head)
        demand[list(leaks)] = list(leaks.values())
        cut_off = tuple(model.nodes[node] for node in np.flatnonzero(dry))
        found = replace(found, cut_off=cut_off, demand=float(demand[dry].clip(0).sum()))
        if not len(served := np.flatnonzero(model.consumer & ~np.isnan(head))):
            return found
        lowest = served[np.argmin((head - model.elevation)[served])]
        after, before = (float(heads[lowest] - model.elevation[lowest]) for heads in (head, now.head))
        return replace(found, lowest_node=model.nodes[lowest], lowest_pressure=after, pressure_before=before)

    def _segment(self, pipe: int, shut: Bools) -> tuple[Bools, list[Valve]]:
        """The nodes that no valve parts from a pipe, and the open valves around them.

        A valve of unknown place on the pipe itself is of no use: the leak may be on either side of it.
        """
        model, joining = self._model, ~shut
        joining[[*self._valves, pipe]] = False
        parts, ends = model.parts(joining), (int(model.start[pipe]), int(model.end[pipe]))
        own = {valve.node: valve for valve in self._valves.get(pipe, ())}
        inside = np.isin(parts, [parts[end] for end in ends if end not in own])
        valves = [own[end] for end in ends if end in own and not inside[end]]
        for link in np.flatnonzero((inside[model.start] != inside[model.end]) & ~shut).tolist():
            if link != pipe:
                valves.append(max(self._valves[link], key=lambda v: v.node is not None and inside[v.node]))
        return inside, valves

    def _shut(self, inputs: Inputs, links: Collection[int]) -> Floats:
        """The heads with these links shut. They are NaN where no water comes."""
        model, commands = self._model, inputs.commands.copy()
        shut = np.isin(np.arange(len(model.links)), list(links))
        dry = model.cut_off((commands.status != CLOSED) & ~shut)
        commands.status[shut & ~model.are(Link.CV)] = CLOSED
        checks = np.flatnonzero(shut & model.are(Link.CV)).tolist()
        self._project.set_some_links(EN.EN_MINORLOSS, checks, [_BLOCKED] * len(checks))
        try:
            solution = self._hydraulics.solve(inputs._replace(commands=commands, demand=inputs.demand * ~dry))
        finally:
            for link in checks:
                self._project("setlinkvalue", link + 1, EN.EN_MINORLOSS, self._losses[link])
        return np.where(dry, np.nan, solution.head)
