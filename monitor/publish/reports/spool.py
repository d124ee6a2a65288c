"""A replay's rows, kept on disk until its end shows which of them the report needs."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from monitor.domain.results import Results
from monitor.domain.state import Bounded, Estimate
from monitor.publish.charts.downsampling import SCORE, Lines

_READ_VALUES = 1_000_000  # at a time


class Spool:
    def __init__(self, file: IO[bytes], meters: int) -> None:
        self._file = file
        self._row = np.dtype([("time", np.int64), ("values", np.float32, (3, meters + 1))])
        self._expected: dict[int, Bounded] = {}
        self.rows = 0
        self.first = self.last = 0  # times
        self.judged_from: int | None = None

    def expect(self, estimate: Estimate) -> None:
        """Keep the model's band for a row that `add` is yet to be given."""
        self._expected[estimate.time] = estimate.meters.expected

    def add(self, results: Results) -> None:
        if not len(time := results.rows.time):
            return
        rows = np.empty(len(time), self._row)
        rows["time"], rows["values"] = time, Lines.of(results).values
        for row in np.flatnonzero(np.isin(time, list(self._expected))).tolist():
            band, expected = rows["values"][row, 1:, :SCORE], self._expected[int(time[row])]
            np.copyto(band, np.stack([expected.lower, expected.upper]), where=np.isnan(band))
        self._expected.clear()
        self._file.write(rows.data)
        self.first = min(self.first, int(time.min())) if self.rows else int(time.min())
        self.last = max(self.last, int(time.max())) if self.rows else int(time.max())
        self.rows += len(time)
        if self.judged_from is None and (judged := np.isfinite(results.score)).any():
            self.judged_from = int(time[judged][0])

    def read(self) -> Iterator[Lines]:
        self._file.seek(0)
        while block := self._file.read(self._row.itemsize * (1 + 4 * _READ_VALUES // self._row.itemsize)):
            rows = np.frombuffer(block, self._row)
            yield Lines(np.ascontiguousarray(rows["time"]), rows["values"])
