"""How far one source's stamps have got, when time follows the data."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.saved import Saved, nest, part
from monitor.window.samples import NO_SAMPLES, Grid, Samples

_SUSTAINED = 3  # rows beyond a jump that make it real


@dataclass(frozen=True, slots=True)
class Sorted:
    accepted: Samples
    wild: Samples
    rewound: bool = False  # time began again, before anything that this source had sent
    restamped: int = 0  # of those accepted


class Watermark:
    """Stamps far from the rest wait: they are followed if more come, and refused if the old time goes on."""

    def __init__(self, grid: Grid, lateness: int) -> None:
        self._grid = grid
        self._reach = lateness // grid.step + 1  # a stamp this far ahead closes no row that is still due
        self.row: int | None = None
        self._first = 0
        self._waiting = NO_SAMPLES
        self._waiting_since = 0

    def save(self) -> Saved:
        return {"rows": [self.row, self._first, self._waiting_since]} | nest("waiting", self._waiting.save())

    def restore(self, saved: Saved, now_at: Ints) -> None:
        self.row, self._first, self._waiting_since = saved["rows"]
        self._waiting = Samples.restore(part(saved, "waiting"), now_at)

    def admit(self, samples: Samples) -> Sorted:
        rows = self._grid.row(samples.time)
        if self.row is None:
            self.row, self._first = int(np.sort(rows)[(len(rows) - 1) // 2]), int(rows.min())
        before, had_waiting = self.row, len(self._waiting) > 0
        if had_waiting:
            samples = Samples.join([self._waiting, samples])
            rows = self._grid.row(samples.time)
        watermark = self._walk(before, rows)
        voters = int(np.count_nonzero(np.bincount(samples.meter[(rows > before) & (rows <= watermark)])))

        ahead, behind = rows > watermark, rows < self._first - self._reach
        if _sustained(rows[ahead], samples.meter[ahead], voters):
            watermark = self._waiting_since = self._walk(int(np.unique(rows[ahead])[-_SUSTAINED]), rows)
        elif not voters and _sustained(rows[behind], samples.meter[behind], voters):
            self.row, self._waiting = None, NO_SAMPLES
            return Sorted(self.admit(samples[behind]).accepted, samples[~behind], rewound=True)

        self.row = watermark
        far = (rows > watermark) | behind
        if not had_waiting:
            self._waiting_since = watermark
        if watermark - self._waiting_since > self._reach:
            self._waiting = NO_SAMPLES
            return Sorted(samples[~far], samples[far])
        self._waiting = samples[far]
        return Sorted(samples[~far], NO_SAMPLES)

    def flush(self) -> Sorted:
        """With nothing more to come, stamps ahead have not been contradicted."""
        samples, self._waiting = self._waiting, NO_SAMPLES
        if self.row is None:
            return Sorted(NO_SAMPLES, NO_SAMPLES)
        rows = self._grid.row(samples.time)
        ahead = rows > self.row
        self.row = int(rows.max(initial=self.row))
        return Sorted(samples[ahead], samples[~ahead])

    def _walk(self, watermark: int, rows: Ints) -> int:
        """Go forward for as long as no gap is a jump."""
        rows = np.concatenate([rows[:1], rows[1:][rows[1:] != rows[:-1]]])  # most often, few are left to sort
        path = np.concatenate([[watermark], np.sort(rows[rows > watermark])])
        jumps = np.flatnonzero(np.diff(path) > self._reach)
        return int(path[jumps[0] if len(jumps) else -1])


def _sustained(rows: Ints, meters: Ints, voters: int) -> bool:
    """One meter's wrong clock does not outvote those that carry on."""
    return len(np.unique(rows)) >= _SUSTAINED and 2 * len(np.unique(meters)) > voters
