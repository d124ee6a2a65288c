from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from monitor.domain.meters import Meter
from monitor.domain.results import Rows
from monitor.domain.times import DAY, SECOND, to_datetime
from monitor.engine.detector import Detector
from tests.baseline.plant import SETTINGS, START, STEP


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "America/Santiago"])
def test_rows_are_learned_by_the_local_clock_through_its_changes(zone):
    time = START + np.arange(86 * DAY, 100 * DAY, STEP)
    detector = Detector([Meter("F1")], replace(SETTINGS, timezone=zone, learn=99 * DAY))
    detector.judge(Rows(time, np.ones((len(time), 1))))
    offsets = [to_datetime(each).astimezone(ZoneInfo(zone)).utcoffset().total_seconds() for each in time]
    assert len(set(offsets)) == 2
    assert ((detector.save()["baseline/warmup/history/local"] - time) / SECOND).tolist() == offsets
