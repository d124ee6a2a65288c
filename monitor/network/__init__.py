"""The state of a network, with bounds, from its model and its meters."""

from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from monitor.domain.meters import Meter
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
) -> Estimator:
    """Read an EPANET model. `meters_path` is only for messages about a meter's line."""
    from monitor.network.estimator import NetworkEstimator  # numba is slow to import
    from monitor.network.plant import open_plant

    return NetworkEstimator(open_plant(Path(inp), meters, priors, meters_path), ZoneInfo(timezone))


def open_linear_estimator(
    matrix: Path,
    meters: Sequence[Meter],
    timezone: str = "UTC",
    priors: Priors = _USUAL,
    *,
    meters_path: Path | None = None,
) -> Estimator:
    """Read the M of Z = MX. It has no patterns and no priors, so it ignores the zone and `priors`."""
    from monitor.network.linear import LinearEstimator
    from monitor.network.matrix import read_matrix

    return LinearEstimator(read_matrix(Path(matrix), meters, meters_path), meters)
