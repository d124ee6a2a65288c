"""Sites as a release left them, with a model, late loggers, an old leak or a flood, must go on as before."""

import json
import shutil

import numpy as np
import pytest

from monitor.config import load_config
from monitor.domain.inputs import SourceStatus
from monitor.domain.times import DAY, HOUR, format_instant
from monitor.engine import Engine
from monitor.publish.fields import audit_fields, event_fields
from monitor.runtime.model import open_model
from monitor.store.checkpoint import read_checkpoint
from monitor.store.folder import CHECKPOINT, damaged_files
from monitor.store.reader import journalled_ledger, journalled_readings
from tests.runtime.make_stored_state import STATES
from tests.runtime.stored_states.make_sites import arrivals, sources, write_config
from tests.servers import until

pytest_plugins = ["tests.servers"]

SITES = sorted(path.parent.name for path in STATES.glob("*/readings.npz"))
every_site = pytest.mark.parametrize("site", SITES, indirect=True)


class Site:
    def __init__(self, name, folder):
        shutil.copytree(STATES / name, folder, dirs_exist_ok=True)
        self.folder, self.state = folder, folder / "state"
        self.facts = json.loads((folder / "expected.json").read_text())
        self.stopped, self.mended, self.events = (self.facts[key] for key in ("stopped", "mended", "events"))
        with np.load(folder / "readings.npz") as readings:
            self.time, self.values = readings["time"], readings["values"]
        self.config = load_config(write_config(folder, self.facts["config"], "mqtt://broker.invalid"))
        self.tags = [meter.tag for meter in self.config.meters]

    def engine(self):
        meters, settings = self.config.meters, self.config.settings
        saved = read_checkpoint(self.state / CHECKPOINT).saved
        return Engine(meters, settings, saved, open_model(meters, settings))

    def rows(self, after, until):
        return np.flatnonzero((self.time > after) & (self.time <= until))

    def feed(self, engine, after, until):
        """Gives each event that changed, as it then stands."""
        changes = list(engine.step([SourceStatus("loggers", True, after)]).changes)
        for row in self.rows(after, until):
            changes += engine.step([arrivals(self.time, self.values, self.facts["late"], [row])]).changes
        return {event.id: event for event in changes}


@pytest.fixture
def site(request, tmp_path):
    return Site(request.param, tmp_path)


def identities(events):
    return {event["id"]: (event["state"], event["kind"], event["raised"]) for event in events}


def as_stored(now, stored):
    """Only the fields that there were then."""
    return [{key: fields[key] for key in then} for fields, then in zip(now, stored, strict=True)]


def test_the_first_release_left_four_sites_and_one_leak_that_had_become_a_shift(tmp_path):
    saved = read_checkpoint(Site("format-1-shift", tmp_path).state / CHECKPOINT).saved
    assert saved["detector/group0/case0/shift"]
    assert {f"format-1-{name}" for name in ("model", "late", "shift", "flood")} <= set(SITES)


@every_site
def test_the_journal_has_every_reading_the_open_events_and_the_audit_trail(site):
    found = np.full(site.values.shape, np.nan)
    for roster, batch in journalled_readings(site.state, pytest.fail):
        assert roster.tags == site.tags
        found[np.searchsorted(site.time, batch.time), batch.meter] = batch.value
    np.testing.assert_array_equal(found, np.where(site.time[:, None] <= site.stopped, site.values, np.nan))
    ledger = journalled_ledger(site.state)
    assert identities(map(event_fields, ledger.open.values())) == identities(site.events)
    assert as_stored(map(audit_fields, ledger.audit), site.facts["audit"]) == site.facts["audit"]


@every_site
def test_it_opens_with_its_history_its_events_and_its_maintenance(site):
    snapshot = site.engine().snapshot()
    assert (snapshot.learned, snapshot.time, snapshot.rows) == (1, site.stopped, site.facts["rows"])
    assert snapshot.late == tuple(site.tags[column] for column in site.facts["late"])
    assert identities(map(event_fields, snapshot.events)) == identities(site.events)
    assert [len(event.includes) for event in snapshot.events] == [len(e["includes"]) for e in site.events]
    windows = [[w.id, w.start, w.end, list(w.meters), w.by, w.note] for w in snapshot.maintenance]
    assert windows == site.facts["windows"]


