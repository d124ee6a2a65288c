"""The state of a network, with bounds, from its model and its meters."""

from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from monitor.domain.meters import Meter
from monitor.domain.settings import FALSE_EVENTS, AlphaBound
from monitor.domain.state import Estimator, Priors

__all__ = ["Estimator", "Priors", "open_estimator", "open_linear_estimator"]

_USUAL = Priors()


def open_estimator(
    inp: Path,
    meters: Sequence[Meter],
    timezone: str = "UTC",
    priors: Priors = _USUAL,
    *,
    meters_path: Path | None = None,
    false_events: float = FALSE_EVENTS,
    valves: Path | None = None,
    crs: str = "",
) -> Estimator:
    """Read an EPANET model. `meters_path` is only for messages about a meter's line.

    `false_events` is the ceiling on events from noise alone, a year.
    """
    from monitor.network.estimation.estimator import NetworkEstimator  # numba is slow to import
    from monitor.network.isolation import Isolator
    from monitor.network.plant import open_plant
    from monitor.network.valves import find_valves

    plant = open_plant(Path(inp), meters, priors, meters_path)
    found = find_valves(plant.model, valves)
    isolator = Isolator(Path(inp), plant.model, found) if found else None
    return NetworkEstimator(plant, ZoneInfo(timezone), false_events, isolator, crs)


def open_linear_estimator(
    matrix: Path,
    meters: Sequence[Meter],
    *,
    meters_path: Path | None = None,
    alpha_bounds: Sequence[AlphaBound] = (),
    false_events: float = FALSE_EVENTS,
) -> Estimator:
    """Read the M of Z = MX."""
    from monitor.network.linear.estimator import LinearEstimator
    from monitor.network.linear.matrix import read_matrix

    return LinearEstimator(read_matrix(Path(matrix), meters, meters_path, alpha_bounds), meters, false_events)
