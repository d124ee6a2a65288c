"""One pass over a replay's rows, which makes every chart and counts what each meter gave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.findings import Event
from monitor.publish.charts.downsampling import SCORE, Downsampled, Lines, width_for
from monitor.publish.reports.spool import Spool

_WIDE, _ZOOMED, _NARROW = (
    3000,
    750,
    180,
)  # stretches in the score, in a meter's whole time, and around an event
_LEAD_ROWS, _MOST_ROWS = 48, 10 * _NARROW


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Some columns, for some time."""

    columns: list[int]
    first: int
    last: int
    trail: Downsampled

    def add(self, lines: Lines) -> None:
        rows = np.flatnonzero((lines.time >= self.first) & (lines.time <= self.last))
        if len(rows) and self.columns:
            span = slice(rows[0], rows[-1] + 1)
            self.trail.add(Lines(lines.time[span], lines.values[span, :, self.columns]))


class Survey:
    """Ask for excerpts, then `run`."""

    def __init__(self, spool: Spool, meters: int, step: int) -> None:
        self._spool, self._step = spool, step
        self._excerpts: list[Excerpt] = []
        self.score = self.whole([SCORE], _WIDE).trail
        self.coverage = Downsampled(self.score.width)  # the percentage of meters with a reading
        self.read, self.checked, self.outside = np.zeros((3, meters), np.int64)

    def whole(self, columns: Sequence[int], stretches: int = _ZOOMED) -> Excerpt:
        return self._excerpt(columns, self._spool.first, self._spool.last, stretches)

    def around(self, event: Event, columns: Sequence[int]) -> Excerpt:
        """From before it began to after it cleared; of a long one, only until well after it was raised."""
        start, spool = event.finding.start, self._spool
        end = spool.last if event.cleared is None else event.cleared
        end = min(end, event.raised + max(event.raised - start, _MOST_ROWS * self._step // 4))
        lead = max(_LEAD_ROWS * self._step, (end - start) // 2)
        return self._excerpt(
            columns, max(start - lead, spool.first), min(end + lead // 2, spool.last), _NARROW
        )

    def run(self) -> None:
        for lines in self._spool.read():
            for excerpt in self._excerpts:
                excerpt.add(lines)
            reading, lower, upper = lines.values[:, :, :SCORE].transpose(1, 0, 2)
            read = ~np.isnan(reading)
            self.read += read.sum(axis=0)
            self.checked += (read & ~np.isnan(lower)).sum(axis=0)
            self.outside += ((reading < lower) | (reading > upper)).sum(axis=0)
            shares = np.full((len(read), 3, 1), np.nan, np.float32)
            shares[:, 0, 0] = (100 * read.mean(axis=1)).round(1)
            self.coverage.add(Lines(lines.time, shares))

    def _excerpt(self, columns: Sequence[int], first: int, last: int, stretches: int) -> Excerpt:
        trail = Downsampled(width_for(last - first, self._step, stretches))
        self._excerpts.append(Excerpt(list(columns), first, last, trail))
        return self._excerpts[-1]
