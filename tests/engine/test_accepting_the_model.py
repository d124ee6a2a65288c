"""Accepting what the model says of itself, on the power-flow example with each line metered three times."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.config.meters import read_meters
from monitor.domain.actions import Action, Verb
from monitor.domain.inputs import Readings, SourceStatus
from monitor.domain.settings import Model, Settings
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from monitor.runtime.model import open_model
from tests.feeding import stored

POWER = Path(__file__).resolve().parents[2] / "config" / "power"
METERS = [replace(each, tag=each.tag + copy) for copy in "abc" for each in read_meters(POWER / "meters.csv")]
SETTINGS = Settings(HOUR, 30 * DAY, model=Model(POWER / "matrix.csv", linear=True))
MATRIX = np.loadtxt(POWER / "matrix.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
FLOWS = MATRIX @ [-0.05, -0.11, -0.06, -0.16]
TRIPPED = FLOWS - FLOWS[3] * np.isin(range(9), [3, 8])  # the line from west to south is out
MILL = 3


def without(*lines):
    return np.where(np.isin(range(9), lines), np.nan, FLOWS)


class Grid:
    def __init__(self):
        self._hour, self._engine = 0, Engine(METERS, SETTINGS, None, open_model(METERS, SETTINGS))

    @property
    def states(self):
        return self._engine.snapshot().network.estimate.states

    def run(self, flows):
        """Half a day. Gives the model's open events."""
        for _ in range(12):
            self._hour += 1
            time = np.full(len(METERS), self._hour * HOUR)
            readings = Readings("rtu", np.arange(len(METERS)), time, np.tile(flows, 3))
            self._engine.step([SourceStatus("rtu", True, 0), readings])
        return [event for event in self._engine.snapshot().events if event.finding.kind != "no_data"]

    def accept_and_restart(self, event):
        (outcome,) = self._engine.step([Action(Verb.ACCEPT, event.id)]).outcomes
        assert outcome.event.accepted
        self._engine = Engine(METERS, SETTINGS, stored(self._engine.save()), open_model(METERS, SETTINGS))


def test_an_accepted_mismatch_keeps_its_wide_bounds_and_is_raised_again_only_after_it_has_ended():
    grid = Grid()
    assert not grid.run(FLOWS)
    narrow = grid.states.margin
    (event,) = grid.run(TRIPPED)
    grid.accept_and_restart(event)
    assert not grid.run(TRIPPED)
    assert (grid.states.margin > 2 * narrow).all()
    assert not grid.run(FLOWS)
    (again,) = grid.run(TRIPPED)
    assert (event.finding.kind, again.finding.kind) == ("model_mismatch", "model_mismatch")


def test_accepted_unobservable_states_stay_unknown_and_are_raised_again_if_they_spread():
    grid = Grid()
    assert not grid.run(FLOWS)
    (event,) = grid.run(without(5))
    assert (event.finding.kind, event.finding.elements) == ("unobservable", ("mill",))
    grid.accept_and_restart(event)
    assert not grid.run(without(5))
    assert np.isnan(grid.states.estimate[MILL])
    (again,) = grid.run(without(2, 3, 5, 7, 8))
    assert (again.finding.kind, again.finding.elements) == ("unobservable", ("south", "mill"))
