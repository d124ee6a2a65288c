"""A cause's shape in time: a step, a ramp, a gain, a fixed value, a swap or a transfer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from monitor.diagnosis.tuning import (
    BORNE_OUT,
    BRIEF,
    BURST_SPAN,
    CLIP,
    FITS,
    LEAST_ROWS,
    RARE_PRICE,
    STANDS_OUT,
    WOBBLE,
)
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Kind
from monitor.domain.times import DAY
from monitor.spatial import sign_test

ADDITIVE = (Kind.BIAS, Kind.DRIFT)
FIXED = (Kind.FROZEN, Kind.OUT_OF_RANGE)
PAIRED = (Kind.SWAPPED, Kind.TRANSFER)
CERTAIN = (*FIXED, Kind.REVERSED, *PAIRED)  # neither a leak nor demand looks like these
_OPPOSITE = np.array([1.0, -1.0])


@dataclass(frozen=True, slots=True)
class Series:
    """What a cause's meters read, and what the other meters say of them. Each is rows by those meters."""

    time: Ints
    actual: Floats
    expected: Floats
    sd: Floats
    per_si: Floats  # to each meter's own unit

    @property
    def error(self) -> Floats:
        return self.actual - self.expected

    def since(self, time: int) -> Self:
        """The rows in which the first meter has a reading and, unless none has, an estimate."""
        rows = (self.time >= time) & np.isfinite(self.actual[:, 0])
        judged = rows & np.isfinite(self.expected[:, 0] + self.sd[:, 0])
        return self[judged if judged.any() else rows]

    def of(self, meter: int) -> Self:
        one = [meter]
        return type(self)(
            self.time, self.actual[:, one], self.expected[:, one], self.sd[:, one], self.per_si[one]
        )

    def __getitem__(self, rows: slice | Bools) -> Self:
        return type(self)(self.time[rows], self.actual[rows], self.expected[rows], self.sd[rows], self.per_si)


@dataclass(frozen=True, slots=True)
class Shape:
    """Arrays have an entry for each of the cause's meters."""

    kind: Kind
    since: int
    offset: Floats  # at `since`
    slope: Floats  # a day
    misfit: Floats  # the mean square of what it leaves, in variances
    factor: float = 1.0  # the first meter's gain, its fixed value, or the share of the second's that it takes
    share: float = 0.0  # of the likelihood, among the shapes
    additive: float = 0.5  # the share that a step and a ramp have together

    @property
    def steady(self) -> Bools:
        steady: Bools = self.misfit < FITS
        return steady

    def level(self, time: Ints) -> Floats:
        level: Floats = self.offset + self.slope * ((time - self.since) / DAY)[:, None]
        return level

    def levelled(self, time: int) -> Self:
        """A step that stays where this had got to."""
        offset = self.level(np.array([time]))[0]
        return replace(self, kind=Kind.BIAS, since=time, offset=offset, slope=0 * self.slope)

    def errors(self, series: Series) -> Floats:
        """Those that it foretells."""
        errors, expected = self.level(series.time), series.expected
        if self.kind in (Kind.SCALE, Kind.REVERSED):
            errors[:, 0] = (self.factor - 1) * expected[:, 0]
        elif self.kind in FIXED:
            errors[:, 0] = self.factor - expected[:, 0]
        elif self.kind is Kind.SWAPPED:
            errors = (expected * series.per_si)[:, ::-1] / series.per_si - expected
        elif self.kind is Kind.TRANSFER:
            errors += self.factor * expected[:, -1:] * _OPPOSITE[: errors.shape[1]]
        return errors

    def noise(self, series: Series) -> Floats:
        """A gain above one, or another meter's reading, brings its own noise."""
        if self.kind is Kind.SWAPPED:
            return np.maximum(series.sd, (series.sd * series.per_si)[:, ::-1] / series.per_si)
        return series.sd * (max(abs(self.factor), 1.0) if self.kind is Kind.SCALE else 1.0)

    def save(self) -> dict[str, Any]:
        arrays = {
            "offset": self.offset.tolist(),
            "slope": self.slope.tolist(),
            "misfit": self.misfit.tolist(),
        }
        numbers = {"factor": self.factor, "share": self.share, "additive": self.additive}
        return {"kind": self.kind.value, "since": self.since} | arrays | numbers

    @classmethod
    def restore(cls, saved: Mapping[str, Any], kept: Sequence[int]) -> Self:
        offset, slope, misfit = (np.array(saved[name], float)[kept] for name in ("offset", "slope", "misfit"))
        numbers = saved["factor"], saved["share"], saved["additive"]
        return cls(Kind(saved["kind"]), saved["since"], offset, slope, misfit, *numbers)


