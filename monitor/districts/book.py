"""Takes rows, and closes each local day into the districts' figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.districts.balances import Balances
from monitor.districts.hours import Hours
from monitor.districts.leakage import Leakage
from monitor.districts.ledger import Ledger
from monitor.districts.saving import restore_days, save_days
from monitor.districts.transfers import DAYS, Transfer, find_transfers
from monitor.districts.zoning import describe, find_zones
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.calendar import Calendar
from monitor.domain.districts import Accounts, Basis, Days, Figure
from monitor.domain.meters import Meter
from monitor.domain.saved import Saved, moved, nest, part, places
from monitor.domain.settings import Settings
from monitor.domain.state import Layout
from monitor.domain.times import DAY, HOUR
from monitor.domain.wording import name_some

_PATIENCE = 2 * DAY  # for which a day waits for loggers that upload late
_FEW_DAYS = 14
_LONGEST_STEP = 2 * HOUR


class Book:
    def __init__(
        self,
        meters: Sequence[Meter],
        settings: Settings,
        saved: Saved,
        layout: Layout | None = None,
        absent: Sequence[Meter] = (),
    ) -> None:
        self._zones = find_zones(meters, absent, layout or Layout())
        for zone in self._zones if settings.step > _LONGEST_STEP else ():
            zone.problem = "The rows are more than two hours apart, which is too far to show the night."
        self.districts, self._strangers = describe(self._zones, settings.districts)
        self.names = tuple(zone.name for zone in self._zones)
        self.gauges = [zone.gauges for zone in self._zones]
        self._step, self._calendar = settings.step, Calendar(settings.holidays)
        tanks = {tag for zone in self._zones for tag in zone.tanks}
        self._hours = Hours(meters, tanks, settings.step, part(saved, "hours"))
        counted = {tag for zone in self._zones for tag in (*zone.flows, *zone.tanks, *zone.gauges)}
        self._counted = np.array([meter.tag in counted for meter in meters])
        self.keeps_hours = bool(len(self._hours.columns))
        self._begin()
        if "names" in saved:
            self._restore(saved)

    def _begin(self) -> None:
        self._balances = Balances(self._zones, self._hours)
        self._leakage = Leakage(
            [district.particulars for district in self.districts], [bool(zone.tanks) for zone in self._zones]
        )
        self.ledger = Ledger(self.names)
        self.transfers: list[Transfer] = []  # found on the latest day
        self._figures: dict[int, Singles] = {}
        self._accounts: Accounts | None = None

    @property
    def _fields(self) -> dict[str, NDArray[Any]]:
        return self._balances.fields | self._leakage.fields | self.ledger.fields

    def save(self) -> Saved:
        if not self.keeps_hours:
            return {}
        meters, factors = self._recipes()
        return (
            {"names": list(self.names), "meters": meters, "factors": factors}
            | {name: array.copy() for name, array in self._fields.items()}
            | {"leaks": self.ledger.save()}
            | nest("hours", self._hours.save())
            | nest("figures", save_days(self._figures))
        )

    def _recipes(self) -> tuple[list[list[str]], list[str]]:
        """All that each district's figures depend on, other than the readings."""
        identity = dict(zip(self._hours.position, self._hours.identities, strict=True))
        meters = [[identity.get(tag, "") for tag in (*z.flows, *z.tanks, *z.gauges)] for z in self._zones]
        factors = [
            repr([*zone.flows.values(), *zone.tanks.values(), given.properties, given.night_use])
            + (" open" if zone.problem else " inferred" if zone.basis is Basis.FLOW else "")
            for zone, given in zip(self._zones, (each.particulars for each in self.districts), strict=True)
        ]
        return meters, factors

    def _restore(self, saved: Saved) -> None:
        """A district that has changed is worked out again from its meters' hours.

        Where those are too few, it keeps the figures that were recorded under its name.
        """
        now, then = (
            [(*meters, factors) for meters, factors in zip(*recipes, strict=True)]
            for recipes in (self._recipes(), (saved["meters"], saved["factors"]))
        )
        was_at, namesake = places(now, then), places(self.names, saved["names"])
        same = was_at >= 0
        for day in () if same.all() else self._hours.days:
            self._account_for(day)
        for name, array in self._fields.items():
            array[same] = saved[name][was_at[same]]
        self.ledger.restore(saved["leaks"], was_at)
        for day, figures in restore_days(part(saved, "figures")).items():
            recorded = moved(figures, np.where(same, was_at, namesake), np.nan)
            fresh = self._figures.get(day, recorded)
            kept = same | (np.isnan(fresh[Figure.INFLOW]) & np.isfinite(recorded[Figure.INFLOW]))
            self._figures[day] = np.where(kept, recorded, fresh)

    def add_late(self, meters: Ints, time: Ints, local: Ints, read: Floats, estimate: Floats) -> None:
        """Rows of some of the site's meters, which missed the live ones."""
        for rows in _by_day(local) if len(self._hours.columns) else ():
            self._hours.add(meters, time[rows], local[rows], *_plain(read[rows], estimate[rows]))

    def add(self, time: Ints, local: Ints, read: Floats, estimate: Floats, late: Bools) -> Days | None:
        """The live rows. Gives the days that they complete, which wait for the meters that are `late`."""
        hours, days = self._hours, []
        meters = np.arange(len(late))
        if late.any():
            meters, read, estimate = meters[~late], read[:, ~late], estimate[:, ~late]
        for rows in _by_day(local) if len(hours.columns) else ():
            today, now = int(local[rows.start] // DAY), int(local[rows.stop - 1])
            if today < (hours.closed or today) - 1:
                self._go_back(today, midnight=bool(local[rows.start] % DAY < self._step))
            hours.drop_open_after(today + 1)
            hours.add(meters, time[rows], local[rows], *_plain(read[rows], estimate[rows]))
            awaited = hours.reached(np.flatnonzero(late & self._counted))
            reached = awaited[awaited > now - _PATIENCE].min(initial=now)
            for day in (day for day in hours.open if (day + 1) * DAY <= reached + self._step):
                hours.close(day)
                days.append((day, self._account_for(day)))
        return Days.of(self.names, days) if days else None

    def _go_back(self, today: int, midnight: bool) -> None:
        """The past is being relearned, or a clock that was days ahead has been put right.

        A clock that would undo most of the history is the one that is wrong.
        """
        if sum(day >= today for day in self._hours.days) > max(len(self._hours.days) / 2, _FEW_DAYS):
            return
        self._hours.forget_after(today - midnight)  # a day that was whole is not given up for part of one
        recorded = self._figures
        self._begin()
        for day in self._hours.days:
            self._account_for(day)
        self._figures = {day: recorded[day] for day in self._figures}

    def _account_for(self, day: int) -> Singles:
        figures = np.full((len(Figure), len(self._zones)), np.nan, np.float32)
        if self._zones:
            if skipped := day - next(reversed(self._figures), day - 1) - 1:
                self._leakage.skip(skipped)
            balance = self._balances.take(day)
            found, levels = self._leakage.take(
                balance.profile, balance.pressure, self._calendar.is_holiday(day)
            )
            self.ledger.take(day, levels)
            self.transfers = find_transfers(self._leakage.profiles)
            for each in self.transfers:
                for at, flow in ((each.giver, -each.moved), (each.taker, each.moved)):
                    self._leakage.move(at, flow, DAYS)
                    self.ledger.disregard(at, day - DAYS)
            capped, lower, rise = np.minimum([found.leakage, found.lower, found.rise], balance.most)
            leakage = np.where(balance.sound, [capped, lower, found.upper, rise], np.nan)
            figures[[Figure.LEAKAGE, Figure.LOWER, Figure.UPPER, Figure.RISE]] = leakage
            figures[Figure.LISTED], figures[Figure.FILLED] = balance.listed, balance.filled
            figures[Figure.INFLOW], figures[Figure.NIGHT_FLOW] = balance.inflow, balance.night_flow
        self._figures[day], self._accounts = figures, None
        while (oldest := next(iter(self._figures))) not in self._hours.days:
            del self._figures[oldest]
        return figures

    @property
    def accounts(self) -> Accounts:
        """The same object until another day closes."""
        if self._accounts is None:
            self._accounts = self._draw_up()
        return self._accounts

    def _draw_up(self) -> Accounts:
        days, last = Days.of(self.names, list(self._figures.items())), self._hours.closed
        if last is None:
            listed = np.array([zone.basis is not Basis.FLOW for zone in self._zones], bool)
            unknown = listed
        else:
            listed = days.figures[-1, Figure.LISTED] > 0
            unknown = listed & np.isnan(days.figures[-1, Figure.LEAKAGE])
        problems = self._balances.problems(last, unknown)
        districts = tuple(replace(self.districts[at], problem=problems[at]) for at in np.flatnonzero(listed))
        notes = []
        if inferred := [district.name for district in districts if district.basis is Basis.FLOW]:
            notes.append(
                "No district is named, so each flow that never stops is taken as the only inlet of one:"
                f" {name_some(inferred)}. Name them in a meters table, under into and out_of."
            )
        if self._strangers:
            notes.append(f"The districts table lists {name_some(self._strangers)}, which no meter is in.")
        names = tuple(district.name for district in districts)
        return Accounts(districts, Days(names, days.day, days.figures[..., listed]), tuple(notes))


def _by_day(local: Ints) -> Iterator[slice]:
    edges = [0, *(np.flatnonzero(np.diff(local // DAY)) + 1).tolist(), len(local)] if len(local) else []
    return (slice(*each) for each in pairwise(edges))


def _plain(*arrays: Floats) -> Iterator[Floats]:
    """The compiled loop would be compiled again for each other kind of array."""
    return (np.require(array, np.float64, ("C", "W")) for array in arrays)
