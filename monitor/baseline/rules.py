"""When pumps and valves switch: each at the usual level of some meter, if history shows one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from monitor.baseline.columns import Columns
from monitor.baseline.switches import Switches
from monitor.domain.arrays import Bools, Floats, Ints

_LEAST_TURNS = 10
_TELLING = 0.5  # a meter triggers a switch if, at its turns, it keeps to this share of its usual spread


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
        readings, surprise = values.take(switches.column, axis=1), np.zeros((len(values), len(self.switch)))
        if not len(self.switch):
            return surprise
        states = switches.on(readings)
        row, switch = _turns(states, np.isfinite(readings), follows)
        turn, rule = np.nonzero(
            (switch[:, None] == self.switch) & (states[row, switch, None] == self.turns_on)
        )
        if not len(turn):
            return surprise
        reading = values[row[turn], self.trigger[rule]]
        beyond = np.fmax(
            np.maximum(self.low[rule] - reading, reading - self.high[rule]) / self.spread[rule], 0
        )
        surprise[row[turn], rule] = -ndtri(np.maximum(stdtr(self.turns[rule] - 1, -beyond), 1e-300))
        return surprise


def learn_rules(switches: Switches, columns: Columns, may_trigger: Bools) -> Rules:
    values, states = columns.values, switches.states(columns.values)
    turn_row, turned = _turns(states, columns.real[:, switches.column], columns.follows)
    usual, change, middle, found = columns.spread, columns.change, columns.centre, []
    for switch in range(len(switches.column)):
        for turns_on in (False, True):
            rows = turn_row[(turned == switch) & (states[turn_row, switch] == turns_on)]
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


def _turns(states: Bools, seen: Bools, follows: Bools) -> tuple[Ints, Ints]:
    """The row and the switch of each."""
    before, switch = np.divmod(np.flatnonzero(states[1:] != states[:-1]), states.shape[1])
    real = seen[before, switch] & seen[before + 1, switch] & follows[before + 1]
    return before[real] + 1, switch[real]
