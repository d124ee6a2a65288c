"""The street plan of one district, and the flow that each street carries."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import Delaunay

from monitor.domain.arrays import Floats, Ints

BLOCK = 95.0  # m between street corners
_VERGE = 0.55 * BLOCK  # kept clear beside the trunk mains
_LOOPS = 0.65  # the share of the streets not needed to reach every corner that have a pipe anyway


def heading(angle: float) -> Floats:
    return np.array([np.cos(angle), np.sin(angle)])


def corners(count: int, first: float, last: float, rng: np.random.Generator) -> Floats:
    """Street corners between two headings from the origin: a bent, gappy lattice with a ragged edge."""
    reach = int(2 * np.sqrt(count)) + 6
    lattice = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T.astype(np.float64)
    lattice = lattice[rng.random(len(lattice)) > 0.05]
    lattice += 0.55 * np.sin(lattice[:, ::-1] / rng.uniform(2.2, 3.2, 2) + rng.uniform(0, 2 * np.pi, 2))
    lattice += rng.normal(0, 0.08, lattice.shape)
    turn = first + rng.uniform(-0.5, 0.5)
    points = BLOCK * lattice @ np.array([heading(turn), heading(turn + np.pi / 2)])
    between = (points @ heading(first + np.pi / 2) > _VERGE) & (points @ heading(last - np.pi / 2) > _VERGE)
    points = points[between]
    bearing = np.arctan2(points[:, 1], points[:, 0])
    outline = 1 + 0.14 * np.sin(6 * bearing + rng.uniform(0, 2 * np.pi))
    remoteness = np.linalg.norm(points, axis=1) * outline * rng.uniform(0.93, 1.07, len(points))
    return np.asarray(points[np.argsort(remoteness)[:count]])


def streets(points: Floats, rng: np.random.Generator) -> Ints:
    """Pairs of corners: connected, never crossing, with loops and dead ends."""
    pairs = neighbours(points)
    length = _lengths(points, pairs)
    tree = spanning_tree(pairs, length * rng.uniform(0.9, 1.1, len(pairs)))
    # A pair with a corner near to both its ends would cut across a block.
    to_ends = np.linalg.norm(points[pairs][:, :, None] - points, axis=3)
    cuts_across = (to_ends.max(axis=1) < length[:, None] - 1e-6).any(axis=1)
    extra = pairs[~cuts_across & (length < 1.6 * BLOCK) & (rng.random(len(pairs)) < _LOOPS)]
    return np.unique(np.vstack([tree, extra]), axis=0)


def neighbours(points: Floats) -> Ints:
    """The sides of the Delaunay triangles, lower position first."""
    if len(points) <= 3:
        return np.column_stack(np.triu_indices(len(points), 1))
    triangles = Delaunay(points).simplices.astype(np.int64)
    return np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1), axis=0)


def spanning_tree(pairs: Ints, cost: Floats) -> Ints:
    tree = csgraph.minimum_spanning_tree(_graph(pairs, cost))
    return np.sort(np.column_stack(tree.nonzero()).astype(np.int64), axis=1)


def carried(points: Floats, pairs: Ints, demands: Floats, inlets: list[int]) -> Floats:
    """Each pair's flow if all water took the shortest way from the nearest inlet."""
    graph = _graph(pairs, _lengths(points, pairs))
    distance, upstream, _ = csgraph.dijkstra(
        graph, directed=False, indices=inlets, return_predecessors=True, min_only=True
    )
    through = demands.copy()
    for corner in np.argsort(-distance):
        if upstream[corner] >= 0:
            through[upstream[corner]] += through[corner]
    start, end = pairs.T
    return np.asarray(through[end] * (upstream[end] == start) + through[start] * (upstream[start] == end))


def _lengths(points: Floats, pairs: Ints) -> Floats:
    return np.asarray(np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1))


def _graph(pairs: Ints, cost: Floats) -> "sparse.csr_array[np.float64]":
    size = int(pairs.max()) + 1
    return sparse.csr_array((cost, (pairs[:, 0], pairs[:, 1])), shape=(size, size))
