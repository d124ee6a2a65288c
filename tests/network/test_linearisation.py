"""The Jacobians against EPANET's finite differences, and the bounds against dense algebra."""

import numpy as np
import pytest

from benchmarks.network_dense import dense_response, dense_sigma
from benchmarks.network_truth import MONDAY, Truth, meter
from monitor.domain.meters import Quantity
from monitor.network import open_estimator
from tests.network.towns import FEATURES, HILL, METERS, NOTHING, VARIANTS, model_path, vary


def settled(plant, case, point):
    """Each solve goes on from the last, so a few of them leave less error than a difference would show."""
    return [plant.solve(case, point) for _ in range(4)][-1]


def fitted(path):
    truth = Truth(path).perturb(0)
    meters, moment = truth.usual_meters(0), next(truth.run(1))
    estimator = open_estimator(path, meters)
    assert estimator.estimate(moment.time, truth.read(meters, moment)).withdrawn is None
    return estimator


@pytest.mark.parametrize("name", [*VARIANTS, *FEATURES])
def test_jacobians_agree_with_finite_differences(name, tmp_path):
    path = model_path(name, tmp_path)
    truth = Truth(path)
    meters = [meter(Quantity.DEMAND, truth.nodes[node]) for node in truth.junctions] + truth.usual_meters(0)
    estimator = open_estimator(path, meters)
    estimator.estimate(truth.start, np.full(len(meters), np.nan))
    plant, case, linear = estimator.plant, estimator.fit.case, estimator.fit.linear
    kinds = np.zeros((4, plant.unknowns.size))
    (
        kinds[0, plant.unknowns.nodes],
        kinds[1, plant.unknowns.links],
        kinds[2, plant.unknowns.common_demand :],
    ) = 1, 1, 1
    kinds[3, plant.unknowns.links] = ~plant.model.pipe
    # EPANET gives a pressure breaker a huge conductance, whose round-off (0.2 mm) would swamp a small step.
    step = 0.1 if "PBV" in name.upper() else 0.02
    for direction in kinds * np.random.default_rng(0).standard_normal(kinds.shape):
        up, down = (settled(plant, case, sign * step * direction) for sign in (1, -1))
        heads, flows = np.split(linear.respond(direction), [len(up.head)])
        gauges = plant.metering.predicted(up) - plant.metering.predicted(down)
        of_demand, seen = plant.metering.of_demand & ~np.isnan(gauges), linear.observable
        for exact, differences, floor in (
            (heads[seen], (up.head - down.head)[seen], 1e-4),
            (flows, up.flow - down.flow, 2e-5),
            (linear.push(direction)[of_demand], gauges[of_demand], 1e-6),
        ):
            np.testing.assert_allclose(
                exact, differences / (2 * step), atol=floor + 0.01 * np.abs(exact).max()
            )


