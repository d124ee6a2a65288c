"""The relations that a table's rows keep, and how far a row leaves them."""

import numpy as np

from monitor.domain.arrays import Bools, Floats
from monitor.spatial import Spectrum, spectrum

_RANK = 1e-12  # of the largest eigenvalue
_LEAST = 1e-8  # variance, in columns of about unit spread
_STEPS = 40


def covered(rows: Floats) -> Spectrum:
    """The directions of RᵀR, weakest first. A wide table gives only those that its rows span."""
    if len(rows) > rows.shape[1]:
        return spectrum(rows.T @ rows)
    among = spectrum(rows @ rows.T)
    kept = among.eigenvalues > _RANK * among.eigenvalues[-1]
    return Spectrum(
        among.eigenvalues[kept], rows.T @ among.directions[:, kept] / np.sqrt(among.eigenvalues[kept])
    )


class Relations:
    """Each direction is weighed by one over its eigenvalue, above a floor. A wide table stays cheap."""

    def __init__(self, rows: Floats, rounding: Floats) -> None:
        """`rounding` is the variance that each column's resolution gives it."""
        self.count, width = rows.shape
        self.centre = rows.mean(axis=0)
        centred = (rows - self.centre) / np.sqrt(self.count)
        self.spectrum = covered(centred)
        # Few rows make some directions look weak by chance.
        usual = float(np.median(self.spectrum.eigenvalues)) if len(self.spectrum.eigenvalues) else 1.0
        chance = usual * min((width / self.count) ** 4, self.count / width)
        self._unit = (max(chance, _LEAST) + rounding) ** -0.5
        floored = covered(centred * self._unit)
        self._basis, self._shares = floored.directions, floored.eigenvalues / (1 + floored.eigenvalues)
        self._own = np.maximum(1 - self._basis**2 @ self._shares, 1e-15)

    def fill(self, rows: Floats) -> Floats:
        """Put in each hole what keeps the relations best, so that it adds nothing to the row's distance."""
        filled, at = rows.copy(), np.flatnonzero(np.isnan(rows).any(axis=1))
        holes = np.isnan(rows[at])
        scaled = np.where(holes, 0.0, (rows[at] - self.centre) * self._unit)
        left = -self._weigh(scaled) * holes
        way, open_rows = left / self._own, np.arange(len(at))
        size = _dot(left, way)
        for _ in range(_STEPS):  # conjugate gradients, for all rows at once
            going = size > 1e-8
            if not going.any():
                break
            open_rows, left, way, size = open_rows[going], left[going], way[going], size[going]
            image = self._weigh(way) * holes[open_rows]
            step = (size / np.maximum(_dot(way, image), 1e-300))[:, None]
            scaled[open_rows] += step * way
            left -= step * image
            before, size = size, _dot(left, left / self._own)
            way = left / self._own + (size / before)[:, None] * way
        filled[at] = np.where(holes, scaled / self._unit + self.centre, rows[at])
        return filled

    def distances(self, rows: Floats, fitted: Bools) -> Floats:
        """Squared. A row that was `fitted` is judged as if it had been left out."""
        scaled = (rows - self.centre) * self._unit
        squares, gain = np.maximum(_dot(scaled, self._weigh(scaled)), 0.0), self.count / (self.count - 1)
        return np.where(fitted, gain * squares / np.maximum(1 - gain * squares / self.count, 1e-9), squares)

    def blame(self, rows: Floats) -> Floats:
        """How much of each row's squared distance would go if that one attribute were left out."""
        return self._weigh((rows - self.centre) * self._unit) ** 2 / self._own

    def _weigh(self, scaled: Floats) -> Floats:
        return scaled - (scaled @ self._basis * self._shares) @ self._basis.T


def _dot(one: Floats, other: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", one, other)
    return products
