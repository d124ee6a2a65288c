"""Isolating valves, against EPANET on the same network with those pipes closed in its file."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.domain.errors import InputError
from monitor.network import open_estimator
from monitor.network.epanet.toolkit import EN, Project

# R - A - B - C - D, with a thin way round from A by E to D, and a spur from C to F.
PIPES = {"RA": 300, "AB": 200, "BC": 200, "CD": 200, "AE": 80, "ED": 80, "CF": 100}
DEMANDS = dict(zip("ABCDEF", (1, 2, 3, 4, 0, 0.5), strict=True))


def write_model(folder, statuses=None, dry="", more=""):
    junctions = "\n".join(f"{node} 10 {0 if node in dry else demand}" for node, demand in DEMANDS.items())
    pipes = "\n".join(
        f"{name} {name[0]} {name[1]} 400 {bore} 110 0 {(statuses or {}).get(name, 'Open')}"
        for name, bore in PIPES.items()
    )
    text = f"[JUNCTIONS]\n{junctions}\n[RESERVOIRS]\nR 60\n[PIPES]\n{pipes}\n{more}\n[OPTIONS]\nUnits LPS\n"
    (folder / "net.inp").write_text(text)
    return folder / "net.inp"


def isolate(folder, table, pipe, **model):
    if table:
        (folder / "valves.csv").write_text(table)
    estimator = open_estimator(write_model(folder, **model), [], valves=table and folder / "valves.csv")
    before = estimator.estimate(0, np.empty(0))
    isolation = estimator.isolate(pipe)
    assert np.array_equal(
        estimator.estimate(0, np.empty(0)).head.estimate.round(6), before.head.estimate.round(6)
    )
    return isolation


def pressure_by_epanet(folder, node, **model):
    project = Project(write_model(folder, **model))
    project("initH", 0)
    project.status("runH")
    return project("getnodevalue", project("getnodeindex", node), EN.EN_PRESSURE)


@pytest.mark.parametrize("statuses", [{}, {"AB": "CV"}])
def test_the_valves_around_a_pipe_the_demand_cut_off_and_the_pressure_left(tmp_path, statuses):
    found = isolate(tmp_path, "pipe\nAB\nCD\nAE\n", "BC", statuses=statuses)
    assert (found.valves, found.cut_off, found.lowest_node) == (("AB", "CD"), ("B", "C", "F"), "D")
    assert found.demand == pytest.approx(0.0055)
    shut = {"AB": "Closed", "CD": "Closed"}
    assert found.lowest_pressure == pytest.approx(
        pressure_by_epanet(tmp_path, "D", statuses=shut, dry="BCF"), abs=0.01
    )
    assert found.pressure_before == pytest.approx(pressure_by_epanet(tmp_path, "D"), abs=0.01)
    assert found.lowest_pressure < found.pressure_before - 5
    assert found.summary.startswith("To isolate pipe BC, shut AB and CD. That cuts off 5.5 L/s of demand.")


@pytest.mark.parametrize(
    ("table", "valves", "cut_off"),
    [
        ("pipe\nAB\nBC\nCD\nCF", "AB CD CF", "BCF"),  # the leak may be on either side of its own pipe's valve
        ("valve,pipe,node\nv1,BC,B\nv2,BC,C\nv3,AB,", "v1 v2", ""),
        ("valve,pipe,node\nv1,BC,B\nfar,CD,D\nnear,CD,C", "v1 near", "CF"),
        ("pipe\nRA", "RA", "ABCDEF"),
        ("pipe\nCF", "", ""),
    ],
)
def test_where_a_valve_stands_decides_what_is_shut(tmp_path, table, valves, cut_off):
    found = isolate(tmp_path, table, "BC")
    assert (found.valves, found.cut_off) == (tuple(valves.split()), tuple(cut_off))
    assert ("no known valve lies between it and R" in found.summary) == (not valves)


def test_a_closed_pipe_needs_no_valve_and_feeds_nobody(tmp_path):
    found = isolate(tmp_path, "pipe\nAB\nCD", "BC", statuses={"ED": "Closed"})
    assert found.cut_off == tuple("BCDF")
    assert isolate(tmp_path, "pipe\nAB", "BC", statuses={"CD": "Closed"}).valves == ("AB",)


def test_the_models_own_valves_serve_and_with_none_there_is_no_answer(tmp_path):
    assert isolate(tmp_path, None, "BC") is None
    more = "[JUNCTIONS]\nG 10 1\nH 10 2\n[PIPES]\nGH G H 100 100 110\n[VALVES]\nV F G 100 TCV 1"
    found = isolate(tmp_path, None, "GH", more=more)
    assert (found.valves, found.demand) == (("V",), pytest.approx(0.003))


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("pipe\nAB\nbc", "valves.csv:3: the model has no pipe 'bc': did you mean 'BC'"),
        ("pipe,node\nAB,C", "valves.csv:2: 'C' is not an end of 'AB': write A or B"),
        ("street\nHigh", "no `pipe` column"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, table, problem):
    with pytest.raises(InputError, match=problem):
        isolate(tmp_path, table, "BC")


@pytest.mark.parametrize(
    ("crs", "said"),
    [
        ("EPSG:27700", "is valid"),
        ("EPSG:4326", "far outside the area"),
        ("grid", "not a known coordinate system"),
    ],
)
def test_check_refuses_a_coordinate_system_that_the_model_is_not_in(tmp_path, crs, said):
    write_model(tmp_path, more="[COORDINATES]\nA 530000 180000")
    (tmp_path / "meters.csv").write_text("tag,source,address\nF1,a,F1\n")
    source = {"name": "a", "mqtt": {"url": "mqtt://127.0.0.1:1", "topics": ["#"]}}
    keys = {
        "site": "n",
        "meters": "meters.csv",
        "sources": [source],
        "network": {"inp": "net.inp", "crs": crs},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(keys))
    assert said in CliRunner().invoke(main, ["check", str(tmp_path / "config.yaml")]).output
