"""Leaks in the generated town, whose truth differs from its model."""

import io
from dataclasses import replace

import numpy as np
import pytest
from epanet_plus import EpanetConstants as EN

from benchmarks.network_leaks import NEAR, ROUGH, Site, events
from benchmarks.network_truth import meter
from monitor.domain.findings import Kind, Resolution
from monitor.domain.meters import Quantity
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.network import open_estimator
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.simulation import START
from simulators.town import generate_town
from tests.network.towns import METERS, follow, vary

TOWN = generate_town(2)
STEP, ONSET = HOUR, START + 4 * DAY + 10 * HOUR


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    inp = tmp_path_factory.mktemp("town") / "town.inp"
    TOWN.write_inp(inp)
    return Site(inp, TOWN.meters, STEP, ONSET - START)


def rows(site, incidents, until, step=STEP):
    simulation = TOWN.simulation(step=step)
    simulation.add(*incidents)
    block = simulation.run(until - START)
    return list(zip(block.time, block.readings * [each.to_si for each in site.meters], strict=True))


def reports(estimator, some):
    return [report for row in some for report in estimator.estimate(*row).reports]


def test_a_burst_is_one_event_that_outlasts_learning_and_ends_with_its_repair(site):
    leak = Leak("CJ20", 5.0, ONSET, ONSET + 10 * DAY)
    *told, ended = found = site.watch(2, [leak], leak.end + DAY)
    assert {report.cause for report in found} == {ended.cause}
    assert told[0].time - ONSET <= 3 * STEP
    assert (ended.outcome, 0 < ended.time - leak.end <= 6 * STEP) == (Resolution.ENDED, True)
    assert (ended.finding.kind, ended.finding.end) == (Kind.LEAK, pytest.approx(leak.end, abs=STEP))
    last = told[-1].finding
    assert (last.kind, last.start, last.unit) == (Kind.LEAK, ONSET, "L/s")
    assert last.size == pytest.approx(5, rel=0.25)
    assert site.distance("CJ20", last.elements[0]) <= NEAR
    assert set(last.elements) & set(TOWN.links)


@pytest.mark.parametrize("hours", [8, 34])
def test_a_gross_burst_is_raised_however_young_the_baseline(site, hours):
    onset = START + hours * HOUR
    found = replace(site, clean=0).watch(2, [Leak("CJ20", 60.0, onset)], onset + 6 * HOUR)
    assert ("leak" in found[0].finding.summary, 0 <= found[0].time - onset <= 3 * STEP) == (True, True)
    ((*_, last),) = events(found)
    assert (last.finding.kind, last.finding.size) == (Kind.LEAK, pytest.approx(60, rel=0.5))


def test_a_site_rougher_than_the_priors_is_learned_in_a_week_and_a_burst_there_is_raised(site):
    rough, onset = replace(site, step=30 * MINUTE, clean=0, variation=ROUGH), START + 13 * DAY
    found = events(rough.watch(2, [Leak("CJ20", 15.0, onset)], onset + 6 * HOUR))
    later = (each for each in found if each[0].time > START + 7 * DAY)
    ((first, *_),) = (each for each in later if each[-1].finding.kind is not Kind.MODEL_MISMATCH)
    assert (first.finding.kind, 0 <= first.time - onset <= 2 * HOUR) == (Kind.LEAK, True)


def test_a_creeping_leak_is_found_and_not_learned(site):
    (told,) = events(site.watch(2, [Leak("HJ10", 3.0, ONSET, growth=4 * DAY)], ONSET + 5 * DAY))
    assert told[0].time < ONSET + 3 * DAY
    assert told[-1].finding.size == pytest.approx(3, rel=0.3)
    assert site.distance("HJ10", told[-1].finding.elements[0]) <= NEAR


