"""What a baseline takes from the stretches of history that were held out of its fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.baseline.falls import AFTER
from monitor.baseline.layout import ROUTINE, VIEWS
from monitor.baseline.spreads import Spreads
from monitor.diagnosis.signs.thresholds import Probes, Thresholds
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.saved import Saved, moved


def probes_of(inflows: Bools, floor: Floats | None = None, everyday: Floats | None = None) -> Probes:
    """Each meter in each view, and then the falls of pressure."""
    meters = len(inflows)
    family, none = np.r_[np.arange(VIEWS).repeat(meters), VIEWS], np.zeros(VIEWS * meters + 1)
    inflow = np.r_[np.tile(inflows, VIEWS), False]
    return Probes(
        meter=np.r_[np.tile(np.arange(meters), VIEWS), -1],
        family=family,
        weather=family == ROUTINE,
        inflow=inflow,
        episode=AFTER * (family == VIEWS),
        floor=none if floor is None else np.r_[floor.ravel(), 0.0],
        everyday=none
        if everyday is None
        else np.r_[np.tile(everyday, VIEWS), 0.0] * inflow * (family != ROUTINE),
    )


@dataclass(frozen=True, slots=True)
class Calibration:
    spreads: Spreads
    thresholds: Thresholds

    def keeping(self, older: Self, meters: Bools) -> Self:
        """With the older one's figures for these meters."""
        old, new = older.spreads, self.spreads
        spreads = Spreads(
            np.where(meters, old.by_hour, new.by_hour), np.where(meters, old.coverage, new.coverage)
        )
        return type(self)(
            spreads, self.thresholds.keeping(older.thresholds, np.r_[np.tile(meters, VIEWS), False])
        )

    def save(self) -> Saved:
        spreads = {"by_hour": self.spreads.by_hour, "coverage": self.spreads.coverage}
        return (
            spreads
            | {"inflows": self.thresholds.probes.inflow[: len(self.spreads.coverage)]}
            | self.thresholds.save()
        )

    @classmethod
    def restore(cls, saved: Saved, was_at: Ints) -> Self:
        spreads = Spreads(moved(saved["by_hour"], was_at, 1.0), moved(saved["coverage"], was_at, 1.0))
        before = len(saved["coverage"])
        probes = np.r_[
            np.where(was_at < 0, -1, was_at + before * np.arange(VIEWS)[:, None]).ravel(), VIEWS * before
        ]
        return cls(
            spreads, Thresholds.restore(probes_of(moved(saved["inflows"], was_at, False)), saved, probes)
        )
