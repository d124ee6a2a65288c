"""The history that is still to be fetched. A file keeps it from one run to the next."""

import contextlib
import json
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_MOST_GAPS = 200_000
_NOTE_SECONDS = 5.0


@dataclass(slots=True)
class Gap:
    """The time between two of a meter's readings, in which it may have had others."""

    meter: int
    after: int
    before: int


def no_gaps() -> deque[Gap]:
    return deque(maxlen=_MOST_GAPS)


class GapFile:
    """It names nodes by address, as a meter's position can change. Its failures stop no reading."""

    def __init__(self, path: Path, addresses: Mapping[int, str], gaps: deque[Gap]) -> None:
        self._path, self._addresses, self._gaps = path, addresses, gaps
        self._exists, self._next_note = True, 0.0
        meters = {address: meter for meter, address in addresses.items()}
        with contextlib.suppress(OSError, ValueError, TypeError):
            for address, after, before in json.loads(path.read_bytes()):
                if address in meters:
                    gaps.append(Gap(meters[address], int(after), int(before)))

    def note_if_due(self) -> None:
        if time.monotonic() >= self._next_note or self._exists != bool(self._gaps):
            self.note()

    def note(self) -> None:
        existed, self._exists = self._exists, bool(self._gaps)
        self._next_note = time.monotonic() + _NOTE_SECONDS
        with contextlib.suppress(OSError):
            if self._gaps:
                listed = [(self._addresses[gap.meter], gap.after, gap.before) for gap in self._gaps]
                self._path.parent.mkdir(parents=True, exist_ok=True)
                draft = self._path.with_suffix(".new")
                draft.write_text(json.dumps(listed))
                draft.replace(self._path)
            elif existed:
                self._path.unlink()
