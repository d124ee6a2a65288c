"""The smallest set of meters without which the rest agree, and since when."""

from dataclasses import dataclass

import numpy as np

from monitor.baseline.baseline import Baseline
from monitor.baseline.horizons import CLIP, SCATTER, SINGLE
from monitor.baseline.layout import RELATIONS, ROUTINE, STEP, VIRTUAL, Residuals
from monitor.baseline.quarantine import Quarantine
from monitor.baseline.scan import Scan, examine, scan
from monitor.domain.arrays import Bools, Floats

_CANDIDATES = 5
_ONE_BY_ONE = 4  # after so many, the trouble is widespread, and all that still disagree are taken together
_PLAIN = 2.5  # residuals this large need no averaging to be told apart
_MOST_ROWS = 128
_ALIKE = 0.6  # the likeness of meters that usually move together
_MOVED = 2.5  # standard deviations from routine


@dataclass(frozen=True, slots=True)
class Sign:
    """The test that a meter failed worst."""

    meter: int
    test: int
    view: int
    rising: bool
    onset: int  # a row's number
    rule: int | None = None  # the switching rule that was broken, if that is the sign


def strongest_sign(found: Scan, recent: Quarantine, since: int) -> Sign:
    skip = max(since - found.first, 0)
    row = skip + int(np.argmax(found.worst[skip:] >= min(1.0, found.worst[skip:].max())))
    meter, number = int(np.argmax(found.score[row])), found.first + row
    tests = found.tests(slice(row, row + 1), [meter])[:, 0, :, 0]
    test, view = (int(index) for index in np.unravel_index(np.argmax(tests), tests.shape))
    if found.score[row, meter] > tests[test, view]:
        if found.stuck[row, meter] >= 1:
            return Sign(meter, SCATTER, STEP, False, number - int(recent.run[number - recent.first, meter]))
        return Sign(meter, SINGLE, STEP, False, number, int(np.argmax(found.out_of_turn[row])))
    if test in (SINGLE, SCATTER):
        excess = np.minimum(found.traces.statistic[SINGLE, : row + 1, view, meter] ** 2, CLIP**2) - 6.0
        length = int(np.argmax(np.cumsum(excess[::-1])))
        rising = found.traces.statistic[SINGLE, row, view, meter] > 0
    else:
        rising = found.traces.statistic[test, row, view, meter] > 0
        z = np.nan_to_num(found.residuals.z[: row + 1, view, meter])
        sums = np.cumsum((z - z[: len(z) // 2 + 1].mean() * (test < len(tests) - 1))[::-1]) * (
            1 if rising else -1
        )
        length = int(np.argmax(sums / np.sqrt(np.arange(1, len(sums) + 1))))
    return Sign(meter, test, view, bool(rising), number - length)


def blame(
    baseline: Baseline, recent: Quarantine, aside: Bools, found: Scan, onset: int, since: int
) -> list[int]:
    """Adds meters to `aside` from `onset`, likeliest first, until no test fails after `since`."""
    blamed: list[int] = []
    skip = max(since - found.first, 0)
    while (scores := found.score[skip:].max(axis=0)).max() >= 1:
        if len(blamed) >= _ONE_BY_ONE:
            chosen = np.argsort(-scores, kind="stable")[: int((scores >= 1).sum())].tolist()
        else:
            chosen = [_likeliest(baseline, recent, aside, found, onset, scores)]
        blamed += chosen
        aside[recent.since(onset), chosen] = True
        found = scan(baseline, recent, aside)
    return blamed


def _likeliest(
    baseline: Baseline, recent: Quarantine, aside: Bools, found: Scan, onset: int, scores: Floats
) -> int:
    """The meter whose own direction lies at the smallest angle to the whitened residual."""
    ranked: list[int] = np.argsort(-scores, kind="stable").tolist()
    first = max(onset, recent.end - _MOST_ROWS, found.first)
    if (stuck := found.stuck[-1]).max() >= 1:
        return int(np.argmax(stuck))
    z = np.nan_to_num(found.residuals.z[first - found.first :])
    scatter = np.sqrt((z[:, RELATIONS] ** 2).mean(axis=0)).max(axis=0)
    if scatter.max() < _PLAIN or found.tests(slice(first - found.first, None))[:, :, RELATIONS].max() < 1:
        # Two meters that check each other fail alike. The one that has also left its routine is the likelier.
        close = [meter for meter in ranked[:3] if scores[meter] > 0.85 * scores[ranked[0]]]
        return max(close, key=lambda meter: abs(z[:, ROUTINE, meter].mean()))
    present = recent.present(first, aside)
    candidates = [
        meter
        for meter in dict.fromkeys([*ranked[:2], *np.argsort(-scatter)[:_CANDIDATES].tolist()])
        if present[meter]
    ]
    left = []
    for meter in candidates:
        without = aside.copy()
        without[recent.since(onset), meter] = True
        left.append(np.log(examine(baseline, recent, without, first).distance).sum())
    return int(candidates[int(np.argmin(left))])


def departures(baseline: Baseline, recent: Quarantine, meters: list[int], onset: int) -> Floats:
    """Each meter's standard deviations from its routine since `onset`, with `meters` put back."""
    return _from_routine(baseline, examine(baseline, recent, recent.trusting(onset, meters), onset))


def _from_routine(baseline: Baseline, found: Residuals) -> Floats:
    z, horizons = found.z[:, ROUTINE], baseline.calibration.horizons
    # A plain mean of n rows is about as steady as a running mean with a span of half that.
    test = np.flatnonzero((np.arange(len(horizons.spans)) != SCATTER) & (2 * horizons.spans - 1 <= len(z)))[
        -1
    ]
    # A limit far above the spread says that history has shown little of that spread.
    spread = np.maximum(horizons.scale[test], baseline.calibration.rising_limit[test] / 11)[ROUTINE]
    moved: Floats = np.nan_to_num(z).mean(axis=0) / spread
    return moved


def _alone(baseline: Baseline, recent: Quarantine, found: Residuals, meter: int, onset: int) -> bool:
    """Whether it is about as far from the word of the meters that check it as from its routine."""
    spread = baseline.calibration.spread(recent.local[recent.since(onset)])[:, ROUTINE, meter]
    from_routine = np.nansum(found.z[:, ROUTINE, meter] * spread) * baseline.routine.sd[meter]
    from_others = np.nansum(found.z[:, VIRTUAL, meter] * found.sd[:, meter]) / baseline.design.scale[meter]
    return bool(baseline.cross_checked[meter] and from_others * from_routine > 0.6 * from_routine**2)


def companions(baseline: Baseline, recent: Quarantine, meters: list[int], onset: int) -> list[int]:
    """Meters that usually move with these, and have left their routine too. Then the water has moved."""
    residuals = examine(baseline, recent, recent.trusting(onset, meters), onset)
    if len(meters) == 1 and _alone(baseline, recent, residuals, meters[0], onset):
        return []
    moved = _from_routine(baseline, residuals)
    free = recent.present(onset, recent.aside) & (np.abs(moved) > _MOVED)
    found = [meter for meter in meters if abs(moved[meter]) > _MOVED]
    for meter in found:  # it grows as it goes
        likeness = baseline.routine.likeness[meter]
        along = (
            free
            & (np.abs(likeness) > _ALIKE)
            & (moved / np.where(likeness, likeness, 1) / moved[meter] > 0.5)
        )
        found += np.flatnonzero(along).tolist()
        free &= ~along
    return [meter for meter in found if meter not in meters]
