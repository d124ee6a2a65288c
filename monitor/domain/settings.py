"""How the engine analyses a site."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from monitor.domain.districts import Particulars
from monitor.domain.state import Priors

FALSE_EVENTS = 4.0  # a year
METERS_A_CEILING = 1000
MIN_PRESSURE = 10.0  # m


class Clock(StrEnum):
    WALL = "wall"  # ticks tell the time
    DATA = "data"  # time follows the readings' stamps


@dataclass(frozen=True, slots=True)
class AlphaBound:
    """How far a linear model's states may lie along one of its directions, counted from 1, the strongest."""

    direction: int
    lower: float
    upper: float


@dataclass(frozen=True, slots=True)
class Model:
    """Where a site's model of its network is. The engine is handed it open."""

    path: Path
    linear: bool = False
    priors: Priors = field(default_factory=Priors)
    nodes: tuple[str, ...] = ()  # or states: those that get gauges of their own
    meters_path: Path | None = None  # for messages, as is the file and line that names the nodes
    nodes_at: tuple[Path | None, int | None] = (None, None)
    alpha_bounds: tuple[AlphaBound, ...] = ()
    valves: Path | None = None  # a table of the pipes that have one
    crs: str = ""
    min_pressure: float = MIN_PRESSURE  # that customers should have; 0 raises no event


@dataclass(frozen=True, slots=True)
class Settings:
    """Durations and instants are in microseconds."""

    step: int
    learn: int  # usable history needed before learned-model events are raised
    window: int | None = None  # usable history that the baseline rolls over; twice what was learned if None
    learn_until: int | None = None  # if given, learning ends at this instant instead
    lateness: int = 0
    clock: Clock = Clock.DATA
    origin: int = 0  # rows fall on origin + k * step
    timezone: str = "UTC"
    false_events: float | None = None  # the ceiling on events from noise alone, a year, for the whole site
    model: Model | None = None
    districts: tuple[Particulars, ...] = ()
    holidays: str = ""  # the country or region whose public holidays count, such as IT or GB-SCT

    def ceiling(self, meters: int) -> float:
        """`false_events` or, by default, as many as keep each meter's share from shrinking on a large site.

        Such a site has more real faults and more staff in proportion, so no more of its events are false.
        """
        return self.false_events or FALSE_EVENTS * max(meters / METERS_A_CEILING, 1.0)
