"""Each meter's estimate from whichever others are present, given a mode's precision matrix.

Rows come with zeros in their holes, and with their `pull`: their product with that matrix. Row `place` of
these is row `which[place]` of `missing` and of the results.
"""

import numpy as np

from monitor.baseline.layout import STEP, VIRTUAL
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.compiled import compiled

_MOST_LEVERAGE = 8.0  # past this a row is not unfamiliar but wrong
_MOST_BEND = 25.0  # times the variance: a relation that bent more would show it within the range too
_APART = 1.2  # of a row's distance: meters that explain more between them explain the same thing

Limits = tuple[Floats, Floats, tuple[float, float, float, float, float, float]]
Out = tuple[Singles, Floats, Floats, Singles, Floats]


@compiled
def find_residuals(
    precision: Floats,
    rows: Floats,
    pull: Floats,
    missing: Bools,
    which: Ints,
    depth: int,
    limits: Limits,
    out: Out,
) -> None:
    meters, start, z, doubt = len(limits[1]), 0, out[0], out[3]
    whole_own, whole = own_scatter(precision, np.empty((0, 0)), np.empty(0, np.int64), depth, meters)
    while start < len(which):
        gone, stop = _holes(missing, which, start)
        steps, quiet = _eliminated(precision, gone), np.zeros(0)
        own, variance = (
            own_scatter(precision, steps, gone, depth, meters) if len(gone) else (whole_own, whole)
        )
        for place in range(start, stop if len(gone) else start):
            _fill(rows[place], pull[place], gone, steps, quiet)
            for view in range(2):
                for meter in range(meters):
                    doubt[which[place], view, meter] = max(
                        1 - whole[view, meter] / variance[view, meter], 0.0
                    )
        _residuals(rows[start:stop], pull[start:stop], which[start:stop], own, variance, limits, out)
        for meter in gone:
            for place in range(start, stop if meter < meters else start):
                z[which[place], STEP, meter] = z[which[place], VIRTUAL, meter] = np.nan
        start = stop


@compiled
def fill_holes(
    precision: Floats, rows: Floats, pull: Floats, missing: Bools, which: Ints, noise: Floats
) -> None:
    """With values that are scattered about their estimates as real ones would be."""
    start = 0
    while start < len(which):
        gone, stop = _holes(missing, which, start)
        steps = _eliminated(precision, gone)
        for place in range(start, stop):
            _fill(rows[place], pull[place], gone, steps, noise[which[place]])
        start = stop


@compiled
def own_scatter(
    precision: Floats, steps: Floats, gone: Ints, depth: int, meters: int
) -> tuple[Floats, Floats]:
    """Of each meter's own columns given the rest, lags by lags by meters, and its variance in each view."""
    own, variance = np.empty((depth, depth, meters)), np.empty((2, meters))
    for pair in range(depth * depth):
        lag, other = divmod(pair, depth)
        for meter in range(meters):
            own[lag, other, meter] = precision[lag * meters + meter, other * meters + meter]
        for step in range(len(gone)):
            first, second = steps[step, lag * meters :], steps[step, other * meters :]
            for meter in range(meters):
                own[lag, other, meter] -= first[meter] * second[meter]
    for column in gone:
        lag, meter = divmod(column, meters)
        for other in range(depth):
            own[lag, other, meter] = own[other, lag, meter] = lag == other
    for meter in range(meters):
        variance[STEP, meter] = 1 / own[0, 0, meter]
    _invert_each(own)
    for meter in range(meters):
        variance[VIRTUAL, meter] = own[0, 0, meter]
    for hole, meter in enumerate(gone):
        if meter < meters:
            variance[VIRTUAL, meter] = 0.0
            for step in range(hole + 1):
                variance[VIRTUAL, meter] += steps[step, len(precision) + hole] ** 2
    return own, variance


@compiled
def _invert_each(own: Floats) -> None:
    """By Gauss and Jordan, in place, for all meters at once."""
    depth, factor = len(own), np.empty(own.shape[2])
    for pivot in range(depth):
        for meter in range(len(factor)):
            factor[meter], own[pivot, pivot, meter] = 1 / own[pivot, pivot, meter], 1.0
        for column in range(depth):
            for meter in range(len(factor)):
                own[pivot, column, meter] *= factor[meter]
        for offset in range(1, depth):
            row = (pivot + offset) % depth
            for meter in range(len(factor)):
                factor[meter], own[row, pivot, meter] = own[row, pivot, meter], 0.0
            for column in range(depth):
                for meter in range(len(factor)):
                    own[row, column, meter] -= factor[meter] * own[pivot, column, meter]


@compiled
def _holes(missing: Bools, which: Ints, start: int) -> tuple[Ints, int]:
    """That row's missing columns, and the next row whose differ."""
    pattern, gone, count = missing[which[start]], np.empty(missing.shape[1], np.int64), 0
    for column in range(len(pattern)):
        gone[count], count = column, count + pattern[column]
    for stop in range(start + 1, len(which)):
        differs = False
        for column in range(len(pattern)):
            differs |= missing[which[stop], column] != pattern[column]
        if differs:
            return gone[:count], stop
    return gone[:count], len(which)


