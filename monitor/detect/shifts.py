"""Lasting changes in the water, such as leaks.

A shift is taken off the readings. Its meters are then watched and learned from again, so a second fault in them
shows, and the baseline never takes the shift for normal.
"""

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.cases import Case, Shift
from monitor.detect.horizons import LEVEL
from monitor.detect.layout import View
from monitor.detect.pace import Pace
from monitor.detect.recent import Recent
from monitor.detect.scan import examine
from monitor.domain.arrays import Floats
from monitor.domain.times import WEEK

ENDED = 0.6
TOLERANCE = 4.0  # times the usual wander of the slow level
GROWTH = 1.0
STEADY = 2.0
METER_WANDER = 0.003


def settle(case: Case, amount: Floats, baseline: Baseline, recent: Recent) -> None:
    """Make the case a shift, unless a steady amount fails to explain it."""
    layout, first, meters = baseline.design.layout, case.meters[0], case.meters
    found = examine(baseline, recent, recent.trusted, case.onset)
    values = recent.restore(recent.trusted.copy(), case.onset, meters)[recent.since(case.onset)]
    left = ((values - found.expected)[:, meters] - amount) / found.sd[:, meters]
    unsteady = np.sqrt(np.mean(np.nan_to_num(left) ** 2, axis=0)) > STEADY
    # More water makes a pump run longer and a tank fall faster. It shifts neither.
    if (layout.switched | layout.storage)[meters].any() or (unsteady & baseline.cross_checked[meters]).any():
        return
    wander = baseline.calibration.horizons.scale[LEVEL, View.VIRTUAL, first] * np.median(found.sd[:, first])
    wander = np.hypot(wander, METER_WANDER * baseline.design.centre[first] * baseline.design.inflows[first])
    recent.restore(recent.trusted, case.onset, meters)
    case.shift = Shift(amount, float(wander), recent.end)
    recent.add_shift(case.onset, case.meters, case.shift.amount)


def excess(baseline: Baseline, recent: Recent, meters: list[int], first: int) -> Floats:
    """What these meters have read beyond the expected since row `first`, on average."""
    values = recent.trusted.copy()
    values[:, meters] = np.nan
    expected = examine(baseline, recent, values, first).expected
    errors = ((recent.raw - recent.shift)[recent.since(first)] - expected)[:, meters]
    mean: Floats = np.nansum(errors, axis=0) / np.maximum(np.isfinite(errors).sum(axis=0), 1)
    return mean


def has_ended(shift: Shift, change: Floats) -> bool:
    """Whether the old normal fits the readings better than the shift does."""
    return bool(change[0] / shift.amount[0] < -ENDED)


def has_faded(shift: Shift, recent: Recent, pace: Pace) -> bool:
    """Whether the meter may by now have wandered as far by itself, with the seasons."""
    weeks = (recent.end - shift.since) * pace.step / WEEK
    return bool(abs(shift.amount[0]) < TOLERANCE * shift.wander * np.sqrt(1 + GROWTH * weeks))
