"""An open EPANET model whose demands and clock are ours to set. Values are in SI; positions count from 0."""

import os
import weakref
from pathlib import Path

import numpy as np
from epanet_plus import EpanetAPI
from epanet_plus import EpanetConstants as EN
from scipy import sparse

from monitor.domain.arrays import Floats, Ints
from monitor.domain.errors import InputError
from monitor.domain.times import SECOND, WEEK
from simulators.meters import FOOT, US_GALLON

_WARNINGS = [1, 2, 3, 4, 5, 6]  # such as negative pressures: part of life, and no reason to stop
_PSI_PER_FOOT = 0.4333
_MONDAY = 4 * 86400  # the first after the epoch
_WEEK = WEEK // SECOND
_FLOW_UNITS = {
    EN.EN_CFS: FOOT**3,
    EN.EN_GPM: US_GALLON / 60,
    EN.EN_MGD: 1e6 * US_GALLON / 86400,
    EN.EN_IMGD: 4546.09 / 86400,
    EN.EN_AFD: 43560 * FOOT**3 / 86400,
    EN.EN_LPS: 1e-3,
    EN.EN_LPM: 1e-3 / 60,
    EN.EN_MLD: 1000 / 86400,
    EN.EN_CMH: 1 / 3600,
    EN.EN_CMD: 1 / 86400,
    EN.EN_CMS: 1.0,
}