@compiled
def _eliminated(precision: Floats, gone: Ints) -> Floats:
    """U⁻¹[P | I], where P is the missing columns' rows of the matrix, and UUᵀ their block of it."""
    size = len(precision)
    steps = np.zeros((len(gone), size + len(gone)))
    for hole in range(len(gone) - 1, -1, -1):
        step = steps[hole]
        for column in range(size):
            step[column] = precision[gone[hole], column]
        step[size + hole] = 1.0
        for later in range(hole + 1, len(gone)):
            shared = steps[later, gone[hole]]
            for column in range(len(step)):
                step[column] -= shared * steps[later, column]
        weight = 1 / np.sqrt(step[gone[hole]])
        for column in range(len(step)):
            step[column] *= weight
    return steps


@compiled
def _fill(row: Floats, pull: Floats, gone: Ints, steps: Floats, noise: Floats) -> None:
    """With its holes at their estimates, a row pulls as it would on a model without those columns."""
    size, change = len(row), np.zeros(steps.shape[1])
    for hole in range(len(gone)):
        along = -noise[gone[hole]] if gone[hole] < len(noise) else 0.0
        for later in range(hole, len(gone)):
            along += steps[hole, size + later] * pull[gone[later]]
        for column in range(len(change)):
            change[column] -= along * steps[hole, column]
    for column in range(size):
        pull[column] += change[column]
    for hole, column in enumerate(gone):
        row[column], pull[column] = change[size + hole], 0.0


@compiled
def _residuals(
    rows: Floats, pull: Floats, which: Ints, own: Floats, variance: Floats, limits: Limits, out: Out
) -> None:
    usual, least_error, (inflation, per_row, novelty, usual_distance, curvature, gross) = limits
    z, expected, sd, _, distance = out
    depth, meters = len(own), len(least_error)
    error, explained = np.empty((depth, meters)), np.empty(meters)
    bend, spread = np.empty(meters), np.empty((2, meters))
    for place in range(len(which)):
        row, whole = which[place], 0.0
        for column in range(rows.shape[1]):
            whole += pull[place, column] * rows[place, column]
        distance[row], pulls = whole, pull[place]
        _own_errors(own, pulls, error, explained)

        # An estimate is less sure beyond its own everyday range, since head loss is not linear in flow,
        for meter in range(meters):
            value = expected[row, meter] = rows[place, meter] - error[0, meter]
            beyond = max(usual[0, meter] - value, value - usual[1, meter], 0.0)
            bend[meter] = min((curvature * beyond) ** 2 / variance[VIRTUAL, meter], _MOST_BEND)
        # and where the other meters are far from all that the baseline has seen.
        for meter in range(meters):
            spread[STEP, meter] = whole - pulls[meter] ** 2 * variance[STEP, meter]
            spread[VIRTUAL, meter] = whole - explained[meter]
        _leave_out_the_gross(whole, explained, gross, spread)
        for view in range(2):
            for meter in range(meters):
                others = spread[view, meter]
                leverage = others * per_row + novelty * max(others - usual_distance, 0.0)
                widened = inflation * (1 + min(max(leverage, 0.0), _MOST_LEVERAGE)) + bend[meter]
                spread[view, meter] = np.sqrt(widened * variance[view, meter])

        for meter in range(meters):
            counts = abs(error[0, meter]) >= least_error[meter]
            z[row, STEP, meter] = counts * pulls[meter] * variance[STEP, meter] / spread[STEP, meter]
            z[row, VIRTUAL, meter] = counts * error[0, meter] / spread[VIRTUAL, meter]
        for meter in range(meters):
            sd[row, meter] = spread[VIRTUAL, meter]


@compiled
def _own_errors(own: Floats, pulls: Floats, error: Floats, explained: Floats) -> None:
    """Each meter's error at each lag, and how much of the row's distance those explain."""
    meters = len(explained)
    for lag in range(len(own)):
        for other in range(len(own)):
            part = pulls[other * meters :]
            for meter in range(meters):
                error[lag, meter] = (error[lag, meter] if other else 0.0) + own[lag, other, meter] * part[
                    meter
                ]
        part = pulls[lag * meters :]
        for meter in range(meters):
            explained[meter] = (explained[meter] if lag else 0.0) + error[lag, meter] * part[meter]


@compiled
def _leave_out_the_gross(whole: float, explained: Floats, gross: float, others: Floats) -> None:
    """Meters that are each plainly wrong, in their own ways, must not excuse each other."""
    together = 0.0
    for meter in range(len(explained)):
        together += explained[meter] if explained[meter] > gross else 0.0
    for meter in range(len(explained) if 0 < together < _APART * whole else 0):
        if explained[meter] > gross:
            others[VIRTUAL, meter] -= together - explained[meter]
