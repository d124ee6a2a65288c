"""Districts: the parts of a network between its pumps, control valves and flow meters."""

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.state import Bounded
from monitor.network.epanet.model import Link, Model


class Districts:
    def __init__(self, model: Model, metered: Ints, shut: Bools) -> None:
        """`shut` marks the links that the model starts with closed."""
        joining = ~model.are(Link.PUMP, Link.PRV, Link.PSV, Link.PBV, Link.FCV, Link.PCV) & ~shut
        joining[metered] = False
        self.of_node = model.parts(joining)
        tanks_first = np.argsort(~model.tank, kind="stable")
        first = tanks_first[np.unique(self.of_node[tanks_first], return_index=True)[1]]
        self.names = tuple(model.nodes[node] for node in first)
        # Pressure matters where there are customers: it is always low at a pump's suction or a tank's foot.
        served = np.bincount(self.of_node, model.consumer) > 0
        counted = np.flatnonzero(model.consumer | (model.junction & ~served[self.of_node]))
        self._counted = counted[np.argsort(self.of_node[counted], kind="stable")]
        self._present, self._starts = np.unique(self.of_node[self._counted], return_index=True)

    def lowest(self, pressure: Bounded) -> tuple[Bounded, Ints]:
        """The margin reaches the least lower bound, even another node's. One unknown node hides it."""
        estimate = self._least(pressure.estimate)
        found = self._counted[pressure.estimate[self._counted] == estimate[self.of_node[self._counted]]]
        node = np.full(len(self.names), -1)
        node[self.of_node[found]] = found
        return Bounded(estimate, estimate - self._least(pressure.lower)), node

    def _least(self, values: Floats) -> Floats:
        least = np.full(len(self.names), np.nan)
        least[self._present] = np.minimum.reduceat(values[self._counted], self._starts)
        return least
