"""The hill town, whose pressure loggers upload at 06:00, with a burst in the night."""

from dataclasses import replace

import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.inputs import Readings, SourceStatus
from monitor.domain.settings import Model
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from monitor.ingest.historian.history import SOURCE
from monitor.publish.places import isolation_of, isolations_in
from monitor.runtime.model import open_model
from monitor.runtime.uploads import Uploads, read_schedule
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.simulation import START, Simulation
from tests.feeding import on_the_wall, stored
from tests.network.towns import METERS, vary

SITE = [replace(meter, source=SOURCE) for meter in METERS]
CLEAN = START + 5 * DAY + 6 * HOUR
ONSET, UPLOAD = CLEAN + 18 * HOUR, CLEAN + DAY
BURST = Leak("E", 12.0, ONSET)


class Town:
    def __init__(self, inp, saved=None, *incidents):
        self.inp, self.settings = inp, on_the_wall(HOUR, 3 * DAY, model=Model(inp))
        self.time, self.changes = CLEAN if saved else START - 1, []
        simulation = Simulation(inp, SITE, seed=1, step=HOUR)
        simulation.add(*incidents)
        self._batch = simulation.run(9 * DAY).batch()
        self.restart(saved).step([SourceStatus(SOURCE, True, self.time)])

    def restart(self, saved):
        self.engine = Engine(SITE, self.settings, saved and stored(saved), open_model(SITE, self.settings))
        return self

    def step(self, inputs):
        self.changes += self.engine.step(inputs).changes
        while self.engine.behind:
            self.changes += self.engine.step([]).changes

    def steps(self, days):
        batch, start, self.time = self._batch, self.time, self.time + days
        own = (batch.time > start) & (batch.time <= self.time)
        uploads = Uploads(read_schedule(["pressure@06:00"], SITE), self.settings)
        return list(uploads.steps([Readings(SOURCE, batch.meter[own], batch.time[own], batch.value[own])]))

    def run(self, span):
        for inputs in self.steps(span):
            self.step(inputs)
        return self


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    inp = vary(tmp_path_factory.mktemp("hill"), {"lift 6 30": "lift 12 45"})
    clean = Town(inp).run(CLEAN - START + 1)
    assert not clean.engine.snapshot().events
    return lambda *incidents: Town(inp, clean.engine.save(), *incidents)


def test_a_burst_is_raised_from_the_flows_and_placed_by_the_upload_across_a_restart(town):
    run = town(replace(BURST, size=20.0))
    live, upload = run.steps(DAY)
    run.step(live)
    rough = run.changes[-1]
    assert (rough.finding.kind, rough.raised <= ONSET + HOUR) == ("leak", True)
    run.restart(run.engine.save()).step(upload)
    placed = run.changes[-1]
    assert (placed.changed, placed.finding.kind) == (UPLOAD, "leak")
    # No meter can tell a leak at the PRV's inlet from one at its outlet.
    assert sorted(placed.finding.area.nodes) == ["E", "V1"]
    assert len(placed.finding.area.nodes) < len(rough.finding.area.nodes)
    assert {event.id for event in run.restart(run.engine.save()).run(DAY).changes} == {rough.id}
    snapshot = run.engine.snapshot()
    assert snapshot.network.estimate.time == UPLOAD + DAY
    assert isolation_of(snapshot.events[0].finding, isolations_in(snapshot))


def test_a_logger_that_is_wrong_is_still_named(town):
    tag = SITE[2].tag
    run = town(Fault("bias", tag, ONSET - 9 * HOUR, size=3.0)).run(DAY)
    (event,) = run.changes
    assert (event.finding.kind, event.finding.meters[0], event.raised) == ("bias", tag, UPLOAD)


def test_a_leak_that_is_accepted_is_so_for_both_judges(town):
    run = town(BURST).run(DAY)
    run.step([Action(Verb.ACCEPT, run.changes[-1].id)])
    saved = run.run(DAY).engine.save()
    assert not run.engine.snapshot().events
    for kept in (saved["diagnosis/kept"], saved["hindsight/diagnosis/kept"]):
        assert [(told, 1000 * size) for _, _, told, size in kept] == [(None, pytest.approx(12, rel=0.3))]
