"""Section 2: the direction that a set of vectors covers least, and what to add to cover it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.domain.arrays import Floats
from monitor.spatial.checks import TIE, as_matrix, leading_signs


@dataclass(frozen=True, slots=True)
class Spectrum:
    eigenvalues: Floats  # ascending
    directions: Floats  # in columns


@dataclass(frozen=True, slots=True)
class MostOrthogonal:
    eigenvalue: float
    direction: Floats
    basis: Floats  # all equally weak directions, in columns
    spectrum: Spectrum  # these and the stronger ones


@dataclass(frozen=True, slots=True)
class Addition:
    candidate: int  # its column
    alignment: float  # the cosine of its angle to the directions that were weakest
    eigenvalue: float  # the smallest, once it is added


def spectrum(symmetric: Floats) -> Spectrum:
    eigenvalues, directions = np.linalg.eigh(symmetric)
    return Spectrum(np.maximum(eigenvalues, 0.0), directions * leading_signs(directions))


def most_orthogonal(vectors: ArrayLike, *, gram: bool = False) -> MostOrthogonal:
    """The unit vector with the least sum of squared cosines to the columns of `vectors`.

    With `gram`, the argument is MMᵀ, from a caller that scales M itself and has no need to form it.
    """
    matrix = as_matrix(vectors, "vectors")
    if not gram:
        unit = _unit_columns(matrix)
        matrix = unit @ unit.T
    found = spectrum(matrix)
    tied = found.eigenvalues <= found.eigenvalues[0] + TIE * found.eigenvalues[-1]
    return MostOrthogonal(
        float(found.eigenvalues[0]), found.directions[:, 0], found.directions[:, tied], found
    )


def add_missing(
    vectors: ArrayLike, candidates: ArrayLike, count: int, *, weighted: bool = False
) -> list[Addition]:
    """Add `count` of the candidate columns, each time the one nearest to the weakest directions.

    If `weighted`, each column is a measurement divided by its standard error, and keeps its length. The
    cosine is then the correlation of its reading with the weakest direction, so `vectors` must span all.
    """
    given, offered = as_matrix(vectors, "vectors"), as_matrix(candidates, "candidates")
    if len(offered) != len(given):
        raise ValueError(f"candidates have {len(offered)} rows, but vectors have {len(given)}")
    if not 0 <= count <= offered.shape[1]:
        raise ValueError(f"cannot add {count} of {offered.shape[1]} candidates")
    if not weighted:
        given, offered = _unit_columns(given), _unit_columns(offered)
    gram = given @ given.T
    weakest = most_orthogonal(gram, gram=True)
    if weighted and weakest.eigenvalue <= len(gram) * np.finfo(float).eps * gram.max():
        raise ValueError("weighted vectors must span every direction: add a column for what is known of each")
    # Of each candidate's reading, in its own error variances, given the vectors so far.
    variance = None
    if weighted:
        along = weakest.spectrum.directions.T @ offered
        variance = 1 + np.einsum("ij,ij,i->j", along, along, 1 / weakest.spectrum.eigenvalues)
    added: list[Addition] = []
    for _ in range(count):
        alignment = np.linalg.norm(weakest.basis.T @ offered, axis=0)
        if variance is not None:
            alignment /= np.sqrt(weakest.eigenvalue * np.maximum(variance, 1.0))
        alignment[[addition.candidate for addition in added]] = -1.0
        best = int(np.argmax(alignment))
        if variance is not None:
            variance -= (np.linalg.solve(gram, offered[:, best]) @ offered) ** 2 / variance[best]
        gram += np.outer(offered[:, best], offered[:, best])
        weakest = most_orthogonal(gram, gram=True)
        added.append(Addition(best, float(alignment[best]), weakest.eigenvalue))
    return added


def _unit_columns(matrix: Floats) -> Floats:
    """A zero column has no direction, and stays zero."""
    largest = np.abs(matrix).max(axis=0)
    scaled = matrix / np.where(largest > 0, largest, 1.0)  # so that squaring cannot overflow
    unit: Floats = scaled / np.maximum(np.linalg.norm(scaled, axis=0), 1.0)
    return unit
