"""Models that are wrong from the first row, with the default priors and no sigma."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.network_bristol import held_out, weeks
from benchmarks.network_truth import MONDAY, Truth, meter
from benchmarks.network_wrong import judge_corrections, last_findings, learn, wrong_site
from monitor.config.meters import read_meters
from monitor.domain.corrections import Corrected
from monitor.domain.findings import Kind, Severity
from monitor.domain.meters import PASCALS_PER_METRE, Quantity
from monitor.domain.times import DAY
from monitor.network import Priors, open_estimator
from monitor.network.calibration.agreement import widening
from monitor.network.calibration.learner import Learner
from monitor.network.residuals.source import ModelSource
from tests.needs import shared
from tests.network.towns import COLUMN, HILL, METERS, NOTHING, follow, held, reports, vary

NODES, LINKS = Truth(HILL).nodes, Truth(HILL).links
PRV = "PRV E V1 100 PRV 30 0"


def watch(plant, model, rows, meters=METERS, change=None, **options):
    truth, pairs = Truth(plant).perturb(1), []
    estimator = open_estimator(model, [replace(each, sigma=None) for each in meters], **options)
    for row, moment in enumerate(truth.run(rows)):
        values = truth.read(meters, moment)
        if change:
            change(row, values)
        pairs.append((moment, estimator.estimate(moment.time, values)))
    return pairs, estimator


def findings(pairs):
    return [each.finding for each in last_findings([report for _, report in reports(pairs)])]


def listed(pairs, kind):
    return [each for each in pairs[-1][1].corrections if each.kind is kind]


def test_an_uncalibrated_network_is_one_notice_and_its_corrections(tmp_path):
    shared("networks/01-uk-style.inp")
    site = wrong_site("01-uk-style", 1, tmp_path)
    got = learn(site, open_estimator(site.model, site.table), 4)
    (told,) = (each.finding for each in last_findings(got.reports))
    assert (told.kind, told.severity) == (Kind.MODEL_MISMATCH, Severity.INFO)
    named, false, valve, heights = judge_corrections(site, got.corrections)
    assert (named, false, valve <= 0.4, heights <= 0.25) == (True, 0, True, True)
    assert (got.held >= 0.9, got.rmse < 0.15) == (True, True)
    (roughness,) = (each for each in got.corrections if each.kind is Corrected.ROUGHNESS)
    assert roughness.lower < 0.88 < roughness.upper < 1


def test_bounds_narrow_as_rows_gather_and_a_day_is_needed_for_a_correction(tmp_path):
    pairs, _ = watch(vary(tmp_path, {"R 70": "R 72"}), HILL, 72)
    first, last = (np.median([got.head.margin for _, got in part]) for part in (pairs[:4], pairs[48:52]))
    assert (last < first / 2, held(pairs[-24:]) >= 0.9) == (True, True)
    assert not any(got.corrections for _, got in pairs[:20])
    (source,) = listed(pairs, Corrected.SOURCE_HEAD)
    assert (source.was, source.lower < 72 < source.upper) == (pytest.approx(70), True)


def test_a_link_that_was_always_open_is_found_and_outlasts_a_restart_but_not_an_edit(tmp_path):
    model = vary(tmp_path, {"[END]": "[STATUS]\nDE CLOSED"})
    pairs, estimator = watch(HILL, model, 26)
    (status,) = listed(pairs, Corrected.STATUS)
    assert (status.elements[0], status.now, held(pairs[-4:]) >= 0.9) == ("DE", 1, True)
    for path, kept in ((model, pairs[-1][1].corrections), (HILL, ())):
        resumed = open_estimator(path, [replace(each, sigma=None) for each in METERS])
        resumed.restore(estimator.export())
        result = resumed.estimate(pairs[-1][0].time + 1, np.full(len(METERS), np.nan))
        assert (result.corrections, result.flow.estimate[LINKS.index("DE")] > 0) == (kept, True)


def test_a_zones_boundary_of_two_shut_pipes_is_found(tmp_path):
    bypasses = "V12 V1 V2 400 100 110\nX1 F V2 300 150 110 0 {0}\nX2 C V3 300 150 110 0 {0}"
    plant, model = (
        vary(tmp_path, {"V12 V1 V2 400 100 110": bypasses.format(status)}, status)
        for status in ("Closed", "Open")
    )
    pairs, _ = watch(plant, model, 24, [*METERS, meter(Quantity.PRESSURE, "V2", 0.05)])
    assert {each.elements[0] for each in listed(pairs, Corrected.STATUS)} == {"X1", "X2"}
    assert [each.kind for each in findings(pairs)] == [Kind.MODEL_MISMATCH]


@pytest.mark.parametrize("drawn", ["PRV 45 0", "TCV 0.001 0", "FCV 100 0", "PSV 5 0", "PBV 1 0"])
def test_a_logger_at_a_valves_outlet_drives_it_whatever_the_model_draws(drawn, tmp_path):
    model = vary(tmp_path, {"PRV 30 0": drawn})
    plant = vary(tmp_path, {"[END]": "[CONTROLS]\nLINK PRV 22 AT TIME 2"}, "plant.inp")
    pairs, _ = watch(plant, model, 4, [*METERS, meter(Quantity.PRESSURE, "V1", 0.05)])
    for true, got in pairs:
        assert got.head.estimate[NODES.index("V2")] == pytest.approx(true.head[NODES.index("V2")], abs=0.3)
        assert not got.meters.set_aside.any()


@pytest.mark.parametrize("drawn", ["TCV 0.001 0", "FCV 9 0", "TCV 1 0\n[STATUS]\nX CLOSED"])
def test_a_boundary_valves_flow_drives_it(drawn, tmp_path):
    model = vary(tmp_path, {PRV: f"{PRV}\nX A F 100 {drawn}"})
    moves = {PRV: f"{PRV}\nX A F 100 FCV 2 0", "[END]": "[CONTROLS]\nLINK X 6 AT TIME 2"}
    pairs, _ = watch(vary(tmp_path, moves, "plant.inp"), model, 4, [*METERS, meter(Quantity.FLOW, "X", 0.05)])
    assert [1000 * got.flow.estimate[-1] for _, got in pairs] == pytest.approx([2, 2, 6, 6], abs=0.3)
    assert (held(pairs) >= 0.9, any(got.meters.set_aside.any() for _, got in pairs)) == (True, False)


def test_a_sources_pressure_with_no_height_is_followed_and_the_height_found():
    def as_pressure(row, values):
        values[-1] = (values[-1] - 41.0) * PASCALS_PER_METRE

    table = [*(replace(each, sigma=None) for each in METERS), meter(Quantity.PRESSURE, "R")]
    truth, estimator = Truth(HILL).perturb(1), open_estimator(HILL, table)
    for row, moment in enumerate(truth.run(24)):
        as_pressure(row, values := truth.read([*METERS, meter(Quantity.HEAD, "R", 0.02)], moment))
        result = estimator.estimate(moment.time, values)
        assert result.reports == ()
    (height,) = (each for each in result.corrections if each.kind is Corrected.ELEVATION)
    assert (height.tag, height.now) == ("pressure_R", pytest.approx(41, abs=0.3))


def test_a_prior_that_is_given_is_not_learned():
    def misplaced(row, values):
        values[COLUMN["pressure_C"]] += PASCALS_PER_METRE

    (height,) = listed(watch(HILL, HILL, 44, change=misplaced)[0], Corrected.ELEVATION)
    assert (height.tag, height.now - height.was) == ("pressure_C", pytest.approx(-1, abs=0.2))
    assert not listed(
        watch(HILL, HILL, 44, change=misplaced, priors=Priors(meter_elevation=0))[0], Corrected.ELEVATION
    )


def test_with_no_meters_the_model_is_taken_to_be_uncalibrated():
    assert open_estimator(HILL, []).estimate(MONDAY, NOTHING).head.margin[NODES.index("V1")] == pytest.approx(
        1.96, rel=0.01
    )


def test_meters_that_cannot_be_reconciled_with_the_model_are_named():
    def in_feet(row, values):
        values[[COLUMN[f"pressure_{node}"] for node in "BCE"]] /= 0.3048

    told = findings(watch(HILL, HILL, 8, change=in_feet)[0])
    assert {tag for each in told for tag in each.meters} >= {"pressure_B", "pressure_C", "pressure_E"}
    assert any("unit" in each.summary for each in told)


def test_the_head_of_a_constant_power_pump_against_a_shut_outlet_is_unknown(tmp_path):
    changes = {"HEAD lift": "POWER 20", "H2 52 3 day": "H2 52 0.1", "H3 55 2 day": "H3 55 0"}
    ((true, got),) = follow(1, plant=(path := vary(tmp_path, changes)), model=path, meters=METERS[:6])
    absurd = true.head > 10_000
    assert (absurd.sum(), np.isnan(got.head.estimate).tolist()) == (3, absurd.tolist())


def test_the_judge_is_not_held_to_a_pattern_that_peaks_at_other_hours(tmp_path, monkeypatch):
    pattern = {"day 0.5 0.4 0.4 0.8 1.4 1.3 1.1 1.0": "day 0.2 0.1 0.9 2.2 0.6 0.5 2.2 0.4"}
    drawn, expect = [], ModelSource.expect
    monkeypatch.setattr(ModelSource, "expect", lambda *row: (drawn.append(row[2].drawn), expect(*row)))
    pairs, _ = watch(HILL, vary(tmp_path, pattern | {"R 70": "R 73"}), 60)
    true = [moment.head[NODES.index("C")] for moment, _ in pairs]
    assert np.abs(np.array(drawn)[:, COLUMN["pressure_C"]] - true)[-12:].mean() < 2
    assert [each.severity for each in findings(pairs)] == [Severity.INFO]


def test_a_modulated_prv_whose_logger_falls_silent_raises_nothing(tmp_path):
    def silent(row, values):
        values[-1] = np.nan if row >= 60 else values[-1]

    settings = 30 + 2 * np.sin(np.arange(72) / 3)
    timer = "".join(f"\nLINK PRV {each:.1f} AT TIME {hour}" for hour, each in enumerate(settings))
    meters = [*METERS, *(meter(Quantity.PRESSURE, node, 0.05) for node in ("V2", "V1"))]
    wide = {"V2 400 100": "V2 400 300", "V3 300 80": "V3 300 300"}  # so that demand hides nothing
    plant = vary(tmp_path, wide | {"[END]": f"[CONTROLS]{timer}"}, "plant.inp")
    pairs, _ = watch(plant, vary(tmp_path, wide), 72, meters, silent)
    assert {each.severity for each in findings(pairs)} <= {Severity.INFO}


def test_a_model_that_is_well_out_must_fit_ill_for_hours_before_that_is_news(tmp_path):
    truth, estimator = Truth(HILL).perturb(1), open_estimator(vary(tmp_path, {"R 70": "R 73"}), METERS)
    amiss = []
    for row, moment in enumerate(truth.run(54)):
        values = truth.read(METERS, moment)
        values[:6] += (row >= 46) * np.array([2, -2, 2, -2, 2, -2]) * PASCALS_PER_METRE
        estimator.estimate(moment.time, values)
        amiss.append("network:mismatch" in estimator.source.conditions)
    assert (any(amiss[:50]), any(amiss[50:])) == (False, True)


@pytest.mark.parametrize("link", ["PRV", "V23"])
def test_an_only_feed_that_is_drawn_shut_is_opened_by_the_logger_beyond_it(link, tmp_path):
    pairs, _ = watch(HILL, vary(tmp_path, {"[END]": f"[STATUS]\n{link} CLOSED"}), 5)
    assert [each.kind for each in findings(pairs)] == [Kind.MODEL_MISMATCH]
    true, got = (each[NODES.index("V3")] for each in (pairs[-1][0].head, pairs[-1][1].head.estimate))
    assert got == pytest.approx(true, abs=0.5)


@pytest.mark.parametrize("left", [0, 8])
def test_a_part_that_has_drained_stays_cut_off(left, tmp_path):
    def drained(row, values):
        values[COLUMN["pressure_V3"]] = left * PASCALS_PER_METRE

    shut = vary(tmp_path, {"[END]": "[STATUS]\nV23 CLOSED"})
    assert [each.kind for each in findings(watch(shut, shut, 5, change=drained)[0])] == [Kind.UNOBSERVABLE]


def test_a_shut_pipe_is_not_left_as_a_choked_one(tmp_path):
    model = shared("networks/Net1.inp")
    changes = "[STATUS]\n122 CLOSED\n[OPTIONS]\nDemand Multiplier 1.2\n[END]"
    (plant := tmp_path / "plant.inp").write_text(model.read_text().replace("[END]", changes))
    nodes = ("10", "11", "12", "13", "21", "22", "23", "31", "32")
    meters = [*(meter(Quantity.PRESSURE, node, 0.05) for node in nodes), meter(Quantity.LEVEL, "2", 0.02)]
    meters += [meter(Quantity.FLOW, link, 0.3) for link in ("9", "110")] + [meter(Quantity.STATUS, "9")]
    truth, estimator = Truth(plant), open_estimator(model, [replace(each, sigma=None) for each in meters])
    for moment in truth.run(42):
        result = estimator.estimate(moment.time, truth.read(meters, moment))
    assert [each.kind for each in result.corrections if "122" in each.elements] == [Corrected.STATUS]


def test_no_pipe_is_shut_to_make_up_for_a_prv_that_the_fit_has_opened_wide():
    meters = read_meters(shared("bristol/meters.csv"))
    times, values = weeks(meters)[1]
    got = held_out(meters, times[:84], values[:84], 1)
    shut = [each for each in got.corrections if each.kind is Corrected.STATUS]
    assert (len(shut), np.nanmax(np.abs(got.error[-4:])) < 3) == (2, True)


def test_heads_are_widened_to_cover_the_loggers_but_not_for_one_odd_one():
    def margin(errors):
        allowed, none = np.full(20, 0.01), np.zeros(20)
        return 1.96 * np.sqrt(0.01 + widening(np.array(errors), allowed, none, none + 0.05, 20))

    assert margin([0.1] * 19 + [2.0]) == pytest.approx(0.196)
    assert 1.0 <= margin([0.1] * 14 + [1.0] * 5 + [3.0]) <= 3.0


def test_fits_grow_rarer_while_they_find_no_new_defect(monkeypatch):
    ages, refit = [], Learner.refit
    monkeypatch.setattr(Learner, "refit", lambda self: (ages.append(self.age / DAY), refit(self)))
    truth, estimator = Truth(HILL).perturb(1), open_estimator(HILL, METERS)
    for moment in truth.run(6 * 18, 4 * 3600):
        estimator.fit_row(moment.time, truth.read(METERS, moment), ())
    assert np.diff(ages)[-2:] == pytest.approx(np.array(ages[-3:-1]) / 2, abs=0.2)
