"""Estimates and findings, against EPANET runs that differ from the model."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.network_accuracy import contest_meters, score
from benchmarks.network_truth import MONDAY, Truth, meter
from monitor.domain.findings import Kind, Resolution
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.times import HOUR
from monitor.network import Priors, open_estimator
from monitor.network.estimation.options import Doubts, tank_options
from tests.needs import shared
from tests.network.towns import COLUMN, HILL, METERS, NOTHING, follow, held, reports, vary

NETWORKS = ("01-uk-style", "Balerma", "Net3", "Richmond_skeleton", "d-town", "ky4", "modena", "MICROPOLIS_v1")
NODES = Truth(HILL).nodes


def test_bounds_hold_the_truth_and_the_error_is_a_third_of_epanets():
    scores = [score(shared(f"networks/{name}.inp"), 3, 4, 5 * 3600) for name in NETWORKS]
    for name, got in zip(NETWORKS, scores, strict=True):
        assert min(got.head_cover, got.flow_cover) >= 0.9, name
        assert max(got.head_spread, got.flow_spread) <= 2, name
        assert got.withdrawn == got.findings == 0, name
    assert np.median([got.rmse / got.epanet_rmse for got in scores]) <= 1 / 3


def test_the_contests_meters_cut_the_error_on_ltown_to_a_tenth():
    got = score(shared("ltown/L-TOWN.inp"), 3, 6, 4 * 3600, contest_meters)
    assert got.rmse <= got.epanet_rmse / 10
    assert min(got.head_cover, got.flow_cover) >= 0.9


def test_a_fortnight_with_meters_coming_and_going_is_quiet_and_never_overconfident():
    random = np.random.default_rng(0)

    def drop(row, values, truth):
        values[random.random(len(values)) < 0.15] = np.nan

    pairs = follow(14 * 24, drop)
    assert reports(pairs) == []
    assert held(pairs[-72:]) >= 0.93
    first, last = (np.median([got.head.margin for _, got in part]) for part in (pairs[:72], pairs[-72:]))
    assert last > 0.8 * first


def test_a_gross_error_is_set_aside_named_and_cleared():
    at = COLUMN["pressure_C"]
    meters = [
        replace(each, unit="bar", to_si=1e5, sigma=0.005) if each.element == "C" else each for each in METERS
    ]

    def bias(row, values, truth):
        values[at] += 0.5e5 * (4 <= row < 12)

    pairs = follow(18, bias, meters=meters)
    assert held(pairs[4:12]) >= 0.9
    (raised_at, raised), *_, (cleared_at, cleared) = found = reports(pairs)
    assert {(each.cause, each.finding.meters) for _, each in found} == {(raised.cause, ("pressure_C",))}
    assert (raised_at, cleared_at, cleared.outcome) == (4, 14, Resolution.ENDED)
    assert [row for row, (_, got) in enumerate(pairs) if got.meters.set_aside.any()] == list(range(4, 15))
    finding = cleared.finding
    assert (finding.start, finding.end) == (pairs[4][0].time, pairs[12][0].time)
    assert (finding.size, finding.unit) == (pytest.approx(0.5, abs=0.05), "bar")


@pytest.mark.parametrize("tag", ["pressure_B", "flow_RA", "level_T"])
@pytest.mark.parametrize("wild", [-32768.0, 3.4e38])
@pytest.mark.parametrize("step", [300, 3600])
def test_a_wild_reading_does_not_drag_the_estimate_and_is_an_event_only_among_slow_rows(tag, wild, step):
    def spike(row, values, truth):
        values[COLUMN[tag]] = wild if row == 2 else values[COLUMN[tag]]

    pairs = follow(10, spike, step=step)
    assert np.flatnonzero(pairs[2][1].meters.set_aside).tolist() == [COLUMN[tag]]
    assert held(pairs[2:]) >= 0.9
    told = [(each.finding.meters, each.finding.start, each.finding.end) for _, each in reports(pairs)]
    assert told == [((tag,), pairs[2][0].time, end) for end in (None, pairs[3][0].time) if step == 3600]


def test_each_meter_is_estimated_from_the_others_and_marked_by_how_well():
    truth = Truth(HILL).perturb(3)
    moment, meters = next(truth.run(1)), [*METERS, Meter("chlorine"), Meter("spare", Quantity.FLOW)]
    values, at = np.r_[truth.read(METERS, moment), 0.3, 0.01], COLUMN["pressure_B"]
    checks = open_estimator(HILL, meters).estimate(moment.time, values).meters
    values[at] = np.nan
    without = open_estimator(HILL, meters).estimate(moment.time, values).meters
    assert without.expected.estimate[at] == pytest.approx(
        checks.expected.estimate[at], abs=without.expected.margin[at] / 5
    )
    assert without.expected.margin[at] == pytest.approx(checks.expected.margin[at], rel=0.1)
    assert (checks.checkable[at], checks.critical[at], without.checkable[at]) == (True, False, False)
    assert np.isnan(checks.expected.estimate[-3:]).all()
    alone = open_estimator(HILL, [METERS[COLUMN["flow_RA"]]]).estimate(
        moment.time, values[[COLUMN["flow_RA"]]]
    )
    assert alone.meters.critical.tolist() == [True]


def test_a_burst_is_a_leak_that_lasts_and_no_meter_is_blamed():
    pairs = follow(52, lambda row, values, truth: row == 3 and truth.leak("A", 0.03))
    assert reports(pairs)[0][0] in (4, 5)
    assert {(each.finding.kind, each.finding.elements[0]) for _, each in reports(pairs)} == {(Kind.LEAK, "A")}
    assert held(pairs[8:]) >= 0.9


def test_a_burst_from_the_first_row_is_raised_and_lasts():
    truth, estimator = Truth(HILL).perturb(1), open_estimator(HILL, METERS)
    truth.leak("A", 0.03)
    results = [estimator.estimate(moment.time, truth.read(METERS, moment)) for moment in truth.run(30)]
    found = [report for result in results for report in result.reports]
    assert len({report.cause for report in found}) == 1
    assert all("leak" in report.finding.summary for report in found)


def test_a_small_leak_is_not_learned_within_hours():
    def misfit(leak, **options):
        pairs = follow(
            4 * 30,
            lambda row, values, truth: row == 4 * 24 - 1 and truth.leak("H2", leak),
            step=900,
            **options,
        )
        return np.mean([got.meters.misfit[COLUMN["flow_PU"]] for _, got in pairs[-4:]])

    assert misfit(0.001) - misfit(0.0) > 0.9 * 0.001


def test_lasting_differences_are_learned_unless_learning_is_held():
    def last_misfit(learn):
        estimator = open_estimator(HILL, [meter(Quantity.PRESSURE, "V1", 0.05)])
        for hour in range(20 * 24):
            result = estimator.estimate(
                MONDAY + hour * HOUR, np.array([30.3 * PASCALS_PER_METRE]), learn=learn
            )
        return result.meters.misfit[0] / PASCALS_PER_METRE

    assert last_misfit(False) == pytest.approx(0.3)
    assert last_misfit(True) < 0.06


def test_a_stopped_pump_leaves_its_nodes_unknown_and_the_rest_estimated():
    estimator, values = open_estimator(HILL, METERS), np.full(len(METERS), np.nan)
    values[[COLUMN["status_PU"], COLUMN["flow_PU"]]] = 0
    results = [estimator.estimate(MONDAY + hour * HOUR, values) for hour in range(3)]
    result, layout = results[-1], estimator.layout
    hill = np.isin(layout.nodes, ["H1", "H2", "H3"])
    assert (np.isnan(result.head.estimate) == hill).all()
    assert (np.isnan(result.pressure.margin) == hill).all()
    assert ((result.island == -1) == hill).all()
    assert [layout.links[link] for link in np.flatnonzero(np.isnan(result.flow.estimate))] == ["H12", "H23"]
    assert np.isnan(result.lowest.estimate[layout.node_district[hill]]).all()
    (report,) = result.reports
    assert (report.finding.kind, report.finding.elements) == (Kind.UNOBSERVABLE, ("H2", "H3"))


def test_islands_are_estimated_apart(tmp_path):
    path = vary(tmp_path, {"R 70": "R 70\nR2 95", "H23 H2": "RH R2 H3 100 100 110\nH23 H2"})
    meters = [meter(Quantity.STATUS, "PU"), meter(Quantity.PRESSURE, "H2", 0.05)]
    priors = Priors(common_demand=0, common_roughness=0)  # these are all that islands share
    one, other = (
        open_estimator(path, meters, priors=priors).estimate(MONDAY, np.array([0, m * PASCALS_PER_METRE]))
        for m in (42.8, 43)
    )
    hill = one.island == one.island[NODES.index("H2")]
    assert (set(one.island), hill.sum()) == ({0, 1}, 4)
    np.testing.assert_allclose(one.head.estimate[~hill], other.head.estimate[~hill], atol=1e-6)
    assert (other.head.estimate - one.head.estimate)[hill].min() > 0.03


def test_districts_lie_between_pumps_valves_and_flow_meters():
    estimator = open_estimator(HILL, METERS)
    layout, result = estimator.layout, estimator.estimate(MONDAY, np.full(len(METERS), np.nan))
    members = {
        name: [layout.nodes[node] for node in np.flatnonzero(layout.node_district == at)]
        for at, name in enumerate(layout.districts)
    }
    assert members == {
        "A": list("ABCDEF"),
        "H1": ["H1", "H2", "H3"],
        "V1": ["V1", "V2", "V3"],
        "R": ["R"],
        "T": ["T"],
    }
    assert result.lowest_node.tolist() == [*(NODES.index(node) for node in ("F", "H3", "V2")), -1, -1]
    assert result.lowest.estimate[0] == result.pressure.estimate[NODES.index("F")]
    assert result.lowest.lower[0] == pytest.approx(result.pressure.lower[1:6].min())


def test_measured_statuses_speeds_and_settings_override_the_controls(tmp_path):
    model = vary(
        tmp_path, {"[END]": "[CONTROLS]\nLINK PU CLOSED IF NODE T ABOVE 1\nLINK PRV CLOSED AT TIME 0"}
    )
    plant = vary(tmp_path, {"HEAD lift": "HEAD lift SPEED 1.2", "PRV 30": "PRV 20.3943"}, "plant.inp")
    moment, speed = next(Truth(plant).run(1)), Meter("n", Quantity.SPEED, "%", 0.01, "PU")
    meters = [
        meter(Quantity.STATUS, "PU"),
        speed,
        meter(Quantity.STATUS, "PRV"),
        Meter("s", Quantity.SETTING, "bar", element="PRV"),
    ]
    result = open_estimator(model, meters).estimate(MONDAY, np.array([1, 1.2, 1, 2.0]))
    np.testing.assert_allclose(result.head.estimate, moment.head, atol=1e-3)
    regulating = open_estimator(model, meters).estimate(MONDAY, np.array([1, np.nan, 1, np.nan]))
    assert regulating.pressure.estimate[NODES.index("V1")] == pytest.approx(30)


_SECOND_PUMP = {
    "PU D H1 HEAD lift": "PU D H1 HEAD lift\nP2 F A HEAD big",
    "lift 6 30": "lift 6 30\nbig 15 12",
}


def test_a_pump_that_nothing_reports_is_found_from_the_pressures(tmp_path):
    model = vary(tmp_path, _SECOND_PUMP | {"[END]": "[STATUS]\nP2 CLOSED"})
    plant = vary(tmp_path, _SECOND_PUMP, "plant.inp")
    pairs = follow(5, plant=plant, model=model)
    assert min(true.flow[14] for true, _ in pairs) > 0.005
    assert held(pairs) >= 0.9
    assert reports(pairs) == []


def test_a_stuck_status_is_named_and_overruled():
    def stuck(row, values, truth):
        values[COLUMN["status_PU"]] = 0

    pairs = follow(4, stuck)
    ((_, report),) = reports(pairs)
    assert report.finding.meters == ("status_PU",)
    assert "says that PU is off" in report.finding.summary
    assert held(pairs) >= 0.9


@pytest.mark.parametrize("with_flow", [True, False])
@pytest.mark.parametrize(
    ("level", "source", "reading"), [(6, 80, 5.96), (5.97, 80, 6.02), (0.5, 54, 0.53), (0.53, 54, 0.48)]
)
def test_a_tank_within_noise_of_its_limit_is_told_from_one_at_it(level, source, reading, with_flow, tmp_path):
    path = vary(tmp_path, {"T 52 3": f"T 52 {level}", "R 70": f"R {source}", "day 0.5": "day 1.5"})
    meters = [each for each in METERS if with_flow or each.element != "FT"]

    def misread(row, values, truth):
        values[-2] = reading

    ((true, got),) = pairs = follow(1, misread, plant=path, model=path, meters=meters)
    assert (true.flow[8] == 0) == (got.flow.estimate[8] == 0) == (level in (6, 0.5))
    assert not got.meters.set_aside.any()
    assert held(pairs) >= 0.8


@pytest.mark.parametrize(("source", "filling"), [(70, True), (56, False)])
def test_a_nearly_full_tank_is_tried_as_full_only_while_it_fills(source, filling, tmp_path):
    path = vary(tmp_path, {"T 52 3": "T 52 5.97", "R 70": f"R {source}"})
    truth, meters = Truth(path), [meter(Quantity.LEVEL, "T", 0.02), meter(Quantity.FLOW, "FT", 0.1)]
    estimator = open_estimator(path, meters)
    got = estimator.estimate(MONDAY, truth.read(meters, next(truth.run(1)), noisy=False))
    doubts = Doubts(np.zeros(len(truth.links)), estimator.plant.model.tank.astype(int))
    tried = [option.name for option in tank_options(estimator.plant, estimator.fit, doubts)]
    assert (got.flow.estimate[8] > 0) == filling
    assert tried == [("limit", NODES.index("T"))] * filling


def test_a_switch_that_no_meter_can_settle_widens_the_bounds(tmp_path):
    path = vary(tmp_path, {"T 52 3": "T 52 5.97"})
    filling = next(Truth(path).run(1))
    result = open_estimator(path, [meter(Quantity.LEVEL, "T", 0.02)]).estimate(MONDAY, np.array([5.99]))
    assert result.flow.estimate[8] == 0
    assert held([(filling, result)]) == 1


def test_demands_keep_their_sign(tmp_path):
    path = vary(tmp_path, {"V3 4 2 day": "V3 4 -0.5"})
    estimator = open_estimator(path, [meter(Quantity.FLOW, "V23", 0.05), meter(Quantity.FLOW, "H23", 0.05)])
    demand = estimator.estimate(MONDAY, np.array([1e-5, -1e-5])).demand
    assert demand[NODES.index("V3")] < 0 < demand[NODES.index("H3")]
    assert demand[NODES.index("A")] == 0


def test_demand_meters_totalisers_and_reservoir_heads_are_followed():
    meters = [
        meter(Quantity.DEMAND, "H3", 0.01),
        meter(Quantity.DEMAND, "A", 0.01),
        meter(Quantity.HEAD, "R", 0.01),
    ]
    meters.append(Meter("total", Quantity.VOLUME, "m3", 1.0, "V12", 0.01))
    result = open_estimator(HILL, meters).estimate(MONDAY, np.array([0.0, 0.004, 67.0, 0.003]))
    assert not result.meters.set_aside.any()
    assert result.demand[[NODES.index("H3"), 0]] == pytest.approx([0, 0.004], abs=1e-5)
    assert result.head.estimate[NODES.index("R")] == pytest.approx(67, abs=1e-3)
    assert (result.flow.estimate[11], result.flow.margin[11]) == pytest.approx((0.003, 2e-5), rel=0.01)


def test_a_failed_solve_withdraws_everything_until_one_succeeds():
    estimator = open_estimator(HILL, [])
    good = estimator.estimate(MONDAY, NOTHING)
    project = estimator.plant.hydraulics._project
    project("setoption", 0, 1)  # one trial
    failed = [estimator.estimate(MONDAY + hour * HOUR, NOTHING) for hour in (2, 4, 6)]
    assert "unbalanced" in failed[0].withdrawn
    assert failed[0].head.estimate.shape == good.head.estimate.shape
    for bounded in (failed[0].head, failed[0].pressure, failed[0].flow, failed[0].lowest):
        assert np.isnan([bounded.estimate, bounded.lower, bounded.upper]).all()
    assert (failed[0].observability, failed[2].reports[0].finding.kind) == (None, Kind.UNOBSERVABLE)
    project("setoption", 0, 100)
    again = [estimator.estimate(MONDAY + hour * HOUR, NOTHING) for hour in (7, 8, 9)]
    assert (again[0].withdrawn, again[2].reports[0].outcome) == (None, Resolution.ENDED)


def test_the_same_rows_give_the_same_results():
    assert pickle.dumps([got for _, got in follow(5)]) == pickle.dumps([got for _, got in follow(5)])


def test_priors_of_zero_leave_only_the_solvers_own_error():
    exact = Priors(**dict.fromkeys(Priors.__dataclass_fields__, 0.0))
    result = open_estimator(HILL, [meter(Quantity.LEVEL, "T", 1e-4)], priors=exact).estimate(
        MONDAY, np.array([3.0])
    )
    assert result.head.margin.max() < 0.003


def test_a_checkpoint_resumes_the_run_and_survives_a_changed_meters_table(tmp_path):
    truth, running = Truth(HILL).perturb(1), open_estimator(HILL, METERS)
    rows = [(moment.time, truth.read(METERS, moment)) for moment in truth.run(50)]
    for _, values in rows:
        values[COLUMN["pressure_C"]] += 5 * PASCALS_PER_METRE
    for time, values in rows[:-1]:
        running.estimate(time, values)
    np.savez(tmp_path / "saved.npz", **running.export())
    saved, (time, values) = dict(np.load(tmp_path / "saved.npz", allow_pickle=False)), rows[-1]
    expected = running.estimate(time, values)

    def resumed(order):
        estimator = open_estimator(HILL, [METERS[at] for at in order])
        estimator.restore(saved)
        return estimator.estimate(time, values[order])

    backwards = resumed(list(range(len(METERS)))[::-1])
    fresh = open_estimator(HILL, METERS).estimate(time, values)
    at = COLUMN["flow_RA"]
    assert backwards.meters.misfit[::-1][at] == pytest.approx(expected.meters.misfit[at], abs=2e-5)
    assert fresh.meters.misfit[at] != pytest.approx(expected.meters.misfit[at], abs=2e-4)
    np.testing.assert_allclose(backwards.head.estimate, expected.head.estimate, atol=0.01)
    assert backwards.reports == ()
    assert backwards.meters.set_aside[::-1].tolist() == [tag == "pressure_C" for tag in COLUMN]
    fewer = resumed([at for tag, at in COLUMN.items() if tag not in ("pressure_C", "level_T")])
    assert (fewer.reports, fewer.meters.set_aside.any()) == ((), False)


def test_a_tank_that_fills_while_its_level_meter_is_away_is_found_to_be_full(tmp_path):
    path = vary(tmp_path, {"T 52 3 0.5 6 16": "T 52 5.9 0.5 6 16"})

    def drop(row, values, truth):
        values[COLUMN["level_T"]] = np.nan if row else 5.0

    ((_, _), (true, got)) = follow(2, drop, plant=path, model=path)
    assert true.flow[8] == got.flow.estimate[8] == 0
    assert not got.meters.set_aside.any()


def test_a_reckoned_level_never_cuts_customers_off():
    estimator = open_estimator(HILL, [meter(Quantity.STATUS, "RA")])
    results = [estimator.estimate(MONDAY + hour * HOUR, np.zeros(1)) for hour in range(24)]
    assert results[-1].pressure.estimate[NODES.index("T")] == pytest.approx(0.5)
    assert not any(result.reports for result in results)


def test_a_constant_power_pump_that_passes_no_water_is_taken_as_stopped(tmp_path):
    path = vary(tmp_path, {"PU D H1 HEAD lift": "PU D H1 HEAD lift\nP2 F A POWER 3"})
    meters = [meter(Quantity.STATUS, "P2"), meter(Quantity.FLOW, "P2", 0.1)]
    result = open_estimator(path, meters).estimate(MONDAY, np.array([1.0, 0.0]))
    assert (result.flow.estimate[14], result.meters.set_aside.any()) == (0, False)


def test_the_meter_on_a_full_tanks_pipe_is_not_blamed_for_reading_nothing():
    truth = Truth(shared("networks/Net3.inp")).perturb(0)
    meters = truth.usual_meters(0)
    estimator, at = open_estimator(truth.path, meters), [each.tag for each in meters].index("flow_20")
    rows = [(moment.time, truth.read(meters, moment)) for moment in truth.run(72)]
    flows = np.abs([values[at] for _, values in rows])
    assert flows.min() < flows.max() / 100
    assert [report for row in rows for report in estimator.estimate(*row).reports] == []


def test_a_pressure_is_read_from_its_sensors_own_height_at_a_junction_or_a_source():
    meters = [replace(meter(Quantity.PRESSURE, "R", 0.01), elevation=60.0)]
    meters.append(replace(meter(Quantity.PRESSURE, "A", 0.01), elevation=22.0))
    estimator = open_estimator(HILL, meters)
    result = estimator.estimate(MONDAY, np.array([8.0, np.nan]) * PASCALS_PER_METRE)
    assert result.head.estimate[NODES.index("R")] == pytest.approx(68, abs=0.01)
    assert result.meters.expected.estimate[1] / PASCALS_PER_METRE == pytest.approx(
        result.head.estimate[NODES.index("A")] - 22, abs=0.01
    )


def test_a_link_that_is_stated_to_be_shut_carries_nothing():
    estimator = open_estimator(HILL, [])
    estimator.stated, at = {"BE": False}, estimator.layout.links.index("BE")
    assert estimator.estimate(MONDAY, NOTHING).flow.estimate[at] == 0
