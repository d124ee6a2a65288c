"""Every format that was ever released must go on opening."""

import json
import shutil

import pytest

from monitor.domain.times import HOUR, SECOND
from monitor.store.folder import damaged_files
from tests.runtime import district
from tests.runtime.make_stored_state import STATES
from tests.servers import until

pytest_plugins = ["tests.servers"]


@pytest.mark.parametrize("name", sorted(path.name for path in STATES.glob("format-?")))
def test_a_stored_state_resumes_with_its_baseline_its_event_and_its_alerts(name, tmp_path, daemon, mosquitto):
    state = shutil.copytree(STATES / name, tmp_path / "state")
    expected = json.loads((state / "expected.json").read_text())
    hours, event = expected["hours"], expected["event"]
    heard = mosquitto.subscribe("mainswatch/north/events")
    running = daemon(district.METERS, **district.config(mosquitto.url))
    running.wait_for_sources()
    assert "resumed from the checkpoint" in running.log
    assert (
        running.metrics()["mainswatch_row_timestamp_seconds"]
        == (district.START + (hours - 1) * HOUR) / SECOND
    )
    assert running.metrics()["mainswatch_learned_ratio"] == 1

    mosquitto.publish(*district.messages(hours, hours + 24))
    until(lambda: heard and json.loads(heard[-1].payload)["state"] == "cleared")
    alerts = [json.loads(message.payload) for message in heard]
    assert {(alert["id"], alert["raised"]) for alert in alerts} == {(event["id"], event["raised"])}
    assert alerts[0]["state"] == "open"
    assert "No longer tracked" not in alerts[-1]["summary"]

    def revisions():
        return json.loads(running.get(f"/api/events/{event['id']}")[1])["revisions"]

    until(lambda: revisions()[-1]["state"] == "cleared")
    assert (revisions()[0]["time"], revisions()[0]["state"]) == (event["raised"], "open")
    assert (damaged_files(state), "ERROR" in running.log) == ([], False)
