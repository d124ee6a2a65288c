"""Each of the judge's rules has a scenario that goes right with it, and wrong without it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.detection import runs
from benchmarks.detection.ablations import RULES, without
from benchmarks.detection.networks import network
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, HOUR, MINUTE
from simulators.leaks import Leak
from simulators.simulation import START
from tests.baseline.plant import TAGS, day, plant, run, steady
from tests.diagnosis import test_bursts as bursts
from tests.diagnosis.scenarios import events_for, is_right
from tests.needs import shared

FLOW = (Meter("F", Quantity.FLOW, "L/s", 1e-3),)
TAG = (Meter("CHLORINE"),)


def outcomes(events):
    return [(event.finding.kind.value, event.outcome) for event in events]


def alone(meters, days, change):
    """One meter that nothing checks. `change` is of the time in days."""
    time, readings = steady(days)
    return run(time, readings + change((time - day(0)) / DAY)[:, None], meters).events


def one_wild_row_is_no_event():
    return not alone(FLOW, 16, lambda days: 50.0 * (days == 15))


def a_bias_that_grows_is_one_event():
    return len(events_for([("bias", "P2", 2.0, 10, 150), ("bias", "P2", 4.0, 80, 150)])) == 1


def a_fall_that_shows_first_at_one_logger_is_a_burst():
    time, readings = bursts.pressures()
    fall = 0.6 * np.array(bursts.NEAR)
    readings[(time >= bursts.ONSET) & (time < bursts.ONSET + 5 * MINUTE)] -= fall
    readings[time == bursts.ONSET - MINUTE, 0] -= fall[0]
    events = run(time, readings, bursts.LOGGERS, step=MINUTE, learn=4 * DAY).events
    return [event.finding.severity for event in events] == ["critical"]


def heads_that_change(**changes):
    """By so many metres times a swell, from and to these days."""
    time, readings = plant(18)
    days, swell = (time - day(0)) / DAY, np.random.default_rng(1).uniform(0.2, 1.8, (len(TAGS), len(time)))
    for tag, (size, first, last, erratic) in changes.items():
        at = TAGS.index(tag)
        readings[:, at] += size * swell[at] ** erratic * ((days >= first) & (days < last))
    return run(time, readings).events


def erratic_meters_that_begin_together_are_named_by_one_event():
    events = heads_that_change(P2=(5, 15, 16, 1), P3=(5, 15, 16, 1))
    return [set(event.finding.meters) for event in events] == [{"P2", "P3"}]


def more_that_is_unexplained_is_no_second_event():
    return len(heads_that_change(P2=(5, 15, 17, 1), P3=(5, 15.5, 16, 1))) == 1


def an_unchecked_step_becomes_the_normal():
    return outcomes(alone(TAG, 18, lambda days: 2.0 * (days >= 15))) == [("inconsistent", "new_normal")]


def going_back_after_a_fortnight_is_no_event():
    return len(alone(TAG, 31, lambda days: 2.0 * ((days >= 15) & (days < 29)))) == 1


def a_daily_habit_is_said_once():
    return len(alone(TAG, 19, lambda days: 3.0 * ((days >= 15) & (days % 1 < 0.1)))) == 1


def a_leak_that_ebbs_away_clears():
    events = alone(FLOW, 40, lambda days: 3.0 * (days >= 15) * np.clip(1 - (days - 15) / 20, 0, 1))
    return [(event.finding.kind, event.cleared is None) for event in events] == [("leak", False)]


def a_burst_on_a_growing_leak_leaves_it_its_size():
    events = alone(FLOW, 23, lambda days: np.clip(days - 15, 0, 3) + 4 * ((days >= 17.5) & (days < 21)))
    return outcomes(events) == [("leak", None), ("leak", "ended")]


def a_drift_that_is_put_nearly_right_has_ended():
    events = events_for([("drift", "P2", 2.0, 10, 80), ("bias", "P2", 0.6, 80, 999)], days=17)
    return outcomes(events)[0] == ("drift", "ended")


def a_meter_that_fails_during_a_wider_change_is_given_its_whole_error():
    wider = [("bias", tag, size, 10, 90) for tag, size in {"P1": 3, "P2": 2, "P3": 4, "P4": 3}.items()]
    last = events_for([*wider, ("bias", "P1", 6.0, 40, 70)])[-1].finding
    return last.meters == ("P1",) and last.size == pytest.approx(9, rel=0.1)


def the_season_is_not_put_down_to_a_burst():
    events = alone(FLOW, 50, lambda days: (4.0 + 0.03 * (days - 15)) * (days >= 15))
    return [event.finding.size for event in events] == pytest.approx([4], rel=0.1)


def in_a_town(name, days, leak):
    table = network(name).table([leak]).rows(slice(days * 96))
    return runs.run(table, runs.new_engine(table)).events


def a_leak_that_begins_at_night_outlasts_the_dawn():
    events = in_a_town("town-721-30-300", 17, Leak("HJ33", 2.0, START + 15 * DAY))
    return outcomes(events) == [("leak", None)] and events[0].finding.start == START + 15 * DAY


def an_old_leaks_repair_gets_no_meter_blamed():
    events = in_a_town("town-3-60-600", 19, Leak("Z2_PJ60", 6.6, START, START + 16 * DAY))
    return {event.finding.kind for event in events} == {"inconsistent"}


def a_leak_that_only_loggers_show_gets_none_blamed():
    shared("networks/modena.inp")
    events = in_a_town("modena", 16, Leak("227", 100.0, START + 15 * DAY + 18 * HOUR))
    return {event.finding.kind for event in events} == {"inconsistent"}


def a_logger_beside_a_large_leak_is_not_left_blamed():
    events = in_a_town("town-106-56-500", 16, Leak("Z1_CJ53", 6.5, START + 15 * DAY + 8 * HOUR))
    return {event.finding.kind for event in events} - {"inconsistent"} == {"leak"}


def a_burst_in_a_real_city_has_no_echo():
    table, onset = runs.read(str(shared("sx/readings.csv.gz"))), runs.instant("2015-03-31T03:00")
    table = table.rows(slice(*np.searchsorted(table.time, [onset - 6 * DAY, onset + 30 * MINUTE])))
    loggers = [at for at, tag in enumerate(table.tags) if tag.startswith("P")]
    table.values[np.ix_((table.time >= onset) & (table.time < onset + 7 * MINUTE), loggers)] -= 5
    table = replace(table, meters=[Meter(tag, Quantity.HEAD, "m") for tag in table.tags])
    events = runs.run(table, runs.new_engine(table, onset - 60 * MINUTE)).events
    return [event.finding.severity for event in events] == ["critical"]


SCENARIOS = {
    "confirming": one_wild_row_is_no_event,
    "faults at once": partial(is_right, [("scale", "P2", 1.5, 36, 179), ("bias", "IN", 8.0, 36, 150)]),
    "second thoughts": partial(is_right, [("bias", "IN", 8.0, 48, 150), ("reversed", "WEST", None, 48, 153)]),
    "changes in an open cause": a_bias_that_grows_is_one_event,
    "a fall's first meter": a_fall_that_shows_first_at_one_logger_is_a_burst,
    "widening the unexplained": erratic_meters_that_begin_together_are_named_by_one_event,
    "one unexplained event": more_that_is_unexplained_is_no_second_event,
    "swaps": partial(is_right, [("swapped", "P2", "P4", 50, 105)]),
    "the water behind an inlet": a_leak_that_begins_at_night_outlasts_the_dawn,
    "unsettled meters": an_old_leaks_repair_gets_no_meter_blamed,
    "neighbours that fell too": a_leak_that_only_loggers_show_gets_none_blamed,
    "falling as a leak begins": a_logger_beside_a_large_leak_is_not_left_blamed,
    "waiting until it is plain": a_burst_in_a_real_city_has_no_echo,
    "faults that hide": partial(
        is_right, [("out_of_range", "P2", 9999, 74, 218), ("frozen", "IN", None, 89, 168)]
    ),
    "ending what has shrunk": a_drift_that_is_put_nearly_right_has_ended,
    "one cause a meter": a_meter_that_fails_during_a_wider_change_is_given_its_whole_error,
    "withdrawing what has faded": a_leak_that_ebbs_away_clears,
    "the new normal": an_unchecked_step_becomes_the_normal,
    "undoing a new normal": going_back_after_a_fortnight_is_no_event,
    "saying it once": a_daily_habit_is_said_once,
    "a leak beneath another": a_burst_on_a_growing_leak_leaves_it_its_size,
    "holding a burst's size": the_season_is_not_put_down_to_a_burst,
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_earns_its_place(rule):
    assert SCENARIOS[rule]()
    with without(rule):
        assert not SCENARIOS[rule]()
