"""A dense route to the same bounds, as a reference."""

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.estimator import NetworkEstimator
from monitor.network.hydraulics import ACTIVE
from monitor.network.model import Link


def dense_response(estimator: NetworkEstimator) -> Floats:
    """Every head and flow against every unknown, from one dense solve of all the links' and nodes' equations.

    It takes the slopes from the estimator, and none of its elimination, tapes or low-rank terms.
    """
    plant, fit = estimator.plant, estimator.fit
    assert fit is not None
    model, unknowns, solution = plant.model, plant.unknowns, fit.linear.solution
    slopes, scales = plant.physics.slopes(solution), unknowns.scales(fit.case, fit.linear.point)
    nodes, links = np.arange(len(model.nodes)), np.arange(len(model.links))
    flows, size = len(nodes) + links, len(nodes) + len(links)
    left, right = np.zeros((size, size)), np.zeros((size, unknowns.size))

    left[nodes, nodes], left[model.start, flows], left[model.end, flows] = slopes.outflow, 1, -1
    right[nodes, nodes] = -slopes.served * scales.node
    right[nodes, unknowns.common_demand] = (
        -slopes.served * scales.shared_demand * unknowns.priors.common_demand
    )
    right[nodes, unknowns.district] -= slopes.served * scales.shared_demand * unknowns.district_sigma
    given = np.flatnonzero(~model.junction | ~fit.linear.observable)
    left[given], right[given] = 0, 0
    left[given, given], right[given, given] = 1, (scales.node * ~model.junction)[given]

    left[flows, flows] = 1
    left[flows, model.start], left[flows, model.end] = -slopes.conductance, slopes.conductance
    right[flows, flows] = slopes.drive * scales.link
    right[flows, unknowns.common_roughness] = slopes.drive * scales.shared_roughness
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
    response = dense_response(estimator)
    rows = (metering.element + len(estimator.layout.nodes) * metering.of_flow)[fit.used]
    _, singular, seen = np.linalg.svd(
        response[rows] / np.sqrt(fit.noise[fit.used, None]), full_matrices=False
    )
    along = response @ seen.T
    sigma: Floats = np.sqrt(
        ((response - along @ seen) ** 2).sum(axis=1) + (along**2 / (1 + singular**2)).sum(axis=1)
    )
    return sigma
