"""Other detectors, each alarming for three rows once it passes the 99.5% quantile of its own history."""

import numpy as np
from pyod.models.pca import PCA
from river.anomaly import HalfSpaceTrees

from benchmarks.detection.runs import Table
from monitor.domain.arrays import Bools, Floats


def pyod_pca(table: Table, learning: int) -> Bools:
    values = table.values[:, table.values[:learning].std(axis=0) > 0]
    return _alarms(PCA(n_components=0.999).fit(values[:learning]).decision_function(values), learning)


def half_space_trees(table: Table, learning: int) -> Bools:
    low, span = table.values[:learning].min(axis=0), np.ptp(table.values[:learning], axis=0)
    trees, scores = HalfSpaceTrees(seed=0), []
    for values in ((table.values - low) / np.where(span > 0, span, 1)).tolist():
        row = dict(enumerate(values))
        scores.append(trees.score_one(row))
        trees.learn_one(row)
    return _alarms(np.array(scores), learning)


def _alarms(scores: Floats, learning: int) -> Bools:
    return np.convolve(scores > np.quantile(scores[:learning], 0.995), np.ones(3))[: len(scores)] > 0
