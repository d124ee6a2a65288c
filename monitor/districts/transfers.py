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
    shape = mean(profiles[:, :DAYS] - mean(profiles[:, days[:DAYS, None] + _WEEKS], 2), 1) - before[:, None]
    transfers: list[Transfer] = []
    for taker in risen.tolist():
        left = np.linalg.norm(shape[fallen] + shape[taker], axis=1)
        giver = int(fallen[left.argmin()])
        moved = (shape[taker] - shape[giver]) / 2
        large = moved.mean() > _LEAST * min(daily[giver, 0], daily[taker, 0])
        if (
            large
            and left.min() < _LEFT * np.linalg.norm(moved)
            and all(giver != each.giver for each in transfers)
        ):
            transfers.append(Transfer(giver, taker, moved))
    return transfers
