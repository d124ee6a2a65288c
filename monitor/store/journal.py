"""Every input in the order of its arrival. The analysis reads nothing else, so a restart can repeat it."""

import asyncio
import json
import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

from monitor.broker import IN_FLIGHT
from monitor.domain.actions import Action
from monitor.domain.errors import DiskError
from monitor.domain.inputs import Input, Readings
from monitor.domain.meters import Meter
from monitor.store.database import Database, Extent, Row
from monitor.store.entries import decode, encode
from monitor.store.folder import CHECKPOINT, JOURNAL, DamagedError, is_damage, is_emptied, set_aside
from monitor.store.marks import pack_marks, unpack_marks
from monitor.store.notes import Notes
from monitor.store.rosters import Roster, Rosters
from monitor.store.tally import Count, Tally
from monitor.store.witness import Witness

log = logging.getLogger(__name__)

MOST_HELD_BYTES = 64 * 2**20  # of entries that wait in memory for the disk
_ROW_COST = 200  # bytes of memory beside its body
_PAGE_ROWS = 2000
_MOST_FRESH = 500_000  # readings
_FAILURES = (sqlite3.Error, DamagedError, OSError)
_TALLY = "tally"  # the note, and the file
_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Entry:
    position: int
    ends_step: bool
    time: int  # when it was recorded
    roster: Roster  # what its readings' meter positions stand for
    inputs: list[Input]


