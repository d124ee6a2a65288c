"""The count of what the journal was given. A copy outside it shows whatever has gone missing from it."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True, slots=True)
class Count:
    entries: int = 0
    readings: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.entries + other.entries, self.readings + other.readings)

    def __sub__(self, other: Self) -> Self:
        """By how much this exceeds the other, if it does."""
        return type(self)(max(self.entries - other.entries, 0), max(self.readings - other.readings, 0))

    def __bool__(self) -> bool:
        return bool(self.entries or self.readings)

    def at_most(self, other: Self) -> Self:
        return self - (self - other)

    def __str__(self) -> str:
        return f"{self.readings:,} readings, in {self.entries:,} entries"


@dataclass(frozen=True, slots=True)
class Tally:
    """Since the state folder was begun."""

    stored: Count = Count()
    pruned: Count = Count()  # of those stored
    lost: Count = Count()
    unstored: Count = Count()  # only in memory, and no sender will give them again

    def save(self) -> list[list[int]]:
        return [
            [each.entries, each.readings] for each in (self.stored, self.pruned, self.lost, self.unstored)
        ]

    @classmethod
    def restore(cls, saved: Any) -> Self:
        return cls(*(Count(*pair) for pair in saved or ()))

    def checked(self, found: Self) -> tuple[Self, Count]:
        """As it stands once the journal's own tally is found to be that one, and what the journal lacks."""
        missing = (self.stored - found.stored).at_most(self.stored - self.pruned)
        pruned = found.pruned if missing else self.pruned + (found.pruned - self.pruned)
        lost, unstored = self.lost + (found.lost - self.lost), self.unstored - (found.stored - self.stored)
        return type(self)(found.stored, pruned, lost, unstored), missing
