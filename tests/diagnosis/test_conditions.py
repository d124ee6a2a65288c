"""What is amiss with a model's estimate clears soon, unless it keeps coming back."""

import pytest

from monitor.diagnosis.conditions import Conditions
from monitor.domain.findings import Finding, Kind
from monitor.domain.times import DAY, HOUR, MINUTE


def hours_of_news(name, days, restart=False):
    """It is there for the first three hours of each of these days."""
    conditions, news = Conditions({}), []
    for time in range(0, (max(days) + 3) * DAY, 15 * MINUTE):
        there = time // DAY in days and time % DAY < 3 * HOUR
        reports = conditions.take(time, {name: Finding(Kind.UNOBSERVABLE, time, "")} if there else {})
        news += [(report.time / HOUR, report.outcome) for report in reports]
        conditions = Conditions(conditions.save()) if restart else conditions
    return news


@pytest.mark.parametrize("restart", [False, True])
def test_a_zone_that_runs_dry_every_day_is_one_event_from_its_first_return(restart):
    expected = [(0.5, None), (4, "ended"), (24.5, None), (9 * 24 + 3 + 25, "ended")]
    assert hours_of_news("network:unseen", range(10), restart) == expected


def test_one_that_returns_after_some_days_clears_within_the_hour_again():
    assert hours_of_news("network:unseen", [0, 3]) == [
        (0.5, None),
        (4, "ended"),
        (72.5, None),
        (76, "ended"),
    ]