class Hydraulics:
    def __init__(self, inp: Path) -> None:
        self._api = api = EpanetAPI(use_project=True, ignore_error_codes=_WARNINGS)
        api.createproject()
        weakref.finalize(self, api.deleteproject)
        try:
            api.open(str(inp), os.devnull, "")
            self._describe()
            self._take_over_demands()
            api.setstatusreport(0)
            api.setoption(EN.EN_UNBALANCED, 10)  # go on, where the model would halt
            api.settimeparam(EN.EN_DURATION, 2 * _WEEK)  # never reached: model time wraps each week
            api.settimeparam(EN.EN_REPORTSTEP, 2 * _WEEK)
            api.openH()
            api.initH(0)
        except RuntimeError as error:
            raise InputError(f"EPANET refuses the model: {error}", inp) from error

    def _describe(self) -> None:
        api = self._api
        self.nodes = tuple(api.getnodeid(i + 1) for i in range(api.getcount(EN.EN_NODECOUNT)))
        self.links = tuple(api.getlinkid(i + 1) for i in range(api.getcount(EN.EN_LINKCOUNT)))
        self.junctions: int = len(self.nodes) - api.getcount(EN.EN_TANKCOUNT)  # they come first
        is_us = api.getflowunits() <= EN.EN_AFD
        self._flow_unit: float = _FLOW_UNITS[api.getflowunits()]
        self._length_unit = FOOT if is_us else 1.0
        self.gravity: float = api.getoption(EN.EN_SP_GRAVITY)
        self._emitter_pressure = _PSI_PER_FOOT * self.gravity / FOOT if is_us else 1.0
        self.emitter_exponent: float = api.getoption(EN.EN_EMITEXPON)
        self._own_emitters = self._node_values(EN.EN_EMITTER)
        self.elevations = self._node_values(EN.EN_ELEVATION) * self._length_unit
        self._longest_step: int = api.gettimeparam(EN.EN_HYDSTEP)
        self._clock_start: int = api.gettimeparam(EN.EN_STARTTIME)
        self._pattern_step: int = api.gettimeparam(EN.EN_PATTERNSTEP)
        self._pattern_start: int = api.gettimeparam(EN.EN_PATTERNSTART)

    def _take_over_demands(self) -> None:
        """Read every demand category, then leave each junction one, with a flat pattern."""
        api = self._api
        count = api.getcount(EN.EN_PATCOUNT)
        self._patterns = [np.ones(1)] + [
            np.array([api.getpatternvalue(p, k + 1) for k in range(api.getpatternlen(p))])
            for p in range(1, count + 1)
        ]
        default, multiplier = int(api.getoption(EN.EN_DEMANDPATTERN)), api.getoption(EN.EN_DEMANDMULT)
        api.setoption(EN.EN_DEMANDMULT, 1.0)
        api.addpattern("simulated-flat")
        base = sparse.dok_array((self.junctions, count + 1))
        for node in range(1, self.junctions + 1):
            for category in range(api.getnumdemands(node), 0, -1):
                pattern = api.getdemandpattern(node, category) or default
                base[node - 1, pattern] += api.getbasedemand(node, category) * multiplier * self._flow_unit
                api.deletedemand(node, category)
            api.adddemand(node, 0.0, "simulated-flat", "")
        self._base_demands = base.tocsr()

    def model_time(self, time: Ints) -> Ints:
        """Seconds since the latest Monday at the model's start clock time, in UTC."""
        return (time // SECOND - _MONDAY - self._clock_start) % _WEEK

    def model_demands(self, model_time: Ints) -> Floats:
        """What the model expects each junction to draw: a row an instant."""
        period = (model_time + self._pattern_start) // self._pattern_step
        multipliers = np.array([pattern[period % len(pattern)] for pattern in self._patterns])
        return np.asarray(self._base_demands @ multipliers).T

    def scale_roughness(self, factors: Floats) -> None:
        """Multiply each pipe's roughness coefficient. There is a factor for every link."""
        for link, factor in enumerate(factors.tolist(), start=1):
            if self._api.getlinktype(link) <= EN.EN_PIPE:
                roughness = self._api.getlinkvalue(link, EN.EN_ROUGHNESS)
                self._api.setlinkvalue(link, EN.EN_ROUGHNESS, roughness * factor)

    def set_hole(self, junction: int, coefficient: float) -> None:
        """Add an outflow of coefficient × (pressure in m) ** emitter_exponent to the model's own."""
        added = coefficient / self._flow_unit / self._emitter_pressure**self.emitter_exponent
        # At exactly zero, EPANET would go on counting the emitter's last flow.
        self._api.setnodevalue(junction + 1, EN.EN_EMITTER, max(self._own_emitters[junction] + added, 1e-9))

    def operate(self, link: int, size: float | None, back: bool) -> None:
        """Make an `Operation`, or take it `back`."""
        api, index = self._api, link + 1
        kind, setting = api.getlinktype(index), api.getlinkvalue(index, EN.EN_SETTING)
        if size is None and back and kind > EN.EN_PUMP and api.getlinkvalue(index, EN.EN_INITSTATUS):
            api.setlinkvalue(index, EN.EN_SETTING, api.getlinkvalue(index, EN.EN_INITSETTING))
        elif size is None:
            api.setlinkvalue(
                index, EN.EN_STATUS, float(bool(api.getlinkvalue(index, EN.EN_INITSTATUS)) == back)
            )
        elif kind == EN.EN_PUMP:
            factor = size ** (-1 if back else 1)
            api.setlinkvalue(index, EN.EN_SETTING, setting * factor)
            for control in range(1, api.getcount(EN.EN_CONTROLCOUNT) + 1):
                way, target, speed, *when = api.getcontrol(control)
                if target == index and speed > 0:  # EPANET gives a vast number for a plain "open"
                    api.setcontrol(control, way, target, (speed if speed < 1e9 else 1.0) * factor, *when)
        else:
            unit = self._emitter_pressure if kind in (EN.EN_PRV, EN.EN_PSV, EN.EN_PBV) else 1.0
            api.setlinkvalue(index, EN.EN_SETTING, setting + size * unit * (-1 if back else 1))

    def solve(self, model_time: int, demands: Floats) -> None:
        at_tanks = [0.0] * (len(self.nodes) - self.junctions)
        self._api.setnodevalues(EN.EN_BASEDEMAND, (demands / self._flow_unit).tolist() + at_tanks)
        self._api.settimeparam(EN.EN_HTIME, model_time)
        self._api.runH()

    def advance(self, seconds: int) -> None:
        """Fill and drain the tanks, solving again wherever a control or the model's own step falls."""
        while True:
            self._api.settimeparam(EN.EN_HYDSTEP, min(seconds, self._longest_step))
            seconds -= self._api.nextH()
            if seconds <= 0:
                return
            self._api.runH()

    def heads(self) -> Floats:
        return self._node_values(EN.EN_HEAD) * self._length_unit

    def demands(self) -> Floats:
        """What customers draw, without leaks."""
        return self._node_values(EN.EN_DEMANDFLOW) * self._flow_unit

    def flows(self) -> Floats:
        return self._link_values(EN.EN_FLOW) * self._flow_unit

    def statuses(self) -> Floats:
        return np.minimum(self._link_values(EN.EN_STATUS), 1.0)  # a regulating valve counts as open

    def speeds(self) -> Floats:
        return self._link_values(EN.EN_SETTING) * self.statuses()

    def _node_values(self, code: int) -> Floats:
        # The binding's `_numpy` getters never free the arrays that they return.
        return np.fromiter(self._api.getnodevalues(code), np.float64)

    def _link_values(self, code: int) -> Floats:
        return np.fromiter(self._api.getlinkvalues(code), np.float64)
