"""Z = MX, on the DC power-flow example."""

import csv
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.config.meters import read_meters
from monitor.domain.errors import InputError
from monitor.domain.findings import Kind, Resolution
from monitor.domain.settings import AlphaBound
from monitor.domain.times import HOUR
from monitor.network import open_linear_estimator
from monitor.spatial import bounded_estimate, most_orthogonal, pseudo_svd

ROOT = Path(__file__).resolve().parents[2]
MATRIX, METERS = ROOT / "config/power/matrix.csv", read_meters(ROOT / "config/power/meters.csv")
M = np.loadtxt(MATRIX, delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
SIGMA, ANGLES = np.array([each.sigma for each in METERS]), np.array([-0.05, -0.11, -0.06, -0.16])


def readings(seed=0):
    return M @ ANGLES + SIGMA * np.random.default_rng(seed).standard_normal(len(M))


def test_the_example_obeys_kirchhoff():
    flow = dict(zip((each.element for each in METERS), M, strict=True))
    assert (flow["into north"] == flow["north-east"] + flow["north-west"]).all()
    assert (flow["into east"] == flow["east-south"] + flow["east-west"] - flow["north-east"]).all()
    assert (flow["into west"] == flow["west-south"] - flow["east-west"] - flow["north-west"]).all()


def test_states_and_bounds_are_the_papers():
    estimator = open_linear_estimator(MATRIX, METERS)
    result, paper = estimator.estimate(0, readings()), bounded_estimate(M, readings(), SIGMA**2)
    assert estimator.layout.states == ("east", "south", "west", "mill")
    np.testing.assert_allclose(
        [result.states.lower, result.states.upper], [paper.lower, paper.upper], rtol=1e-9
    )
    assert (result.chi2, result.dof) == (
        pytest.approx((((readings() - M @ paper.estimate) / SIGMA) ** 2).sum()),
        5,
    )
    assert result.observability.measurement[0].value == pytest.approx(most_orthogonal(M.T).eigenvalue)
    assert result.observability.posterior[0].elements[0] == "mill"
    assert [each.tag for each, critical in zip(METERS, result.meters.critical, strict=True) if critical] == [
        "P_SM"
    ]
    others = bounded_estimate(M[1:], readings()[1:], SIGMA[1:] ** 2).estimate
    assert result.meters.expected.estimate[0] == pytest.approx(M[0] @ others)
    assert np.isnan(result.meters.expected.estimate[5])


def test_clean_rows_are_quiet_and_their_bounds_hold():
    estimator = open_linear_estimator(MATRIX, METERS)
    results = [estimator.estimate(row * HOUR, readings(row)) for row in range(500)]
    assert not any(result.reports for result in results)
    assert np.mean(
        [abs(got.states.estimate - ANGLES) <= got.states.margin for got in results]
    ) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("error", [30.0, 1e30])
def test_a_gross_error_is_named_and_the_finding_survives_a_restart(error):
    estimator, wrong = open_linear_estimator(MATRIX, METERS), np.eye(len(M))[0] * error
    results = [estimator.estimate(row * HOUR, readings(row) + wrong) for row in range(3)]
    result, report = results[-1], next(report for each in results for report in each.reports)
    assert (report.finding.meters, report.finding.unit) == (("P_NE",), "MW")
    assert report.finding.size == pytest.approx(error, rel=0.1)
    assert (abs(result.states.estimate - ANGLES) < 0.003).all()
    restarted = open_linear_estimator(MATRIX, METERS[::-1])
    restarted.restore(estimator.export())
    later = [restarted.estimate(row * HOUR, readings(row)[::-1]).reports for row in range(3, 16)]
    *_, last = told = [each for found in later for each in found]
    assert {each.cause for each in told} == {report.cause}
    assert (last.outcome, last.finding.end) == (Resolution.ENDED, 3 * HOUR)


def test_two_meters_that_only_check_each_other_are_both_named_and_the_bounds_hold_either():
    estimator = open_linear_estimator(MATRIX, [*METERS, replace(METERS[5], tag="twin")])
    rows = [np.r_[readings(row), readings(row)[5] + 20] for row in range(8)]
    results = [estimator.estimate(row * HOUR, values) for row, values in enumerate(rows)]
    findings = [report.finding for result in results for report in result.reports]
    assert {each.kind for each in findings} == {Kind.INCONSISTENT}
    assert all("P_SM" in each.summary and "twin" in each.summary for each in findings)
    assert min(result.states.margin[3] for result in results) >= 20 / 600


def test_a_state_without_its_meter_is_unknown_and_named():
    estimator, values = open_linear_estimator(MATRIX, METERS), readings()
    values[5] = np.nan
    results = [estimator.estimate(row * HOUR, values) for row in range(3)]
    assert (
        np.isnan(results[0].states.estimate).tolist()
        == np.isnan(results[0].states.margin).tolist()
        == [0, 0, 0, 1]
    )
    assert results[0].island.tolist() == [0, 0, 0, -1]
    assert (results[2].reports[0].finding.kind, results[2].reports[0].finding.elements) == (
        Kind.UNOBSERVABLE,
        ("mill",),
    )
    assert np.isnan(estimator.estimate(4 * HOUR, values * np.nan).states.estimate).all()


def test_a_tripped_line_is_a_mismatch():
    estimator = open_linear_estimator(
        MATRIX, [replace(each, tag=each.tag + copy) for copy in "abc" for each in METERS]
    )
    tripped = M - np.outer([0, 0, 0, 1, 0, 0, 0, 0, 1], M[3])  # the line from west to south is out
    results = [estimator.estimate(row * HOUR, np.tile(tripped @ ANGLES, 3)) for row in range(3)]
    assert [report.finding.kind for each in results for report in each.reports] == [Kind.MODEL_MISMATCH]


def test_a_matrix_as_a_spreadsheet_saves_it_and_meters_in_their_own_units(tmp_path):
    (path := tmp_path / "m.csv").write_text(
        "\ufeffMy model;;\n;a;b\nfirst;1,5;\nsecond;;2,5\n", encoding="utf-8"
    )
    meters = [
        replace(METERS[0], element="first", to_si=1e-3),
        replace(METERS[1], element=""),
        replace(METERS[2], element="second"),
    ]
    result = open_linear_estimator(path, meters).estimate(0, np.array([0.003, 99, 10]))
    assert (result.states.estimate, result.island.tolist()) == (pytest.approx([2, 4]), [0, 1])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("-1250,0\neast", "x,0\neast", r"m\.csv:3: 'x' under 'west' is not a number"),
        ("north-west,", "north-east,", r"m\.csv:3: 'north-east' is already on line 2"),
        ("south,west", "south,south", "two columns for the state 'south'"),
        ("east-west,", "east_west,", "6: the meter 'P_EW': .*did you mean 'east_west'"),
        ("measured,east,south,west,mill\n", "", "start with a header row"),
        (MATRIX.read_text().partition("\n")[2], "", "no row has numbers in it"),
    ],
)
def test_a_bad_matrix_is_refused_with_the_line(old, new, said, tmp_path):
    (tmp_path / "m.csv").write_text(MATRIX.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=said):
        open_linear_estimator(tmp_path / "m.csv", METERS)


