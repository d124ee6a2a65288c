"""A dense route to the same bounds, as a reference."""

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.epanet.hydraulics import ACTIVE
from monitor.network.epanet.model import Link
from monitor.network.estimation.estimator import NetworkEstimator


def dense_response(estimator: NetworkEstimator) -> Floats:
    """Every head and flow against every unknown, from one dense solve of all the links' and nodes' equations.

    It takes the derivatives from the estimator, and none of its elimination, operators or low-rank terms.
    """
    plant, fit = estimator.plant, estimator.fit
    assert fit is not None
    model, unknowns, solution = plant.model, plant.unknowns, fit.linear.solution
    derivatives, scales = plant.physics.derivatives(solution), unknowns.scales(fit.case, fit.linear.point)
    nodes, links = np.arange(len(model.nodes)), np.arange(len(model.links))
    flows, size = len(nodes) + links, len(nodes) + len(links)
    left, right = np.zeros((size, size)), np.zeros((size, unknowns.size))

    left[nodes, nodes], left[model.start, flows], left[model.end, flows] = derivatives.outflow, 1, -1
    right[nodes, nodes] = -derivatives.served * scales.node
    right[nodes, unknowns.common_demand] = (
        -derivatives.served * scales.shared_demand * unknowns.priors.common_demand
    )
    right[nodes, unknowns.district] -= derivatives.served * scales.shared_demand * unknowns.district_sigma
    given = np.flatnonzero(~model.junction | ~fit.linear.observable)
    left[given], right[given] = 0, 0
    left[given, given], right[given, given] = 1, (scales.node * ~model.junction)[given]

    left[flows, flows] = 1
    left[flows, model.start], left[flows, model.end] = -derivatives.conductance, derivatives.conductance
    right[flows, flows] = derivatives.drive * scales.link
    right[flows, unknowns.common_roughness] = derivatives.drive * scales.shared_roughness
    active = model.are(Link.PRV, Link.PSV) & (solution.status == ACTIVE) & fit.linear.observable[model.start]
    for valve in np.flatnonzero(active):
        left[flows[valve]] = 0
        left[flows[valve], (model.end if model.link_kind[valve] == Link.PRV else model.start)[valve]] = 1
        right[flows[valve], flows[valve]] = scales.link[valve]
    response = np.linalg.solve(left, right)
    response += np.linalg.solve(left, right - left @ response)
    return response


def dense_sigma(estimator: NetworkEstimator) -> Floats:
    """The standard deviation of every head and flow, for pressure, level and flow gauges."""
    metering, fit = estimator.plant.metering, estimator.fit
    assert fit is not None
    response = dense_response(estimator) * fit.linear.spread
    rows = (metering.element + len(estimator.layout.nodes) * metering.of_flow)[fit.used]
    _, singular, seen = np.linalg.svd(
        response[rows] / np.sqrt(fit.noise[fit.used, None]), full_matrices=False
    )
    along = response @ seen.T
    sigma: Floats = np.sqrt(
        ((response - along @ seen) ** 2).sum(axis=1) + (along**2 / (1 + singular**2)).sum(axis=1)
    )
    return sigma
