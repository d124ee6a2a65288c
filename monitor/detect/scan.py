"""Every test of every meter over a stretch of recent rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.design import MOST_LAGS
from monitor.detect.horizons import Singles, Trace, Traces
from monitor.detect.layout import Residuals
from monitor.detect.recent import Recent
from monitor.domain.arrays import Floats
from monitor.domain.compiled import compiled


@dataclass(frozen=True)
class Scan:
    """Scores are relative to their thresholds."""

    first: int  # the number of its first row
    residuals: Residuals
    traces: Traces
    tests: Singles  # rows by tests by views by meters
    stuck: Floats  # rows by meters
    out_of_turn: Floats  # rows by switching rules
    score: Floats  # rows by meters: the worst of these

    @cached_property
    def worst(self) -> Floats:
        worst: Floats = self.score.max(axis=1)
        return worst


@compiled
def _against(statistic: Singles, rising: Floats, falling: Floats) -> tuple[Singles, Floats]:
    """Each statistic as a share of its limit, and each meter's worst in each row."""
    rows, tests, views, meters = statistic.shape
    shares, worst = np.empty(statistic.shape, np.float32), np.zeros((rows, meters))
    for row in range(rows):
        for test in range(tests):
            for view in range(views):
                for meter in range(meters):
                    value = statistic[row, test, view, meter]
                    shares[row, test, view, meter] = max(
                        value / rising[test, view, meter], -value / falling[test, view, meter]
                    )
                    worst[row, meter] = max(worst[row, meter], shares[row, test, view, meter])
    return shares, worst


def examine(baseline: Baseline, recent: Recent, values: Floats, first: int) -> Residuals:
    """`values` stands in for the recent rows' trusted values."""
    rows, with_lags = recent.since(first), recent.since(first - MOST_LAGS)
    skip = rows.start - with_lags.start
    return baseline.examine(values[with_lags], recent.local[with_lags], recent.follows[with_lags], skip)


def scan(
    baseline: Baseline,
    recent: Recent,
    values: Floats,
    first: int = 0,
    start: Trace | None = None,
    reference: Floats | None = None,
) -> Scan:
    calibration, rules = baseline.calibration, baseline.rules
    rows, with_previous = recent.since(first), recent.since(first - 1)
    residuals = examine(baseline, recent, values, first)
    traces = calibration.horizons.follow(residuals.z, residuals.doubt, start, reference)
    tests, worst = _against(traces.statistic, calibration.rising_limit, calibration.falling_limit)
    stuck = recent.run[rows] / baseline.longest_run * (np.isfinite(values[rows]) & baseline.design.ready)
    score = np.maximum(worst, np.where(stuck >= 1, stuck, 0.0))
    out_of_turn = np.zeros((len(score), len(rules.trigger)))
    if len(rules.trigger):
        surprise = rules.surprise(
            baseline.design.switches, values[with_previous], recent.follows[with_previous]
        )
        out_of_turn = surprise[rows.start - with_previous.start :] / calibration.normal_limit
        np.maximum.at(score.T, rules.trigger, out_of_turn.T)
    return Scan(recent.first + rows.start, residuals, traces, tests, stuck, out_of_turn, score)
