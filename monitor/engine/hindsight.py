"""A second judge of the whole site, with the model, whose rows wait for the late meters."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.findings import Report
from monitor.domain.meters import Meter
from monitor.domain.results import Rows
from monitor.domain.saved import Saved, moved, nest, part, places
from monitor.domain.settings import Settings
from monitor.engine.detector import Detector
from monitor.engine.modelled import Modelled

_MOST_ROWS = 48  # in a step, so that an upload does not hold up the live rows


class Hindsight:
    def __init__(self, meters: Sequence[Meter], settings: Settings, live: Modelled, saved: Saved) -> None:
        """It begins from its own saved state or, with `reached`, from the live detector's and model's."""
        self._tags = [meter.tag for meter in meters]
        self.modelled = live.twin(part(saved, "network"))
        self.detector = Detector(meters, settings, saved, self.modelled)
        self.reached: int = saved["reached"]  # it has judged every row up to this time
        self.behind = False  # it has complete rows still to judge
        self._rows: dict[int, Floats] = {}  # that wait, by time
        if rows := part(saved, "rows"):
            values = moved(rows["values"], places(self._tags, rows["tags"]), np.nan)
            self._rows = dict(zip(rows["time"].tolist(), values, strict=True))

    def save(self) -> Saved:
        rows = self._waiting(sorted(self._rows))
        return (
            {"reached": self.reached}
            | nest("rows", {"tags": list(self._tags), "time": rows.time, "values": rows.values})
            | nest("network", self.modelled.save())
            | self.detector.save()
        )

    def add(self, meters: Ints, rows: Rows) -> None:
        """These meters' part of some rows, live or late."""
        for time, values in zip(rows.time.tolist(), rows.values, strict=True):
            if time > self.reached and (read := np.isfinite(values)).any():
                row = self._rows.setdefault(time, np.full(len(self._tags), np.nan))
                row[meters[read]] = values[read]

    def rewind(self, time: int) -> None:
        """The live rows have begun again from this time."""
        self._rows = {then: row for then, row in self._rows.items() if then < time}
        self.reached = min(self.reached, time - 1)

    def judge(self, until: int, at_once: bool) -> list[Report]:
        """The rows up to a time at which they are complete, or the first few of them."""
        if until <= self.reached:
            self.behind = False
            return []
        due = sorted(time for time in self._rows if time <= until)
        rows = self._waiting(due if at_once else due[:_MOST_ROWS])
        for time in rows.time.tolist():
            del self._rows[time]
        self.behind = len(rows.time) < len(due)
        self.reached = int(rows.time[-1]) if self.behind else until
        return self.detector.judge(rows).reports

    def _waiting(self, times: list[int]) -> Rows:
        values = np.reshape([self._rows[time] for time in times], (-1, len(self._tags)))
        return Rows(np.array(times, np.int64), values)
