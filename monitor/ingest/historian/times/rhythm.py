"""The step and origin of the rows, from the first readings alone, so that later ones change nothing."""

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.times import DAY, HOUR, MILLISECOND, MINUTE, SECOND

READINGS_A_METER = 25

_NATURAL = np.array(
    [count * MILLISECOND for count in (100, 200, 250, 500)]
    + [count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)]
    + [DAY, 7 * DAY]
)


def find_rhythm(meter: Ints, time: Ints) -> tuple[int, int]:
    """Takes the oldest readings, in order: at least READINGS_A_METER times the meters, or all."""
    new = np.zeros(len(meter), dtype=bool)
    new[np.unique(meter, return_index=True)[1]] = True
    enough = np.flatnonzero(np.arange(1, len(meter) + 1) >= READINGS_A_METER * np.cumsum(new))
    if len(enough):
        meter, time = meter[: enough[0] + 1], time[: enough[0] + 1]
    order = np.argsort(meter, kind="stable")
    gaps = np.diff(time[order])[np.diff(meter[order]) == 0]
    step = _natural_step(gaps[gaps > 0]) if gaps.any() else MINUTE
    return step, _origin(time % step, step)


def _natural_step(gaps: Ints) -> int:
    usual = int(np.quantile(gaps, 0.5, method="lower"))
    nearest = int(_NATURAL[np.abs(np.log(_NATURAL / usual)).argmin()])
    deliberate = np.mean(gaps == usual) > 0.6 and usual % _NATURAL[0] == 0  # such as a logger set to 6 min
    return usual if deliberate and abs(usual - nearest) > 0.03 * nearest else nearest


def _origin(phases: Ints, step: int) -> int:
    values, counts = np.unique(phases, return_counts=True)
    if counts.max() >= 0.9 * len(phases):
        return int(values[counts.argmax()])
    centre = np.exp(2j * np.pi * phases / step).mean()
    turn = float(np.angle(centre)) / (2 * np.pi)
    if abs(centre) < 0.8 or abs(turn) <= 0.1:  # scattered, or jittering around the epoch's grid
        return 0
    grain = int(_NATURAL[step >= 10 * _NATURAL].max(initial=10 * MILLISECOND))
    return round(turn * step / grain) * grain % step
