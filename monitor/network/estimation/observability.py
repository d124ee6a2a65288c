"""How observable a network is: the weakest directions of its measurement matrix and of its posterior."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.state import Direction, Observability
from monitor.network.directions import SHOWN, carriers, directions
from monitor.network.estimation.fit import Fit
from monitor.network.plant import Plant
from monitor.spatial import most_orthogonal, spectrum

_TRIED = 16  # directions


def observe(plant: Plant, fit: Fit, time: int) -> Observability:
    nodes, linear = plant.model.nodes, fit.linear
    seen, precision = linear.observable[:, None], fit.precision
    variances, vectors = dominant(
        lambda weights: linear.covariance(weights * seen, precision)[: len(nodes)] * seen,
        len(nodes),
        _TRIED,
        4,
    )
    return Observability(time, _of_measurements(plant, fit), directions(np.sqrt(variances), vectors, nodes))


def dominant(apply: Callable[[Floats], Floats], size: int, count: int, passes: int) -> tuple[Floats, Floats]:
    """A covariance's largest eigenvalues and their vectors, by subspace iteration from a fixed start."""
    image = np.random.default_rng(0).standard_normal((size, min(count, size)))
    for _ in range(passes):
        basis = np.linalg.qr(image)[0]
        image = apply(basis)
    within = spectrum(basis.T @ image)
    return within.eigenvalues[::-1], basis @ within.directions[:, ::-1]


def _of_measurements(plant: Plant, fit: Fit) -> tuple[Direction, ...]:
    """The matrix has far more columns than rows, so these are the weakest directions that it sees at all."""
    noise = fit.noise
    gram = fit.covariance - np.diag(noise)
    rows = np.flatnonzero(fit.used & (np.diag(gram) > 1e-9 * noise))
    if not len(rows):
        return ()
    lengths = np.sqrt(np.diag(gram)[rows])
    weak = most_orthogonal(gram[np.ix_(rows, rows)] / np.outer(lengths, lengths), gram=True).spectrum
    weights = np.zeros((len(noise), min(SHOWN, len(rows))))
    weights[rows] = weak.directions[:, :SHOWN] / lengths[:, None]
    nodes, tags = plant.model.nodes, [plant.metering.gauges[row].tag for row in rows]
    heads = fit.linear.with_gauges(weights)[: len(nodes)] * fit.linear.observable[:, None]
    found = directions(weak.eigenvalues, heads, nodes)
    return tuple(
        replace(each, tags=carriers(weak.directions[:, at], tags)[0]) for at, each in enumerate(found)
    )
