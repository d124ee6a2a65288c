"""The model's [RULES], with EPANET's own meaning even where its manual gives another."""

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from monitor.network.epanet.actions import UNSET, Action
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, OPEN, Commands, Solution
from monitor.network.epanet.model import Link, Model
from monitor.network.epanet.toolkit import EN, Project

DAY = 86_400  # model time is in seconds
_OR = 3
_NEAR = 1e-3  # in the model's units
_STATUS_WORDS = {EN.EN_R_IS_OPEN: OPEN, EN.EN_R_IS_CLOSED: CLOSED, EN.EN_R_IS_ACTIVE: ACTIVE}
_OF_TIMES = {
    EN.EN_R_LE: operator.le,
    EN.EN_R_GE: operator.ge,
    EN.EN_R_LT: operator.lt,
    EN.EN_R_GT: operator.gt,
}
# Of a value less its threshold. Where the two are equal, < and > hold, and <= and >= do not.
_OF_VALUES: dict[int, Callable[[float], bool]] = {
    EN.EN_R_EQ: lambda over: abs(over) <= _NEAR,
    EN.EN_R_NE: lambda over: abs(over) >= _NEAR,
    EN.EN_R_LE: lambda over: over <= -_NEAR,
    EN.EN_R_GE: lambda over: over >= _NEAR,
    EN.EN_R_LT: lambda over: over <= _NEAR,
    EN.EN_R_GT: lambda over: over >= -_NEAR,
}


class Scene(Protocol):
    """What rules see: the tanks as they are now, and all else as it was last solved."""

    commands: Commands
    before: int  # when rules were last checked
    now: int
    solved_at: int

    def head(self, node: int) -> float: ...

    def told(self) -> Commands:
        """The commands, with what the meters say put over them."""

    def solution(self) -> Solution: ...


class Premise(NamedTuple):
    joiner: int
    subject: int
    element: int
    variable: int
    relation: int
    status: int
    value: float  # in the model's units


class Deed(NamedTuple):
    link: int
    action: Action | None  # STATUS IS ACTIVE does nothing, but it does overrule weaker rules
    worded: bool  # it gives a status, and not a setting


class Rule(NamedTuple):
    premises: tuple[Premise, ...]
    then: tuple[Deed, ...]
    otherwise: tuple[Deed, ...]
    priority: float


