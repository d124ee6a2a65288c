"""The samples of closing rows become values in SI."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import Rows
from monitor.domain.saved import Fields, Saved, carry_fields, copy_fields, nest, part
from monitor.window.cells import OpenCells
from monitor.window.holding import Held, Holder
from monitor.window.samples import NEVER, Grid, Samples
from monitor.window.totaliser import Totaliser

MOST_OPEN_SAMPLES = 4_000_000  # past this the oldest rows close without waiting
_BLOCK_CELLS = 1_000_000

Reject = Callable[[Ints, str], None]  # counts readings of these meters as refused, for this reason


class Assembler:
    def __init__(self, meters: Sequence[Meter], grid: Grid, reject: Reject) -> None:
        self._grid = grid
        self._to_si = np.array([meter.to_si for meter in meters])
        self._totalisers = {
            at: Totaliser() for at, meter in enumerate(meters) if meter.quantity is Quantity.VOLUME
        }
        self.cells = OpenCells(grid, len(meters), lambda which: reject(which, "duplicate"))
        self.holder = Holder(meters, grid.patience)
        self.newest = np.full(len(meters), NEVER)  # each meter's latest stamp
        self.latest = np.full(len(meters), np.nan)  # and its latest value in a closed row
        self.closed: int | None = None  # the latest closed row

    def _fields(self) -> Fields:
        return {"newest": self.newest, "latest": self.latest}

    def save(self) -> Saved:
        totalisers = {
            "columns": np.array(list(self._totalisers), np.int64),
            "states": np.array([totaliser.save() for totaliser in self._totalisers.values()], float),
        }
        return (
            {"closed": self.closed, **copy_fields(self._fields())}
            | nest("open", self.cells.samples().save())
            | nest("holder", self.holder.save())
            | nest("totalisers", totalisers)
        )

    def restore(self, saved: Saved, was_at: Ints, now_at: Ints) -> None:
        self.closed = saved["closed"]
        carry_fields(self._fields(), saved, was_at)
        self.cells.add(Samples.restore(part(saved, "open"), now_at))
        self.holder.restore(part(saved, "holder"), was_at)
        columns = now_at[saved["totalisers/columns"]].tolist()
        for column, state in zip(columns, saved["totalisers/states"].tolist(), strict=True):
            if column in self._totalisers:
                self._totalisers[column] = Totaliser.restore(state)

    @property
    def closed_until(self) -> int:
        """The time of the latest closed row."""
        return NEVER if self.closed is None else self._grid.time(self.closed)

    def is_closed(self, samples: Samples) -> Bools:
        return samples.time <= (NEVER if self.closed is None else self._grid.end(self.closed))

    def add(self, samples: Samples) -> None:
        """Their rows must be open."""
        if len(samples):
            self.note(samples)
            self.cells.add(samples)

    def note(self, samples: Samples) -> None:
        self.holder.refusals.taken(samples, self.newest)
        np.maximum(self.newest, samples.span(len(self.newest))[1], out=self.newest)

    def overflow(self) -> int:
        """The row up to which all must close, so that memory stays bounded."""
        if len(self.cells) > MOST_OPEN_SAMPLES and len(samples := self.cells.samples()) > MOST_OPEN_SAMPLES:
            return self._grid.row(int(samples.time[len(samples) // 2]))
        return NEVER

    def blocks(self, rows: Ints) -> Iterator[Ints]:
        size = max(_BLOCK_CELLS // len(self.newest), 1)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def close(self, rows: Ints, may_hold: Bools) -> tuple[Rows, Held]:
        block, times = self.cells.take(rows), self._grid.time(rows)
        self.closed = int(rows[-1])
        held = self.holder.fill(block, may_hold)
        values = held.values.copy()
        for column, totaliser in self._totalisers.items():
            # A count that stands between two reports says nothing of the flow. One that stays means none.
            fresh = block.reported[:, column]
            counts = block.time[fresh, column].tolist(), block.value[fresh, column].tolist()
            values[:, column] = np.where(held.resting[:, column], values[:, column] * 0, np.nan)
            values[fresh, column] = list(map(totaliser.rate, *counts))
        values *= self._to_si

        known = np.isfinite(values) | block.reported
        newest = len(rows) - 1 - np.argmax(known[::-1], axis=0)
        self.latest = np.where(known.any(axis=0), values[newest, np.arange(values.shape[1])], self.latest)
        return Rows(times, values), held
