"""A held value, and what its meter says afterwards under a stamp that cannot be used."""

import numpy as np
import pytest

from monitor.domain.inputs import Tick
from monitor.domain.meters import Meter, Reporting
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.window.builder import RowBuilder
from tests.feeding import START, connected, on_the_wall, readings, stored

WRONG = pytest.mark.parametrize("stamp", [SECOND, START - HOUR, START + 400 * DAY])
HOLDING = pytest.mark.parametrize("reporting", [Reporting.ON_CHANGE, Reporting.AUTO])


def held(reporting, said):
    """The first meter's value in the last row, and its `no_data` reports. `said` is by the minute."""
    site = [Meter("P", source="s", reporting=reporting), Meter("steady", source="s")]
    said = {0: [(START, 44.0)], 1: [(START + MINUTE, 44.5)], 9: [(START + 9 * MINUTE, 44.79)]} | said
    builder, reports = RowBuilder(site, on_the_wall()), []
    builder.step(connected())
    for minute in range(60):
        time = START + minute * MINUTE
        own = [(0, stamp, value) for stamp, value in said.get(minute, ())]
        closed = builder.step([Tick(time), readings([(1, time, minute), *own])])
        reports += closed.reports
        if minute == 30:
            builder = RowBuilder(site, on_the_wall(), stored(builder.save()))
    value = closed.rows.values[-1, 0]
    return None if np.isnan(value) else value, bool(reports)


@HOLDING
@WRONG
@pytest.mark.parametrize("minute", [10, 20])  # while the held value's row is open, and after
def test_a_refused_change_ends_the_hold(reporting, stamp, minute):
    assert held(reporting, {minute: [(stamp, 1.0)]}) == (None, True)


@HOLDING
@WRONG
def test_a_refused_word_that_agrees_leaves_it(reporting, stamp):
    assert held(reporting, {20: [(stamp, 44.79)]}) == (44.79, False)


@WRONG
def test_the_last_word_decides(stamp):
    good, wrong = (START + 20 * MINUTE, 2.0), (stamp, 1.0)
    assert held(Reporting.ON_CHANGE, {20: [wrong, good]}) == (2.0, False)
    assert held(Reporting.ON_CHANGE, {19: [wrong], 20: [good]}) == (2.0, False)
    assert held(Reporting.ON_CHANGE, {20: [good, wrong]}) == (None, True)


@HOLDING
def test_a_reading_that_comes_again_or_fills_a_gap_leaves_it(reporting):
    assert held(reporting, {20: [(START, 44.0)], 25: [(START + 5 * MINUTE, 44.6)]}) == (44.79, False)


def test_a_change_too_late_for_its_row_ends_a_hold_that_was_only_inferred():
    assert held(Reporting.AUTO, {20: [(START + 12 * MINUTE, 1.0)]}) == (None, True)
