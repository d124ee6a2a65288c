"""Stamps from the future: a lone one is wild, and a steady lead is a clock that is wrong."""

import numpy as np

from monitor.domain.arrays import Ints
from monitor.domain.saved import Saved, carry
from monitor.window.samples import NEVER, Samples
from monitor.window.watermark import Sorted


class Skew:
    """Nothing is measured after it arrives, so whichever clock is wrong, arrival is the best guess."""

    def __init__(self, source_of: Ints, leeway: int) -> None:
        self._source_of, self._leeway = source_of, leeway
        self._lead = np.full(len(source_of), NEVER)  # of each meter's latest stamp, if that was ahead

    def save(self) -> Saved:
        return {"lead": self._lead.copy()}

    def restore(self, saved: Saved, was_at: Ints) -> None:
        carry(self._lead, saved["lead"], was_at)

    def admit(self, samples: Samples, now: int) -> Sorted:
        future = samples.time > now + 2 * self._leeway
        before = self._lead.copy() if future.any() else self._lead
        self._lead[samples.meter] = NEVER
        if not future.any():
            return Sorted(samples, samples[future])
        oldest, newest = samples.span(len(self._lead))
        ahead = np.flatnonzero((oldest > now + self._leeway) & (newest > now + 2 * self._leeway))
        self._lead[ahead] = newest[ahead] - now

        # A lead is believed once seen twice: from that meter before, or from another of its source.
        leads = np.sort(self._lead[self._source_of == self._source_of[samples.meter[0]]])
        lead = self._lead[ahead]
        alike = np.searchsorted(leads, lead + self._leeway) - np.searchsorted(leads, lead - self._leeway)
        steady = ahead[(alike > 1) | (np.abs(lead - before[ahead]) < self._leeway)]
        shift = np.zeros(len(self._lead), np.int64)
        shift[steady] = self._lead[steady]
        moved = shift[samples.meter]
        wild = future & (moved == 0)
        accepted = Samples(samples.meter, samples.time - moved, samples.value)[~wild]
        return Sorted(accepted, samples[wild], restamped=int(np.count_nonzero(moved)))
