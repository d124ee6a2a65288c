from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.districts import Basis
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.network import open_estimator
from simulators.simulation import Simulation
from tests.districts.flows import NIGHT, Kept, between, flow, level, use
from tests.feeding import START
from tests.network.towns import HILL

EVEN = use(6, noise=0)


def test_a_balance_is_inlets_less_outlets_and_metered_customers():
    customer = replace(flow("C", out_of="Low"), quantity=Quantity.DEMAND)
    meters = [flow("A", "Low"), flow("B", "Low"), flow("X", "High", "Low"), customer, flow("Other")]
    kept = Kept(meters).add(EVEN + 3, EVEN, EVEN / 2, 3 + 0 * EVEN, EVEN)
    assert kept.problems == {"Low": "", "High": ""}
    assert kept["inflow"] == pytest.approx(15)
    assert kept["night_flow"] == pytest.approx(1.5 * NIGHT)
    assert kept["inflow", 1] == pytest.approx(5)
    assert (kept["filled"] == 0).all()


def pumped(days, area=200):
    """At five minutes: a pump of 25 L/s that keeps a tank between 2 and 3.3 m, and the customers' use."""
    drawn, height, running, rows = np.repeat(use(days), 12), 3.0, False, []
    for each in drawn:
        running = height < 2 or (running and height < 3.3)
        rows.append((25.0 * running, height))
        height += (25 * running - each) * 0.3 / area
    return *np.array(rows).T, drawn.reshape(days, -1).mean(1)


@pytest.mark.parametrize("area", [200, None])
def test_a_tanks_filling_is_no_use_whether_its_area_is_stated_or_found(area):
    pump, height, drawn = pumped(12)
    kept = Kept([flow("P", "Hill"), level("T", "Hill", area)], step=5 * MINUTE).add(pump, height)
    assert kept["inflow"][5:] == pytest.approx(drawn[5:], rel=0.02)
    assert kept["night_flow"][5:] == pytest.approx(NIGHT, abs=0.7)


@pytest.mark.parametrize("customers", [0, 1])
def test_a_tank_whose_pump_is_read_only_hourly_shows_no_sure_leakage(customers):
    pump, height, _ = pumped(30)
    meters = [flow("P", "Hill"), level("T", "Hill", 200), flow("Out", out_of="Hill")]
    kept = Kept(meters).add(pump[::12], height[::12], use(30) * (1 - customers))
    assert np.nanmax(kept["lower"]) == 0
    assert not (kept["leakage"] > kept["inflow"].clip(0)).any()


def test_a_tank_whose_area_does_not_show_leaves_the_balance_unknown():
    drawn = use(9)
    kept = Kept([flow("P", "Hill"), level("T", "Hill")]).add(10 + 0 * drawn, np.cumsum(10 - drawn) * 0.018)
    assert np.isnan(kept["inflow"]).all()
    assert "give T a `tank_area`" in kept.problems["Hill"]


def test_a_gap_is_filled_from_the_estimate_and_marked_and_with_none_the_balance_is_unknown():
    read, estimate = EVEN.copy(), EVEN.copy()
    read[24 + 6 : 24 + 18] = read[48 + 13] = read[120:] = estimate[48:] = np.nan
    kept = Kept([flow("A", "Low"), flow("B", "Low")]).add(read, EVEN, estimates=[estimate, EVEN])
    assert kept["inflow"][:5] == pytest.approx(20, rel=0.01)
    assert kept["filled"][:5] == pytest.approx([0, 0.25, 1 / 24, 0, 0])
    assert np.isnan([kept[name][5] for name in ("inflow", "night_flow", "leakage", "lower", "upper")]).all()
    assert kept.problems["Low"] == "There were too few readings of A."


def test_a_night_flow_that_is_only_estimated_is_never_sure_leakage():
    drawn = use(30)
    kept = Kept([flow("A", "Low")]).add(np.where(between(20, 30, 30), np.nan, drawn), estimates=[drawn])
    assert np.nanmax(kept["lower"]) == 0
    assert np.isnan([kept[name][-1] for name in ("leakage", "lower", "upper", "rise")]).all()
    assert kept.problems["Low"] == "Too many readings of A were missing, or set aside as wrong."


def test_a_dead_meter_and_one_that_the_files_lack_give_no_balance_of_zero():
    meters = [flow("A", "Low"), flow("B", "High")]
    kept = Kept(meters, absent=[flow("C", "High")]).add(0 * EVEN, EVEN)
    assert np.isnan([kept["inflow"], kept["leakage"], kept["inflow", 1]]).all()
    assert kept.problems == {"Low": "A read zero all day.", "High": "The files have no readings of C."}


