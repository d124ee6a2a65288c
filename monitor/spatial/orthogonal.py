"""Section 2: the direction that a set of vectors covers least, and what to add to cover it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.domain.arrays import Floats
from monitor.spatial.checks import TIE, as_matrix, leading_signs


@dataclass(frozen=True, slots=True)
class MostOrthogonal:
    eigenvalue: float
    direction: Floats
    basis: Floats  # all equally weak directions, in columns


@dataclass(frozen=True, slots=True)
class Spectrum:
    eigenvalues: Floats  # ascending
    directions: Floats  # in columns

    def weakest(self) -> MostOrthogonal:
        tied = self.eigenvalues <= self.eigenvalues[0] + TIE * self.eigenvalues[-1]
        return MostOrthogonal(float(self.eigenvalues[0]), self.directions[:, 0], self.directions[:, tied])


@dataclass(frozen=True, slots=True)
class Addition:
    candidate: int  # its column
    alignment: float  # the cosine of its angle to the directions that were weakest
    eigenvalue: float  # the smallest, once it is added


def spectrum(gram: Floats) -> Spectrum:
    """The directions of M Mᵀ, weakest first, for callers that keep that product up to date themselves."""
    eigenvalues, directions = np.linalg.eigh(gram)
    return Spectrum(np.maximum(eigenvalues, 0.0), directions * leading_signs(directions))


def most_orthogonal(vectors: ArrayLike) -> MostOrthogonal:
    """The unit vector with the least sum of squared cosines to the columns of `vectors`."""
    unit = _unit_columns(as_matrix(vectors, "vectors"))
    return spectrum(unit @ unit.T).weakest()


def add_missing(vectors: ArrayLike, candidates: ArrayLike, count: int) -> list[Addition]:
    """Add `count` of the candidate columns, each time the one nearest to the weakest directions."""
    unit = _unit_columns(as_matrix(vectors, "vectors"))
    offered = _unit_columns(as_matrix(candidates, "candidates"))
    if len(offered) != len(unit):
        raise ValueError(f"candidates have {len(offered)} rows, but vectors have {len(unit)}")
    if not 0 <= count <= offered.shape[1]:
        raise ValueError(f"cannot add {count} of {offered.shape[1]} candidates")
    gram = unit @ unit.T
    weakest = spectrum(gram).weakest()
    added: list[Addition] = []
    for _ in range(count):
        alignment = np.linalg.norm(weakest.basis.T @ offered, axis=0)
        alignment[[addition.candidate for addition in added]] = -1.0
        best = int(np.argmax(alignment))
        gram += np.outer(offered[:, best], offered[:, best])
        weakest = spectrum(gram).weakest()
        added.append(Addition(best, float(alignment[best]), weakest.eigenvalue))
    return added


def _unit_columns(matrix: Floats) -> Floats:
    """A zero column has no direction, and stays zero."""
    largest = np.abs(matrix).max(axis=0)
    scaled = matrix / np.where(largest > 0, largest, 1.0)  # so that squaring cannot overflow
    unit: Floats = scaled / np.maximum(np.linalg.norm(scaled, axis=0), 1.0)
    return unit
