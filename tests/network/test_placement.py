"""Choosing new meters, and `mainswatch place`."""

import csv
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.network_truth import MONDAY, Truth, meter
from monitor.cli import main
from monitor.domain.meters import Quantity
from monitor.domain.times import HOUR
from monitor.network import Priors, open_estimator
from monitor.network.placement.choice import place
from monitor.network.placement.layouts import HOURS, Layouts
from monitor.network.plant import open_plant
from tests.needs import shared
from tests.network.towns import HILL, vary

PRESSURE = {"quantities": [Quantity.PRESSURE], "pressure_sigma": 0.05}


def test_it_finds_the_best_of_all_layouts_on_a_small_network():
    layouts = Layouts(open_plant(HILL, [], Priors()), HILL, 0.05)
    best = min(layouts.curve(nodes)[-1] for nodes in combinations(range(12), 3))
    assert place(HILL, [], 3, **PRESSURE).best[-1].rms_after == pytest.approx(best)


def test_to_remove_a_meter_is_never_to_have_added_it():
    empty = Layouts(open_plant(HILL, [], Priors()), HILL, 0.05).start()[2]
    direct, roundabout, flow = empty, empty, len(empty.variance) - 4
    for state in (3, 9):
        direct = direct.toggled(state)[0]
    for state in (flow, 3, 6, 9, flow, 6):
        roundabout = roundabout.toggled(state)[0]
    assert roundabout.chosen == direct.chosen
    np.testing.assert_allclose(roundabout.variance, direct.variance, rtol=1e-6, atol=1e-12)


def test_the_promised_bounds_are_those_that_the_estimator_then_gives():
    chosen = place(HILL, [], 3, **PRESSURE).best
    meters, variances = [meter(choice.quantity, choice.element, 0.05) for choice in chosen], []
    for time in (MONDAY + hour * HOUR for hour in HOURS):
        values = open_estimator(HILL, meters).estimate(time, np.full(3, np.nan)).meters.expected.estimate
        variances.append((open_estimator(HILL, meters).estimate(time, values).head.margin[:12] / 1.96) ** 2)
    assert chosen[-1].rms_after == pytest.approx(np.sqrt(np.mean(variances)), rel=1e-3)


@pytest.mark.parametrize("name", ["networks/Net3.inp", "batadal/CTOWN.INP", "ltown/L-TOWN.inp"])
def test_both_rules_beat_99_of_100_random_layouts(name):
    path, random = shared(name), np.random.default_rng(0)
    truth = Truth(path)
    found = place(path, truth.boundary_meters(), 8, **PRESSURE)
    layouts = Layouts(open_plant(path, truth.boundary_meters(), Priors()), path, 0.05)
    others = sorted(layouts.curve(random.choice(truth.junctions, 8, replace=False))[-1] for _ in range(100))
    assert max(found.by_variance[-1].rms_after, found.by_direction[-1].rms_after) < others[1]


def run(tmp_path, *options, network=HILL):
    result = CliRunner().invoke(
        main, ["place", "--network", str(network), "--out", str(tmp_path / "out"), *map(str, options)]
    )
    path = tmp_path / "out/placement.csv"
    return result, list(csv.DictReader(path.read_text().splitlines())) if path.exists() else None


def test_the_command_writes_a_line_for_each_new_meter(tmp_path):
    (tmp_path / "meters.csv").write_text("tag,quantity,element\nP,pressure,H3\nL,level,T\n")
    result, lines = run(tmp_path, "--add", 5, "--meters", tmp_path / "meters.csv")
    assert result.exit_code == 0, result.output
    assert list(lines[0]) == ["rank", "element", "quantity", "rms_before", "rms_after", "from", "to"]
    assert [line["rank"] for line in lines] == list("12345")
    assert len({line["element"] for line in lines} - {"H3"}) == 5
    assert [line["rms_before"] for line in lines[1:]] == [line["rms_after"] for line in lines[:-1]]
    assert all(float(line["rms_after"]) < float(line["rms_before"]) for line in lines)


def test_a_plan_can_give_the_candidates_but_is_not_overwritten_then(tmp_path):
    network, plan = vary(tmp_path, {"H3": "=H3"}), "rank,element,quantity\n1,'=H3,pressure\n"
    (tmp_path / "plan.csv").write_text(plan)
    _, lines = run(tmp_path, "--add", 1, "--candidates", tmp_path / "plan.csv", network=network)
    assert [line["element"] for line in lines] == ["'=H3"]
    (written := tmp_path / "out/placement.csv").write_text(plan)
    result, _ = run(tmp_path, "--add", 1, "--candidates", written, network=network)
    assert (result.exit_code, "would overwrite" in result.output, written.read_text()) == (2, True, plan)


def test_candidates_limit_the_choice_and_ids_stay_text(tmp_path):
    (tmp_path / "places.csv").write_text("Element;Note\n=H3;x\nRA;\n")
    options = ("--candidates", tmp_path / "places.csv")
    _, lines = run(tmp_path, "--add", 2, *options, network=vary(tmp_path, {"H3": "=H3"}))
    assert {(line["element"], line["quantity"]) for line in lines} == {("'=H3", "pressure"), ("RA", "flow")}
    assert {line["quantity"] for line in run(tmp_path, "--add", 3, "--only", "flow")[1]} == {"flow"}


@pytest.mark.parametrize(
    ("option", "table", "said"),
    [
        ("--candidates", "element\nA\n", "ask for at most 1, since 1 places"),
        ("--candidates", "element\nA\nH33\n", "t.csv:3: the model has no junction or link 'H33'"),
        ("--candidates", "element,quantity\nA,level\n", "t.csv:2: unknown quantity 'level'"),
        ("--candidates", "node\nA\nB\n", "no `element` column"),
        (
            "--meters",
            "tag,quantity,element\nP,pressure,Z9\n",
            "t.csv:2: the meter 'P': the model has no node 'Z9'",
        ),
    ],
)
def test_a_mistake_gets_a_message(option, table, said, tmp_path):
    (tmp_path / "t.csv").write_text(table)
    result, lines = run(tmp_path, "--add", 2, option, tmp_path / "t.csv")
    assert (result.exit_code, lines) == (2, None)
    assert said in result.output
