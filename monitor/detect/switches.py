"""Pumps and valves, whether a tag reports their status or a flow shows it, and when they switch."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from monitor.detect.ranges import Ranges
from monitor.domain.arrays import Bools, Floats, Ints

_MOST_SWITCHES = 24
_OFF, _ON = 0.08, 0.3  # shares of the usual running value; a switch is seldom between them
HALFWAY = _OFF + _ON  # an estimate times this counts as on once it is halfway to running
_LEAST_TURNS = 10
_TELLING = 0.5  # a meter triggers a switch if, at its turns, it keeps to this share of its usual spread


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
        return self.on(values[:, self.column])

    def on(self, readings: Floats) -> Bools:
        """From the switches' own columns."""
        on: Bools = np.abs(readings) > self.threshold
        return on


def find_switches(values: Floats, real: Bools, ranges: Ranges, known: Floats) -> Switches:
    """`known` is each meter's earlier threshold, or 0: a pump that has long not stopped is still a pump."""
    largest = np.maximum(ranges.high, -ranges.low)
    stops = np.flatnonzero(np.maximum(ranges.low, -ranges.high) < _OFF * largest)  # no other can be off
    size = np.where(real.T[stops], np.abs(values.T[stops]), np.nan)
    running, rarer, plain = np.zeros(len(known)), np.zeros(len(known), np.int64), np.zeros(len(known), bool)
    lit = size > _OFF * largest[stops, None]
    running[stops] = size.sum(axis=1, where=lit) / np.maximum(np.count_nonzero(lit, axis=1), 1)
    off = np.count_nonzero(size < _OFF * running[stops, None], axis=1)
    on = np.count_nonzero(size > _ON * running[stops, None], axis=1)
    rarer[stops] = np.minimum(off, on)
    plain[stops] = (rarer[stops] > 0) & (real.T[stops].sum(axis=1) - off - on <= 0.1 * rarer[stops])
    column = np.flatnonzero(plain | (known > 0))
    column = np.sort(column[np.argsort(-rarer[column], kind="stable")[:_MOST_SWITCHES]])
    threshold = np.where(plain, (_OFF + _ON) / 2 * running, known)[column]
    state = (np.abs(values[:, column]) > threshold).astype(float)
    disagreements = state.T @ (1 - state) + (1 - state).T @ state
    return Switches(column, threshold, 1 / np.maximum((disagreements <= 0.05 * rarer[column]).sum(axis=1), 1))


@dataclass(frozen=True, slots=True)
class Rules:
    """One entry a rule: this switch turns this way when that meter reads about so much."""

    switch: Ints  # a position among the switches
    turns_on: Bools
    trigger: Ints
    low: Floats
    high: Floats
    spread: Floats
    turns: Ints  # that it was learned from

    def surprise(self, switches: Switches, values: Floats, follows: Bools) -> Floats:
        """Rows by rules: how far out of turn a switch moved, in standard deviations of a normal variable."""
        turned = _turns(switches, values, np.isfinite(values), follows)[:, self.switch]
        row, rule = np.nonzero(turned & (switches.states(values)[:, self.switch] == self.turns_on))
        reading = values[row, self.trigger[rule]]
        beyond = np.nan_to_num(
            np.maximum(self.low[rule] - reading, reading - self.high[rule]) / self.spread[rule]
        )
        surprise = np.zeros((len(values), len(self.switch)))
        surprise[row, rule] = -ndtri(np.maximum(stdtr(self.turns[rule] - 1, -np.maximum(beyond, 0)), 1e-300))
        return surprise


def learn_rules(
    switches: Switches, values: Floats, real: Bools, follows: Bools, ranges: Ranges, may_trigger: Bools
) -> Rules:
    turned, states = _turns(switches, values, real, follows), switches.states(values)
    usual, change, middle, found = ranges.spread, ranges.change, ranges.centre, []
    for switch in range(len(switches.column)):
        for turns_on in (False, True):
            rows = np.flatnonzero(turned[:, switch] & (states[:, switch] == turns_on))
            if len(rows) < _LEAST_TURNS:
                continue
            at_turns = values[rows]
            # The turn came at some time during the step, which blurs the reading by part of its change.
            spread = np.maximum(at_turns.std(axis=0, ddof=1), np.maximum(0.25 * change, 0.02 * usual))
            # A trigger is near one end of its range both before and after. What jumps is an effect.
            before, after = (seen.mean(axis=0) - middle for seen in (values[rows - 1], at_turns))
            extreme = (before * after > 0) & (np.minimum(np.abs(before), np.abs(after)) > 0.6 * usual)
            share = np.where(may_trigger & extreme, spread / np.maximum(usual, 1e-300), np.inf)
            trigger = int(np.argmin(share))
            if share[trigger] < _TELLING:
                seen = at_turns[:, trigger]
                found.append((switch, turns_on, trigger, seen.min(), seen.max(), spread[trigger], len(seen)))
    table = np.array(found, float).reshape(-1, 7).T
    switch_of, trigger_of, turns = table[[0, 2, 6]].astype(np.int64)
    return Rules(switch_of, table[1] > 0, trigger_of, table[3], table[4], table[5], turns)


def _turns(switches: Switches, values: Floats, known: Bools, follows: Bools) -> Bools:
    states, seen = switches.states(values), known[:, switches.column]
    turned = np.zeros(states.shape, bool)
    turned[1:] = (states[1:] != states[:-1]) & seen[1:] & seen[:-1] & follows[1:, None]
    return turned
