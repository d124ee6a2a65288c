from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import null_space

from monitor.spatial import add_missing, bounded_estimate, most_orthogonal, pseudo_svd
from tests.needs import shared

SEEDS = pytest.mark.parametrize("seed", range(12))
HALF = np.sqrt(0.5)


def unit(columns):
    return columns / np.linalg.norm(columns, axis=0)


def problem(seed, rows=7, states=3):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, states)), 3 * random.normal(size=rows), random.uniform(0.1, 4, rows)


def test_two_nearly_equal_rows_leave_their_difference_uncovered():
    found = most_orthogonal([[1, -2.0], [1, -2.0001]])
    assert_allclose(found.direction, [-HALF, HALF], atol=1e-4)
    assert found.eigenvalue < 1e-8


@SEEDS
def test_no_direction_is_covered_less_whatever_the_lengths(seed):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(4, 9))
    found = most_orthogonal(vectors * 10.0 ** random.integers(-200, 200, 9))
    assert_allclose(found.eigenvalue, np.linalg.svd(unit(vectors))[1][-1] ** 2)
    assert_allclose(((found.direction @ unit(vectors)) ** 2).sum(), found.eigenvalue)
    assert ((unit(random.normal(size=(4, 2000))).T @ unit(vectors)) ** 2).sum(axis=1).min() > found.eigenvalue


def test_a_tie_gives_the_whole_subspace():
    vectors = np.random.default_rng(0).normal(size=(6, 2))
    basis, reference = most_orthogonal(np.column_stack([vectors, np.zeros(6)])).basis, null_space(vectors.T)
    assert_allclose(basis @ basis.T, reference @ reference.T, atol=1e-12)
    assert most_orthogonal(np.eye(3)).basis.shape == (3, 3)


def test_the_dermatology_table():
    """By Ilter and Guvenir."""

    table = np.genfromtxt(shared("dermatology/dermatology.data"), delimiter=",")
    columns = unit(table[np.isfinite(table).all(axis=1), :33])
    assert most_orthogonal(columns).basis.shape == (358, 325)
    svd = pseudo_svd(columns)
    assert svd.omega[-1] ** 2 == pytest.approx(0.035796, abs=5e-7)
    assert (np.argsort(-np.abs(svd.vt[-1]))[:3] + 1).tolist() == [27, 12, 29]


def test_what_is_missing_is_added_first():
    candidates = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 0.2]]).T
    added = add_missing([[1], [0], [0]], candidates, 4)
    assert {addition.candidate for addition in added[:2]} == {2, 3}
    assert sorted(addition.candidate for addition in added) == [0, 1, 2, 3]
    everything = np.column_stack([[1, 0, 0], candidates])
    assert added[-1].eigenvalue == pytest.approx(most_orthogonal(everything).eigenvalue)
    assert [addition.eigenvalue > 0.1 for addition in added] == [False, True, True, True]


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (7, 3), (3, 7)])
@pytest.mark.parametrize("seed", range(4))
def test_pseudo_svd_is_an_svd_whose_vectors_face_each_other(shape, seed):
    matrix = np.random.default_rng(seed).integers(-1, 2, shape).astype(float)  # ties and zeros are common
    svd, shared_size = pseudo_svd(matrix), min(shape)
    assert_allclose(svd.u @ np.diag(svd.omega) @ svd.vt, matrix, atol=1e-12)
    assert_allclose(np.abs(svd.omega), np.linalg.svd(matrix)[1], atol=1e-12)
    assert_allclose([svd.u.T @ svd.u, svd.vt @ svd.vt.T], [np.eye(shared_size)] * 2, atol=1e-12)
    assert (np.diag(svd.u[:shared_size].T @ svd.vt.T[:shared_size]) > -1e-9).all()


@SEEDS
def test_a_symmetric_matrix_gives_its_eigenvalues_even_where_they_tie(seed):
    axes, values = stats.ortho_group.rvs(5, random_state=seed), [3, -3, 2, -1, -1]
    assert_allclose(pseudo_svd(axes * values @ axes.T).omega, values)


def test_a_swap_is_negative_along_the_difference():
    svd = pseudo_svd([[0, 1], [1, 0]])
    assert_allclose(svd.omega, [1, -1])
    assert_allclose(svd.vt, [[HALF, HALF], [-HALF, HALF]])


def test_projections_are_omega_times_alpha_and_their_noise_is_as_stated():
    matrix, _, variances = problem(0)
    svd, state = pseudo_svd(matrix), np.array([1.0, -2.0, 0.5])
    assert_allclose(svd.projections(matrix @ state), svd.omega * svd.alpha(state))
    noise = np.random.default_rng(0).normal(size=(3000, 7)) * variances**0.5
    ratios = np.array([svd.signal_to_noise(each, variances) for each in noise])
    assert_allclose((ratios**2).mean(axis=0), 1, atol=0.08)


@SEEDS
def test_without_bounds_it_is_weighted_least_squares(seed):
    matrix, z, variances = problem(seed)
    covariance = np.linalg.inv(matrix.T / variances @ matrix)
    found, sigma = bounded_estimate(matrix, z, variances, confidence=0.9), np.diag(covariance) ** 0.5
    assert_allclose(found.estimate, covariance @ matrix.T @ (z / variances))
    assert_allclose([found.lower, found.upper], stats.norm.interval(0.9, found.estimate, sigma))
    jointly = bounded_estimate(matrix, z, variances, joint=True)
    assert_allclose(jointly.upper - jointly.estimate, stats.chi2.ppf(0.95, 3) ** 0.5 * sigma)


