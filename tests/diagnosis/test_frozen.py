"""Values that stay the same: held by a dead link, true of a pump that runs on, or frozen."""

import numpy as np
import pytest

from monitor.domain.times import MINUTE, SECOND
from tests.baseline.plant import METERS, START, TAGS, day, plant, run


@pytest.mark.parametrize(
    ("meters", "seconds", "told"), [(slice(None), 60, []), (slice(2, 3), 300, [("frozen", "WEST")])]
)
def test_values_are_frozen_only_once_they_outlast_a_keep_alive(meters, seconds, told):
    rng, time = np.random.default_rng(0), START + SECOND * np.arange(3000)
    readings = 50 + rng.normal(size=(3000, 1)) + 0.1 * rng.normal(size=(3000, 7))
    readings[2500 : 2500 + seconds, meters] = readings[2499, meters]
    assert run(time, readings, METERS[:7], step=SECOND, learn=30 * MINUTE).told == told


def test_a_status_is_frozen_only_once_its_pump_says_otherwise():
    time, readings = plant(21)
    pump, status = TAGS.index("PUMP"), TAGS.index("RUN")
    running = readings[readings[:, status] == 1]
    late = time >= day(16)
    readings[late] = running[np.random.default_rng(1).choice(len(running), late.sum())]
    columns = [pump, status]
    meters = [METERS[each] for each in columns]
    assert ("frozen", "RUN") not in run(time, readings[:, columns], meters).told
    readings[time >= day(20), pump] = 0.0
    assert any("RUN" in event.finding.meters for event in run(time, readings[:, columns], meters).events)
