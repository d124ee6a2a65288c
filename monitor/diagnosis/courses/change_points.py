"""Onsets and ends. Each is the row from which the odds for the change add up to the most."""

import numpy as np

from monitor.diagnosis.signs.horizons import LEVEL, SCATTER, SINGLE, Horizons
from monitor.diagnosis.tuning import CLIP, STANDS_OUT, WANING, WOBBLE
from monitor.domain.arrays import Floats, Singles

_NOISE = 2.0  # times the usual variance: the plant is unsettled after a fault


def change_point(odds: Floats) -> int:
    """From each row's log odds that the change has happened. Rows that say nothing are left before it."""
    return len(odds) - 1 - int(np.argmax(np.cumsum(odds[::-1])))


def gathered(odds: Floats) -> Floats:
    """At each row, the odds from the best change point before it: Page's cumulative sum."""
    total = np.cumsum(odds)
    since: Floats = total - np.minimum(np.minimum.accumulate(total), 0.0)
    return since


def odds_of_absence(z: Floats, foretold: Floats, misfit: Floats) -> Floats:
    """For each row, the log odds that a cause is absent. Each array is by its meters, in their spreads."""
    variance = np.maximum(misfit / _NOISE, 1.0)
    size = np.abs(foretold)
    left = z * np.sign(foretold + 1e-300)
    left -= np.clip(left, WANING * size, size)
    odds: Floats = np.nansum((left**2 / variance - z**2) / _NOISE + np.log(variance), axis=1) / 2
    return odds


def _onset_of_step(z: Floats, horizons: Horizons) -> int:
    """The row since which one probe's mean stands out the most from how means of that length vary."""
    rows = np.arange(1, len(z) + 1)
    tests = np.arange(len(horizons.spans)) != SCATTER
    spread = np.interp(np.log(rows), np.log(2 * horizons.spans[tests] - 1), np.log(horizons.scale[tests, 0]))
    # A little is added for length: where the noise is slow, a step is as plain after one row as after many.
    spread = np.exp(spread) * rows**-WOBBLE
    return len(z) - 1 - int(np.argmax(np.abs(np.cumsum(np.nan_to_num(z[::-1]))) / rows / spread))


def onset_of_sign(statistics: Singles, z: Singles, test: int, horizons: Horizons) -> int:
    """Before anything is known of a cause but that this test of one probe has failed in the latest row."""
    if test in (SINGLE, SCATTER):
        return change_point(np.minimum(statistics[SINGLE] ** 2, CLIP**2).astype(float) - STANDS_OUT**2)
    return _onset_of_step(
        (z if test == len(statistics) + LEVEL else statistics[SINGLE]).astype(float), horizons
    )
