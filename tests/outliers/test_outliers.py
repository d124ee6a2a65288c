import csv

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.outliers import analyse, related
from monitor.cli import main
from monitor.outliers import find_outliers, read_attributes
from monitor.outliers.relations import Relations
from tests.needs import shared


@pytest.fixture
def run(tmp_path):
    def run(text, *options):
        (tmp_path / "table.csv").write_text(text)
        result = CliRunner().invoke(
            main, ["outliers", f"{tmp_path}/table.csv", "--out", f"{tmp_path}/out", *options]
        )
        if result.exit_code:
            return result, []
        return result, list(csv.DictReader((tmp_path / "out/outliers.csv").read_text().splitlines()))

    return run


def sums(header="name,a,b,=<i>total,site"):
    """The total of row 8 is wrong, though it is an ordinary total."""
    pairs = np.random.default_rng(0).uniform(0, 100, (60, 2)).round(2)
    rows = [f"r{at},{a},{b},{a + b + 3 * (at == 7):.2f},4" for at, (a, b) in enumerate(pairs)]
    rows[2], rows[3] = f"r2,?,{pairs[2, 1]},120,4", "r3,?,,NA,4"
    return "\n".join([header, *rows] if header else rows)


def test_every_row_gets_a_line_and_a_broken_relation_is_found(run, tmp_path):
    result, lines = run(sums())
    assert list(lines[0])[:5] == ["row", "score", "outlier", "cluster", "attributes"]
    assert [line["row"] for line in lines] == [str(row) for row in range(1, 61)]
    assert [line["row"] for line in lines if line["outlier"] == "1"] == ["8"]
    assert set(lines[7]["attributes"].lstrip("'").split(";")) == {"a", "b", "=<i>total"}
    assert 0 < float(lines[2]["score"]) < 1
    assert list(lines[3].values()) == ["4", "", "0", "", "", "5", "r3", "", ""]
    assert "not numbers: name" in result.output
    assert "constant: site" in result.output
    page = (tmp_path / "out/report.html").read_text()
    assert "<i>" not in page
    assert "1 outlier among 60 rows" in page


def test_a_heading_is_not_run_as_a_formula(run):
    _, lines = run("=x\n" + "\n".join(map(str, [*range(30), 900])))
    assert lines[-1]["attributes"] == "'=x"


def test_columns_are_ignored_by_heading_or_position(run):
    assert [line["score"] for line in run(sums(""))[1]] == [line["score"] for line in run(sums())[1]]
    for text, name in ((sums(), "A"), (sums(""), "2"), (sums(""), "column 2")):
        assert {line["outlier"] for line in run(text, "--ignore", name)[1]} == {"0"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (sums(), ["--ignore", "nme"], "did you mean 'name'"),
        ("a,b\n1,2\n3,4\n", [], "need 5 rows"),
        ("a,b\n", [], "need 5 rows"),
        ("a,b\n" + "x,1\n" * 9, [], "numbers that vary"),
        (sums(), [f"--ignore={at}" for at in range(1, 6)], "ignore fewer"),
    ],
    ids=range(5),
)
def test_refusals(run, text, options, message):
    result, _ = run(text, *options)
    assert result.exit_code == 2
    assert message in result.output


@pytest.mark.parametrize("shape", [(500, 10), (40, 300)])
def test_outliers_do_not_hide_each_other_whatever_the_shape_and_holes(shape):
    table = related(*shape, np.random.default_rng(1), 0.05)
    bad = np.arange(0, len(table), 13)
    table[bad, :4] = np.nanmean(table[:, :4], axis=0) + [3, -3, 3, -3] * np.nanstd(table[:, :4], axis=0)
    table[1, 5] = 1e308
    found = analyse(table)
    assert set(np.flatnonzero(found.outlier)) == {1, *bad}
    assert found.attributes(1)[0] == "5"
    assert found.blamed[bad, 0].max() < 4


def test_holes_and_left_out_rows_agree_with_the_dense_answer():
    random = np.random.default_rng(2)
    rows = random.standard_normal((4000, 6)) @ random.standard_normal((6, 6))
    relations, holed = Relations(rows, np.zeros(6)), rows[:1].copy()
    holed[0, [1, 4]], seen = np.nan, [0, 2, 3, 5]
    offset = (rows[0] - rows.mean(axis=0))[seen]
    dense = offset @ np.linalg.solve(np.cov(rows[:, seen].T, bias=True), offset)
    assert relations.distances(relations.fill(holed), np.array([False])) == pytest.approx(dense, rel=1e-3)
    without = Relations(rows[1:200], np.zeros(6)).distances(rows[:1], np.array([False]))
    assert Relations(rows[:200], np.zeros(6)).distances(rows[:1], np.array([True])) == pytest.approx(
        without, rel=2e-3
    )


def test_one_cloud_is_one_cluster_with_no_outliers():
    found = analyse(related(30_000, 6, np.random.default_rng(3)))
    assert (found.outlier.sum(), found.cluster.max()) == (0, 1)


@pytest.mark.parametrize("width", [1, 3, 50])
def test_the_one_row_that_differs_is_the_outlier(width):
    table = np.zeros((20, width))
    table[4] = 7
    assert np.flatnonzero(analyse(table).outlier).tolist() == [4]


def test_the_dermatology_table():
    path = shared("dermatology/dermatology.data")
    whole = read_attributes(path)
    complete = ~np.isnan(whole.values).any(axis=1)
    weakest = analyse(whole.values[complete, :33]).most_orthogonal
    assert weakest.eigenvalue == pytest.approx(0.035796, abs=1e-6)
    assert weakest.attributes[:3] == ("26", "11", "28")  # counted from 0
    found, disease = find_outliers(read_attributes(path, ["35"])), whole.values[:, -1].astype(int)
    assert np.isfinite(found.score).sum() == 366
    assert sum(np.bincount(disease[found.cluster == each]).max() for each in set(found.cluster)) > 0.85 * 366
