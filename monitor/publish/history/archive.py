"""Keeps the records and the charts up to date, and reads them. The disk's failures never stop the daemon."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from monitor.domain.findings import Event
from monitor.publish.charts.downsampling import Lines
from monitor.publish.history.evidence import Evidence
from monitor.publish.recent import FEWEST_ROWS, Recent
from monitor.store.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from monitor.store.folder import CHARTS, RECORDS, DamagedError, is_damage, set_aside
from monitor.store.ledger import Entry, Ledger
from monitor.store.records import Record, Records, Search

log = logging.getLogger(__name__)

_AT_ONCE = 500  # entries in a transaction
_RETRY_SECONDS = 5.0
_Result = TypeVar("_Result")


class UnavailableError(Exception):
    """A file cannot be used just now."""


class Archive:
    """Entries wait in the ledger until they are filed, so a failure here loses none."""

    def __init__(self, folder: Path, ledger: Ledger, recent: Recent) -> None:
        self.problems: dict[str, str] = {}  # why a file was last not written, by its name
        self._records, self._charts = Records(folder / RECORDS), folder / CHARTS
        self._ledger, self._recent = ledger, recent
        self._following: dict[str, Evidence] = {}
        self._opened, self._retry_at = False, 0.0
        self._ungathered = 0  # rows since every event last took its evidence

    async def restore_charts(self) -> None:
        if saved := await self._write(self._charts, lambda: read_checkpoint(self._charts)):
            self._recent.restore(saved.saved)

    async def file(self) -> None:
        """Move what the ledger has been told into the records."""
        unfiled = self._ledger.unfiled
        if time.monotonic() < self._retry_at:
            return
        if not (self._opened and self._records.path.exists()):
            known = self._ledger.known()
            if (kept := await self._write(self._records.path, lambda: self._open(known))) is None:
                return
            self._opened = True
            self._follow(kept)
        while unfiled:
            first, entries = unfiled.first()[0], list(islice(unfiled, _AT_ONCE))
            if (kept := await self._write(self._records.path, partial(self._file, entries))) is None:
                return
            self._follow(kept)
            for number in range(first, first + len(entries)):
                unfiled.remove(number)

    def add_rows(self, rows: Sequence[Lines]) -> None:
        for piece in (piece for lines in rows for piece in lines.pieces(FEWEST_ROWS // 2)):
            if (
                self._ungathered + len(piece.time) >= FEWEST_ROWS
            ):  # or the charts would drop one not yet taken
                self._gather(self._following.values())
                self._ungathered = 0
            self._recent.take(piece)
            self._ungathered += len(piece.time)

    async def close_cleared(self) -> None:
        """Store the evidence of cleared events for good. Call once it has had every row up to their end."""
        await self._keep([each for each in self._following.values() if each.event.cleared is not None])

    async def save(self) -> None:
        """Call before each checkpoint: a restart repeats only the rows after that."""
        await self._keep([each for each in self._following.values() if each.event.cleared is None])
        charts = Checkpoint(0, self._recent.save())
        await self._write(self._charts, lambda: write_checkpoint(self._charts, charts))

    async def read(self, name: str, latest: Event | None = None) -> Record | None:
        """With the charts as its evidence. `latest` is the event as the daemon holds it, if it does."""
        try:
            record = await self._use(self._records.path, lambda: self._records.read(name))
        except UnavailableError:
            if latest is None:
                raise
            record = None
        if record is None:
            if latest is None:
                return None
            record = Record(latest)
        event = latest or record.event
        evidence = self._following.get(name) or Evidence(event, record.evidence)
        if name in self._following or event.cleared is None:
            evidence.gather(self._recent)
        return replace(record, event=event, evidence=evidence.charts())

    async def search(self, search: Search, skip: int, most: int) -> tuple[int, list[Event]]:
        return await self._use(self._records.path, lambda: self._records.search(search, skip, most))

    def _open(self, known: Sequence[Entry]) -> list[Record]:
        """A new file begins with what the ledger holds, as after an upgrade or damage."""
        if self._records.is_empty():
            self._records.file(known)
        return self._records.unfinished()

    def _file(self, entries: Sequence[Entry]) -> list[Record]:
        self._records.file(entries)
        return self._records.unfinished({entry.event.id for entry in entries if entry.event})

    def _follow(self, records: Iterable[Record]) -> None:
        for record in records:
            if held := self._following.get(record.event.id):
                held.event = record.event
            else:
                self._following[record.event.id] = Evidence(record.event, record.evidence)

    def _gather(self, evidence: Iterable[Evidence]) -> None:
        for each in evidence:
            each.gather(self._recent)

    async def _keep(self, evidence: Sequence[Evidence]) -> None:
        if not evidence or time.monotonic() < self._retry_at:
            return
        self._gather(evidence)
        kept = [(each.event, each.save()) for each in evidence]
        await self._write(self._records.path, lambda: self._records.keep_evidence(kept))
        if RECORDS not in self.problems:
            for event in (event for event, _ in kept if event.cleared is not None):
                del self._following[event.id]

    async def _write(self, path: Path, work: Callable[[], _Result]) -> _Result | None:
        try:
            result = await self._use(path, work)
        except UnavailableError as error:
            if self.problems.get(path.name) != str(error):
                log.error("%s. Monitoring goes on", error)
            self.problems[path.name] = str(error)
            if path.name == RECORDS:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            return None
        self.problems.pop(path.name, None)
        return result

    async def _use(self, path: Path, work: Callable[[], _Result]) -> _Result:
        try:
            return await asyncio.to_thread(work)
        except (sqlite3.Error, DamagedError, OSError) as error:
            if is_damage(error):
                with contextlib.suppress(OSError):
                    log.error("%s is damaged. It is kept as %s, and begun anew", path, set_aside(path))
                    self._opened &= path.name != RECORDS
            raise UnavailableError(f"{path} cannot be used: {error}") from None
