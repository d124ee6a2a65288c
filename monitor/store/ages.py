"""How old the journal's entries are, in the time that the daemon has run.

The host's clock has no say: it may be wrong for a moment, and a long stop makes no reading less needed.
"""

from monitor.store.notes import Notes

_SUBJECT = "ages"
_MILESTONES = 100  # in the time that entries are kept


class Ages:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    @property
    def now(self) -> int:
        """How long the daemon has run on this journal."""
        return int(self._notes.on("running").get("time", 0))

    def advance(self, by: int, last: int, keep: int) -> int:
        """The journal now ends at `last`. Gives the last position that is older than `keep`."""
        self._notes.put("running", "time", self.now + by)
        milestones = sorted((int(time), position) for time, position in self._notes.on(_SUBJECT).items())
        if not milestones or self.now - milestones[-1][0] >= keep // _MILESTONES:
            self._notes.put(_SUBJECT, str(self.now), last)
        old = [milestone for milestone in milestones if self.now - milestone[0] >= keep]
        for time, _ in old[:-1]:
            self._notes.remove(_SUBJECT, str(time))
        return int(old[-1][1]) if old else 0
