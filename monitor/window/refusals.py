"""A held value must not outlive a later word from its meter, even one that no row could take."""

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.compiled import compiled
from monitor.domain.saved import Fields, Saved, carry_fields, copy_fields
from monitor.window.samples import NEVER, Samples

_RECENT = 8  # samples of each meter, among which one that is sent again is known


class Refusals:
    def __init__(self, meters: int) -> None:
        self.value = np.full(meters, np.inf)  # of a meter's last word if that was refused, or else infinite
        self._last = np.full(meters, NEVER)  # the stamp of the sample that came last
        self._count = np.zeros(meters, np.int64)
        self._recent = np.zeros((_RECENT, meters), np.int64)  # each a stamp and a value, mixed

    def _fields(self) -> Fields:
        return {"value": self.value, "_last": self._last, "_count": self._count, "_recent": self._recent}

    def save(self) -> Saved:
        return copy_fields(self._fields())

    def restore(self, saved: Saved, was_at: Ints) -> None:
        carry_fields(self._fields(), saved, was_at)

    def heard(self, samples: Samples) -> None:
        """Call with all that comes, in the order of its coming."""
        _remember(samples.meter, samples.time, _bits(samples.value), self._last, self._count, self._recent)

    def taken(self, samples: Samples, newest: Ints) -> None:
        """Those that are no older than their meter's `newest` stamp now speak for it."""
        if not np.isinf(self.value).all():
            self.value[samples.meter[samples.time >= newest[samples.meter]]] = np.inf

    def refused(self, samples: Samples) -> None:
        if len(samples):
            last = samples[samples.time == self._last[samples.meter]]
            news = last[(self._recent[:, last.meter] == last.time ^ _bits(last.value)).sum(axis=0) == 1]
            self.value[news.meter] = news.value


def _bits(values: Floats) -> Ints:
    return values.view(np.int64)


@compiled
def _remember(meters: Ints, times: Ints, bits: Ints, last: Ints, count: Ints, recent: Ints) -> None:
    for at, meter in enumerate(meters):
        recent[count[meter] % _RECENT, meter], last[meter] = times[at] ^ bits[at], times[at]
        count[meter] += 1
