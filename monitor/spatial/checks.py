"""Checks and conventions that the public functions share."""

import numpy as np
from numpy.typing import ArrayLike

from monitor.domain.arrays import Floats

TIE = 1e-9  # values closer than this share of the largest are equal


def as_matrix(value: ArrayLike, name: str) -> Floats:
    matrix = np.asarray(value, dtype=float)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ValueError(
            f"{name} must be a matrix with at least one row and column, not of shape {matrix.shape}"
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} must be finite: leave out what is missing")
    return matrix


def as_vector(value: ArrayLike, length: int, name: str) -> Floats:
    """One number stands for all."""
    vector = np.asarray(value, dtype=float)
    if vector.shape not in ((), (length,)):
        raise ValueError(f"{name} must hold {length} numbers, not shape {vector.shape}")
    if np.isnan(vector).any():
        raise ValueError(f"{name} must not hold NaN")
    return np.broadcast_to(vector, length).copy()


def leading_signs(vectors: Floats) -> Floats:
    """The sign for each column that makes its largest entry positive (the last, among near equals)."""
    size = np.abs(vectors)
    leading = len(vectors) - 1 - np.argmax(size[::-1] >= size.max(axis=0) * 0.9, axis=0)
    return np.where(vectors[leading, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
