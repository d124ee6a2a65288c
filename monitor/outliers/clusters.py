"""Angular clusters: rows that point the same way from the table's centre."""

import numpy as np

from monitor.domain.arrays import Floats, Ints

_MOST, _STARTS, _ROUNDS, _SAMPLE = 8, 8, 30, 1000
_CLEARER = 0.05  # in silhouette, than the same split of one normal cloud


def unit_rows(rows: Floats) -> Floats:
    unit: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    return unit


def find_axes(rows: Floats) -> Floats:
    """Each cluster's mean direction, the largest cluster first. The rows' columns must be uncorrelated.

    Any cloud can be cut into sectors, so a number of clusters is judged against a cloud that has none.
    """
    random = np.random.default_rng(0)
    rows = rows[random.permutation(len(rows))[:_SAMPLE]]
    unit, cloud = unit_rows(rows), unit_rows(random.standard_normal(rows.shape) * rows.std(axis=0))
    best, clearest = unit[:1], _CLEARER + len(rows) ** -0.5
    for count in range(2, min(_MOST, len(rows) // 5) + 1):
        axes = _spherical_means(unit, count, random)
        clearness = _silhouette(unit, axes) - _silhouette(cloud, _spherical_means(cloud, count, random))
        if clearness > clearest:
            best, clearest = axes, clearness
    sizes = np.bincount(nearest(unit, best))
    return best[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def nearest(rows: Floats, axes: Floats) -> Ints:
    chosen: Ints = (rows @ axes.T).argmax(axis=1)
    return chosen


def _spherical_means(unit: Floats, count: int, random: np.random.Generator) -> Floats:
    def settle() -> Floats:
        axes = unit[random.integers(len(unit), size=1)]
        while len(axes) < count:  # each next start is likelier the further it is from the others
            gaps = np.maximum(1 - (unit @ axes.T).max(axis=1), 1e-9) ** 2
            axes = np.vstack([axes, unit[random.choice(len(unit), p=gaps / gaps.sum())]])
        for _ in range(_ROUNDS):
            before, axes = axes, unit_rows(np.eye(count)[nearest(unit, axes)].T @ unit)
            if np.array_equal(before, axes):
                break
        return axes

    return max((settle() for _ in range(_STARTS)), key=lambda axes: float((unit @ axes.T).max(axis=1).sum()))


def _silhouette(unit: Floats, axes: Floats) -> float:
    """By one less the cosine, whose mean over a cluster needs only that cluster's mean."""
    members = np.eye(len(axes), dtype=bool)[nearest(unit, axes)]
    gaps = 1 - unit @ (unit.T @ members / np.maximum(members.sum(axis=0), 1))
    own, other = gaps[members], np.where(members, np.inf, gaps).min(axis=1)
    return float(np.mean((other - own) / np.maximum(np.maximum(own, other), 1e-12)))