def unshaped(since: int, meters: int) -> Shape:
    return Shape(Kind.INCONSISTENT, since, np.zeros(meters), np.zeros(meters), np.full(meters, FITS))


def fit_shape(series: Series, of_water: bool, may_wane: bool = False) -> Shape:
    """The likeliest for the first meter, which has a value in every row. Water can only add to a reading."""
    step, ramp = _line(series, Kind.BIAS), _line(series, Kind.DRIFT)
    if len(series.time) < LEAST_ROWS:  # too few to tell anything but that it is there
        unsure = np.maximum(step.misfit + _mean_square(step.errors(series) / series.sd) * WOBBLE, FITS)
        return replace(step, kind=Kind.INCONSISTENT, misfit=unsure)
    shapes, prices = [step], [0.0]
    grows = may_wane or ramp.level(series.time[:1])[0, 0] * np.sign(ramp.slope[0]) > -abs(step.offset[0])
    if grows and not (of_water and np.ptp(series.time) < BURST_SPAN):  # within hours, demand ramps too
        shapes, prices = [*shapes, ramp], [*prices, 2 * RARE_PRICE]
    if not of_water and _mean_square(series.expected / series.sd)[0] > STANDS_OUT**2:
        gain = _gain(series, step)
        # A gain close to one is more often a bias, and one of minus one needs no number.
        slight = abs(gain.factor - 1) < WOBBLE / 2
        shapes, prices = (
            [*shapes, gain],
            [*prices, RARE_PRICE * (-1 if gain.kind in CERTAIN else 2 * slight + 1 / RARE_PRICE)],
        )
    rows = _independent_rows(series, min(shapes, key=lambda shape: shape.misfit[0]))
    odds = -rows / 2 * np.log([_left(series, shape) + 0.05 for shape in shapes]) - prices
    shares, best = softmax(odds), shapes[int(np.argmax(odds))]
    additive = sum(share for share, shape in zip(shares, shapes, strict=True) if shape.kind in ADDITIVE)
    whole = _mean_square(series.error / series.sd)[0]
    if not best.misfit[0] < min(max(FITS, WOBBLE**2 * whole), whole / (1 + WOBBLE)):
        return replace(step, kind=Kind.INCONSISTENT, additive=float(additive))
    return replace(best, share=float(shares.max()), additive=float(additive))


def fit_fixed(series: Series, low: float, high: float, stuck: bool) -> Shape | None:
    """A first meter that stays at one value. `stuck` says that it has for longer than it ever did."""
    actual, expected, sd = series.actual[:, 0], series.expected[:, 0], series.sd[:, 0]
    moved = np.flatnonzero(actual != actual[-1])
    run = slice(int(moved[-1]) + 1 if len(moved) else 0, None)
    reach = high - low + CLIP * sd[-1]
    far = (high > low or stuck or np.isnan(reach)) and not low - reach < actual[-1] < high + reach
    # The onset may be a little early, so the first rows need not be in the run.
    lasts = len(actual[run]) >= max(2 if far else LEAST_ROWS, len(actual) * 3 / 4)
    wrong = (np.abs(actual - expected)[run] > STANDS_OUT * sd[run]).mean() > WOBBLE
    if not (stuck or (lasts and (far or (wrong and np.ptp(expected[run]) > CLIP * np.median(sd[run]))))):
        return None
    kind = Kind.OUT_OF_RANGE if far and actual[-1] else Kind.FROZEN
    shape = unshaped(int(series.time[run][0]), series.actual.shape[1])
    return replace(shape, kind=kind, factor=float(actual[-1]), share=1.0, additive=0.0)


def swap(series: Series) -> Shape:
    return _judged(replace(unshaped(int(series.time[0]), 2), kind=Kind.SWAPPED, share=1.0), series)


def is_swapped(series: Series) -> bool:
    """By the paper's sign test: a swap keeps two meters' sum, and turns their difference round."""
    series = series[np.asarray(np.isfinite(series.error).all(axis=1))]
    if not len(series.time):
        return False
    shape = swap(series)
    plain = (shape.misfit < 2 * WOBBLE * _mean_square(series.error / shape.noise(series))).all()
    actual, expected = (each * series.per_si for each in (series.actual, series.expected))
    return bool(plain and sign_test(actual, expected, (series.sd * series.per_si) ** -2.0).swapped)


