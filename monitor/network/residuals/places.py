"""Where in a model a cause can be, and what its size means there.

| place | size |
| node, a junction | an outflow, in m³/s |
| source, PRV, PSV or PBV | a rise in its head or setting, in m |
| pump, or any other valve | the logarithm of its speed or setting, over the model's |
| link, but no pump or check valve | 1 if it is shut, and −1 if it is opened |
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from monitor.diagnosis.source import Candidates, Location
from monitor.diagnosis.tuning import METER_PRICE, RARE_PRICE
from monitor.domain.arrays import Bools, Floats, Ints, Singles
from monitor.domain.findings import Area
from monitor.network.epanet.hydraulics import CLOSED, Inputs
from monitor.network.epanet.model import PRESSURE_VALVES, Link
from monitor.network.estimation.situation import Change
from monitor.network.plant import Plant
from monitor.network.residuals.links import Links

_NAMED = 5  # nodes, and pipes
_MOST_PROBED, _ALIKE = 256, 0.98  # signatures; the cosine from which one stands for another
SOLVED_WITHIN = 0.3  # of a shut link's effect, as the model's pipes and demands are inexact


class Places:
    """The candidates are the nodes, the sources, the pumps and valves, and then the links."""

    def __init__(self, plant: Plant) -> None:
        self._plant, self.links, model = plant, Links(plant), plant.model
        self.nodes = np.flatnonzero(model.junction)
        sources, devices = np.flatnonzero(~model.junction & (plant.reach == 0)), np.flatnonzero(~model.pipe)
        self.unknowns = np.r_[sources, len(model.nodes) + devices]  # of the estimator, for those
        units = np.r_[
            np.full(len(sources), plant.unknowns.priors.reservoir_head), plant.unknowns.link_sigma[devices]
        ]
        self.units = np.where(units > 0, units, 1.0)  # the size of one of each unknown
        self.surveyed = len(self.nodes) + len(self.unknowns)  # those whose signatures are linear
        signalled = [link for _, link in plant.metering.statuses]
        self.switched = np.setdiff1d(np.flatnonzero(~model.are(Link.PUMP, Link.CV)), signalled)
        self._elements = np.r_[self.nodes, self.unknowns, len(model.nodes) + self.switched]
        names = (*model.nodes, *model.links)
        self._labels = [names[at] for at in self._elements]
        self._kinds = kinds = [
            *["node"] * len(self.nodes),
            *["source"] * len(sources),
            *(Link(kind).name.replace("PUMP", "pump") for kind in model.link_kind[devices]),
            *["link"] * len(self.switched),
        ]
        counts = [len(self.nodes), len(self.unknowns), len(self.switched)]
        demand = max(float(np.abs(model.demands.base).sum()), 0.01)
        self.candidates = Candidates(
            [f"{kind} {label}" for kind, label in zip(kinds, self._labels, strict=True)],
            np.repeat([True, False, False], counts),
            np.full(len(kinds), -1),
            np.repeat(np.log(np.maximum(counts, 1)) + np.array([0, RARE_PRICE, METER_PRICE]), counts),
            np.repeat(np.array([demand, 10.0, SOLVED_WITHIN]) ** -2, counts),
            np.repeat([False, False, True], counts),
        )
        self._index = {place: at for at, place in enumerate(self.candidates.places)}

    def found(self, placed: Sequence[tuple[str, float]]) -> dict[int, float]:
        """The size at each candidate that can go into the model. Water cannot leak in."""
        sizes: dict[int, float] = {}
        for place, size in placed:
            sizes[self._index[place]] = sizes.get(self._index[place], 0.0) + size
        return {
            at: float(np.sign(size)) if at >= self.surveyed else size
            for at, size in sizes.items()
            if (size > 0 if at < len(self.nodes) else abs(size) > (at >= self.surveyed) / 2)
        }

    def as_fitted(
        self, found: Mapping[int, float], inputs: Inputs, leaks: Mapping[int, float]
    ) -> dict[int, float]:
        """The fit has the last word, so that its estimate holds from the row of a repair."""
        shut = inputs.commands.status == CLOSED
        return {int(np.searchsorted(self.nodes, node)): float(flow) for node, flow in leaks.items()} | {
            at: size
            for at, size in found.items()
            if at >= len(self.nodes)
            and (at < self.surveyed or shut[self.switched[at - self.surveyed]] == (size > 0))
        }

    def turned(self, point: Floats, throttles: Collection[int]) -> dict[int, float]:
        """The size at each valve that holds a pressure, and has a number among these unknowns."""
        model = self._plant.model
        return {
            len(self.nodes) + at: float(point[self.unknowns[at]] * self.units[at])
            for at in np.flatnonzero(np.isfinite(point[self.unknowns])).tolist()
            if (link := self.unknowns[at] - len(model.nodes)) >= 0
            and model.are(*PRESSURE_VALVES)[link]
            and link not in throttles
        }

    def leaks(self, found: Mapping[int, float]) -> dict[int, float]:
        """The flow at each leaking node."""
        return {int(self.nodes[at]): flow for at, flow in found.items() if at < len(self.nodes)}

    def switches(self, found: Mapping[int, float]) -> list[int]:
        """The links that are shut or opened."""
        return [int(self.switched[at - self.surveyed]) for at in found if at >= self.surveyed]

    def changes(self, found: Mapping[int, float]) -> list[Change]:
        """The rest, as the estimator takes them."""
        return [
            Change(int(self._elements[at]), opened=size < 0)
            if at >= self.surveyed
            else Change(int(self._elements[at]), amount=size / self.units[at - len(self.nodes)])
            for at, size in found.items()
            if at >= len(self.nodes)
        ]

    def undone(self, inputs: Inputs, found: Mapping[int, float]) -> Inputs:
        """As they would be without these causes."""
        model, demand, head = self._plant.model, inputs.demand.copy(), inputs.head.copy()
        commands, shut = inputs.commands.copy(), {}
        for at, size in found.items():
            element = int(self._elements[at])
            if (link := element - len(model.nodes)) < 0:
                (demand if at < len(self.nodes) else head)[element] -= size
            elif at >= self.surveyed:
                shut[link] = size < 0
            elif model.are(*PRESSURE_VALVES)[link]:
                commands.setting[link] -= size
            else:
                commands.setting[link] /= np.exp(np.clip(size, -10, 10))
        return self.links.switched(inputs._replace(demand=demand, head=head, commands=commands), shut)

    def locate(self, odds: Floats, alike: Bools) -> Location:
        model, best = self._plant.model, int(np.argmax(odds))
        if best >= len(self.nodes):
            order = np.argsort(-odds.astype(np.float32), kind="stable")
            labels = [self._labels[at] for at in order[alike[order]] if self._kinds[at] == self._kinds[best]]
            link, districts = self._elements[best] - len(model.nodes), self._plant.districts
            district = districts.names[
                districts.of_node[model.end[link] if link >= 0 else self._elements[best]]
            ]
            return Location(tuple(labels[: 2 * _NAMED]), Area(pipes=tuple(labels) * int(link >= 0)), district)
        # The nodes along a dead end tie. Round-off must not reorder them, or the finding is revised for ever.
        of_nodes = np.full(len(model.nodes), odds.min(), np.float32)
        of_nodes[self.nodes] = odds[: len(self.nodes)]
        of_nodes[self.nodes[best]] = np.nextafter(of_nodes.max(), np.float32(np.inf))
        within = np.isin(np.arange(len(model.nodes)), self.nodes[alike[: len(self.nodes)]])
        of_pipes = of_nodes[model.start] / 2 + of_nodes[model.end] / 2
        nodes, pipes = np.argsort(-of_nodes, kind="stable"), np.argsort(-of_pipes, kind="stable")
        pipes = pipes[model.pipe[pipes]]
        touching = pipes[(within[model.start] | within[model.end])[pipes]]
        names = [
            *(model.nodes[node] for node in nodes[:_NAMED]),
            *(model.links[pipe] for pipe in pipes[:_NAMED]),
        ]
        order = np.argsort(-np.r_[of_nodes[nodes[:_NAMED]], of_pipes[pipes[:_NAMED]]], kind="stable")
        return Location(
            tuple(names[at] for at in order),
            Area(
                tuple(model.nodes[at] for at in nodes[within[nodes]]),
                tuple(model.links[at] for at in touching),
            ),
            self._plant.districts.names[self._plant.districts.of_node[self.nodes[best]]],
        )


def most_unlike(signatures: Singles, covariance: Floats) -> Ints:
    """A few signatures that between them lie close to all, once whitened, and so can be watched for all."""
    white = np.linalg.solve(np.linalg.cholesky(covariance), signatures.T).T
    lengths = np.linalg.norm(white, axis=1)
    white /= np.maximum(lengths, 1e-300)[:, None]
    nearest, chosen = np.where(lengths > 0, 0.0, 1.0), list[int]()
    while len(chosen) < min(_MOST_PROBED, 4 * len(covariance)) and nearest.min(initial=1.0) < _ALIKE:
        chosen.append(int(np.argmin(nearest)))
        nearest = np.maximum(nearest, np.abs(white @ white[chosen[-1]]))
    return np.array(chosen, np.int64)
