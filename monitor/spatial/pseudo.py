"""Section 3: a singular value decomposition whose values carry a sign."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.domain.arrays import Floats
from monitor.spatial.checks import TIE, as_matrix, as_vector, leading_signs


@dataclass(frozen=True, slots=True)
class PseudoSVD:
    """matrix == u @ diag(omega) @ vt, by falling |omega|, with no uʲ more than a right angle from its vʲ."""

    u: Floats
    omega: Floats
    vt: Floats

    def alpha(self, x: ArrayLike) -> Floats:
        """How far the state lies along each direction (equation 3.4)."""
        return self.vt @ as_vector(x, self.vt.shape[1], "x")

    def projections(self, z: ArrayLike) -> Floats:
        """How far the measurements lie along each direction (equation 3.8)."""
        return self.u.T @ as_vector(z, len(self.u), "z")

    def signal_to_noise(self, z: ArrayLike, variances: ArrayLike) -> Floats:
        """Each projection's size, in standard deviations of the noise along that direction."""
        noise = np.sqrt((self.u**2).T @ as_vector(variances, len(self.u), "variances"))
        ratio: Floats = np.abs(self.projections(z)) / noise
        return ratio


def pseudo_svd(matrix: ArrayLike, tie: float = TIE) -> PseudoSVD:
    """Decompose `matrix`. Singular values that differ by under `tie` times the largest count as equal.

    Raising `tie` to the noise of a fitted matrix reproduces it only to within that noise. For a matrix that
    is not square the shorter vector is padded with zeros, so the signs depend on the order of the rows.
    """
    u, singular, vt = np.linalg.svd(as_matrix(matrix, "matrix"), full_matrices=False)
    v, shared = vt.T, len(singular)
    for tied in np.split(np.arange(shared), np.flatnonzero(-np.diff(singular) > tie * singular[0]) + 1):
        if len(tied) > 1:
            overlap = u[:shared, tied].T @ v[:shared, tied]
            rotation = np.linalg.eigh(overlap + overlap.T)[1][:, ::-1]
            u[:, tied], v[:, tied] = u[:, tied] @ rotation, v[:, tied] @ rotation
    signs = np.where(np.einsum("ij,ij->j", u[:shared], v[:shared]) < -TIE, -1.0, 1.0)
    facing = leading_signs(v)
    return PseudoSVD(u * signs * facing, singular * signs, (v * facing).T)
