"""Which meter is wrong, and how."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import HOUR
from simulators.faults import Fault, inject
from tests.baseline.plant import METERS, PER_DAY, STEP, TAGS, day, plant, run

ONSET, END = day(15.3), day(18.3)


@pytest.fixture(scope="module")
def clean():
    return plant(20)


def faulty(clean, *faults):
    return run(clean[0], inject(*clean, TAGS, faults))


@pytest.mark.parametrize(
    ("kind", "tag", "size", "other", "error"),
    [
        ("bias", "P2", 1.5, None, 1.5),
        ("bias", "WEST", -3.0, None, -3.0),
        ("drift", "P3", 1.0, None, 2.7),
        ("scale", "EAST", 1.4, None, None),
        ("scale", "PUMP", 0.6, None, None),
        ("reversed", "WEST", None, None, None),
        ("swapped", "P2", None, "P4", None),
        ("frozen", "P1", None, None, None),
        ("out_of_range", "P4", 999.0, None, None),
    ],
)
def test_a_fault_is_one_event_with_its_meter_kind_onset_and_size(clean, kind, tag, size, other, error):
    [event] = faulty(clean, Fault(kind, tag, ONSET, END, size, other)).events
    assert (event.finding.kind.value, set(event.finding.meters)) == (kind, {tag, other} - {None})
    assert abs(event.finding.start - ONSET) <= (6 if tag == "PUMP" or kind == "drift" else 1) * HOUR
    assert END <= event.cleared <= END + 10 * HOUR
    assert tag in event.finding.summary
    if error is not None:
        assert event.finding.size == pytest.approx(error, rel=0.2)
        assert event.finding.unit == METERS[TAGS.index(tag)].unit


def test_a_logger_with_no_pressure_may_be_on_a_main_that_is_shut_off(clean):
    meters = [replace(each, quantity=Quantity.PRESSURE) if each.tag == "P2" else each for each in METERS]
    readings = inject(*clean, TAGS, [Fault("scale", "P2", ONSET, size=0.002)])
    [event] = run(clean[0], readings, meters).events
    assert event.finding.summary.startswith("P2 reads no pressure. Check the logger")


def test_a_condemned_meter_has_a_virtual_one_and_drags_no_other(clean):
    result = faulty(clean, Fault("bias", "P2", ONSET, None, 50.0))
    during = clean[0] >= ONSET
    error = result.judged.estimate[during][:, 3:7] - clean[1][during][:, 3:7]
    assert np.abs(error).max() < 0.8


def test_a_second_fault_is_its_own_event(clean):
    result = faulty(clean, Fault("bias", "P2", ONSET, None, 2.0), Fault("reversed", "WEST", day(17)))
    assert result.told == [("bias", "P2"), ("reversed", "WEST")]
    assert [event.cleared for event in result.events] == [None, None]


@pytest.mark.parametrize("rows", [8, PER_DAY])
@pytest.mark.parametrize(("kind", "size"), [("bias", 2.0), ("frozen", None), ("out_of_range", 9999.0)])
def test_a_fault_is_found_at_a_meter_that_leans_on_one_whose_event_is_open(clean, kind, size, rows):
    onset = day(15) + rows * STEP
    result = faulty(clean, Fault(kind, "P2", day(15), None, size), Fault("bias", "P4", onset, day(17), -1.5))
    assert sorted(result.told) == sorted([(kind, "P2"), ("bias", "P4")])
    first, second = sorted(result.events, key=lambda event: event.finding.start)
    assert onset <= second.raised <= onset + 3 * STEP
    assert (first.cleared, second.outcome) == (None, "ended")


def test_a_fault_outlasts_the_window_and_the_others_go_on_learning():
    time, readings = plant(60)
    readings[:, TAGS.index("P3")] += 0.4 * (time - time[0]) / (time[-1] - time[0])  # a season
    faults = [Fault("frozen", "P2", ONSET), Fault("bias", "P4", day(58), None, 2.0)]
    result = run(time, inject(time, readings, TAGS, faults))
    assert result.told == [("frozen", "P2"), ("bias", "P4")]
    assert result.events[0].cleared is None
    np.testing.assert_allclose(
        result.judged.estimate[-9 * PER_DAY :, 4], readings[-9 * PER_DAY :, 4], atol=1.5
    )


def test_one_wild_sample_is_no_event_and_is_not_learned(clean):
    time, readings = clean[0], clean[1].copy()
    readings[[5 * PER_DAY, 15 * PER_DAY], TAGS.index("P2")] = 5000.0
    result = run(time, inject(time, readings, TAGS, [Fault("bias", "P2", day(19), None, 1.0)]))
    assert result.told == [("bias", "P2")]
    assert result.judged.score[15 * PER_DAY] > 1


def test_a_fault_in_the_learning_history_is_not_taken_for_normal(clean):
    result = faulty(
        clean, Fault("bias", "P2", day(4), day(5.5), 3.0), Fault("bias", "P2", day(17), None, 1.0)
    )
    assert result.told == [("bias", "P2")]


def test_a_status_that_says_on_with_no_flow_is_raised(clean):
    time, readings = clean[0], clean[1].copy()
    readings[time >= ONSET, TAGS.index("RUN")] = 1.0
    [event] = run(time, readings).events
    assert event.finding.meters[0] == "RUN"


def test_meters_that_go_wrong_at_once_do_not_excuse_each_other():
    rng, time = np.random.default_rng(0), plant(16)[0]
    meters = [Meter(f"P{number}") for number in range(30)]
    readings = 50 + rng.standard_normal((len(time), 1)) + 0.05 * rng.standard_normal((len(time), 30))
    readings[time >= day(15), :3] += 1.0
    events = run(time, readings, meters, false_events=0.5).events
    assert {tag for event in events for tag in event.finding.meters} == {"P0", "P1", "P2"}
    assert events[0].raised <= day(15) + 2 * STEP
