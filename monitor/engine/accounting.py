"""Hands the rows to the districts' book, with the estimate in place of a meter that is known to be wrong."""

from collections.abc import Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from monitor.districts.book import Book
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.districts import Accounts, Days
from monitor.domain.findings import Finding, Kind
from monitor.domain.meters import Meter
from monitor.domain.results import Rows
from monitor.domain.saved import Saved
from monitor.domain.settings import Settings
from monitor.domain.state import Layout
from monitor.engine.local_time import to_local

_FAULTS = (Kind.BIAS, Kind.DRIFT, Kind.SCALE, Kind.REVERSED, Kind.SWAPPED, Kind.FROZEN, Kind.OUT_OF_RANGE)

Standing = Sequence[tuple[int, Mapping[str, Finding]]]  # the open findings, from each of these rows on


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
        self._column = {meter.tag: at for at, meter in enumerate(meters)}

    def save(self) -> Saved:
        return self._book.save()

    @property
    def view(self) -> Accounts:
        return self._book.accounts

    def add(self, rows: Rows, estimate: Floats, standing: Standing, late: Bools) -> Days | None:
        if not len(rows.time):
            return None
        read, ends = rows.values, [row for row, _ in standing[1:]]
        for (start, findings), end in zip(standing, [*ends, len(read)], strict=True):
            if end > start and (wrong := self._wrong_meters(findings)):
                read = read.copy() if read is rows.values else read
                read[start:end, wrong] = np.nan
        return self._book.add(rows.time, to_local(rows.time, self._zone), read, estimate, late)

    def add_late(self, findings: Mapping[str, Finding], meters: Ints, rows: Rows, estimate: Floats) -> None:
        read = np.where(np.isin(meters, self._wrong_meters(findings)), np.nan, rows.values)
        self._book.add_late(meters, rows.time, to_local(rows.time, self._zone), read, estimate)

    def _wrong_meters(self, findings: Mapping[str, Finding]) -> list[int]:
        faults = (finding for finding in findings.values() if finding.kind in _FAULTS)
        tags = (tag for fault in faults for tag in fault.meters[: 2 if fault.kind is Kind.SWAPPED else 1])
        return [self._column[tag] for tag in tags if tag in self._column]
