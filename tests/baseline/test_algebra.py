"""The compiled loops, against the plain algebra that they stand for."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.baseline.layout import STEP, VIRTUAL, Layout
from monitor.baseline.packing import Packing
from monitor.baseline.relations import Grams, Relations
from monitor.diagnosis.signs.time_series import spreads

METERS, SHAPES = 5, 2


def learned(lags):
    rng, columns = np.random.default_rng(lags), METERS * (lags + 1) + SHAPES + 1
    rows = rng.standard_normal((400, 3)) @ rng.standard_normal((3, columns))
    rows += 0.1 * rng.standard_normal(rows.shape)
    rows[:, -1] = 1.0
    none, zeros, everything = np.zeros(METERS, bool), np.zeros(METERS), np.array([[-np.inf], [np.inf]])
    still = np.arange(METERS) == 3
    rows[:, 3 : METERS * (lags + 1) : METERS] = 0.0
    floor = np.append(np.full(columns - 1, 1e-4), 0.0)
    layout = Layout(METERS, lags, floor, none, none, zeros, zeros, everything + zeros, still)
    grams = Grams.gather(
        Packing(layout), np.empty((1, 0), bool), rows, np.zeros(len(rows), int), np.arange(len(rows))
    )
    holed = rows[:60].copy()
    holed[:, : layout.timing.start][rng.random((60, layout.timing.start)) < 0.15] = np.nan
    return layout, Relations(layout, grams, np.empty(0)), holed.repeat(2, axis=0)


def regress(moments, row, wanted, given):
    weights = np.linalg.solve(moments[np.ix_(given, given)], moments[np.ix_(given, wanted)])
    return row[given] @ weights, moments[np.ix_(wanted, wanted)] - moments[np.ix_(wanted, given)] @ weights


@pytest.mark.parametrize("lags", [0, 1, 2])
def test_each_estimate_is_the_regression_on_the_other_meters_that_are_present(lags):
    layout, relations, rows = learned(lags)
    found, moments = relations.residuals(rows, np.empty((len(rows), 0), bool)), relations.overall
    for place, row in enumerate(rows):
        present = np.isfinite(row)
        present[layout.blocks[:, ~present[:METERS]]] = False
        for meter in range(METERS):
            others = np.setdiff1d(np.flatnonzero(present), layout.blocks[:, meter])
            (expected,), ((variance,),) = regress(moments, row, [meter], others)
            whole = regress(moments, row, [meter], np.setdiff1d(range(len(row)), layout.blocks[:, meter]))[1]
            assert found.expected[place, meter] == pytest.approx(expected, abs=1e-8)
            assert found.doubt[place, VIRTUAL, meter] == pytest.approx(1 - whole[0, 0] / variance, abs=1e-6)
            assert 1 < found.sd[place, meter] ** 2 / variance < 3
            if present[meter]:
                (step,), _ = regress(moments, row, [meter], np.setdiff1d(np.flatnonzero(present), meter))
                assert np.sign(found.z[place, STEP, meter]) == np.sign(row[meter] - step)
                error = found.z[place, VIRTUAL, meter] * found.sd[place, meter]
                assert error == pytest.approx(row[meter] - expected, rel=1e-5)
            else:
                assert np.isnan(found.z[place, [STEP, VIRTUAL], meter]).all()


def test_holes_are_drawn_with_the_scatter_that_the_rest_leave():
    _, relations, rows = learned(2)
    noise = np.random.default_rng(0).standard_normal((len(rows), METERS))
    drawn = relations.draw(rows, np.empty((len(rows), 0), bool), noise)
    for row, own_noise, filled in zip(rows, noise, drawn, strict=True):
        absent, wanted = np.flatnonzero(np.isnan(row[:METERS])), row[:METERS].copy()
        mean, scatter = regress(relations.overall, row, absent, np.flatnonzero(np.isfinite(row)))
        wanted[absent] = mean + np.linalg.cholesky(scatter) @ own_noise[absent]
        np.testing.assert_allclose(filled, wanted, atol=1e-8)


@pytest.mark.parametrize("moving", range(METERS + 1))
def test_packed_sums_give_the_plain_inverse_however_many_meters_move(moving):
    rng, still, wander = np.random.default_rng(moving), np.arange(METERS) >= moving, np.zeros(METERS)
    wander[-1] = 0.3 * (moving % 2)
    layout = replace(learned(2)[0], still=still, wander=wander)
    rows = rng.standard_normal((50, len(layout.floor)))
    rows[:, layout.blocks[:, still]], rows[:, -1] = 0.0, 1.0
    means = rows.T @ rows / len(rows) + np.diag(layout.floor)
    means[np.ix_(layout.blocks[:, -1], layout.blocks[:, -1])] += wander[-1]
    packing = Packing(layout)
    precision, distances = packing.precision(packing.products(rows), packing.products(rows[:7]))
    np.testing.assert_allclose(packing.means(packing.products(rows)), means, atol=1e-12)
    np.testing.assert_allclose(precision @ means, np.eye(len(means)), atol=1e-9)
    assert distances == pytest.approx((rows[:7] @ precision * rows[:7]).sum())


def test_a_spread_ignores_holes_and_wild_values_and_is_zero_without_any():
    values = np.random.default_rng(0).normal(0, [1, 3, 1], size=(4000, 3)).astype(np.float32)
    values[::3, 0], values[::200, 1], values[:, 2] = np.nan, 1e6, np.nan
    np.testing.assert_allclose(spreads(values, 0.5, 0.9), [[1, 3, 0]] * 2, rtol=0.06)
    assert spreads(values[:, 2:], 0.9).tolist() == [[0.0]]
