"""Every test of every meter over a stretch of recent rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from monitor.baseline.baseline import Baseline
from monitor.baseline.calibration import Calibration
from monitor.baseline.design import MOST_LAGS
from monitor.baseline.horizons import Trace, Traces
from monitor.baseline.layout import Residuals
from monitor.baseline.quarantine import Examined, Quarantine
from monitor.domain.arrays import Bools, Floats, Singles
from monitor.domain.compiled import compiled


@dataclass(frozen=True)
class Scan:
    """Scores are relative to their thresholds."""

    first: int  # the number of its first row
    residuals: Residuals
    traces: Traces
    calibration: Calibration
    stuck: Floats  # rows by meters
    out_of_turn: Floats  # rows by switching rules
    score: Floats  # rows by meters: the worst of its tests and of these

    @cached_property
    def worst(self) -> Floats:
        worst: Floats = self.score.max(axis=1)
        return worst

    def tests(self, rows: slice, meters: list[int] | slice = slice(None)) -> Singles:
        """Tests by rows by views by meters."""
        statistic = self.traces.statistic[:, rows][..., meters]
        rising, falling = self.calibration.per_limit[:, :, None][..., meters]
        scores: Singles = np.maximum(statistic * rising, -statistic * falling)
        return scores


def examine(baseline: Baseline, recent: Quarantine, aside: Bools, first: int) -> Residuals:
    """With these readings set aside, in place of those that are."""
    rows, with_lags = recent.since(first), recent.since(first - MOST_LAGS)
    values, skip = recent.trusted(with_lags, aside), rows.start - with_lags.start
    return baseline.examine(values, recent.local[with_lags], recent.follows[with_lags], skip)


def scan(
    baseline: Baseline,
    recent: Quarantine,
    aside: Bools,
    first: int = 0,
    start: Trace | None = None,
    reference: Floats | None = None,
) -> Scan:
    calibration, rules = baseline.calibration, baseline.rules
    rows, with_previous = recent.since(first), recent.since(first - 1)
    residuals = (
        examine(baseline, recent, aside, first) if rows.start else _examine_all(baseline, recent, aside)
    )
    traces = calibration.horizons.follow(residuals.z, residuals.doubt, start, reference)
    longest = np.where(baseline.design.ready, baseline.longest_run, np.inf)
    stuck, score = _worst(traces.statistic, calibration.per_limit, recent.run[rows], aside[rows], longest)
    out_of_turn = np.zeros((len(score), len(rules.trigger)))
    if len(rules.trigger):
        values = recent.trusted(with_previous, aside)
        surprise = rules.surprise(baseline.design.switches, values, recent.follows[with_previous])
        out_of_turn = surprise[rows.start - with_previous.start :] / calibration.normal_limit
        row, rule = np.divmod(np.flatnonzero(out_of_turn), len(rules.trigger))
        np.maximum.at(score, (row, rules.trigger[rule]), out_of_turn[row, rule])
    return Scan(recent.first + rows.start, residuals, traces, calibration, stuck, out_of_turn, score)


def _examine_all(baseline: Baseline, recent: Quarantine, aside: Bools) -> Residuals:
    """A case is gone over again and again, and the rows before its onset stay as they were."""
    values, same, last = recent.trusted(recent.since(0), aside).copy(), 0, recent.examined
    if last is not None and last.baseline is baseline:
        rows = min(len(values), len(last.values))
        differ = (values[:rows].view(np.int64) != last.values[:rows].view(np.int64)).ravel()  # NaN equals NaN
        same = min(int(differ.argmax()) // values.shape[1] if differ.any() else rows, len(values) - 1)
    found = examine(baseline, recent, aside, recent.first + same)
    found = last.residuals.followed_by(same, found) if last and same else found
    recent.examined = Examined(baseline, values, found)
    return found


@compiled
def _worst(
    statistic: Singles, per_limit: Singles, run: NDArray[np.int32], aside: Bools, longest: Floats
) -> tuple[Floats, Floats]:
    """How stuck each meter is in each row, and its worst score."""
    tests, rows, views, meters = statistic.shape
    series = views * meters
    values, per = statistic.reshape(tests, rows, series), per_limit.reshape(2, tests, series)
    stuck, score, worst = np.empty((rows, meters)), np.empty((rows, meters)), np.empty(series, np.float32)
    by_view = worst.reshape(views, meters)
    for row in range(rows):
        worst[:] = 0.0
        for test in range(tests):
            for each in range(series):
                value = values[test, row, each]
                worst[each] = max(worst[each], value * per[0, test, each], -value * per[1, test, each])
        for meter in range(meters):
            stuck[row, meter] = share = run[row, meter] * (not aside[row, meter]) / longest[meter]
            score[row, meter] = share if share >= 1 else 0.0
        for view in range(views):
            for meter in range(meters):
                score[row, meter] = max(score[row, meter], by_view[view, meter])
    return stuck, score
