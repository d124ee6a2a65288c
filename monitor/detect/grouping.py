"""Which meters are analysed together."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from monitor.domain.arrays import Floats, Ints
from monitor.domain.meters import Meter
from monitor.window.rolling import RollingMatrix

MOST_METERS = 48  # in a group: its cost grows with the cube of this
_MOST_WITH_NEWCOMERS = 64
UNNAMED = "site"
_MOST_ROWS = 2000
_SKETCH = 64


def find_groups(meters: Sequence[Meter], history: RollingMatrix) -> dict[str, Ints]:
    """The groups that the meters table names. One too large is split where the data is least related."""
    names = np.array([meter.group or UNNAMED for meter in meters], object)
    groups: dict[str, Ints] = {}
    heard = history.real.any(axis=0)
    for name in dict.fromkeys(names[heard].tolist()):
        members = np.flatnonzero((names == name) & heard)
        if len(members) <= MOST_METERS:
            groups[name] = members
            continue
        rows = np.linspace(0, len(history) - 1, min(len(history), _MOST_ROWS)).astype(int)
        parts = _split(_movements(history.values[np.ix_(rows, members)].astype(float)), members)
        groups.update({f"{name}/{number}": part for number, part in enumerate(parts, 1)})
    return groups


def seat(meter: Meter, sizes: Mapping[str, int]) -> str:
    """The group for a meter that comes later: the smallest part of the one that it names, or a new part."""
    wanted = meter.group or UNNAMED
    parts = [name for name in sizes if re.fullmatch(rf"{re.escape(wanted)}(/\d+)?", name)]
    roomy = [name for name in parts if sizes[name] < _MOST_WITH_NEWCOMERS]
    fresh = (f"{wanted}/{number}" for number in count(1))
    return (
        min(roomy, key=sizes.__getitem__)
        if roomy
        else next(name for name in fresh if name not in sizes)
        if parts
        else wanted
    )


def _movements(values: Floats) -> Floats:
    """A unit vector a meter, in which what moves every meter counts for no more than what moves a few."""
    seen = np.isfinite(values)
    centred = np.where(seen, values - np.nansum(values, axis=0) / np.maximum(seen.sum(axis=0), 1), 0.0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    strength, directions = np.linalg.eigh(unit @ unit.T)
    kept = slice(-min(len(strength), max(_SKETCH, unit.shape[1] // 8)), None)
    softened = unit.T @ directions[:, kept] / np.sqrt(np.maximum(strength[kept], 0) + 1.0)
    movements: Floats = softened / np.maximum(np.linalg.norm(softened, axis=1, keepdims=True), 1e-300)
    return movements


def _split(movements: Floats, members: Ints) -> list[Ints]:
    """Order the meters so that related ones are neighbours, and cut at the weakest joins."""
    likeness = np.abs(movements.astype(np.float32) @ movements.T.astype(np.float32))
    order = leaves_list(linkage(np.maximum(1 - likeness[np.triu_indices(len(members), 1)], 0), "average"))
    parts = []
    while len(order) > MOST_METERS:
        cuts = range(MOST_METERS // 2, min(MOST_METERS, len(order) - MOST_METERS // 4) + 1)
        cut = min(cuts, key=lambda at: float(likeness[np.ix_(order[at - 8 : at], order[at : at + 8])].mean()))
        parts.append(order[:cut])
        order = order[cut:]
    return [np.sort(members[part]) for part in [*parts, order]]
