"""Rows as a chart draws them: the extremes of each stretch of time, so that no spike is averaged away."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats, Ints
from monitor.domain.results import Results
from monitor.domain.times import MILLISECOND
from monitor.publish.charts.numbers import Json, short

SCORE = -1  # its column
_FURTHEST = 20  # half-widths of the band, beyond which a distance is not worth drawing


@dataclass(frozen=True, slots=True)
class Lines:
    """For each row: the readings, the lower bounds and the upper, in SI. The score is one more reading."""

    time: Ints
    values: NDArray[np.float32]

    @classmethod
    def of(cls, results: Results) -> Self:
        rows, meters = results.rows.values.shape
        values = np.full((rows, 3, meters + 1), np.nan, np.float32)
        with np.errstate(over="ignore"):
            for line, each in enumerate((results.rows.values, results.lower, results.upper)):
                values[:, line, :meters] = each
            values[:, 0, SCORE] = results.score
        return cls(results.rows.time, values)

    def pieces(self, most: int) -> Iterator["Lines"]:
        for at in range(0, len(self.time), most):
            yield Lines(self.time[at : at + most], self.values[at : at + most])


class Downsampled:
    def __init__(self, width: int, most: int | None = None) -> None:
        """Stretches are `width` long, and only the latest `most` are kept."""
        self.width = width
        # The first row's time; the least reading, lower bound and distance; the most of each, with the upper.
        self._stretches: deque[tuple[int, NDArray[np.float32]]] = deque(maxlen=most)

    def add(self, lines: Lines) -> None:
        """Rows that go back in time replace what was held from then on."""
        if not len(lines.time):
            return
        held, stretch = self._stretches, lines.time // self.width
        starts = np.flatnonzero(np.diff(stretch, prepend=stretch[0] - 1))
        for time, ends in zip(lines.time[starts].tolist(), _extremes(lines, starts), strict=True):
            while held and held[-1][0] >= time:
                held.pop()
            if held and held[-1][0] // self.width == time // self.width:
                first, before = held[-1]
                held[-1] = first, np.vstack([np.fmin(before[:3], ends[:3]), np.fmax(before[3:], ends[3:])])
            else:
                held.append((time, ends.copy()))

    def reaches(self, time: int) -> bool:
        """Whether nothing since then has been dropped."""
        return len(self._stretches) != self._stretches.maxlen or self._stretches[0][0] <= time

    def held(self) -> dict[int, NDArray[np.float32]]:
        """The stretches by their times, which stay as they are when more rows come."""
        return dict(self._stretches)

    def hold(self, stretches: Mapping[int, NDArray[np.float32]]) -> None:
        """Take back what `held` gave."""
        self._stretches = deque(sorted(stretches.items()), self._stretches.maxlen)

    def stretches(
        self, column: int, scale: float = 1.0, since: int | None = None, until: int | None = None
    ) -> tuple[Ints, Floats]:
        """Their times, and a line of six extremes for each."""
        held = [
            (time, ends[:, column])
            for time, ends in self._stretches
            if (since is None or time >= since) and (until is None or time <= until)
        ]
        ends = np.array([ends for _, ends in held], float).reshape(-1, 6) * np.tile([scale, scale, 1], 2)
        return np.array([time for time, _ in held], np.int64), ends

    def chart(self, column: int, scale: float = 1.0, away: bool = False) -> Json:
        return chart_of(*self.stretches(column, scale), self.width, away)


def chart_of(time: Ints, ends: Floats, width: int, away: bool = False) -> Json:
    """Times are in milliseconds, and `at` counts widths from `start`.

    `away` adds the readings' distance from their estimates, in half-widths of the band.
    """
    low, lower, least_away, high, upper, most_away = ends.T
    start = int(time[0]) if len(time) else 0
    chart = {
        "start": start // MILLISECOND,
        "width": width / MILLISECOND,
        "at": ((time - start) / width).round(2).tolist(),
        "low": short(low),
    }
    if not np.array_equal(low, high, equal_nan=True):
        chart["high"] = short(high)
    if np.isfinite(lower).any():
        chart |= {"lower": short(lower), "upper": short(upper)}
    if away and np.isfinite(least_away).any():
        chart["away"] = {"low": least_away.round(1).tolist(), "high": most_away.round(1).tolist()}
    return chart


def _extremes(lines: Lines, starts: Ints) -> NDArray[np.float32]:
    reading, lower, upper = lines.values.transpose(1, 0, 2)
    with np.errstate(all="ignore"):
        away = ((2 * reading - lower - upper) / (upper - lower + 1e-30)).clip(-_FURTHEST, _FURTHEST)
    least = [np.fmin.reduceat(each, starts) for each in (reading, lower, away)]
    return np.stack([*least, *(np.fmax.reduceat(each, starts) for each in (reading, upper, away))], axis=1)


def width_for(span: int, step: int, stretches: int) -> int:
    """The fewest whole steps with which so many stretches cover the span."""
    return step * max(1, -(-span // (step * stretches)))
