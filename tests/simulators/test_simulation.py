import os

import numpy as np
import pytest
from epanet_plus import EpanetAPI
from epanet_plus import EpanetConstants as EN
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from monitor.domain.errors import InputError
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND, WEEK
from monitor.network import open_estimator
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.meters import make_meter
from simulators.simulation import START, Simulation
from simulators.town import generate_town
from simulators.variation import EXACT, DemandFactors, Variation
from tests.needs import shared

SPUR = """
[JUNCTIONS]
J 0 {demand} day
[RESERVOIRS]
R {head}
[PIPES]
P R J 1000 {bore} 100
[PATTERNS]
day 1 3
[TIMES]
Pattern Timestep 12:00
Start Clocktime {clock}
[OPTIONS]
Units {units}
Accuracy 0.00001
"""
METRIC = {"demand": 2, "head": 50, "bore": 100, "units": "LPS", "clock": "0:00"}
US = METRIC | {"demand": 30, "head": 160, "bore": 3, "units": "GPM"}
METERS = [
    make_meter("in", "flow", "L/s", "P"),
    make_meter("used", "demand", "L/s", "J"),
    make_meter("p", "pressure", "m", "J"),
]


def spur(folder, model=METRIC, meters=METERS, **options):
    (folder / "spur.inp").write_text(SPUR.format(**model))
    return Simulation(folder / "spur.inp", meters, **{"step": HOUR, "variation": EXACT} | options)


def epanet_heads(inp, hours):
    api = EpanetAPI(use_project=True, ignore_error_codes=[1, 2, 3, 4, 5, 6])
    api.createproject()
    api.open(str(inp), os.devnull, "")
    api.settimeparam(EN.EN_DURATION, hours * 3600)
    api.openH()
    api.initH(0)
    heads = {}
    while len(heads) < hours:
        if (time := api.runH()) % 3600 == 0:
            heads[time] = api.getnodevalues(EN.EN_HEAD)
        api.nextH()
    api.deleteproject()
    return np.array(list(heads.values()))


