"""The model's controls and rules, applied from one row to the next. EPANET applies them only over a run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.actions import UNSET, Action
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, OPEN, Commands, Solution
from monitor.network.epanet.model import Link, Model
from monitor.network.epanet.rules import DAY, Rules
from monitor.network.epanet.toolkit import EN, Project

_MOST_CHECKS = 60  # between two rows, besides those at the times that controls and rules name
_MOST_SWITCHES = 8  # rounds of controls on pressure at one instant; some never settle
_DRY = -1e6  # m: the head of a node that is cut off, which is below every threshold


class Trigger(IntEnum):
    BELOW, ABOVE, TIMER, CLOCK = range(4)


class Control(NamedTuple):
    order: int  # of those that act together, the last wins
    trigger: int
    action: Action
    node: int
    threshold: float  # a head, or seconds

    def excess(self, head: float) -> float:
        """How far the head is past the threshold, on the side that sets the control off."""
        over = head - self.threshold
        return (over if self.trigger == Trigger.ABOVE else -over) + 1e-6


class Span(NamedTuple):
    """From one row to the next, in model seconds, with the sources' heads at each end."""

    since: int | None  # None starts a new week
    now: int
    before: Floats
    head: Floats


class Network(NamedTuple):
    """How rules, and controls on pressure, see the row's network."""

    override: Callable[[Commands], object]  # puts what the meters say over these
    solve: Callable[[Commands, Floats, Floats], Solution]  # with these added to the demands, and the heads


