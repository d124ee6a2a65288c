import numpy as np

from monitor.domain.inputs import Readings, SourceStatus
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.runtime.resumption import Resumption

SETTINGS = Settings(MINUTE, DAY, lateness=2 * MINUTE, clock=Clock.WALL)


def stamped(instant):
    return [Readings("loggers", np.array([0]), np.array([instant]), np.array([1.0]))]


def test_rows_wait_until_a_backlog_reaches_the_present_or_pauses_but_not_for_ever():
    resumption = Resumption(["loggers"], SETTINGS, DAY)
    assert [resumption.over(DAY + wait * SECOND) for wait in (9, 10)] == [False, True]
    resumption.note([SourceStatus("loggers", True, DAY), *stamped(DAY - HOUR)], DAY + 20 * SECOND)
    assert [resumption.over(DAY + wait * SECOND) for wait in (20, 21)] == [False, True]
    resumption.note(stamped(DAY - HOUR), DAY + 30 * SECOND)
    assert resumption.over(DAY + 30 * SECOND)

    resumption = Resumption(["loggers"], SETTINGS, DAY)
    resumption.note(stamped(DAY - MINUTE), DAY)
    assert resumption.over(DAY)