def test_a_balance_that_stays_negative_names_the_meter():
    meters = [flow("A", "Low"), flow("B", "Low"), flow("C", "High"), flow("D", out_of="High")]
    kept = Kept(meters).add(EVEN / 2, -EVEN, EVEN, 2 * EVEN)
    assert np.isnan([kept["leakage"], kept["leakage", 1]]).all()
    assert "negative for 6 days. B reads -10 L/s: check its sign" in kept.problems["Low"]
    assert "More leaves by D than enters by C" in kept.problems["High"]


def test_with_no_district_named_a_flow_that_never_stops_is_one_and_that_is_said():
    meters = [flow("Zone"), flow("Pump"), flow("Tank"), Meter("Chlorine")]
    accounts = Kept(meters).add(EVEN, 20.0 * (EVEN > 10), EVEN - 10, EVEN).book.accounts
    assert [(each.name, each.basis) for each in accounts.districts] == [("Zone", Basis.FLOW)]
    assert "never stops is taken as the only inlet of one: Zone." in accounts.notes[0]


@pytest.mark.parametrize("step", [15 * MINUTE, HOUR, 2 * HOUR])
@pytest.mark.parametrize("start", [START + 24 * DAY - HOUR, START + 234 * DAY - 2 * HOUR])
def test_days_are_local_and_whole_when_the_clocks_change(step, start):
    kept = Kept([flow("A", "Low")], step=step, timezone="Europe/Rome")
    kept.add(np.full((6 * DAY + 2 * HOUR) // step, 7.0), start=start)
    assert kept["inflow"] == pytest.approx([7] * 6)
    assert kept["filled"].max() <= (1 / 24 if step > HOUR else 0) + 1e-6


def on_the_hill(*meters):
    layout = open_estimator(HILL, meters).layout
    run = Simulation(HILL, meters, step=15 * MINUTE).run(3 * DAY, states=True)
    flows = dict(zip(layout.links, run.flows.reshape(3, 96, -1).mean(1).T, strict=True))
    return Kept(meters, layout=layout, step=15 * MINUTE).add(*run.true.T), flows


def test_a_model_gives_districts_that_close_at_flow_meters_and_take_the_users_names():
    tank = Meter("T", Quantity.LEVEL, "m", element="T")
    inside, twin = flow("Inside", element="BE"), flow("Twin", element="PU")
    kept, flows = on_the_hill(flow("In", element="RA"), flow("Up", "Hill", element="PU"), tank, inside, twin)
    districts = kept.book.accounts.districts
    assert [(each.name, each.basis, each.inlets) for each in districts] == [
        ("T", Basis.MODEL, ("In",)),
        ("Hill", Basis.TABLE, ("Up",)),
    ]
    assert districts[0].parts == ("T", "V1")  # the valley's valve has no meter
    assert kept["inflow"] == pytest.approx(flows["RA"] - flows["PU"] - flows["FT"], rel=0.01)
    assert kept["inflow", 1] == pytest.approx(flows["PU"])


def test_a_models_tank_with_no_level_leaves_its_district_unknown():
    kept, _ = on_the_hill(flow("In", element="RA"), flow("Up", element="PU"))
    assert kept.problems == {"T": "The tank T has no level meter, so its filling is unknown.", "H1": ""}
    assert np.isnan(kept["inflow"]).all()


def test_rezoning_works_the_history_out_again_and_keeps_what_it_cannot():
    first, second = use(40, 1) + 2 * between(20, 40, 40), use(40, 2)
    before = Kept([flow("A", "Low"), flow("B", "High")]).add(first, second)
    joined = [flow("B", "Both"), flow("A", "Both")]
    whole = Kept(joined).add(second, first)
    assert Kept(joined, before.book.save())["leakage"] == pytest.approx(whole["leakage"])
    assert whole["rise"][-1] == pytest.approx(2, abs=0.2)

    after = Kept([flow("A", "Renamed"), flow("B", "High"), flow("New", "High")], before.book.save())
    assert after["leakage"] == pytest.approx(before["leakage"])
    after.add(first[:48], second[:48], second[:48], start=START + 40 * DAY)
    assert after["inflow", 1] == pytest.approx([*before["inflow", 1], *2 * before["inflow", 1][:2]])


def test_a_clock_that_was_a_year_ahead_or_far_behind_costs_no_history():
    kept, drawn = Kept([flow("A", "Low")]).add(use(30)), use(2)
    kept.add(drawn, start=START + 400 * DAY).add(drawn, start=START + 30 * DAY)
    kept.add(drawn, start=0).add(drawn, start=START + 32 * DAY)
    assert kept.book.accounts.days.day.tolist() == list(range(START // DAY, START // DAY + 34))
    assert np.isfinite(kept["leakage"]).all()
