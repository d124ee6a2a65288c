"""The compiled loops over a network's links and its factor."""

import numpy as np
from numpy.typing import NDArray

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled

Complexes = NDArray[np.complex128]

_TINY = 1e-40  # the complex step


@compiled
def assemble(
    links: Ints,
    place: Ints,
    held: Bools,
    of_links: Floats,
    of_nodes: Floats,
    edge: Complexes,
    ground: Complexes,
) -> None:
    """The conductance of each entry, and from each node to the fixed heads, with errors as imaginary parts.

    The rows of `links` are their starts, ends and entries, and those of the others conductances and errors.
    """
    for node in range(len(held)):
        ground[place[node]] = (
            1.0 if held[node] else complex(of_nodes[0, node], _TINY * of_nodes[1, node] ** 2)
        )
    for link in range(links.shape[1]):
        start, end, value = (
            links[0, link],
            links[1, link],
            complex(of_links[0, link], _TINY * of_links[1, link] ** 2),
        )
        if not (held[start] or held[end]):
            edge[links[2, link]] += value
        elif not (held[start] and held[end]):
            ground[place[end if held[start] else start]] += value


@compiled
def variances(
    links: Ints,
    place: Ints,
    held: Bools,
    of_links: Floats,
    across: Complexes,
    down: Complexes,
    variance: Floats,
) -> None:
    """Of every head and then every flow, from the resistances. The arguments are as for `assemble`."""
    for node in range(len(held)):
        if held[node]:
            down[place[node]] = 0.0
        variance[node] = -down[place[node]].imag / _TINY
    for link in range(links.shape[1]):
        start, end, conductance = links[0, link], links[1, link], of_links[0, link]
        loss = down[place[start]] + down[place[end]] if held[start] or held[end] else across[links[2, link]]
        own = of_links[1, link] ** 2 * (1 - 2 * conductance * loss.real)
        variance[len(held) + link] = own - conductance**2 * loss.imag / _TINY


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
