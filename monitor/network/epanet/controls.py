"""The model's controls and rules, applied to one instant. EPANET applies them only over a run."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, OPEN, Commands, Solution
from monitor.network.epanet.model import Link, Model
from monitor.network.epanet.toolkit import EN, Project

_DAY = 86_400  # model time is in seconds
_UNSET = 1e10  # EPANET's setting for "open", and its negative for "closed" or "none"
_OR = 3
_STATUS_WORDS = {EN.EN_R_IS_OPEN: OPEN, EN.EN_R_IS_CLOSED: CLOSED, EN.EN_R_IS_ACTIVE: ACTIVE}
_RELATIONS: tuple[Callable[[float], bool], ...] = (  # of a value less its threshold, in EPANET's order
    lambda over: abs(over) <= 1e-3,
    lambda over: abs(over) > 1e-3,
    lambda over: over <= 0,
    lambda over: over >= 0,
    lambda over: over < 0,
    lambda over: over > 0,
)


class Trigger(IntEnum):
    BELOW, ABOVE, TIMER, CLOCK = range(4)


class Action(NamedTuple):
    link: int
    status: int
    setting: float = np.nan  # NaN keeps the setting

    def apply(self, commands: Commands) -> None:
        commands.status[self.link] = self.status
        if not np.isnan(self.setting):
            commands.setting[self.link] = self.setting


class Control(NamedTuple):
    trigger: int
    action: Action
    node: int
    threshold: float  # a head, or seconds


class Premise(NamedTuple):
    joiner: int
    subject: int
    element: int
    variable: int
    relation: int
    status: int
    value: float  # in the model's units


class Rule(NamedTuple):
    premises: tuple[Premise, ...]
    then: tuple[Action, ...]
    otherwise: tuple[Action, ...]
    priority: float


class Controls:
    """Reading them takes them out of the project, so that they cannot undo what the meters say."""

    def __init__(self, project: Project, model: Model) -> None:
        self._model = model
        controls = self._take_controls(project)
        self._timed = [control for control in controls if control.trigger >= Trigger.TIMER]
        sensing = [control for control in controls if control.trigger < Trigger.TIMER]
        self._on_level = [control for control in sensing if not model.junction[control.node]]
        self._on_pressure = [control for control in sensing if model.junction[control.node]]
        count = project("getcount", EN.EN_RULECOUNT)
        rules = [self._read_rule(project, at) for at in range(1, count + 1) if project("getruleenabled", at)]
        self._rules = sorted(rules, key=lambda rule: -rule.priority)[::-1]  # the last to act wins
        self._speed_pattern: Ints = project.links(EN.EN_LINKPATTERN).astype(np.int64)
        for pump in np.flatnonzero(self._speed_pattern).tolist():
            project("setlinkvalue", pump + 1, EN.EN_LINKPATTERN, 0)

        self._initial = Commands(
            project.links(EN.EN_INITSTATUS).astype(np.int64),
            project.links(EN.EN_INITSETTING) * model.setting_unit,
        )
        self._initial.status[model.are(Link.GPV) & (self._initial.status == ACTIVE)] = OPEN
        stopped = model.are(Link.PUMP) & (self._initial.setting <= 0)
        self._initial.status[stopped], self._initial.setting[stopped] = CLOSED, 1.0
        self.need_state = bool(rules or self._on_pressure)
        # Once it is not closed a valve regulates, unless the model holds it open.
        regulates = ~model.pipe & ~model.are(Link.PUMP, Link.GPV) & (self._initial.status != OPEN)
        self.opened: Ints = np.where(regulates, ACTIVE, OPEN)
        actions = [control.action for control in sensing]
        actions += [action for rule in rules for action in rule.then + rule.otherwise]
        self.reactive: Bools = np.zeros(len(model.links), dtype=bool)  # switched by the state, not the clock
        self.reactive[[action.link for action in actions if action.status == CLOSED]] = True

    def initial(self) -> Commands:
        return self._initial.copy()

    def follow_clock(self, commands: Commands, since: int | None, now: int) -> None:
        """Apply what falls due after `since` and up to `now`, in model seconds. None starts a new week."""
        if since is None:
            for control in self._timed:
                link = control.action.link
                Action(link, self._initial.status[link], self._initial.setting[link]).apply(commands)
        speeds = self._model.patterns.at(now)
        for pump in np.flatnonzero(self._speed_pattern).tolist():
            self._action(pump, speeds[self._speed_pattern[pump]]).apply(commands)
        clock, after = now + self._model.clock_start, -1 if since is None else since
        due = [
            (when if trigger == Trigger.TIMER else now - (clock - when) % _DAY, at)
            for at, (trigger, _, _, when) in enumerate(self._timed)
        ]
        for _, at in sorted(event for event in due if after < event[0] <= now):
            self._timed[at].action.apply(commands)

    def follow_levels(self, commands: Commands, head: Floats, margin: Floats) -> list[int]:
        """Apply the tanks' controls. Give the links that they settle whatever the levels, within `margin`."""
        settled = []
        for control in self._on_level:
            if (excess := _excess(control, head)) >= 0:
                control.action.apply(commands)
                if excess >= margin[control.node]:
                    settled.append(control.action.link)
        return settled

    def follow_state(self, commands: Commands, solution: Solution, since: int | None, now: int) -> None:
        """Apply the rules and the controls on pressure. As in EPANET, no rule acts at time zero."""
        for rule in self._rules if now else ():
            holds = True
            for premise in rule.premises:
                if premise.joiner != _OR and not holds:
                    break
                if premise.joiner != _OR or not holds:
                    holds = self._holds(premise, solution, since, now)
            for action in rule.then if holds else rule.otherwise:
                if action.status != OPEN or solution.commands.status[action.link] == CLOSED:
                    action.apply(commands)
                else:  # to open what is open changes nothing, but it does overrule weaker rules
                    commands.status[action.link] = solution.commands.status[action.link]
        for control in self._on_pressure:
            if _excess(control, solution.head) >= 0:
                control.action.apply(commands)

    def _holds(self, premise: Premise, solution: Solution, since: int | None, now: int) -> bool:
        equal: bool = premise.relation == EN.EN_R_EQ
        if premise.variable in (EN.EN_R_TIME, EN.EN_R_CLOCKTIME):
            daily = premise.variable == EN.EN_R_CLOCKTIME
            over = ((now + self._model.clock_start) % _DAY if daily else now) - premise.value
            if premise.relation in (EN.EN_R_EQ, EN.EN_R_NE):
                return (0 <= (over % _DAY if daily else over) < now - (since or 0)) == equal
            return _RELATIONS[premise.relation](over)
        if premise.status:
            return bool(solution.status[premise.element] == _STATUS_WORDS[premise.status]) == equal
        return _RELATIONS[premise.relation](self._sensed(premise, solution) - premise.value)

    def _sensed(self, premise: Premise, solution: Solution) -> float:
        model, at = self._model, premise.element
        if premise.subject == EN.EN_R_SYSTEM:
            return float(np.maximum(solution.demand[model.junction], 0).sum() / model.flow_unit)
        if premise.variable == EN.EN_R_FLOW:
            return float(abs(solution.flow[at]) / model.flow_unit)
        if premise.variable == EN.EN_R_SETTING:
            return float(solution.commands.setting[at] / model.setting_unit[at])
        if premise.subject != EN.EN_R_NODE:
            return np.nan
        depth, inflow = solution.head[at] - model.elevation[at], solution.demand[at]
        rise = inflow / model.area[at] if model.area[at] else 0.0
        sensed = {
            EN.EN_R_DEMAND: inflow / model.flow_unit,
            EN.EN_R_PRESSURE: depth,
            EN.EN_R_LEVEL: depth / model.length_unit,
            EN.EN_R_FILLTIME: (model.max_level[at] - depth) / rise if rise > 0 else np.nan,
            EN.EN_R_DRAINTIME: (model.min_level[at] - depth) / rise if rise < 0 else np.nan,
        }
        return float(sensed.get(premise.variable, solution.head[at] / model.length_unit))

    def _action(self, link: int, setting: float) -> Action:
        kind = self._model.link_kind[link]
        if setting <= -_UNSET or (kind <= Link.PUMP and setting == 0):
            return Action(link, CLOSED)
        if kind == Link.PUMP:
            return Action(link, OPEN, 1.0 if setting >= _UNSET else setting)
        if setting >= _UNSET or kind in (Link.PIPE, Link.GPV):
            return Action(link, OPEN)
        return Action(link, ACTIVE, setting * self._model.setting_unit[link])

    def _take_controls(self, project: Project) -> list[Control]:
        model, controls = self._model, []
        for at in range(project("getcount", EN.EN_CONTROLCOUNT), 0, -1):
            trigger, link, setting, node, level = project("getcontrol", at)
            if node:
                level = model.elevation[node - 1] + level * (
                    1 if model.junction[node - 1] else model.length_unit
                )
            if project("getcontrolenabled", at):
                controls.append(Control(trigger, self._action(link - 1, setting), node - 1, level))
            project("deletecontrol", at)
        return controls[::-1]

    def _read_rule(self, project: Project, rule: int) -> Rule:
        def actions(function: str, count: int) -> tuple[Action, ...]:
            words = {EN.EN_R_IS_OPEN: _UNSET, EN.EN_R_IS_CLOSED: -_UNSET}
            read = [project(function, rule, at + 1) for at in range(count)]
            return tuple(
                self._action(link - 1, words.get(status, setting))
                for link, status, setting in read
                if status in words or setting > -_UNSET
            )

        count, then, otherwise, priority = project("getrule", rule)
        read = [project("getpremise", rule, at + 1) for at in range(count)]
        premises = tuple(Premise(joiner, subject, at - 1, *rest) for joiner, subject, at, *rest in read)
        return Rule(premises, actions("getthenaction", then), actions("getelseaction", otherwise), priority)


def _excess(control: Control, head: Floats) -> float:
    """How far the head is past the threshold, on the side that sets the control off."""
    over = float(head[control.node]) - control.threshold
    return (over if control.trigger == Trigger.ABOVE else -over) + 1e-6
