"""When a meter's `unit` changes in the table: whether its readings changed too, and from when.

Either the device was set to another unit, before or after the table was, or the table had been wrong all
along. Only the readings can tell, by a jump of just that ratio.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.inputs import Readings
from monitor.domain.saved import places
from monitor.store.reader import journalled_readings, journalled_rosters
from monitor.store.rosters import Roster

_MOST_READINGS = 10_000_000  # the newest are searched
_PLAIN = 50  # variances that a jump must explain, if the meter has jumped as far at other times


@dataclass(frozen=True, slots=True)
class UnitChange:
    tag: str  # today's
    time: int | None = None  # of the first reading in the new unit; None if all were in it
    factor: float = 1.0  # brings the readings before that to the new unit
    reported: bool = True  # there has been a reading since the table changed


def latest_tags(roster: Roster, latest: Roster) -> list[str]:
    """A meter that was renamed goes by its new tag."""
    return [
        tag if at < 0 else latest.tags[at]
        for tag, at in zip(roster.tags, roster.places_in(latest), strict=True)
    ]


def unit_changes(folder: Path) -> list[UnitChange]:
    """It reads the whole journal, if there are any."""
    rosters = journalled_rosters(folder)
    units: dict[str, list[tuple[int, float]]] = defaultdict(list)  # each from a position on
    for roster in rosters:
        for tag, to_si in zip(latest_tags(roster, rosters[-1]), roster.to_si, strict=True):
            if to_si and not (units[tag] and units[tag][-1][1] == to_si):
                units[tag].append((roster.start, to_si))
    tags = [tag for tag in units if len(units[tag]) > 1]
    if not tags:
        return []
    meter, era, time, value = _readings(folder, rosters, tags)
    return [
        change
        for tag, own in ((tag, meter == number) for number, tag in enumerate(tags))
        for change in _changes(tag, units[tag], era[own], time[own], np.log(np.abs(value[own])))
    ]


class Conversion:
    """Brings the readings of these meters, as the journal has them, to their latest units."""

    def __init__(self, changes: Sequence[UnitChange], tags: Sequence[str]) -> None:
        self._layers: list[tuple[Ints, Floats]] = []  # a meter has one for each of its changes
        position, depth = {tag: at for at, tag in enumerate(tags)}, defaultdict[str, int](int)
        for change in changes:
            if change.time is not None and change.tag in position:
                if depth[change.tag] == len(self._layers):
                    self._layers.append((np.zeros(len(tags), np.int64), np.ones(len(tags))))
                until, factor = self._layers[depth[change.tag]]
                until[position[change.tag]], factor[position[change.tag]] = change.time, change.factor
                depth[change.tag] += 1

    def __call__(self, batch: Readings) -> Readings:
        for until, factor in self._layers:
            before = batch.time < until[batch.meter]
            batch = replace(batch, value=np.where(before, batch.value * factor[batch.meter], batch.value))
        return batch


def _readings(folder: Path, rosters: list[Roster], tags: list[str]) -> tuple[Ints, Ints, Ints, Floats]:
    """Those that have a scale: their meters among `tags`, their rosters' starts, times and values."""
    number_of = {roster.start: places(latest_tags(roster, rosters[-1]), tags) for roster in rosters}
    parts, size = deque([np.empty((0, 4), np.int64)]), 0
    for roster, batch in journalled_readings(folder, lambda _: None):
        if roster.start in number_of:
            meter = number_of[roster.start][batch.meter]
            own = (meter >= 0) & np.isfinite(batch.value) & (batch.value != 0)
            if count := int(own.sum()):
                columns = (
                    meter[own],
                    np.full(count, roster.start),
                    batch.time[own],
                    batch.value[own].view(np.int64),
                )
                parts.append(np.column_stack(columns))
                size += count
            while size > _MOST_READINGS:
                size -= len(parts.popleft())
    whole = np.concatenate(parts)
    meter, era, time, bits = whole[np.argsort(whole[:, 2], kind="stable")].T
    return meter, era, time, bits.view(np.float64)


def _changes(
    tag: str, units: list[tuple[int, float]], era: Ints, time: Ints, size: Floats
) -> Iterator[UnitChange]:
    """`size` is the logarithm of each reading's magnitude."""
    first, suspects = 0, [units[0][1]]  # since the last jump, the readings may have been in any of these
    ends = [*(start for start, _ in units[2:]), np.iinfo(np.int64).max]
    for (start, to_si), end in zip(units[1:], ends, strict=True):
        span = first + np.flatnonzero(era[first:] < end)
        jumps = [(*_jump(size[span], np.log(old / to_si)), old) for old in suspects if old != to_si]
        gain, at, old = max(jumps, default=(0.0, 0, 0.0))
        if gain > 0:
            first, suspects = int(span[at]), [to_si]
            yield UnitChange(tag, int(time[first]), old / to_si)
        else:
            suspects.append(to_si)
            yield UnitChange(tag, reported=bool((era >= start).any()))


def _jump(size: Floats, by: float) -> tuple[float, int]:
    """Where a series jumps by this much and stays, and by how much undoing that lowers its sum of squares."""
    if len(size) < 2:
        return 0.0, 0
    steps, before, centred = np.diff(size), np.arange(1, len(size)), size - size.mean()
    gains = -2 * by * np.cumsum(centred)[:-1] - by**2 * before * (len(size) - before) / len(size)
    gains[np.abs(steps - by) > abs(by) / 2] = 0
    at = int(np.argmax(gains))
    unique = np.count_nonzero(np.abs(steps) >= abs(by) / 2) == 1
    plain = gains[at] > _PLAIN * (centred @ centred - gains[at]) / len(size)
    return float(gains[at]) if unique or plain else 0.0, at + 1
