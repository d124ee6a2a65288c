"""Every test of every meter over a stretch of recent rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.detect.baseline import Baseline
from monitor.detect.design import MOST_LAGS
from monitor.detect.horizons import Trace, Traces
from monitor.detect.layout import Residuals
from monitor.detect.recent import Recent
from monitor.domain.arrays import Floats


@dataclass(frozen=True)
class Scan:
    """Scores are relative to their thresholds."""

    first: int  # the number of its first row
    residuals: Residuals
    traces: Traces
    tests: Floats  # rows by tests by views by meters
    stuck: Floats  # rows by meters
    out_of_turn: Floats  # rows by switching rules
    score: Floats  # rows by meters: the worst of these

    @cached_property
    def worst(self) -> Floats:
        worst: Floats = self.score.max(axis=1)
        return worst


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
    tests = np.maximum(
        traces.statistic / calibration.rising_limit, -traces.statistic / calibration.falling_limit
    )
    stuck = recent.run[rows] / baseline.longest_run * (np.isfinite(values[rows]) & baseline.design.ready)
    score = np.maximum(tests.max(axis=(1, 2)), np.where(stuck >= 1, stuck, 0.0))
    out_of_turn = np.zeros((len(score), len(rules.trigger)))
    if len(rules.trigger):
        surprise = rules.surprise(
            baseline.design.switches, values[with_previous], recent.follows[with_previous]
        )
        out_of_turn = surprise[rows.start - with_previous.start :] / calibration.normal_limit
        np.maximum.at(score.T, rules.trigger, out_of_turn.T)
    return Scan(recent.first + rows.start, residuals, traces, tests, stuck, out_of_turn, score)
