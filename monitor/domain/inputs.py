"""Everything that can happen to the engine. It learns of the world in no other way."""

from dataclasses import dataclass

from monitor.domain.actions import Action
from monitor.domain.arrays import Floats, Ints
from monitor.domain.times import DAY

OLDEST = 35 * DAY  # The engine takes no reading that is older.


@dataclass(frozen=True, slots=True)
class Readings:
    """A batch from one source, in any order. It is taken whole before any row closes."""

    source: str
    meter: Ints  # positions in the site's meter list
    time: Ints  # source time
    value: Floats  # in each meter's own unit; NaN says that the meter has no usable value from then on


@dataclass(frozen=True, slots=True)
class SourceStatus:
    """A source's link came up or went down. Every source starts as down."""

    source: str
    up: bool
    time: int  # by the wall clock


@dataclass(frozen=True, slots=True)
class Tick:
    """The wall clock's time. Under the data clock it only shows that a source has stalled."""

    time: int


@dataclass(frozen=True, slots=True)
class Flush:
    """No more readings will come: close every row that has any."""


Input = Readings | SourceStatus | Tick | Flush | Action
