"""Which meters the journal's meter positions stood for, since the meters table can change."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.meters import Meter
from monitor.domain.saved import places
from monitor.store.notes import Notes

_TAGS, _DETAILS = "tags", "meters"  # format 1 has only the first


@dataclass(frozen=True, slots=True)
class Roster:
    tags: list[str]
    addresses: list[str]  # with their sources; empty if unknown
    to_si: list[float]  # 0 if unknown
    start: int = field(default=0, compare=False)  # the first position that it applies to

    @classmethod
    def of(cls, meters: Sequence[Meter], start: int = 0) -> Self:
        addresses = [f"{m.source}\n{m.address}" if m.source and m.address else "" for m in meters]
        return cls([meter.tag for meter in meters], addresses, [meter.to_si for meter in meters], start)

    def save(self) -> list[Any]:
        return [self.tags, self.addresses, self.to_si]

    def places_in(self, other: Self) -> Ints:
        """Each meter's position in another roster, or −1. One that was renamed is known by its address."""
        at = places(self.tags, other.tags)
        gone, new = np.flatnonzero(at < 0), np.flatnonzero(places(other.tags, self.tags) < 0)
        wanted, offered = [self.addresses[each] for each in gone], [other.addresses[each] for each in new]
        uses = Counter(wanted) | Counter(offered)
        for meter, address, place in zip(gone, wanted, places(wanted, offered), strict=True):
            if address and place >= 0 and uses[address] == 1:
                at[meter] = new[place]
        return at

    def found_in(self, other: Self) -> Bools:
        """Which meters another roster has, in the same unit."""
        at = self.places_in(other)
        found: Bools = np.append(other.to_si, 0)[at] == self.to_si
        return found


class Rosters:
    """Each is noted under the first position that it applies to."""

    def __init__(self, notes: Notes) -> None:
        self._notes, self._rosters = notes, list[Roster]()
        for start in sorted(map(int, notes.on(_TAGS))):
            tags = notes.on(_TAGS)[str(start)]
            addresses, to_si = notes.on(_DETAILS).get(str(start)) or ([""] * len(tags), [0.0] * len(tags))
            self._rosters.append(Roster(tags, addresses, to_si, start))

    def __iter__(self) -> Iterator[Roster]:
        return iter(self._rosters)

    def at(self, position: int) -> Roster:
        """The same object for every entry under one table."""
        index = bisect_right(self._rosters, position, key=lambda roster: roster.start) - 1
        return self._rosters[index] if index >= 0 else _NOBODY

    def begin(self, position: int, meters: Sequence[Meter]) -> None:
        while self._rosters and self._rosters[-1].start >= position:  # no entry was stored under these
            self._forget(-1)
        if self.at(position) != (roster := Roster.of(meters, position)):
            self._rosters.append(roster)
            self._notes.put(_TAGS, str(position), roster.tags)
            self._notes.put(_DETAILS, str(position), [roster.addresses, roster.to_si])

    def forget_before(self, position: int) -> None:
        while len(self._rosters) > 1 and self._rosters[1].start <= position:
            self._forget(0)

    def _forget(self, index: int) -> None:
        start = self._rosters.pop(index).start
        for subject in (_TAGS, _DETAILS):
            self._notes.remove(subject, str(start))


_NOBODY = Roster([], [], [])
