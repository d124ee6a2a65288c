"""Random mixtures of uploads, wrong clocks and broken links."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.domain.inputs import Flush, SourceStatus, Tick
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.settings import Clock
from monitor.domain.times import DAY, HOUR, MINUTE
from monitor.engine import Engine
from tests.feeding import START, connected, on_the_wall, readings, stored

STEP = 15 * MINUTE
SITE = [
    Meter("A", source="s", reporting=Reporting.PERIODIC),
    Meter("B", source="s", reporting=Reporting.ON_CHANGE),
    Meter("C", source="t", group="g"),
    Meter("V", Quantity.VOLUME, source="t"),
]
ERRORS = (0, 0, 0, -2 * HOUR, 3 * HOUR, -400 * DAY, 400 * DAY)


def chaos(random, rows):
    host, errors, periods, unsent = 0, [0] * 4, [1] * 4, [[] for _ in SITE]
    for row in range(rows):
        time = START + row * STEP
        host = int(random.choice(ERRORS[:5])) if random.random() < 0.01 else host
        inputs = [Tick(time + host)]
        if random.random() < 0.03:
            inputs.append(SourceStatus("st"[random.integers(2)], bool(random.random() < 0.7), time + host))
        for at, meter in enumerate(SITE):
            if random.random() < 0.02:
                errors[at], periods[at] = int(random.choice(ERRORS)), int(random.choice([1, 1, 4, 24]))
            value = (10 * row if meter.tag == "V" else 0) + random.normal()
            unsent[at].append((at, time + errors[at], np.nan if random.random() < 0.02 else value))
            if row % periods[at] == 0:
                inputs.append(readings(unsent[at][:: random.choice([1, -1])], meter.source))
                unsent[at] = unsent[at][-1:] if random.random() < 0.1 else []
        yield inputs
    yield [Flush()]


@pytest.mark.parametrize("clock", list(Clock))
@pytest.mark.parametrize("seed", range(2))
def test_restarts_change_nothing_and_no_event_outlives_its_clearing(seed, clock):
    settings = replace(on_the_wall(STEP, 12 * HOUR), clock=clock)
    steady, restarted, cleared = Engine(SITE, settings), Engine(SITE, settings), set()
    for number, inputs in enumerate([connected("s", "t"), *chaos(np.random.default_rng(seed), 200)]):
        if number % 9 == 0:
            restarted = Engine(SITE, settings, stored(restarted.save()))
        expected, found = steady.step(inputs), restarted.step(inputs)
        assert_array_equal(found.rows.values, expected.rows.values)
        assert found.changes == expected.changes
        assert_array_equal(restarted.snapshot().measured, steady.snapshot().measured)
        assert cleared.isdisjoint(event.id for event in expected.changes)
        cleared |= {event.id for event in expected.changes if event.cleared is not None}
