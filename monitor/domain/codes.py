"""The values that devices send in place of a reading."""

import numpy as np
from numpy.typing import ArrayLike

from monitor.domain.arrays import Bools, Floats

_NINES = np.array([9999, 9999.9, 9999.99, 99999, 999999])
_WORD_ENDS = (32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1)
_SENTINELS = np.sort(np.r_[_NINES, -_NINES, -999, -999.25, -999.9, -999.99, _WORD_ENDS])
_HUGE = 1e15
_ROUNDING = 3e-7  # of a value that has been through single precision


def is_code(values: ArrayLike) -> Bools:
    """Whether each value, in its meter's own unit, is one that devices are known to send for an error."""
    read = np.asarray(values, dtype=float)
    nearest = _SENTINELS[np.searchsorted((_SENTINELS[1:] + _SENTINELS[:-1]) / 2, read)]
    found: Bools = reads_as(read, nearest) | (np.abs(read) >= _HUGE)
    return found


def reads_as(read: Floats, code: Floats | float) -> Bools:
    equal: Bools = np.abs(read - code) <= _ROUNDING * np.abs(code)
    return equal
