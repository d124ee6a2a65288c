"""The mathematics of Nagar's paper, on plain arrays."""

from monitor.spatial.bounds import (
    BoundedEstimate,
    BoundedLeastSquares,
    bounded_estimate,
    ellipsoid_half_widths,
)
from monitor.spatial.orthogonal import (
    Addition,
    MostOrthogonal,
    Spectrum,
    add_missing,
    most_orthogonal,
    spectrum,
)
from monitor.spatial.pseudo import PseudoSVD, pseudo_svd
from monitor.spatial.signs import SignTest, sign_test

__all__ = [
    "Addition",
    "BoundedEstimate",
    "BoundedLeastSquares",
    "MostOrthogonal",
    "PseudoSVD",
    "SignTest",
    "Spectrum",
    "add_missing",
    "bounded_estimate",
    "ellipsoid_half_widths",
    "most_orthogonal",
    "pseudo_svd",
    "sign_test",
    "spectrum",
]
