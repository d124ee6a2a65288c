"""Error codes and dead spells in a history, found before anything is learned from it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.domain.codes import is_code, reads_as
from monitor.domain.meters import Meter, Quantity
from monitor.window.rolling import RollingMatrix

_HEIGHTS = (Quantity.PRESSURE, Quantity.HEAD, Quantity.LEVEL)

_SPIKE = 10.0  # times the size of every lesser reading, or of an ordinary step
_JUMP = 0.25  # of a meter's usual size: a code is come to and left by steps as large
_APART = 0.05  # of its usual size, between a code and the nearest reading
_RARE = 0.25  # of its readings: a commoner value is one of its states
_TOLD = 0.5  # of a variance, that the other meters must explain


def without_codes(history: RollingMatrix, meters: Sequence[Meter], among: Bools) -> RollingMatrix:
    """With holes for the codes and dead spells of the meters `among` a group's. The rest bear witness."""
    if not (history.real & among).any():
        return history
    read = np.where(history.real, history.values, np.nan) * [meter.shown_per_si for meter in meters]
    read[is_code(read)] = np.nan
    heights = np.array([meter.quantity in _HEIGHTS for meter in meters])
    wrong = _unfamiliar(read, heights, among) | np.isnan(read)
    # What a pressure says between its dead spells, if those are most of its history, is not to be learned.
    dead = (read == 0) & (wrong | [meter.quantity is Quantity.PRESSURE for meter in meters])
    wrong[:, heights & (2 * dead.sum(axis=0) > history.real.sum(axis=0))] = True
    wrong &= history.real & among
    values, real = np.where(wrong, np.nan, history.values), history.real & ~wrong
    kept = ~np.isnan(values).all(axis=1)  # a row with nothing left could only be made up
    follows = history.follows & np.roll(kept, 1)
    return RollingMatrix(
        history.number[kept], history.local[kept], follows[kept], values[kept], real[kept], history.stride
    )


def suspects(readings: Floats, height: bool = False) -> Iterator[Bools]:
    """Sets of rows in which one meter, taken alone, seems not to be measuring.

    A `height` is a pressure, a head or a level: unlike a pump, it does not start or stop.
    """
    kept = ~np.isnan(readings)
    if not len(sizes := np.sort(np.abs(readings[kept & (readings != 0)]))):
        return
    sizes = sizes[int((1 - _RARE) * (len(sizes) - 1)) :]
    if len(leaps := np.flatnonzero(sizes[1:] > _SPIKE * sizes[:-1])):
        spikes = np.abs(readings) > sizes[leaps[0]]
        if height or 2 * (spikes[1:] & spikes[:-1]).sum() < spikes.sum():  # a pump's run lasts
            kept &= ~spikes
            yield spikes
    if height and _jumped_to(dead := readings == 0, readings, readings >= 0, sizes[0]):
        kept &= ~dead
        yield dead
    distinct, counts = np.unique(readings[kept], return_counts=True)
    # Rounded readings, and states such as the number of pumps, lie one grain apart.
    grain = np.diff(distinct).min() if len(distinct) > 2 else sizes[0]
    apart = max(_APART * sizes[0], 1.5 * grain)
    for inwards in (range(len(distinct) - 1), range(len(distinct) - 1, 0, -1)):
        for at in inwards:
            rows, alone = readings == distinct[at], abs(distinct[at + inwards.step] - distinct[at]) > apart
            if not (
                alone and 1 < counts[at] < _RARE * kept.sum() and _jumped_to(rows, readings, kept, sizes[0])
            ):
                break
            yield rows


