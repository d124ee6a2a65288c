"""Hands the rows to the districts' book, with the estimate in place of a meter that is known to be wrong."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from monitor.districts.book import Book
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.districts import Accounts, Basis, Days
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.meters import Meter
from monitor.domain.results import Rows
from monitor.domain.saved import Saved, nest, part
from monitor.domain.settings import Settings
from monitor.domain.state import Layout
from monitor.domain.times import DAY
from monitor.engine.booking import Booking
from monitor.engine.local_time import to_local

_FAULTS = (Kind.BIAS, Kind.DRIFT, Kind.SCALE, Kind.REVERSED, Kind.SWAPPED, Kind.FROZEN, Kind.OUT_OF_RANGE)
_LOGGERS = 2


class Accounting:
    def __init__(
        self,
        meters: Sequence[Meter],
        settings: Settings,
        saved: Saved,
        layout: Layout,
        absent: Sequence[Meter],
    ) -> None:
        self._book, self._zone = Book(meters, settings, saved, layout, absent), ZoneInfo(settings.timezone)
        own = _without_loggers(self._book, meters, layout)
        self._booking = Booking(self._book, own, settings.timezone, part(saved, "booking"))
        self._step = settings.step
        self._column = {meter.tag: at for at, meter in enumerate(meters)}
        named = [each for each in self._book.districts if each.basis is Basis.TABLE]
        self._of_part = {name: each.name for each in named for name in each.parts}
        self._of_inlet = {tag: each.name for each in named for tag in each.inlets}

    def save(self) -> Saved:
        saved = self._book.save()
        return saved and saved | nest("booking", self._booking.save())

    @property
    def view(self) -> Accounts:
        return self._book.accounts

    @property
    def standing(self) -> set[str]:
        return self._booking.standing

    def accept(self, cause: str) -> None:
        self._booking.accept(cause)

    def add(
        self,
        rows: Rows,
        estimate: Floats,
        reports: Sequence[Report],
        findings: Mapping[str, Finding],
        late: Bools,
    ) -> tuple[list[Report], Days | None]:
        """The judges' reports, in order of time, joined with the ledger's; and the days that have closed.

        `findings` are those that stood before these rows.
        """
        if not self._book.keeps_hours:
            return list(reports), None
        local, told, days = to_local(rows.time, self._zone), list[Report](), list[tuple[int, Singles]]()
        standing, waiting = dict(findings), deque(reports)
        # A stretch ends wherever a day may close, or a meter be found wrong.
        gaps = np.flatnonzero(np.diff(rows.time, prepend=0) != self._step) + 1
        news = np.searchsorted(rows.time, [report.time for report in reports])
        edges = np.unique([0, *(np.flatnonzero(np.diff(local // DAY)) + 1), *gaps, *news, len(local)])
        for span in (slice(*each) for each in pairwise(edges.tolist())):
            while waiting and waiting[0].time <= rows.time[span.start]:
                told += self._booking.hear(report := waiting.popleft())
                standing.pop(report.cause, None)
                if report.finding and not report.clears:
                    standing[report.cause] = report.finding
            read = rows.values[span].copy()
            read[:, self._wrong_meters(standing)] = np.nan
            if closed := self._book.add(rows.time[span], local[span], read, estimate[span], late):
                days += zip(closed.day.tolist(), closed.figures, strict=True)
                told += self._booking.review(days[-1][0], int(rows.time[span.stop - 1]))
        told += [each for report in waiting for each in self._booking.hear(report)]
        return [self._named(each) for each in told], Days.of(self._book.names, days) if days else None

    def add_late(self, findings: Mapping[str, Finding], meters: Ints, rows: Rows, estimate: Floats) -> None:
        read = np.where(np.isin(meters, self._wrong_meters(findings)), np.nan, rows.values)
        self._book.add_late(meters, rows.time, to_local(rows.time, self._zone), read, estimate)

    def _named(self, report: Report) -> Report:
        """The judges know a district only by the model's name for it, or by a meter's group."""
        if not (found := report.finding):
            return report
        name = self._of_part.get(found.district)
        if found.kind in (Kind.LEAK, Kind.TRANSFER) and found.meters and not found.area.nodes:
            name = self._of_inlet.get(found.meters[0], name)
        return replace(report, finding=replace(found, district=name)) if name else report

    def _wrong_meters(self, findings: Mapping[str, Finding]) -> list[int]:
        faults = (finding for finding in findings.values() if finding.kind in _FAULTS)
        tags = (tag for fault in faults for tag in fault.meters[: 2 if fault.kind is Kind.SWAPPED else 1])
        return [self._column[tag] for tag in tags if tag in self._column]


def _without_loggers(book: Book, meters: Sequence[Meter], layout: Layout) -> list[int]:
    """The districts whose leaks only their night flow can show. A model's ledger goes by the pressures."""
    loggers = {meter.tag for meter in meters if meter.element and layout.nodes}
    return [
        at
        for at, (district, gauges) in enumerate(zip(book.districts, book.gauges, strict=True))
        if len(loggers.intersection(gauges)) < _LOGGERS and district.served
    ]
