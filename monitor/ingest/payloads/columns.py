"""Samples, packed as they come. Numbers that waited in lists would scatter Python's heap, and slow it."""

import struct
from array import array
from math import isfinite
from typing import Any

import numpy as np

from monitor.domain.arrays import Floats, Ints

Times = list[int] | int  # one a value, or one for all


class Columns:
    def __init__(self) -> None:
        self.meter, self.time, self.value = array("q"), array("q"), array("d")

    def __len__(self) -> int:
        return len(self.meter)

    def append(self, meter: int, time: int, value: float) -> None:
        self.meter.append(meter)
        self.time.append(time)
        self.value.append(value)

    def extend(self, meters: list[Any], times: Times, values: list[Any]) -> bool:
        """False, with none taken, unless each has a meter and is a finite number or a boolean."""
        count = len(meters)
        whole = struct.Struct(f"{count}q").pack
        try:
            if not isfinite(sum(values, 0.0)):
                return False
            self.meter.frombytes(whole(*meters))
        except (TypeError, OverflowError, struct.error):
            return False
        self.time.frombytes(struct.pack("q", times) * count if isinstance(times, int) else whole(*times))
        self.value.frombytes(struct.pack(f"{count}d", *values))
        return True

    def pop(self) -> tuple[int, int, float]:
        return self.meter.pop(), self.time.pop(), self.value.pop()

    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """Nothing can be added while these are in use."""
        meter, time = np.frombuffer(self.meter, np.int64), np.frombuffer(self.time, np.int64)
        return meter, time, np.frombuffer(self.value)
