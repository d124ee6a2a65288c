"""What an engine must be told again after a cycle's inputs were lost."""

from collections.abc import Iterable, Sequence

import numpy as np

from monitor.domain.inputs import Input, Readings, SourceStatus
from monitor.domain.meters import Meter


class Recap:
    """Sources report only changes, so a link's state or a steady value might otherwise never come again."""

    def __init__(self, meters: Sequence[Meter]) -> None:
        self._sources = np.array([meter.source for meter in meters])
        self._statuses: dict[str, SourceStatus] = {}
        self._heard = np.zeros(len(meters), bool)
        self._time = np.zeros(len(meters), np.int64)
        self._value = np.zeros(len(meters))

    def note(self, inputs: Iterable[Input]) -> None:
        for item in inputs:
            if isinstance(item, SourceStatus):
                self._statuses[item.source] = item
            elif isinstance(item, Readings):
                self._heard[item.meter] = True
                self._time[item.meter], self._value[item.meter] = item.time, item.value

    def inputs(self) -> list[Input]:
        inputs: list[Input] = [*self._statuses.values()]
        for source in self._statuses:
            meters = np.flatnonzero(self._heard & (self._sources == source))
            inputs.append(Readings(source, meters, self._time[meters], self._value[meters]))
        return inputs
