"""Zones whose only tanks have run empty. Their supply comes and goes, which no steady state describes."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.network.epanet.model import Link
from monitor.network.plant import Plant

_DREGS = 0.03  # of a tank's range


@dataclass(frozen=True, slots=True)
class Drained:
    tanks: list[str]
    columns: Ints  # of the meters in those zones, and on the pumps that feed them


def drained(plant: Plant, values: Floats, last_head: Floats) -> Drained | None:
    """A tank empties by degrees, so a level that falls at once is left to be judged as a meter's fault."""
    model, metering = plant.model, plant.metering
    floor, dregs = model.elevation + model.min_level, _DREGS * (model.max_level - model.min_level)
    low = model.tank & (np.abs(last_head - floor) < dregs)
    if not low.any():
        return None
    read, sources = np.full(len(low), np.nan), metering.of_source
    read[metering.element[sources]] = metering.readings(values)[sources]
    empty, parts = low & (np.abs(read - floor) < dregs), model.parts(~model.are(Link.PUMP))
    dry = np.isin(parts, np.setdiff1d(parts[empty], parts[~model.junction & ~empty]))
    if not dry.any():
        return None
    inside = np.r_[dry, model.links_at(dry)][metering.element + len(dry) * metering.of_flow]
    return Drained([model.nodes[at] for at in np.flatnonzero(dry & empty)], metering.column[inside])
