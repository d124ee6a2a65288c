"""One mode's relations, and each meter's estimate from whichever others are present.

The weak directions of the rows' mean products are the relations. The inverse of that matrix weighs each by
how tightly it holds, and so gives the least-squares estimate of any columns from the rest.
"""

from functools import cached_property

import numpy as np

from monitor.detect.layout import Layout, View
from monitor.domain.arrays import Bools, Floats

_MOST_LEVERAGE = 8.0  # past this a row is not unfamiliar but wrong
_CURVATURE = 0.6  # the error of an estimate, for each unit by which it lies beyond the everyday range
_MOST_BEND = 25.0  # times the variance: a relation that bent more would show it within the range too
_NOVELTY = 0.03  # the variance added for each unit of squared distance beyond the usual


class Model:
    def __init__(self, layout: Layout, own: Floats, borrowed: Floats, rarity: float) -> None:
        """From the sums of products of the mode's own rows, and of those that it borrows from others."""
        self.layout, blocks = layout, layout.blocks
        self.rows = float(own[-1, -1] + borrowed[-1, -1])
        self.floor = layout.floor.copy()
        self.floor[blocks] += layout.slack[:, None]
        self.moments = (own + borrowed) / self.rows + np.diag(self.floor)
        self.moments[blocks[:, :, None], blocks[:, None, :]] += layout.wander[:, None, None]
        self.precision = np.linalg.inv(self.moments)
        fitted = float((self.precision * own).sum()) / self.rows
        self.usual_distance = 1.3 * max(fitted, 0.5 * len(own))
        self.inflation = rarity * self.rows / max(self.rows - fitted, 1.0)

    @cached_property
    def whole(self) -> "Conditional":
        return Conditional(self, np.zeros(len(self.moments), bool))


class Conditional:
    """A model with some columns missing. Rows are given to it with zeros there."""

    def __init__(self, model: Model, missing: Bools) -> None:
        layout, precision, blocks = model.layout, model.precision, model.layout.blocks
        self._layout, self._rows, self._floor = layout, model.rows, model.floor
        self._inflation, self._usual_distance = model.inflation, model.usual_distance
        gone = np.flatnonzero(missing)
        self.absent = gone[gone < layout.meters]
        scatter = np.linalg.inv(precision[np.ix_(gone, gone)])
        guess, now = -precision[:, gone] @ scatter, slice(len(self.absent))
        self._guess, self._scatter = guess[:, now], scatter[now, now]
        if len(gone):
            precision = precision + guess @ precision[gone]
            precision[gone], precision[:, gone] = 0.0, 0.0
            precision[gone, gone] = 1.0
        self._precision = precision
        self._own = np.linalg.inv(precision[blocks[:, :, None], blocks[:, None, :]])
        self.variance = np.stack([1 / precision.diagonal()[: layout.meters], self._own[:, 0, 0]])
        self.variance[View.VIRTUAL, self.absent] = self._scatter.diagonal()
        self.doubt = np.maximum(1 - model.whole.variance / self.variance, 0.0) if len(gone) else 0.0

    def floor_share(self) -> Floats:
        """Views by meters: the share of each z's spread that is the noise floor."""
        step = self._precision[:, : self._layout.meters] * self.variance[View.STEP] ** 0.5
        virtual = np.einsum("cjb,jb->cj", self._precision[:, self._layout.blocks], self._own[:, 0])
        share: Floats = np.sqrt(
            self._floor @ np.stack([step, virtual / self.variance[View.VIRTUAL] ** 0.5]) ** 2
        )
        return share

    def apply(self, rows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's z in both views, its expected values, their spread, and its squared distance."""
        layout, meters = self._layout, self._layout.meters
        pull = rows @ self._precision
        distance = np.einsum("ij,ij->i", pull, rows)
        own_pull = pull[:, : layout.timing.start].reshape(len(rows), -1, meters).transpose(2, 0, 1)
        own_error = own_pull @ self._own
        step, error = pull[:, :meters] * np.sqrt(self.variance[View.STEP]), own_error[:, :, 0].T
        expected = rows[:, :meters] - error
        expected[:, self.absent] = rows @ self._guess

        # An estimate is less sure where the other meters are far from all that the baseline has seen,
        others = distance[:, None, None] - np.stack(
            [step**2, np.einsum("jna,jna->nj", own_error, own_pull)], axis=1
        )
        leverage = others / self._rows + _NOVELTY * np.maximum(others - self._usual_distance, 0)
        # and beyond its own everyday range, since head loss is not linear in flow.
        beyond = np.maximum(np.maximum(layout.usual[0] - expected, expected - layout.usual[1]), 0)
        bend = np.minimum((_CURVATURE * beyond) ** 2 / self.variance[View.VIRTUAL], _MOST_BEND)
        spread = np.sqrt(self._inflation * (1 + leverage.clip(0, _MOST_LEVERAGE)) + bend[:, None])

        sd = spread[:, View.VIRTUAL] * np.sqrt(self.variance[View.VIRTUAL])
        z = (
            np.stack([step / spread[:, View.STEP], error / sd], axis=1)
            * (np.abs(error) >= layout.least_error)[:, None]
        )
        z[:, :, self.absent] = np.nan
        return z, expected, sd, distance

    def draw(self, rows: Floats, noise: Floats) -> Floats:
        drawn: Floats = rows @ self._guess + noise @ np.linalg.cholesky(self._scatter).T
        return drawn
