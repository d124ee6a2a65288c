"""The daemon as a process, on a disk that fills up and loses files."""

import json
import os
import resource
from urllib.request import ProxyHandler, Request, build_opener

from monitor.store.folder import damaged_files
from tests.runtime.killing import values
from tests.runtime.test_daemon import has_ended
from tests.runtime.test_restarts import METERS, PLAYBACK, events, silence_f2
from tests.servers import PATIENCE, until

pytest_plugins = ["tests.servers"]


def site(mosquitto):
    return {
        "analysis": PLAYBACK,
        "sources": [{"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}],
        "alerts": {"mqtt": {"url": mosquitto.url}},
    }


def states(heard):
    return {alert["id"]: alert["state"] for alert in (json.loads(message.payload) for message in heard)}


def test_a_stop_on_a_full_disk_leaves_qos_1_with_the_broker_and_counts_the_rest(tmp_path, daemon, mosquitto):
    running = daemon(METERS, **site(mosquitto))
    running.wait_for_sources()
    until(lambda: "mainswatch_checkpoint_timestamp_seconds" in running.metrics())
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (8192, 8192))  # room for the log alone
    until(lambda: not running.metrics()["mainswatch_journal_up"])
    mosquitto.publish(("scada/F1", '{"value": 99, "timestamp": 1699999940}'), qos=0)
    until(lambda: running.metrics()["mainswatch_analysis_readings_total"] == 1)
    silence_f2(mosquitto)
    (event,) = until(lambda: events(running))
    until(lambda: running.metrics()["mainswatch_analysis_readings_total"] == 41)
    token = {"Authorization": f"Bearer {(tmp_path / 'state' / 'token').read_text().strip()}"}
    ack = Request(f"http://127.0.0.1:{running.port}/api/events/{event['id']}/ack", b"{}", token)
    with build_opener(ProxyHandler({})).open(ack, timeout=PATIENCE) as answer:
        assert json.load(answer)["stored"] is False
    running.process.terminate()
    assert running.process.wait(PATIENCE) == 74

    running = daemon(METERS, **site(mosquitto))
    until(lambda: running.get("/readyz")[0] == 200 and values(tmp_path) == list(range(40)))
    lost = [running.metrics()[f"mainswatch_journal_lost_{what}_total"] for what in ("readings", "entries")]
    assert lost == [1, 2]
    assert "the journal lost 1 readings" in running.get("/")[1]


def test_an_event_gets_its_cleared_though_the_journal_and_the_checkpoint_are_emptied(
    tmp_path, daemon, mosquitto
):
    heard = mosquitto.subscribe("mainswatch/north/events")
    running = daemon(METERS, **site(mosquitto))
    running.wait_for_sources()
    until(lambda: "mainswatch_checkpoint_timestamp_seconds" in running.metrics())
    silence_f2(mosquitto)
    until(lambda: heard and running.metrics()["mainswatch_analysis_readings_total"] == 40)
    (announced,), worker = states(heard), running.worker()
    running.stop()
    until(lambda: has_ended(worker))
    for name in ("journal.db", "checkpoint.db"):
        os.truncate(tmp_path / "state" / name, 0)

    running = daemon(METERS, **site(mosquitto))
    running.wait_for_sources()
    assert len(damaged_files(tmp_path / "state")) == 2
    until(lambda: states(heard) == {announced: "cleared"})
    assert running.metrics()["mainswatch_journal_lost_readings_total"] == 40
