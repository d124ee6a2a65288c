"""Fits shapes and onsets to a cause's series. It changes nothing: the tracker decides."""

from dataclasses import replace

import numpy as np

from monitor.diagnosis.causes.cause import Origin
from monitor.diagnosis.courses.change_points import change_point
from monitor.diagnosis.courses.follower import Follower
from monitor.diagnosis.courses.shapes import (
    ADDITIVE,
    CERTAIN,
    FIXED,
    Series,
    Shape,
    fit_fixed,
    fit_shape,
    odds_of_a_break,
    swap,
    swap_or_transfer,
)
from monitor.diagnosis.tuning import BURST_SPAN, CLIP, END_ODDS, END_ROWS, FITS, LEAST_ROWS, LOOSE, WANING
from monitor.domain.findings import Kind
from monitor.domain.times import DAY


def fit(follower: Follower, series: Series) -> Shape:
    direction, habits, own = follower.cause.direction, follower.source.habits, follower.own
    if direction.origin is Origin.METER:
        run = follower.source.rows.run[follower.source.rows.row(series.time[-1]), own[0]]
        still = habits.low[own[0]] == habits.high[own[0]]
        coded = (still and follower.cause.breach == "") or not habits.ready[own[0]]
        stuck = run >= habits.longest_run[own[0]] or (run and coded)
        paired = swap_or_transfer if follower.is_between_districts else swap
        shape = paired(series) if len(own) == 2 else _of_one(follower, series, own[0], bool(stuck))
        # Where a rule was broken and the meter reads about as it should, only the rule can be followed.
        ruled = follower.cause.breach and shape.kind in ADDITIVE
        unseen = ruled and follower.visibility(np.abs(shape.errors(series) / series.sd).mean()) < 1
        return replace(shape, kind=Kind.INCONSISTENT) if unseen else shape
    shape = fit_shape(series, of_water=True, may_wane=not direction.place)
    if (
        direction.signature and not direction.place
    ):  # where the rest say little of a meter, its signature stands
        due = np.array(direction.signature)
        doubt = (LOOSE * due * shape.level(series.time)[:, 0].mean()) ** 2
        own_sd = np.where(np.isfinite(series.error), series.sd, np.inf)
        trust = doubt / (doubt + np.median(own_sd, axis=0) ** 2 + 1e-300)
        # What lies far beyond its signature is another cause's doing.
        shown = shape.level(series.time).mean(axis=0)
        trust *= np.abs(shown / (due * shown[0] + 1e-300) - CLIP) < CLIP + LOOSE
        offset, slope = (trust * each + (1 - trust) * due * each[0] for each in (shape.offset, shape.slope))
        shape = replace(shape, offset=offset, slope=slope)
    if direction.place or direction.origin is Origin.LEAK:
        return replace(shape, kind=Kind.BIAS) if shape.kind is Kind.INCONSISTENT else shape
    shape = replace(shape, misfit=np.where(habits.additive[own], shape.misfit, shape.misfit.clip(FITS)))
    return shape if shape.steady.all() else replace(shape, kind=Kind.INCONSISTENT)


def is_only_the_season(follower: Follower, fitted: Shape) -> bool:
    """A burst is measured by its step. Later, slow changes at its inlet are the baseline's to learn."""
    cause, shape, time = follower.cause, follower.cause.shape, follower.source.rows.time
    burst = shape.kind is Kind.BIAS and cause.raised - cause.onset <= BURST_SPAN
    if cause.direction.origin is not Origin.LEAK or cause.direction.place or not burst:
        return False
    return bool(
        shape.since < time[0]
        and fitted.level(time)[:, 0].mean() * shape.offset[0] > WANING * shape.offset[0] ** 2
    )


def has_faded(follower: Follower) -> bool:
    """Whether it has become too small to see."""
    cause, series = follower.cause, follower.series.since(follower.cause.shape.since)
    if cause.breach is not None or not len(series.time):
        return False
    if len(follower.own) == 1 and follower.source.habits.discrete[follower.own[0]]:
        return bool(np.all(np.abs(series.error) < 0.5))  # a status is wrong by one, or not at all
    if cause.shape.kind not in ADDITIVE:
        return False
    signal = np.nan_to_num(cause.shape.errors(series) / series.sd)
    if cause.direction.origin is Origin.LEAK:  # water cannot leak in
        signal = np.maximum(signal[:, :1] * follower.source.habits.outward[follower.own[0]], 0)
    return follower.visibility(np.abs(signal).mean(axis=0).max()) < 0.5


