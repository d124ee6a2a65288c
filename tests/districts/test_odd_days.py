"""Holidays and changes of the clocks, as the baseline sees them at an inlet."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monitor.domain.findings import Kind
from monitor.domain.inputs import Readings, SourceStatus
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from monitor.engine.local_time import to_local
from tests.districts.flows import PATTERN, SETTINGS, flow
from tests.feeding import START, stored

TIME = START + HOUR * np.arange(56 * 24)
LOCAL = to_local(TIME, ZoneInfo("Europe/Rome"))
DAYS, CHANGE, HOLIDAY = (LOCAL - START) // DAY, 27 * 24 + 1, 53  # the last is Friday 25 April


def drawn(local=LOCAL, free=()):
    """On a day off, people rise two hours later."""
    late = 2 * ((DAYS % 7 == 6) | np.isin(DAYS, free))
    return (3 + 10 * PATTERN[(local // HOUR - late) % 24]) * np.random.default_rng(0).normal(
        1, 0.02, len(TIME)
    )


def changes(values, batch=10**4, holidays="IT"):
    meters, found = [flow("A", "Low")], []
    settings = replace(SETTINGS, learn=21 * DAY, timezone="Europe/Rome", holidays=holidays)
    engine = Engine(meters, settings)
    engine.step([SourceStatus("s", True, 0)])
    for first in range(0, len(TIME), batch):
        rows = slice(first, first + batch)
        found += engine.step([Readings("s", 0 * TIME[rows], TIME[rows], values[rows])]).changes
        engine = Engine(meters, settings, stored(engine.save()))
    return found


def test_a_holiday_may_be_like_a_sunday_or_like_any_other_day():
    assert changes(drawn(free=[HOLIDAY]), holidays="")
    assert changes(drawn(free=[HOLIDAY])) == changes(drawn()) == []


def test_a_burst_on_a_holiday_is_found_at_once_in_any_batches():
    began = HOLIDAY * 24 + 11
    values = drawn(free=[HOLIDAY]) + 6 * (TIME[began] <= TIME)
    first, *_ = whole = changes(values)
    assert (first.finding.kind, first.raised) == (Kind.LEAK, pytest.approx(TIME[began], abs=HOUR))
    assert changes(values, batch=began - 3) == whole


def test_a_doubled_hour_and_customers_who_keep_the_old_time_are_no_events():
    row = np.arange(len(TIME)) - CHANGE
    assert changes(drawn(LOCAL - HOUR * ((row >= 0) & (row < 48))) * (1 + (row == 0))) == []
