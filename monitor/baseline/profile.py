"""What each meter usually reads at this time of the week."""

from dataclasses import dataclass

import numpy as np

from monitor.domain.arrays import Floats, Ints
from monitor.domain.compiled import compiled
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
        position = (local + _THURSDAY * DAY) % (7 * DAY) * (len(self.shapes) // 7) / DAY
        below = position.astype(int)
        return _between(
            self.shapes, below % len(self.shapes), (below + 1) % len(self.shapes), position - below
        )


def learn_profile(local: Ints, values: Floats, step: int) -> tuple[Profile, Floats]:
    """Also gives each row's shapes as the other days foretell them, so that no row predicts itself."""
    slots = max(DAY // max(step, _FINEST_SLOT), 1)
    position = local % DAY * slots / DAY
    days, day = np.unique(local // DAY, return_inverse=True)
    if len(days) < 3 or np.ptp(local) < _LEAST_DAYS * DAY:
        return Profile(np.empty((7, 0))), np.empty((len(local), 0))

    slot, share = position.astype(int), position % 1
    below, above = day * slots + slot, day * slots + (slot + 1) % slots
    sums = _sums(values, below, above, share, len(days) * slots).reshape(len(days), slots, -1)
    sums /= np.maximum(sums[..., -1:], 1)  # a day counts once, however many rows it has
    sums -= _trend(sums, days)[:, None] * sums[..., -1:]
    weekday = (days + _THURSDAY) % 7
    by_weekday = np.tensordot(weekday == np.arange(7)[:, None], sums, 1)
    broader = np.stack([by_weekday[:5].sum(axis=0), by_weekday[5:].sum(axis=0)])
    table = _blend(by_weekday, broader, np.arange(7), np.zeros_like(by_weekday))
    held_out = _blend(by_weekday, broader, weekday, sums)

    # Leaving a day out shifts the mean away from that day, which a regression would exploit.
    daily = table.mean(axis=1)
    held_out -= (held_out.mean(axis=1) - daily[weekday] + daily.mean(axis=0))[:, None]
    held_out, table = (
        held_out.reshape(len(days) * slots, -1),
        table.reshape(7 * slots, -1) - daily.mean(axis=0),
    )
    foretold = _between(held_out, below, above, share)
    squares = np.einsum("ij,ij->j", foretold, foretold)
    skill = np.einsum("ij,ij->j", foretold, values) / np.sqrt(squares * len(day) + 1e-12)
    weights = np.where(skill > 0.15, skill, 0.0)
    strength, directions = np.linalg.eigh(table.T @ table * np.outer(weights, weights) / len(table))
    count = min(int((strength > 0.01**2).sum()), _MOST_SHAPES, len(day) // 24)
    to_shapes = weights[:, None] * directions[:, ::-1][:, :count] / np.sqrt(strength[::-1][:count])
    return Profile(table @ to_shapes), _between(held_out @ to_shapes, below, above, share)


def _trend(sums: Floats, days: Ints) -> Floats:
    """Each day's level over the week around it, so that a leak is not taken for a weekday's habit."""
    nearest = np.clip(days, days[0] + 3, max(days[-1] - 3, days[0] + 3))
    totals = np.concatenate([np.zeros((1, sums.shape[2])), np.cumsum(sums.sum(axis=1), axis=0)])
    week = (
        totals[np.searchsorted(days, nearest + 3, side="right")] - totals[np.searchsorted(days, nearest - 3)]
    )
    whole = week[:, -1:] > 5 * sums.shape[1]
    trend = np.where(whole, week / np.maximum(week[:, -1:], 1), 0.0)
    trend[:, -1] = 0.0
    return trend


@compiled
def _sums(values: Floats, below: Ints, above: Ints, share: Floats, cells: int) -> Floats:
    """Each row is shared between two cells. The last column counts the rows."""
    sums = np.zeros((cells, values.shape[1] + 1))
    for row in range(len(values)):
        for cell, weight in ((below[row], 1 - share[row]), (above[row], share[row])):
            target = sums[cell]
            for meter in range(values.shape[1]):
                target[meter] += weight * values[row, meter]
            target[-1] += weight
    return sums


@compiled
def _blend(by_weekday: Floats, broader: Floats, weekday: Ints, without: Floats) -> Floats:
    """The weekday's own mean, leaning on working days or weekends, which lean on all days."""
    days, slots, meters = len(weekday), without.shape[1], without.shape[2] - 1
    means = np.empty((days, slots, meters))
    for day in range(days):
        for slot in range(slots):
            mean, left_out, weekend = means[day, slot], without[day, slot], int(weekday[day] >= 5)
            own, alike, other = (
                by_weekday[weekday[day], slot],
                broader[weekend, slot],
                broader[1 - weekend, slot],
            )
            per_any = 1 / (alike[-1] + other[-1] - left_out[-1] + 0.01)
            per_alike, per_own = 1 / (alike[-1] - left_out[-1] + 0.5), 1 / (own[-1] - left_out[-1] + _TRUST)
            for meter in range(meters):
                of_any = (alike[meter] + other[meter] - left_out[meter]) * per_any
                of_alike = (alike[meter] - left_out[meter] + 0.5 * of_any) * per_alike
                mean[meter] = (own[meter] - left_out[meter] + _TRUST * of_alike) * per_own
    return means


@compiled
def _between(table: Floats, below: Ints, above: Ints, share: Floats) -> Floats:
    values = np.empty((len(share), table.shape[1]))
    for row in range(len(share)):
        first, second, part = table[below[row]], table[above[row]], share[row]
        for column in range(table.shape[1]):
            values[row, column] = (1 - part) * first[column] + part * second[column]
    return values
