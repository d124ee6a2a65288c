"""Changes in the water, and in how the plant is run."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.times import DAY, HOUR
from simulators.faults import Fault, inject
from tests.baseline.plant import (
    METERS,
    PER_DAY,
    STEP,
    TAGS,
    day,
    events_of,
    plant,
    rows_of,
    run,
    steady,
)

FLOW = (Meter("F", Quantity.FLOW, "L/s", 1e-3, group="north"),)


def test_a_burst_is_a_leak_with_its_size_until_it_is_repaired():
    [event] = run(*plant(26, leak=lambda time: 5.0 * ((time >= day(16)) & (time < day(23))))).events
    assert event.finding.kind == "leak"
    assert event.finding.meters[0] in ("EAST", "IN")
    assert (event.finding.size, event.finding.unit) == (pytest.approx(5.0, rel=0.2), "L/s")
    assert event.raised - day(16) <= 2 * STEP
    assert day(23) <= event.cleared <= day(23) + 6 * HOUR


def test_a_step_after_a_spike_is_still_open_after_thirty_days():
    time, flow = steady(50)
    flow[time == day(15)] = 2000.0
    flow[time >= day(15) + 2 * HOUR] += 4.0
    [event] = run(time, flow, FLOW).events
    assert (event.finding.kind, event.finding.elements, event.cleared) == ("leak", ("north",), None)
    assert event.finding.start == day(15) + 2 * HOUR
    assert "cannot yet be told apart from an error in F" in event.finding.summary


def test_a_second_leak_is_found_under_the_first_and_each_clears_with_its_repair():
    time, flow = steady(40)
    flow[:, 0] += 4.0 * ((time >= day(16)) & (time < day(30))) + 2.0 * ((time >= day(22)) & (time < day(36)))
    first, second = run(time, flow, FLOW).events
    assert [first.finding.size, second.finding.size] == pytest.approx([4.0, 2.0], rel=0.15)
    for event, start, end in ((first, 16, 30), (second, 22, 36)):
        assert 0 <= event.raised - day(start) <= HOUR
        assert 0 <= event.cleared - day(end) <= 6 * HOUR


@pytest.mark.parametrize(("kind", "size", "hours"), [("bias", 3.0, 5), ("bias", 3.0, 60), ("scale", 1.5, 30)])
def test_an_accepted_change_is_the_new_normal_and_a_later_fault_still_shows(kind, size, hours):
    time, readings = plant(32)
    faults = [Fault(kind, "WEST", day(15), None, size), Fault("bias", "WEST", day(31), None, -4.0)]
    readings, cut = inject(time, readings, TAGS, faults), int(np.searchsorted(time, day(15) + hours * HOUR))
    detector = run(time[:cut], readings[:cut]).detector
    [cause] = detector.standing
    assert [report.outcome for report in detector.accept(cause, time[cut - 1])] == ["accepted"]
    [event] = events_of(detector.judge(rows_of(time[cut:], readings[cut:])).reports)
    assert (event.finding.meters, event.finding.start) == (("WEST",), day(31))


def test_an_accepted_leak_is_the_new_normal():
    time, flow = steady(25)
    flow[time >= day(15)] += 4.0
    detector = run(time[: 18 * PER_DAY], flow[: 18 * PER_DAY], FLOW).detector
    detector.accept(*detector.standing, time[18 * PER_DAY - 1])
    after = detector.judge(rows_of(time[18 * PER_DAY :], flow[18 * PER_DAY :], FLOW))
    assert after.reports == []
    np.testing.assert_allclose(after.estimate, 0.024, rtol=0.01)


def test_a_creeping_leak_is_not_absorbed():
    time, flow = steady(60)
    flow[:, 0] += 0.08 * np.clip((time - day(20)) / DAY, 0, 30)
    [event] = run(time, flow, FLOW).events
    assert event.raised < day(30)
    assert (event.finding.kind, event.cleared) == ("leak", None)


def test_a_nightly_pump_is_quiet_until_it_runs_with_no_flow():
    time, flow = steady(17)
    running = ((time % DAY >= HOUR) & (time % DAY < 3 * HOUR)).astype(float)
    flow[:, 0] += 30 * running * (time < day(16))
    [event] = run(
        time, np.column_stack([flow, running]), (*FLOW, Meter("S", Quantity.STATUS, group="north"))
    ).events
    assert day(16) + HOUR <= event.raised <= day(16) + HOUR + 2 * STEP


def test_a_pump_that_starts_out_of_turn_is_raised_at_once():
    time, readings = plant(16)
    level, running = readings[:, TAGS.index("TANK")], readings[:, TAGS.index("RUN")]
    row = next(
        row for row in range(15 * PER_DAY, len(time)) if not running[row - 1] and 3.0 < level[row] < 3.4
    )
    # A row from an ordinary run of the pump, so that only the moment of its start is wrong.
    like = (
        (running > 0)
        & (np.abs(level - level[row]) < 0.08)
        & (np.abs(time % DAY - time[row] % DAY) <= 2 * HOUR)
    )
    readings[row] = readings[np.flatnonzero(like)[0]] if like.any() else readings[row]
    readings[row, TAGS.index("RUN")], readings[row, TAGS.index("PUMP")] = 1.0, 14.0
    [event] = run(time[: row + 1], readings[: row + 1]).events
    assert "went on with TANK" in event.finding.summary


def test_a_tag_that_never_moved_is_raised_when_it_does():
    time, readings = plant(16)
    standby = 25.0 * (time >= day(15))
    result = run(
        time, np.column_stack([readings, standby]), (*METERS, Meter("STANDBY", Quantity.FLOW, "L/s", 1e-3))
    )
    assert [event.finding.meters for event in result.events] == [("STANDBY",)]


def test_a_standby_pump_that_comes_into_daily_use_is_said_once():
    time, readings = plant(45)
    runs = (time >= day(16)) & (time % DAY >= 9 * HOUR) & (time % DAY < 11 * HOUR)
    result = run(time, np.column_stack([readings, runs]), (*METERS, Meter("STANDBY", Quantity.STATUS)))
    [event] = result.events
    assert (event.finding.meters[0], event.finding.start) == ("STANDBY", day(16) + 9 * HOUR)


def test_a_tag_that_never_moved_learns_no_noise_from_being_set_aside():
    time, readings = plant(50)
    idle = 9999.0 * ((time >= day(15)) & (time < day(16)))
    result = run(
        time, np.column_stack([readings, idle]), (*METERS, Meter("IDLE", Quantity.FLOW, "L/s", 1e-3))
    )
    width = (result.judged.upper - result.judged.lower)[:, -1]
    assert [event.finding.kind for event in result.events] == ["out_of_range"]
    assert width[17 * PER_DAY :].min() > 0.5 * width[14 * PER_DAY + 9]


def test_the_daily_pattern_follows_local_time_over_a_change_of_the_clocks():
    time, flow = steady(24)
    time = time + 72 * DAY  # London's clocks go forward on day 18
    local = time + HOUR * (time >= day(90) + HOUR)
    flow[:, 0] += 15.0 * np.clip(np.sin(2 * np.pi * (local % DAY) / DAY), 0, None)
    assert run(time, flow, FLOW, timezone="Europe/London").events == []
    assert run(time, flow, FLOW).events != []


def test_a_leak_behind_two_inlets_is_one_event_of_their_sum():
    time, readings = plant(17, leak=lambda time: 5.0 * (time >= day(15)))
    share = 0.6 + 0.005 * np.random.default_rng(1).standard_normal(len(time))
    east, heads = readings[:, TAGS.index("EAST")], [TAGS.index(tag) for tag in ("P2", "P4")]
    meters = [*(Meter(tag, Quantity.FLOW, "L/s", 1e-3) for tag in "AB"), *(METERS[at] for at in heads)]
    (event,) = run(
        time, np.column_stack([east * share, east * (1 - share), readings[:, heads]]), meters
    ).events
    assert "through A and B" in event.finding.summary
    assert event.finding.size == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(("seed", "rate"), [(0, 1.5), (1, 0.7), (2, 0.7)])
def test_a_leak_that_grows_for_days_is_one_event_and_blames_no_meter(seed, rate):
    time, readings = plant(19, seed, lambda time: rate * np.clip((time - day(15)) / DAY, 0, 3))
    east = [TAGS.index(tag) for tag in ("EAST", "P2", "P4")]
    events = run(time, readings[:, east], [METERS[at] for at in east]).events
    assert [(event.finding.kind, event.cleared) for event in events] == [("leak", None)]


@pytest.mark.parametrize("into_the_tank", [1, -1])
def test_a_leak_drains_a_tank_whichever_way_its_flow_is_counted(into_the_tank):
    time, readings = plant(15)
    level = readings[:, TAGS.index("TANK")]
    flow = into_the_tank * np.diff(level, prepend=level[0]) / 0.009
    result = run(time, np.column_stack([flow, level]), (*FLOW, replace(METERS[-1], group="north")))
    (group,) = result.detector._baselines.groups.values()
    assert group.habits.outward[0] == -into_the_tank


def test_a_code_from_every_meter_at_once_is_quoted_and_is_no_burst():
    time, readings = plant(17)
    readings[(time >= day(15)) & (time < day(15.1))] = -9999
    events = run(time, readings).events
    assert {(event.finding.kind, event.outcome) for event in events} == {("out_of_range", "ended")}
    assert all("-9999" in event.finding.summary for event in events)


def test_a_logger_with_no_pressure_from_the_start_is_raised_and_its_repair_is_not():
    time, readings = plant(28)
    dead = readings[:, -1] * (time >= day(17))
    meters = (*METERS, Meter("DEAD", Quantity.PRESSURE, "m", PASCALS_PER_METRE))
    [event] = run(time, np.column_stack([readings, dead]), meters).events
    assert (event.finding.kind, event.finding.meters, event.finding.end) == ("frozen", ("DEAD",), day(17))


def test_a_flow_that_has_never_run_is_no_inlet_with_a_leak():
    time, readings = plant(18)
    meters = (*METERS, Meter("NEW", Quantity.FLOW, "L/s", 1e-3))
    events = run(time, np.column_stack([readings, readings[:, 0] * (time >= day(15))]), meters).events
    assert {event.finding.kind for event in events} == {"inconsistent"}
