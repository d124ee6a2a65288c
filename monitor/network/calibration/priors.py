"""How far each kind of input may lastingly be from the model, before the readings have had their say."""

from enum import IntEnum

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.network.epanet.model import PRESSURE_VALVES, Link
from monitor.network.estimation.unknowns import Sigmas
from monitor.network.plant import Plant


class Kind(IntEnum):
    """Errors of one kind share a scale, which is learned. The first nine are as in `Sigmas`."""

    DEMAND, COMMON_DEMAND, DISTRICT_DEMAND, ROUGHNESS, COMMON_ROUGHNESS = range(5)
    SOURCE, VALVE, PUMP, HEIGHT, SURVEYED = range(5, 10)
    # How one time of day differs from the rest.
    HOURLY_DEMAND, HOURLY_COMMON, HOURLY_DISTRICT, HOURLY_DEVICE, HEAD_NOISE, FLOW_NOISE = range(10, 16)
    FIXED = 16


_UNCALIBRATED = Sigmas(0.5, 0.35, 0.2, 0.2, 0.1, 0.5, 1.0, 0.04, 0.5)
_SURVEYED, _UNPLACED = 0.25, 10.0  # m
LASTING = 0.5  # of a demand's variance; the rest is new at each row
DEMANDS = (Kind.DEMAND, Kind.COMMON_DEMAND, Kind.DISTRICT_DEMAND)
DEVICES = (Kind.SOURCE, Kind.VALVE, Kind.PUMP)


class Beliefs:
    """Variances are in the unknowns' units, and are those of a calibrated model until they are scaled."""

    def __init__(self, plant: Plant) -> None:
        model, metering, unknowns = plant.model, plant.metering, plant.unknowns
        self.kind: Ints = np.r_[
            np.where(model.junction, Kind.DEMAND, Kind.SOURCE),
            np.select(
                [model.are(*PRESSURE_VALVES, Link.FCV), model.are(Link.PUMP)],
                [Kind.VALVE, Kind.PUMP],
                Kind.ROUGHNESS,
            ),
            Kind.COMMON_DEMAND,
            Kind.COMMON_ROUGHNESS,
            np.full(len(unknowns.district_names), Kind.DISTRICT_DEMAND),
        ].astype(np.int64)
        self.of_demand, self.of_device = np.isin(self.kind, DEMANDS), np.isin(self.kind, DEVICES)
        # Whatever is read or followed row by row has nothing lasting to learn.
        self.followed = np.zeros(unknowns.size, dtype=bool)
        self.followed[np.flatnonzero(plant.reach)] = self.followed[metering.element[metering.of_demand]] = (
            True
        )
        self.followed[[len(model.nodes) + link for _, link, _ in metering.settings]] = True
        self.variance: Floats = np.where(self.of_demand, LASTING, 1.0) * ~self.followed

        height = unknowns.priors.meter_elevation**2
        self.offset_variance: Floats = np.where(
            metering.unplaced, _UNPLACED**2, metering.of_pressure * height
        )
        self.offset_kind: Ints = np.select(
            [metering.unplaced, metering.surveyed], [Kind.FIXED, Kind.SURVEYED], Kind.HEIGHT
        )

        self.learned: Bools = np.arange(len(Kind)) != Kind.FIXED
        self.learned[: len(_UNCALIBRATED)] = [
            getattr(unknowns.given, name) is None for name in Sigmas._fields
        ]
        self.learned[Kind.SURVEYED] = self.learned[Kind.HEIGHT]
        wider = np.r_[
            np.divide(_UNCALIBRATED, Sigmas()), _SURVEYED / Sigmas().meter_elevation, [2.0] * 6, 1.0
        ]
        self._widest = np.where(self.learned, wider**2, 1.0)
        # A scale that grew without limit would cover a shut pipe, which is better found.
        self.most: Floats = self._widest * np.where(np.arange(len(Kind)) < Kind.HOURLY_DEMAND, 3.0, 16.0)
        # No closure looks like a wrong pattern, and one that is not allowed for is blamed on the meters.
        self.most[[Kind.HOURLY_COMMON, Kind.HOURLY_DISTRICT]] = np.inf
        # Whoever has measured the meters' errors has likely calibrated the model too.
        self.expected = 0.0 if metering.has_sigma[metering.of_head].any() else 1.0

    def scales(self, disrepair: float) -> Floats:
        """Of each kind's variance: from 0 for a calibrated model to 1 for one that is not."""
        return self._widest**disrepair
