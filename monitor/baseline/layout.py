"""The columns of a group's rows, and the residuals that are taken from them.

A row is the meters now, the meters at each lag, the profile's shapes and a constant, all in standard units.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints, Singles

# The views: what a meter is compared with.
STEP = 0  # the other meters and its own last values
VIRTUAL = 1  # the other meters alone
ROUTINE = 2  # the time of the week and the pumps alone
VIEWS = 3


@dataclass(frozen=True)
class Layout:
    meters: int
    lags: int
    floor: Floats  # a variance for each column
    storage: Bools  # meters that add up a flow
    switched: Bools  # meters that define the mode
    least_error: Floats  # that counts at all: a status is right or wrong, never a little off
    wander: Floats  # for each meter, a variance of its level that history is too short to show
    usual: Floats  # each meter's lowest and highest everyday values
    still: Bools  # meters whose columns hold only zeros in history

    @cached_property
    def blocks(self) -> Ints:
        """Lags by meters: their columns."""
        return np.arange(self.timing.start).reshape(-1, self.meters)

    @property
    def timing(self) -> slice:
        """The columns of the shapes and the constant."""
        return slice(self.meters * (self.lags + 1), None)


@dataclass(frozen=True, slots=True)
class Deviations:
    z: Singles  # rows by views by meters, in standard deviations; NaN where there is nothing to test
    expected: Floats  # of each meter from the others
    sd: Floats  # of that
    doubt: Singles  # the share of each z's variance that is due to other meters being missing
    distance: Floats  # squared, of each whole row

    @classmethod
    def blank(cls, rows: int, meters: int) -> Self:
        """To be written to."""
        z, doubt = np.empty((rows, VIEWS, meters), np.float32), np.zeros((rows, VIEWS, meters), np.float32)
        return cls(z, np.empty((rows, meters)), np.empty((rows, meters)), doubt, np.empty(rows))
