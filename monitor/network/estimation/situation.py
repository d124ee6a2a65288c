"""The model's inputs for one row: from its patterns and controls, the row's readings and the rows before."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.times import HOUR, SECOND, WEEK, to_datetime
from monitor.network.calibration.known import lost, switched
from monitor.network.epanet.controls import Network, Span
from monitor.network.epanet.hydraulics import ACTIVE, CLOSED, Commands, Solution
from monitor.network.epanet.model import Link
from monitor.network.estimation.boundaries import Read
from monitor.network.estimation.fit import Evidence
from monitor.network.estimation.memory import Memory
from monitor.network.estimation.options import DOUBTFUL, MISREAD, UNLIKELY, Doubts
from monitor.network.estimation.unknowns import Case
from monitor.network.plant import Plant

_AT_REST = 0.02  # of a pump's full speed
_NOISE = 4.0  # standard deviations within which a reading may be at a limit, or at zero
_LEAK_ERROR = 0.3  # of a leak's size, in any one row
_SILENT = 20.0  # a speed or setting whose meter has gone is this many times less certain


def model_seconds(time: int, zone: ZoneInfo, clock_start: int) -> int:
    """The time since the latest Monday at the model's start, by the local clock."""
    local = to_datetime(time).astimezone(zone).replace(tzinfo=None) - timedelta(seconds=clock_start)
    return ((local.weekday() * 24 + local.hour) * 60 + local.minute) * 60 + local.second


@dataclass(frozen=True, slots=True)
class Change:
    """What has happened to a link or a source, and overrules the model's controls."""

    unknown: int  # a source's node, or the count of nodes plus a link
    opened: bool | None = None  # None leaves a link's status alone
    amount: float = 0.0  # of its setting, speed or head, in the units of that unknown's signature


