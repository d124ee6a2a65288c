"""The weakest directions, and the names that carry them."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.state import Direction

SHOWN = 3  # directions
_CARRIERS = 10


def carriers(vector: Floats, names: Sequence[str]) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The names with the largest shares of the vector's squared length, and those shares."""
    shares = vector**2 / max(float(vector @ vector), 1e-300)
    largest = [at for at in np.argsort(-shares, kind="stable")[:_CARRIERS] if shares[at] > shares.max() / 100]
    return tuple(names[at] for at in largest), tuple(shares[largest].tolist())


def directions(values: Floats, vectors: Floats, names: Sequence[str]) -> tuple[Direction, ...]:
    return tuple(
        Direction(float(value), *carriers(vectors[:, at], names)) for at, value in enumerate(values[:SHOWN])
    )
