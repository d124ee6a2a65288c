"""Each district's hourly balance: its inlets, less its outlets, metered customers and tanks' filling."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from monitor.districts import tanks
from monitor.districts.hours import WHOLLY, Hours
from monitor.districts.leakage import BLOCKS
from monitor.districts.zoning import Zone
from monitor.domain.arrays import Bools, Floats
from monitor.domain.averages import mean, ratio
from monitor.domain.districts import Basis
from monitor.domain.wording import amount, name_some

_BRIDGED = 4  # hours of a day that have no estimate, and are filled from those either side
_METER_ERROR = 0.03  # of the water that passes the meters
_NEGATIVE_DAYS = 3
_MEMORY = 365  # days
_RUNNING = 0.95  # of its hours, for a flow that never stops


@dataclass(frozen=True, slots=True)
class Balance:
    """One day's, with a row a district."""

    listed: Bools
    inflow: Floats
    night_flow: Floats
    most: Floats  # the leakage that the night flow leaves room for, or the inflow where a tank blurs that
    filled: Floats
    sound: Bools  # it closes, and is neither negative nor dead
    profile: Floats  # by blocks, where it is sound and its meters were read
    pressure: Floats  # by blocks, relative


class Balances:
    def __init__(self, zones: Sequence[Zone], hours: Hours) -> None:
        self._zones, self._hours = zones, hours
        self._flows = self._matrix({} if zone.problem else zone.flows for zone in zones)
        self._gauges = self._matrix(dict.fromkeys(zone.gauges, 1.0) for zone in zones)
        self._open = np.array([bool(zone.problem) for zone in zones], bool)
        self._stored = np.array([bool(zone.tanks) for zone in zones], bool)
        self._inferred = np.array([zone.basis is Basis.FLOW for zone in zones], bool)
        self._stated = self._matrix(
            {} if zone.problem else zone.flows | _filling(zone.tanks) for zone in zones
        )
        self._unsized = [
            at for at, zone in enumerate(zones) if not zone.problem and np.isnan([*zone.tanks.values()]).any()
        ]
        self._pressure = np.ones((len(zones), BLOCKS))
        self._running = np.zeros((len(zones), 3))  # hours forwards, backwards and in all
        self._negative_days = np.zeros(len(zones))

    @property
    def fields(self) -> dict[str, NDArray[Any]]:
        """Each has a row a district."""
        return {"pressure": self._pressure, "running": self._running, "negative_days": self._negative_days}

    def take(self, day: int) -> Balance:
        """The day after the last that it took."""
        hours, terms = self._hours.days[day], self._terms(day)
        value, estimated, sizes = hours.value.T.astype(float), hours.filled.T / WHOLLY, abs(terms)
        flow = np.where(self._open[:, None], np.nan, terms @ value)
        passing = sizes @ np.abs(value)
        # A meter weighs by its usual flow, as a pump that is thought to be off may not be.
        weight = np.nan_to_num(mean(np.abs(value)))[:, None]
        filled, unread = (
            np.nan_to_num(ratio(sizes @ (weight * share), sizes @ weight))
            for share in (estimated, estimated > 0.75)
        )
        read, gaps = np.where(unread < 0.1, flow, np.nan), np.isnan(flow)
        for at in np.flatnonzero(gaps.any(1) & (gaps.sum(1) <= _BRIDGED)).tolist():
            flow[at] = np.interp(np.arange(24), np.flatnonzero(~gaps[at]), flow[at, ~gaps[at]])
        inflow, through = flow.mean(1), mean(passing)
        negative = inflow < -_METER_ERROR * through
        self._negative_days[:] = np.where(np.isnan(inflow), 1, negative) * (self._negative_days + negative)
        listed = self._list(read)
        closes = np.isfinite(inflow) & (through > 0)
        sound = listed & closes & ~negative
        night_flow = ((flow[:, :5] + flow[:, 1:6]) / 2).min(1)
        pressure = self._follow_pressure(value)
        most = np.maximum(night_flow, 0.0) * pressure.mean(1) / pressure[:, : BLOCKS // 4].min(1)
        return Balance(
            listed,
            np.where(closes, inflow, np.nan),
            np.where(through > 0, night_flow, np.nan),
            np.where(self._stored, np.maximum(inflow, 0.0), most),
            np.where(closes, np.where(gaps, 1.0, filled).mean(1), np.nan),
            sound,
            np.where(sound[:, None], read.reshape(len(read), BLOCKS, -1).mean(2), np.nan),
            pressure,
        )

    def problems(self, day: int | None, unknown: Bools) -> list[str]:
        """For the districts whose leakage is `unknown` on the last day taken: why, and the remedy."""
        problems = [zone.problem for zone in self._zones]
        for at in np.flatnonzero(unknown & ~self._open).tolist():
            if day is not None:
                problems[at] = self._problem(at, day)
        return problems

    def _problem(self, at: int, day: int) -> str:
        zone, hours, position = self._zones[at], self._hours.days[day], self._hours.position
        columns = {tag: position[tag] for tag in (*zone.flows, *zone.tanks)}
        if silent := [tag for tag, own in columns.items() if np.isnan(hours.value[:, own]).sum() > _BRIDGED]:
            return f"There were too few readings of {name_some(silent)}."
        if unsized := [tag for tag, area in self._areas(at, day).items() if np.isnan(area)]:
            return f"The readings do not show the tank's area: give {name_some(unsized)} a `tank_area`."
        flows = {tag: float(mean(hours.value[:, position[tag]])) for tag in zone.flows}
        if self._negative_days[at] >= _NEGATIVE_DAYS:
            return f"Its balance has been negative for {self._negative_days[at]:.0f} days. " + _blame(
                zone, flows
            )
        if self._negative_days[at]:
            return "Its balance is negative."
        if not any(flows.values()):
            return f"{name_some(flows)} read zero all day."
        if gapped := [tag for tag, own in columns.items() if hours.filled[:, own].any()]:
            return f"Too many readings of {name_some(gapped)} were missing, or set aside as wrong."
        return f"There have been too few ordinary days of {name_some(columns)}."

    def _matrix(self, rows: Iterable[Mapping[str, float]]) -> csr_array:
        position = self._hours.position
        cells = [(at, position[tag], each) for at, row in enumerate(rows) for tag, each in row.items()]
        row, column, factor = np.array(cells).reshape(-1, 3).T
        return csr_array((factor, (row.astype(int), column.astype(int))), (len(self._zones), len(position)))

    def _terms(self, day: int) -> csr_array:
        terms = self._stated.copy() if self._unsized else self._stated
        for at in self._unsized:
            for tag, factor in _filling(self._areas(at, day)).items():
                terms[at, self._hours.position[tag]] = factor
        return terms

    def _areas(self, at: int, day: int) -> dict[str, float]:
        zone, position = self._zones[at], self._hours.position
        if not (unsized := [tag for tag, area in zone.tanks.items() if np.isnan(area)]):
            return zone.tanks
        known = zone.flows | _filling({tag: area for tag, area in zone.tanks.items() if tag not in unsized})
        columns = [position[tag] for tag in (*known, *unsized)]
        earlier = (each.value for number, each in reversed(self._hours.days.items()) if number <= day)
        values = np.array([each[:, columns] for each in islice(earlier, tanks.DAYS)], float)
        areas = tanks.find_areas(values[..., : len(known)] @ [*known.values()], values[..., len(known) :])
        return zone.tanks | dict(zip(unsized, areas.tolist(), strict=True))

    def _list(self, flow: Floats) -> Bools:
        """A flow is a district of its own unless it stops or turns."""
        least = 0.01 * mean(np.abs(flow))[:, None]
        self._running *= 1 - 1 / _MEMORY
        self._running += np.column_stack(
            [each.sum(1) for each in (flow > least, flow < -least, flow == flow)]
        )
        listed: Bools = ~self._inferred | (self._running[:, :2].max(1) >= _RUNNING * self._running[:, 2])
        return listed

    def _follow_pressure(self, value: Floats) -> Floats:
        """Where no gauge was read, it is taken to be as it last was at that time of day."""
        if self._gauges.nnz:
            blocks = value.reshape(len(value), BLOCKS, -1).mean(2)
            first = np.where(np.isnan(blocks), 0.0, np.nan_to_num(self._hours.first_pressure)[:, None])
            relative = ratio(self._gauges @ np.nan_to_num(blocks), self._gauges @ first)
            np.copyto(self._pressure, relative, where=relative > 0)
        return self._pressure.copy()


def _filling(areas: Mapping[str, float]) -> dict[str, float]:
    return {tag: -area for tag, area in areas.items()}


def _blame(zone: Zone, flows: Mapping[str, float]) -> str:
    if backwards := [tag for tag in zone.inlets if flows[tag] < 0]:
        remedy = "check its sign, or swap its `into` and `out_of`"
        return f"{name_some(backwards)} reads {amount(1000 * flows[backwards[0]], 'L/s')}: {remedy}."
    outlets = sorted((tag for tag in flows if tag not in zone.inlets), key=lambda tag: -flows[tag])
    return (
        f"More leaves by {name_some([*outlets, *zone.tanks])} than enters by {name_some(zone.inlets)}:"
        " one of them is reversed or has the wrong unit, or an inlet is missing from the meters table."
    )
