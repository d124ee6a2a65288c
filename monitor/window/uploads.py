"""Rows of their own for readings that missed the live ones. They close by the data, not by the clock."""

from collections.abc import Iterator, Sequence

from monitor.domain.arrays import Floats, Ints
from monitor.domain.meters import Meter
from monitor.domain.results import Rows
from monitor.domain.saved import Saved, places
from monitor.window.assembly import Assembler, Reject
from monitor.window.samples import Grid, Samples


class UploadRows:
    def __init__(
        self, meters: Sequence[Meter], grid: Grid, reject: Reject, saved: Saved | None = None
    ) -> None:
        self._tags, self._grid, self._reject = [meter.tag for meter in meters], grid, reject
        self._assembler = Assembler(meters, grid, reject)
        if saved:
            self._assembler.restore(
                saved, places(self._tags, saved["tags"]), places(saved["tags"], self._tags)
            )

    def save(self) -> Saved:
        return {"tags": list(self._tags)} | self._assembler.save()

    @property
    def newest(self) -> Ints:
        return self._assembler.newest

    @property
    def latest(self) -> Floats:
        return self._assembler.latest

    @property
    def closed_until(self) -> int:
        return self._assembler.closed_until

    @property
    def waiting(self) -> Samples:
        return self._assembler.cells.samples()

    def add(self, samples: Samples) -> Samples:
        """Gives back those that are new, but late even for these rows."""
        closed, new = self._assembler.is_closed(samples), samples.time > self.newest[samples.meter]
        self._reject(samples.meter[closed & ~new], "duplicate")
        self._assembler.add(samples[~closed])
        missed = samples[closed & new]
        self._assembler.note(missed)
        return missed

    def close(self, due: int) -> Iterator[Rows]:
        """The rows up to number `due` that have a sample."""
        assembler = self._assembler
        due = max(due, assembler.overflow())
        if not len(assembler.cells) or (assembler.closed is not None and due <= assembler.closed):
            return
        rows, _ = assembler.cells.census()
        for block in assembler.blocks(rows[rows <= due]):
            yield assembler.close(block, block[:, None] <= self._grid.row(self.newest))[0]
