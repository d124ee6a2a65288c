"""What a row's fit leaves to the next. It is saved, so that a restart does not move the estimate."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.domain.saved import Saved, places
from monitor.network.epanet.hydraulics import Commands
from monitor.network.estimation.parity import whiten
from monitor.network.estimation.unknowns import Case
from monitor.network.jacobian.linearisation import Linearisation
from monitor.network.plant import Plant


@dataclass(frozen=True, slots=True)
class Lead:
    point: Floats  # where the fit ended
    linear: Linearisation  # which may be of an earlier row
    noise: Floats
    used: Bools
    whitener: Floats
    precision: Floats

    def save(self, plant: Plant) -> Saved:
        linear, case = self.linear, self.linear.case
        arrays = {each.name: getattr(case, each.name) for each in fields(case)}
        arrays |= {name: np.reshape(list(arrays[name].items()), (-1, 2)) for name in ("throttles", "lost")}
        arrays |= {"point": self.point, "around": linear.point, "spread": linear.spread}
        arrays |= {"noise": self.noise, "used": self.used, "gauges": plant.metering.keys}
        return {name: np.array(each) for name, each in arrays.items()}

    @classmethod
    def restore(cls, plant: Plant, saved: Saved) -> Self | None:
        """Of the same model. None if its gauges have changed. Raises EpanetError or LinAlgError."""
        if sorted(keys := saved["gauges"].tolist()) != sorted(plant.metering.keys):
            return None
        parts = {each.name: saved[each.name] for each in fields(Case)}
        parts |= {
            name: {int(at): size for at, size in saved[name].tolist()} for name in ("throttles", "lost")
        }
        parts["commands"] = Commands(saved["commands"][0].astype(np.int64), saved["commands"][1])
        parts["delivering"] = tuple(saved["delivering"].tolist())
        case, around, gauges = Case(**parts), saved["around"], places(plant.metering.keys, keys)
        linear = Linearisation(plant, case, around, plant.solve(case, around), saved["spread"])
        noise, used = saved["noise"][gauges], saved["used"][gauges]
        whitener = whiten(linear.gram() + np.diag(noise), used)
        return cls(saved["point"], linear, noise, used, whitener, whitener @ whitener.T)
