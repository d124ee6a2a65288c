"""A second copy of the events that subscribers take to be open, so that each gets its `cleared`."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from monitor.domain.findings import Event
from monitor.store.entries import as_json
from monitor.store.ledger import Ledger
from monitor.store.notes import Notes
from monitor.store.witness import Witness

_NAME = "announced"  # of the file, and of the note that says which copy the ledger matches
_EVENTS = TypeAdapter(list[Event])
_ROOM = 256 * 1024  # bytes
_MOST_UNSENT = 100


class Announced:
    def __init__(self, folder: Path, notes: Notes, ledger: Ledger) -> None:
        """Gives the ledger back what it has lost, or could never store."""
        self._witness, self._notes, self._ledger = Witness(folder / _NAME, _ROOM), notes, ledger
        kept = self._witness.read()
        if kept is None:
            self.write(self.copy())
        elif kept["number"] > self._number:
            ledger.record(ledger.position, _EVENTS.validate_python(kept["unsent"]), to_send=True)
            ledger.record(ledger.position, _EVENTS.validate_python(kept["open"]), to_send=False)
            notes.put(_NAME, "number", kept["number"])

    @property
    def _number(self) -> int:
        return int(self._notes.on(_NAME).get("number", 0))

    def copy(self) -> dict[str, Any]:
        """Take it before the ledger's commit, and write it after."""
        self._notes.put(_NAME, "number", self._number + 1)
        events = {
            "open": list(self._ledger.open.values()),
            "unsent": list(self._ledger.outbox)[-_MOST_UNSENT:],
        }
        return {"number": self._number} | {name: as_json(_EVENTS, each) for name, each in events.items()}

    def write(self, copy: dict[str, Any]) -> None:
        """It blocks."""
        self._witness.write(copy)
