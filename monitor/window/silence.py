"""Meters that stop together are one `no_data` finding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.meters import Meter
from monitor.domain.times import format_instant
from monitor.domain.wording import name_some
from monitor.window.holding import Held

_BACK_AFTER = 2  # usable values
_NEVER = np.iinfo(np.int64).min


@dataclass(slots=True)
class _Outage:
    cause: str
    source: str
    start: int
    first_row: int
    meters: Bools
    link_down: bool = False
    told: Finding | None = None
    told_row: int = 0


class Silence:
    def __init__(self, meters: Sequence[Meter], patience: int) -> None:
        self._tags = np.array([meter.tag for meter in meters], object)
        self._sources = np.array([meter.source for meter in meters], object)
        self._patience = patience
        self._outages: list[_Outage] = []
        self._raised = self._row = 0
        self._lost_at = np.full(len(meters), _NEVER)  # the first row without a value
        self._lost_row = np.zeros(len(meters), np.int64)
        self._back = np.zeros(len(meters), np.int64)
        self.lost = np.zeros(len(meters), bool)

    def link_down(self, source: str, start: int, time: int) -> list[Report]:
        """A source has been down for too long. This needs no row: with nothing coming in there may be none."""
        outages = [outage for outage in self._outages if outage.source == source]
        members = self._sources == source
        self._back[members] = 0
        if any(outage.link_down for outage in outages) and self.lost[members].all():
            return []
        # An outage that the rows showed first, or a link that flaps, is the same outage.
        same = [outage for outage in outages if outage.link_down or outage.meters[members].all()]
        outage = same[0] if same else self._open(source, start, self._row)
        outage.meters |= members & ~self.lost
        outage.link_down = True
        self.lost |= members
        return self._tell(outage, time)

    def watch(self, times: Ints, held: Held, gaps: Floats) -> list[Report]:
        usable = np.isfinite(held.values)
        if not self._outages and usable.all():
            self._row += len(times)
            self._lost_at[:] = _NEVER
            return []
        reports: list[Report] = []
        for time, present, overdue in zip(times.tolist(), usable, held.overdue, strict=True):
            self._row += 1
            gone = ~present & (self._lost_at == _NEVER)
            self._lost_at[gone], self._lost_row[gone] = time, self._row
            self._lost_at[present] = _NEVER
            if self._outages or overdue.any():
                reports += self._review(time, present, overdue, gaps)
        return reports

    def _review(self, time: int, present: Bools, overdue: Bools, gaps: Floats) -> list[Report]:
        self._back = np.where(overdue | ~self.lost, 0, self._back + present)
        before = self.lost.copy()
        self.lost = (self.lost & (self._back < _BACK_AFTER)) | overdue
        grown = {self._join(int(meter), gaps[meter]).cause for meter in np.flatnonzero(self.lost & ~before)}
        reports = []
        for outage in list(self._outages):
            outage.meters &= self.lost
            if not outage.meters.any():
                self._outages = [other for other in self._outages if other is not outage]
                reports.append(Report(time, outage.cause, None))
            elif outage.cause in grown or self._row - outage.told_row >= self._patience:
                reports += self._tell(outage, time)
        return reports

    def _join(self, meter: int, gap: float) -> _Outage:
        source, row = self._sources[meter], int(self._lost_row[meter])
        for outage in self._outages:
            whole_source = outage.link_down and outage.meters.any()
            if outage.source == source and (
                whole_source or abs(row - outage.first_row) <= gap + self._patience
            ):
                break
        else:
            outage = self._open(source, int(self._lost_at[meter]), row)
        outage.meters[meter] = True
        return outage

    def _open(self, source: str, start: int, row: int) -> _Outage:
        self._raised += 1
        self._outages.append(_Outage(f"silence {self._raised}", source, start, row, np.zeros_like(self.lost)))
        return self._outages[-1]

    def _tell(self, outage: _Outage, time: int) -> list[Report]:
        outage.told_row = self._row
        tags, since = tuple(self._tags[outage.meters]), format_instant(outage.start)
        if outage.source and self.lost[self._sources == outage.source].all():
            summary = (
                f"No data from source {outage.source} since {since}. Check its server and the link to it."
            )
        else:
            outage.link_down = False
            summary = (
                f"No usable reading from {name_some(tags)} since {since}. Check power, signal and quality flags."
                " A meter that reports only on change needs `reporting` set to on_change."
            )
        finding = Finding(Kind.NO_DATA, outage.start, summary, tags)
        if finding == outage.told:
            return []
        outage.told = finding
        return [Report(time, outage.cause, finding)]
