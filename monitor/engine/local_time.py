"""Rows' times by the site's own clocks, which daily patterns follow."""

from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.times import DAY, MINUTE, SECOND, to_datetime

_ZONE_STEP = 30 * MINUTE  # clocks change on the hour or the half


def to_local(time: Ints, zone: ZoneInfo) -> Ints:
    """The zone is slow to ask: once a day will do, but for a day on which the clocks change."""
    days, day = np.unique(time // DAY, return_inverse=True)
    offset, later = (_offsets((days + ahead) * DAY, zone)[day] for ahead in (0, 1))
    changing = offset != later
    periods, period = np.unique(time[changing] // _ZONE_STEP, return_inverse=True)
    offset[changing] = _offsets(periods * _ZONE_STEP, zone)[period]
    return time + offset


def _offsets(times: Ints, zone: ZoneInfo) -> Ints:
    offsets = (to_datetime(time).astimezone(zone).utcoffset() for time in times.tolist())
    return np.array([offset.total_seconds() * SECOND if offset else 0 for offset in offsets], np.int64)
