"""A model's thresholds: from its covariance at first, and then from how its probes have fared."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from monitor.diagnosis.pace import Pace
from monitor.diagnosis.signs.horizons import SCATTER
from monitor.diagnosis.signs.thresholds import Probes, Thresholds, calibrate, untried
from monitor.diagnosis.signs.time_series import TAIL, spreads
from monitor.diagnosis.tuning import MARGIN
from monitor.domain.arrays import Singles
from monitor.network.residuals.regime import WANDER
from monitor.window.rolling import RollingMatrix

_NARROWEST = 0.4  # share of their priors' spread that residuals are trusted to keep to


def by_priors(probes: Probes, pace: Pace) -> Thresholds:
    """Until there is a history, a mean is as sure as the covariance says."""
    flat = untried(probes, pace)
    gain = (2.0 * flat.horizons.spans[:, None] - 1) ** ((WANDER - 1) / 2)
    gain[SCATTER] = 1.0
    horizons = replace(flat.horizons, scale=flat.horizons.scale * gain)
    return replace(flat, horizons=horizons, falling=flat.falling * gain, rising=flat.rising * gain)


def by_history(history: RollingMatrix, probes: Probes, pace: Pace) -> tuple[Thresholds, float]:
    """And the share of the priors' spread that they are for, as priors allow for more than most sites do."""
    z = _less_excursions(history.values, pace)
    # The first rows say little, as all was new then, and any one day may have been quiet.
    shown = np.quantile(spreads(z[len(z) // 3 :], TAIL)[0], 0.75)
    least = np.clip((len(z) / pace.refit) ** -0.5, _NARROWEST, 1.0)
    spread = float(np.clip(MARGIN * shown, least, 1.0)) if shown else 1.0
    found = calibrate(z / np.float32(spread), history.stride, probes, pace)
    return found.keeping(by_priors(probes, pace), history.real.mean(axis=0) < 0.5), spread


def _less_excursions(z: Singles, pace: Pace) -> Singles:
    """An excursion counts only once it is over, or a growing leak would raise its own limit."""
    slow = uniform_filter1d(np.nan_to_num(z), pace.refit, axis=0, mode="constant")
    under_way = np.logical_and.accumulate((slow * slow[-1] > 0)[::-1])[::-1]
    under_way[: len(z) // 2] = False
    return np.where(under_way, np.float32(np.nan), z)
