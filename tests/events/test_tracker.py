from dataclasses import replace

import pytest

from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.times import DAY, HOUR
from monitor.events.tracker import Tracker
from tests.feeding import START, stored

BIAS = Finding(Kind.BIAS, START, "too high", ("P1",), size=0.5, unit="m")
ODD = Finding(Kind.INCONSISTENT, START, "odd", ("P1", "P2"), size=float("inf"))
SEEN = Finding(Kind.LEAK, START, "more inflow", ("F1", "P1"), ("east",))
PLACED = Finding(Kind.LEAK, START + HOUR, "near J7", ("P2",), ("J7", "J8"))


def tracking(**findings):
    tracker = Tracker()
    for analysis, finding in findings.items():
        tracker.apply(Report(START, f"{analysis}/1", finding))
    return tracker


def test_an_event_is_raised_revised_and_cleared_and_its_return_is_a_new_one():
    tracker = Tracker()
    raised = tracker.apply(Report(START, "learned/1", ODD))
    assert tracker.alarm
    assert tracker.apply(Report(START + 1, "learned/1", ODD)) is None
    assert tracker.apply(Report(START + 2, "learned/1", BIAS)) == replace(raised, finding=BIAS)
    assert tracker.apply(Report(START + 3, "learned/1", None)) == replace(
        raised, finding=BIAS, cleared=START + 3
    )
    assert not tracker.alarm
    assert tracker.apply(Report(START + 4, "learned/1", None)) is None
    assert tracker.apply(Report(START + 5, "learned/1", BIAS)).id != raised.id


def test_two_analyses_that_blame_one_meter_share_an_event_until_both_withdraw():
    tracker = tracking(network=ODD, learned=BIAS)
    assert [event.finding for event in tracker.open] == [BIAS]
    assert tracker.apply(Report(START, "learned/1", None)) is None
    cleared = tracker.apply(Report(START, "network/1", None))
    assert (cleared.finding, cleared.cleared) == (BIAS, START)


def test_either_of_two_swapped_meters_belongs_to_the_swap():
    swap = Finding(Kind.SWAPPED, START, "swapped", ("P2", "P1"))
    assert len(tracking(learned=swap, network=BIAS).open) == 1


def test_missing_data_is_no_alarm_and_hides_no_fault():
    missing = Finding(Kind.NO_DATA, START, "silent", ("P1",))
    assert not tracking(silence=missing).alarm
    assert len(tracking(silence=missing, learned=BIAS).open) == 2


@pytest.mark.parametrize(
    "findings", [{"learned": SEEN, "network": PLACED}, {"network": PLACED, "learned": SEEN}]
)
def test_one_leak_is_one_event_at_the_place_that_the_network_gives(findings):
    (event,) = tracking(**findings).open
    assert (event.finding.elements, event.finding.meters) == (("J7", "J8"), ("P2", "F1", "P1"))


def test_the_misfit_that_a_leak_causes_is_that_leak():
    mismatch = Finding(Kind.MODEL_MISMATCH, START, "no fit", ("P3", "F1"))
    assert [event.finding for event in tracking(network=mismatch, learned=SEEN).open] == [SEEN]


def test_leaks_of_other_onsets_or_from_one_analysis_stay_apart():
    assert len(tracking(learned=SEEN, network=replace(PLACED, start=START + 3 * DAY)).open) == 2
    tracker = tracking(learned=SEEN)
    tracker.apply(Report(START, "learned/2", SEEN))
    assert len(tracker.open) == 2


def test_a_restored_tracker_goes_on_alike():
    tracker = tracking(network=ODD, learned=BIAS, other=PLACED)
    restored = Tracker(stored(tracker.save()))
    assert restored.open == tracker.open
    for report in (
        Report(START, "learned/1", None),
        Report(START, "learned/2", replace(BIAS, meters=("P9",))),
    ):
        assert restored.apply(report) == tracker.apply(report)


def test_two_events_become_the_earlier_one_when_a_revision_shows_them_to_be_one_leak():
    tracker = tracking(learned=BIAS, network=PLACED)
    first, second = tracker.open
    assert tracker.merge("learned/1", START) == []
    tracker.apply(Report(START + HOUR, "learned/1", SEEN))
    ended, kept = tracker.merge("learned/1", START + HOUR)
    assert (ended.id, ended.cleared, first.id in ended.finding.summary) == (second.id, START + HOUR, True)
    assert tracker.open == (kept,)
    assert (kept.id, kept.finding.elements) == (first.id, PLACED.elements)
    assert tracker.apply(Report(START + DAY, "network/1", None)).cleared is None


@pytest.mark.parametrize(("tag", "hours", "events"), [("P2", 1, 1), ("P1", 1, 2), ("P2", 8, 2)])
def test_a_bias_that_begins_with_a_placed_leak_in_a_meter_that_feels_it_is_that_leak(tag, hours, events):
    tracker = tracking(learned=replace(BIAS, meters=(tag,), start=START + hours * HOUR), network=PLACED)
    assert len(tracker.open) == events
    assert tracker.open[-1].finding == PLACED
