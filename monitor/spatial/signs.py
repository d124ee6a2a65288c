"""The sign test: whether a few suspect meters are wired the wrong way round, or to each other's tags."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from monitor.domain.arrays import Floats
from monitor.spatial.checks import as_matrix
from monitor.spatial.pseudo import PseudoSVD, pseudo_svd

_TOLERANCE = 0.2  # within which a pseudo-singular value is 1 or −1, and a direction lies along some meters
_FEW_ROWS = 50  # below which chance correlations are strong, and the gain is held the more firmly


@dataclass(frozen=True, slots=True)
class SignTest:
    """actual ≈ gain @ expected + offset, for each row. Meters are counted as the columns were given."""

    gain: Floats
    offset: Floats
    omega: Floats  # the gain's pseudo-singular values
    directions: Floats  # in columns, one for each of those
    reversed: int | None  # the meter along which Ω is −1
    swapped: tuple[int, int] | None  # the two along whose difference it is −1, while it is 1 along their sum


def sign_test(actual: ArrayLike, expected: ArrayLike, weights: ArrayLike) -> SignTest:
    """Each is rows by meters, in the units that the meters report in. `weights` are 1/variance of `expected`.

    Do not scale each meter by its own spread, which would destroy a swap's sign. Leave out rows with holes.
    """
    read, due = as_matrix(actual, "actual"), as_matrix(expected, "expected")
    if read.shape != due.shape:
        raise ValueError(f"actual has shape {read.shape}, but expected has {due.shape}")
    weight = as_matrix(np.broadcast_to(weights, due.shape), "weights")
    if (weight < 0).any() or not weight.any(axis=0).all():
        raise ValueError("weights must not be negative, and each meter needs some that are positive")

    crossed = _likeliest_crossing(read, due, weight)
    gain, offset = _fit(read, due, weight, _wiring(crossed, read.shape[1]))
    svd = pseudo_svd(gain, tie=2 * _TOLERANCE)
    along = np.eye(len(gain))[list(crossed)]
    reversed_ = swapped = None
    if len(crossed) == 1 and _is(svd, -1.0, along[0]):
        reversed_ = crossed[0]
    if len(crossed) == 2 and _is(svd, -1.0, along[0] - along[1]) and _is(svd, 1.0, along[0] + along[1]):
        swapped = crossed[0], crossed[1]
    return SignTest(gain, offset, svd.omega, svd.vt.T, reversed_, swapped)


def _wiring(crossed: tuple[int, ...], meters: int) -> Floats:
    """The gain of sound meters, but for one that is reversed or two that are swapped."""
    gain = np.eye(meters)
    gain[list(crossed)] = -gain[list(crossed)] if len(crossed) == 1 else gain[list(crossed[::-1])]
    return gain


def _likeliest_crossing(actual: Floats, expected: Floats, weight: Floats) -> tuple[int, ...]:
    """The meter or the pair whose rewiring saves most, if it at least halves their misfit."""

    def misfit(crossed: tuple[int, ...]) -> Floats:
        error = actual @ _wiring(crossed, actual.shape[1]) - expected
        offset = np.average(error, axis=0, weights=weight)
        scatter = np.mean(weight * (error - offset) ** 2, axis=0)
        # An offset costs the digits that it takes to state, so a wiring that needs none is preferred.
        cost: Floats = np.maximum(scatter, 1.0) + np.log1p(offset**2 * weight.mean(axis=0))
        return cost

    as_wired = misfit(())
    savings: dict[tuple[int, ...], float] = {(): 0.0}
    for crossed in (each for count in (1, 2) for each in combinations(range(actual.shape[1]), count)):
        before, after = as_wired[list(crossed)].sum(), misfit(crossed)[list(crossed)].sum()
        if after < before / 2:
            savings[crossed] = before - after
    return max(savings, key=savings.__getitem__)


def _fit(actual: Floats, expected: Floats, weight: Floats, wiring: Floats) -> tuple[Floats, Floats]:
    """Along a direction in which `expected` moves less than the noise, the gain stays that of the wiring."""
    gain, offset = wiring.copy(), np.empty(len(wiring))
    noise = (1 + _FEW_ROWS / len(weight)) / weight.mean(axis=0)
    for meter, source in enumerate(np.abs(wiring).argmax(axis=1)):
        share = weight[:, source] / weight[:, source].sum()
        moves = expected - share @ expected
        error = actual[:, meter] - expected @ wiring[meter]
        gram = (moves.T * share) @ moves + np.diag(np.maximum(noise, noise[source]))
        gain[meter] += np.linalg.solve(gram, (moves.T * share) @ error)
        offset[meter] = share @ (actual[:, meter] - expected @ gain[meter])
    return gain, offset


def _is(svd: PseudoSVD, omega: float, direction: Floats) -> bool:
    """Whether the direction lies among those that have this pseudo-singular value, on both sides."""
    near, unit = np.abs(svd.omega - omega) < _TOLERANCE, direction / np.linalg.norm(direction)
    return bool((svd.u[:, near].T @ unit) @ (svd.vt[near] @ unit) > 1 - _TOLERANCE)
