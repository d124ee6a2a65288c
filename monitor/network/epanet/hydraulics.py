"""One steady state, solved by EPANET."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.model import Link, Model
from monitor.network.epanet.toolkit import EN, EpanetError, Project, explain

CLOSED, OPEN, ACTIVE = range(3)
_STATUS = np.array([CLOSED, CLOSED, CLOSED, OPEN, ACTIVE, OPEN, OPEN, OPEN])  # of EPANET's inner states
_UNBALANCED = 1
_ACCURACY, _COARSE = 1e-5, 1e-3  # a model's own is often too coarse to fit meters to
_HEAD_ERROR, _WORST_HEAD_ERROR = 1e-4, 0.1  # m, in any link's loss
_REFINING = 0.998
_TRIALS = 100
_NEVER_SET = 2


class Commands(NamedTuple):
    """What each link is told to do. A closed one keeps its speed or setting, for when it opens again."""

    status: Ints
    setting: Floats

    def copy(self) -> "Commands":
        return Commands(self.status.copy(), self.setting.copy())


class Inputs(NamedTuple):
    demand: Floats
    head: Floats  # of tanks and reservoirs
    limit: Ints  # 1 for a tank that is full, -1 for one that is empty
    roughness: Floats
    commands: Commands
    delivering: tuple[int, ...] = ()  # constant-power pumps that are known to pass water
    throttles: Mapping[int, float] = {}  # open valves' loss coefficients, in place of the model's


class Solution(NamedTuple):
    inputs: Inputs
    head: Floats  # NaN where a node is cut off from every source
    flow: Floats
    demand: Floats  # all that leaves a node
    emitted: Floats  # the part of it that leaves by emitters
    leaked: Floats  # and by the model's own leakage
    status: Ints

    @property
    def commands(self) -> Commands:
        return self.inputs.commands


class Hydraulics:
    """It takes the project over: patterns, demand categories and tank limits are applied from outside."""

    def __init__(self, project: Project, model: Model) -> None:
        self._project, self._model = project, model
        self._sources = np.flatnonzero(~model.junction)
        self._devices, self._pump = ~model.pipe & ~model.are(Link.GPV), model.are(Link.PUMP)
        self._emits, self._leaks = project.nodes(EN.EN_EMITTER).any(), project.links(EN.EN_LEAK_AREA).any()
        self._leaks |= project.links(EN.EN_LEAK_EXPAN).any()
        self._nothing = np.zeros(len(model.nodes))
        self._own_limits = project("getoption", EN.EN_ACCURACY), project("getoption", EN.EN_HEADERROR)
        self._told = Commands(np.full(len(model.links), -1), np.full(len(model.links), np.nan))
        self._told.status[model.pipe] = project.links(EN.EN_INITSTATUS)[model.pipe]
        self._storing = model.max_level > model.min_level
        self._depth = np.where(self._storing, (model.min_level + model.max_level) / 2, model.level)
        self._limit: Ints = np.full(len(model.nodes), _NEVER_SET)
        self._minor_loss, self._throttled = project.links(EN.EN_MINORLOSS), list[int]()
        self._accuracy, self._head_error = _ACCURACY, _HEAD_ERROR
        self._roughness = self._cut_off = b""  # as they were in the last solution
        project("setreport", "MESSAGES NO")
        project("setstatusreport", 0)
        project("setoption", EN.EN_TRIALS, max(project("getoption", EN.EN_TRIALS), _TRIALS))
        project("setoption", EN.EN_DEMANDMULT, 1.0)
        project("setoption", EN.EN_DEMANDPATTERN, 0)
        for node in np.flatnonzero(model.junction).tolist():
            for category in range(project("getnumdemands", node + 1), 0, -1):
                project("deletedemand", node + 1, category)
            project("adddemand", node + 1, 0.0, "", "")
        for node in self._sources.tolist():
            project("setnodevalue", node + 1, EN.EN_PATTERN, 0)

    def solve(self, inputs: Inputs) -> Solution:
        """Raises EpanetError if there is no solution. Nodes that are cut off draw no water."""
        project, model, commands = self._project, self._model, inputs.commands
        restart = self._set_heads(inputs)
        if (roughness := inputs.roughness.tobytes()) != self._roughness:
            self._roughness = b""  # in case only some are taken
            project.set_links(EN.EN_ROUGHNESS, inputs.roughness)
            self._roughness = roughness
        self._throttle(inputs.throttles)
        dry = model.cut_off(commands.status != CLOSED)
        cut_off = dry.tobytes()
        restart |= self._command(commands) or cut_off != self._cut_off
        self._cut_off, demand = b"", inputs.demand / model.flow_unit
        while True:
            demand[dry] = 0.0
            project.set_nodes(EN.EN_BASEDEMAND, demand)
            self._run(restart)
            if inputs.delivering:
                self._prime(commands, inputs.delivering)
            status = _STATUS[project.links(EN.EN_PUMP_STATE).astype(np.int64)]
            dry, restart = dry | model.cut_off(status != CLOSED), False
            if not np.count_nonzero(demand[dry]):
                break
        solution = self._read(inputs, status, dry)
        self._cut_off = cut_off
        return solution

    def _read(self, inputs: Inputs, status: Ints, dry: Bools) -> Solution:
        project, model, unit = self._project, self._model, self._model.flow_unit
        flow, head = project.links(EN.EN_FLOW, unit), project.nodes(EN.EN_HEAD, model.length_unit)
        head[self._sources] = inputs.head[self._sources]
        total = project.nodes(EN.EN_DEMAND, unit)
        emitted = project.nodes(EN.EN_EMITTERFLOW, unit) if self._emits else self._nothing
        leaked = project.nodes(EN.EN_LEAKAGEFLOW, unit) if self._leaks else self._nothing
        if not math.isfinite(head @ head + flow @ flow):
            raise EpanetError("its heads or flows are not finite")
        if np.count_nonzero(dry):
            at_start, at_end = dry[model.start], dry[model.end]
            status[at_start != at_end], flow[at_start | at_end], head[dry] = CLOSED, 0.0, np.nan
            total[dry] = emitted[dry] = leaked[dry] = 0.0
        return Solution(inputs, head, flow, total, emitted, leaked, status)

    def _run(self, restart: bool) -> None:
        """Go on from the last solution. Failing that start afresh, at last with the model's accuracy.

        Round-off in links with no loss can put the finest accuracy out of reach, and to fail at it takes
        every trial. So after a failure it stays coarse, and a limit on the heads' error slowly takes over.
        """
        project = self._project
        for fresh, own in ((restart, False), (True, False), (True, True)):
            limits = self._accuracy, self._head_error / self._model.length_unit
            accuracy, head_error = self._own_limits if own else limits
            project("setoption", EN.EN_ACCURACY, accuracy)
            project("setoption", EN.EN_HEADERROR, head_error)
            if fresh:
                project("initH", EN.EN_INITFLOW)
            code = project.status("runH")
            if code != _UNBALANCED and code < 100:
                self._head_error = max(self._head_error * _REFINING, _HEAD_ERROR)
                return
            self._accuracy, self._head_error = _COARSE, min(5 * self._head_error, _WORST_HEAD_ERROR)
        raise EpanetError(explain(code))

    def _throttle(self, throttles: Mapping[int, float]) -> None:
        losses = {valve: self._minor_loss[valve] for valve in self._throttled} | dict(throttles)
        self._project.set_some_links(EN.EN_MINORLOSS, losses, [max(loss, 1e-9) for loss in losses.values()])
        self._throttled = list(throttles)

    def _prime(self, commands: Commands, delivering: tuple[int, ...]) -> None:
        """Once a constant-power pump's flow touches zero in an iteration, EPANET leaves it there."""
        project = self._project
        running = [pump for pump in delivering if commands.status[pump] != CLOSED]
        stalled = [
            pump
            for pump in running
            if project("getlinkvalue", pump + 1, EN.EN_FLOW) * self._model.flow_unit < 1e-6
        ]
        for pump in stalled:
            for speed in (0.0, commands.setting[pump]):
                project("setlinkvalue", pump + 1, EN.EN_SETTING, speed)
        if stalled:
            self._run(restart=False)

    def _set_heads(self, inputs: Inputs) -> bool:
        """A tank is moved bodily to its head, so that noise in its level neither fills nor empties it.

        Say whether any has reached or left a limit.
        """
        if changed := inputs.limit.tobytes() != self._limit.tobytes():
            for tank in np.flatnonzero(self._storing & (inputs.limit != self._limit)).tolist():
                self._set_limit(tank, inputs.limit[tank])
            self._limit = inputs.limit.copy()
        bases = (inputs.head - self._depth)[self._sources] / self._model.length_unit
        self._project.set_some_nodes(EN.EN_ELEVATION, self._sources.tolist(), bases.tolist())
        return changed

    def _set_limit(self, tank: int, limit: int) -> None:
        """The water stays half way up, and a limit is brought to meet it."""
        model = self._model
        middle, room = self._depth[tank], (model.max_level[tank] - model.min_level[tank]) / 4
        levels = [(EN.EN_TANKLEVEL, middle), (EN.EN_MAXLEVEL, middle + room), (EN.EN_MINLEVEL, middle - room)]
        if self._limit[tank] != _NEVER_SET:
            levels.reverse()
        if limit:
            levels.append((EN.EN_MAXLEVEL if limit > 0 else EN.EN_MINLEVEL, middle))
        for which, level in levels:
            self._project("setnodevalue", tank + 1, which, level / model.length_unit)

    def _command(self, commands: Commands) -> bool:
        """Give links their commands, for now and for a fresh start. Say whether a pump or valve switched."""
        project, status, told = self._project, commands.status, self._told
        switched = status != told.status
        links = (switched | (self._devices & (commands.setting != told.setting))).nonzero()[0]
        regulating = status[links] == ACTIVE
        to_set, to_shift = links[regulating | self._pump[links]], links[~regulating]
        settings = commands.setting[to_set] / self._model.setting_unit[to_set]
        settings[status[to_set] == CLOSED] = 0.0
        for quantity in (EN.EN_INITSETTING, EN.EN_SETTING):
            project.set_some_links(quantity, to_set.tolist(), settings.tolist())
        project.set_some_links(EN.EN_INITSTATUS, to_shift.tolist(), status[to_shift].tolist())
        pipes = links[self._model.pipe[links]]
        project.set_some_links(EN.EN_STATUS, pipes.tolist(), status[pipes].tolist())
        self._told = commands.copy()
        return bool(np.count_nonzero(switched) > len(pipes))
