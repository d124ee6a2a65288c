"""An event's evidence: its meters against their bands, from before its start until it clears."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Event
from monitor.publish.charts.downsampling import Downsampled, chart_of
from monitor.publish.charts.numbers import Json, short
from monitor.publish.recent import Recent

_WITNESSES = 3  # of an event's first meters
_MOST_SERIES = 6  # with those that an earlier diagnosis named
_MOST_POINTS = 400
_LEAD_ROWS, _LEAST_LEAD_ROWS = 96, 8  # before the start


@dataclass(slots=True)
class _Series:
    """One meter's stretches, in its shown unit. They widen as the event grows long."""

    unit: str
    width: int
    since: int  # the rows from here to `until` have been taken
    until: int
    time: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    ends: Floats = field(default_factory=lambda: np.empty((0, 6)))

    def save(self) -> Json:
        span = {"unit": self.unit, "width": self.width, "since": self.since, "until": self.until}
        return span | {"time": self.time.tolist(), "ends": self.ends.T.tolist()}

    @classmethod
    def restore(cls, saved: Json) -> Self:
        time, ends = np.array(saved["time"], np.int64), np.array(saved["ends"], float).T
        return cls(saved["unit"], saved["width"], saved["since"], saved["until"], time, ends)

    def take(self, trail: Downsampled, column: int, scale: float, since: int, until: int | None) -> None:
        """Taking a row twice changes nothing, as a stretch holds only extremes."""
        time, ends = trail.stretches(column, scale, since - trail.width + 1, until)
        if not len(time):
            return
        self.width, self.until = max(self.width, trail.width), max(self.until, int(time[-1]))
        ends[:, [2, 5]] = ends[:, [2, 5]].round(1)
        time, ends = np.append(self.time, time), np.vstack([self.ends, short(ends)])
        order = np.argsort(time, kind="stable")
        time, ends = time[order], ends[order]
        while len(starts := np.unique(time // self.width, return_index=True)[1]) > _MOST_POINTS:
            self.width *= 2
        self.time = time[starts]
        self.ends = np.hstack([np.fmin.reduceat(ends[:, :3], starts), np.fmax.reduceat(ends[:, 3:], starts)])


class Evidence:
    def __init__(self, event: Event, saved: Any = None) -> None:
        self.event = event
        self._series = {tag: _Series.restore(series) for tag, series in (saved or {}).items()}

    def save(self) -> Json:
        return {tag: series.save() for tag, series in self._series.items()}

    def gather(self, recent: Recent) -> None:
        """Take what the recent rows have of the event's time, and nothing from any other."""
        event, step = self.event, recent.settings.step
        start, witnesses = int(event.finding.start), event.finding.meters[:_WITNESSES]
        since = start - max(_LEAD_ROWS * step, 2 * (int(event.raised) - start))
        needed = start - _LEAST_LEAD_ROWS * step
        for tag in dict.fromkeys([*witnesses, *self._series]):
            if (column := recent.column.get(tag)) is None:
                continue
            meter, series = recent.meters[column], self._series.get(tag)
            if series is None:
                series = self._series[tag] = _Series(meter.shown_unit, step, since, since)
                series.take(recent.finest(needed), column, meter.shown_per_si, since, event.cleared)
            elif series.unit == meter.shown_unit:
                if needed < series.since:  # the start has been put earlier
                    series.take(recent.finest(needed), column, meter.shown_per_si, since, series.since)
                    series.since = since
                series.take(
                    recent.finest(series.until), column, meter.shown_per_si, series.until, event.cleared
                )
        for tag in [tag for tag in self._series if tag not in witnesses][_MOST_SERIES - _WITNESSES :]:
            del self._series[tag]

    def charts(self) -> list[Json]:
        """Those of the meters that the event now names come first. One with no rows has none."""
        named = [tag for tag in self.event.finding.meters[:_WITNESSES] if tag in self._series]
        ordered = ((tag, self._series[tag]) for tag in dict.fromkeys([*named, *self._series]))
        return [
            {"tag": tag, "unit": each.unit, "chart": chart_of(each.time, each.ends, each.width, away=True)}
            for tag, each in ordered
            if np.isfinite(each.ends).any()
        ]
