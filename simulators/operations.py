"""Changes at links that nobody has told the model of."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Operation:
    """From `start` until `end`, a link is shut if it was open, and opened if it was shut.

    With a `size`, a valve's setting is moved by that instead: in m for a pressure, and else in the model's
    unit. A pump's speed, and that which its simple controls give it, is multiplied by it.
    """

    link: str
    start: int
    end: int | None = None
    size: float | None = None

    def lasts(self, time: int) -> bool:
        return self.start <= time and (self.end is None or time < self.end)
