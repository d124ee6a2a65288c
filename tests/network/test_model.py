"""With no meters, the estimate is EPANET's own solution."""

import resource
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.network_truth import MONDAY, Truth, meter, models
from monitor.domain.errors import ConfigError, InputError
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import HOUR, to_instant
from monitor.network import Priors, open_estimator
from monitor.network.epanet.model import read_model
from monitor.network.epanet.toolkit import EN, Project
from monitor.network.estimation.situation import model_seconds
from tests.needs import shared
from tests.network.towns import HILL, NOTHING, VARIANTS, vary


def assert_agrees(result, moment, head=0.002, flow=1e-5):
    assert result.withdrawn is None
    known = ~np.isnan(result.head.estimate)
    assert known.mean() >= 0.8
    assert np.abs(moment.demand[~known]).sum() == 0
    np.testing.assert_allclose(result.head.estimate[known], moment.head[known], atol=head)
    np.testing.assert_allclose(result.flow.estimate, moment.flow, atol=flow)
    assert np.isfinite(result.head.margin[known]).all()


def test_every_public_model_agrees_with_epanet_or_is_refused_by_it():
    shared("networks")
    refused = {}
    for name, path in models().items():
        try:
            estimator = open_estimator(path, [])
        except InputError as error:
            refused[name] = error
            continue
        moment = next(Truth(path).run(1))
        assert_agrees(estimator.estimate(moment.time, NOTHING), moment)
    assert list(refused) == ["exnet"]
    assert "Error 213: invalid option value 20 in [TIMES] section: Start ClockTime 20 PM" in str(
        refused["exnet"]
    )
    assert refused["exnet"].line == 4439


@pytest.mark.parametrize("name", VARIANTS)
def test_each_feature_agrees_with_epanet_as_an_unmetered_tank_moves(name, tmp_path):
    path = vary(tmp_path, VARIANTS[name])
    estimator = open_estimator(path, [])
    for moment in Truth(path).run(4):
        assert_agrees(estimator.estimate(moment.time, NOTHING), moment)


@pytest.mark.parametrize(
    "units", ["CFS", "GPM", "MGD", "IMGD", "AFD", "LPS", "LPM", "MLD", "CMH", "CMD", "CMS"]
)
def test_one_pipe_gives_the_same_state_in_every_unit(units, tmp_path):
    per_lps = {"CFS": 0.0353147, "GPM": 15.8503, "MGD": 0.0228245, "IMGD": 0.0190053, "AFD": 0.0700456}
    metres, millimetres = (1 / 0.3048, 1 / 25.4) if units in per_lps else (1, 1)
    per_lps |= {"LPS": 1, "LPM": 60, "MLD": 0.0864, "CMH": 3.6, "CMD": 86.4, "CMS": 0.001}
    (path := tmp_path / "pipe.inp").write_text(
        f"[JUNCTIONS]\nJ {10 * metres} {20 * per_lps[units]}\n[RESERVOIRS]\nR {50 * metres}\n"
        f"[PIPES]\nP R J {1000 * metres} {200 * millimetres} 100\n[OPTIONS]\nUnits {units}\n"
    )
    priors = Priors(demand=0.3, common_demand=0.15, roughness=0.09, common_roughness=0.02, reservoir_head=0.1)
    result = open_estimator(path, [], priors=priors).estimate(MONDAY, NOTHING)
    loss = 10.667 * 1000 * (0.02 / 100) ** 1.852 / 0.2**4.871
    assert result.flow.estimate == pytest.approx([0.02], rel=1e-4)
    assert result.pressure.estimate == pytest.approx([40 - loss, 0], abs=0.01)
    assert result.head.margin[0] == pytest.approx(1.96 * 1.852 * loss * np.hypot(0.3354, 0.0922), rel=0.01)


@pytest.mark.parametrize(
    "section",
    [
        "[CONTROLS]\nLINK BE CLOSED AT TIME 2\nLINK BE OPEN AT TIME 5\nLINK PRV 20 AT TIME 3",
        "[TIMES]\nStart ClockTime 9 PM\n[CONTROLS]\nLINK PU 1.2 AT CLOCKTIME 11 PM\n"
        "LINK PU 0.9 AT CLOCKTIME 2 AM",
        "[CONTROLS]\nLINK AD CLOSED IF NODE T ABOVE 3.4\nLINK PRV OPEN IF NODE T ABOVE 3.8",
        "[CONTROLS]\nLINK PRV 25 IF NODE A ABOVE 10",
        "[RULES]\nRULE 1\nIF TANK T LEVEL > 3.4\nAND SYSTEM CLOCKTIME < 6 AM\nTHEN PIPE BE STATUS IS CLOSED\n"
        "ELSE PIPE BE STATUS IS OPEN\nRULE 2\nIF SYSTEM TIME >= 4\nOR LINK RA FLOW > 999\n"
        "THEN VALVE PRV SETTING IS 22\n"
        "PRIORITY 5\nRULE 3\nIF LINK PU STATUS IS OPEN\nTHEN VALVE PRV SETTING IS 35\nPRIORITY 1",
        "[PUMPS]\nP2 D H1 HEAD lift PATTERN turns\n[PATTERNS]\nturns 0 1.1 0 1",
    ],
)
def test_controls_and_rules_act_as_in_epanet(section, tmp_path):
    path = vary(tmp_path, {"[END]": section})
    meters, truth = [meter(Quantity.LEVEL, "T", 1e-4)], Truth(path)
    estimator, unchanged = open_estimator(path, meters), 0
    for moment, plain in zip(truth.run(8), Truth(HILL).run(8), strict=True):
        assert_agrees(estimator.estimate(moment.time, truth.read(meters, moment, noisy=False)), moment)
        unchanged += np.allclose(moment.head, plain.head)
    assert unchanged < 6


