"""One mode's relations.

The weak directions of the rows' mean products are the relations. The inverse of that matrix weighs each by
how tightly it holds, and so gives the least-squares estimate of any columns from the rest.
"""

from functools import cached_property

import numpy as np

from monitor.baseline.conditional import fill_holes, find_residuals, own_scatter
from monitor.baseline.layout import STEP, VIRTUAL, Deviations, Layout
from monitor.baseline.packing import Packing
from monitor.domain.arrays import Bools, Floats, Ints

_CURVATURE = 0.6  # the error of an estimate, for each unit by which it lies beyond the everyday range
_NOVELTY = 0.03  # the variance added for each unit of squared distance beyond the usual
_GROSS = 10.0**2  # of a row's squared distance, that a meter explains if it is plainly wrong


class Mode:
    """Its methods take the `which` of `rows`, and are quickest if those with the same holes come together."""

    def __init__(self, layout: Layout, packing: Packing, own: Floats, sums: Floats, rarity: float) -> None:
        """From the sums of products of the mode's own rows, and of those with the rows that it borrows."""
        self._layout, self._unlagged = layout, packing.means(sums, lagged=False)
        (self._precision, distances), rows = packing.precision(sums, own), float(packing.rows(sums))
        fitted = distances / rows
        inflation = rarity * rows / max(rows - fitted, 1.0)
        usual_distance = 1.3 * max(fitted, 0.5 * len(layout.floor))
        self._widening = (float(inflation), 1 / rows, _NOVELTY, usual_distance, _CURVATURE, _GROSS)

    def residuals(self, rows: Floats, missing: Bools, which: Ints, out: Deviations) -> None:
        layout, known = self._layout, rows.take(which, axis=0)
        find_residuals(
            *(self._precision, known, known @ self._precision, missing, which, layout.lags + 1),
            (layout.usual, layout.least_error, self._widening),
            (out.z, out.expected, out.sd, out.doubt, out.distance),
        )

    def drawn(self, rows: Floats, missing: Bools, which: Ints, noise: Floats) -> Floats:
        known = rows.take(which, axis=0)
        fill_holes(self._precision, known, known @ self._precision, missing, which, noise)
        return known[:, : self._layout.meters]

    @cached_property
    def static(self) -> tuple[Floats, Floats]:
        """With no regard to lags: the weights of the time's columns for each meter, and what they leave."""
        products, now, timing = self._unlagged, slice(self._layout.meters), slice(self._layout.meters, None)
        weights = np.linalg.solve(products[timing, timing], products[timing, now]).astype(float)
        return weights, (products[now, now] - products[now, timing] @ weights) * self._widening[0]

    def floor_share(self) -> Floats:
        """Views by meters: the share of each z's spread that is the noise floor."""
        layout, precision = self._layout, self._precision
        own, variance = own_scatter(precision, np.empty((0, 0)), np.empty(0, np.int64), *layout.blocks.shape)
        step = precision[:, : layout.meters] * variance[STEP] ** 0.5
        virtual = np.einsum("cbj,bj->cj", precision[:, layout.blocks], own[0]) / variance[VIRTUAL] ** 0.5
        share: Floats = np.sqrt(layout.floor @ np.stack([step, virtual]) ** 2)
        return share
