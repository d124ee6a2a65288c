"""Each meter against the time of the week and the pumps alone, for what moves all meters together.

A tank is judged by its rate of filling, which with the pumps' states is its district's balance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.baseline.layout import Layout
from monitor.baseline.wander import wander
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.compiled import compiled
from monitor.domain.times import DAY

_LINKED = 0.4
_ECHOED = 0.7  # of a meter's row-to-row movement
_TIGHT = 3.0  # times the noise floor, within which two meters on one main agree
_BESIDE = 0.3  # of its usual part, that a second inlet takes of a leak near the first
_FOLDS = 4
_LONG = 10 * DAY  # a history in which the level can be told from the weekly pattern
_LEVEL_DAYS, _LEVEL_LAG = 7, 2


@dataclass(frozen=True, slots=True)
class Routine:
    layout: Layout
    weights: Floats  # of the shapes, the constant and the switches, for each meter
    sd: Floats
    balanced: Bools  # meters whose movements the others make with them, from row to row
    filling: Floats  # each meter's correlation with the filling of the tank that it follows most closely
    beside: Bools  # a row for each inflow: those that move with it, but carry other water
    carried: Floats  # by inflow, how much of a leak near it each flow shows; and of one further in
    drawn: (
        Floats  # a row for each inflow: what a rise in it alone does to each pressure and each tank's filling
    )

    def z(self, rows: Floats, states: Bools) -> Floats:
        target, given = _terms(self.layout, rows, states)
        target -= given @ self.weights
        target *= 1 / self.sd
        return target

    def floor_share(self) -> Floats:
        return np.where(self.layout.storage, 0.0, np.sqrt(self.layout.floor[: len(self.sd)]) / self.sd)


def learn_routine(
    layout: Layout, inflows: Bools, rows: Floats, states: Bools, local: Ints, span: int
) -> tuple[Routine, Callable[[], Floats]]:
    """Also offers each row's z against a level that was learned without it."""
    left, given = _terms(layout, rows, states)
    untested = np.isnan(left)
    np.copyto(left, 0.0, where=untested)
    filling = _with_filling(left, layout.storage)
    # Each day has its own level, so a season or a leak in history blurs neither the pattern nor its spread.
    long = np.ptp(local) >= _LONG
    part = np.cumsum(np.diff(local // DAY, prepend=0) != 0) - 1 if long else np.zeros(len(rows), np.int64)
    within = given - _means(given, part).take(part, axis=0)
    weights = np.linalg.solve(within.T @ within + 0.1 * np.eye(within.shape[1]), within.T @ left).astype(
        float
    )
    left -= given @ weights
    levels = _means(left, part)
    scatter, moves = _scatter(left, levels, part, untested)
    products = scatter.T @ scatter / len(rows) + np.diag(layout.floor[: layout.meters])
    sd = np.sqrt(products.diagonal())
    together = moves.T @ moves / len(rows) + np.diag(layout.floor[: layout.meters])
    echoed = 1 - 1 / (np.linalg.inv(together).diagonal() * together.diagonal())
    # Flows that move together from row to row may carry the same water, or feed one district side by side.
    linked = (together**2 > _LINKED**2 * np.outer(*[together.diagonal()] * 2)) & np.outer(inflows, inflows)
    close = linked & np.outer(*[echoed > _ECHOED] * 2)
    # Districts rise together in hot weather. Only pressures can show that loose partners feed the same one.
    linked = linked if (~inflows & ~layout.switched & ~layout.storage).any() else close
    tight = (1 - echoed) * together.diagonal() < _TIGHT**2 * layout.floor[: layout.meters]
    same = (close & np.outer(tight, tight)) | np.eye(len(sd), dtype=bool)
    shares = np.stack([np.maximum(same, _BESIDE * close), linked])
    carried, drawn = shares * together / together.diagonal()[:, None], 0 * products
    drawn[inflows] = np.linalg.solve(products[np.ix_(inflows, inflows)], products[inflows]) * ~inflows

    if long:
        totals = np.vstack([np.zeros(layout.meters), np.cumsum(levels, axis=0)])
        days = min(_LEVEL_DAYS, len(totals) - 1)
        elsewhere = (totals[days:] - totals[:-days]) / days
        now, part = elsewhere[-1], np.maximum(part - _LEVEL_LAG - days, 0)
    else:
        now, part = levels[0], np.arange(len(rows)) * _FOLDS // len(rows)
        elsewhere = (_FOLDS * now - _means(left, part)) / (_FOLDS - 1)

    def errors() -> Floats:
        return np.where(untested, np.nan, left - elsewhere[part])

    sd = np.sqrt(sd**2 + wander(errors, layout.meters, span))
    weights[rows[:, layout.timing].shape[1] - 1] += now
    beside = linked & ~same & (together > 0)
    return Routine(
        layout, weights, sd, echoed > _ECHOED, filling, beside, carried, drawn
    ), lambda: errors() / sd


def _with_filling(target: Floats, storage: Bools) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->j", target, target)) + 1e-12
    closeness = np.pad(target.T @ target[:, storage] / np.outer(lengths, lengths[storage]), ((0, 0), (0, 1)))
    return np.asarray(closeness[np.arange(len(storage)), np.abs(closeness).argmax(axis=1)])


def _terms(layout: Layout, rows: Floats, states: Bools) -> tuple[Floats, Floats]:
    """What is foretold, and what from."""
    target, given = (
        np.empty((len(rows), layout.meters)),
        np.empty((len(rows), rows.shape[1] - layout.timing.start + states.shape[1])),
    )
    _fill_terms(rows, states, layout.storage, layout.switched, layout.lags, target, given)
    return target, given


@compiled
def _fill_terms(
    rows: Floats, states: Bools, storage: Bools, switched: Bools, lags: int, target: Floats, given: Floats
) -> None:
    meters, timed = len(storage), given.shape[1] - states.shape[1]
    tanks, switches = np.flatnonzero(storage), np.flatnonzero(switched)
    for row in range(len(rows)):
        for meter in range(meters):
            target[row, meter] = rows[row, meter]
        for tank in tanks:
            target[row, tank] -= rows[row, meters + tank] if lags else np.nan
        for switch in switches:
            target[row, switch] = np.nan
        for column in range(given.shape[1]):
            given[row, column] = rows[row, column - timed] if column < timed else states[row, column - timed]


@compiled
def _scatter(left: Floats, levels: Floats, part: Ints, untested: Bools) -> tuple[Singles, Singles]:
    """About each part's level, and its moves from row to row."""
    scatter, moves = np.empty(left.shape, np.float32), np.empty(left.shape, np.float32)
    for row in range(len(left)):
        level, before = levels[part[row]], scatter[max(row - 1, 0)]
        for meter in range(len(level)):
            scatter[row, meter] = (left[row, meter] - level[meter]) * (not untested[row, meter])
        for meter in range(len(level)):
            moves[row, meter] = scatter[row, meter] - before[meter]
    return scatter, moves


@compiled
def _means(values: Floats, part: Ints) -> Floats:
    """Of each part's rows. Parts are numbered in order, from 0."""
    means, counts = np.zeros((part[-1] + 1, values.shape[1])), np.bincount(part)
    for row in range(len(values)):
        mean, share = means[part[row]], 1 / counts[part[row]]
        for column in range(len(mean)):
            mean[column] += share * values[row, column]
    return means
