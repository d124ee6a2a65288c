"""What each meter of a source last said, which the engine may be holding as its present value."""

from collections.abc import Collection

import numpy as np

from monitor.domain.arrays import Floats, Ints


class Latest:
    def __init__(self, meters: Collection[int], journalled: int | None, on_change: Collection[int]) -> None:
        self.on_change = frozenset(on_change)  # the meters that are known to be held
        size = max(meters, default=0) + 1
        self.value, self.time = np.full(size, np.nan), np.full(size, journalled or 0)  # NaN for none
        if journalled is not None:  # any may be held from an earlier run, and infinity agrees with no value
            self.value[list(meters)] = np.inf

    def note(self, meter: Ints, time: Ints, value: Floats) -> None:
        self.time[meter], self.value[meter] = time, value

    def at_odds(self, meters: Collection[int], value: float) -> list[int]:
        """Those that may be holding something other than this value."""
        return [meter for meter in meters if not np.isnan(held := self.value[meter]) and held != value]