def test_a_first_row_late_in_the_week_has_all_the_timed_controls_behind_it(tmp_path):
    path = vary(tmp_path, {"[END]": "[CONTROLS]\nLINK BE CLOSED AT TIME 30\nLINK BC CLOSED AT TIME 100"})
    estimator = open_estimator(path, [])
    be, bc = (estimator.layout.links.index(link) for link in ("BE", "BC"))
    for hours, closed in ((50, [True, False]), (120, [True, True]), (170, [False, False])):
        assert (
            estimator.estimate(MONDAY + hours * HOUR, NOTHING).flow.estimate[[be, bc]] == 0
        ).tolist() == closed


@pytest.mark.parametrize(
    ("local", "start", "hours"),
    [("2024-07-01 08:00", 6, 2), ("2024-07-01 05:00", 6, 167), ("2024-03-31 12:00", 0, 156)],
)
def test_model_time_follows_the_local_clock(local, start, hours):
    zone = ZoneInfo("Europe/London")
    assert (
        model_seconds(to_instant(datetime.fromisoformat(local).replace(tzinfo=zone)), zone, start * 3600)
        == hours * 3600
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_ids_survive_the_encoding_and_nothing_is_written_beside_the_model(encoding, tmp_path, monkeypatch):
    text = HILL.read_text().replace("H3", "Höhe").replace("Units LPS", "Units LPS\nHydraulics Use gone.hyd")
    (path := tmp_path / "städte.inp").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    monkeypatch.chdir(tmp_path)
    estimator = open_estimator(path, [meter(Quantity.PRESSURE, "Höhe")])
    assert estimator.estimate(MONDAY, np.array([np.nan])).withdrawn is None
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("changes", "said", "line"),
    [
        ({"AB A B": "AB A Q"}, r"Error 203: undefined node Q in \[PIPES\] section: AB A Q 500", 27),
        ({"lift 6 30": "lift 1 20\nlift 2 30"}, "Error 227: invalid head curve for pump PU", None),
        ({"A 20 0": "A 20 0\nZ 1 1"}, "Error 23[34]: .*Z", None),
    ],
)
def test_a_refused_model_gets_epanets_reason(changes, said, line, tmp_path):
    with pytest.raises(InputError, match=said) as refusal:
        open_estimator(vary(tmp_path, changes), [])
    assert refusal.value.line == line


@pytest.mark.parametrize("content", [None, b"", b"time,value\n1,2\n", bytes(range(256)) * 20])
def test_what_is_no_model_is_refused(content, tmp_path):
    if content is not None:
        (tmp_path / "x.inp").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.inp: (cannot be read|this is not an EPANET model)"):
        open_estimator(tmp_path / "x.inp", [])


@pytest.mark.parametrize(
    ("quantity", "element", "unit", "said"),
    [
        ("pressure", "h3", "m", "no node 'h3': did you mean 'H3'"),
        ("flow", "A", "L/s", "flow is measured at a link, but 'A' is a node"),
        ("pressure", "AB", "m", "pressure is measured at a node, but 'AB' is a link"),
        (
            "level",
            "A",
            "m",
            "'A' is a junction, which has no level to measure: use pressure or head or demand",
        ),
        ("level", "R", "m", "'R' is a reservoir, which has no level to measure: use head"),
        ("speed", "PRV", "", "'PRV' is a prv, which has no speed"),
        ("speed", "PU", "Hz", "relative to the pump's curve, not Hz"),
        ("setting", "PRV", "L/s", "'L/s' is not a unit of pressure"),
    ],
)
def test_a_meter_that_does_not_fit_is_refused_with_its_line(quantity, element, unit, said, tmp_path):
    meters = [Meter("spare", Quantity.FLOW), Meter("M1", Quantity(quantity), unit, element=element, line=7)]
    with pytest.raises(ConfigError, match=rf"meters\.csv:7: the meter 'M1': .*{said}"):
        open_estimator(HILL, meters, meters_path=tmp_path / "meters.csv")


def test_a_negative_prior_is_refused():
    with pytest.raises(ValueError, match="roughness must be zero or more"):
        Priors(roughness=-0.1)


def test_passing_arrays_to_and_from_epanet_keeps_no_memory():
    project = Project(shared("networks/BWSN_Network_2.inp"))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(500):  # each array fills 29 pages
        project.set_links(EN.EN_ROUGHNESS, project.links(EN.EN_ROUGHNESS))
    pages_touched = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    assert pages_touched < 500 * 29 / 4


def test_more_meters_than_can_be_fitted_are_refused_at_once():
    with pytest.raises(ConfigError, match="2,001 meters are on the model, past the limit of 2,000"):
        open_estimator(HILL, [meter(Quantity.PRESSURE, "V1")] * 2001)


def test_parts_are_numbered_as_scipy_numbers_them():
    model, random = read_model(Project(shared("ltown/L-TOWN.inp"))), np.random.default_rng(0)
    for share in (0.0, 0.5, 0.9, 1.0):
        joining, size = random.random(len(model.links)) < share, len(model.nodes)
        graph = coo_array((np.ones(joining.sum()), (model.start[joining], model.end[joining])), (size, size))
        assert (model.parts(joining) == connected_components(graph, directed=False)[1]).all()
