"""The compiled inner loops. They are few and plain, so that the first run compiles them in seconds."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled

LANES = 16  # vectors that go through a tape together

Complexes = NDArray[np.complex128]


@intrinsic  # type: ignore[untyped-decorator]
def _add_row(_: Any, work: Any, target: Any, source: Any, weight: Any) -> Any:
    """work[target] += weight * work[source] in vector instructions, which numba does not find for itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = ir.VectorType(ir.DoubleType(), LANES)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        to, origin = (builder.gep(builder.bitcast(data, lanes.as_pointer()), [row]) for row in arguments[1:3])
        weights = ir.Constant(lanes, ir.Undefined)
        for lane in range(LANES):
            weights = builder.insert_element(weights, arguments[3], ir.IntType(32)(lane))
        step = builder.fmul(weights, builder.load(origin, align=8, typ=lanes))
        builder.store(builder.fadd(builder.load(to, align=8, typ=lanes), step), to, align=8)

    return numba.void(work, target, source, weight), generate


@compiled
def sweep(targets: Ints, sources: Ints, weights: Floats, work: Floats, backwards: bool) -> None:
    """Run a tape on `work`, which has LANES columns. Backwards, it applies the transpose."""
    if backwards:
        for step in range(len(weights) - 1, -1, -1):
            _add_row(work, sources[step], targets[step], weights[step])
    else:
        for step in range(len(weights)):
            _add_row(work, targets[step], sources[step], weights[step])


@compiled
def prune(targets: Ints, sources: Ints, weights: Floats, given: Bools, wanted: Bools, kept: Bools) -> None:
    """Mark the steps that lie on a path from a given row to a wanted one."""
    for step in range(len(weights)):
        kept[step] = weights[step] != 0 and given[sources[step]]
        given[targets[step]] |= kept[step]
    for step in range(len(weights) - 1, -1, -1):
        kept[step] &= wanted[targets[step]]
        wanted[sources[step]] |= kept[step]


@compiled
def eliminate(starts: Ints, rows: Ints, edge: Complexes, ground: Complexes, pivot: Complexes) -> None:
    """Replace each node in turn by links among its neighbours. `edge` and `ground` become shares of `pivot`.

    Nothing is subtracted, so conductances that span many orders of magnitude lose no accuracy.
    """
    for node in range(len(ground)):
        first, last = starts[node], starts[node + 1]
        total = ground[node]
        for entry in range(first, last):
            total += edge[entry]
        pivot[node] = total
        ground[node] /= total
        for entry in range(first, last):
            ground[rows[entry]] += edge[entry] * ground[node]
            edge[entry] /= total
            fill = starts[rows[entry]]
            for other in range(entry + 1, last):
                while rows[fill] != rows[other]:
                    fill += 1
                edge[fill] += edge[entry] * edge[other]


@compiled
def resistances(
    starts: Ints,
    rows: Ints,
    edge: Complexes,
    ground: Complexes,
    pivot: Complexes,
    across: Complexes,
    down: Complexes,
) -> None:
    """The network's resistance across each entry, and from each node down to the fixed heads.

    This is Takahashi's recurrence, written for differences so that they need not be taken of large numbers.
    """
    for node in range(len(ground) - 1, -1, -1):
        first, last = starts[node], starts[node + 1]
        own, below = 1 / pivot[node], 0j
        for entry in range(first, last):
            below += edge[entry] * down[rows[entry]]
            across[entry] += ground[node] * down[rows[entry]]
            fill = starts[rows[entry]]
            for other in range(entry + 1, last):
                while rows[fill] != rows[other]:
                    fill += 1
                across[entry] += edge[other] * across[fill]
                across[other] += edge[entry] * across[fill]
                own -= edge[entry] * edge[other] * across[fill]
        own -= ground[node] * below
        down[node] = own + below
        for entry in range(first, last):
            across[entry] += own


@compiled
def number_parts(start: Ints, end: Ints, part: Ints) -> None:
    """Number the sets of nodes that these links join, by their first nodes. `part` starts as 0, 1, 2..."""
    for link in range(len(start)):
        one, other = start[link], end[link]
        while part[one] != part[other]:  # Rem's union: each node points to an earlier one of its set
            if part[one] < part[other]:
                one, other = other, one
            above, part[one] = part[one], part[other]
            one = above
    count = 0
    for node in range(len(part)):
        first = part[node] == node
        part[node] = count if first else part[part[node]]
        count += first