@pytest.mark.parametrize(
    ("name", "metres", "step"),
    [
        ("networks/Net3.inp", 0.3048, HOUR),
        ("ltown/L-TOWN.inp", 1, 5 * MINUTE),
        ("batadal/CTOWN.INP", 1, 15 * MINUTE),
    ],
)
def test_with_no_variation_it_is_epanets_own_run(name, metres, step):
    block = Simulation(shared(name), [], step=step, variation=EXACT).run(DAY, states=True)
    np.testing.assert_allclose(
        block.heads[:: HOUR // step], epanet_heads(shared(name), 24) * metres, atol=0.01
    )


def test_it_differs_from_epanets_own_run_only_where_closed_links_leave_a_head_undetermined():
    inp = shared("networks/ky11.inp")
    layout = open_estimator(inp, []).layout
    statuses = [make_meter(link, "status", "", link) for link in layout.links]
    block = Simulation(inp, statuses, step=HOUR, variation=EXACT).run(12 * HOUR, states=True)
    differs = np.abs(block.heads - epanet_heads(inp, 12) * 0.3048) > 0.01
    sources, size = np.not_equal(layout.node_kinds, "junction"), len(layout.nodes)
    for apart, status in zip(differs, block.true, strict=True):
        parts = connected_components(coo_array((status, tuple(layout.link_ends.T)), (size, size)) > 0, False)[
            1
        ]
        assert not np.isin(parts[apart], parts[sources]).any()


def test_a_denser_fluid_presses_harder(tmp_path):
    dense = spur(tmp_path, METRIC | {"units": "LPS\nSpecific Gravity 1.2"}).run(HOUR).true[0, 2]
    assert dense == pytest.approx(1.2 * spur(tmp_path).run(HOUR).true[0, 2])


def test_meters_read_in_their_own_units(tmp_path):
    units = [("flow", "m3/h", "P"), ("flow", "gpm", "P"), ("head", "ft", "R"), ("status", "", "P")]
    units += [("pressure", unit, "J") for unit in ("m", "bar", "kPa", "psi")]
    meters = [make_meter(str(number), *meter) for number, meter in enumerate(units)]
    pressure = 50 - 10.667 * 1000 * 0.002**1.852 / 100**1.852 / 0.1**4.871  # Hazen-Williams
    expected = [7.2, 31.7006, 164.042, 1, *(pressure * np.array([1, 0.0980665, 9.80665, 1.42233]))]
    np.testing.assert_allclose(spur(tmp_path, meters=meters).run(HOUR).readings[0], expected, rtol=1e-4)


def test_patterns_count_from_monday_at_the_models_clock_time_and_go_on_for_weeks(tmp_path):
    block = spur(tmp_path, METRIC | {"clock": "6:00"}, start=START + 3 * DAY, step=6 * HOUR).run(5 * WEEK)
    np.testing.assert_allclose(block.true[:, 1], [6, 2, 2, 6] * 35)


@pytest.mark.parametrize("model", [METRIC, US])
def test_a_leak_follows_the_pressure_until_it_is_repaired(tmp_path, model):
    block = spur(tmp_path, model, leaks=[Leak("J", 1.5, START + 2 * HOUR, START + 20 * HOUR)]).run(DAY)
    inflow, used, pressure = block.true.T
    expected = np.zeros(24)
    expected[2:20] = 1.5 * np.sqrt(pressure[2:20] / pressure[0])
    np.testing.assert_allclose(inflow - used, expected, atol=2e-3)
    np.testing.assert_allclose(block.leaks[:, 0], expected, atol=1e-6)
    assert expected[15] < 0.9 * expected[5]


def test_leaks_grow_and_add_up_at_one_junction(tmp_path):
    simulation = spur(tmp_path, METRIC | {"bore": 1000}, leaks=[Leak("J", 4, START, growth=4 * HOUR)])
    np.testing.assert_allclose(simulation.run(3 * HOUR).leaks[:, 0], [0, 1, 2], atol=0.01)
    simulation.add(Leak("J", 10, simulation.time))
    inflow, used, _ = simulation.run(3 * HOUR).true.T
    np.testing.assert_allclose(inflow - used, [13, 14, 14], atol=0.01)


def test_block_size_changes_nothing_and_incidents_leave_the_noise_alone():
    town = generate_town(3, nodes=80)
    incidents = {
        "faults": [Fault("frozen", "HILL_FLOW", START + HOUR)],
        "leaks": [Leak("QJ3", 2, START + HOUR)],
    }
    whole, clean = town.simulation(**incidents).run(DAY), town.simulation().run(DAY)
    pieces = town.simulation(**incidents).stream(DAY, rows=7)
    np.testing.assert_array_equal(np.vstack([piece.readings for piece in pieces]), whole.readings)
    np.testing.assert_array_equal(whole.readings[:12], clean.readings[:12])
    park = town.simulation().tags.index("PARK_FLOW")
    np.testing.assert_allclose(whole.readings[:, park], clean.readings[:, park], atol=0.11)
    assert not np.array_equal(town.simulation(seed=4).run(DAY).readings, clean.readings)


def test_readings_have_their_sigma_and_a_last_digit(tmp_path):
    meters = [make_meter("p", "pressure", "m", "J", 0.05), make_meter("q", "flow", "L/s", "P", 0.2)]
    block = spur(tmp_path, meters=meters).run(100 * DAY)
    np.testing.assert_allclose((block.readings - block.true).std(axis=0), [0.05, 0.2], rtol=0.06)
    assert [np.diff(np.unique(column)).min() for column in block.readings.T] == pytest.approx([0.01, 0.1])
    assert not spur(tmp_path, METRIC | {"demand": 0}, meters).run(DAY).readings[:, 1].any()


@pytest.mark.parametrize("step", [MINUTE, 20 * MINUTE])
def test_demand_noise_has_its_spread_and_memory_at_any_step(step):
    noise = DemandFactors(500, Variation(0, 0, 0.25, 0, 0, 0), step, np.random.default_rng(0))
    factors, lag = noise.next(np.zeros(400)), 20 * MINUTE // step
    assert (factors.mean(), np.log(factors).std()) == pytest.approx((1, 0.25), abs=0.01)
    memory = np.corrcoef(np.log(factors[lag:]).ravel(), np.log(factors[:-lag]).ravel())[0, 1]
    assert memory == pytest.approx(np.exp(-1), abs=0.03)


def test_the_season_and_the_common_factor_move_all_junctions_together():
    noise = DemandFactors(2, Variation(base_demand=0, node_noise=0), DAY, np.random.default_rng(0))
    factors = noise.next(START + np.arange(366.0) * DAY)
    np.testing.assert_array_equal(factors[:, 0], factors[:, 1])
    assert factors[170:230].mean() / factors[:60].mean() == pytest.approx(1.12 / 0.88, abs=0.08)
    assert 0.03 < np.diff(factors[:, 0]).std() < 0.12


def test_true_roughness_is_not_the_models(tmp_path):
    rough = spur(tmp_path, variation=Variation(0.07, 0, 0, 0, 0, 0)).run(HOUR).true[0]
    exact = spur(tmp_path).run(HOUR).true[0]
    assert rough[0] == pytest.approx(exact[0])
    assert 0.01 < abs(rough[2] - exact[2]) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leaks": [Leak("R", 1, 0)]}, "none called 'R'"),
        ({"faults": [Fault("frozen", "x", 0)]}, "no meter is called 'x'"),
        ({"meters": [make_meter("f", "flow", "L/s", "J")]}, "no link called 'J'"),
        ({"step": SECOND // 2}, "whole seconds"),
        ({"model": METRIC | {"bore": "wide"}}, "EPANET refuses the model"),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        spur(tmp_path, **options)
