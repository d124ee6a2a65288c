"""How each link and each outflow responds to small changes, around one of EPANET's solutions."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.hydraulics import ACTIVE, CLOSED, Solution
from monitor.network.model import FOOT, Link, Model
from monitor.network.toolkit import EN, Project

_GRAVITY = 32.2 * FOOT  # EPANET's own constants
_VISCOSITY = 1.1e-5 * FOOT**2
_HAZEN = 1.852
_CREEP = 5e-4  # m/s; slower pipes are taken at this speed, since at rest they would have no resistance at all
_FREE = 1e4  # m²/s, the conductance of a link with no loss: 1 m³/s through it costs 0.1 mm
_STEP = 1e-5


@dataclass(frozen=True, slots=True)
class Slopes:
    conductance: Floats  # flow for each metre of head across a link
    drive: Floats  # flow, at fixed heads, for each unit of log roughness, speed or setting (a PBV's in m)
    outflow: Floats  # for each metre of pressure at a node
    served: Floats  # the share of a node's demand that its pressure delivers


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
        self._curves = {
            link: np.array(project("getcurve", int(curves[link]))) * units
            for link in np.flatnonzero(curves).tolist()
        }
        self._emitter_power = project("getoption", EN.EN_EMITEXPON)
        self._by_pressure, self._dry, self._full, self._demand_power = project("getdemandmodel")
        both = model.junction[model.start] & model.junction[model.end]
        self._crack, self._widening = (
            np.bincount(
                np.r_[model.start, model.end], np.tile(part * model.length / (1 + both), 2), len(model.nodes)
            )
            for part in (project.links(EN.EN_LEAK_AREA), project.links(EN.EN_LEAK_EXPAN))
        )

    def slopes(self, solution: Solution) -> Slopes:
        model, flow = self._model, solution.flow
        loss = solution.head[model.start] - solution.head[model.end]
        shut = (solution.status == CLOSED) | np.isnan(loss)
        # A valve's loss goes as the square of its flow, and with a throttle's setting.
        gradient = 2 * np.abs(loss) / np.maximum(np.abs(flow), 1e-7)
        gain = np.where(model.are(Link.TCV) & (solution.status == ACTIVE), -loss, 0.0)
        gradient[self._pipes], gain[self._pipes] = self._pipe_slopes(
            flow[self._pipes], solution.inputs.roughness[self._pipes]
        )
        setting = solution.commands.setting
        for pump in np.flatnonzero(model.are(Link.PUMP) & ~shut).tolist():
            gradient[pump] = self._pump_gradient(pump, max(flow[pump], 1e-7), -loss[pump], setting[pump])
            gain[pump] = gradient[pump] * flow[pump] - 2 * loss[pump]
        for valve in np.flatnonzero(model.are(Link.GPV)).tolist():
            gradient[valve] = _segment_slope(self._curves[valve], abs(flow[valve]))
        active = solution.status == ACTIVE
        breaking = model.are(Link.PBV) & active & (setting > 0) & (np.abs(loss - setting) < 1e-3)
        gradient[breaking], gain[breaking] = 10 / _FREE, -1.0

        regulating = active & model.are(Link.PRV, Link.PSV, Link.FCV)
        conductance = np.where(shut | regulating, 0.0, 1 / np.maximum(gradient, 1 / _FREE))
        drive = np.where(regulating & model.are(Link.FCV), flow, conductance * np.nan_to_num(gain))
        return Slopes(conductance, drive, *self._outflow_slopes(solution))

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

    def _pump_gradient(self, pump: int, flow: float, lift: float, speed: float) -> float:
        if pump not in self._curves:
            return abs(lift) / flow  # constant power
        flows, heads = curve = self._curves[pump]
        if len(flows) == 1:
            flows, heads = flows[0] * np.array([0, 1, 2]), heads[0] * np.array([1.33334, 1, 0])
        elif len(flows) != 3 or flows[0] != 0:
            return -speed * _segment_slope(curve, flow / speed)
        fall = heads[0] - heads[1:]
        power = np.log(fall[1] / fall[0]) / np.log(flows[2] / flows[1])
        return float(speed**2 * power * fall[0] * (flow / speed / flows[1]) ** power / flow)

    def _outflow_slopes(self, solution: Solution) -> tuple[Floats, Floats]:
        pressure = np.nan_to_num(solution.head - self._model.elevation)
        size = np.maximum(np.abs(pressure), 1e-3)
        outflow = self._emitter_power * np.abs(solution.emitted) / size
        if solution.leaked.any():
            widened = self._widening * size
            outflow += (
                (0.5 + widened / np.maximum(self._crack + widened, 1e-30)) * np.abs(solution.leaked) / size
            )
        served = np.where(np.isnan(solution.head), 0.0, 1.0)
        if self._by_pressure:
            wanted, above = solution.inputs.demand, pressure - self._dry
            short = (wanted > 0) & (pressure < self._full)
            served[short] *= (np.maximum(above[short], 0) / (self._full - self._dry)) ** self._demand_power
            outflow[short] += self._demand_power * (served * wanted / np.maximum(above, 1e-3))[short]
        return outflow, served


def _segment_slope(curve: Floats, at: float) -> float:
    x, y = curve
    if len(x) < 2:
        return 0.0
    right = min(max(int(np.searchsorted(x, at)), 1), len(x) - 1)
    return float((y[right] - y[right - 1]) / (x[right] - x[right - 1]))