class Controls:
    """Reading them takes them out of the project, so that they cannot undo what the meters say."""

    def __init__(self, project: Project, model: Model) -> None:
        self._model, self._rules = model, Rules(project, model)
        controls = _take_controls(project, model)
        self._timed = [control for control in controls if control.trigger >= Trigger.TIMER]
        sensing = [control for control in controls if control.trigger < Trigger.TIMER]
        self._on_level = [control for control in sensing if not model.junction[control.node]]
        self._on_pressure = [control for control in sensing if model.junction[control.node]]
        self._hydraulic_step: int = project("gettimeparam", EN.EN_HYDSTEP)
        patterns = project.links(EN.EN_LINKPATTERN).astype(np.int64)
        self._speeds = [(pump, patterns[pump]) for pump in np.flatnonzero(patterns).tolist()]
        for pump, _ in self._speeds:
            project("setlinkvalue", pump + 1, EN.EN_LINKPATTERN, 0)

        self._initial = Commands(
            project.links(EN.EN_INITSTATUS).astype(np.int64),
            project.links(EN.EN_INITSETTING) * model.setting_unit,
        )
        self._initial.status[model.are(Link.GPV) & (self._initial.status == ACTIVE)] = OPEN
        stopped = model.are(Link.PUMP) & (self._initial.setting <= 0)
        self._initial.status[stopped], self._initial.setting[stopped] = CLOSED, 1.0
        self.need_state = bool(self._rules or self._on_pressure)
        # Once it is not closed a valve regulates, unless the model holds it open.
        regulates = ~model.pipe & ~model.are(Link.PUMP, Link.GPV) & (self._initial.status != OPEN)
        self.opened: Ints = np.where(regulates, ACTIVE, OPEN)
        actions = [*(control.action for control in sensing), *self._rules.actions()]
        self.reactive: Bools = np.zeros(len(model.links), dtype=bool)  # switched by the state, not the clock
        self.reactive[[action.link for action in actions if action.status == CLOSED]] = True
        weekly = [*(control.action for control in self._timed), *self._rules.actions(EN.EN_R_TIME)]
        self._weekly = [action.link for action in weekly]
        self._rule_times = self._rules.times()

    def initial(self) -> Commands:
        return self._initial.copy()

    def settled(self, head: Floats, margin: Floats) -> list[int]:
        """The links that the tanks' controls settle whatever the levels, within `margin`."""
        return [
            control.action.link
            for control in self._on_level
            if control.excess(head[control.node]) >= margin[control.node]
        ]

    def follow(self, commands: Commands, span: Span, network: Network | None = None) -> Commands:
        """The commands at the span's end. With no `network`, only the clock and the tanks act.

        At each instant, as in EPANET: rules, speed patterns, controls, and last those on pressure.
        """
        model, scene, due = (
            self._model,
            _Scene(self._model, commands.copy(), span, network),
            defaultdict(list),
        )
        if span.since is None:
            for mine, first in zip(scene.commands, self._initial, strict=True):
                mine[self._weekly] = first[self._weekly]
        for control in self._timed:
            for time in self._within(span, control.trigger == Trigger.CLOCK, int(control.threshold)):
                due[time].append(control)
        for time in sorted({span.now, *due, *(self._checks(span) if network else ())}):
            scene.before, scene.now = scene.now, time
            changed = scene.do(self._rules.check(scene) if network and time else ())
            if self._speeds:
                factors = model.patterns.at(time)
                changed |= scene.do(Action.of(model, pump, factors[at]) for pump, at in self._speeds)
            holding = [each for each in self._on_level if each.excess(scene.head(each.node)) >= 0]
            changed |= scene.do(control.action for control in sorted(due[time] + holding))
            stale = time >= scene.solved_at + self._hydraulic_step or time in (0, span.now)
            if changed or stale or model.patterns.period(time) != model.patterns.period(scene.solved_at):
                scene.renew()
                self._follow_pressures(scene, _MOST_SWITCHES if network else 0)
        return scene.commands

    def _follow_pressures(self, scene: "_Scene", rounds: int) -> None:
        for _ in range(rounds):
            holding = [each for each in self._on_pressure if each.excess(scene.head(each.node)) >= 0]
            if not scene.do({each.action.link: each.action for each in holding}.values()):
                return
            scene.renew()

    def _within(self, span: Span, daily: bool, time: int) -> range:
        """When a time, or a time of day, comes round in the span."""
        first = 0 if span.since is None else span.since + 1
        if daily:
            return range(first + (time - self._model.clock_start - first) % DAY, span.now + 1, DAY)
        return range(max(first, time), min(span.now, time) + 1)

    def _checks(self, span: Span) -> set[int]:
        """When EPANET would check its rules or solve again, or some of those times over a long span."""
        since, patterns = span.since or 0, self._model.patterns
        checks = {0} if span.since is None else set[int]()
        steps = [
            (self._rules.step if self._rules else self._hydraulic_step, 0),
            (patterns.step, patterns.start),
        ]
        for step, shift in steps:
            stride = step * (1 + (span.now - since) // (step * _MOST_CHECKS))
            checks.update(range(since + stride - (since + shift) % stride, span.now, stride))
        for daily, named in self._rule_times:
            checks.update(time + -time % self._rules.step for time in self._within(span, daily, named))
        return {time for time in checks if time <= span.now}


class _Scene:
    """The network at one instant of a span. It is solved only if a control or a rule asks."""

    def __init__(self, model: Model, commands: Commands, span: Span, network: Network | None) -> None:
        self._model, self.commands, self._span, self._network = model, commands, span, network
        self.before = self.now = self.solved_at = span.since or 0
        self._solution: Solution | None = None

    def do(self, actions: Iterable[Action]) -> bool:
        changed = False
        for action in actions:
            if action.changes(self.commands):
                action.apply(self.commands)
                changed = True
        return changed

    def renew(self) -> None:
        self.solved_at, self._solution = self.now, None

    def head(self, node: int) -> float:
        if self._model.tank[node]:
            span = self._span
            return float(span.head[node] + self._left(self.now) * (span.before[node] - span.head[node]))
        if self._model.junction[node]:
            return float(np.nan_to_num(self.solution().head[node], nan=_DRY))
        return float(self._span.head[node] + self._head_change(self.solved_at)[node])

    def told(self) -> Commands:
        assert self._network
        self._network.override(commands := self.commands.copy())
        return commands

    def solution(self) -> Solution:
        assert self._network
        if self._solution is None:
            model, time = self._model, self.solved_at
            demand = model.demand(model.patterns.at(time) - model.patterns.at(self._span.now))
            self._solution = self._network.solve(self.told(), demand, self._head_change(time))
        return self._solution

    def _left(self, time: int) -> float:
        """The share of the span that is still to come. Tanks are taken to move steadily over it."""
        since, now = self._span.since, self._span.now
        return 0.0 if since is None or since == now else (now - time) / (now - since)

    def _head_change(self, time: int) -> Floats:
        model, span = self._model, self._span
        factors = model.patterns.at(time) - model.patterns.at(span.now)
        moved = self._left(time) * (span.before - span.head)
        return np.where(model.tank, moved, model.elevation * factors[model.head_pattern])


def _take_controls(project: Project, model: Model) -> list[Control]:
    controls = []
    for at in range(project("getcount", EN.EN_CONTROLCOUNT), 0, -1):
        trigger, link, setting, node, level = project("getcontrol", at)
        enabled, gpv = project("getcontrolenabled", at), model.link_kind[link - 1] == Link.GPV
        if gpv:  # EPANET gives its curve in place of its status
            setting = -UNSET if project.control_words[at - 1].upper().startswith("CLOSED") else UNSET
        if node and model.junction[node - 1]:
            level += model.elevation[node - 1]
            enabled = not gpv  # EPANET 2.3 runs these even if they are DISABLED, but never on a GPV
        elif node and model.tank[node - 1]:
            level = model.elevation[node - 1] + level * model.length_unit
        elif node:  # it compares volumes, so on a reservoir a control always holds
            level = np.inf if trigger == Trigger.BELOW else -np.inf
        if enabled:
            controls.append(Control(at, trigger, Action.of(model, link - 1, setting), node - 1, level))
        project("deletecontrol", at)
    return controls[::-1]
