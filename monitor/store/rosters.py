"""Which tags the journal's meter positions stood for, since the meters table can change."""

from bisect import bisect_right
from collections.abc import Sequence

from monitor.store.notes import Notes

_SUBJECT = "tags"


class Rosters:
    """Each is noted under the first position that it applies to."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._starts = sorted(map(int, notes.on(_SUBJECT)))

    def at(self, position: int) -> list[str]:
        """The same list for every entry under one table."""
        index = bisect_right(self._starts, position) - 1
        tags: list[str] = self._notes.on(_SUBJECT)[str(self._starts[index])] if index >= 0 else []
        return tags

    def begin(self, position: int, tags: Sequence[str]) -> None:
        while self._starts and self._starts[-1] >= position:  # no entry was stored under these
            self._notes.remove(_SUBJECT, str(self._starts.pop()))
        if self.at(position) != list(tags):
            self._starts.append(position)
            self._notes.put(_SUBJECT, str(position), list(tags))

    def forget_before(self, position: int) -> None:
        while len(self._starts) > 1 and self._starts[1] <= position:
            self._notes.remove(_SUBJECT, str(self._starts.pop(0)))
