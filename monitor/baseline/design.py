"""How a group's readings become the rows that relations are learned from and tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.baseline.columns import Columns
from monitor.baseline.layout import Layout
from monitor.baseline.profile import Profile, learn_profile
from monitor.baseline.relations import Relations
from monitor.baseline.switches import HALFWAY, Switches, find_switches
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled
from monitor.domain.meters import FLOWS, HEADS, Meter, Quantity
from monitor.domain.times import MINUTE

MOST_LAGS = 2
_ACCURACY = 1e-3  # of its usual reading: no meter is trusted beyond this
_ROWS_A_COLUMN = 2
_SLOW_ROWS = 15 * MINUTE
_USUAL = 0.01  # of rows lie beyond the everyday range, on each side
_FLOW_ACCURACY = 0.007
_PERSISTS = 0.17  # of a level's change, that the next one repeats at least


@dataclass(frozen=True, slots=True)
class Carryover:
    """What is known of each meter from before the rolling matrix's latest fit."""

    wander: Floats  # a variance of its level that history is too short to show
    switch_at: Floats  # the value that parts on from off, or 0 if it is no switch
    storage: Floats  # 1 if the thresholds were set for it as a tank's level, 0 if not, and NaN if none were

    @classmethod
    def none(cls, meters: int) -> "Carryover":
        return cls(np.zeros(meters), np.zeros(meters), np.full(meters, np.nan))


@dataclass(frozen=True, slots=True)
class Design:
    ready: Bools  # meters with enough history; the rest count as missing
    centre: Floats
    scale: Floats
    layout: Layout
    profile: Profile
    switches: Switches
    inflows: Bools  # flows that follow demand, and not a pump
    pressures: Bools

    def rows(self, values: Floats, follows: Bools, shapes: Floats) -> Floats:
        weight = np.where(self.ready, 1 / self.scale, np.nan)
        return _rows(values, follows, self.centre, weight, self.layout.lags, shapes)

    def states(self, rows: Floats, relations: Relations) -> Bools:
        """A switch that is missing is put where the other meters say that it is."""
        column = self.switches.column
        scale, centre = self.scale[column], self.centre[column]
        values = rows.take(column, axis=1) * scale + centre
        if np.isnan(values).any():
            unknown = np.flatnonzero(np.isnan(values).any(axis=1))
            expected = (
                relations.residuals(rows[unknown], np.empty((len(unknown), 0), bool)).expected[:, column]
                * scale
                + centre
            )
            values[unknown] = np.where(np.isnan(values[unknown]), HALFWAY * expected, values[unknown])
        return self.switches.on(values)


@compiled
def _rows(
    values: Floats, follows: Bools, centre: Floats, weight: Floats, lags: int, shapes: Floats
) -> Floats:
    meters = len(centre)
    timing = meters * (lags + 1)
    rows = np.empty((len(values), timing + shapes.shape[1] + 1))
    for row in range(len(values)):
        now, lagged, timed, before = rows[row], rows[row, meters:], rows[row, timing:], rows[row - 1]
        for meter in range(meters):
            now[meter] = (values[row, meter] - centre[meter]) * weight[meter]
        if row and follows[row]:
            for column in range(meters * lags):
                lagged[column] = before[column]
        else:
            lagged[:] = np.nan
        for shape in range(shapes.shape[1]):
            timed[shape] = shapes[row, shape]
        now[-1] = 1.0
    return rows


