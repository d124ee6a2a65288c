"""Tanks' areas, from how their levels answer the flows."""

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.averages import mean

DAYS = 56  # that they are found from
_FEWEST_HOURS = 72
_EXPLAINED = 0.8


def find_areas(net: Floats, rises: Floats) -> Floats:
    """From the net inflow, as days by hours, and each tank's rate of rise beside it. NaN if they do not tell.

    Customers repeat themselves from day to day, and pumps do not. What is left of the inflow without the
    daily pattern must go into the tanks.
    """
    both = np.concatenate([net[..., None], rises], axis=2).astype(float)
    both[np.isnan(both).any(2)] = np.nan
    both -= mean(both, 0)
    both -= mean(both, 1)[:, None]
    hours = both[np.isfinite(both).all(2)]
    if len(hours) >= _FEWEST_HOURS:
        areas = np.linalg.lstsq(hours[:, 1:], hours[:, 0])[0]
        stored, whole = ((hours[:, 1:] @ areas) ** 2).sum(), (hours[:, 0] ** 2).sum()
        if (areas > 0).all() and stored > _EXPLAINED * whole:
            # The customers' own changes move the level too, which makes the areas seem smaller.
            return np.asarray(areas * np.sqrt(whole / stored))
    return np.full(rises.shape[2], np.nan)
