"""How a group's readings become the rows that relations are learned from and tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.detect.layout import Layout
from monitor.detect.profile import Profile, learn_profile
from monitor.detect.relations import Relations
from monitor.detect.switches import HALFWAY, Switches, find_switches
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import MINUTE
from monitor.window.rolling import RollingMatrix

MOST_LAGS = 2
_ACCURACY = 1e-3  # of its usual reading: no meter is trusted beyond this
_ROWS_A_COLUMN = 2
_SLOW_ROWS = 15 * MINUTE
_USUAL = 0.01  # of rows lie beyond the everyday range, on each side
_SLACK = 0.15  # of a shift: a steady amount only roughly undoes a leak
_FLOW_ACCURACY = 0.007


@dataclass(frozen=True, slots=True)
class Lore:
    """What is known of each meter from before the rolling matrix's latest fit."""

    wander: Floats  # a variance of its level that history is too short to show
    switch_at: Floats  # the value that parts on from off, or 0 if it is no switch
    shift: Floats  # that is being taken off its readings

    @classmethod
    def none(cls, meters: int) -> "Lore":
        return cls(*np.zeros((3, meters)))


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
        meters = len(self.scale)
        rows = np.full((len(values), len(self.layout.floor)), np.nan)
        rows[:, :meters] = np.where(self.ready, (values - self.centre) / self.scale, np.nan)
        lagged = meters * (self.layout.lags + 1)
        for start in range(meters, lagged, meters):
            rows[1:, start : start + meters] = np.where(
                follows[1:, None], rows[:-1, start - meters : start], np.nan
            )
        rows[:, lagged:-1], rows[:, -1] = shapes, 1.0
        return rows

    def states(self, rows: Floats, relations: Relations) -> Bools:
        """A switch that is missing is put where the other meters say that it is."""
        values = rows[:, : len(self.scale)]
        unknown = np.flatnonzero(np.isnan(values[:, self.switches.column]).any(axis=1))
        values = values * self.scale + self.centre
        if len(unknown):
            expected = relations.residuals(rows[unknown], None).expected * self.scale + self.centre
            values[unknown] = np.where(np.isnan(values[unknown]), HALFWAY * expected, values[unknown])
        return self.switches.states(values)


def learn_design(
    history: RollingMatrix, meters: Sequence[Meter], step: int, lore: Lore
) -> tuple[Design, Floats]:
    """Also gives the history's rows."""
    ready = np.asarray(~np.isnan(history.values).any(axis=0))
    values = np.where(ready, history.values, 0).astype(float)
    centre, spread = values.mean(axis=0), values.std(axis=0)
    noise = _noise_floor(values, history.real, spread, meters)
    scale = np.maximum(spread, noise)
    standard = (values - centre) / scale
    profile, shapes = learn_profile(history.local, standard, step)
    switches = find_switches(values, history.real & ready, lore.switch_at * ready)

    switched = np.isin(np.arange(len(meters)), switches.column)
    unusual = standard - shapes @ np.linalg.solve(
        shapes.T @ shapes + np.eye(shapes.shape[1]), shapes.T @ standard
    )
    storage = _storage(unusual, history.follows, meters, step)
    quantity = np.array([meter.quantity for meter in meters])
    # An unnamed meter that swings widely with the time of day is watched as the flow that it most likely is.
    swings = (centre > 0) & (spread > 0.2 * centre) & (unusual.var(axis=0) < 0.3) & ~storage
    inflows = np.where(
        quantity == Quantity.OTHER, swings, np.isin(quantity, [Quantity.FLOW, Quantity.VOLUME])
    )
    inflows &= ~switched
    noise = np.maximum(noise, _FLOW_ACCURACY * np.hypot(centre, spread) * inflows)

    moving = max(int((spread > noise).sum()), 1)
    whole = (history.follows[1:] & history.follows[:-1])[MOST_LAGS:].sum()
    lags = int(np.clip(whole // (_ROWS_A_COLUMN * (moving + 2)) - 1, 0, MOST_LAGS))
    ridge = (
        0.01 * (moving * (lags + 1) / len(values)) ** 2
    )  # with few rows, chance makes relations of its own
    top = np.where(history.real, values, 0).max(axis=0)
    status = switched & ((values == 0) | (values == top) | ~history.real).all(axis=0)
    layout = Layout(
        meters=len(meters),
        lags=lags,
        floor=np.concatenate(
            [np.tile((noise / scale) ** 2 + ridge, lags + 1), [1e-3] * shapes.shape[1], [0.0]]
        ),
        storage=storage,
        switched=switched,
        least_error=0.5 * status * top / scale,
        wander=lore.wander / scale**2,
        slack=(_SLACK * lore.shift / scale) ** 2,
        usual=np.quantile(standard[:: len(values) // 2000 + 1], [_USUAL, 1 - _USUAL], axis=0),
    )
    pressures = np.isin(quantity, [Quantity.PRESSURE, Quantity.HEAD])
    design = Design(ready, centre, scale, layout, profile, switches, inflows, pressures)
    rows = design.rows(values, history.follows, shapes)
    rows[:, layout.blocks[~ready]] = 0.0
    return design, rows


def flows(meters: Sequence[Meter]) -> Bools:
    return np.isin([meter.quantity for meter in meters], [Quantity.FLOW, Quantity.DEMAND, Quantity.VOLUME])


def _noise_floor(values: Floats, real: Bools, spread: Floats, meters: Sequence[Meter]) -> Floats:
    """The smallest eigenvalues are the fragile ones: rounding alone would break them."""
    sample: Ints = np.linspace(0, len(values) - 1, min(len(values), 1000)).astype(np.int64)
    ordered = np.sort(np.where(real[sample], values[sample], np.nan), axis=0)
    gaps = np.diff(ordered, axis=0)
    resolution = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    # Two or three values are states, not a rounded measurement.
    rounding = np.where((gaps > 0).sum(axis=0) > 2, resolution / 12**0.5, 0.0)
    accuracy = np.where(flows(meters), _FLOW_ACCURACY, _ACCURACY)
    noise = np.maximum(accuracy * np.sqrt((values**2).mean(axis=0)), rounding)
    stated = np.array([(meter.sigma or 0.0) / meter.shown_per_si for meter in meters])
    least = np.array([0.01 / meter.shown_per_si for meter in meters])
    floor: Floats = np.where(spread > 0, noise, np.maximum(stated, np.where(noise > 0, noise, least)))
    return floor


def _storage(unusual: Floats, follows: Bools, meters: Sequence[Meter], step: int) -> Bools:
    """Levels, and unnamed meters that behave like one: beyond the daily pattern, a rise tends to go on."""
    every = int(
        np.clip(_SLOW_ROWS // step, 1, max(len(unusual) // 400, 1))
    )  # at a finer step, a level's change is lost in its noise
    change = np.diff(unusual[::every], axis=0) * follows[::every][1:, None]
    persists = (change[1:] * change[:-1]).sum(axis=0) > 0.3 * (change**2).sum(axis=0)
    quantity = np.array([meter.quantity for meter in meters])
    storage: Bools = (quantity == Quantity.LEVEL) | ((quantity == Quantity.OTHER) & persists)
    return storage
