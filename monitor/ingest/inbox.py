"""The bounded queue between the sources and the analyzer."""

import asyncio
import time
from collections.abc import Callable, Iterable
from itertools import groupby

import numpy as np

from monitor.domain.inputs import Input, Readings

CAPACITY = 500_000  # readings
_BATCH_COST = 20  # a batch takes about the memory of this many readings, whatever it holds


def now() -> int:
    """The wall clock, as an instant."""
    return time.time_ns() // 1000


Receipt = Callable[[], None]
Notes = dict[tuple[str, str], object]  # for the journal, by subject and key; None removes one


class Taken(list[Input]):
    """The inputs of one take."""

    def __init__(
        self, inputs: list[Input], receipts: list[Receipt], marks: dict[str, list[int]], repeatable: int = 0
    ) -> None:
        super().__init__(inputs)
        self.marks = marks  # by source, of the messages that would come again if we died now
        self.repeatable = repeatable  # readings that would surely come again
        self.notes: Notes = {}
        self._receipts = receipts

    def stored(self) -> None:
        """Let the senders forget these inputs. Call it on the event loop, in the order of the takes."""
        while self._receipts:
            self._receipts.pop(0)()


class Inbox:
    """Inputs in the order of their arrival. When it is full, sources wait; it drops nothing."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self.readings = 0
        self.crowded = asyncio.Event()  # half full: the analyzer should come early
        self.awaited = asyncio.Event()  # a sender will soon stop, unless it hears that its inputs are stored
        self.notes: Notes = {}  # to be stored with the inputs so far
        self._receipts: list[Receipt] = []
        self._marks: dict[str, list[int]] = {}
        self._unstored = self._repeatable = 0
        self._capacity = capacity
        self._inputs: list[Input] = []
        self._emptied = asyncio.Event()

    def put(self, item: Input) -> None:
        self._inputs.append(item)
        if isinstance(item, Readings):
            self.readings += len(item.meter)
        if self._load() >= self._capacity // 2:
            self.crowded.set()

    def when_stored(self, receipt: Receipt, source: str, marks: list[int], repeatable: int) -> None:
        """Have `receipt` called once all that was put so far is stored."""
        self._receipts.append(receipt)
        self._marks.setdefault(source, []).extend(marks)
        self._unstored += len(marks)
        self._repeatable += repeatable
        self.awaited.set()

    @property
    def full(self) -> bool:
        return self._load() >= self._capacity

    async def room(self) -> None:
        while self.full:
            self._emptied.clear()
            await self._emptied.wait()

    def take(self) -> Taken:
        """Everything so far, joined."""
        taken = Taken(joined(self._inputs), self._receipts, self._marks, self._repeatable)
        self._inputs, self._receipts, self._marks, self.readings, self._unstored = [], [], {}, 0, 0
        taken.notes, self.notes, self._repeatable = self.notes, {}, 0
        self.crowded.clear()
        self.awaited.clear()
        self._emptied.set()
        return taken

    def _load(self) -> int:
        return self.readings + self._unstored + _BATCH_COST * len(self._inputs)


def joined(inputs: Iterable[Input]) -> list[Input]:
    """Between other inputs, each source's batches become one."""
    result: list[Input] = []
    for _, run in groupby(inputs, type):
        by_source: dict[str, list[Readings]] = {}
        for item in run:
            if isinstance(item, Readings):
                by_source.setdefault(item.source, []).append(item)
            else:
                result.append(item)
        result.extend(map(_join, by_source.values()))
    return result


def _join(batches: list[Readings]) -> Readings:
    if len(batches) == 1:
        return batches[0]
    return Readings(
        batches[0].source,
        np.concatenate([batch.meter for batch in batches]),
        np.concatenate([batch.time for batch in batches]),
        np.concatenate([batch.value for batch in batches]),
    )