class Rules:
    def __init__(self, project: Project, model: Model) -> None:
        self._model = model
        count = project("getcount", EN.EN_RULECOUNT)
        rules = [_read(project, model, at) for at in range(1, count + 1) if project("getruleenabled", at)]
        self._rules = sorted(rules, key=lambda rule: -rule.priority)
        self.step: int = max(project("gettimeparam", EN.EN_RULESTEP), 1)

    def __len__(self) -> int:
        return len(self._rules)

    def actions(self, variable: int | None = None) -> Iterator[Action]:
        """Of all rules, or of those that test this variable."""
        for rule in self._rules:
            if variable is None or any(premise.variable == variable for premise in rule.premises):
                yield from (deed.action for deed in rule.then + rule.otherwise if deed.action)

    def times(self) -> set[tuple[bool, int]]:
        """Those that premises name, and whether each is a time of day."""
        return {
            (premise.variable == EN.EN_R_CLOCKTIME, int(premise.value))
            for rule in self._rules
            for premise in rule.premises
            if premise.variable in (EN.EN_R_TIME, EN.EN_R_CLOCKTIME)
        }

    def check(self, scene: Scene) -> list[Action]:
        """What they would change. A link goes to the strongest rule, and among equals to the first."""
        deeds: dict[int, Deed] = {}
        for rule in self._rules:
            for deed in rule.then if self._all_hold(rule, scene) else rule.otherwise:
                deeds.setdefault(deed.link, deed)
        # EPANET shuts only what is passing water, and opens only what is not.
        return [
            action
            for link, action, worded in deeds.values()
            if action and action.changes(scene.commands)
            if not worded or (action.status == CLOSED) != (scene.solution().status[link] == CLOSED)
        ]

    def _all_hold(self, rule: Rule, scene: Scene) -> bool:
        holds = True
        for premise in rule.premises:
            if premise.joiner != _OR and not holds:
                break
            if premise.joiner != _OR or not holds:
                holds = self._holds(premise, scene)
        return holds

    def _holds(self, premise: Premise, scene: Scene) -> bool:
        relation = premise.relation
        if premise.variable in (EN.EN_R_TIME, EN.EN_R_CLOCKTIME):
            first, last, time = scene.before + 1, scene.now, int(premise.value)
            if premise.variable == EN.EN_R_CLOCKTIME:
                first, last = ((each + self._model.clock_start) % DAY for each in (first, last))
            if relation in _OF_TIMES:
                return bool(_OF_TIMES[relation](last, time))
            passed = first <= time <= last if first <= last else time >= first or time <= last
            return bool((passed and scene.now > scene.before) == (relation == EN.EN_R_EQ))
        if premise.status:
            if premise.subject != EN.EN_R_LINK:
                return False
            same = scene.solution().status[premise.element] == _STATUS_WORDS[premise.status]
            return bool(relation == (EN.EN_R_EQ if same else EN.EN_R_NE))
        return _OF_VALUES[relation](self._sensed(premise, scene) - premise.value)

    def _sensed(self, premise: Premise, scene: Scene) -> float:
        """In the model's units. NaN fails every test."""
        model, at, variable = self._model, premise.element, premise.variable
        if premise.subject == EN.EN_R_SYSTEM:
            demands = model.demands.base * model.patterns.at(scene.solved_at)[model.demands.pattern]
            return float(np.maximum(demands, 0).sum() / model.flow_unit)
        if premise.subject == EN.EN_R_LINK:
            if variable == EN.EN_R_FLOW:
                return float(abs(scene.solution().flow[at]) / model.flow_unit)
            return self._setting(at, scene.told()) if variable == EN.EN_R_SETTING else np.nan
        if variable == EN.EN_R_DEMAND:
            return float(scene.solution().demand[at] / model.flow_unit)
        depth = float(scene.head(at) - model.elevation[at])
        if variable in (EN.EN_R_FILLTIME, EN.EN_R_DRAINTIME):
            filling, inflow = variable == EN.EN_R_FILLTIME, scene.solution().demand[at]
            if not model.tank[at] or (inflow if filling else -inflow) <= 3e-8:
                return np.nan
            return float(
                ((model.max_level if filling else model.min_level)[at] - depth) * model.area[at] / inflow
            )
        if variable == EN.EN_R_PRESSURE:
            return depth
        return (depth if variable == EN.EN_R_LEVEL else scene.head(at)) / model.length_unit

    def _setting(self, link: int, commands: Commands) -> float:
        """A stopped pump's is 0, and a valve that is held open or shut has none."""
        kind, status = self._model.link_kind[link], commands.status[link]
        if kind == Link.PUMP and status == CLOSED:
            return 0.0
        if kind > Link.PUMP and kind != Link.GPV and status != ACTIVE:
            return np.nan
        return float(commands.setting[link] / self._model.setting_unit[link])


def _read(project: Project, model: Model, rule: int) -> Rule:
    def deeds(clause: str, count: int) -> Iterator[Deed]:
        words = {EN.EN_R_IS_OPEN: UNSET, EN.EN_R_IS_CLOSED: -UNSET}
        for at in range(count):
            link, status, setting = project.rule_action(clause, rule, at + 1)
            acts = status in words or setting > -UNSET
            action = Action.of(model, link - 1, words.get(status, setting)) if acts else None
            yield Deed(link - 1, action, status in words)

    count, then, otherwise, priority = project("getrule", rule)
    read = [project("getpremise", rule, at + 1) for at in range(count)]
    premises = tuple(Premise(joiner, subject, at - 1, *rest) for joiner, subject, at, *rest in read)
    return Rule(premises, tuple(deeds("then", then)), tuple(deeds("else", otherwise)), priority)
