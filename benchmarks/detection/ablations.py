"""Each mechanism, as the patches that take it away."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from monitor.baseline import calibration, design, routine
from monitor.diagnosis.signs import horizons
from monitor.network.residuals.regime import Regime
from monitor.network.residuals.regression import LastingError

_learn_profile, _find_switches, _follow = design.learn_profile, design.find_switches, horizons.Horizons.follow
_covariance, _features = Regime.covariance, LastingError._features
_NEVER = 2**60


def _returning(value):
    return lambda *_: value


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


def _no_inflows(inflows, *arguments):
    return calibration.probes_of(inflows & False, *arguments)


def _unwhitened(self, rows):
    return np.diag(_covariance(self, rows).diagonal())


def _mean_alone(self, nominal):
    return _features(self, nominal * np.nan)


_BASELINE = {
    "modes": {"baseline.design.find_switches": _no_switches},
    "switching rules": {"baseline.rules._LEAST_TURNS": _NEVER},
    "lags": {"baseline.design._ROWS_A_COLUMN": 10**9},
    "noise floor": {"baseline.design._ACCURACY": 1e-7, "baseline.design._FLOW_ACCURACY": 1e-7},
    "weekly profile": {"baseline.design.learn_profile": _no_profile},
    "routine view": {"baseline.routine.Routine.z": _no_routine},
    "falls of pressure": {"baseline.falls.SEVERAL": _NEVER},
    "wander": {"baseline.wander._PROJECTED": 0},
    "doubt of the unfamiliar": {"baseline.mode._NOVELTY": 0.0, "baseline.mode._CURVATURE": 0.0},
    "gross errors set aside": {"baseline.mode._GROSS": np.inf},
    "keeping a settled baseline": {"baseline.group._SETTLED": -1.0},
    "spread by hour": {"baseline.spreads._HOUR_TRUST": 1e12},
    "inflows' own limits": {"baseline.fit.probes_of": _no_inflows},
}
_JUDGE = {
    "tail fit": {"diagnosis.signs.thresholds._with_tail": lambda limit, *_: limit.copy()},
    "lopsided limits": {"diagnosis.tuning.SHAPE_TRUST": 1e12},
    "horizons": {"diagnosis.signs.horizons.Horizons.follow": _single_rows},
    "slow level": {"diagnosis.signs.horizons.Horizons.follow": _no_carry},
    "stillness": {"diagnosis.directions.attribution._STILL": 0.0},
    "hearing more at an old leak": {"diagnosis.signs.scan._may_rise": _returning(False)},
    "favouring the first diagnosis": {"diagnosis.tuning.FAVOUR": 0.0},
}
RULES = {
    "confirming": {"diagnosis.pace.Pace.confirms": False},
    "faults at once": {"diagnosis.directions.likelihood._MOST_AT_ONCE": 1},
    "second thoughts": {
        "diagnosis.causes.tracker.Tracker._reconsidered": lambda _, cause, now: [cause.direction]
    },
    "changes in an open cause": {"diagnosis.causes.tracker.owner_of": _returning(None)},
    "a fall's first meter": {"diagnosis.causes.tracker.began_with": _returning(False)},
    "widening the unexplained": {"diagnosis.causes.tracker.unexplained_with": _returning(None)},
    "one cause a meter": {"diagnosis.causes.tracker.Tracker._narrow": _returning(None)},
    "one unexplained event": {"diagnosis.causes.tracker.may_be_part_of": _returning(False)},
    "swaps": {"diagnosis.causes.tracker.Tracker._swap": _returning(None)},
    "the water behind an inlet": {"diagnosis.directions.inquiry.Inquiry.as_water": _returning(None)},
    "unsettled meters": {"diagnosis.causes.tracker.is_unsettled": _returning(False)},
    "neighbours that fell too": {"diagnosis.directions.likelihood.Hypotheses.echo": _returning(0.0)},
    "falling as a leak begins": {"diagnosis.causes.tracker.began_with_a_leak": _returning(False)},
    "waiting until it is plain": {"diagnosis.directions.inquiry.Inquiry._must_be_plain": _returning(False)},
    "faults that hide": {"diagnosis.causes.tracker.Tracker._is_hiding": _returning(False)},
    "ending what has shrunk": {"diagnosis.causes.tracker.has_shrunk": _returning(False)},
    "withdrawing what has faded": {"diagnosis.causes.tracker.has_faded": _returning(False)},
    "the new normal": {"diagnosis.tuning.NEW_NORMAL": _NEVER, "diagnosis.tuning.GIVE_UP": _NEVER},
    "undoing a new normal": {"diagnosis.causes.tracker.undone_by": _returning(None)},
    "saying it once": {"diagnosis.causes.tracker.is_a_repeat": _returning(False)},
    "a leak beneath another": {"diagnosis.causes.tracker.is_beneath": _returning(False)},
    "holding a burst's size": {"diagnosis.causes.tracker.is_only_the_season": _returning(False)},
}
_MODEL = {
    "whitening": {"network.residuals.regime.Regime.covariance": _unwhitened},
    "regression": {"network.residuals.regression.LastingError._features": _mean_alone},
    "scatter": {"network.residuals.regression.Scatter.learn": _returning(None)},
    "waiting to learn": {"network.residuals.source.ModelSource._wait": _returning(1)},
    "leaks in the estimate": {"network.residuals.places.Places.leaks": lambda *_: {}},
}
WITHOUT = _BASELINE | _JUDGE | RULES
OF_A_MODEL = _MODEL | _JUDGE | RULES


@contextmanager
def without(name: str) -> Iterator[None]:
    with ExitStack() as patches:
        for target, value in ({"nothing": {}} | WITHOUT | OF_A_MODEL)[name].items():
            patches.enter_context(patch(f"monitor.{target}", value))
        yield
