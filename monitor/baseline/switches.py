"""Pumps and valves, whether a tag reports their status or a flow shows it."""

from dataclasses import dataclass

import numpy as np

from monitor.baseline.columns import Columns
from monitor.domain.arrays import Bools, Floats, Ints
from monitor.domain.compiled import compiled

_MOST_SWITCHES = 24
_OFF, _ON = 0.08, 0.3  # shares of the usual running value; a switch is seldom between them
HALFWAY = _OFF + _ON  # an estimate times this counts as on once it is halfway to running


@dataclass(frozen=True, slots=True)
class Switches:
    column: Ints
    threshold: Floats
    weight: Floats  # a pump's status and its flow share one vote

    def lasting(self, values: Floats) -> Floats:
        """Each meter's threshold if it is well established as a switch, and otherwise 0."""
        on, thresholds = self.states(values).sum(axis=0), np.zeros(values.shape[1])
        thresholds[self.column] = self.threshold * (np.minimum(on, len(values) - on) > 0.02 * len(values))
        return thresholds

    def states(self, values: Floats) -> Bools:
        return self.on(values.take(self.column, axis=1))

    def on(self, readings: Floats) -> Bools:
        """From the switches' own columns."""
        on: Bools = np.abs(readings) > self.threshold
        return on


def find_switches(columns: Columns, known: Floats) -> Switches:
    """`known` is each meter's earlier threshold, or 0: a pump that has long not stopped is still a pump."""
    values, largest = columns.values, np.maximum(columns.high, -columns.low)
    running, off, on, readings = _census(values, columns.real, _OFF * largest)
    rarer = np.minimum(off, on)
    plain = (rarer > 0) & (readings - off - on <= 0.1 * rarer)
    column = np.flatnonzero(plain | (known > 0))
    column = np.sort(column[np.argsort(-rarer[column], kind="stable")[:_MOST_SWITCHES]])
    threshold = np.where(plain, (_OFF + _ON) / 2 * running, known)[column]
    state = (np.abs(values[:, column]) > threshold).astype(float)
    disagreements = state.T @ (1 - state) + (1 - state).T @ state
    return Switches(column, threshold, 1 / np.maximum((disagreements <= 0.05 * rarer[column]).sum(axis=1), 1))


@compiled
def _census(values: Floats, real: Bools, least: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each meter's mean size above `least`, and how many of its readings are off, on, and real."""
    meters = len(least)
    running, lit = np.zeros(meters), np.zeros(meters)
    off, on, readings = np.zeros(meters), np.zeros(meters), np.zeros(meters)
    for row in range(len(values)):
        for meter in range(meters):
            size = abs(values[row, meter]) * real[row, meter]
            running[meter] += size * (size > least[meter])
            lit[meter] += size > least[meter]
    for meter in range(meters):
        running[meter] /= max(lit[meter], 1.0)
    for row in range(len(values)):
        for meter in range(meters):
            off[meter] += real[row, meter] & (abs(values[row, meter]) < _OFF * running[meter])
            on[meter] += real[row, meter] & (abs(values[row, meter]) > _ON * running[meter])
            readings[meter] += real[row, meter]
    return running, off, on, readings