@every_site
def test_its_events_last_as_long_as_their_causes_and_are_not_doubled(site):
    engine, stored = site.engine(), identities(site.events)
    assert site.feed(engine, site.stopped, site.mended - HOUR).keys() <= stored.keys()
    assert identities(map(event_fields, engine.snapshot().events)) == stored
    changed = site.feed(engine, site.mended - HOUR, site.time[-1])
    assert {name: event.state for name, event in changed.items()} == dict.fromkeys(stored, "cleared")
    assert all(event.cleared >= site.mended for event in changed.values())


@every_site
def test_it_finds_a_new_fault_without_learning_again(site):
    column = site.tags.index(site.facts["sound"])
    site.values[site.time > site.stopped + 2 * HOUR, column] *= 1.3
    changed = site.feed(site.engine(), site.stopped, site.stopped + (DAY if site.facts["late"] else 8 * HOUR))
    new = [event.finding.meters[0] for name, event in changed.items() if name not in identities(site.events)]
    assert new == [site.facts["sound"]]


@pytest.mark.parametrize("site", ["format-1-model"], indirect=True)
def test_the_daemon_takes_up_a_modelled_site_and_clears_its_events_once_they_are_mended(
    site, daemon, mosquitto
):
    running = daemon(
        (site.folder / "meters.csv").read_text(), **site.facts["config"], **sources(mosquitto.url)
    )
    running.wait_for_sources()

    def get(path):
        return json.loads(running.get(f"/api/{path}")[1])

    def events(cleared):
        return [event for event in get("events") if (event["state"] == "cleared") is cleared]

    assert "resumed from the checkpoint" in running.log
    assert identities(events(cleared=False)) == identities(site.events)
    assert as_stored(get("audit")[::-1], site.facts["audit"]) == site.facts["audit"]
    assert [window["id"] for window in get("maintenance")] == ["M1"]
    before = identities(events(cleared=True))
    mosquitto.publish(
        *(
            (f"scada/{tag}", json.dumps({"value": value, "timestamp": format_instant(int(site.time[row]))}))
            for row in site.rows(site.stopped, site.mended + 2 * DAY)
            for tag, value in zip(site.tags, site.values[row].tolist(), strict=True)
        )
    )
    until(lambda: not events(cleared=False))
    assert identities(events(cleared=True)).keys() - before.keys() == identities(site.events).keys()
    assert (damaged_files(site.state), "ERROR" in running.log) == ([], False)


@pytest.mark.parametrize("site", ["format-1-model"], indirect=True)
def test_the_window_still_reads_and_writes_every_field_by_its_stored_name(site):
    stored, saved = read_checkpoint(site.state / CHECKPOINT).saved, site.engine().save()
    names = [name for name in stored if name.startswith("window/") and not name.startswith("window/late/")]
    assert "window/rows/holder/_previous_gap" in names
    np.testing.assert_equal({name: saved[name] for name in names}, {name: stored[name] for name in names})


@pytest.mark.parametrize("site", ["format-1-model"], indirect=True)
def test_a_meters_error_that_was_accepted_of_the_model_is_not_raised_again(site):
    meters, settings = site.config.meters, site.config.settings
    saved = read_checkpoint(site.state / CHECKPOINT).saved
    # As it would be had only the model seen the error, and had the operator accepted it.
    saved = {key: value for key, value in saved.items() if not key.startswith("detector/")}
    saved["events/open"], saved["events/handling/handled"] = saved["events/open"][1:], []
    saved["network/finding.counts"] = saved["network/finding.counts"].copy()
    saved["network/finding.counts"][0, -1] = 1
    engine = Engine(meters, settings, saved, open_model(meters, settings))
    assert site.feed(engine, site.stopped, site.stopped + 8 * HOUR).keys() <= {site.events[1]["id"]}
