"""What a meter's silence means: an unchanged value, a wait for its next report, or lost data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.saved import Fields, Saved, carry_fields, copy_fields, nest, part
from monitor.window.cells import Block
from monitor.window.refusals import Refusals

_MEMORY = 16  # reports over which a rhythm is judged
_MISSED = 3  # reports that a meter may miss
_START_UP = 4  # times the usual patience, for a meter whose rhythm is not yet known


@dataclass(frozen=True, slots=True)
class Held:
    values: Floats
    overdue: Bools  # no usable value for longer than this meter's rhythm explains
    resting: Bools  # held for so long that it cannot be just between two reports


class Holder:
    """Counts in rows, not in time, so that a jump in the stamps is no outage."""

    def __init__(self, meters: Sequence[Meter], patience: int) -> None:
        self._source_of: Ints = np.unique([meter.source for meter in meters], return_inverse=True)[1]
        self._patience = patience
        self._on_change = np.array([meter.reporting is Reporting.ON_CHANGE for meter in meters])
        self._auto = np.array([meter.reporting is Reporting.AUTO for meter in meters])
        self._stepwise = np.array([meter.quantity in (Quantity.STATUS, Quantity.SETTING) for meter in meters])
        self.last = np.full(len(meters), np.nan)
        self.refusals = Refusals(len(meters))
        self.gap = np.zeros(len(meters))  # the usual one between reports; 0 until known
        self._previous_gap = np.zeros(len(meters))
        self._reports = np.zeros(len(meters))
        self._regularity = np.zeros(len(meters))
        self._repeats = np.zeros(len(meters), bool)  # a meter that reports by exception never does
        self._silent = np.zeros(len(meters))  # rows since the last report
        self._unusable = np.zeros(len(meters))  # rows since the last usable value

    def _fields(self) -> Fields:
        return {
            "last": self.last,
            "gap": self.gap,
            "_previous_gap": self._previous_gap,
            "_reports": self._reports,
            "_regularity": self._regularity,
            "_repeats": self._repeats,
            "_silent": self._silent,
            "_unusable": self._unusable,
        }

    def save(self) -> Saved:
        return copy_fields(self._fields()) | nest("refusals", self.refusals.save())

    def restore(self, saved: Saved, was_at: Ints) -> None:
        carry_fields(self._fields(), saved, was_at)
        self.refusals.restore(part(saved, "refusals"), was_at)

    def fill(self, block: Block, may_hold: Bools) -> Held:
        """`may_hold` is false in each cell whose meter could not have been heard."""
        held = Held(block.value.copy(), np.zeros(may_hold.shape, bool), np.zeros(may_hold.shape, bool))
        pattern = np.hstack([block.reported, np.isfinite(block.value), np.isfinite(block.last), may_hold])
        changes = np.append(np.flatnonzero((pattern[1:] != pattern[:-1]).any(axis=1)) + 1, len(pattern))
        row, refused = 0, self.refusals.value
        unrefuted = np.isinf(refused)
        for end in changes.tolist():
            while row < end:
                reported = block.reported[row]
                self._note(reported, block.last[row])
                standing = ~reported & self._holds() & may_hold[row] & (unrefuted | (refused == self.last))
                held.values[row, standing] = self.last[standing]
                self._unusable = np.where(np.isfinite(held.values[row]), 0, self._unusable + 1)
                usual = self._usual_limits()
                held.overdue[row] = self._unusable >= np.where(
                    self._on_change & (self._reports > 0), self._patience, usual
                )
                held.resting[row] = standing & (self._silent >= usual)
                row += 1
                if row < end and self._settled(reported, held.values[row - 1], held.overdue[row - 1]):
                    self._repeat(block, held, row, end)
                    row = end
        return held

    def _settled(self, reported: Bools, values: Floats, overdue: Bools) -> bool:
        """Whether more rows with the same holes can teach nothing new."""
        regular = (self._regularity == 1) & (self.gap == 1) & (self._reports == _MEMORY)
        long_silent = self._silent >= self._usual_limits()
        settled = np.where(reported, regular & (self._previous_gap == 1), long_silent)
        return bool((settled & (np.isfinite(values) | overdue)).all())

    def _repeat(self, block: Block, held: Held, row: int, end: int) -> None:
        """What the loop would do from `row` to `end`, at once."""
        reported = block.reported[row]
        held.values[row:end, ~reported] = held.values[row - 1, ~reported]
        held.overdue[row:end], held.resting[row:end] = held.overdue[row - 1], held.resting[row - 1]
        self._repeats |= (block.last[row:end] == block.last[row - 1 : end - 1]).any(axis=0)
        self._silent += (end - row) * ~reported
        self._unusable += (end - row) * (self._unusable > 0)
        self.last = np.where(reported, block.last[end - 1], self.last)

    def _note(self, reported: Bools, value: Floats) -> None:
        self._silent += 1
        again = reported & (self._reports > 0)
        gap, repeated = self._silent, again & (value == self.last)
        regular = repeated | (np.abs(gap - self._previous_gap) <= 0.2 * gap + (gap > 2))
        judged = again & (repeated | (self._reports > 1))
        weight = 1 / np.maximum(self._reports - 1, 1)
        self._regularity += judged * weight * (regular - self._regularity)
        self._regularity[self._regularity > 0.95] = 1
        # An outage must not pass for the meter's rhythm.
        believed = np.where(self._reports > 2, np.minimum(gap, _MISSED * self.gap), gap)
        self.gap += again * weight * (believed - self.gap)
        self.gap[(self.gap > 1) & (self.gap < 1.05)] = 1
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
        on_time = np.bincount(self._source_of, (self._silent < self._usual_limits()) & np.isfinite(self.last))
        by_exception = (self._regularity < 0.5) | at_rest
        holds: Bools = self._on_change | (self._auto & by_exception & (on_time > 0)[self._source_of])
        return holds

    def _usual_limits(self) -> Floats:
        return np.where(
            self.gap > 0, np.maximum(_MISSED * self.gap, self._patience), _START_UP * self._patience
        )
