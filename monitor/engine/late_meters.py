"""Meters that are always late, with rows and a baseline of their own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import GroupView, Rows
from monitor.domain.saved import Saved, carry, nest, part, places
from monitor.domain.settings import Settings
from monitor.engine.detector import Detector, budget
from monitor.window.assembly import Reject
from monitor.window.samples import Grid, Samples
from monitor.window.uploads import UploadRows

OnRows = Callable[[Ints, Rows, Floats], None]  # the meters, their rows and their estimates


class LateMeters:
    """Samples come and go by their meters' positions in the whole site."""

    def __init__(
        self,
        name: str,
        members: Ints,
        site: Sequence[Meter],
        settings: Settings,
        reject: Reject,
        saved: Saved,
    ) -> None:
        meters = [site[member] for member in members]
        self.name, self.members, self._grid = name, members, Grid.of(settings)
        self._position = np.full(len(site), -1)
        self._position[members] = np.arange(len(members))
        self._rows = UploadRows(
            meters, self._grid, lambda which, why: reject(members[which], why), part(saved, "rows")
        )
        self.detector = Detector(meters, settings, part(saved, "detector"), each=budget(settings, len(site)))
        self._bands = np.full((3, len(members)), np.nan)
        if "bands" in saved:
            carry(self._bands, saved["bands"], places([meter.tag for meter in meters], saved["rows/tags"]))

    def save(self) -> Saved:
        parts = nest("rows", self._rows.save()) | nest("detector", self.detector.save())
        return {"bands": self._bands.copy()} | parts

    @property
    def shown(self) -> Floats:
        """Each member's latest reading, then its estimate and bounds at that time."""
        return np.vstack([self._rows.latest, self._bands])

    @property
    def closed_until(self) -> int:
        return self._rows.closed_until

    @property
    def waiting(self) -> Samples:
        return self._rows.waiting.moved(self.members)

    def views(self) -> tuple[GroupView, ...]:
        return tuple(replace(view, name=f"{view.name} ({self.name})") for view in self.detector.views())

    def add(self, samples: Samples) -> Samples:
        """Takes its members' samples, and gives back the new ones whose rows have closed even here."""
        return self._rows.add(samples.moved(self._position)).moved(self.members)

    def judge(self, awaited: Ints, until: int, on_rows: OnRows) -> list[Report]:
        """The rows up to `until` that every awaited member has reached."""
        reached = int(self._rows.newest[self._position[awaited]].min(initial=until))
        reports = []
        for rows in self._rows.close(self._grid.last_row_by(reached)):
            judged = self.detector.judge(rows)
            reports += judged.reports
            on_rows(self.members, rows, judged.estimate)
            usable = np.isfinite(rows.values)
            last = len(usable) - 1 - np.argmax(usable[::-1], axis=0), np.arange(len(self.members))
            bands = [judged.estimate[last], judged.lower[last], judged.upper[last]]
            self._bands = np.where(usable.any(axis=0), bands, self._bands)
        return reports
