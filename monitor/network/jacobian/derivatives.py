"""How each link and each outflow responds to small changes, around one of EPANET's solutions."""

from typing import NamedTuple

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, Solution
from monitor.network.epanet.model import FOOT, Link, Model
from monitor.network.epanet.toolkit import EN, Project

_GRAVITY = 32.2 * FOOT  # EPANET's own constants
_VISCOSITY = 1.1e-5 * FOOT**2
_HAZEN = 1.852
_CREEP = 5e-4  # m/s; slower pipes are taken at this speed, since at rest they would have no resistance at all
_FREE = 1e4  # m²/s, the conductance of a link with no loss: 1 m³/s through it costs 0.1 mm
_STEP = 1e-5


class Derivatives(NamedTuple):
    conductance: Floats  # flow for each metre of head across a link
    drive: Floats  # flow, at fixed heads, for each unit of log roughness, speed or setting (a PBV's in m)
    outflow: Floats  # for each metre of pressure at a node
    served: Floats  # the share of a junction's demand that its pressure delivers


class Physics:
    """The laws of a model's links and outflows."""

    def __init__(self, project: Project, model: Model) -> None:
        self._model, self._pipes = model, np.flatnonzero(model.pipe)
        self._diameter, self._length = model.diameter[self._pipes], model.length[self._pipes]
        self._area = np.pi / 4 * self._diameter**2
        self._minor = project.links(EN.EN_MINORLOSS)[self._pipes] / (2 * _GRAVITY * self._area**2)
        self._viscosity = _VISCOSITY * project("getoption", EN.EN_SP_VISCOS)
        self._resistance = {  # for a roughness of 1
            EN.EN_HW: 4.727 * FOOT ** (4.871 - 3 * _HAZEN) * self._length / self._diameter**4.871,
            EN.EN_DW: self._length / (2 * _GRAVITY * self._diameter * self._area**2),
            EN.EN_CM: FOOT**-0.667 / 1.49**2 * self._length / self._area**2 / (self._diameter / 4) ** 1.333,
        }[model.formula]
        curves = (project.links(EN.EN_PUMP_HCURVE) + project.links(EN.EN_GPV_CURVE)).astype(int)
        units = [[model.flow_unit], [model.length_unit]]
        self.curves = {
            link: np.array(project("getcurve", int(curves[link]))) * units
            for link in np.flatnonzero(curves).tolist()
        }
        self._pumps, self._throttles = np.flatnonzero(model.are(Link.PUMP)), model.are(Link.TCV)
        self._general, self._breakers = (
            np.flatnonzero(model.are(kind)).tolist() for kind in (Link.GPV, Link.PBV)
        )
        self._regulators, self._limiters = model.are(Link.PRV, Link.PSV, Link.FCV), model.are(Link.FCV)
        self._passive = ~model.are(Link.PUMP, Link.PBV)
        laws = {pump: _power_law(self.curves[pump]) for pump in self._pumps.tolist() if pump in self.curves}
        self._power_laws = {pump: law for pump, law in laws.items() if law}
        self._emitter_power = project("getoption", EN.EN_EMITEXPON)
        self._by_pressure, self._dry, self._full, self._demand_power = project("getdemandmodel")
        both = model.junction[model.start] & model.junction[model.end]
        self._crack, self._widening = (
            np.bincount(
                np.r_[model.start, model.end], np.tile(part * model.length / (1 + both), 2), len(model.nodes)
            )
            for part in (project.links(EN.EN_LEAK_AREA), project.links(EN.EN_LEAK_EXPAN))
        )

    def resisting(self, status: Ints) -> Bools:
        """The links whose losses grow with their flows."""
        resisting: Bools = self._passive & (status != CLOSED) & ~(self._regulators & (status == ACTIVE))
        return resisting

    def derivatives(self, solution: Solution) -> Derivatives:
        model, flow, setting = self._model, solution.flow, solution.commands.setting
        loss = solution.head[model.start] - solution.head[model.end]
        shut, active = (solution.status == CLOSED) | np.isnan(loss), solution.status == ACTIVE
        loss[shut] = 0.0
        # A valve's loss goes as the square of its flow, and with a throttle's setting.
        gradient, gain = 2 * np.abs(loss) / np.maximum(np.abs(flow), 1e-7), -loss * (self._throttles & active)
        throttled = list(solution.inputs.throttles)
        gain[throttled] = -loss[throttled]
        gradient[self._pipes], gain[self._pipes] = self._pipe_slopes(
            flow[self._pipes], solution.inputs.roughness[self._pipes]
        )
        pumps = self._pumps[~shut[self._pumps]]
        running = zip(pumps.tolist(), *(each[pumps].tolist() for each in (flow, loss, setting)), strict=True)
        gradient[pumps] = [self._pump_gradient(*pump) for pump in running]
        gain[pumps] = gradient[pumps] * flow[pumps] - 2 * loss[pumps]
        for valve in self._general:
            gradient[valve] = _segment_slope(self.curves[valve], abs(flow[valve]))
        for valve in self._breakers:
            if active[valve] and setting[valve] > 0 and abs(loss[valve] - setting[valve]) < 1e-3:
                gradient[valve], gain[valve] = 10 / _FREE, -1.0

        conductance = ~(shut | (active & self._regulators)) / np.maximum(gradient, 1 / _FREE)
        drive = np.where(active & self._limiters, flow, conductance * gain)
        return Derivatives(conductance, drive, *self._outflow_slopes(solution))

    def _pipe_slopes(self, flow: Floats, roughness: Floats) -> tuple[Floats, Floats]:
        """The loss's gradient with flow, and the head gained for a rise in log roughness."""
        size = np.maximum(np.abs(flow), _CREEP * self._area)
        if self._model.formula == EN.EN_DW:
            slow, fast, smooth, rough = (
                self._darcy(size * more_flow, roughness * more_roughness)
                for more_flow, more_roughness in (
                    (1 - _STEP, 1),
                    (1 + _STEP, 1),
                    (1, 1 - _STEP),
                    (1, 1 + _STEP),
                )
            )
            with_flow, with_roughness = (fast - slow) / (2 * _STEP), (rough - smooth) / (2 * _STEP)
        elif self._model.formula == EN.EN_HW:
            with_flow = _HAZEN * self._resistance * (size / roughness) ** _HAZEN
            with_roughness = -with_flow
        else:
            with_flow = with_roughness = 2 * self._resistance * (size * roughness) ** 2
        return with_flow / size + 2 * self._minor * size, -with_roughness * flow / size

    def _darcy(self, flow: Floats, roughness: Floats) -> Floats:
        """Laminar loss, Swamee and Jain's when turbulent, and a cubic that joins the two smoothly."""
        reynolds = flow * self._diameter / (self._area * self._viscosity)
        relative = roughness * self._model.length_unit / 1000 / self._diameter

        def turbulent(number: Floats | float) -> Floats:
            factor: Floats = 0.25 / np.log10(relative / 3.7 + 5.74 / number**0.9) ** 2
            return factor

        along, end = reynolds / 2000 - 1, turbulent(4000.0)
        end_slope = (turbulent(4001.0) - turbulent(3999.0)) * 1000
        between = (1 - along) ** 2 * (0.032 + 0.032 * along) + along**2 * (
            end * (3 - 2 * along) + end_slope * (along - 1)
        )
        above = np.where(along < 1, between, turbulent(np.maximum(reynolds, 4000.0)))
        loss: Floats = np.where(along < 0, 64 / reynolds, above) * self._resistance * flow**2
        return loss

    def _pump_gradient(self, pump: int, flow: float, loss: float, speed: float) -> float:
        flow = max(flow, 1e-7)
        if pump in self._power_laws:
            at, fall, power = self._power_laws[pump]
            return float(speed**2 * power * fall * (flow / speed / at) ** power / flow)
        if pump in self.curves:
            return -speed * _segment_slope(self.curves[pump], flow / speed)
        return abs(loss) / flow  # constant power

    def _outflow_slopes(self, solution: Solution) -> tuple[Floats, Floats]:
        wet = ~np.isnan(solution.head)
        pressure = np.where(wet, solution.head - self._model.elevation, 0.0)
        size = np.maximum(np.abs(pressure), 1e-3)
        outflow = self._emitter_power * np.abs(solution.emitted) / size
        if np.count_nonzero(solution.leaked):
            widened = self._widening * size
            outflow += (
                (0.5 + widened / np.maximum(self._crack + widened, 1e-30)) * np.abs(solution.leaked) / size
            )
        served = (wet & self._model.junction).astype(float)
        if self._by_pressure:
            wanted, above = solution.inputs.demand, pressure - self._dry
            short = (wanted > 0) & (pressure < self._full)
            served[short] *= (np.maximum(above[short], 0) / (self._full - self._dry)) ** self._demand_power
            outflow[short] += self._demand_power * (served * wanted / np.maximum(above, 1e-3))[short]
        return outflow, served


def _power_law(curve: Floats) -> tuple[float, float, float] | None:
    """A flow, the fall in head at it, and the power of flow that the fall goes by, if EPANET fits one."""
    flows, heads = curve
    if len(flows) == 1:
        flows, heads = flows[0] * np.array([0, 1, 2]), heads[0] * np.array([1.33334, 1, 0])
    elif len(flows) != 3 or flows[0] != 0:
        return None
    fall = heads[0] - heads[1:]
    return float(flows[1]), float(fall[0]), float(np.log(fall[1] / fall[0]) / np.log(flows[2] / flows[1]))


def _segment_slope(curve: Floats, at: float) -> float:
    x, y = curve
    if len(x) < 2:
        return 0.0
    right = min(max(int(np.searchsorted(x, at)), 1), len(x) - 1)
    return float((y[right] - y[right - 1]) / (x[right] - x[right - 1]))
