"""A row's fit, as the judge needs it: against the model as drawn, whatever has been learned or found."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit, try_point
from monitor.network.plant import Plant
from monitor.network.residuals.places import Places
from monitor.network.residuals.source import Prediction

_LASTING = 0.01  # of a lasting error's variance is taken to wander, as no regression follows it exactly


def predict(
    plant: Plant, where: Places, fit: Fit, leaks: Mapping[int, float], blamable: Floats
) -> Prediction:
    linear, nodes = fit.linear, list(leaks)
    drawn = np.where(linear.blind, np.nan, fit.trial.predicted - linear.push(fit.trial.point))
    flows, demand = np.array(list(leaks.values())), fit.case.demand.copy()
    if nodes:
        demand[nodes] -= flows
        drawn -= flows @ linear.signatures(np.eye(len(drawn)))[nodes]
    try:  # a solve of its own, since whatever comes from the fit has any leak in it
        nominal = try_point(plant, replace(fit.case, demand=demand), 0 * fit.trial.point).predicted
    except EpanetError:
        nominal = drawn * np.nan

    def survey() -> tuple[Floats, Floats, Floats]:
        unknowns, model = plant.unknowns, plant.model
        shares = np.full(unknowns.size, _LASTING)
        shares[: len(model.nodes)][model.junction | (plant.reach > 0)] = 1.0
        shares[unknowns.common_demand] = shares[unknowns.common_roughness + 1 :] = 1.0
        shares[nodes] = 0.0
        wander, devices = linear.survey(shares, where.unknowns)
        outflows = linear.signatures(np.eye(len(drawn))) * linear.observable[:, None]
        return wander, wander.diagonal(), np.vstack([outflows[where.nodes], devices])

    stated = np.sqrt(np.maximum(fit.noise - plant.offset_variance, 1e-9 * fit.noise))
    return Prediction(drawn, nominal, stated, blamable, fit.trial.solution.status.tobytes(), survey)
