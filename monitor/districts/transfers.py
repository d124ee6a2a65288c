"""Finds water that has moved between districts: one's flow falls, hour for hour, as the other's rises."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Singles
from monitor.domain.averages import mean, median

DAYS = 2  # that it must have lasted
_WEEKS = np.array([7, 14])
_SURE = 3.0  # times a day's usual difference from the weeks before
_LEAST = 0.15  # of the smaller district's flow
_LEFT = 0.3  # of the change, that the two together may still show
_MOST_LEFT = 0.4  # however noisy they are: a season that ends in one and begins in another leaves more


@dataclass(frozen=True, slots=True)
class Transfer:
    giver: int
    taker: int
    moved: Floats  # by blocks


def find_transfers(profiles: Singles) -> list[Transfer]:
    """From districts by days by blocks, the latest day first."""
    days = np.arange(profiles.shape[1] - _WEEKS[-1])
    daily = profiles.mean(2, dtype=float)
    surprise = daily[:, days] - mean(daily[:, days[:, None] + _WEEKS])
    before = median(surprise[:, DAYS + 1 :])
    usual = median(np.abs(surprise[:, DAYS + 1 :] - before[:, None]))
    change = surprise[:, :DAYS] - before[:, None]
    # A leak in one district a few days after a repair in another is no transfer: both must be new.
    least = np.maximum(_SURE * usual, 2 * np.abs(surprise[:, DAYS + 1] - before))
    risen, fallen = (np.flatnonzero((sign * change).min(1) > least) for sign in (1, -1))
    if not (len(risen) and len(fallen)):
        return []
    departures = profiles[:, days] - mean(profiles[:, days[:, None] + _WEEKS], 2) - before[:, None, None]
    shape = mean(departures[:, :DAYS], 1)
    transfers: list[Transfer] = []
    for taker in risen.tolist():
        left = np.linalg.norm(shape[fallen] + shape[taker], axis=1)
        giver = int(fallen[left.argmin()])
        moved = (shape[taker] - shape[giver]) / 2
        large = moved.mean() > _LEAST * min(daily[giver, 0], daily[taker, 0])
        size = np.linalg.norm(moved)
        # The two together stray from hour to hour on any day, but their means must still agree.
        (stray,) = median(np.linalg.norm(departures[[giver, taker], DAYS + 1 :].sum(0), axis=1)[None])
        hourly = left.min() < min(np.hypot(_LEFT * size, np.nan_to_num(stray)), _MOST_LEFT * size)
        kept = hourly and abs((shape[giver] + shape[taker]).mean()) < _LEFT * size / np.sqrt(len(moved))
        if large and kept and all(giver != each.giver for each in transfers):
            # It may have begun partway through the first day, whose earlier hours would then halve it.
            latest, first = (departures[taker, :DAYS] - departures[giver, :DAYS]) / 2
            transfers.append(Transfer(giver, taker, np.where(first < latest / 2, latest, moved)))
    return transfers
