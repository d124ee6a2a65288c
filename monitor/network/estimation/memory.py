"""What the estimator carries from row to row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Floats
from monitor.domain.state import Saved
from monitor.network.calibration.known import Known
from monitor.network.estimation.boundaries import Boundaries
from monitor.network.estimation.fit import Fit
from monitor.network.plant import Plant


class Memory:
    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        model, metering = plant.model, plant.metering
        self.time: int | None = None
        self.seconds = 0  # model time
        self.commands = plant.controls.initial()
        self.shift = np.zeros(len(model.nodes))  # of each source's head from the model's
        self.head = np.full(len(model.nodes), np.nan)
        self.rise = np.zeros(len(model.nodes))  # of each tank, in m/s
        self.sigma = plant.reach.copy()  # of each source's head
        self.loss = np.zeros(len(model.links))  # the coefficient of each valve that is followed as a throttle
        self.known, self.boundaries = Known.nothing(plant), Boundaries(plant)
        self.held = np.zeros(len(metering.gauges), dtype=bool)

    def follow(self, fit: Fit, nominal_head: Floats, sigma: Floats, time: int, seconds: int) -> None:
        plant, solution = self._plant, fit.trial.solution
        self.time, self.seconds, self.commands, self.sigma = time, seconds, fit.case.commands, sigma
        self.shift = np.where(plant.reach > 0, solution.head - nominal_head, 0.0)
        self.head = solution.head.copy()
        self.rise = np.where(plant.model.tank, solution.demand / np.maximum(plant.model.area, 1e-9), 0.0)
        self.held = np.where(np.isnan(fit.innovation), self.held, fit.screening.aside)
        for valve, loss in solution.inputs.throttles.items():
            self.loss[valve] = loss

    def export(self) -> dict[str, NDArray[Any]]:
        saved = {"clock": np.array([] if self.time is None else [self.time, self.seconds], dtype=np.int64)}
        for group, names, arrays in self._groups():
            saved[f"{group}.names"] = np.array(names, dtype=str)
            saved |= {f"{group}.{name}": array.copy() for name, array in arrays.items()}
        return saved

    def restore(self, saved: Saved) -> None:
        """Into a fresh memory."""
        if "clock" not in saved:  # the site had a linear model
            return
        if len(saved["clock"]):
            self.time, self.seconds = saved["clock"][:2].tolist()
        for group, names, arrays in self._groups():
            places = {name: at for at, name in enumerate(saved[f"{group}.names"].tolist())}
            found = np.array([places.get(name, -1) for name in names], dtype=np.int64)
            for name, array in arrays.items():
                if f"{group}.{name}" in saved:
                    array[found >= 0] = saved[f"{group}.{name}"][found[found >= 0]]
        followed = self._plant.reach > 0
        self.loss *= self.boundaries.metered
        self.shift *= followed
        self.sigma = np.where(self.sigma > 0, self.sigma, self._plant.reach) * followed

    def _groups(self) -> Iterator[tuple[str, Sequence[str], dict[str, NDArray[Any]]]]:
        """Views of every array. A name holds what its values depend on, so an edited link starts afresh."""
        plant, learned = self._plant, self.known.mean
        model, unknowns, initial = plant.model, plant.unknowns, plant.controls.initial()
        nodes = [f"{node} {kind}" for node, kind in zip(model.nodes, model.node_kind.tolist(), strict=True)]
        yield (
            "node",
            nodes,
            {"learned": learned[unknowns.nodes], "shift": self.shift, "rise": self.rise, "sigma": self.sigma}
            | {"head": self.head},
        )
        facts = (model.link_kind.tolist(), initial.status.tolist(), initial.setting.tolist())
        links = [" ".join(map(str, link)) for link in zip(model.links, *facts, strict=True)]
        yield (
            "link",
            links,
            {
                "learned": learned[unknowns.links],
                "loss": self.loss,
                "status": self.commands.status,
                "setting": self.commands.setting,
            },
        )
        shared = ["all demand", "all roughness", *unknowns.district_names]
        yield "shared", shared, {"learned": learned[unknowns.common_demand :]}
        yield "meter", plant.metering.keys, {"offset": self.known.offset, "held": self.held}