@pytest.mark.parametrize(
    "name", [*VARIANTS, *FEATURES, "networks/Net3.inp", "batadal/CTOWN.INP", "ltown/L-TOWN.inp"]
)
def test_bounds_agree_with_a_dense_reference(name, tmp_path):
    estimator = fitted(model_path(name, tmp_path))
    sigma, reference = np.sqrt(estimator.fit.linear.variance(estimator.fit.whitener)), dense_sigma(estimator)
    nodes = len(estimator.layout.nodes)
    np.testing.assert_allclose(sigma[:nodes], reference[:nodes], rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(sigma[nodes:], reference[nodes:], rtol=1e-6, atol=1e-8)


def test_a_leaks_signature_is_what_epanet_gives_for_it():
    gauges, truth = METERS[:-1], Truth(HILL)
    estimator = open_estimator(HILL, gauges)
    estimator.estimate(MONDAY, np.full(len(gauges), np.nan))
    signatures = estimator.fit.linear.signatures(np.diag(estimator.plant.metering.scale))
    before = truth.read(gauges, next(truth.run(1)), noisy=False)
    for node in ("C", "H2", "V1", "V2"):
        leaking = Truth(HILL)
        leaking.leak(node, 1e-6)
        change = leaking.read(gauges, next(leaking.run(1)), noisy=False) - before
        np.testing.assert_allclose(signatures[truth.nodes.index(node)], change / 1e-6, rtol=1e-3, atol=5e-3)


@pytest.mark.parametrize("name", ["batadal/CTOWN.INP", "ltown/L-TOWN.inp"])
def test_the_products_that_form_no_matrix_are_those_of_dense_algebra(name, tmp_path):
    estimator, random = fitted(model_path(name, tmp_path)), np.random.default_rng(0)
    linear, metering, response = estimator.fit.linear, estimator.plant.metering, dense_response(estimator)
    rows = response[metering.element + len(estimator.layout.nodes) * metering.of_flow]
    shares, some = random.random(rows.shape[1]), random.choice(rows.shape[1], 20)
    basis, nodes = random.standard_normal((len(rows), 61)), np.flatnonzero(linear.observable)
    states, precision = random.standard_normal((len(response), 18)), estimator.fit.precision
    variance = linear.spread[:, None] ** 2
    prior = variance * response.T @ states
    posterior = response @ (prior - variance * rows.T @ precision @ rows @ prior)
    errors, offsets = (
        random.standard_normal((rows.shape[1], 32)),
        random.standard_normal((len(rows), 32)) / 1e4,
    )
    unmet = response @ (errors - variance * rows.T @ precision @ (rows @ errors + offsets))
    surveyed = rows * shares @ rows.T, rows.T[some], linear.signatures(np.eye(len(rows)))[nodes]
    for got, expected in (
        (linear.gram(), rows @ (variance * rows.T)),
        (linear.slopes(basis, slice(None)), rows.T @ basis),
        (linear.unmet(errors, offsets, precision), (unmet**2).mean(axis=1)),
        *zip(linear.survey(shares, some, nodes), surveyed, strict=True),
        (linear.lengths(basis), (linear.signatures(basis) ** 2).sum(axis=1)),
        (linear.covariance(states, precision), posterior),
        (linear.covariance(states[:, 0], precision), posterior[:, 0]),
    ):
        np.testing.assert_allclose(got, expected, atol=1e-7 * np.abs(expected).max())


def test_the_weakest_directions_are_those_of_dense_algebra():
    truth, estimator = Truth(HILL).perturb(0), open_estimator(HILL, METERS)
    moment = next(truth.run(1))
    found = estimator.estimate(moment.time, truth.read(METERS, moment)).observability
    response, metering, nodes = dense_response(estimator), estimator.plant.metering, estimator.layout.nodes
    response *= estimator.fit.linear.spread
    rows, heads = response[metering.element + len(nodes) * metering.of_flow], response[: len(nodes)]
    left, singular, _ = np.linalg.svd(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    assert found.measurement[0].value == pytest.approx(singular[-1] ** 2, rel=1e-4)
    assert found.measurement[0].tags[0] == METERS[np.abs(left[:, -1]).argmax()].tag
    gain = heads @ rows.T @ np.linalg.inv(rows @ rows.T + np.diag(estimator.fit.noise))
    variances, vectors = np.linalg.eigh(heads @ heads.T - gain @ rows @ heads.T)
    assert [each.value for each in found.posterior] == pytest.approx(np.sqrt(variances[:-4:-1]), rel=1e-6)
    assert found.posterior[0].elements[0] == nodes[np.abs(vectors[:, -1]).argmax()]


def test_two_tanks_at_one_level_give_a_flow_that_a_pipe_could_carry(tmp_path):
    path = vary(tmp_path, {"[PIPES]": "T2 52 3 0.5 6 16 0\n[PIPES]\nTT T T2 10 150 120"})
    assert open_estimator(path, []).estimate(MONDAY, NOTHING).flow.margin.max() < 0.2
