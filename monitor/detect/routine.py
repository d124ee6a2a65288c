"""Each meter against the time of the week and the pumps alone, for what moves all meters together.

A tank is judged by its rate of filling, which with the pumps' states is its district's balance.
"""

from dataclasses import dataclass

import numpy as np

from monitor.detect.layout import Layout
from monitor.detect.wander import wander
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.times import DAY

_LINKED = 0.4
_ECHOED = 0.7  # of a meter's row-to-row movement
_FOLDS = 4
_LONG = 10 * DAY  # a history in which the level can be told from the weekly pattern
_LEVEL_DAYS, _LEVEL_LAG = 7, 2


@dataclass(frozen=True, slots=True)
class Routine:
    layout: Layout
    weights: Floats  # of the shapes, the constant and the switches, for each meter
    sd: Floats
    balanced: Bools  # meters whose movements the others make with them, from row to row
    linked: Bools  # pairs that move together from row to row, and so by the same water
    likeness: Floats  # the correlations of the meters' departures from their routine

    def z(self, rows: Floats, states: Bools) -> Floats:
        target, given = _terms(self.layout, rows, states)
        z: Floats = (target - given @ self.weights) / self.sd
        return z

    def floor_share(self) -> Floats:
        return np.where(self.layout.storage, 0.0, np.sqrt(self.layout.floor[: len(self.sd)]) / self.sd)


def learn_routine(
    layout: Layout, rows: Floats, states: Bools, local: Ints, span: int
) -> tuple[Routine, Floats]:
    """Also gives each row's z against a level that was learned without it."""
    target, given = _terms(layout, rows, states)
    tested = ~np.isnan(target)
    target = np.where(tested, target, 0.0)
    # Each day has its own level, so a season or a leak in history blurs neither the pattern nor its spread.
    long = np.ptp(local) >= _LONG
    part = np.cumsum(np.diff(local // DAY, prepend=0) != 0) - 1 if long else np.zeros(len(rows), np.int64)
    within = given - _means(given, part)[part]
    weights = np.linalg.solve(within.T @ within + 0.1 * np.eye(within.shape[1]), within.T @ target)
    left = target - given @ weights
    scatter = (left - _means(left, part)[part]) * tested
    products = scatter.T @ scatter / len(rows) + np.diag(layout.floor[: layout.meters])
    sd = np.sqrt(products.diagonal())
    likeness = products / np.outer(sd, sd)
    moves = np.diff(scatter, axis=0)
    together = moves.T @ moves / len(rows) + np.diag(layout.floor[: layout.meters])
    echoed = 1 - 1 / (np.linalg.inv(together).diagonal() * together.diagonal())
    linked = together**2 > _LINKED**2 * np.outer(together.diagonal(), together.diagonal())

    if long:
        totals = np.vstack([np.zeros(layout.meters), np.cumsum(_means(left, part), axis=0)])
        days = min(_LEVEL_DAYS, len(totals) - 1)
        level = (totals[days:] - totals[:-days]) / days
        now, elsewhere = level[-1], level[np.clip(part - _LEVEL_LAG - days, 0, None)]
    else:
        fold = np.arange(len(rows)) * _FOLDS // len(rows)
        now = left.mean(axis=0)
        elsewhere = (_FOLDS * now - _means(left, fold)[fold]) / (_FOLDS - 1)
    sd = np.sqrt(sd**2 + wander(np.where(tested, left - elsewhere, np.nan), span))
    weights[rows[:, layout.timing].shape[1] - 1] += now
    return Routine(layout, weights, sd, echoed > _ECHOED, linked, likeness), np.where(
        tested, (left - elsewhere) / sd, np.nan
    )


def _terms(layout: Layout, rows: Floats, states: Bools) -> tuple[Floats, Floats]:
    meters = layout.meters
    before = rows[:, meters : 2 * meters] if layout.lags else np.nan
    target = np.where(layout.storage, rows[:, :meters] - before, rows[:, :meters])
    target[:, layout.switched] = np.nan
    return target, np.hstack([rows[:, layout.timing], states])


def _means(values: Floats, part: Ints) -> Floats:
    starts = np.flatnonzero(np.diff(part, prepend=-1))
    means: Floats = np.add.reduceat(values, starts) / np.diff(starts, append=len(part))[:, None]
    return means
