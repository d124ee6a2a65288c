"""One mode's relations, and each meter's estimate from whichever others are present.

The weak directions of the rows' mean products are the relations. The inverse of that matrix weighs each by
how tightly it holds, and so gives the least-squares estimate of any columns from the rest.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from monitor.detect.layout import STEP, VIRTUAL, Layout, Residuals
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.compiled import compiled

_MOST_LEVERAGE = 8.0  # past this a row is not unfamiliar but wrong
_CURVATURE = 0.6  # the error of an estimate, for each unit by which it lies beyond the everyday range
_MOST_BEND = 25.0  # times the variance: a relation that bent more would show it within the range too
_NOVELTY = 0.03  # the variance added for each unit of squared distance beyond the usual


def moments(layout: Layout, gram: Floats) -> Floats:
    """The rows' mean products, with the noise floor, from their sums."""
    means: Floats = gram * (1 / gram[-1, -1])
    means.flat[:: len(means) + 1] += layout.whole_floor
    if layout.wander.any():
        means[layout.blocks[:, None], layout.blocks] += layout.wander
    return means


class Model:
    def __init__(self, layout: Layout, own: Floats, gram: Floats, rarity: float) -> None:
        """From the sums of products of the mode's own rows, and of those with the rows that it borrows."""
        self.layout, self.rows = layout, float(gram[-1, -1])
        self.precision = _inverse(moments(layout, gram))
        fitted = float(np.vdot(self.precision, own)) / self.rows
        self.usual_distance = 1.3 * max(fitted, 0.5 * len(own))
        self.inflation = rarity * self.rows / max(self.rows - fitted, 1.0)
        self.own_precision = self.precision[layout.blocks[:, None], layout.blocks]
        self.own, self.variance = _own_scatter(self.own_precision)

    def floor_share(self) -> Floats:
        """Views by meters: the share of each z's spread that is the noise floor."""
        step = self.precision[:, : self.layout.meters] * self.variance[STEP] ** 0.5
        virtual = np.einsum("cbj,bj->cj", self.precision[:, self.layout.blocks], self.own[0])
        weights = np.stack([step, virtual / self.variance[VIRTUAL] ** 0.5])
        share: Floats = np.sqrt(self.layout.whole_floor @ weights**2)
        return share


class Conditional:
    """A model with some columns missing. Whatever rows hold in those columns is overwritten."""

    def __init__(self, model: Model, missing: Bools) -> None:
        self._model, self._gone = model, (gone := np.flatnonzero(missing))
        self._own, self._variance = model.own, model.variance
        self.absent = gone[gone < model.layout.meters]
        if not len(gone):
            return
        shared, blocks, now = model.precision[gone], model.layout.blocks, slice(len(self.absent))
        scatter = np.linalg.inv(shared[:, gone])
        guess, self._scatter = -scatter @ shared, scatter[now, now]
        own = model.own_precision + np.einsum("gaj,gbj->abj", guess[:, blocks], shared[:, blocks])
        unseen = missing[blocks]
        own = np.where(unseen[:, None] | unseen, np.eye(len(blocks))[:, :, None], own)
        self._own, self._variance = _own_scatter(own)
        self._variance[VIRTUAL, self.absent] = self._scatter.diagonal()
        self._doubt = np.maximum(1 - model.variance / self._variance, 0.0)
        guess[:, gone] = 0.0
        self._guess = guess.T

    def apply(self, rows: Floats, which: Ints, out: Residuals) -> None:
        """Write these rows' residuals to those places."""
        model, layout, gone = self._model, self._model.layout, self._gone
        if len(gone):
            # With the missing columns at their best guess, the whole model pulls as one without them would.
            rows[:, gone] = self._guessed(rows)
            out.doubt[which, : len(self._doubt)] = self._doubt
        pull = rows @ model.precision
        pull[:, gone] = 0.0
        widening = (model.inflation, 1 / model.rows, _NOVELTY, model.usual_distance, _CURVATURE)
        _residuals(
            *(rows, pull, which, self._own, self._variance, self.absent, layout.usual, layout.least_error),
            *(widening, out.z, out.expected, out.sd, out.distance),
        )

    def draw(self, rows: Floats, noise: Floats) -> Floats:
        drawn: Floats = self._guessed(rows)[:, : len(self.absent)]
        return drawn + noise @ np.linalg.cholesky(self._scatter).T

    def _guessed(self, rows: Floats) -> Floats:
        rows[:, self._gone] = 0.0
        return rows @ self._guess


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, which is overwritten."""
    factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the rows' mean products are not positive definite")
    half = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse: Floats = np.add(half, half.T, order="C")
    inverse.flat[:: len(inverse) + 1] *= 0.5
    return inverse


def _own_scatter(precision: Floats) -> tuple[Floats, Floats]:
    """Of each meter's own columns, lags by lags by meters, and its variance in each view."""
    scatter = np.ascontiguousarray(np.linalg.inv(precision.T).T)
    return scatter, np.array([1 / precision[0, 0], scatter[0, 0]])


