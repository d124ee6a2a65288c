"""How the engine analyses a site."""

from dataclasses import dataclass
from enum import StrEnum


class Clock(StrEnum):
    WALL = "wall"  # ticks tell the time
    DATA = "data"  # time follows the readings' stamps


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
    false_events: float = 4.0  # the ceiling on events from noise alone, a year, for the whole site
