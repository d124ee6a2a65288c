"""Accepting and maintenance, through the window and the analyses."""

import numpy as np
import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from monitor.runtime.worker.analysis import without_open_rows
from simulators.faults import Fault
from simulators.leaks import Leak
from tests.engine.test_late import LEARNED, ROWS, SETTINGS, SITE, L, P, Run, daily, time_of
from tests.engine.test_modelled import GAUGE, Site
from tests.feeding import connected, stored

NOW = LEARNED + 1


@pytest.fixture(scope="module")
def learned():
    return Run().until(NOW)


@pytest.fixture
def run(learned):
    return learned.restarted()


def act(run, verb, target="", **details):
    (outcome,) = run.step(Action(verb, target, **details)).outcomes
    assert not outcome.problem
    return outcome


@pytest.mark.parametrize("kind", ["bias", "frozen", "out_of_range"])
def test_a_fault_that_starts_as_an_acknowledged_one_ends_is_not_acknowledged(run, kind):
    later = run.values[NOW + 40 :, P]
    run.values[NOW + 8 : NOW + 40, P] += 2
    later[:] = {"bias": later - 5, "frozen": later[0], "out_of_range": 9999}[kind]
    (first,) = run.until(NOW + 30).events
    assert act(run, Verb.ACK, first.id).event.acknowledged
    (second,) = run.until(NOW + 80).engine.snapshot().events
    assert (second.state, second.finding.kind, second.finding.meters) == ("open", kind, ("P",))


@pytest.mark.parametrize(("meter", "size"), [(P, 1.0), (L, 4.0)], ids=["live", "late"])
def test_what_is_accepted_stays_quiet_and_a_further_change_is_raised(run, meter, size):
    run.values[NOW + 40 :, meter] += size
    (event,) = run.until(NOW + ROWS).events
    assert act(run, Verb.ACCEPT, event.id).event.accepted
    after = run.restarted()
    after.values = run.values
    assert not after.until(NOW + 2 * ROWS).events
    after.values[NOW + 2 * ROWS + 40 :, meter] += size
    assert [event.state for event in after.until(NOW + 3 * ROWS).events] == ["open"]


def test_an_accepted_silence_leaves_its_meters_unknown_and_watched_once_they_return(run):
    def silent(row):
        return []

    run.until(NOW + 12, daily, silent)
    (event,) = run.events
    act(run, Verb.ACCEPT, event.id)
    after = run.restarted().until(NOW + 30, daily, silent)
    assert not after.events
    assert np.isnan(after.engine.snapshot().measured[P])
    assert np.isfinite(after.until(NOW + 34).engine.snapshot().measured[P])
    assert [event.finding.kind for event in after.until(NOW + 46, daily, silent).events] == ["no_data"]


@pytest.mark.parametrize("meters", [("P", "L"), ()], ids=["chosen", "site"])
def test_what_is_read_in_a_window_is_neither_judged_nor_learned_from(learned, meters):
    runs = [learned.restarted(), learned.restarted()]
    runs[1].values[NOW + 8 : NOW + 24, [P, L]] += 30
    for run in runs:
        act(run, Verb.MAINTAIN, start=time_of(NOW + 8), duration=4 * HOUR, meters=meters)
        run.until(NOW + 12)
        assert run.engine.snapshot().measured[P] == pytest.approx(run.values[NOW + 11, P] * SITE[P].to_si)
        run.engine = Engine(SITE, SETTINGS, stored(run.engine.save()))
        assert not run.until(NOW + ROWS).events  # by when the logger has uploaded those hours
    quiet, wild = (run.engine.save() for run in runs)
    np.testing.assert_equal(*({k: v for k, v in each.items() if "baseline/" in k} for each in (quiet, wild)))


def test_giving_up_the_open_rows_keeps_a_late_loggers_baseline(run):
    run = run.restarted(without_open_rows(run.engine.save(), Engine(SITE, SETTINGS).save()))
    assert (run.engine.snapshot().late, run.engine.snapshot().learned) == (("L",), 1)
    run.step(*connected(time=time_of(NOW)))
    run.values[NOW + 40 :, L] += 4
    assert [event.finding.meters for event in run.until(NOW + ROWS).events] == [("L",)]


def test_the_model_withdraws_its_estimate_for_the_sites_maintenance(tmp_path):
    site = Site(tmp_path)
    engine = site.engine()
    engine.step([*site.readings(2 * HOUR), Action(Verb.MAINTAIN, duration=2 * HOUR)])
    assert np.isfinite(engine.step(site.readings(HOUR)).rows.values[:, site.column]).all()
    assert "under maintenance" in engine.snapshot().network.withdrawn
    engine.step([*site.readings(2 * HOUR), Action(Verb.MAINTAIN, duration=DAY, meters=(GAUGE,))])
    engine.step(site.readings(HOUR))
    checks = engine.snapshot().network.estimate.meters
    assert np.isnan(checks.residual[site.column])
    assert np.isfinite(engine.snapshot().estimate[site.column])


@pytest.mark.parametrize("kind", ["leak", "bias"])
def test_what_the_model_found_is_raised_again_after_acceptance_only_if_it_grows(tmp_path, kind):
    site = Site(tmp_path)
    engine = site.engine()
    engine.step(site.readings(DAY))

    def worsen():
        now = site.simulation.time
        site.simulation.add(Leak("CJ20", 6.0, now) if kind == "leak" else Fault("bias", GAUGE, now, size=3.0))
        engine.step(site.readings(8 * HOUR))
        return engine.snapshot().events

    (event,) = worsen()
    assert event.lost == (pytest.approx(6 * 8 * 3.6, rel=0.3) if kind == "leak" else None)
    engine.step([Action(Verb.ACCEPT, event.id)])
    engine = site.engine(stored(engine.save()))
    assert not engine.step(site.readings(2 * DAY)).changes
    (again,) = worsen()
    assert again.id != event.id
    for finding in (event.finding, again.finding):
        assert finding.kind == "leak" if kind == "leak" else finding.meters == (GAUGE,)