@compiled
def _residuals(
    rows: Floats,
    pull: Floats,
    which: Ints,
    own: Floats,
    variance: Floats,
    absent: Ints,
    usual: Floats,
    least_error: Floats,
    widening: tuple[float, float, float, float, float],
    z: Singles,
    expected: Floats,
    sd: Floats,
    distance: Floats,
) -> None:
    inflation, per_row, novelty, usual_distance, curvature = widening
    depth, meters = len(own), len(least_error)
    error, explained = np.empty((depth, meters)), np.empty(meters)
    bend, spread = np.empty(meters), np.empty((2, meters))
    for place in range(len(which)):
        row, whole = which[place], 0.0
        for column in range(rows.shape[1]):
            whole += pull[place, column] * rows[place, column]
        distance[row], pulls = whole, pull[place, : depth * meters].reshape(depth, meters)
        _own_errors(own, pulls, error, explained)

        # An estimate is less sure beyond its own everyday range, since head loss is not linear in flow,
        for meter in range(meters):
            value = expected[row, meter] = rows[place, meter] - error[0, meter]
            beyond = max(usual[0, meter] - value, value - usual[1, meter], 0.0)
            bend[meter] = min((curvature * beyond) ** 2 / variance[VIRTUAL, meter], _MOST_BEND)
        # and where the other meters are far from all that the baseline has seen.
        for meter in range(meters):
            spread[STEP, meter] = whole - pulls[0, meter] ** 2 * variance[STEP, meter]
            spread[VIRTUAL, meter] = whole - explained[meter]
        for view in range(2):
            for meter in range(meters):
                others = spread[view, meter]
                leverage = others * per_row + novelty * max(others - usual_distance, 0.0)
                widened = inflation * (1 + min(max(leverage, 0.0), _MOST_LEVERAGE)) + bend[meter]
                spread[view, meter] = np.sqrt(widened * variance[view, meter])

        for meter in range(meters):
            counts = abs(error[0, meter]) >= least_error[meter]
            z[row, STEP, meter] = counts * pulls[0, meter] * variance[STEP, meter] / spread[STEP, meter]
            z[row, VIRTUAL, meter] = counts * error[0, meter] / spread[VIRTUAL, meter]
        for meter in range(meters):
            sd[row, meter] = spread[VIRTUAL, meter]
        for meter in absent:
            z[row, STEP, meter] = z[row, VIRTUAL, meter] = np.nan


@compiled
def _own_errors(own: Floats, pulls: Floats, error: Floats, explained: Floats) -> None:
    """Each meter's error at each lag, and how much of the row's distance those explain."""
    error[:], explained[:] = 0.0, 0.0
    for lag in range(len(own)):
        for other in range(len(own)):
            for meter in range(len(explained)):
                error[lag, meter] += own[lag, other, meter] * pulls[other, meter]
        for meter in range(len(explained)):
            explained[meter] += error[lag, meter] * pulls[lag, meter]