@SEEDS
def test_with_bounds_it_is_the_best_point_on_any_face_of_the_box(seed):
    matrix, z, variances = problem(seed)
    vt, low, high = pseudo_svd(matrix).vt, np.array([-0.5, 0.2, -2]), np.array([0.5, 1.0, 0.3])
    design, target, points = matrix @ vt.T / variances[:, None] ** 0.5, z / variances**0.5, []
    for face in product(*zip(low, high, [np.nan] * 3, strict=True)):
        alpha, free = np.nan_to_num(face), np.isnan(face)
        alpha[free] = np.linalg.lstsq(design[:, free], target - design @ alpha)[0]
        points += [alpha] if ((low <= alpha) & (alpha <= high)).all() else []
    best = min(points, key=lambda alpha: np.linalg.norm(design @ alpha - target))
    for bounds in ((low, high), np.array([low, high])):
        assert_allclose(bounded_estimate(matrix, z, variances, bounds).estimate, vt.T @ best, atol=1e-9)


def test_with_equal_variances_each_alpha_is_clipped():
    matrix, z, _ = problem(3)
    svd = pseudo_svd(matrix)
    assert_allclose(
        bounded_estimate(matrix, z, 2.0, (-0.4, 0.4)).alpha, np.clip(svd.u.T @ z / svd.omega, -0.4, 0.4)
    )


@pytest.mark.parametrize("bounded", [False, True])
def test_the_bounds_hold_the_truth_as_often_as_they_say(bounded):
    matrix, _, variances = problem(0)
    random, truth = np.random.default_rng(1), np.array([1.0, -2.0, 0.5])
    alpha = pseudo_svd(matrix).alpha(truth)
    held = []
    for noise in random.normal(size=(500, 7)) * variances**0.5:
        found = bounded_estimate(
            matrix, matrix @ truth + noise, variances, (alpha - 1, alpha + 0.1) if bounded else None
        )
        held.append((found.lower <= truth) & (truth <= found.upper))
    assert 0.93 <= np.mean(held) <= (1 if bounded else 0.97)


@SEEDS
@pytest.mark.parametrize("rows", [2, 5])
def test_only_the_states_that_nothing_determines_are_unbounded(seed, rows):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(rows, 2)) @ [[1, 0, 0], [0, 1, 1.7]]
    found = bounded_estimate(matrix, matrix @ [4, 1, 1], 1e-4)
    assert found.lower[0] < 4 < found.upper[0] < np.inf
    assert np.isinf([found.lower[1:], found.upper[1:]]).all()


def test_rounding_leaves_no_state_of_a_large_model_unbounded():
    assert np.isfinite(bounded_estimate(*problem(0, 400, 300)).upper).all()


def test_bounds_on_alpha_determine_what_no_meter_sees():
    found = bounded_estimate([[2, 0], [0, 0]], [2, 0], 1, ([-9, 3], [9, 5]))
    assert_allclose([found.lower[1], found.estimate[1], found.upper[1]], [3, 4, 5])


def test_states_of_very_different_scales_are_all_found():
    matrix = problem(0)[0] * [1e-4, 1, 1e5]
    found = bounded_estimate(matrix, matrix @ [1e4, 1, 1e-5], 1e-6)
    assert_allclose(found.estimate, [1e4, 1, 1e-5], rtol=1e-5)
    assert np.isfinite(found.upper).all()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (([1, 2], [1], [1]), "must be a matrix"),
        (([[np.nan]], [1], [1]), "finite"),
        (([[1]], [1, 2], [1]), "z must hold 1"),
        (([[1]], [1], [0]), "positive"),
        (([[1]], [1], [1], (2, 1)), "may exceed"),
        (([[1]], [1], [1], ([0], [1], [2])), r"\(lower, upper\)"),
        (([[1]], [1], [1], None, 95), "between 0 and 1"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    with pytest.raises(ValueError, match=complaint):
        bounded_estimate(*arguments)


def test_a_product_that_the_caller_keeps_gives_the_same_direction():
    unit = np.random.default_rng(0).standard_normal((4, 9))
    unit /= np.linalg.norm(unit, axis=0)
    assert most_orthogonal(unit @ unit.T, gram=True).direction == pytest.approx(
        most_orthogonal(unit).direction
    )


def test_weighted_additions_are_those_most_correlated_with_the_least_known_direction():
    random = np.random.default_rng(0)
    known, offered = np.diag([0.1, 0.5, 1, 3]), random.standard_normal((4, 30)) * random.uniform(0.1, 5, 30)
    left = list(range(30))
    for addition in add_missing(known, offered, 8, weighted=True):
        covariance = np.linalg.inv(known @ known.T)
        variances, directions = np.linalg.eigh(covariance)
        spread = variances[-1] * (1 + np.diag(offered.T @ covariance @ offered))
        correlation = np.abs(directions[:, -1] @ covariance @ offered) / np.sqrt(spread)
        assert addition.candidate == max(left, key=correlation.__getitem__)
        assert addition.alignment == pytest.approx(correlation[addition.candidate])
        left.remove(addition.candidate)
        known = np.column_stack([known, offered[:, addition.candidate]])
    with pytest.raises(ValueError, match="span"):
        add_missing([[1], [0]], [[0], [1]], 1, weighted=True)
