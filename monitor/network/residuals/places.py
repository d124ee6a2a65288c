"""Where in a model a cause can be: an outflow at each junction, or a change at a pump, valve or source."""

from collections.abc import Sequence

import numpy as np

from monitor.diagnosis.source import Candidates, Location
from monitor.diagnosis.tuning import RARE_PRICE
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.findings import Area
from monitor.network.plant import Plant

_NAMED = 5  # nodes, and pipes
_MOST_PROBED, _ALIKE = 256, 0.98  # signatures; the cosine from which one stands for another


class Places:
    def __init__(self, plant: Plant) -> None:
        self._plant, model = plant, plant.model
        self.nodes = np.flatnonzero(model.junction)
        sources, devices = np.flatnonzero(~model.junction & (plant.reach == 0)), np.flatnonzero(~model.pipe)
        self.unknowns = np.r_[sources, len(model.nodes) + devices]  # of the estimator, for the rest
        self._labels = [
            *(model.nodes[node] for node in (*self.nodes, *sources)),
            *(model.links[at] for at in devices),
        ]
        outflow = np.arange(len(self._labels)) < len(self.nodes)
        kinds = np.repeat(["node", "source", "link"], [len(self.nodes), len(sources), len(devices)])
        self.candidates = Candidates(
            [f"{kind} {label}" for kind, label in zip(kinds, self._labels, strict=True)],
            outflow,
            np.full(len(outflow), -1),
            np.where(
                outflow, np.log(max(len(self.nodes), 1)), np.log(max(len(self.unknowns), 1)) + RARE_PRICE
            ),
            np.where(outflow, max(float(np.abs(model.demands.base).sum()), 0.01) ** -2, 1e-6),
        )

    def leaks(self, outflows: Sequence[tuple[str, float]]) -> dict[int, float]:
        """The flow at each leaking node."""
        leaks: dict[int, float] = {}
        for place, flow in outflows:
            node = int(self.nodes[self.candidates.places.index(place)])
            leaks[node] = leaks.get(node, 0.0) + flow
        return {node: flow for node, flow in leaks.items() if flow > 0}

    def locate(self, odds: Floats, alike: Bools) -> Location:
        model, best = self._plant.model, int(np.argmax(odds))
        if best >= len(self.nodes):
            return Location((self._labels[best],))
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


def most_unlike(signatures: Floats, covariance: Floats) -> Ints:
    """A few signatures that between them lie close to all, once whitened, and so can be watched for all."""
    white = np.linalg.solve(np.linalg.cholesky(covariance), signatures.T).T
    lengths = np.linalg.norm(white, axis=1)
    white /= np.maximum(lengths, 1e-300)[:, None]
    nearest, chosen = np.where(lengths > 0, 0.0, 1.0), list[int]()
    while len(chosen) < min(_MOST_PROBED, 4 * len(covariance)) and nearest.min(initial=1.0) < _ALIKE:
        chosen.append(int(np.argmin(nearest)))
        nearest = np.maximum(nearest, np.abs(white @ white[chosen[-1]]))
    return np.array(chosen, np.int64)
