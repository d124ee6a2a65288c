"""A day's rows as a few mean states, and what the model leaves unexplained in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.saved import Saved, nest, part
from monitor.domain.times import HOUR, SECOND
from monitor.network.calibration.known import Reference, switched
from monitor.network.calibration.snapshots import Snapshot
from monitor.network.epanet.hydraulics import Solution
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.situation import Situation
from monitor.network.jacobian.linearisation import Linearisation
from monitor.network.ledger.periods import Frame, Period
from monitor.network.plant import Plant

_QUARTERS = 4
_LONGEST_STEP = 3 * HOUR  # over which a tank's filling is taken from its level
_MOSTLY = 0.8  # of a day's rows, that a gauge must have been read in
_SCALED = (0.2, 5.0)  # the furthest that a district's demand is taken from the model's
_KEPT = ("setting", "log_loss", "link_sigma", "metered", "fitted_demand", "fitted", "misfit", "seen")


@dataclass(slots=True)
class Day:
    number: int  # since 1970, by the local clock
    states: list[Snapshot] = field(default_factory=list)  # one for each quarter and state of the pumps

    @property
    def is_whole(self) -> bool:
        return len({int(each.state["block"]) for each in self.states}) == _QUARTERS

    def add(self, row: Snapshot) -> None:
        if alike := next((each for each in self.states if each.key == row.key), None):
            alike.rows += 1
            for name, mean in alike.means.items():
                mean += (row.means[name] - mean) / alike.rows
        else:
            self.states.append(row)

    def weighed(self) -> Iterator[tuple[Snapshot, float]]:
        """Each quarter counts the same, however many of its rows are missing."""
        quarters = [int(each.state["block"]) for each in self.states]
        rows = np.bincount(quarters, [each.rows for each in self.states])
        for each, quarter in zip(self.states, quarters, strict=True):
            yield each, each.rows / rows[quarter] / _QUARTERS

    def save(self) -> Saved:
        saved = {"number": np.array([self.number, len(self.states)])}
        for at, state in enumerate(self.states):
            saved |= nest(str(at), state.save())
        return saved

    @classmethod
    def restore(cls, saved: Saved) -> "Day":
        number, count = saved["number"].tolist()
        parts = [part(saved, str(at)) for at in range(count)]
        return cls(number, [Snapshot.restore(each, np.arange(len(each["means.seen"]))) for each in parts])


class Surveyor:
    """A tank's filling is one more gauge, so that a leak shows in the zone that it feeds."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self.frame = plant, Frame(plant)
        self.levels = np.full(len(self.frame.tanks), np.nan)  # in the last row

    def row(self, now: Situation, fit: Fit, since: int) -> Snapshot:
        """The model's own inputs, but for those that follow their meters and the judge's changes."""
        plant, frame, case, leaks = self._plant, self.frame, fit.case, list(now.leaks)
        point = np.where((now.free > 0) | now.driven, fit.trial.point, now.given)
        point[leaks] = 0.0
        inputs = plant.unknowns.inputs(replace(case, lost={}), point)
        inputs.demand[leaks] -= list(now.leaks.values())
        seconds = (now.seconds + plant.model.clock_start) % 86_400
        readings = now.readings - np.nan_to_num(now.datum)
        row = Snapshot.of(plant, now, fit, readings, seconds * _QUARTERS // 86_400)
        levels, before = readings[frame.levels], self.levels
        filling = (levels - before) * plant.model.area[frame.tanks] * SECOND / max(since, 1)
        filling, self.levels = np.where(0 < since <= _LONGEST_STEP, filling, np.nan), levels
        filled = fit.trial.solution.demand[frame.tanks]
        of_tanks = {"fitted": filled, "misfit": np.nan_to_num(filling - filled), "seen": np.isfinite(filling)}
        means = {name: row.means[name] for name in _KEPT} | {"setting": inputs.commands.setting}
        means |= {name: np.r_[means[name][frame.gauges], more] for name, more in of_tanks.items()}
        means["noise"] = np.r_[now.stated[frame.gauges] ** 2, frame.least[len(frame.gauges) :] ** 2]
        for valve, loss in inputs.throttles.items():
            means["log_loss"][valve] = np.log(loss)
        # A source or a customer that is followed has its unknown in metres or m³/s, and not in sigmas.
        free = np.where(now.driven, np.maximum(now.free, 1.0), now.free)[: plant.unknowns.common_demand]
        free[plant.unknowns.nodes] *= case.node_sigma
        free[leaks] = 0.0
        means["metered"][leaks] = 0.0
        means |= {"demand": inputs.demand, "head": inputs.head, "free": free}
        return Snapshot(row.state, means | {"node_sigma": np.ones(len(inputs.head))})

    def period(self, day: Day, leaks: Floats, statuses: Mapping[int, bool]) -> Period:
        """With this outflow at each of the frame's columns. Raises EpanetError or LinAlgError."""
        plant, frame, sums = self._plant, self.frame, list[Floats]()
        flows, nodes = frame.at_nodes(leaks), plant.unknowns.nodes
        for state, weight in day.weighed():
            case, metered = state.case(plant.controls.opened, dict(statuses), flows), state.means["metered"]
            usual = np.where(metered > 0, 0.0, case.demand.clip(0))
            more = usual * self._excess(state.means["fitted_demand"] - case.demand, usual, flows)
            case, point = replace(case, demand=case.demand + more), np.zeros(plant.unknowns.size)
            solution = plant.solve(case, point)
            linear = Linearisation(frame.plant, case, point, solution)
            slopes = linear.slopes(frame.mix.T, slice(plant.unknowns.common_demand))
            slopes[nodes][~linear.observable] = 0.0
            left = state.readings - self._read(solution) + more @ slopes[nodes]
            known = np.isfinite(left) & (np.abs(frame.mix) @ linear.blind == 0)
            followed = state.means["free"] > 0
            free = slopes[followed] * state.means["free"][followed, None]
            own = (
                np.where(known, left, 0.0),
                known * state.means["seen"],
                state.means["noise"] / state.rows * weight,
                slopes[frame.columns].T,
                slopes[nodes].T @ (usual[:, None] * frame.districts),
                usual[frame.nodes],
                free.T @ free,
            )
            sums = [total + weight * each for total, each in zip_longest(sums, own, fillvalue=np.zeros(()))]
        left, seen, noise, slopes, swings, usual, free = sums
        slopes = np.ascontiguousarray(slopes * frame.units)
        left = left + slopes @ leaks
        seen = (seen >= _MOSTLY).astype(float)
        return Period(np.array([day.number]), left, seen, noise, slopes, swings, usual, free, leaks, 0 * left)

    def effect(self, day: Day, leaks: Mapping[int, float], reference: Reference) -> Floats:
        """The mean of every gauge over the day, by the judge's reference with these leaks in it."""
        plant, mean, point = self._plant, np.zeros(len(self._plant.metering.gauges)), reference.mean.copy()
        for state, weight in day.weighed():
            case = state.case(plant.controls.opened, switched(reference.defects), dict(leaks))
            case = replace(case, node_sigma=plant.unknowns.priors.demand * np.abs(case.demand))
            point[: len(state.means["free"])][state.means["free"] > 0] = 0.0
            mean += weight * plant.metering.predicted(plant.solve(case, point))
        return mean

    def _excess(self, unmodelled: Floats, usual: Floats, leaks: Mapping[int, float]) -> Floats:
        """Each node's share of more demand, so that its district takes the water that the rows' fits gave."""
        district: Ints = self._plant.unknowns.district - self._plant.unknowns.common_demand
        unmodelled = unmodelled * self._plant.model.junction
        unmodelled[list(leaks)] -= list(leaks.values())
        factors = 1 + np.bincount(district, unmodelled) / np.bincount(district, usual).clip(1e-9)
        excess: Floats = factors.clip(*_SCALED)[district] - 1
        return excess

    def _read(self, solution: Solution) -> Floats:
        frame = self.frame
        return np.append(self._plant.metering.predicted(solution)[frame.gauges], solution.demand[frame.tanks])
