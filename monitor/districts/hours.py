"""Each meter's mean for each local hour. They are kept by meter, so that they outlast any rezoning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from monitor.districts.saving import restore_days, save_days
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.averages import mean, ratio
from monitor.domain.compiled import compiled
from monitor.domain.meters import FLOWS, PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.saved import Saved, moved, nest, part, places
from monitor.domain.times import DAY, HOUR, SECOND

WHOLLY = 255
_KEPT = (*FLOWS, Quantity.LEVEL, Quantity.HEAD, Quantity.PRESSURE)
_DAYS, _FEWEST_DAYS, _MOST_HOURS = 400, 63, 16_000_000  # a very large site keeps fewer days
_LEAST_PRESSURE = 5 * PASCALS_PER_METRE  # below it, a logger is dead or the main is drained
_VALUE, _ROWS, _FILLED = range(3)


@dataclass(frozen=True, slots=True)
class Day:
    """Hours by meters. A tank's value is its rate of rise, and a pressure's is NaN if it is next to none."""

    value: Singles
    filled: NDArray[np.uint8]  # the share of the rows that were estimated, out of `WHOLLY`


class Hours:
    def __init__(self, meters: Sequence[Meter], tanks: set[str], step: int, saved: Saved) -> None:
        """`tanks` are the tags that measure one, besides the levels."""
        flowing = any(meter.quantity in FLOWS for meter in meters)
        self.columns = np.flatnonzero([flowing and meter.quantity in _KEPT for meter in meters])
        kept = [meters[column] for column in self.columns.tolist()]
        self.position = {meter.tag: at for at, meter in enumerate(kept)}
        self._place = np.full(len(meters), -1)
        self._place[self.columns] = np.arange(len(kept))
        self._tank = np.array([m.quantity is Quantity.LEVEL or m.tag in tanks for m in kept], bool)
        self._gauge = np.array([m.quantity is Quantity.PRESSURE for m in kept], bool) & ~self._tank
        self.identities = [
            f"{meter.tag}\n{meter.to_si!r} {meter.quantity}{' tank' * tank}"
            for meter, tank in zip(kept, self._tank.tolist(), strict=True)
        ]
        self._step, self._keep = step, min(max(_MOST_HOURS // (24 * len(kept) or 1), _FEWEST_DAYS), _DAYS)
        self.days: dict[int, Day] = {}  # those that have closed, oldest first
        self._open: dict[int, Floats] = {}  # hours by sums by meters
        self._last = np.full((3, len(kept)), np.nan)  # each meter's last value, its time and its local time
        self.first_pressure = np.full(len(kept), np.nan)  # later ones are taken relative to it
        if "meters" in saved:
            self._restore(saved, places(self.identities, saved["meters"]))

    def save(self) -> Saved:
        return (
            {"meters": self.identities, "last": self._last.copy(), "first": self.first_pressure.copy()}
            | nest("open", save_days(self._open))
            | nest("value", save_days({day: each.value for day, each in self.days.items()}))
            | nest("filled", save_days({day: each.filled for day, each in self.days.items()}))
        )

    def _restore(self, saved: Saved, was_at: Ints) -> None:
        self._last, self.first_pressure = (moved(saved[name], was_at, np.nan) for name in ("last", "first"))
        self._open = {
            day: moved(sums, was_at, 0.0) for day, sums in restore_days(part(saved, "open")).items()
        }
        filled = restore_days(part(saved, "filled"))
        for day, value in restore_days(part(saved, "value")).items():
            self.days[day] = Day(moved(value, was_at, np.nan), moved(filled[day], was_at, 0))

    @property
    def open(self) -> list[int]:
        return sorted(self._open)

    @property
    def closed(self) -> int | None:
        return next(reversed(self.days), None)

    def reached(self, meters: Ints) -> Floats:
        """The local time of the last value of each of these of the site's meters; NaN if there is none."""
        reached: Floats = self._last[2, self._place[meters]]
        return reached

    def add(self, meters: Ints, time: Ints, local: Ints, read: Floats, estimate: Floats) -> None:
        """Rows of one local day, with a column for each of these of the site's meters."""
        day, place = int(local[0] // DAY), self._place[meters]
        if self.closed is None or day > self.closed:
            if day not in self._open:
                self._open[day] = np.zeros((24, 3, len(self.columns)))
            _add(self._open[day], self._last, self._tank, self._step, place, time, local, read, estimate)

    def close(self, day: int) -> None:
        total, rows, filled = self._open.pop(day).transpose(1, 0, 2)
        value = ratio(total, rows)
        value[self._gauge & (value < _LEAST_PRESSURE)] = np.nan
        if (new := self._gauge & np.isnan(self.first_pressure)).any():
            self.first_pressure[new] = mean(value[:, new], 0)
        share = np.ceil(WHOLLY * np.nan_to_num(ratio(filled, rows))).astype(np.uint8)
        self.days[day] = Day(value.astype(np.float32), share)
        while len(self.days) > self._keep:
            del self.days[next(iter(self.days))]

    def drop_open_after(self, day: int) -> None:
        self._open = {each: sums for each, sums in self._open.items() if each <= day}

    def forget_after(self, day: int) -> None:
        self.days = {each: kept for each, kept in self.days.items() if each <= day}


@compiled
def _add(
    sums: Floats,
    last: Floats,
    tank: Bools,
    step: int,
    place: Ints,
    time: Ints,
    local: Ints,
    read: Floats,
    estimate: Floats,
) -> None:
    for row in range(len(time)):
        hour, midnight = local[row] % DAY // HOUR, local[row] - local[row] % DAY
        for column, at in enumerate(place):
            filled = np.isnan(read[row, column])
            value = estimate[row, column] if filled else read[row, column]
            if at < 0 or not np.isfinite(value):
                continue
            before, since, then = last[0, at], time[row] - last[1, at], last[2, at]
            last[0, at], last[1, at], last[2, at] = value, time[row], local[row]
            follows = 0 < since <= max(step, HOUR)
            earlier = int(max(then - midnight, -HOUR) // HOUR) if follows else hour
            # A row stands for each hour that its step covers, and for one that the clocks have just skipped.
            first, end = min(earlier + max(step // HOUR, 1), hour), min(hour + max(step // HOUR, 1), 24)
            if tank[at]:
                if not follows:
                    continue
                # Its rise since the last row belongs as much to that row's hour as to this one's.
                value = (value - before) * SECOND / since
                if earlier >= 0:
                    sums[earlier, _VALUE, at] += value
                    sums[earlier, _ROWS, at] += 1
                    sums[earlier, _FILLED, at] += filled
            for each in range(max(first, 0), end):
                sums[each, _VALUE, at] += value
                sums[each, _ROWS, at] += 1
                sums[each, _FILLED, at] += filled
