"""Meters that stop together are one `no_data` finding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.meters import Meter
from monitor.domain.saved import Fields, Saved, carry_fields, copy_fields
from monitor.domain.times import format_local
from monitor.domain.wording import name_some
from monitor.window.samples import NEVER

_BACK_AFTER = 2  # usable values
_RETIRED = -1  # in place of an outage: an operator has accepted that the meter is silent


@dataclass(slots=True)
class _Outage:
    source: str
    start: int
    first_row: int
    link_down: bool = False
    shrank: int | None = None  # the row in which a meter last came back, until that has been told


class Silence:
    def __init__(self, meters: Sequence[Meter], patience: int, zone: str) -> None:
        self._tags = np.array([meter.tag for meter in meters], object)
        self._sources = np.array([meter.source for meter in meters], object)
        self._patience, self._zone = patience, zone
        self._outages: dict[int, _Outage] = {}
        self._raised = self._row = 0
        self._lost_at = np.full(len(meters), NEVER)  # the first row without a value
        self._lost_row = np.zeros(len(meters), np.int64)
        self._back = np.zeros(len(meters), np.int64)
        self._outage_of = np.zeros(len(meters), np.int64)  # 0 for none

    def _fields(self) -> Fields:
        return {
            "_lost_at": self._lost_at,
            "_lost_row": self._lost_row,
            "_back": self._back,
            "_outage_of": self._outage_of,
        }

    def save(self) -> Saved:
        outages = [
            [number, outage.source, outage.start, outage.first_row, outage.link_down, outage.shrank]
            for number, outage in self._outages.items()
        ]
        return {"counts": [self._raised, self._row], "outages": outages} | copy_fields(self._fields())

    def restore(self, saved: Saved, was_at: Ints) -> None:
        self._raised, self._row = saved["counts"]
        carry_fields(self._fields(), saved, was_at)
        for number, *fields in saved["outages"]:
            if members := (self._outage_of == number).sum():
                outage = self._outages[number] = _Outage(*fields)
                if members < (saved["_outage_of"] == number).sum():
                    outage.shrank = self._row

    @property
    def lost(self) -> Bools:
        return self._outage_of.astype(bool)

    @property
    def causes(self) -> set[str]:
        return {str(number) for number in self._outages}

    def accept(self, cause: str) -> None:
        """Its meters stay unknown, and are watched again once they have come back."""
        if self._outages.pop(int(cause), None):
            self._outage_of[self._outage_of == int(cause)] = _RETIRED

    def link_down(self, source: str, start: int, time: int) -> list[Report]:
        """A source has been down for too long. This needs no row, as there may be none."""
        members = self._sources == source
        self._back[members] = 0
        # An outage that the rows showed first, or a link that flaps, is the same outage.
        same = [
            number
            for number, outage in self._outages.items()
            if outage.source == source and (outage.link_down or (self._outage_of[members] == number).all())
        ]
        joining = members & ~self.lost
        if not joining.any():
            return []
        number = same[0] if same else self._open(source, start, self._row)
        self._outage_of[joining], self._outages[number].link_down = number, True
        return [self._tell(number, time)]

    def watch(self, times: Ints, usable: Bools, overdue: Bools, gaps: Floats, since: Ints) -> list[Report]:
        """`since` dates the silence of meters whose rows are elsewhere; it is NEVER for the rest."""
        first, reports = self._row, []
        # Once rows have had the same holes for a while, more of them change nothing.
        changed = np.append(True, ((usable[1:] != usable[:-1]) | (overdue[1:] != overdue[:-1])).any(axis=1))
        place = np.arange(len(times))
        unsettled = place - np.maximum.accumulate(place * changed) <= self._patience + _BACK_AFTER
        for at in np.flatnonzero(unsettled).tolist():
            self._row, time = first + at + 1, int(times[at])
            gone = ~usable[at] & (self._lost_at == NEVER)
            self._lost_at[gone] = np.where(since[gone] > NEVER, since[gone], time)
            self._lost_row[gone], self._lost_at[usable[at]] = self._row, NEVER
            if self._outage_of.any() or self._outages or overdue[at].any():
                reports += self._review(time, usable[at], overdue[at], gaps)
        self._row = first + len(times)
        return reports

    def _review(self, time: int, usable: Bools, overdue: Bools, gaps: Floats) -> list[Report]:
        self._back = np.where(overdue | ~self.lost, 0, self._back + usable)
        back = self._back >= _BACK_AFTER
        for number in np.unique(self._outage_of[back & (self._outage_of > 0)]).tolist():
            self._outages[number].shrank = self._row
        self._outage_of[back] = 0
        grown = {self._join(int(meter), gaps[meter]) for meter in np.flatnonzero(overdue & ~self.lost)}
        reports = []
        for number, outage in list(self._outages.items()):
            if outage.shrank == self._row and number not in self._outage_of:
                del self._outages[number]
                reports.append(Report(time, str(number), None))
            elif number in grown or (
                outage.shrank is not None and self._row >= outage.shrank + self._patience
            ):
                reports.append(self._tell(number, time))
        return reports

    def _join(self, meter: int, gap: float) -> int:
        source, row = self._sources[meter], int(self._lost_row[meter])
        together = (
            number
            for number, outage in self._outages.items()
            if outage.source == source
            and (outage.link_down or abs(row - outage.first_row) <= gap + self._patience)
        )
        number = next(together, 0) or self._open(source, int(self._lost_at[meter]), row)
        self._outage_of[meter] = number
        return number

    def _open(self, source: str, start: int, row: int) -> int:
        self._raised += 1
        self._outages[self._raised] = _Outage(source, start, row)
        return self._raised

    def _tell(self, number: int, time: int) -> Report:
        outage = self._outages[number]
        outage.shrank = None
        tags, since = tuple(self._tags[self._outage_of == number]), format_local(outage.start, self._zone)
        if outage.source and self.lost[self._sources == outage.source].all():
            summary = (
                f"No data from source {outage.source} since {since}."
                " Check its server, its clock and the link to it."
            )
        else:
            outage.link_down = False
            summary = (
                f"No usable reading from {name_some(tags)} since {since}. Check power, signal, clock and"
                " quality flags. A meter that reports only on change needs `reporting` set to on_change."
            )
        return Report(time, str(number), Finding(Kind.NO_DATA, outage.start, summary, tags))
