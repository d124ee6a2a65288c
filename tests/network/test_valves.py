"""Links shut and opened, valves turned and pumps worn, in towns whose truth differs from their model."""

import pytest

from benchmarks.network_accuracy import contest_meters
from benchmarks.network_leaks import Site, events
from benchmarks.network_truth import Truth
from monitor.domain.actions import Action, Verb
from monitor.domain.errors import InputError
from monitor.domain.findings import Kind, Resolution
from monitor.domain.meters import Quantity
from monitor.domain.times import DAY, HOUR
from monitor.network import Priors, open_estimator
from monitor.network.estimation import switching
from monitor.publish.notices.wording import place_of
from monitor.publish.places import feature_collection, isolations_in
from simulators.operations import Operation
from simulators.simulation import START
from simulators.town import generate_town
from tests.engine.hill import Hill
from tests.needs import shared

TOWN = generate_town(2)
ONSET = START + 3 * DAY + 7 * HOUR


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    inp = tmp_path_factory.mktemp("town") / "town.inp"
    TOWN.write_inp(inp)
    return Site(inp, TOWN.meters, HOUR, ONSET - START)


def test_a_shut_inlet_is_one_valve_event_that_ends_when_it_is_opened(site):
    inlet = next(each.element for each in TOWN.meters if each.tag == "CENTRE2_FLOW")
    found = site.watch(2, [Operation(inlet, ONSET, ONSET + 8 * HOUR)], ONSET + 14 * HOUR)
    (told,) = events(found)
    assert {each.finding.kind for each in told} == {Kind.VALVE}
    last = found[-1].finding
    assert (inlet in last.elements, last.area.nodes, found[-1].outcome) == (True, (), Resolution.ENDED)
    assert (last.start, last.end) == (ONSET, ONSET + 8 * HOUR)


def test_a_prv_that_is_turned_down_is_named_with_its_amount(site):
    prv = site.layout.links[site.layout.link_kinds.index("prv")]
    (told,) = events(site.watch(2, [Operation(prv, ONSET, size=-3.0)], ONSET + 8 * HOUR))
    last = told[-1].finding
    assert (last.kind, last.elements, last.unit) == (Kind.VALVE, (prv,), "m")
    assert last.size == pytest.approx(-3, abs=0.2)


def test_a_worn_pump_is_named_with_the_head_that_it_has_lost(site):
    (told,) = events(site.watch(2, [Operation("BOOSTER", ONSET, size=0.8**0.5)], ONSET + DAY))
    last = told[-1].finding
    assert (last.kind, last.elements, last.unit) == (Kind.PUMP, ("BOOSTER",), "%")
    assert last.size == pytest.approx(-20, abs=4)


def test_an_operation_needs_a_link_that_the_model_has():
    with pytest.raises(InputError, match="no link called 'P0'"):
        TOWN.simulation().add(Operation("P0", START))


@pytest.mark.parametrize("opened", [False, True])
def test_a_link_that_is_found_stays_in_the_estimate_through_acceptance_and_a_restart(tmp_path, opened):
    hill = Hill(tmp_path, {"AD A D 600 200 110": "AD A D 600 200 110 0 Closed"} if opened else {})
    hill.run(54)
    before = set(hill.events)
    hill.set("AD", opened=opened)
    hill.run(6)
    snapshot = hill.engine.snapshot()
    (event,) = (
        each for each in snapshot.events if each.id not in before and each.finding.kind != "low_pressure"
    )
    assert (event.finding.kind, place_of(event.finding).startswith("at AD")) == (Kind.VALVE, True)
    assert ("opened" if opened else "shut") in event.finding.summary
    shapes = feature_collection([event], snapshot.network.layout, hill.meters, isolations_in(snapshot))
    assert [each["properties"]["role"] for each in shapes["features"]] == ["event", "pipe"]

    hill.act(Action(Verb.ACCEPT, event.id))
    hill.restart()
    known = set(hill.events)
    hill.run(30)
    assert {hill.events[each].finding.kind for each in set(hill.events) - known} <= {"low_pressure"}
    assert hill.flow("AD") == pytest.approx(hill.moment.flow[hill.truth.links.index("AD")], rel=0.2)


def test_a_pump_that_was_stopped_to_stand_in_for_a_reopened_valve_is_started_again(monkeypatch):
    truth, promises, stopped = Truth(shared("ltown/L-TOWN.inp")), switching._promises, []
    pump, meters = truth.links.index("PUMP_1"), contest_meters(truth, 0)
    meters = [each for each in meters if each.quantity is not Quantity.STATUS]

    def pump_first(best, weighed, *rest):
        stopped.append(not best.case.commands.status[pump])
        return promises(best, weighed, *rest) if any(stopped) else weighed.option.name == ("link", pump)

    monkeypatch.setattr(switching, "_promises", pump_first)
    narrow = Priors(
        common_demand=0.05, roughness=0.01, common_roughness=0.0, valve_setting=0.02, memory_days=0
    )
    moment, estimator = next(iter(truth.run(1))), open_estimator(truth.path, meters, priors=narrow)
    result, _ = estimator._fit(moment.time, truth.read(meters, moment), [("link PRV-2", 1.0)], False)
    assert (any(stopped), result.flow.estimate[pump] > 0.01, result.meters.set_aside.any()) == (
        True,
        True,
        False,
    )