def test_a_meter_with_no_sigma_is_refused():
    with pytest.raises(InputError, match="without a sigma"):
        open_linear_estimator(MATRIX, [replace(METERS[0], sigma=None)])


def test_reading_a_matrix_does_not_import_numba():
    code = "import sys, monitor.network.linear.matrix; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0


def bounded(meters=METERS):
    """The weakest direction may lie only a little way from the truth."""
    alpha = pseudo_svd(M).alpha(ANGLES)[3]
    limits = np.array([[-np.inf] * 3 + [alpha - 0.01], [np.inf] * 3 + [alpha + 0.01]])
    return open_linear_estimator(MATRIX, meters, alpha_bounds=[AlphaBound(4, *limits[:, 3])]), limits


def test_a_bound_on_alpha_that_is_not_reached_changes_nothing():
    found, free = bounded()[0].estimate(0, readings()), open_linear_estimator(MATRIX, METERS)
    assert found.states.upper == pytest.approx(free.estimate(0, readings()).states.upper)


def test_a_bound_on_alpha_holds_the_estimate_against_a_meter_that_no_other_checks():
    (estimator, limits), wrong = bounded(), readings() + np.eye(len(M))[5] * 100
    found = estimator.estimate(0, wrong)
    assert found.states.estimate == pytest.approx(bounded_estimate(M, wrong, SIGMA**2, limits).estimate)
    assert pseudo_svd(M).alpha(found.states.estimate)[3] in map(pytest.approx, limits[:, 3])
    assert (found.dof, found.chi2 > 100) == (6, True)


@pytest.mark.parametrize("error", [100, 1e6])
def test_a_bound_keeps_its_direction_when_meters_are_missing_or_not_listed(error):
    wrong = readings() + np.eye(len(M))[5] * error
    (listed, limits), unlisted = bounded(), bounded(METERS[2:])[0]
    states = listed.estimate(0, np.r_[np.nan, np.nan, wrong[2:]]).states.estimate
    assert states == pytest.approx(unlisted.estimate(0, wrong[2:]).states.estimate)
    slack = 1e-12 * np.abs(states).max()
    assert limits[0, 3] - slack <= pseudo_svd(M).alpha(states)[3] <= limits[1, 3] + slack


def configured(bounds, tmp_path):
    shutil.copytree(MATRIX.parent, tmp_path, dirs_exist_ok=True)
    config = tmp_path / "mainswatch.yaml"
    config.write_text(config.read_text().replace("matrix.csv}", f"matrix.csv, alpha_bounds: {bounds}}}"))
    options = ["--config", config, "--states", "--out", tmp_path / "out"]
    return CliRunner().invoke(main, ["replay", *map(str, [tmp_path / "readings.csv", *options])])


def test_the_config_bounds_alpha(tmp_path):
    assert configured("[{direction: 4, lower: -0.1}]", tmp_path).exit_code == 0
    lines = csv.DictReader((tmp_path / "out/states.csv").read_text().splitlines())
    states = np.array([float(line["estimate"]) for line in lines]).reshape(-1, 4)
    assert (states @ pseudo_svd(M).vt[3]).min() == pytest.approx(-0.1, abs=1e-4)


@pytest.mark.parametrize(
    ("bounds", "said"),
    [
        ("[{direction: 5, upper: 1}]", "has 4 directions"),
        ("[{direction: 0, upper: 1}]", "mainswatch.yaml:8"),
        ("[{direction: 1, upper: .nan}]", "mainswatch.yaml:8"),
        ("[{direction: 1, lower: 2, upper: 1}]", "`lower` the smaller"),
        ("[{direction: 1}]", "give `lower`, `upper` or both"),
        ("[{direction: 1, lower: 0}, {direction: 1, upper: 1}]", "a direction twice"),
    ],
)
def test_bad_bounds_on_alpha_are_refused(bounds, said, tmp_path):
    result = configured(bounds, tmp_path)
    assert (result.exit_code, said in " ".join(result.output.split())) == (78, True), result.output