class Journal:
    """Use it from one event loop. The disk is touched on a thread, and its failures never raise.

    What cannot be written stays in memory, where it can still be read, until a later commit succeeds.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problem = ""  # why the last commit failed
        self.commits = self.failures = 0
        self.loss = ""  # the last since this start
        self.bytes_appended = 0
        self.analysed = 0  # the position up to which the analysis no longer needs the entries
        self._database = Database(folder / JOURNAL)
        self._thread = ThreadPoolExecutor(1, "journal")
        self._turn = asyncio.Lock()
        self._held: deque[Row] = deque()
        self._held_bytes = 0
        self._fresh: deque[Entry] = deque()  # the newest, which their first reader need not decode
        self._fresh_readings = 0
        self._owed: dict[int, Count] = {}  # what no sender will give again, of each entry that is held
        self._doubted = False  # after a failure, the file may not be the one that we wrote
        self._witness = Witness(folder / _TALLY, 4096)
        self._tally = Tally.restore(self._witness.read())
        try:
            self.notes, self.extent, marks = self._thread.submit(self._load).result()
        except BaseException:
            self.close()
            raise
        self.marks = unpack_marks(reversed(marks), IN_FLIGHT)  # as found at the start
        self.last = self.extent.last
        self.rosters = Rosters(self.notes)
        self._check(self.notes.on(_TALLY).get(_TALLY))
        self._lose(self._tally.unstored, "it could not be written before the last stop")
        self._tally = replace(self._tally, unstored=Count())

    @property
    def lost(self) -> Count:
        """Since the state folder was begun."""
        return self._tally.lost

    @property
    def unstored(self) -> Count:
        """What a stop would lose, as of the last commit."""
        return self._tally.unstored

    @property
    def full(self) -> bool:
        """Memory holds all that it may, and the analysis has not yet had it."""
        return self._held_bytes > MOST_HELD_BYTES

    def close(self) -> None:
        self._thread.submit(self._database.close).result()
        self._thread.shutdown()
        self._witness.close()

    def begin(self, meters: Sequence[Meter], after: int = 0) -> None:
        """Say which meters the coming entries are about. Their positions will exceed `after`."""
        self.last = max(self.last, after)
        self.rosters.begin(self.last + 1, meters)

    def append(
        self,
        inputs: Sequence[Input],
        time: int,
        ends_step: bool,
        marks: Mapping[str, Sequence[int]],
        repeatable: int = 0,
    ) -> None:
        """`repeatable` is how many of the readings their senders keep until they are stored."""
        readings = sum(len(item.meter) for item in inputs if isinstance(item, Readings))
        row = Row(self.last + 1, int(time), bool(ends_step), pack_marks(marks), encode(inputs), readings)
        if (owed := readings - repeatable) or any(isinstance(item, Action) for item in inputs):
            self._owed[row.position] = Count(1, owed)
        self.last = row.position
        self._held.append(row)
        self._held_bytes += _cost(row)
        self.bytes_appended += len(row.body) + len(row.marks)
        self._shed()
        if self._fresh_readings > _MOST_FRESH or len(self._fresh) > _PAGE_ROWS:
            self._take_fresh()
        self._fresh.append(
            Entry(row.position, row.ends_step, row.time, self.rosters.at(row.position), list(inputs))
        )
        self._fresh_readings += readings

    async def commit(self) -> bool:
        """Whether all entries and notes so far are on the disk."""
        async with self._turn:
            # While the disk refuses, each try is kept small.
            while await self._write(1 if self.problem else None):
                if not self._held:
                    return True
            self._shed()
            await self._own_up()
            return False

    async def answer_for(self, positions: Sequence[int]) -> None:
        """The senders of these entries are about to forget them, though they may not be stored."""
        async with self._turn:
            for position in positions:
                if self._held and position >= self._held[0].position:
                    self._owed[position] = Count(1, self._held[position - self._held[0].position].readings)
            await self._own_up()

    async def read(self, after: int) -> list[Entry] | None:
        """The next few entries, or None if the disk cannot be read just now."""
        while self._fresh and self._fresh[0].position <= max(after, self.analysed):
            self._fresh.popleft()
        if self._fresh and self._fresh[0].position == after + 1:
            return self._take_fresh()
        async with self._turn:
            rows: list[Row] | None = []
            if not self._held or after + 1 < self._held[0].position:
                rows = await self._call(lambda: self._database.after(after))
            if rows == [] and self._held:
                start = max(after + 1 - self._held[0].position, 0)
                rows = list(islice(self._held, start, start + _PAGE_ROWS))
        return None if rows is None else [self._entry(row) for row in rows]

    async def prune(self, most_bytes: int, expired: int) -> None:
        """Keep within a size, and remove the entries up to the position `expired`."""
        await self._call(self._witness.close)  # in case it has been deleted
        while True:
            async with self._turn:
                removed = await self._call(lambda: self._database.prune(most_bytes, self.analysed, expired))
                self._tally = replace(self._tally, pruned=self._tally.pruned + (removed or Count()))
                self.extent = await self._call(self._database.extent) or self.extent
            if not removed:
                break
        self.rosters.forget_before(self.extent.first)
        for key in [key for key in self.notes.on("damaged") if int(key) < self.extent.first]:
            self.notes.remove("damaged", key)

    def _take_fresh(self) -> list[Entry]:
        entries, self._fresh, self._fresh_readings = list(self._fresh), deque(), 0
        return entries

    def _shed(self) -> None:
        while self.full and self._held[0].position <= self.analysed:
            self._lose(Count(1, self._let_go().readings), "it could not be written, and memory is full")

    def _let_go(self) -> Row:
        row = self._held.popleft()
        self._held_bytes -= _cost(row)
        self._owed.pop(row.position, None)
        return row

    def _lose(self, count: Count, why: str) -> None:
        if count:
            self._tally = replace(self._tally, lost=self._tally.lost + count)
            self.loss = f"the journal lost {count}: {why}"
            log.error("%s", self.loss)

    def _check(self, saved: object) -> None:
        """Take in the tally that the file itself holds."""
        found = Tally.restore(saved)
        if found.stored != self._tally.stored:
            self.notes.change_all()
        self._tally, missing = self._tally.checked(found)
        self._lose(missing, "the file or its log was damaged, emptied or deleted")

    async def _own_up(self) -> None:
        before, self._tally = self._tally, replace(self._tally, unstored=sum(self._owed.values(), Count()))
        await self._call(lambda: self._witness.write(self._tally.save(), sync=self._tally != before))

    async def _write(self, most_rows: int | None) -> bool:
        if self._doubted:
            if (found := await self._call(lambda: [self._database.note(_TALLY, _TALLY)])) is None:
                return False
            self._check(*found)
            self._doubted = False
        rows, notes = list(islice(self._held, most_rows)), self.notes.take_changes()
        if not rows and not notes:
            return True

        added = Count(len(rows), sum(row.readings for row in rows))
        paid = sum((self._owed.get(row.position, Count()) for row in rows), Count())
        after = replace(self._tally, stored=self._tally.stored + added, unstored=self._tally.unstored - paid)

        def write() -> bool:
            self._database.write(rows, notes | {(_TALLY, _TALLY): json.dumps(after.save())})
            self._witness.write(after.save(), sync=False)  # to be behind the journal does no harm
            return True

        written = None
        try:
            written = await self._call(write)
        finally:
            if not written:
                self.notes.put_back(notes)
        if written:
            self._tally = replace(after, lost=self._tally.lost)
            while rows and self._held and self._held[0].position <= rows[-1].position:
                self._let_go()
            if self.problem:
                log.info("the journal is being written again")
            self.problem, self.commits = "", self.commits + 1
        return bool(written)

    async def _call(self, work: Callable[[], _Result]) -> _Result | None:
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, work)
        except _FAILURES as error:
            self.failures, self._doubted = self.failures + 1, True
            problem = f"{self._database.path} cannot be used: {error}"
            if problem != self.problem:
                log.error("%s. Monitoring goes on, and the newest readings wait in memory", problem)
            self.problem = problem
            if is_damage(error) and await loop.run_in_executor(self._thread, self._replace, error):
                self.notes.change_all()
            return None

    def _load(self) -> tuple[Notes, Extent, list[bytes]]:
        database, notes = self._database, Notes({})
        try:
            if is_emptied(database.path) and (self._tally.stored or (self.folder / CHECKPOINT).exists()):
                raise DamagedError("it is empty")
            notes = Notes(database.notes())
            return notes, database.extent(), database.latest_marks(IN_FLIGHT)
        except _FAILURES as error:
            if not (is_damage(error) and self._replace(error)):
                problem = f"cannot be read ({error}): check the disk, and the file's owner and rights"
                raise DiskError(problem, database.path) from None
        notes.remove(_TALLY, _TALLY)
        notes.change_all()
        return notes, Extent(), []

    def _replace(self, damage: Exception) -> bool:
        self._database.close()
        try:
            aside = set_aside(self._database.path)
        except OSError as error:
            log.error("the journal is damaged (%s), and cannot be moved aside: %s", damage, error)
            return False
        log.error("the journal is damaged (%s). It is kept as %s, and a new one is begun", damage, aside)
        return True

    def _entry(self, row: Row) -> Entry:
        try:
            inputs = decode(row.body)
        except DamagedError as error:
            if str(row.position) not in self.notes.on("damaged"):
                self.notes.put("damaged", str(row.position), True)
                self._lose(Count(1, row.readings), f"entry {row.position} is damaged ({error})")
            inputs = []
        return Entry(row.position, bool(row.ends_step), row.time, self.rosters.at(row.position), inputs)


def _cost(row: Row) -> int:
    return len(row.body) + len(row.marks) + _ROW_COST
