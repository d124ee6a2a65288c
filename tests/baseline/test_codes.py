"""Error codes in a history are not learned, and rare modes of the plant are."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.detection.runs import Table
from benchmarks.error_codes import PATTERNS, spoiled, widths
from monitor.baseline.codes import without_codes
from monitor.baseline.grouping import find_groups
from monitor.domain.codes import is_code
from monitor.domain.meters import Meter, Quantity
from monitor.window.rolling import RollingMatrix
from tests.baseline.plant import METERS, PER_DAY, STEP, TAGS, day, plant, run
from tests.baseline.test_large_sites import districts

LEARNING = 14 * PER_DAY
UNNAMED = [Meter(tag) for tag in TAGS]
named_or_not = pytest.mark.parametrize("meters", [METERS, UNNAMED], ids=["named", "unnamed"])


def dropped(readings, meters=METERS):
    number, values = np.arange(len(readings)), (readings * [each.to_si for each in meters]).astype(np.float32)
    history = RollingMatrix(number, number * STEP, number >= 0, values, np.isfinite(values))
    cleaned = without_codes(history, meters, np.ones(len(meters), bool))
    assert (np.isnan(cleaned.values) == ~cleaned.real).all()
    lost = history.real.copy()
    lost[cleaned.number] &= ~cleaned.real
    return lost


@pytest.fixture
def readings():
    return plant(14)[1]


def test_the_well_known_codes_are_known_through_a_change_of_unit_and_single_precision():
    codes = np.array([-9999, 9999, -999.25, 32767, -32768, 65535, 2**32 - 1, 1e30, -np.inf])
    assert is_code((codes * 6894.757).astype(np.float32).astype(float) / 6894.757).all()
    assert not is_code([0, 1, -1, 999, 9998.9, 10000, 32766, 65535.1, 1e9, np.nan]).any()


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("code", [-9999, 1e30, 8888, -1])
def test_codes_in_a_twentieth_of_a_history_move_no_bound_by_a_fifth(pattern, code):
    table = Table(METERS, *plant(14), STEP)
    with_codes = np.where(spoiled(table.values.shape, pattern), code, table.values)
    assert widths(table, with_codes) == pytest.approx(widths(table, table.values), rel=0.2)


@named_or_not
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("code", [32767, 8888, -1, 255])
def test_the_codes_are_dropped_and_nothing_else(readings, meters, pattern, code):
    cells = spoiled(readings.shape, pattern)
    assert (dropped(np.where(cells, code, readings), meters) == cells).all()


def test_an_hour_of_codes_on_all_meters_hides_no_leak():
    time, readings = plant(17, leak=lambda time: 3.0 * (time >= day(16)))
    clean = run(time, readings).events
    readings[500:504] = -9999
    assert [each.raised for each in run(time, readings).events] == [each.raised for each in clean] != []


def test_a_meter_at_a_code_from_the_start_has_no_estimate_until_it_has_a_history():
    time, readings = plant(28)
    readings[: 15 * PER_DAY, 4] = 65535
    estimate = run(time, readings).judged.estimate
    assert np.isfinite(estimate[LEARNING + 1]).tolist() == [tag != "P2" for tag in TAGS]
    assert estimate[-PER_DAY:, 4] == pytest.approx(readings[-PER_DAY:, 4], abs=1)


def test_spikes_of_any_value_are_dropped(readings):
    cells = spoiled(readings.shape, "alone") & np.isin(TAGS, ["IN", "P1", "TANK"])
    garbage = 10 ** np.random.default_rng(0).uniform(4, 9, readings.shape)
    assert (dropped(np.where(cells, garbage, readings)) == cells).all()


@pytest.mark.parametrize(("meters", "rows"), [(METERS, 12), (METERS, 500), (UNNAMED, 100)])
def test_two_loggers_that_die_together_do_not_vouch_for_each_other(readings, meters, rows):
    readings[200:203, 4] = [22, 9, 3]  # as the battery fails
    readings[203 : 203 + rows, 4:6] = 0
    assert (dropped(readings, meters) == (readings == 0) & np.isin(TAGS, ["P2", "P3"])).all()


def test_a_pressure_that_is_mostly_dead_has_no_history(readings):
    readings[:, 6] = np.where(np.arange(len(readings)) % 70 < 50, 0, readings[:, 6] / 15)
    assert (dropped(readings) == np.isin(TAGS, "P4")).all()


def test_zeros_from_every_meter_at_once_are_a_lost_link(readings):
    readings[300:340] = 0
    assert (dropped(readings) == ~readings.any(axis=1, keepdims=True)).all()


def test_a_pump_meter_that_drops_to_zero_as_the_pump_runs_on_is_wrong(readings):
    running = readings[:, 8] == 1
    cells = spoiled(readings.shape, "alone") & running[:, None] & np.isin(TAGS, "PUMP")
    assert (dropped(np.where(cells, 0, readings)) == cells).all()


@named_or_not
def test_a_shutdown_that_the_meters_agree_on_is_kept(readings, meters):
    readings[300:330, [0, 1, 2, 3, 7, 8]] = 0
    readings[300:330, 4:7] *= 0.05
    assert not dropped(readings, meters).any()


@pytest.mark.parametrize("quantity", [Quantity.FLOW, Quantity.OTHER])
@pytest.mark.parametrize("share", [0.01, 0.3, 0.7, 0.98])
@pytest.mark.parametrize("noise_at_rest", [0, 0.02])
def test_a_pump_that_no_other_meter_shows_keeps_its_runs_and_its_stops(
    readings, quantity, share, noise_at_rest
):
    on = np.arange(len(readings)) % 500 < 500 * share
    noise = np.random.default_rng(1).standard_normal(len(on))
    flow = np.where(on, 14 + 0.1 * noise, noise_at_rest * noise)
    assert not dropped(np.column_stack([readings, flow]), [*METERS, Meter("STANDBY", quantity)]).any()


def test_a_pressure_that_is_zero_while_its_pump_is_off_is_kept(readings):
    readings[:, 6] *= readings[:, 8]
    assert not dropped(readings).any()


def test_a_tank_that_runs_dry_is_kept(readings):
    readings[600:, 9] = np.clip(np.abs(np.arange(len(readings) - 600) - 100) / 25 - 1, 0, readings[600:, 9])
    assert (readings[:, 9] == 0).sum() > 40
    assert not dropped(readings).any()


def test_coarsely_rounded_readings_are_kept(readings):
    readings[:, 6] = 0.05 + 0.33 * np.random.default_rng(0).normal(0, 0.8, len(readings)).round()
    assert not dropped(readings, UNNAMED).any()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_codes_do_not_decide_which_meters_are_analysed_together(pattern):
    history, district = districts(4, 40)
    values = np.where(spoiled(history.values.shape, pattern), np.float32(-9999), history.values)
    groups = find_groups([Meter(f"M{at}") for at in range(160)], replace(history, values=values)).values()
    assert sum(np.bincount(district[members]).max() for members in groups) >= 0.9 * 160
