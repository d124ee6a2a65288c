"""One cause of trouble in a group, from its first sign until it ends."""

from dataclasses import dataclass, field

import numpy as np

from monitor.baseline.horizons import Trace
from monitor.domain.arrays import Floats
from monitor.domain.findings import Finding, Kind

_SPIKE_ROWS = 3  # within which a second odd row confirms the first


@dataclass(slots=True)
class Shift:
    """A lasting change in the water, which is taken off the readings."""

    amount: Floats  # for each of the case's meters
    wander: float  # of the first meter's slow level, in the usual way of things
    since: int


@dataclass(slots=True, eq=False)
class Case:
    """Until it proves to be a shift, its meters are set aside, and are watched only for the trouble's end.

    Rows are given by their numbers.
    """

    cause: str
    meters: list[int]  # likeliest first
    test: int  # that raised it
    onset: int
    raised: int
    start: int  # the onset's time
    reference: Floats  # the slow level before the onset
    troubled_since: int  # the onset, or that of the earlier cases of which this is a relapse
    patience: int  # the quiet rows that end it
    review_at: int
    last_loud: int
    quiet: float = 0.0
    confirmed: bool = False
    new_normal: bool = False  # no fault and no leak explains it, so the baseline learns it
    aftermath: bool = False  # of an earlier case, and so no event of its own
    out_of_turn: bool = False  # it was raised by a switch that broke its rule
    turned: tuple[int, bool] | None = None  # that switch and its state, for as long as it stays so
    frozen_at: float | None = None  # the first meter's value, for as long as it is stuck there
    leak: tuple[int, float] | None = None  # the inlet, and the extra flow there
    finding: Finding | None = None
    told: Finding | None = None
    shift: Shift | None = None
    trace: Trace | None = None  # of the tests, were its meters trusted
    strength: Floats = field(default_factory=lambda: np.zeros(0))  # each test's usual score in this case
    loud_states: set[bool] = field(default_factory=set)  # in which its first meter, a switch, has shown it

    @property
    def needed_quiet(self) -> int:
        return self.patience if self.confirmed else _SPIKE_ROWS

    @property
    def kind(self) -> Kind:
        return Kind.INCONSISTENT if self.finding is None else self.finding.kind