class Situation:
    """It leaves the memory as it was, and raises EpanetError if rules need a solution in vain."""

    def __init__(
        self,
        plant: Plant,
        memory: Memory,
        time: int,
        seconds: int,
        values: Floats,
        leaks: Mapping[int, float] = {},
        changes: Sequence[Change] = (),
    ) -> None:
        self._plant, self._memory, self.time, self.seconds = plant, memory, time, seconds
        model, metering = plant.model, plant.metering
        self.elapsed = 0 if memory.time is None else max(time - memory.time, 0)
        goes_on = memory.time is not None and memory.seconds <= seconds and self.elapsed < WEEK
        self._since = memory.seconds if goes_on else None
        self.readings = metering.readings(values)
        self.stated, known = metering.sigma(self.readings), memory.known  # the noise that the table gives
        self._sigma = self.stated * np.sqrt(known.noise)
        factors = model.patterns.at(seconds)
        self.nominal_head = model.elevation * factors[model.head_pattern] + model.level
        self.datum = known.datum.copy()
        if (unplaced := np.isnan(self.datum)).any():
            self.datum[unplaced] = self.readings[unplaced] - self.nominal_head[metering.element[unplaced]]
        self.offset = np.nan_to_num(self.datum) + known.offset

        demand = model.demand(factors)
        head, node_sigma, read_head = self._sources()
        node_sigma += plant.unknowns.priors.demand * np.abs(demand)
        self.given = np.zeros(plant.unknowns.size)  # of each unknown, by the changes
        for change in changes:
            self.given[change.unknown] += change.amount
        prior = known.mean + self.given
        self.start = prior.copy()
        self.free = np.zeros(len(prior))  # the spread of each unknown that only this row's readings settle
        sensed = np.flatnonzero(read_head != head)
        self.start[sensed] = (read_head - head)[sensed] / node_sigma[sensed]
        metered = self._free_metered_demands(demand, node_sigma)
        # A customer's meter would contradict a leak at its node.
        self.leaks = {node: flow for node, flow in leaks.items() if not metered[node]}
        for node, flow in self.leaks.items():
            demand[node] += flow
            node_sigma[node] += _LEAK_ERROR * flow
            metered[node] = True  # so that it can go all the way to nothing, as it does at a repair
            prior[node] = self.start[node] = 0.0
        self.free[plant.unknowns.nodes] = metered | (plant.reach > 0)
        self.free[[len(model.nodes) + link for _, link, _ in metering.settings]] = 1.0

        span = Span(self._since, seconds, self.nominal_head + memory.shift, read_head)
        commands, link_sigma = plant.controls.follow(memory.commands, span), plant.unknowns.link_sigma.copy()
        settled = plant.controls.settled(read_head, _NOISE * self.source_sigma)
        way, self._still = self._read_flows(metering.of_flow & ~memory.held)
        self._flowing, near = way != 0, self._near_limits(read_head)
        delivering = tuple(np.flatnonzero(model.constant_power & self._flowing).tolist())
        self.case = Case(
            demand,
            head,
            near.copy(),
            np.zeros_like(self._still),
            commands,
            node_sigma,
            link_sigma,
            metered,
            delivering,
            lost=lost(known.defects),
        )
        self.doubts = Doubts(self._override(commands, values, settled), near)
        self._own_status: dict[int, int] = {}  # of the links that are overruled
        told = {each.unknown - len(model.nodes): each.opened for each in changes if each.opened is not None}
        self.overruled, statuses = list(told), switched(known.defects) | told
        self._overrule(commands, statuses)
        self._settle_tanks(self.case, near)
        self._loosen_settings(link_sigma, values)
        if plant.controls.need_state:

            def tell(ruled: Commands) -> None:
                self._override(ruled, values, settled)
                self._overrule(ruled, statuses)

            network = Network(tell, self._solve_changed)
            commands.status[:], commands.setting[:] = plant.controls.follow(memory.commands, span, network)
            tell(commands)
        readings = self.readings - self.offset
        trusted = Read(np.where(memory.held, np.nan, readings), self._sigma)
        self.case = memory.boundaries.drive(self.case, self.start, self.free, trusted, memory.loss, statuses)
        self.driven = self.free > 1  # valves that follow their meters, or did until those fell silent
        self.driven[plant.unknowns.links] |= memory.boundaries.watched
        prior[[len(model.nodes) + valve for valve in self.case.throttles]] = 0.0
        spread, noise = (
            np.where(self.free > 0, self.free, known.spread),
            self._sigma**2 + known.offset_variance,
        )
        self.evidence = Evidence(readings, noise, memory.held, prior, spread)

    def as_drawn(self, case: Case) -> Case:
        """With the statuses that the model's controls and the meters give, and no leak that was learned."""
        if not self._own_status and not case.lost:
            return case
        commands = case.commands.copy()
        commands.status[list(self._own_status)] = list(self._own_status.values())
        return replace(case, commands=commands, lost={})

    def _overrule(self, commands: Commands, statuses: Mapping[int, bool]) -> None:
        for link, opened in statuses.items():
            self._own_status.setdefault(link, commands.status[link])
            commands.status[link] = self._plant.controls.opened[link] if opened else CLOSED
            self.doubts.prices[link] = 0.0

    def _solve_changed(self, commands: Commands, demand: Floats, head: Floats) -> Solution:
        case = replace(
            self.case, commands=commands, demand=self.case.demand + demand, head=self.case.head + head
        )
        return self._plant.solve(case, self.start)

    def _sources(self) -> tuple[Floats, Floats, Floats]:
        """Each source's expected head and its standard deviation, and its head as far as it is read."""
        plant, memory = self._plant, self._memory
        model, metering, reach = plant.model, plant.metering, plant.reach
        moved = memory.rise * min(self.elapsed, 6 * HOUR) / SECOND
        low = np.where(model.tank, model.elevation + model.min_level, -np.inf)
        high = np.where(model.tank, model.elevation + model.max_level, np.inf)
        head = np.clip(self.nominal_head + memory.shift + moved, low, high)
        # Only a reading narrows this: other gauges would repeat the same model error at every row.
        self.source_sigma = np.minimum(
            memory.sigma + np.abs(moved) / 2 + reach * self.elapsed / (4 * HOUR), reach
        )
        sigma = np.where(reach > 0, self.source_sigma, ~model.junction * plant.unknowns.priors.reservoir_head)

        present = metering.of_source & ~np.isnan(self.readings)
        sigma[metering.element[present]] = reach[metering.element[present]]
        trusted = present & ~memory.held
        nodes, read = metering.element[trusted], head.copy()
        read[nodes] = np.clip(
            (self.readings - self.offset)[trusted],
            head[nodes] - 3 * reach[nodes],
            head[nodes] + 3 * reach[nodes],
        )
        self.source_sigma[nodes] = self._sigma[trusted]
        self._level_read, self._level_noise = np.zeros(len(head), dtype=bool), np.full(len(head), 1e-3)
        self._level_read[nodes], self._level_noise[nodes] = True, _NOISE * self._sigma[trusted]
        return head, sigma, read

    def _near_limits(self, head: Floats) -> Ints:
        model = self._plant.model
        above, below = model.elevation + model.max_level - head, head - model.elevation - model.min_level
        reached = model.tank & (np.minimum(above, below) <= self._level_noise)
        return np.where(reached, np.where(above < below, 1, -1), 0)

    def _settle_tanks(self, case: Case, near: Ints) -> None:
        """A tank within noise of a limit is taken to be at it, unless its links' gauges say otherwise."""
        if not near.any():
            return
        model, metering = self._plant.model, self._plant.metering
        flowing, still = self._read_flows(metering.of_flow)
        for tank in np.flatnonzero(near).tolist():
            inward = (model.end == tank).astype(int) - (model.start == tank)
            passing = flowing[inward != 0].all() or (flowing * inward == near[tank]).any()
            # A level that is only reckoned is too little to say that customers have no water.
            if passing or (
                near[tank] < 0 and not self._level_read[tank] and self._cuts_off(case, inward != 0)
            ):
                case.limit[tank] = 0
            elif (shut := still & (inward != 0) & ~model.are(Link.CV)).any() and not self._cuts_off(
                case, shut
            ):
                case.shut[shut] = True

    def _cuts_off(self, case: Case, links: Bools) -> bool:
        model, joining = self._plant.model, (case.commands.status != CLOSED) & ~case.shut
        return bool((model.cut_off(joining & ~links) & ~model.cut_off(joining) & model.consumer).any())

    def _free_metered_demands(self, demand: Floats, sigma: Floats) -> Bools:
        """One customer strays far from any pattern, so only other gauges may contradict its meter."""
        metering = self._plant.metering
        read = metering.of_demand & ~np.isnan(self.readings) & ~self._memory.held
        nodes, metered = metering.element[read], np.zeros(len(demand), dtype=bool)
        if not len(nodes):
            return metered
        # A reading beyond what the whole network draws is a fault.
        excess = np.clip(self.readings[read] - demand[nodes], -np.abs(demand).sum(), np.abs(demand).sum())
        sigma[nodes] += np.abs(excess) + self._sigma[read] * (demand[nodes] == 0)
        self.start[nodes] = excess / np.where(excess == 0, 1.0, sigma[nodes])
        metered[nodes] = True
        return metered

    def _read_flows(self, gauges: Bools) -> tuple[Ints, Bools]:
        """The way that these gauges show water passing along each link, and where they show none."""
        links, size = self._plant.metering.element, np.abs(self.readings) / self._sigma
        flowing, still = np.zeros(len(self._plant.model.links), dtype=np.int64), gauges & (size < _NOISE)
        passing = gauges & (size > 1.5 * _NOISE)
        flowing[links[passing]] = np.sign(self.readings[passing])
        return flowing, (np.bincount(links[still], minlength=len(flowing)) > 0) & (flowing == 0)

    def _override(self, commands: Commands, values: Floats, settled: list[int]) -> Floats:
        """Put what the meters say over what the controls did. Give the price of switching each link."""
        model, metering, controls = self._plant.model, self._plant.metering, self._plant.controls
        pump, statuses = model.are(Link.PUMP), [link for _, link in metering.statuses]
        prices = np.where(controls.reactive, DOUBTFUL, pump * UNLIKELY)
        prices[statuses] = DOUBTFUL
        prices[settled] = UNLIKELY

        def switch(link: int, on: bool, price: float) -> None:
            prices[link] = price
            if not on or commands.status[link] == CLOSED:
                commands.status[link] = controls.opened[link] if on else CLOSED

        for link in np.flatnonzero(((prices > 0) & self._flowing) | (pump & self._still)).tolist():
            switch(link, self._flowing[link], UNLIKELY)
        at_rest = set()
        for column, link, factor in metering.settings:
            if not np.isfinite(setting := values[column] * factor):
                continue
            if not pump[link]:
                commands.status[link], commands.setting[link] = ACTIVE, max(setting, 0.0)
            elif setting >= _AT_REST:
                commands.setting[link] = setting
                switch(link, True, UNLIKELY)  # some drives show the speed asked for even when stopped
            else:
                at_rest.add(link)
                switch(link, False, 0.0)
        for column, link in metering.statuses:
            if math.isfinite(values[column]) and link not in at_rest:
                switch(link, values[column] >= 0.5, MISREAD)
        for link in np.flatnonzero(model.constant_power & self._still & (commands.status != CLOSED)).tolist():
            switch(link, False, UNLIKELY)  # with no flow its head would be infinite
        return prices

    def _loosen_settings(self, sigma: Floats, values: Floats) -> None:
        metering, model = self._plant.metering, self._plant.model
        for column, link, factor in metering.settings:
            meter, setting = metering.meters[column], abs(values[column] * factor)
            if not np.isfinite(setting):
                sigma[link] *= _SILENT
            elif meter.sigma and sigma[link] and setting:
                by_metres = model.link_kind[link] in (Link.PRV, Link.PSV, Link.PBV)
                error = meter.sigma * meter.to_si * factor
                sigma[link] = np.hypot(sigma[link], error if by_metres else min(error / setting, 1.0))