def transfer(series: Series) -> Shape:
    """The first inlet has gained what the second has lost: a share of its flow, and a steady amount.

    Those two cannot be told apart until the flow has had time to vary.
    """
    known = np.isfinite(series.error)
    weight = np.where(known, series.sd**-2.0, 0.0)
    root = np.sqrt(weight.sum(axis=1)) + 1e-150
    terms = np.column_stack([np.nan_to_num(series.expected[:, 1]), np.ones(len(root))]) * root[:, None]
    terms[:, 1] *= np.ptp(series.time) >= DAY / 2
    share, steady = np.linalg.lstsq(terms, weight * np.where(known, series.error, 0.0) @ _OPPOSITE / root)[0]
    shape = replace(unshaped(int(series.time[0]), 2), kind=Kind.TRANSFER, factor=float(share), share=1.0)
    return _judged(replace(shape, offset=steady * _OPPOSITE), series)


def is_transfer(series: Series) -> bool:
    """Each meter must show it plainly by itself, and for longer than a customer's draw lasts."""
    series = series[np.asarray(np.isfinite(series.error).all(axis=1))]
    if len(series.time) < LEAST_ROWS or np.ptp(series.time) < BRIEF:
        return False
    shape, z = transfer(series), series.error / series.sd
    stands_out = (z.mean(axis=0) * _OPPOSITE > BORNE_OUT).all()
    return bool(stands_out and (shape.misfit < 2 * WOBBLE * _mean_square(z)).all())


def swap_or_transfer(series: Series) -> Shape:
    """Both keep two inlets' sum. A swap has no number to fit, so a transfer must fit plainly better."""
    swapped, moved = swap(series), transfer(series)
    left = [(series.error - each.errors(series)) / series.sd for each in (swapped, moved)]
    one, other = (_mean_square(each).mean() + 0.05 for each in left)
    return moved if _independent(left[1][:, 0]) * np.log(one / other) > RARE_PRICE else swapped


def odds_of_a_break(series: Series, whole: Shape, before: Shape, after: Shape) -> float:
    """That one shape gave way to another, rather than that one held throughout."""
    later = (series.time >= after.since)[:, None]
    two = np.where(later, after.errors(series), before.errors(series))
    left = [((series.error - errors) / series.sd)[:, 0] for errors in (whole.errors(series), two)]
    one, both = (np.mean(each**2) + 0.05 for each in left)
    return float(_independent(left[1]) / 2 * np.log(one / both)) - 2 * RARE_PRICE


def _line(series: Series, kind: Kind) -> Shape:
    """By weighted least squares, for each meter."""
    days, error = ((series.time - series.time[0]) / DAY)[:, None], np.nan_to_num(series.error)
    weight = np.where(np.isnan(series.error), 0.0, series.sd**-2.0)
    weight /= np.maximum(weight.sum(axis=0), 1e-300)
    middle, mean = (weight * days).sum(axis=0), (weight * error).sum(axis=0)
    spread = np.maximum((weight * (days - middle) ** 2).sum(axis=0), 1e-300)
    slope = (weight * (days - middle) * error).sum(axis=0) / spread * (kind is Kind.DRIFT)
    return _judged(Shape(kind, int(series.time[0]), mean - slope * middle, slope, mean), series)


def _gain(series: Series, step: Shape) -> Shape:
    actual, expected, weight = series.actual[:, :1], series.expected[:, :1], series.sd[:, :1] ** -2.0
    gain = float(np.sum(weight * actual * expected) / np.sum(weight * expected**2))
    turned = abs(gain + 1) < 2 * WOBBLE and sign_test(actual, expected, weight).reversed is not None
    return _judged(replace(step, kind=Kind.REVERSED if turned else Kind.SCALE, factor=gain), series)


def _judged(shape: Shape, series: Series) -> Shape:
    return replace(shape, misfit=_mean_square((series.error - shape.errors(series)) / shape.noise(series)))


def _mean_square(values: Floats) -> Floats:
    """Of each column, such that a few odd rows do not own it."""
    seen = np.isfinite(values)
    squares, count = np.where(seen, values**2, 0.0), np.maximum(seen.sum(axis=0), 1)
    middle = np.sort(squares, axis=0)[len(values) - (count + 1) // 2, np.arange(values.shape[1])]
    mean: Floats = np.minimum(squares, CLIP**2 * np.maximum(middle, 1.0)).sum(axis=0) / count
    return mean


def _left(series: Series, shape: Shape) -> float:
    return float(_mean_square((series.error - shape.errors(series)) / series.sd)[0])


def _independent_rows(series: Series, shape: Shape) -> float:
    return _independent(((series.error - shape.errors(series)) / shape.noise(series))[:, 0])


def _independent(left: Floats) -> float:
    left = left[np.isfinite(left)]
    likeness = float(np.clip(left[1:] @ left[:-1] / (left @ left + 1e-300), 0, 0.98))
    return len(left) * (1 - likeness) / (1 + likeness)
