"""What the estimator carries from row to row.

Slow quantities are carried as a mean alone. Each row starts from the whole prior spread around that mean,
so no run of rows, however long, can narrow the bounds.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats
from monitor.domain.state import Saved
from monitor.domain.times import DAY, HOUR
from monitor.network.estimation.fit import Fit
from monitor.network.plant import Plant

_PULL = 0.1  # back towards the model: all history counts for as much as ten independent rows


class Memory:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        model, metering = plant.model, plant.metering
        self.time: int | None = None
        self.seconds = 0  # model time
        self.age = 0  # how long it has learned for
        self.commands = plant.controls.initial()
        self.shift = np.zeros(len(model.nodes))  # of each source's head from the model's
        self.rise = np.zeros(len(model.nodes))  # of each tank, in m/s
        self.sigma = plant.reach.copy()  # of each source's head
        self.learned = np.zeros(plant.unknowns.size)
        self.offset = np.zeros(len(metering.gauges))
        self.held = np.zeros(len(metering.gauges), dtype=bool)
        # Whatever is read or followed row by row has nothing lasting to learn.
        self._lasting = np.ones(plant.unknowns.size, dtype=bool)
        self._lasting[np.flatnonzero(plant.reach)] = False
        self._lasting[metering.element[metering.of_demand]] = False
        self._lasting[[len(model.nodes) + link for _, link, _ in metering.settings]] = False

    def follow(self, fit: Fit, nominal_head: Floats, sigma: Floats, time: int, seconds: int) -> None:
        plant, solution = self._plant, fit.trial.solution
        self.time, self.seconds, self.commands, self.sigma = time, seconds, fit.case.commands, sigma
        self.shift = np.where(plant.reach > 0, solution.head - nominal_head, 0.0)
        self.rise = np.where(plant.model.tank, solution.demand / np.maximum(plant.model.area, 1e-9), 0.0)
        self.held = np.where(np.isnan(fit.innovation), self.held, fit.screening.aside)

    def learn(self, fit: Fit, elapsed: int) -> None:
        """Move a little towards this row's fit, by the time that it stands for whatever the step."""
        plant, step = self._plant, min(elapsed, HOUR)
        if not (span := plant.unknowns.priors.memory_days * DAY):
            return
        self.age += step
        rate = min(step / min(span, 2 * DAY + self.age), 1.0)
        self.learned += rate * self._lasting * (fit.trial.point - (1 + _PULL) * self.learned)
        weights = fit.precision @ np.where(fit.used, fit.innovation, 0.0)
        self.offset += rate * fit.used * (plant.offset_variance * weights - _PULL * self.offset)

    def export(self) -> dict[str, NDArray[Any]]:
        saved = {
            "clock": np.array(
                [] if self.time is None else [self.time, self.seconds, self.age], dtype=np.int64
            )
        }
        for group, names, arrays in self._groups():
            saved[f"{group}.names"] = np.array(names, dtype=str)
            saved |= {f"{group}.{name}": array.copy() for name, array in arrays.items()}
        return saved

    def restore(self, saved: Saved) -> None:
        """Into a fresh memory."""
        if "clock" not in saved:  # the site had a linear model
            return
        if len(saved["clock"]):
            self.time, self.seconds, self.age = saved["clock"].tolist()
        for group, names, arrays in self._groups():
            places = {name: at for at, name in enumerate(saved[f"{group}.names"].tolist())}
            found = np.array([places.get(name, -1) for name in names], dtype=np.int64)
            for name, array in arrays.items():
                array[found >= 0] = saved[f"{group}.{name}"][found[found >= 0]]
        followed = self._plant.reach > 0
        self.learned *= self._lasting
        self.shift *= followed
        self.sigma = np.where(self.sigma > 0, self.sigma, self._plant.reach) * followed

    def _groups(self) -> Iterator[tuple[str, Sequence[str], dict[str, NDArray[Any]]]]:
        """Views of every array. A name holds what its values depend on, so an edited link starts afresh."""
        plant, learned = self._plant, self.learned
        model, unknowns, initial = plant.model, plant.unknowns, plant.controls.initial()
        nodes = [f"{node} {kind}" for node, kind in zip(model.nodes, model.node_kind.tolist(), strict=True)]
        yield (
            "node",
            nodes,
            {"learned": learned[unknowns.nodes], "shift": self.shift, "rise": self.rise, "sigma": self.sigma},
        )
        facts = (model.link_kind.tolist(), initial.status.tolist(), initial.setting.tolist())
        links = [" ".join(map(str, link)) for link in zip(model.links, *facts, strict=True)]
        yield (
            "link",
            links,
            {
                "learned": learned[unknowns.links],
                "status": self.commands.status,
                "setting": self.commands.setting,
            },
        )
        shared = ["all demand", "all roughness", *unknowns.district_names]
        yield "shared", shared, {"learned": learned[unknowns.common_demand :]}
        yield "meter", plant.metering.keys, {"offset": self.offset, "held": self.held}
