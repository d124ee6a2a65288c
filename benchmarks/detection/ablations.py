"""Each mechanism, as the patches that take it away."""

from copy import copy
from dataclasses import replace

import numpy as np

from monitor.baseline import calibration, design, horizons, routine

_learn_profile, _find_switches, _follow = design.learn_profile, design.find_switches, horizons.Horizons.follow


def _no_switches(columns, known):
    unread = copy(columns)
    unread.real = columns.real & False
    return _find_switches(unread, known * 0)


def _no_profile(local, values, step):
    return _learn_profile(local * 0, values, step)


def _no_routine(self: routine.Routine, rows, states):
    return np.full((len(rows), len(self.sd)), np.nan)


def _single_rows(self, *arguments):
    traces = _follow(self, *arguments)
    traces.statistic[1:] = 0.0
    return traces


def _no_carry(self, *arguments):
    return _follow(replace(self, carry=self.carry * 0), *arguments)


def _no_inflows(z, local, stride, floor, everyday, plan, pace):
    return calibration.calibrate(
        z, local, stride, floor, everyday, replace(plan, inflows=plan.inflows & False), pace
    )


WITHOUT = {
    "modes": {"design.find_switches": _no_switches},
    "switching rules": {"rules._LEAST_TURNS": 10**9},
    "lags": {"design._ROWS_A_COLUMN": 10**9},
    "noise floor": {"design._ACCURACY": 1e-7, "design._FLOW_ACCURACY": 1e-7},
    "weekly profile": {"design.learn_profile": _no_profile},
    "routine view": {"routine.Routine.z": _no_routine},
    "horizons": {"horizons.Horizons.follow": _single_rows},
    "slow level": {"horizons.Horizons.follow": _no_carry},
    "spread by hour": {"series._HOUR_TRUST": 1e12},
    "tail fit": {"calibration._PEAKS": 0, "calibration._SHARES": 10**9},
    "inflows' own limits": {"fit.calibrate": _no_inflows},
    "wander": {"wander._PROJECTED": 0},
    "doubt of the unfamiliar": {"mode._NOVELTY": 0.0, "mode._CURVATURE": 0.0},
    "faults at once": {"mode._GROSS": np.inf},
    "shifts": {"docket._SETTLING": 2**60},
    "learning faint events": {"docket._PARDON": -1.0},
    "keeping a settled baseline": {"group._SETTLED": -1.0},
    "patience with relapses": {"docket._RELAPSE": 0.0},
}
