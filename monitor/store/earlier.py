"""Which meters the analysis has all the past of, and the checkpoints kept from before it lost any."""

import contextlib
import logging
import sqlite3
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from monitor.domain.arrays import Bools
from monitor.domain.meters import Meter
from monitor.store.ages import Ages
from monitor.store.checkpoint import copy_checkpoint
from monitor.store.folder import CHECKPOINT, DamagedError
from monitor.store.journal import Journal
from monitor.store.rosters import Roster

log = logging.getLogger(__name__)

MOST_KEPT = 3
_KNOWN, _EARLIER = "known", "earlier"


class Earlier:
    """What is learned of a meter holds for one unit and one step."""

    def __init__(self, journal: Journal, meters: Sequence[Meter], step: int) -> None:
        self._journal, self._notes = journal, journal.notes
        self._meters, self._today, self._step = meters, Roster.of(meters), step

    @property
    def _known(self) -> Bools:
        known = self._notes.on(_KNOWN).get("meters")
        return np.ones(len(self._meters), bool) if known is None else self._among(known)

    @property
    def lacking(self) -> int:
        """How many meters have a past in the journal or an earlier checkpoint that the analysis lacks."""
        return int((~self._known).sum())

    @property
    def journalled(self) -> bool:
        """Whether the journal on the disk can say what today's meters are."""
        return not self._journal.problem and self._journal.rosters.at(self._journal.last) == self._today

    def forgets(self) -> bool:
        """Whether the analysis knows what it has no place for at today's site."""
        known = self._notes.on(_KNOWN).get("meters")
        return known is not None and int(self._known.sum()) < len(known["roster"][0])

    def keep(self, position: int) -> Path | None:
        """Copy the checkpoint, which is at this position. It blocks."""
        path = self._journal.folder / f"earlier-{position}-{CHECKPOINT}"
        if not position or path.name in self._notes.on(_EARLIER):
            return None
        try:
            copy_checkpoint(self._journal.folder / CHECKPOINT, path)
        except (sqlite3.Error, DamagedError, OSError) as error:
            log.error("the checkpoint from before this change of the site cannot be kept: %s", error)
            return None
        return path

    def begin(self, kept: Path | None = None) -> None:
        """The analysis is now of today's site. Call before any entry is recorded for that."""
        if kept:
            since = {"since": Ages(self._notes).now, "last": self._journal.last}
            self._notes.put(_EARLIER, kept.name, self._notes.on(_KNOWN)["meters"] | since)
        earlier = self._notes.on(_EARLIER)
        if len(earlier) > MOST_KEPT:
            self.drop(min(earlier, key=lambda name: (len(earlier[name]["roster"][0]), earlier[name]["last"])))
        for stray in self._journal.folder.glob(f"earlier-*-{CHECKPOINT}"):
            if stray.name not in earlier:
                self.drop(stray.name)
        has_past = np.zeros(len(self._meters), bool)
        for each in earlier.values():
            has_past |= self._among(each)
        for roster in self._journal.rosters:
            has_past |= (roster.start <= self._journal.last) & (self._today.places_in(roster) >= 0)
        self._note(self._known | ~has_past)

    def best(self) -> Path | None:
        """The checkpoint with most of today's meters, if it has any that the analysis lacks."""
        lacking, earlier = ~self._known, self._notes.on(_EARLIER)
        useful = [name for name in earlier if (self._among(earlier[name]) & lacking).any()]
        name = max(
            useful, key=lambda name: (self._among(earlier[name]).sum(), earlier[name]["last"]), default=None
        )
        return None if name is None else self._journal.folder / name

    def settle(self, start: Path | None) -> None:
        """All that could be had from this checkpoint on, or from the journal alone, has been."""
        if start is None:
            self._note(np.ones(len(self._meters), bool))
        elif kept := self._notes.on(_EARLIER).get(start.name):
            self._note(self._known | self._among(kept))

    def drop(self, name: str) -> None:
        self._notes.remove(_EARLIER, name)
        with contextlib.suppress(OSError):
            (self._journal.folder / name).unlink()

    def expire(self, keep: int) -> None:
        for name, kept in list(self._notes.on(_EARLIER).items()):
            if Ages(self._notes).now - kept["since"] >= keep:
                self.drop(name)

    def _among(self, noted: dict[str, Any]) -> Bools:
        return self._today.found_in(Roster(*noted["roster"])) & bool(noted["step"] == self._step)

    def _note(self, known: Bools) -> None:
        roster = Roster.of(list(compress(self._meters, known)))
        self._notes.put(_KNOWN, "meters", {"step": self._step, "roster": roster.save()})