def test_a_second_leak_is_found_while_the_first_is_open(site):
    leaks = [Leak("QJ20", 6.0, ONSET), Leak("CJ20", 12.0, ONSET + DAY)]
    found = site.watch(2, leaks, ONSET + 2 * DAY)
    assert not any(report.clears for report in found)
    for leak, told in zip(leaks, events(found), strict=True):
        assert (told[-1].finding.kind, abs(told[-1].finding.start - leak.start) <= STEP) == (Kind.LEAK, True)
        assert site.distance(leak.node, told[-1].finding.elements[0]) <= NEAR


@pytest.mark.parametrize(
    ("kind", "tag", "size"),
    [
        ("bias", "CENTRE_PRESSURE2", -10.0),
        ("bias", "HILL_FLOW", 8.0),
        ("frozen", "PARK_PRESSURE1", None),
        ("out_of_range", "PARK_FLOW", 1e30),
    ],
)
def test_a_wrong_meter_is_no_leak(site, kind, tag, size):
    told = events(site.watch(2, [Fault(kind, tag, ONSET, size=size)], ONSET + DAY))
    findings = [report.finding for each in told for report in each]
    assert (len(told), {each.meters for each in findings}) == (1, {(tag,)})
    assert {each.kind for each in findings} <= {Kind.INCONSISTENT, Kind.BIAS, Kind(kind)}
    assert kind == "bias" or findings[-1].kind is Kind(kind)


def test_a_burst_before_the_ledger_is_ready_is_not_told_again_by_it(site):
    leak = Leak("CJ20", 8.0, START + 3 * DAY + 2 * HOUR)
    found = replace(site, clean=0).watch(2, [leak], START + 9 * DAY)
    assert (len(events(found)), any(report.clears for report in found)) == (1, False)


def test_two_bursts_in_one_row_stay_two_events_in_the_ledger(site):
    onset = ONSET + 2 * DAY + 15 * HOUR
    found = site.watch(2, [Leak("PJ40", 15.0, onset), Leak("QJ30", 15.0, onset)], onset + 3 * DAY)
    assert not any(report.clears for report in found)
    told = [(each[0].time, each[-1].finding.size) for each in events(found)]
    assert told == [(onset, pytest.approx(15, rel=0.25))] * 2


def test_a_burst_that_empties_a_tank_daily_says_so_once_and_blames_no_meter(site):
    found = site.watch(2, [Leak("HJ10", 25.0, ONSET, ONSET + 2 * DAY)], ONSET + 3 * DAY + 6 * HOUR)
    leak, empty = (each[0].finding for each in events(found))
    assert (leak.kind, empty.kind, empty.elements) == (Kind.LEAK, Kind.UNOBSERVABLE, ("HIGH_TANK",))
    assert [report.outcome for report in found if report.clears] == [Resolution.ENDED] * 2


def test_a_level_that_falls_to_nothing_at_once_is_a_wrong_meter_and_no_empty_tank(site):
    (told,) = events(site.watch(2, [Fault("scale", "HIGH_TANK_LEVEL", ONSET, size=0.0)], ONSET + DAY))
    assert (told[-1].finding.kind, told[-1].finding.meters) == (Kind.FROZEN, ("HIGH_TANK_LEVEL",))


def test_a_meter_that_fails_during_a_leak_is_still_named(site):
    incidents = [Leak("CJ20", 8.0, ONSET), Fault("bias", "HILL_PRESSURE1", ONSET + 12 * HOUR, size=30.0)]
    leak, meter = (each[-1].finding for each in events(site.watch(2, incidents, ONSET + DAY)))
    assert (leak.kind, meter.kind, meter.meters[0]) == (Kind.LEAK, Kind.BIAS, "HILL_PRESSURE1")


def test_flow_meters_alone_give_a_leaks_district_but_no_nearer_place_and_no_certainty(site):
    flows = replace(site, meters=[each for each in site.meters if each.quantity != "pressure"])
    (told,) = events(flows.watch(2, [Leak("PJ20", 6.0, ONSET)], ONSET + 6 * HOUR))
    last = told[-1].finding
    assert (last.meters[0], "leak" in last.summary, last.confidence < 0.9) == ("PARK_FLOW", True, True)
    assert last.kind is Kind.LEAK or "told apart from an error in PARK_FLOW" in last.summary
    assert set(last.area.nodes) == {node for node in flows.junctions if node.startswith("PJ")}


