"""Simulated instruments: their units and their noise."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.errors import InputError
from monitor.domain.meters import PASCALS_PER_METRE, Meter, Quantity

FOOT = 0.3048
US_GALLON = 0.003785411784

# Kept apart from the monitor's table of units, so that each checks the other.
_LENGTH = {"m": 1.0, "ft": FOOT}
_FLOW = {"L/s": 1e-3, "m3/h": 1 / 3600, "ML/d": 1000 / 86400, "gpm": US_GALLON / 60}
_TO_SI = {
    Quantity.PRESSURE: {"m": PASCALS_PER_METRE, "bar": 1e5, "kPa": 1e3, "psi": 6894.757293168},
    Quantity.HEAD: _LENGTH,
    Quantity.LEVEL: _LENGTH,
    Quantity.FLOW: _FLOW,
    Quantity.DEMAND: _FLOW,
    Quantity.STATUS: {"": 1.0},
    Quantity.SPEED: {"": 1.0},
}


def make_meter(
    tag: str, quantity: str, unit: str, element: str, sigma: float | None = None, group: str = ""
) -> Meter:
    """A meter on a node or link. `sigma` is its noise in its own unit; without one it is exact."""
    kind = Quantity(quantity)
    to_si = _TO_SI.get(kind, {}).get(unit)
    if to_si is None:
        raise InputError(f"{tag}: a {kind} meter in {unit!r} cannot be simulated")
    return Meter(tag, kind, unit, to_si, element, sigma, group)


class Instruments:
    """Turns true values into readings: Gaussian noise, then a display of finite resolution."""

    def __init__(self, meters: Sequence[Meter], rng: np.random.Generator) -> None:
        self._rng = rng
        self._sigma = np.array([meter.sigma or 0.0 for meter in meters])
        self._noisy = self._sigma > 0
        self._is_flow = np.array([meter.quantity is Quantity.FLOW for meter in meters], dtype=bool)
        # The last digit is the largest power of ten within sigma, so rounding adds at most 4% to the error.
        self._per_digit = 10.0 ** np.ceil(-np.log10(np.where(self._noisy, self._sigma, 1.0)))

    def read(self, true: Floats) -> Floats:
        noisy = true + self._sigma * self._rng.standard_normal(true.shape)
        # Like a real one, a flow meter on a still pipe shows a clean zero.
        noisy[self._is_flow & (np.abs(true) * self._per_digit < 0.5)] = 0.0
        return np.where(self._noisy, np.rint(noisy * self._per_digit) / self._per_digit + 0.0, true)
