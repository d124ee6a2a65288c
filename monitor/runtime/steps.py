"""The journal as the engine's steps, which are the same however often they are read."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.inputs import Input, Readings
from monitor.domain.meters import Meter
from monitor.domain.saved import places
from monitor.ingest.inbox import joined
from monitor.store.journal import Entry, Journal
from monitor.store.rosters import Roster


class Steps:
    def __init__(self, journal: Journal, meters: Sequence[Meter], after: int) -> None:
        self.stuck = False  # the journal could not be read
        self._journal = journal
        self._read = after
        self._entries: deque[Entry] = deque()
        self._inputs: list[Input] = []
        self._today = Roster.of(meters)
        self._sources = sorted({meter.source for meter in meters})
        self._source_of = places([meter.source for meter in meters], self._sources)
        self._roster: Roster | None = None
        self._now_at: Ints | None = None  # the position today of each meter of the roster; None if the same

    async def next(self, until: int) -> tuple[int, list[Input]] | None:
        """The next whole step that ends by a position, and where it ends."""
        while True:
            if not self._entries:
                entries = await self._journal.read(self._read) if self._read < until else []
                self.stuck = entries is None
                if not entries:
                    return None
                self._entries.extend(entries)
                self._read = entries[-1].position
            if self._entries[0].position > until:
                return None
            entry = self._entries.popleft()
            self._inputs += self._in_todays_terms(entry)
            if entry.ends_step:
                inputs, self._inputs = joined(self._inputs), []
                return entry.position, inputs

    def _in_todays_terms(self, entry: Entry) -> Iterator[Input]:
        """A meter may since have moved in the table, gone, or changed its tag or its source."""
        if entry.roster is not self._roster:
            self._roster = entry.roster
            self._now_at = None if entry.roster == self._today else entry.roster.places_in(self._today)
        for item in entry.inputs:
            if not isinstance(item, Readings):
                yield item
            elif entry.roster.tags:
                meter = item.meter if self._now_at is None else self._now_at[item.meter]
                known, sources = meter >= 0, self._source_of[meter]
                if len(meter) and known.all() and (sources == sources[0]).all():
                    yield Readings(self._sources[sources[0]], meter, item.time, item.value)
                    continue
                for source in np.unique(sources[known]).tolist():
                    own = known & (sources == source)
                    yield Readings(self._sources[source], meter[own], item.time[own], item.value[own])
