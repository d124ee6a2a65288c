"""At a step of seconds, values that a dead link holds are not frozen meters."""

import numpy as np
import pytest

from monitor.domain.times import MINUTE, SECOND
from tests.baseline.plant import METERS, START, run


@pytest.mark.parametrize(
    ("meters", "seconds", "told"), [(slice(None), 60, []), (slice(2, 3), 300, [("frozen", "WEST")])]
)
def test_values_are_frozen_only_once_they_outlast_a_keep_alive(meters, seconds, told):
    rng, time = np.random.default_rng(0), START + SECOND * np.arange(3000)
    readings = 50 + rng.normal(size=(3000, 1)) + 0.1 * rng.normal(size=(3000, 7))
    readings[2500 : 2500 + seconds, meters] = readings[2499, meters]
    assert run(time, readings, METERS[:7], step=SECOND, learn=30 * MINUTE).told == told
