import pytest

from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY, parse_duration
from monitor.runtime.recorder import Cadence


@pytest.mark.parametrize(
    ("clock", "step", "every", "cadence"),
    [
        (Clock.WALL, "100ms", "100ms", Cadence(0.1, 0)),
        (Clock.WALL, "1s", "1s", Cadence(1, 0)),
        (Clock.WALL, "1h", "1h", Cadence(5, 0)),
        (Clock.WALL, "1h", "2s", Cadence(2, 0)),
        (Clock.WALL, "1m", "1h", Cadence(5, 3600)),
        (Clock.DATA, "1h", "1h", Cadence(0.1, 0)),
    ],
)
def test_no_step_or_interval_keeps_a_row_or_the_watchdog_waiting(clock, step, every, cadence):
    settings = Settings(step=parse_duration(step), learn=DAY, clock=clock)
    assert Cadence.of(settings, parse_duration(every)) == cadence
