"""The sign test, on meters whose wiring is known."""

import numpy as np
import pytest

from monitor.spatial import sign_test

ROWS = 96
DAILY, OTHER = np.sin(np.linspace(0, 2 * np.pi, ROWS)), np.cos(np.linspace(0, 6 * np.pi, ROWS))
SITES = {  # what three meters should read, and their noise
    "flows": ([20 + 8 * DAILY, 12 + 3 * OTHER, 5 + DAILY * OTHER], [0.2, 0.1, 0.05]),
    "pressures that move as one": ([50 + DAILY, 48 + DAILY, 30 + 3 * DAILY], [0.05, 0.05, 0.05]),
    "steady": ([np.full(ROWS, level) for level in (50.0, 44.0, 30.0)], [0.1, 0.1, 0.1]),
    "unlike units": ([4e5 + 2e4 * DAILY, 0.02 - 0.008 * DAILY, 3 + OTHER], [500, 2e-4, 0.02]),
}
everywhere = pytest.mark.parametrize("site", SITES)


def signs_of(site, fault, seed=0, rows=ROWS):
    expected, sd = np.transpose(SITES[site][0])[:rows], np.array(SITES[site][1])
    actual = expected + sd * np.random.default_rng(seed).standard_normal(expected.shape)
    return sign_test(fault(actual), expected, sd**-2.0)


@everywhere
@pytest.mark.parametrize("rows", [3, ROWS])
def test_a_reversed_meter_has_a_negative_value_along_it(site, rows):
    for seed in range(20):
        found = signs_of(site, lambda actual: actual * [1, -1, 1], seed, rows)
        assert (found.reversed, found.swapped) == (1, None)
        assert np.sort(found.omega) == pytest.approx([-1, 1, 1], abs=0.5)
        assert abs(found.directions[1, found.omega.argmin()]) > 0.9


@everywhere
def test_swapped_tags_have_a_negative_value_along_their_difference(site):
    for seed in range(20):
        found = signs_of(site, lambda actual: actual[:, [1, 0, 2]], seed)
        assert (found.reversed, found.swapped) == (None, (0, 1))
        assert abs(found.directions[:, found.omega.argmin()] @ [1, -1, 0]) > 1.35


@everywhere
@pytest.mark.parametrize(
    "fault",
    [
        lambda actual: actual,
        lambda actual: actual + actual.mean(axis=0) * [0.3, -0.3, 0],
        lambda actual: actual - actual.mean(axis=0) * [1.5, 0, 0],
        lambda actual: actual * [10, 1, 1],
        lambda actual: actual * [0, 1, 1],
        lambda actual: np.where([True, False, False], actual[0], actual),
        lambda actual: np.where([True, False, False], -9999, actual),
        lambda actual: actual[:, [1, 1, 2]],
    ],
    ids=["sound", "two biases", "a bias past zero", "scale", "dead", "frozen", "a code", "a copied tag"],
)
def test_other_faults_are_neither(site, fault):
    for seed in range(20):
        found = signs_of(site, fault, seed)
        assert (found.reversed, found.swapped) == (None, None)


def test_the_gain_is_a_full_matrix_and_the_offset_is_in_the_meters_units():
    gain, offset = np.array([[1.5, 0.4, 0], [0, 1, 0], [0, -0.2, 1]]), np.array([0, 2, -1])
    found = signs_of("flows", lambda actual: actual @ gain.T + offset)
    assert found.gain == pytest.approx(gain, abs=0.15)
    assert found.offset == pytest.approx(offset, abs=0.6)


def test_a_span_that_is_wired_upside_down_is_reversed_about_its_middle():
    found = signs_of("pressures that move as one", lambda actual: actual * [-1, 1, 1] + [100, 0, 0])
    assert (found.reversed, found.offset[0]) == (0, pytest.approx(100, abs=10))


def test_a_negative_gain_of_another_size_is_not_a_reversal():
    found = sign_test(-3 * DAILY[:, None], DAILY[:, None], 1e4)
    assert (found.omega, found.reversed) == (pytest.approx([-3], abs=0.01), None)


@pytest.mark.parametrize(
    ("actual", "weights", "said"),
    [([[1, np.nan]], 1, "finite"), ([[1, 2, 3]], 1, "shape"), ([[1, 2]], [1, 0], "positive")],
)
def test_bad_input_is_refused(actual, weights, said):
    with pytest.raises(ValueError, match=said):
        sign_test(actual, [[1, 2]], weights)