def _unfamiliar(read: Floats, heights: Bools, among: Bools) -> Bools:
    """The suspect readings that no other meter bears out."""
    found = [
        (meter, rows)
        for meter in np.flatnonzero(among).tolist()
        for rows in suspects(read[:, meter], heights[meter])
    ]
    levels = [float(np.median(read[rows, meter])) for meter, rows in found]
    doubted = np.zeros(read.shape, bool)
    for meter, rows in found:
        doubted[rows, meter] = True
    # What two meters jump to is the system's code, even on a meter for which it would pass as a reading.
    for code, count in Counter(f"{value:.6g}" for value in levels if value).items():
        if count > 1:
            same = reads_as(read, float(code))
            doubted |= same & (same.mean(axis=0) < _RARE)
    # Zeros from every meter at once are a lost link. In a shutdown, some level or pressure reads on.
    blank = ~np.nan_to_num(read).any(axis=1) & doubted[:, heights].any(axis=1)
    doubted[blank] = True

    sound, wrong = np.where(doubted, np.nan, read), doubted.copy()
    for (meter, rows), value in zip(found, levels, strict=True):
        may_stop = value == 0 and not heights[meter]
        if (rows := rows & ~blank).any() and _happened(sound, meter, rows, may_stop):
            wrong[rows, meter] = False
    return wrong | _false_stops(sound)


def _jumped_to(rows: Bools, readings: Floats, kept: Bools, size: float) -> bool:
    """A tank that runs dry, or fills, comes to its last value by small steps."""
    steps, edges = np.abs(np.diff(readings[kept])), np.diff(rows[kept])
    ordinary = steps[~edges & (steps > 0)]
    jump = min(_JUMP * size, _SPIKE * np.median(ordinary)) if len(ordinary) else 0.0
    return bool(edges.any() and np.median(steps[edges]) > jump)


def _happened(sound: Floats, meter: int, rows: Bools, may_stop: bool) -> bool:
    """Whether the other meters show these rows. A stop that they could not have shown is believed too."""
    seen = ~np.isnan(sound)
    usual, others = seen[:, meter], seen[rows].mean(axis=0) > 1 - _RARE
    if not others.any():
        return may_stop
    given = _bridged(sound[:, others])
    given = np.hstack([given, np.gradient(given, axis=0)])  # a tank shows a pump by its rate of filling
    if _by_the_others(np.column_stack([rows, given])[rows | usual])[1][0] > _TOLD:
        return True
    return may_stop and bool(_by_the_others(np.column_stack([sound[:, meter], given])[usual])[1][0] < _TOLD)


def _false_stops(sound: Floats) -> Bools:
    """A pump's zeros while the others, which show its true stops, say that it runs on."""
    stopped: Bools = sound == 0
    if not stopped.any():
        return stopped
    running = np.nansum(sound, axis=0) / np.maximum((np.abs(sound) > 0).sum(axis=0), 1)
    false = np.zeros_like(stopped)
    for _ in range(2):  # the first fit is blurred by the very zeros that it is to find
        expected, explained = _by_the_others(_bridged(np.where(false, np.nan, sound)))
        runs = (expected * running > _TOLD * running**2) & (explained > _TOLD)
        # Around a start or a stop, meters can be out of step, so only a zero amid a run proves a code.
        amid = stopped & runs & np.roll(runs, 1, axis=0) & np.roll(runs, -1, axis=0)
        false = stopped & runs & amid.any(axis=0)
    false &= explained > 1 - _RARE
    return false


def _bridged(values: Floats) -> Floats:
    """With straight lines through the holes."""
    place, bridged = np.arange(len(values)), np.zeros(values.shape)
    for column, seen in enumerate(~np.isnan(values.T)):
        if seen.any():
            bridged[:, column] = np.interp(place, place[seen], values[seen, column])
    return bridged


def _by_the_others(values: Floats) -> tuple[Floats, Floats]:
    """Each column by regression on the rest, and the share of its variance that this explains."""
    unit = values - values[0]  # so that a constant has no spread at all
    unit -= unit.mean(axis=0)
    lengths = np.linalg.norm(unit, axis=0)
    unit /= np.maximum(lengths, 1e-300)
    precision = np.linalg.inv(unit.T @ unit + np.diag(np.where(lengths > 0, 1e-9, 1.0)))
    left = 1 / precision.diagonal()
    return values - unit @ precision * left * lengths, 1 - left
