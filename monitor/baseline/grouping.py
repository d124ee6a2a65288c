"""Which meters are analysed together."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from monitor.baseline.codes import suspects
from monitor.domain.arrays import Floats, Ints
from monitor.domain.meters import Meter
from monitor.window.rolling import RollingMatrix

MOST_METERS = 48  # in a group: its cost grows with the cube of this
_MOST_WITH_NEWCOMERS = 64
UNNAMED = "site"
_MOST_ROWS = 2000
_SKETCH = 64
_MOST_COMPARED = 1024  # meters, each with every other
_ROUGH_ROWS = 512
_WIDE_GAP = 0.25  # of a meter's range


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
        parts = [
            part
            for region in _regions(history, members)
            for part in _split(_movements(history, region, _MOST_ROWS), region)
        ]
        groups.update(zip(_part_names(name, set(names)), parts, strict=False))
    return groups


def belongs(meter: Meter, group: str) -> bool:
    """Whether this is the group that the meter names, or a part of it."""
    whole, _, number = group.rpartition("/")
    return (meter.group or UNNAMED) in (group, whole if number.isdecimal() else group)


def seat(meter: Meter, sizes: Mapping[str, int]) -> str:
    """The group for a meter that comes later: the smallest part of the one that it names, or a new part."""
    wanted, parts = meter.group or UNNAMED, [name for name in sizes if belongs(meter, name)]
    if roomy := [name for name in parts if sizes[name] < _MOST_WITH_NEWCOMERS]:
        return min(roomy, key=sizes.__getitem__)
    return next(_part_names(wanted, sizes)) if parts else wanted


def _part_names(whole: str, taken: Container[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"{whole}/{number}") not in taken)


def _regions(history: RollingMatrix, members: Ints) -> list[Ints]:
    """Sets that are small enough to compare, made by joining meters to those most like them."""
    if len(members) <= _MOST_COMPARED:
        return [members]
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most sites have no need

    joined = DisjointSet(range(len(members)))
    for one, other in _links(_movements(history, members, _ROUGH_ROWS)):
        if joined.subset_size(one) + joined.subset_size(other) <= _MOST_COMPARED:
            joined.merge(one, other)
    regions: list[list[int]] = [[]]
    for subset in sorted(joined.subsets(), key=len, reverse=True):
        if len(regions[-1]) + len(subset) > _MOST_COMPARED:
            regions.append([])
        regions[-1] += subset
    return [members[sorted(region)] for region in regions]


def _links(movements: Floats) -> list[list[int]]:
    """Pairs of positions that span the meters, the most alike first."""
    from scipy.sparse import csgraph, csr_array

    size, rough, distances, nearest = len(movements), movements.astype(np.float32), [], []
    for block in np.array_split(rough, 1 + size // 256):
        distance = 2 - np.abs(block @ rough.T)  # never 0, which would be no link
        nearest.append(np.argpartition(distance, MOST_METERS)[:, :MOST_METERS].copy())
        distances.append(np.take_along_axis(distance, nearest[-1], axis=1))
    ends = np.arange(size).repeat(MOST_METERS), np.concatenate(nearest, axis=None)
    graph = csr_array((np.concatenate(distances, axis=None), ends), (size, size))
    tree = csgraph.minimum_spanning_tree(graph).tocoo()
    pairs: list[list[int]] = np.column_stack(tree.coords)[np.argsort(tree.data, kind="stable")].tolist()
    return pairs


def _movements(history: RollingMatrix, members: Ints, most_rows: int) -> Floats:
    """A unit vector a meter, in which what moves every meter counts for no more than what moves a few."""
    rows = np.linspace(0, len(history) - 1, min(len(history), most_rows)).astype(int)
    unit = history.values[np.ix_(rows, members)].astype(float)
    _drop_codes(unit)
    seen = np.isfinite(unit)
    unit -= unit.sum(axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1)
    unit[~seen] = 0.0
    unit /= np.maximum(np.linalg.norm(unit, axis=0), 1e-300)
    kept, wide = slice(-max(_SKETCH, len(members) // 8), None), len(members) > len(rows)
    strength, directions = np.linalg.eigh(unit @ unit.T if wide else unit.T @ unit)  # the smaller will do
    strength, directions = np.maximum(strength[kept], 0), directions[:, kept]
    movements: Floats = (
        unit.T @ directions if wide else directions * np.sqrt(strength) * unit.any(axis=0)[:, None]
    )
    movements /= np.sqrt(strength + 1.0)
    movements /= np.maximum(np.linalg.norm(movements, axis=1, keepdims=True), 1e-300)
    return movements


def _drop_codes(values: Floats) -> None:
    """In place. Only a meter with a wide gap among its readings can have any, so few are searched."""
    values[np.isinf(values)] = np.nan
    gaps = np.nan_to_num(np.diff(np.sort(values.T.astype(np.float32)), axis=1))
    for meter in np.flatnonzero(gaps.max(axis=1, initial=0) > _WIDE_GAP * gaps.sum(axis=1)):
        for rows in suspects(values[:, meter].copy()):
            values[rows, meter] = np.nan


def _split(movements: Floats, members: Ints) -> list[Ints]:
    """Order the meters so that related ones are neighbours, and cut at the weakest joins."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    likeness = np.abs(movements.astype(np.float32) @ movements.T.astype(np.float32))
    order = leaves_list(linkage(np.maximum(1 - likeness[np.triu_indices(len(members), 1)], 0), "average"))
    parts = []
    while len(order) > MOST_METERS:
        cuts = range(MOST_METERS // 2, min(MOST_METERS, len(order) - MOST_METERS // 4) + 1)
        cut = min(cuts, key=lambda at: float(likeness[np.ix_(order[at - 8 : at], order[at : at + 8])].mean()))
        parts.append(order[:cut])
        order = order[cut:]
    return [np.sort(members[part]) for part in [*parts, order]]
