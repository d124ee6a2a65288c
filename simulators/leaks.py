"""Leaks: holes at junctions, whose outflow follows the pressure."""

from dataclasses import dataclass

from monitor.domain.errors import InputError


@dataclass(frozen=True, slots=True)
class Leak:
    """A hole that opens at `start`, widens evenly over `growth`, and is repaired at `end`.

    At full width it loses `size` L/s at the pressure that the junction had as it opened.
    """

    node: str
    size: float
    start: int
    end: int | None = None
    growth: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.size < float("inf"):
            raise InputError(f"the leak at {self.node} needs a size above 0 L/s")
        if self.end is not None and self.end <= self.start:
            raise InputError(f"the leak at {self.node} must end after it starts")

    def opening(self, time: int) -> float:
        """The hole's share of its full area."""
        if time < self.start or (self.end is not None and time >= self.end):
            return 0.0
        return min(1.0, (time - self.start) / self.growth) if self.growth else 1.0
