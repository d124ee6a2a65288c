"""Meters that leave their routine together, and still agree, are not wrong."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.detection import runs
from benchmarks.network_truth import meter
from monitor.diagnosis.causes.cause import Cause, Direction, Origin, State
from monitor.diagnosis.causes.corrections import correction
from monitor.diagnosis.courses.shapes import Shape
from monitor.domain.findings import Kind
from monitor.domain.meters import HEADS, PASCALS_PER_METRE, Meter, Quantity
from monitor.domain.times import DAY, HOUR
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.estimator import NetworkEstimator
from monitor.network.residuals.source import ModelSource
from simulators.leaks import Leak
from simulators.simulation import Simulation
from tests.baseline.plant import PER_DAY, START, STEP, TAGS, day, plant, run
from tests.network.towns import METERS, vary

_GRAVITY = {"lift 6 30": "lift 12 45", "T 52 3 0.5 6 16 0\n": "", "FT F T 300 200 120\n": ""}
_METERS = (*(each for each in METERS if each.element not in ("T", "FT")), meter(Quantity.HEAD, "R", 0.02))
_LEARNED = 15 * 24


class GravityTown:
    """The hill town with no tank, so that every head above its PRV follows the metered source."""

    def __init__(self, inp):
        self._inp = inp
        engine = runs.new_engine(table := self.table(inp), model=inp)
        runs.run(table.rows(slice(_LEARNED)), engine)
        self._saved = engine.save()

    @staticmethod
    def table(inp, *leaks):
        block = Simulation(inp, _METERS, seed=1, step=HOUR, leaks=leaks).run(22 * DAY)
        return runs.Table(_METERS, block.time, block.readings, HOUR)

    def findings(self, metres, moved, *leaks):
        """All that is said, once the meters at these elements have risen by so much."""
        table = self.table(self._inp, *leaks).rows(slice(_LEARNED, None))
        si = [PASCALS_PER_METRE if each.quantity is Quantity.PRESSURE else 1 for each in _METERS]
        rise = metres * np.array([moved(each) / each.to_si for each in _METERS]) * si
        table = replace(table, values=table.values + np.outer(table.time > day(15.3), rise))
        changes = runs.run(table, runs.new_engine(table, model=self._inp, saved=self._saved)).changes
        return [each.finding for each in changes]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return GravityTown(vary(tmp_path_factory.mktemp("gravity"), _GRAVITY))


def follows_the_source(each):
    return each.quantity in HEADS and each.element != "V3"


@pytest.mark.parametrize("metres", [1.0, -1.5])
def test_a_true_step_in_a_sources_head_blames_no_meter_and_no_road(town, metres):
    assert {each.kind for each in town.findings(metres, follows_the_source)} == {Kind.INCONSISTENT}


def test_the_same_step_in_its_meter_alone_is_a_bias(town):
    last = town.findings(1.0, lambda each: each.element == "R")[-1]
    assert (last.kind, last.meters, last.size) == (Kind.BIAS, ("head_R",), pytest.approx(1, abs=0.1))


def test_the_model_still_places_a_burst_once_that_step_is_the_normal(town):
    found = town.findings(-1.5, follows_the_source, Leak("C", 12.0, day(20.2)))
    assert runs.METER_KINDS.isdisjoint(each.kind for each in found)
    last = [each for each in found if each.kind is Kind.LEAK][-1]
    assert (last.area.nodes[0], last.size) == ("C", pytest.approx(12, rel=0.25))


def test_the_model_takes_off_no_amount_that_only_a_baseline_has_seen():
    model, time = SimpleNamespace(name="model", columns=np.arange(2), books=None), np.array([day(1)])
    shape = Shape(Kind.BIAS, day(0), np.ones(1), np.zeros(1), np.ones(1))
    cause = Cause("", State.OPEN, Direction(Origin.WATER, (0,), "baseline"), day(0), day(0), day(2), [shape])
    by_baseline, by_model = (
        correction([cause], columns, model)(time, np.full((1, 2), 5.0))[0]
        for columns in (np.arange(2), model.columns)
    )
    assert_array_equal([by_baseline, by_model], [[4, 5], [np.nan, 5]])


def test_nor_does_it_learn_one(town, monkeypatch):
    taken = []
    monkeypatch.setattr(ModelSource, "absorb", lambda self, amounts, onset: taken.append(amounts))
    town.findings(1.0, follows_the_source)
    assert not np.nansum(np.abs(taken))


@pytest.mark.parametrize("seed", [2, 6, 10])
def test_the_last_sound_logger_is_not_blamed_for_a_fall_that_the_suspects_share(seed):
    rng, time = np.random.default_rng(seed), START + STEP * np.arange(19 * PER_DAY)
    head = np.sin(2 * np.pi * time / DAY) + rng.normal(0, 0.1, len(time))
    head -= 1.2 * np.clip((time - day(17)) / DAY / 0.2, 0, 1)
    readings = head[:, None] + [30, 35, 40] + rng.normal(0, 0.01, (len(time), 3))
    readings[:, :2] += [0.15, -0.15] * (time[:, None] > [day(15), day(15.7)])
    told = run(time, readings, [Meter(f"P{at}", Quantity.HEAD, "m") for at in range(3)]).told
    assert {kind for kind, _ in told} == {"inconsistent"}


def test_a_meter_that_has_been_proven_wrong_excuses_no_other():
    time, readings = plant(21)
    readings[time >= day(15), TAGS.index("P1")] += 1
    readings[time >= day(18), TAGS.index("P3")] += 1
    got = run(time, readings)
    assert got.told == [("bias", "P1"), ("bias", "P3")]
    assert not any(event.cleared for event in got.events)


def test_a_model_that_has_never_solved_leaves_the_baseline_to_answer(tmp_path, monkeypatch):
    def fail(*_):
        raise EpanetError("it cannot be solved")

    table = GravityTown.table(inp := vary(tmp_path, _GRAVITY))
    table.values[_LEARNED:, table.tags.index("pressure_B")] += 2 * PASCALS_PER_METRE / _METERS[1].to_si
    monkeypatch.setattr(NetworkEstimator, "_fit_to", fail)
    events = runs.run(table, runs.new_engine(table, model=inp)).events
    assert (Kind.BIAS, ("pressure_B",)) in [(each.finding.kind, each.finding.meters) for each in events]
