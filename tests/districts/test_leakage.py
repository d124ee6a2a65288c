from datetime import date

import numpy as np
import pytest

from benchmarks import districts as real
from monitor.domain.averages import median_of_the_others
from monitor.domain.districts import Figure, Particulars, to_date
from tests.districts.flows import NIGHT, Kept, between, flow, gauge, use
from tests.needs import shared

ONE, STATED = [flow("A", "Low")], (Particulars("low", night_use=NIGHT / 1000),)


def test_leakage_is_night_flow_less_the_stated_use_and_follows_a_leak_and_its_repair():
    true = 3 + 1.5 * between(30, 75, 90)
    kept = Kept(ONE, districts=STATED).add(use(90) + true)
    assert kept["leakage"] == pytest.approx(true[::24], abs=0.2)
    assert (kept["lower"] < true[::24]).all()
    assert (true[::24] < kept["upper"]).all()
    assert (kept["upper"] - kept["lower"])[14:].max() < 2
    assert kept["rise"][[29, 74, 89]] == pytest.approx([0, 1.5, 0], abs=0.2)


def test_with_no_night_use_stated_only_a_rise_is_sure():
    kept = Kept(ONE).add(use(60) + 3 + 1.5 * between(30, 60, 60))
    assert (kept["lower"][:30] == 0).all()
    assert 1 < kept["lower"][-1] < 1.5
    assert kept["upper"][-1] > 4.5


def test_a_creeping_leak_is_never_learned_as_normal():
    kept = Kept(ONE, districts=STATED).add(use(380) + np.linspace(0, 2, 380 * 24))
    assert kept["rise"][-1] == pytest.approx(2, abs=0.2)


def test_demand_that_rises_in_proportion_is_no_leakage():
    kept = Kept(ONE, districts=STATED).add(use(90) * (1 + 0.5 * between(50, 90, 90)) + 3)
    assert kept["night_flow"][-1] - kept["night_flow"][49] > 0.8
    assert kept["leakage"][50:] == pytest.approx(3, abs=0.3)


def test_nights_on_which_every_district_draws_more_count_for_less_than_a_leak_in_one():
    meters, frosts = [flow(tag, tag) for tag in "ABCDE"], sum(between(d, d + 9, 130) for d in (30, 70, 110))
    flows = [use(130, seed) + 3 for seed in range(5)]
    shared_rise = Kept(meters).add(*(each + frosts for each in flows))["rise"][118]
    own_rise = Kept(meters).add(flows[0] + frosts, *flows[1:])["rise"][118]
    assert (shared_rise < 0.3, own_rise > 0.8) == (True, True)


def test_a_holiday_that_fills_the_night_is_no_leakage():
    drawn = use(60) + 3 + 4 * between(53, 54, 60)
    kept, unaware = Kept(ONE, holidays="IT").add(drawn), Kept(ONE).add(drawn)
    assert to_date(kept.book.accounts.days.day[53]) == date(2025, 4, 25)
    assert (kept["rise"][53] < 0.2, unaware["rise"][53] > 3) == (True, True)


def test_leakage_follows_the_pressure_through_the_day_and_a_cut_in_pressure_is_no_new_best():
    hour = np.arange(80 * 24) % 24
    pressure = np.where((hour < 6) | (hour >= 22), 60.0, 30.0) * (1 - 0.3 * between(30, 55, 80))
    true = pressure / 10
    kept = Kept([*ONE, gauge("P", "Low")], districts=STATED).add(use(80) + true, pressure)
    assert kept["leakage"] == pytest.approx(true.reshape(80, 24).mean(1), abs=0.25)
    assert kept["rise"].max() < 0.25


def test_a_dead_pressure_logger_changes_nothing():
    pressure = 50 * (1 - between(0, 5, 40) - between(25, 40, 40))
    kept = Kept([*ONE, gauge("P", "Low")], districts=STATED).add(use(40) + 3, pressure)
    assert kept["leakage"] == pytest.approx(3, abs=0.2)


def test_the_median_of_the_others():
    rng = np.random.default_rng(0)
    for count in range(5, 12):
        values = np.append(rng.integers(0, 6, count), np.nan)
        wanted = [np.nanmedian(np.delete(values, at)) for at in range(len(values))]
        assert median_of_the_others(values, 3).tolist() == wanted
    assert np.isnan(median_of_the_others(np.arange(3.0), 3)).all()


def test_the_real_district_whose_night_flow_rose_by_half_is_surely_leaking():
    shared("exports/InflowData.xlsx")
    figures = real.account(real.inflows())
    assert not (figures[:, Figure.LEAKAGE] > figures[:, Figure.NIGHT_FLOW]).any()
    week = np.nanmedian(figures[-7:], axis=0)
    assert week[Figure.LOWER, 6] > 4
    assert 5 < week[Figure.RISE, 6] < 9


def test_a_leak_is_as_large_among_other_districts_as_alone_though_their_demand_grows_with_it():
    days, meters = 60, [flow(tag, tag) for tag in "ABCDE"]
    grown = np.clip(np.linspace(-1, 2, 24 * days), 0, 1)
    flows = [use(days, seed) + 1 + 0.2 * grown for seed in range(5)]
    flows[0] += 3 * grown
    assert Kept(meters).add(*flows)["rise"][-1] == pytest.approx(
        Kept(ONE).add(flows[0])["rise"][-1], rel=0.15
    )
