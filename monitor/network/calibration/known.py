"""What has been learned of a model, as each row's fit takes it."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.plant import Plant


class Defect(NamedTuple):
    """Something that no spread of small errors allows for."""

    kind: str
    element: int


SHUT, OPENED, CHOKED, LEAKING = "shut", "opened", "choked", "leaking"  # of three links, and a node


@dataclass(slots=True)
class Known:
    mean: Floats  # of each unknown
    spread: Floats  # about that, in one row
    offset: Floats  # each gauge's lasting error
    offset_variance: Floats  # as much of that as one row allows for
    noise: Floats  # each gauge's variance, as a multiple of the one stated or usual
    datum: Floats  # a first guess at the offset of a gauge with no height; NaN until it is read
    # Samples of the errors in `mean` and `offset` that no row's spread allows for: a column each.
    errors: Floats
    offset_errors: Floats
    head_variance: float = 0.0  # what the loggers show of errors in the heads that the model cannot express
    defects: dict[Defect, float] = field(default_factory=dict)  # with a leak's flow

    @classmethod
    def nothing(cls, plant: Plant) -> Self:
        size, gauges = plant.unknowns.size, len(plant.metering.gauges)
        return cls(
            *(np.zeros(size), np.ones(size), np.zeros(gauges), plant.offset_variance.copy(), np.ones(gauges)),
            np.where(plant.metering.unplaced, np.nan, 0.0),
            *(np.empty((size, 0)), np.empty((gauges, 0))),
        )


@dataclass(frozen=True, slots=True)
class Reference:
    """What the judge holds the readings to: the model as drawn or, if that is far out, as first learned."""

    mean: Floats
    offset: Floats
    drift: Floats  # each gauge's slow variance, as a multiple of its stated one
    # The variance of each node's demand, of all together and of each district's, as multiples of the usual.
    swings: tuple[float, ...] = (1.0, 1.0, 1.0)
    defects: dict[Defect, float] = field(default_factory=dict)

    @classmethod
    def as_drawn(cls, known: Known) -> Self:
        return cls(np.zeros(len(known.mean)), *np.zeros((2, len(known.offset))))

    @classmethod
    def pending(cls, known: Known) -> Self:
        """It expects nothing of any gauge."""
        return cls(known.mean, known.offset * np.nan, 0 * known.noise)


def switched(defects: dict[Defect, float]) -> dict[int, bool]:
    """Whether each link that the model has wrong is open."""
    return {link: kind == OPENED for kind, link in defects if kind in (SHUT, OPENED)}


def lost(defects: dict[Defect, float]) -> dict[int, float]:
    return {node: flow for (kind, node), flow in defects.items() if kind == LEAKING}
