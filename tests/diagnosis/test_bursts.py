"""Brief falls of pressure, at loggers that report every minute."""

import numpy as np
import pytest

from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import DAY, HOUR, MINUTE
from tests.baseline.plant import START, day, run

LOGGERS = [Meter(f"P{number}", Quantity.HEAD, "m") for number in range(8)]
ONSET = day(4) + 10 * HOUR
NEAR, EVERYWHERE = [2.0, 1.6, 1.3, 1.0, 0.2, 0.1, 0, 0], [2.0, 1.9, 1.8, 1.7, 1.6, 1.5, 1.4, 1.3]


def pressures():
    """They lose head with one demand, which follows the day and wavers from minute to minute."""
    rng, time = np.random.default_rng(0), np.arange(START, ONSET + 2 * HOUR, MINUTE)
    demand = 1 - 0.5 * np.cos(2 * np.pi * (time % DAY) / DAY) + 0.015 * rng.standard_normal(len(time))
    losses = demand[:, None] ** 2 * rng.uniform(1, 3, len(LOGGERS))
    return time, rng.uniform(30, 60, len(LOGGERS)) - losses + 0.05 * rng.standard_normal(losses.shape)


@pytest.mark.parametrize(
    ("fall", "beside"), [(NEAR, 0), (EVERYWHERE, 0), (NEAR, 3.0)], ids=["near", "all", "second"]
)
def test_several_pressures_that_fall_for_five_minutes_are_one_event_and_no_meter_fault(fall, beside):
    time, readings = pressures()
    readings[(time >= ONSET) & (time < ONSET + 5 * MINUTE)] -= fall
    readings[time >= ONSET - 6 * HOUR, -1] += beside
    *others, burst = run(time, readings, LOGGERS, step=MINUTE, learn=4 * DAY).events
    assert [(each.finding.meters, each.cleared) for each in others] == [(("P7",), None)] * bool(beside)
    assert ONSET <= burst.raised <= ONSET + 3 * MINUTE
    assert (burst.finding.kind, burst.finding.severity) == ("inconsistent", "critical")
    assert len(burst.finding.meters) >= 3
    assert "look for a burst" in burst.finding.summary
    assert burst.cleared <= ONSET + 30 * MINUTE