def test_a_checkpoint_keeps_the_leak_and_what_was_learned_though_the_meters_change(site):
    some = rows(site, [Leak("CJ20", 5.0, ONSET, ONSET + DAY)], ONSET + DAY + 8 * HOUR)
    cut, running = (ONSET - START) // STEP + 12, open_estimator(site.inp, site.meters)
    (told,), file = events(reports(running, some[:cut])), io.BytesIO()
    np.savez(file, **running.export())
    file.seek(0)
    saved, expected = dict(np.load(file, allow_pickle=False)), reports(running, some[cut:])
    assert (expected[-1].cause, expected[-1].outcome) == (told[0].cause, Resolution.ENDED)

    same = open_estimator(site.inp, site.meters)
    same.restore(saved)
    for name, array in same.export().items():
        np.testing.assert_array_equal(array, saved[name], name)
    order = [at for at, each in enumerate(site.meters) if each.tag != "HILL_PRESSURE1"][::-1]
    fewer = open_estimator(site.inp, [site.meters[at] for at in order])
    fewer.restore(saved)
    resumed = reports(fewer, [(time, values[order]) for time, values in some[cut:-1]])
    assert {report.cause for report in resumed} == {told[0].cause}
    assert (resumed[-1].time, resumed[-1].outcome) == (expected[-1].time, Resolution.ENDED)

    again = open_estimator(site.inp, site.meters)  # to which that meter is new
    again.restore(fewer.export())
    later = rows(site, [Leak("CJ20", 5.0, ONSET, ONSET + DAY)], ONSET + 3 * DAY)[len(some) - 1 :]
    assert reports(again, later) == []


def test_a_burst_is_raised_within_a_quarter_of_an_hour_once_rows_come_faster(site):
    onset = START + 2 * DAY + 2 * HOUR
    some = rows(site, [Leak("CJ20", 15.0, onset)], onset + 30 * MINUTE, MINUTE)
    (told,) = events(reports(open_estimator(site.inp, site.meters), some[:-60:30] + some[-60:]))
    assert (told[0].finding.kind, told[0].time - onset <= 15 * MINUTE) == (Kind.LEAK, True)


def test_the_ceiling_on_false_events_sets_the_threshold(site):
    some = rows(site, [Leak("CJ20", 5.0, ONSET)], ONSET + 6 * HOUR)
    eager, wary = (reports(open_estimator(site.inp, site.meters, false_events=n), some) for n in (4, 1e-100))
    assert [any("leak" in report.finding.summary for report in each) for each in (eager, wary)] == [
        True,
        False,
    ]


def test_running_on_changes_no_checkpoint(site):
    some, running = rows(site, [], START + 3 * DAY), open_estimator(site.inp, site.meters)
    reports(running, some[:6])
    saved = running.export()
    before = {name: array.copy() for name, array in saved.items()}
    reports(running, some[6:])
    for name, array in before.items():
        np.testing.assert_array_equal(saved[name], array, name)


def test_a_leak_that_stops_for_want_of_pressure_is_not_taken_to_be_repaired(tmp_path):
    def burst(row, values, truth):
        if row == 60:
            truth.call("setnodevalue", truth.nodes.index("V1") + 1, EN.EN_EMITTER, 2.0)

    timer = "[CONTROLS]\nLINK PRV 1 AT CLOCKTIME 1 AM\nLINK PRV 30 AT CLOCKTIME 9 AM"
    path = vary(tmp_path, {"[END]": timer})
    meters = [*METERS, meter(Quantity.FLOW, "PRV", 0.05), meter(Quantity.PRESSURE, "V2", 0.05)]
    pairs = follow(84, burst, plant=path, model=path, meters=meters)
    told = [report for _, result in pairs for report in result.reports]
    assert (len(events(told)), told[-1].finding.kind, told[-1].clears) == (1, Kind.LEAK, False)
