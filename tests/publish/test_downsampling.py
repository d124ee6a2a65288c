from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.domain.meters import Meter
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, MINUTE
from monitor.publish.charts.downsampling import Downsampled, Lines
from monitor.publish.charts.numbers import as_json
from monitor.publish.recent import Recent


def lines(minutes, readings):
    """One column, whose band is from 8 to 12."""
    values = np.array([[[reading], [8], [12]] for reading in readings], np.float32).reshape(-1, 3, 1)
    return Lines(np.array(minutes, np.int64) * MINUTE, values)


def test_a_stretch_keeps_its_extremes_and_a_gap_stays_a_gap():
    trail = Downsampled(3 * MINUTE)
    trail.add(lines([0, 1, 2, 3, 4, 12], [10, 16, nan, nan, nan, 9]))
    assert as_json(trail.chart(0, scale=2, away=True)) == as_json(
        {
            "start": 0,
            "width": 180_000.0,
            "at": [0.0, 1.0, 4.0],
            "low": [20.0, None, 18.0],
            "high": [32.0, None, 18.0],
            "lower": [16.0] * 3,
            "upper": [24.0] * 3,
            "away": {"low": [0.0, None, -0.5], "high": [3.0, None, -0.5]},
        }
    )


@given(st.lists(st.floats(width=32), max_size=20), st.integers(0, 20))
def test_the_chart_does_not_depend_on_how_rows_were_batched(readings, cut):
    whole, parts, minutes = Downsampled(4 * MINUTE), Downsampled(4 * MINUTE), range(len(readings))
    whole.add(lines(minutes, readings))
    parts.add(lines(minutes[:cut], readings[:cut]))
    parts.add(lines(minutes[cut:], readings[cut:]))
    assert as_json(whole.chart(0, away=True)) == as_json(parts.chart(0, away=True))


def test_rows_that_go_back_in_time_replace_the_later_ones():
    trail = Downsampled(MINUTE)
    trail.add(lines([0, 1, 2, 3], [1, 2, 3, 4]))
    trail.add(lines([1, 2], [7, 8]))
    assert trail.chart(0)["low"] == [1, 7, 8]


@pytest.mark.parametrize(("tag", "kept"), [("A", True), ("B", False)])
def test_recent_rows_are_bounded_and_outlast_a_reload_only_of_the_same_meters(tag, kept):
    recent, settings = Recent(), Settings(MINUTE, DAY)
    recent.adopt([Meter("A")], settings)
    recent.take(lines(range(5000), range(5000)))
    assert recent.rows.chart(0)["low"] == list(range(5000 - 288, 5000))
    assert recent.days.reaches(5000 * MINUTE - 2 * DAY)
    assert not recent.days.reaches(0)
    recent.adopt([Meter(tag, sigma=1)], settings)
    assert (4999 in recent.rows.chart(0)["low"]) == kept
