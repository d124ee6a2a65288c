"""The journal's steps as today's meters table would have had them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.inputs import Input, Readings
from monitor.domain.meters import Meter, Reporting
from monitor.domain.settings import Clock
from monitor.runtime.steps import Steps
from monitor.store.journal import Entry, Journal
from monitor.store.rosters import Roster
from monitor.store.units import Conversion, UnitChange
from monitor.window.samples import NEVER


class PastSteps(Steps):
    """Readings are in today's units, and no value is held through a time when its meter was not listed."""

    def __init__(
        self,
        journal: Journal,
        meters: Sequence[Meter],
        after: int,
        changes: Sequence[UnitChange],
        clock: Clock,
    ) -> None:
        super().__init__(journal, meters, after)
        self._meters, self._convert = meters, Conversion(changes, [meter.tag for meter in meters])
        self._held = np.array([meter.reporting is Reporting.ON_CHANGE for meter in meters]) & (
            clock is Clock.WALL
        )
        self._unlisted_at = np.full(len(meters), NEVER)  # until its next reading
        self._listed: Roster | None = None

    def _in_todays_terms(self, entry: Entry) -> Iterator[Input]:
        if entry.roster is not self._listed:
            self._listed = entry.roster
            gone = self._held & (self._today.places_in(entry.roster) < 0) & (self._unlisted_at == NEVER)
            self._unlisted_at[gone] = entry.time
            for at in np.flatnonzero(gone).tolist():
                yield Readings(
                    self._meters[at].source, np.array([at]), np.array([entry.time]), np.array([np.nan])
                )
        for item in super()._in_todays_terms(entry):
            yield self._resumed(self._convert(item)) if isinstance(item, Readings) else item

    def _resumed(self, batch: Readings) -> Readings:
        """A server gives a value that has not changed with its old stamp, which would not end the gap."""
        since = self._unlisted_at[batch.meter]
        self._unlisted_at[batch.meter] = NEVER
        return replace(batch, time=np.where(since > NEVER, np.maximum(batch.time, since + 1), batch.time))
