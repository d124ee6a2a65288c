"""The rows so far, as a few means: one for each time of day and state of the pumps and valves.

At night little head is lost, and what is left is heights and settings. What grows with the flow is roughness,
or a shut pipe. So these are fitted together, where no single row could tell one from the other.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.saved import Saved, moved
from monitor.network.epanet.hydraulics import Commands, Inputs
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.fit import Fit
from monitor.network.estimation.situation import Situation
from monitor.network.estimation.unknowns import Case
from monitor.network.plant import Plant

_BLOCKS, _MOST = 6, 12  # of a day; and snapshots in all
_MOST_READINGS, _MOST_ENTRIES = 800, 1.2e7  # in all snapshots together, and in their Jacobians
DEAD = 1.0  # m of pressure, below which a logger may be off its main
_OF_GAUGES = ("fitted", "misfit", "seen", "noise")


@dataclass
class Snapshot:
    state: dict[str, NDArray[Any]]  # the same in all its rows
    means: dict[str, Floats]
    rows: float = 1.0  # less what is forgotten

    @classmethod
    def of(cls, plant: Plant, now: Situation, fit: Fit, readings: Floats, block: int) -> Self:
        case, size = fit.case, plant.unknowns.common_demand
        status, throttled = now.as_drawn(case).commands.status.copy(), np.zeros(len(case.shut))
        status[now.overruled] = case.commands.status[now.overruled]
        overruled, delivering = np.zeros((2, len(status)), bool)
        overruled[now.overruled] = delivering[list(case.delivering)] = True
        for valve, loss in case.throttles.items():
            throttled[valve] = loss
        state = {
            "block": np.array(block),
            "status": status,
            "overruled": overruled,
            "limit": case.limit,
            "shut": case.shut,
            "throttled": throttled > 0,
            "delivering": delivering,
        }
        start = np.where(now.free > 0, now.start - now.given, 0.0)[:size]
        # A logger that has pressure where the model has no supply shows that some link is open.
        ground = plant.model.elevation[plant.metering.element * plant.metering.of_head]
        wet = plant.metering.of_head & (readings - ground > DEAD)
        fitted = np.where(wet & np.isnan(fit.trial.predicted), readings, fit.trial.predicted)
        seen, fitted = np.isfinite(readings - fitted), np.nan_to_num(fitted)
        means = {
            "demand": case.demand,
            "head": case.head,
            "nominal_head": now.nominal_head,
            "setting": case.commands.setting,
            "log_loss": np.log(np.where(throttled > 0, throttled, 1.0)),
            "node_sigma": case.node_sigma,
            "link_sigma": case.link_sigma,
            "metered": case.metered,
            "given": now.given[:size],
            "free": now.free[:size],
            "start": start,
            "fitted_demand": fit.trial.solution.inputs.demand,
            "fitted_head": fit.trial.solution.inputs.head,
            "fitted": fitted,
            "misfit": np.where(seen, readings - fitted, 0.0),
            "seen": seen,
            "noise": now.stated**2,
        }
        return cls(
            {name: each.copy() for name, each in state.items()},
            {name: each.astype(float) for name, each in means.items()},
        )

    @cached_property
    def key(self) -> bytes:
        return b"".join(each.tobytes() for each in self.state.values())

    @property
    def seen(self) -> Floats:
        """The rows in which each gauge was read."""
        return self.rows * self.means["seen"]

    @property
    def blank(self) -> Bools:
        """The gauges that were neither read nor predicted."""
        blank: Bools = (self.means["fitted"] == 0) & (self.means["seen"] == 0)
        return blank

    @property
    def readings(self) -> Floats:
        """The fit stands in for the rows that a gauge missed, so that all are means of the same rows."""
        means = self.means
        readings: Floats = means["fitted"] + means["misfit"] / np.where(
            means["seen"] > 0.1, means["seen"], np.nan
        )
        return readings

    def case(self, opened: Ints, switched: dict[int, bool], lost: dict[int, float]) -> Case:
        state, means = self.state, self.means
        status = state["status"].copy()
        for link, is_open in switched.items():
            status[link] = status[link] if state["overruled"][link] else opened[link] * is_open
        valves = np.flatnonzero(state["throttled"]).tolist()
        metered: Bools = means["metered"] > 0
        return Case(
            *(means["demand"], means["head"], state["limit"], state["shut"]),
            *(Commands(status, means["setting"]), means["node_sigma"], means["link_sigma"], metered),
            tuple(np.flatnonzero(state["delivering"]).tolist()),
            {valve: float(np.exp(means["log_loss"][valve])) for valve in valves},
            lost,
        )

    def save(self) -> Saved:
        return {"rows": np.array(self.rows)} | {
            f"{group}.{name}": each.copy()
            for group, arrays in (("state", self.state), ("means", self.means))
            for name, each in arrays.items()
        }

    @classmethod
    def restore(cls, saved: Saved, gauges: Ints) -> Self:
        state, means = (
            {name.removeprefix(group): each.copy() for name, each in saved.items() if name.startswith(group)}
            for group in ("state.", "means.")
        )
        return cls(
            state,
            means | {name: moved(means[name], gauges, 0.0) for name in _OF_GAUGES},
            float(saved["rows"]),
        )


class Snapshots:
    def __init__(self, plant: Plant) -> None:
        gauges = max(len(plant.metering.gauges), 1)
        room = min(_MOST_READINGS / gauges, _MOST_ENTRIES / gauges / plant.unknowns.size)
        self._plant, self._most = plant, int(np.clip(room, 2, _MOST))
        self.kept: list[Snapshot] = []

    def block(self, seconds: int) -> int:
        """Of the day, from the seconds since midnight."""
        return seconds % 86_400 * min(self._most, _BLOCKS) // 86_400

    def add(self, row: Snapshot, inputs: Inputs, kept: float) -> None:
        """All earlier rows then count for this share of what they did."""
        for each in self.kept:
            each.rows *= kept
        if alike := next((each for each in self.kept if each.key == row.key), None):
            for one, other in ((alike, row), (row, alike)):  # a gauge that was cut off has no fit to share
                one.means["fitted"][one.blank] = other.means["fitted"][one.blank]
            before = self._predicted(alike, inputs)
            alike.rows += 1
            for name, mean in alike.means.items():
                mean += (row.means[name] - mean) / alike.rows
            # Losses grow faster than flows, so the mean of two states is not the state of their mean demand.
            straight = before + (row.means["fitted"] - before) / alike.rows
            alike.means["fitted"] += np.nan_to_num(self._predicted(alike, inputs) - straight)
            return
        if len(self.kept) >= self._most:  # the lightest goes, from the time of day that can best spare it
            blocks = [int(each.state["block"]) for each in (*self.kept, row)]
            weights = [
                (blocks.count(block) == 1, each.rows) for block, each in zip(blocks, self.kept, strict=False)
            ]
            del self.kept[weights.index(min(weights))]
        self.kept.append(row)

    def _predicted(self, snapshot: Snapshot, inputs: Inputs) -> Floats:
        """At its demands and levels, with the rest of a row's inputs."""
        demand, head = snapshot.means["fitted_demand"], snapshot.means["fitted_head"]
        try:
            return self._plant.metering.predicted(
                self._plant.hydraulics.solve(inputs._replace(demand=demand, head=head))
            )
        except EpanetError:
            return np.full(len(self._plant.metering.gauges), np.nan)
