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
TOLERANCE = 3.0  # times the usual wander of the slow level
GROWTH = 1.0
STEADY = 2.0
METER_WANDER = 0.003


def settle(case: Case, amounts: dict[int, float], baseline: Baseline, recent: Recent) -> None:
    """Make the case a shift, unless steady amounts fail to explain it."""
    layout, first, meters = baseline.design.layout, case.meters[0], list(amounts)
    amount, values = np.array(list(amounts.values())), recent.trusted.copy()
    values[:, meters] = np.nan
    found = examine(baseline, recent, values, case.onset)
    errors = (recent.raw - recent.shift)[recent.since(case.onset)] - found.expected
    unsteady = (
        np.sqrt(np.mean(np.nan_to_num((errors[:, meters] - amount) / found.sd[:, meters]) ** 2, axis=0))
        > STEADY
    )
    # More water makes a pump run longer and a tank fall faster. It shifts neither.
    if (layout.switched | layout.storage)[meters].any() or (unsteady & baseline.cross_checked[meters]).any():
        return
    wander = baseline.calibration.horizons.scale[LEVEL, View.VIRTUAL, first] * np.median(found.sd[:, first])
    wander = np.hypot(wander, METER_WANDER * baseline.design.centre[first] * baseline.design.inflows[first])
    recent.restore(recent.trusted, case.onset, case.meters)
    recent.add_shift(case.onset, meters, amount)
    case.meters, case.shift = meters, Shift(amount, float(wander), recent.end)


def latest_with(cases: list[Case], meter: int) -> Case | None:
    return next((case for case in reversed(cases) if case.shift is not None and meter in case.meters), None)


def add(case: Case, change: Floats, first: int, recent: Recent) -> None:
    """From row `first` on. A shift can shrink to nothing, but what goes beyond that is another matter."""
    if case.shift is not None:
        ended = change[0] / case.shift.amount[0] < -ENDED
        change = -case.shift.amount if ended else change
        case.shift.amount = case.shift.amount + change
        recent.add_shift(first, case.meters, change)


def is_over(shift: Shift, recent: Recent, pace: Pace) -> bool:
    """Whether it is gone, or no more than the meter may by now have wandered with the seasons."""
    weeks = (recent.end - shift.since) * pace.step / WEEK
    return bool(abs(shift.amount[0]) < TOLERANCE * shift.wander * np.sqrt(1 + GROWTH * weeks))


def dissolve(case: Case, others: list[Case], recent: Recent) -> Floats:
    """What is left goes to another shift of the same meter, or else becomes the new normal, which is returned."""
    absorbed = np.zeros(recent.raw.shape[1])
    for meter, amount in zip(case.meters, case.shift.amount if case.shift else (), strict=True):
        heir = latest_with(others, meter)
        if heir is not None and heir.shift is not None:
            heir.shift.amount[heir.meters.index(meter)] += amount
        else:
            absorbed[meter] = amount
    recent.add_shift(0, list(range(len(absorbed))), -absorbed)
    return absorbed