def learn_design(
    columns: Columns, meters: Sequence[Meter], step: int, carryover: Carryover
) -> tuple[Design, Floats]:
    """Also gives the history's rows."""
    history, values, real, ready = columns.history, columns.values, columns.real, columns.ready
    centre, spread, noise = columns.centre, columns.spread, _noise_floor(columns, meters)
    scale = np.maximum(spread, noise)
    standard = values - centre
    standard *= 1 / scale
    profile, shapes = learn_profile(history.local, standard, step)
    switches = find_switches(columns, carryover.switch_at * ready)
    switched = np.zeros(len(meters), bool)
    switched[switches.column] = True

    storage, inflows = _are(meters, Quantity.LEVEL), _are(meters, Quantity.FLOW, Quantity.VOLUME)
    if (unnamed := _are(meters, Quantity.OTHER)).any():
        unusual = standard.compress(unnamed, axis=1)
        unusual -= shapes @ np.linalg.solve(shapes.T @ shapes + np.eye(shapes.shape[1]), shapes.T @ unusual)
        known = carryover.storage[unnamed]
        storage[unnamed] = np.where(np.isnan(known), _like_a_level(unusual, history.follows, step), known)
        # One that swings widely with the time of day is watched as the flow that it most likely is.
        swings = (centre > 0) & (spread > 0.2 * centre) & ~storage
        inflows[unnamed] = swings[unnamed] & (unusual.var(axis=0) < 0.3)
    inflows &= ~switched & (columns.low < columns.high)
    noise = np.maximum(noise, _FLOW_ACCURACY * np.hypot(centre, spread) * inflows)

    moving = max(int((spread > noise).sum()), 1)
    whole = (history.follows[1:] & history.follows[:-1])[MOST_LAGS:].sum()
    lags = min(max(int(whole) // (_ROWS_A_COLUMN * (moving + 2)) - 1, 0), MOST_LAGS)
    # With few rows, chance makes relations of its own.
    ridge = 0.01 * (moving * (lags + 1) / len(values)) ** 2
    top, status = np.maximum(columns.high, 0), switched.copy()
    for meter in switches.column:
        status[meter] = ((values[:, meter] == 0) | (values[:, meter] == top[meter]) | ~real[:, meter]).all()
    layout = Layout(
        meters=len(meters),
        lags=lags,
        floor=np.concatenate(
            [np.tile((noise / scale) ** 2 + ridge, lags + 1), [1e-3] * shapes.shape[1], [0.0]]
        ),
        storage=storage,
        switched=switched,
        least_error=0.5 * status * top / scale,
        wander=carryover.wander / scale**2,
        usual=np.quantile(standard[:: len(values) // 2000 + 1], [_USUAL, 1 - _USUAL], axis=0),
        still=spread == 0,
    )
    pressures = _are(meters, *HEADS)
    design = Design(ready, centre, scale, layout, profile, switches, inflows, pressures)
    rows = design.rows(values, history.follows, shapes)
    rows[:, layout.blocks[:, ~ready]] = 0.0
    return design, rows


def flows(meters: Sequence[Meter]) -> Bools:
    return _are(meters, *FLOWS)


def _are(meters: Sequence[Meter], *quantities: Quantity) -> Bools:
    return np.array([meter.quantity in quantities for meter in meters])


def _noise_floor(columns: Columns, meters: Sequence[Meter]) -> Floats:
    """The smallest eigenvalues are the fragile ones: rounding alone would break them."""
    rows: Ints = np.linspace(0, len(columns.real) - 1, min(len(columns.real), 1000)).astype(np.int64)
    read = np.where(columns.real[rows], columns.history.values[rows], np.nan)
    gaps = np.diff(np.sort(read.T)).astype(float)
    resolution = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
    # Two or three values are states, not a rounded measurement.
    rounding = np.where((gaps > 0).sum(axis=1) > 2, resolution / 12**0.5, 0.0)
    accuracy = np.where(flows(meters), _FLOW_ACCURACY, _ACCURACY)
    noise = np.maximum(accuracy * np.hypot(columns.centre, columns.spread), rounding)
    stated = np.array([(meter.sigma or 0.0) / meter.shown_per_si for meter in meters])
    least = np.array([0.01 / meter.shown_per_si for meter in meters])
    floor: Floats = np.where(columns.spread > 0, noise, np.maximum(stated, np.where(noise > 0, noise, least)))
    return floor


def _like_a_level(unusual: Floats, follows: Bools, step: int) -> Bools:
    """Beyond the daily pattern, a rise tends to go on."""
    # At a finer step, a level's change is lost in its noise.
    every = int(np.clip(_SLOW_ROWS // step, 1, max(len(unusual) // 400, 1)))
    change = np.diff(unusual[::every], axis=0) * follows[::every][1:, None]
    persists: Bools = (change[1:] * change[:-1]).sum(axis=0) > _PERSISTS * (change**2).sum(axis=0)
    return persists
