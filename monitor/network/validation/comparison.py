"""A model's own solution beside the readings. Nothing is fitted, and nothing learned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import Rows
from monitor.domain.settings import FALSE_EVENTS
from monitor.domain.state import Priors
from monitor.network.epanet.model import Link
from monitor.network.estimation.estimator import NetworkEstimator
from monitor.network.opening import open_network
from monitor.network.plant import open_plant

Stated = Callable[[int], Mapping[str, bool]]  # whether each stated link is open at a time
_RUNNING = 0.1  # of a pump's greatest flow


@dataclass(frozen=True, slots=True)
class Comparison:
    """A column a meter, in m or L/s. A pressure is above its own sensor. NaN where there is none."""

    meters: tuple[Meter, ...]
    time: Ints
    measured: Floats
    modelled: Floats
    is_flow: Bools
    height: Floats  # of a pressure's sensor, and else 0

    @property
    def misfit(self) -> Floats:
        return self.modelled - self.measured


def compare(inp: Path, meters: Sequence[Meter], rows: Rows, zone: str, stated: Stated) -> Comparison:
    """The model is given what an operator sets: levels, statuses, speeds, settings and metered customers."""
    model, metering, *_ = open_network(inp, meters)
    node = np.where(metering.of_flow, 0, metering.element)
    given = (metering.of_source & model.tank[node]) | metering.of_demand
    told = [column for column, _ in metering.statuses] + [column for column, _, _ in metering.settings]
    columns = sorted([*metering.column[given].tolist(), *told])
    boundary, values = [meters[column] for column in columns], [rows.values[:, columns]]
    unsaid = model.are(Link.PUMP) & ~np.isin(np.arange(len(model.links)), [at for _, at in metering.statuses])
    for at in np.flatnonzero(metering.of_flow).tolist():
        if unsaid[link := metering.element[at]]:  # its flow says whether it runs, and no more
            unsaid[link], flow = False, rows.values[:, [metering.column[at]]]
            least = max(_RUNNING * np.nan_to_num(flow).max(initial=0.0), 2e-4)
            boundary.append(
                Meter(f"{metering.gauges[at].tag} runs", Quantity.STATUS, element=model.links[link])
            )
            values.append(np.where(np.isnan(flow), np.nan, flow > least))

    plain = NetworkEstimator(open_plant(inp, boundary, Priors(memory_days=0)), ZoneInfo(zone), FALSE_EVENTS)
    modelled = np.full((len(rows.time), len(metering.gauges)), np.nan)
    for row, (time, each) in enumerate(zip(rows.time.tolist(), np.hstack(values), strict=True)):
        plain.stated = stated(time)
        if not plain.fit_row(time, each, ()).withdrawn and plain.fit:
            modelled[row] = metering.predicted(plain.fit.trial.solution)
    # A reservoir has no height, so a pressure there says nothing without its sensor's.
    pressure = np.array([each.quantity is Quantity.PRESSURE for each in metering.gauges], dtype=bool)
    kept = np.flatnonzero(~given & ~(metering.of_source & pressure & ~metering.surveyed))
    unit, datum = np.where(metering.of_flow, 1000.0, 1.0)[kept], metering.datum[kept]
    return Comparison(
        tuple(metering.gauges[at] for at in kept),
        rows.time,
        (rows.values[:, metering.column] / metering.scale)[:, kept] * unit,
        (modelled[:, kept] - datum) * unit,
        metering.of_flow[kept],
        datum,
    )
