"""The generated town, through the engine and its model, to the gauges."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.network_truth import MONDAY
from monitor.domain.inputs import Readings, SourceStatus, Tick
from monitor.domain.meters import PASCALS_PER_METRE
from monitor.domain.settings import Model, Settings
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.engine import Engine
from monitor.network.epanet.toolkit import EpanetError
from monitor.network.estimation.situation import model_seconds
from monitor.publish.network import render_network
from monitor.publish.series import render_snapshot
from monitor.publish.state import state_fields
from monitor.runtime.model import open_model
from simulators.faults import Fault
from simulators.simulation import Simulation
from simulators.town import generate_town
from tests.engine.hill import Hill
from tests.feeding import stored
from tests.servers import parse_metrics, promtool_complaints

STEP, GAUGE = 30 * MINUTE, "HILL_PRESSURE2"


class Site:
    def __init__(self, folder):
        town = generate_town()
        town.write_inp(folder / "town.inp")
        self.meters = [replace(meter, source="s") for meter in town.meters]
        self.column = [meter.tag for meter in self.meters].index(GAUGE)
        self.node = self.meters[self.column].element
        self.settings = Settings(STEP, 4 * DAY, model=Model(folder / "town.inp", nodes=(self.node,)))
        self.simulation = town.simulation(step=STEP)

    def engine(self, saved=None):
        return Engine(self.meters, self.settings, saved, open_model(self.meters, self.settings))

    def readings(self, duration):
        batch = self.simulation.run(duration).batch()
        return [SourceStatus("s", True, 0), Readings("s", batch.meter, batch.time, batch.value)]

    def metrics(self, snapshot):
        return (
            render_snapshot(self.meters, snapshot) + render_network(snapshot, self.settings.model)
        ).decode()


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_the_model_gives_bounds_during_learning_and_none_once_the_readings_stop(site):
    engine = site.engine()
    assert np.isnan(engine.step([Tick(0), *site.readings(2 * HOUR)]).estimate).all()
    snapshot = engine.snapshot()
    assert snapshot.lower[site.column] < snapshot.measured[site.column] < snapshot.upper[site.column]
    metrics, state = (
        parse_metrics(site.metrics(snapshot)),
        json.loads(json.dumps(state_fields(snapshot), allow_nan=False)),
    )
    pascals = metrics["mainswatch_node_pressure_estimate_pascals", site.node]
    assert pascals == pytest.approx(snapshot.measured[site.column], abs=0.3 * PASCALS_PER_METRE)
    assert metrics["mainswatch_meter_cross_checkable", GAUGE] == 1
    (node,) = (node for node in state["network"]["nodes"] if node["id"] == site.node)
    assert node["pressure"]["estimate"] == pytest.approx(pascals / PASCALS_PER_METRE)
    district = max(state["network"]["districts"], key=lambda each: each["lowest_pressure"]["lower"] or 0)
    lowest = metrics["mainswatch_lowest_pressure_lower_pascals", district["id"]]
    assert lowest == pytest.approx(district["lowest_pressure"]["lower"] * PASCALS_PER_METRE)
    assert promtool_complaints(site.metrics(snapshot)) is None

    engine.step([SourceStatus("s", False, 0), *(Tick(second * SECOND) for second in range(30))])
    stale = site.metrics(engine.snapshot())
    assert parse_metrics(stale)["mainswatch_network_estimate_up"] == 0
    assert "_pascals" not in stale
    assert state_fields(engine.snapshot())["network"] == {"withdrawn": "no meter has a current reading"}


def test_pascals_are_those_of_the_models_own_fluid(site):
    inp = site.settings.model.path
    inp.write_text(inp.read_text().replace("[OPTIONS]", "[OPTIONS]\nSpecific Gravity 1.2"))
    site.simulation, engine = Simulation(inp, site.meters, step=STEP), site.engine()
    engine.step([Tick(0), *site.readings(2 * HOUR)])
    snapshot = engine.snapshot()
    pascals = parse_metrics(site.metrics(snapshot))["mainswatch_node_pressure_estimate_pascals", site.node]
    assert pascals == pytest.approx(snapshot.measured[site.column], rel=0.01)


def test_a_fault_that_both_analyses_see_is_one_event_and_leaves_the_estimate_through_a_restart(site):
    engine = site.engine()
    assert not engine.step(site.readings(5 * DAY)).changes
    now = site.simulation.time
    site.simulation.add(Fault("bias", GAUGE, now, now + DAY, 3.0))
    engine.step(site.readings(3 * HOUR))
    restored, more = site.engine(stored(engine.save())), site.readings(2 * HOUR)
    assert engine.step(more).changes == restored.step(more).changes
    snapshot = engine.snapshot()
    assert [(event.finding.kind, event.finding.meters[0]) for event in snapshot.events] == [("bias", GAUGE)]
    assert snapshot.network.estimate.meters.set_aside[site.column]
    assert restored.snapshot().network.estimate.head.estimate == pytest.approx(
        snapshot.network.estimate.head.estimate, abs=1e-3
    )
    assert_array_equal(restored.snapshot().estimate, snapshot.estimate)

    without = Engine(site.meters, site.settings, engine.save())
    without.step(site.readings(HOUR))
    assert [event.id for event in without.snapshot().events] == [snapshot.events[0].id]


def test_a_first_row_that_is_withdrawn_leaves_the_next_to_be_judged(tmp_path, monkeypatch):
    def fail_at_first(time, *rest):
        if time == MONDAY:
            raise EpanetError("no solution")
        return model_seconds(time, *rest)

    monkeypatch.setattr("monitor.network.estimation.estimator.model_seconds", fail_at_first)
    hill = Hill(tmp_path)
    assert not hill.run(5)
    assert hill.flow("RA") > 0
