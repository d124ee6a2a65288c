"""The snapshots as one problem: lasting errors that they share, and passing ones that each has to itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.domain.arrays import Floats
from monitor.network.calibration.known import Defect, lost, switched
from monitor.network.calibration.priors import LASTING, Beliefs, Kind
from monitor.network.calibration.snapshots import Snapshot
from monitor.network.estimation.boundaries import Boundaries, Read
from monitor.network.estimation.fit import Trial, try_point
from monitor.network.estimation.unknowns import Case
from monitor.network.plant import Plant

_HOURLY = 0.05  # of a row's variance belongs to its time of day, so no number of days averages it away
_HOURLY_DEVICE = 0.02
_LEAST_HEAD = 0.005  # m: a mean of steady states is not quite a steady state


@dataclass(frozen=True, slots=True)
class Errors:
    lasting: Floats
    passing: Floats  # a row for each snapshot
    defects: dict[Defect, float]

    def plus(self, other: "Errors", share: float) -> "Errors":
        return Errors(
            self.lasting + share * other.lasting,
            self.passing + share * other.passing,
            {defect: max(flow + share * other.defects[defect], 0.0) for defect, flow in self.defects.items()},
        )


class Problem:
    """The snapshots, and what is believed of them before any fit."""

    def __init__(self, plant: Plant, beliefs: Beliefs, snapshots: Sequence[Snapshot], noise: Floats) -> None:
        # Each solve starts from the one before, so those that are most alike go together.
        snapshots = sorted(
            snapshots, key=lambda each: (each.state["status"].tobytes(), each.means["demand"].sum())
        )
        self.plant, self.beliefs, self.snapshots = plant, beliefs, snapshots
        self._boundaries = Boundaries(plant)
        self.readings = np.array([each.readings for each in snapshots])
        self.rows = np.array([each.rows for each in snapshots])
        self.given, self.free, self.start = (self._of_unknowns(name) for name in ("given", "free", "start"))
        self.is_free = self.free > 0.5
        shares = 1 / np.maximum([each.seen for each in snapshots], 1.0) + _HOURLY
        self.noise = np.array([each.means["noise"] for each in snapshots]) * noise * shares
        self.noise += np.where(plant.metering.of_head, _LEAST_HEAD**2, 1e-14)
        share = (1 / np.maximum(self.rows, 1.0) + _HOURLY)[:, None]
        usual = beliefs.of_demand * (1 - LASTING) * share + beliefs.of_device * _HOURLY_DEVICE
        self.passing = np.where(self.is_free, self.free**2, usual)
        hourly = np.full(len(Kind), Kind.HOURLY_DEVICE)
        hourly[: Kind.ROUGHNESS] = Kind.HOURLY_DEMAND, Kind.HOURLY_COMMON, Kind.HOURLY_DISTRICT
        self.passing_kind = np.where(self.is_free, Kind.FIXED, hourly[beliefs.kind])
        self.leak_variance = (0.2 * max(np.abs(each.means["demand"]).sum() for each in snapshots)) ** 2

    def cases(self, defects: dict[Defect, float]) -> list[Case]:
        opened = self.plant.controls.opened
        return [each.case(opened, switched(defects), lost(defects)) for each in self.snapshots]

    def solve(self, errors: Errors) -> list[Trial]:
        return list(self.solving(errors))

    def solving(self, errors: Errors) -> Iterator[Trial]:
        points = errors.lasting + errors.passing + self.given
        return (try_point(self.plant, *each) for each in zip(self.cases(errors.defects), points, strict=True))

    def begin(self, lasting: Floats, defects: dict[Defect, float]) -> Errors:
        """A start, with sources and valves where their own meters put them."""
        metering, lasting = self.plant.metering, lasting * ~self.is_free.all(axis=0)
        points = np.where(self.is_free, self.start, lasting) + self.given
        for case, point, readings, snapshot in zip(
            self.cases(defects), points, self.readings, self.snapshots, strict=True
        ):
            read = metering.of_source & np.isfinite(readings)
            nodes = metering.element[read]
            point[nodes] = ((readings[read] - case.head[nodes]) / case.node_sigma[nodes]).clip(-5, 5)
            self._boundaries.restart(case, point, Read(readings, np.sqrt(snapshot.means["noise"])))
        return Errors(lasting, np.where(self.is_free, points - self.given - lasting, 0.0), defects)

    def tightened(self, errors: Errors, trials: list[Trial]) -> tuple[Errors, list[Trial]]:
        """With no valve left wide open against its loggers, as no step could shut it in again."""
        points = (before := errors.lasting + errors.passing + self.given).copy()
        for at, case in enumerate(self.cases(errors.defects)):
            self._boundaries.tighten(case, points[at], self.readings[at], trials[at].solution)
        if not (moved := (points - before) * self.is_free).any():
            return errors, trials
        errors = replace(errors, passing=errors.passing + moved)
        return errors, self.solve(errors)

    def _of_unknowns(self, name: str) -> Floats:
        values = np.array([each.means[name] for each in self.snapshots])
        return np.pad(values, ((0, 0), (0, self.plant.unknowns.size - values.shape[1])))