def has_shrunk(earlier: Shape, later: Shape) -> bool:
    """Whether under half of it is left, which is then its aftermath or another cause."""
    was, left = (shape.level(np.array([later.since]))[0, 0] for shape in (earlier, later))
    steps = earlier.kind in ADDITIVE and later.kind in (Kind.BIAS, Kind.INCONSISTENT)
    return bool(steps and abs(left) < abs(was) / 2)


def are_proven_wrong(follower: Follower, series: Series) -> bool:
    """Whether one of its meters errs as no water can, or each is checked and errs as wrong meters do."""
    habits, alone = follower.source.habits, [series.of(at).since(0) for at in range(len(follower.own))]
    if min(len(each.time) for each in alone) < 2 * LEAST_ROWS:
        return False
    kinds = [_of_one(follower, own, meter).kind for own, meter in zip(alone, follower.own, strict=True)]
    checked = (habits.checked | habits.smooth)[follower.own].all()
    certain = np.isin(kinds, CERTAIN) & habits.additive[follower.own]  # a pump may truly stand still
    return bool(certain.any() or (checked and Kind.INCONSISTENT not in kinds))


def swapped_with(follower: Follower) -> int:
    """The meter, among the site's, that has most nearly read what its first should have."""
    source, series = follower.source, follower.series
    rows = (series.time >= follower.cause.onset) & np.isfinite(series.expected[:, 0])
    due = series.expected[rows, :1] * series.per_si[0]
    misses = np.nan_to_num(np.abs(source.rows.readings[rows] * follower.all_per_si - due), nan=np.inf)
    misses[:, follower.own[0]] = np.inf
    return int(source.columns[np.argmin(np.median(misses, axis=0))]) if rows.any() else -1


def two_stretches(follower: Follower, onset: int) -> tuple[Shape, Shape] | None:
    """Its shapes before and since this instant, if they are likelier than one."""
    series = follower.series.since(follower.cause.shape.since)
    before, after = series[series.time < onset], series.since(onset)
    if len(before.time) < LEAST_ROWS or not len(after.time):
        return None
    whole, earlier, later = (fit(follower, rows) for rows in (series, before, after))
    return (earlier, later) if odds_of_a_break(series, whole, earlier, later) > 0 else None


def onset_of(follower: Follower) -> int:
    """By its shape as that now stands. A ramp began before it showed."""
    cause, rows = follower.cause, follower.source.rows
    shape = cause.shape
    early, late = np.abs(shape.level(rows.time[[rows.row(shape.since), -1]])[:, 0])
    if shape.kind is Kind.DRIFT and early < late / 2:
        began = shape.since - int(np.clip(shape.offset[0] / shape.slope[0], -1e3, 1e3) * DAY)
        return int(rows.time[min(rows.row(began), len(rows) - 1)])
    if shape.kind not in FIXED and (shape.kind is Kind.INCONSISTENT or cause.breach is not None):
        return cause.onset
    absent = follower.absence()[: max(rows.row(cause.raised + 1), 1)].clip(-END_ODDS, END_ODDS)
    # A slow offset before a step is no part of it, and the test that found the step has allowed for that.
    first = (
        int(np.clip(rows.row(cause.onset) - END_ROWS, 0, len(absent) - 1)) if shape.kind is Kind.BIAS else 0
    )
    return int(rows.time[first + change_point(-absent[first:] - 1e-3)])


def _of_one(follower: Follower, series: Series, meter: int, stuck: bool = False) -> Shape:
    habits = follower.source.habits
    shape = fit_fixed(series, habits.low[meter], habits.high[meter], stuck)
    # A tank or a pump can truly stand still, unless other meters say that it has not.
    believed = not (stuck or habits.additive[meter] or habits.checked[meter])
    if shape is None or (believed and shape.kind is Kind.FROZEN):
        shape = fit_shape(series, of_water=False)
    return (
        replace(shape, kind=Kind.INCONSISTENT)
        if habits.discrete[meter] and shape.kind not in FIXED
        else shape
    )
