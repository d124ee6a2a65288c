"""What a meter's silence means: an unchanged value, a wait for its next report, or lost data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.window.cells import Block

_MEMORY = 16  # reports over which a rhythm is judged
_MISSED = 3  # reports that a meter may miss
_START_UP = 4  # times the usual patience, for a meter whose rhythm is not yet known


@dataclass(frozen=True, slots=True)
class Held:
    values: Floats
    overdue: Bools  # no usable value for longer than this meter's rhythm explains


class Holder:
    """Counts in rows, not in time, so that a jump in the stamps is no outage."""

    def __init__(self, meters: Sequence[Meter], source_of: Ints, patience: int) -> None:
        self._source_of, self._patience = source_of, patience
        self._sources = int(source_of.max()) + 1
        self._on_change = np.array([meter.reporting is Reporting.ON_CHANGE for meter in meters])
        self._auto = np.array([meter.reporting is Reporting.AUTO for meter in meters])
        self._stepwise = np.array([meter.quantity in (Quantity.STATUS, Quantity.SETTING) for meter in meters])
        self.last = np.full(len(meters), np.nan)
        self.gap = np.zeros(len(meters))  # the usual one between reports; 0 until known
        self._previous_gap = np.zeros(len(meters))
        self._reports = np.zeros(len(meters))
        self._regularity = np.zeros(len(meters))
        self._repeats = np.zeros(len(meters), bool)  # a meter that reports by exception never does
        self._silent = np.zeros(len(meters))  # rows since the last report
        self._unusable = np.zeros(len(meters))  # rows since the last usable value
        self._steady = False  # every meter has long reported in every row

    def fill(self, block: Block, link_up: Bools) -> Held:
        """`link_up` is rows by sources."""
        values, overdue = block.value.copy(), np.zeros(block.value.shape, bool)
        whole = np.isfinite(values).all(axis=1)
        repeats = block.last == np.vstack([self.last, block.last[:-1]])
        broken = np.append(np.flatnonzero(~whole), len(values))
        row = 0
        while row < len(values):
            if self._steady and whole[row]:
                end = int(broken[np.searchsorted(broken, row)])
                self._repeats |= repeats[row:end].any(axis=0)
                self.last, row = block.last[end - 1].copy(), end
                continue
            reported = block.reported[row]
            self._note(reported, block.last[row])
            held = ~reported & self._holds() & link_up[row, self._source_of]
            values[row, held] = self.last[held]
            self._unusable = np.where(np.isfinite(values[row]), 0, self._unusable + 1)
            overdue[row] = self._unusable >= self._limits()
            self._steady = bool(whole[row] and self._regularity.min() > 0.99 and self.gap.max() < 1.01)
            row += 1
        return Held(values, overdue)

    def _note(self, reported: Bools, value: Floats) -> None:
        self._silent += 1
        again = reported & (self._reports > 0)
        gap, repeated = self._silent, again & (value == self.last)
        regular = repeated | (np.abs(gap - self._previous_gap) <= 0.2 * gap + (gap > 2))
        judged = again & (repeated | (self._reports > 1))
        weight = 1 / np.maximum(self._reports - 1, 1)
        self._regularity += judged * weight * (regular - self._regularity)
        # An outage must not pass for the meter's rhythm.
        believed = np.where(self._reports > 2, np.minimum(gap, _MISSED * self.gap), gap)
        self.gap += again * weight * (believed - self.gap)
        self._previous_gap = np.where(again, gap, self._previous_gap)
        self._repeats |= repeated
        self._reports = np.minimum(self._reports + reported, _MEMORY)
        self._silent = np.where(reported, 0, self._silent)
        self.last = np.where(reported, value, self.last)

    def _holds(self) -> Bools:
        if not self._auto.any():
            return self._on_change
        at_rest = ~self._repeats & (self._stepwise | (self.last == 0))
        # A broker can be up with nothing behind it, so some meter there must still be on time.
        on_time = np.bincount(self._source_of, self._silent < self._usual_limits(), self._sources) > 0
        by_exception = (self._regularity < 0.5) | at_rest
        holds: Bools = self._on_change | (self._auto & by_exception & on_time[self._source_of])
        return holds

    def _usual_limits(self) -> Floats:
        return np.where(
            self.gap > 0, np.maximum(_MISSED * self.gap, self._patience), _START_UP * self._patience
        )

    def _limits(self) -> Floats:
        return np.where(self._on_change & (self._reports > 0), self._patience, self._usual_limits())
