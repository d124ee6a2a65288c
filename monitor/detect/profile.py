"""What each meter usually reads at this time of the week."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from monitor.domain.arrays import Floats, Ints
from monitor.domain.times import DAY, MINUTE

_FINEST_SLOT = 20 * MINUTE
_LEAST_DAYS = 2.5
_MOST_SHAPES = 12
_TRUST = 3.0  # days of its own that a weekday needs to count as much as the broader pattern
_THURSDAY = 3  # the weekday of the epoch


@dataclass(frozen=True, slots=True)
class Profile:
    """The few shapes that make up all the meters' weekly patterns. They serve as meters that never fail."""

    shapes: Floats  # slots of the week by shapes

    def at(self, local: Ints) -> Floats:
        slots = len(self.shapes) // 7
        return _between(self.shapes, (local + _THURSDAY * DAY) % (7 * DAY) * slots / DAY)


def learn_profile(local: Ints, values: Floats, step: int) -> tuple[Profile, Floats]:
    """Also gives each row's shapes as the other days foretell them, so that no row predicts itself."""
    slots = max(DAY // max(step, _FINEST_SLOT), 1)
    position = local % DAY * slots / DAY
    days, day = np.unique(local // DAY, return_inverse=True)
    if len(days) < 3 or np.ptp(local) < _LEAST_DAYS * DAY:
        return Profile(np.empty((7, 0))), np.empty((len(local), 0))

    below, share = position.astype(int), position % 1
    cells = np.concatenate([day * slots + below, day * slots + (below + 1) % slots])
    spread = csr_array(
        (np.concatenate([1 - share, share]), (cells, np.tile(np.arange(len(day)), 2))),
        (len(days) * slots, len(day)),
    )
    sums = (spread @ np.column_stack([values, np.ones(len(day))])).reshape(len(days), slots, -1)
    sums /= np.maximum(sums[..., -1:], 1)  # a day counts once, however many rows it has
    sums[..., :-1] -= _trend(sums, days)[:, None] * sums[..., -1:]
    weekday = (days + _THURSDAY) % 7
    by_weekday = np.stack([sums[weekday == each].sum(axis=0) for each in range(7)])
    table = _blend(by_weekday, np.arange(7), 0.0).reshape(7 * slots, -1)
    held_out = _blend(by_weekday, weekday, sums)
    foretold = (1 - share[:, None]) * held_out[day, below] + share[:, None] * held_out[
        day, (below + 1) % slots
    ]

    # Leaving a day out shifts the mean away from that day, which a regression would exploit.
    centre = table.mean(axis=0)
    foretold -= held_out.mean(axis=1)[day] - table.reshape(7, slots, -1).mean(axis=1)[weekday[day]] + centre
    skill = (foretold * values).sum(axis=0) / np.sqrt((foretold**2).sum(axis=0) * len(day) + 1e-12)
    weights = np.where(skill > 0.15, skill, 0.0)
    _, strength, directions = np.linalg.svd((table - centre) * weights, full_matrices=False)
    count = min(int((strength > 0.01 * np.sqrt(len(table))).sum()), _MOST_SHAPES, len(day) // 24)
    to_shapes = weights[:, None] * directions[:count].T * np.sqrt(len(table)) / strength[:count]
    return Profile((table - centre) @ to_shapes), foretold @ to_shapes


def _trend(sums: Floats, days: Ints) -> Floats:
    """Each day's level over the week around it, so that a leak is not taken for a weekday's habit."""
    nearest = np.clip(days, days[0] + 3, max(days[-1] - 3, days[0] + 3))
    totals = np.concatenate([np.zeros((1, sums.shape[2])), np.cumsum(sums.sum(axis=1), axis=0)])
    week = (
        totals[np.searchsorted(days, nearest + 3, side="right")] - totals[np.searchsorted(days, nearest - 3)]
    )
    whole = week[:, -1:] > 5 * sums.shape[1]
    return np.where(whole, week[:, :-1] / np.maximum(week[:, -1:], 1), 0.0)


def _blend(by_weekday: Floats, weekday: Ints, without: Floats | float) -> Floats:
    """The weekday's own mean, leaning on working days or weekends, which lean on all days."""
    weekend = (weekday >= 5)[:, None, None]
    every = by_weekday.sum(axis=0) - without + np.zeros(weekend.shape)
    alike = np.where(weekend, by_weekday[5:].sum(axis=0), by_weekday[:5].sum(axis=0)) - without
    mean: Floats = every[..., :-1] / (every[..., -1:] + 0.01)
    for sums, trust in ((alike, 0.5), (by_weekday[weekday] - without, _TRUST)):
        mean = (sums[..., :-1] + trust * mean) / (sums[..., -1:] + trust)
    return mean


def _between(table: Floats, position: Floats) -> Floats:
    below, share = position.astype(int), position[:, None] % 1
    values: Floats = (1 - share) * table[below % len(table)] + share * table[(below + 1) % len(table)]
    return values
