"""The times of which a meter's readings have been taken, so that files may overlap or come in any order."""

import numpy as np

from monitor.domain.arrays import Bools, Ints
from monitor.domain.inputs import OLDEST
from monitor.domain.times import HOUR

Spans = list[list[int]]  # the first and last stamp of each unbroken run, oldest first
_MOST_GAPS = 200  # beyond that, the narrowest are forgotten


def covered(spans: Spans, times: Ints) -> Bools:
    edges = np.array(spans, np.int64).reshape(-1, 2) + np.array([0, 1])
    within: Bools = np.searchsorted(edges.ravel(), times, side="right") % 2 == 1
    return within


def extended(spans: Spans, times: Ints, step: int, now: int) -> Spans:
    """With these stamps, which are in order. A recent gap stays open, for a later file to fill."""
    usual = min(float(np.median(np.diff(times))), HOUR) if len(times) > 2 else 0.0
    runs = np.vstack([np.array(spans, np.int64).reshape(-1, 2), np.column_stack([times, times])])
    runs = runs[np.argsort(runs[:, 0], kind="stable")]
    starts, ends = runs[:, 0], np.maximum.accumulate(runs[:, 1])
    widths = starts[1:] - ends[:-1]
    gaps = np.flatnonzero((widths > 1.5 * max(usual, step)) & (starts[1:] > min(ends[-1], now) - OLDEST))
    gaps = np.sort(gaps[np.argsort(widths[gaps], kind="stable")[-_MOST_GAPS:]])
    joined: Spans = np.column_stack([starts[np.r_[0, gaps + 1]], ends[np.r_[gaps, -1]]]).tolist()
    return joined
