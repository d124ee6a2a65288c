"""A fit's heads and flows, with their 95% bounds."""

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.state import Bounded
from monitor.network.calibration.known import Known
from monitor.network.epanet.hydraulics import CLOSED
from monitor.network.epanet.model import Model
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.parity import Z95
from monitor.network.jacobian.linearisation import Linearisation

_HEAD_FLOOR, _FLOW_FLOOR = 1e-3, 2e-6  # m and m³/s: a solution is no more exact than this
_FASTEST = 5.0  # m/s
_ABSURD = 1_000.0  # m of pressure, as a constant-power pump makes against a shut outlet


class Bounds:
    """Rows share their variances while they share a linearisation and the same gauges are in use."""

    def __init__(self, model: Model, known: Known) -> None:
        self._model, self._known = model, known
        # A pipe at rest between two tanks has almost no resistance, so its flow's linear variance is absurd.
        self._widest = np.where(model.pipe, _FASTEST * np.pi / 4 * model.diameter**2, np.inf) ** 2
        self._made_for: tuple[Linearisation, bytes] | None = None
        self._left: Floats = np.empty(0)  # by the gauges
        self._unmet: Floats | float = 0.0  # from the model's lasting errors

    def states(self, fit: Fit, misfit: bool, widening: Floats) -> tuple[Bounded, Bounded, Ints]:
        """Heads, flows, and each node's island."""
        model, solution = self._model, fit.trial.solution
        sane = np.abs(solution.head - np.where(model.junction, model.elevation, solution.head)) < _ABSURD
        seen, shut = fit.linear.observable & sane, solution.status == CLOSED
        parts = model.parts(~shut)
        # Without its heads, a part's flows are known only where it has no one to supply.
        unknown = np.bincount(parts, ~seen & (fit.case.demand != 0)) > 0
        flowing = shut | ~unknown[parts[model.start]] | (seen[model.start] & seen[model.end])
        variance = self._variance(fit, misfit) + widening
        heads = variance[: len(seen)] + self._known.head_variance * model.junction
        flows = np.minimum(variance[len(seen) :], self._widest)
        return (
            _bounded(solution.head, heads + _HEAD_FLOOR**2, seen),
            _bounded(solution.flow, flows + _FLOW_FLOOR**2, flowing),
            np.where(seen, (np.bincount(parts, seen) > 0).cumsum()[parts] - 1, -1),
        )

    def _variance(self, fit: Fit, misfit: bool) -> Floats:
        linear, known = fit.linear, self._known
        # What is learned changes the spreads, and so the linearisation too.
        if self._made_for != (made_for := (linear, fit.used.tobytes())):
            self._made_for, self._left, self._unmet = made_for, linear.variance(fit.whitener), 0.0
            if known.errors.size:
                self._unmet = linear.unmet(known.errors, known.offset_errors, fit.precision)
        inflation = max(fit.cost / max(fit.dof, 1), 1.0) if misfit else 1.0
        return inflation * self._left + self._unmet


def _bounded(estimate: Floats, variance: Floats, known: Bools) -> Bounded:
    return Bounded(np.where(known, estimate, np.nan), np.where(known, Z95 * np.sqrt(variance), np.nan))
