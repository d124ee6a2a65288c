from dataclasses import replace

import pytest

from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.times import HOUR
from monitor.events.tracker import Tracker
from tests.feeding import START, stored

BIAS = Finding(Kind.BIAS, START, "too high", ("P1",), size=0.5, unit="m")
ODD = Finding(Kind.INCONSISTENT, START, "odd", ("P1", "P2"), size=float("inf"))
SEEN = Finding(Kind.LEAK, START, "more inflow", ("F1", "P1"), ("east",))
PLACED = Finding(Kind.LEAK, START + HOUR, "near J7", ("P2",), ("J7", "J8"))


def tracking(**findings):
    tracker = Tracker()
    for cause, finding in findings.items():
        tracker.apply(Report(START, cause, finding))
    return tracker


def test_an_event_is_raised_revised_and_cleared_and_its_return_is_a_new_one():
    tracker = Tracker()
    raised = tracker.apply(Report(START, "a", ODD))
    assert tracker.alarm
    assert tracker.apply(Report(START + 1, "a", ODD)) is None
    assert tracker.apply(Report(START + 2, "a", BIAS)) == replace(raised, finding=BIAS)
    assert tracker.apply(Report(START + 3, "a", None)) == replace(
        raised, finding=replace(BIAS, end=START + 3), cleared=START + 3, outcome=Resolution.ENDED
    )
    assert not tracker.alarm
    assert tracker.apply(Report(START + 4, "a", None)) is None
    assert tracker.apply(Report(START + 5, "a", BIAS)).id != raised.id


def test_an_event_ends_when_its_cause_did_and_clears_when_that_is_known():
    ended = replace(PLACED, end=START + 2 * HOUR)
    cleared = tracking(a=PLACED).apply(Report(START + 3 * HOUR, "a", ended, Resolution.ENDED))
    assert (cleared.finding, cleared.cleared, cleared.outcome) == (ended, START + 3 * HOUR, "ended")


@pytest.mark.parametrize("outcome", [Resolution.WITHDRAWN, Resolution.NEW_NORMAL])
def test_what_clears_without_ending_keeps_its_diagnosis_and_has_no_end(outcome):
    cleared = tracking(a=PLACED).apply(Report(START + 3 * HOUR, "a", None, outcome))
    assert (cleared.finding, cleared.state, cleared.outcome) == (PLACED, "cleared", outcome)


@pytest.mark.parametrize(("first", "second"), [(SEEN, PLACED), (SEEN, SEEN), (ODD, BIAS)])
def test_two_causes_are_two_events_however_alike_and_each_clears_alone(first, second):
    tracker = tracking(a=first, b=second)
    one, other = tracker.open
    assert (one.finding, other.finding, tracker.causes_of(other.id)) == (first, second, ["b"])
    assert tracker.apply(Report(START + HOUR, "a", None)).id == one.id
    assert (tracker.open, tracker.alarm) == ((other,), True)


def test_missing_data_is_no_alarm_and_hides_no_fault():
    missing = Finding(Kind.NO_DATA, START, "silent", ("P1",))
    assert not tracking(silence=missing).alarm
    assert tracking(silence=missing, a=BIAS).alarm


def test_a_restored_tracker_goes_on_alike():
    tracker = tracking(a=ODD, b=BIAS, c=PLACED)
    restored = Tracker(stored(tracker.save()))
    assert restored.open == tracker.open
    for report in (Report(START, "b", None), Report(START, "d", replace(BIAS, meters=("P9",)))):
        assert restored.apply(report) == tracker.apply(report)
