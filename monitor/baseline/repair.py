"""History as it first comes has holes, and faults of its own. Neither may be learned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitor.baseline.design import Carryover
from monitor.baseline.fit import Fit
from monitor.baseline.layout import VIRTUAL
from monitor.diagnosis.pace import Pace
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.meters import Meter
from monitor.window.rolling import RollingMatrix

_ROUNDS = 3
_LASTING, _WILD = 6.0, 40.0  # times the usual residual: for several rows, and for one
_RUN = 9
_MOST_FAULTY = 0.3  # of a meter's history; more than this is how the meter behaves


def repair(history: RollingMatrix, ready: Bools, meters: Sequence[Meter], pace: Pace) -> RollingMatrix:
    """Fill the ready meters' holes, and replace the readings that the rest of history contradicts."""
    carryover = Carryover.none(len(meters))
    for remaining in reversed(range(_ROUNDS)):
        holes = np.isnan(history.values) & ready
        if holes.any():
            history = _roughly_filled(history, holes)
            history = _redrawn(history, holes, Fit(history, meters, pace, carryover))
        if not remaining or not (faulty := _faulty(Fit(history, meters, pace, carryover))).any():
            break
        history = replace(
            history, values=np.where(faulty, np.nan, history.values), real=history.real & ~faulty
        )
    return history


def noise_for(number: Ints, meters: int) -> Floats:
    """Fixed by the row's number, so that live and replay learn the same."""
    table = _noise_table(meters)
    return table[number % len(table)]


@cache
def _noise_table(meters: int) -> Floats:
    return np.random.default_rng(0).standard_normal((4099, meters))


def _roughly_filled(history: RollingMatrix, holes: Bools) -> RollingMatrix:
    """Each meter by regression on the others, starting from straight lines through the holes."""
    values, place = history.values.astype(float), np.arange(len(history))
    holed = np.flatnonzero(holes.any(axis=0))
    for meter in holed:
        hole = holes[:, meter]
        values[hole, meter] = np.interp(place[hole], place[~hole], values[~hole, meter])
    known = np.nan_to_num(values)
    centre, scale = known.mean(axis=0), np.maximum(known.std(axis=0), 1e-300)
    standard = np.column_stack([(known - centre) / scale, np.ones(len(known))])
    noise = noise_for(history.number, len(centre))
    for meter in holed:
        hole, others = holes[:, meter], np.delete(standard, meter, axis=1)
        given, target = others[~hole], standard[~hole, meter]
        weights = np.linalg.solve(given.T @ given + np.eye(given.shape[1]), given.T @ target)
        standard[hole, meter] = others[hole] @ weights + noise[hole, meter] * np.std(target - given @ weights)
    return replace(
        history, values=np.where(holes, standard[:, :-1] * scale + centre, values).astype(np.float32)
    )


def _redrawn(history: RollingMatrix, holes: Bools, fit: Fit) -> RollingMatrix:
    design, which = fit.design, np.flatnonzero(holes.any(axis=1))
    rows = fit.rows[which]
    for lag, columns in enumerate(design.layout.blocks):
        rows[:, columns] = np.where(holes[which - lag], np.nan, rows[:, columns])
    noise = noise_for(history.number[which], len(design.scale))
    states = design.states(rows, fit.relations)
    drawn = fit.relations.draw(rows, states, noise) * design.scale + design.centre
    # A stopped pump's flow has no scatter, and must not be given any.
    off = ~design.switches.states(history.values.astype(float)) & history.real[:, design.switches.column]
    for switch, meter in enumerate(design.switches.column):
        if not history.values[off[:, switch], meter].any():
            drawn[~states[:, switch], meter] = 0.0
    values = history.values.copy()
    values[which] = np.where(holes[which], drawn, values[which])
    return replace(history, values=values)


def _faulty(fit: Fit) -> Bools:
    """In each row at most the worst meter: its fault makes its neighbours look wrong too."""
    z = fit.held_out().z[:, VIRTUAL]
    size, seen = np.abs(np.nan_to_num(z)), ~np.isnan(z)
    usual = np.array([np.median(size[seen[:, j], j]) if seen[:, j].any() else 1.0 for j in range(z.shape[1])])
    # A wild value inflates the spread that the others are measured in, so the usual size has no fixed floor.
    moving = fit.design.layout.floor[: z.shape[1]] < 0.25
    moving[fit.design.switches.column] = False
    size /= np.where(moving, np.maximum(usual, 1e-3), np.maximum(usual, 0.67)) / 0.67
    lasting = np.zeros_like(size)
    for meter in np.flatnonzero(np.count_nonzero(size > _LASTING, axis=0) > _RUN // 4):  # no other has a run
        lasting[:, meter] = _around(np.median(_around(size[:, meter]), axis=1)).max(axis=1)
    worst = np.maximum(np.where(size > _LASTING / 2, lasting / _LASTING, 0), size / _WILD)
    faulty: Bools = (worst > 1) & (worst == worst.max(axis=1, keepdims=True))
    # A standby pump's few runs are unlike the rest of history, and no fault for that.
    switches = fit.design.switches.column
    faulty[:, switches[fit.lasting_switches()[switches] == 0]] = False
    faulty &= faulty.sum(axis=0) <= _MOST_FAULTY * seen.sum(axis=0)
    return faulty


def _around(values: Singles) -> Singles:
    """The run of rows that each row is the middle of."""
    return sliding_window_view(np.pad(values, _RUN // 2, "symmetric"), _RUN)
