"""The daemon as a process: killed, reloaded, short of disk, and given a damaged store."""

import contextlib
import csv
import json
import resource
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from monitor.broker.packets import PUBACK
from monitor.cli import main
from monitor.store.checkpoint import read_checkpoint
from monitor.store.folder import damaged_files
from tests.runtime.killing import kill_repeatedly, values
from tests.runtime.test_daemon import has_ended
from tests.servers import Cable, promtool_complaints, until

pytest_plugins = ["tests.servers"]

METERS = "tag,source,address\nF1,loggers,scada/F1\nF2,loggers,scada/F2\n"
PLAYBACK = {"step": "1m", "clock": "data"}


@pytest.fixture
def config(mosquitto):
    return {
        "analysis": {"step": "100ms"},
        "store": {"checkpoint": "200ms"},
        "sources": [{"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}],
        "alerts": {"mqtt": {"url": mosquitto.url}},
    }


class Deaf(Cable):
    """A link on which the broker hears no acknowledgement, and so sends every message again."""

    async def _copy(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                if not data.startswith(PUBACK):
                    writer.write(data)


def events(running):
    return json.loads(running.get("/api/events")[1])


def silence_f2(mosquitto):
    """Under the data clock, enough rows without F2 for that to be an event."""
    rows = ({"value": row, "timestamp": 1_700_000_000 + 60 * row} for row in range(40))
    mosquitto.publish(*(("scada/F1", json.dumps(row)) for row in rows))


def sends(running, client, tag, value, address=None):
    def shown():
        client.publish(f"scada/{address or tag}", value, qos=1)
        return running.metrics().get(("mainswatch_other_reading", tag)) == value

    until(shown)


def test_kills_under_load_lose_and_double_nothing_and_events_keep_their_ids(tmp_path, mosquitto):
    outcome = kill_repeatedly(tmp_path, mosquitto, kills=3, rate=500, longest_life=1.5)
    assert (outcome.lost, outcome.doubled) == (0, 0)
    assert outcome.distinct_alerts == outcome.expected
    silent = {(a["id"], a["state"]) for a in outcome.alerts if "SILENT" in a["meters"]}
    assert [state for _, state in silent] == ["open"]


def test_nothing_is_lost_or_repeated_by_an_outage_a_kill_and_a_damaged_checkpoint(
    tmp_path, daemon, config, mosquitto, loop
):
    cable, heard = Cable(loop, mosquitto.port), mosquitto.subscribe("mainswatch/north/events")
    cable.cut()
    config["alerts"]["mqtt"]["url"] = f"mqtt://127.0.0.1:{cable.port}"
    config["sources"][0]["mqtt"]["url"] = f"mqtt://127.0.0.1:{Deaf(loop, mosquitto.port).port}"
    config["analysis"] = PLAYBACK
    running = daemon(METERS, **config)
    running.wait_for_sources()
    silence_f2(mosquitto)
    (raised,) = until(lambda: events(running))
    until(lambda: "mainswatch_checkpoint_timestamp_seconds" in running.metrics())
    assert running.metrics()["mainswatch_alerts_backlog"] == 1

    second = subprocess.run([sys.executable, "-m", "monitor", "run", running.config], capture_output=True)
    assert (second.returncode, b"another mainswatch is using this state" in second.stderr) == (2, True)

    worker = running.worker()
    running.stop()
    until(lambda: has_ended(worker))
    (tmp_path / "state" / "checkpoint.db-journal").unlink(missing_ok=True)  # SQLite would mend from it
    (tmp_path / "state" / "checkpoint.db").write_bytes(b"rubbish" * 9999)
    cable.mend()
    running = daemon(METERS, **config)
    assert events(running) == [raised]
    running.wait_for_sources()
    assert [path.read_bytes() for path in damaged_files(tmp_path / "state")] == [b"rubbish" * 9999]
    assert running.metrics()["mainswatch_store_damaged_files"] == 1
    assert "A damaged file was set aside" in running.get("/")[1]
    until(lambda: heard)
    assert json.loads(heard[0].payload) == raised | {"news": True}
    assert (events(running), len(heard)) == ([raised], 1)
    mosquitto.publish(("scada/F1", '{"value": 40, "timestamp": 1700002400}'))
    until(lambda: 40 in values(tmp_path))
    assert values(tmp_path) == list(range(41))


def test_a_reload_renames_a_tag_and_a_bad_one_changes_nothing(tmp_path, daemon, config, mosquitto):
    running, client = daemon(METERS, **config), mosquitto.client()
    running.wait_for_sources()
    sends(running, client, "F1", 1)
    worker, good = running.worker(), running.config.read_text()

    for bad, words in (
        ("site: [", "config.yaml:1"),
        (good[:-1] + ', "state_dir": "x"}', "`state_dir` cannot"),
    ):
        running.config.write_text(bad)
        running.process.send_signal(signal.SIGHUP)
        until(lambda words=words: words in running.log)
        assert running.metrics()["mainswatch_config_last_reload_successful"] == 0
    sends(running, client, "F1", 2)

    running.config.write_text(good.replace('"north"', '"south"'))
    status = mosquitto.subscribe("mainswatch/+/status")
    (tmp_path / "meters.csv").write_text("tag,source,address\nF2,loggers,scada/F2\n=G1,loggers,scada/F1\n")
    running.process.send_signal(signal.SIGHUP)
    until(lambda: running.metrics()["mainswatch_config_last_reload_successful"])
    sends(running, client, "=G1", 3, address="F1")
    assert 'tag="F1"' not in running.get("/metrics")[1]
    assert running.worker() == worker
    until(
        lambda: (
            [(m.topic.split("/")[1], m.payload) for m in status[1:]]
            == [("north", b"offline"), ("south", b"online")]
        )
    )

    done = CliRunner().invoke(main, ["export", str(running.config), "--out", str(tmp_path / "all.csv")])
    assert done.exit_code == 0, done.output
    with (tmp_path / "all.csv").open() as file:
        exported = {(row["tag"], float(row["value"])) for row in csv.DictReader(file)}
    assert exported == {("'=G1", 1), ("'=G1", 2), ("'=G1", 3)}


def test_with_no_room_monitoring_and_alerts_go_on_and_the_store_catches_up(
    tmp_path, daemon, config, mosquitto
):
    heard = mosquitto.subscribe("mainswatch/north/events")
    running = daemon(METERS, **config | {"analysis": PLAYBACK})
    running.wait_for_sources()
    until(lambda: "mainswatch_checkpoint_timestamp_seconds" in running.metrics())
    limits = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (8192, limits[1]))  # room for the log alone
    until(
        lambda: not running.metrics()["mainswatch_journal_up"] + running.metrics()["mainswatch_checkpoint_up"]
    )
    silence_f2(mosquitto)
    assert json.loads(until(lambda: heard)[0].payload)["meters"] == ["F2"]
    until(lambda: running.metrics()["mainswatch_analysis_readings_total"] == 40)
    assert "are not being stored" in running.get("/")[1]
    assert promtool_complaints(running.get("/metrics")[1]) is None

    began = time.time()
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, limits)
    until(lambda: running.metrics()["mainswatch_checkpoint_timestamp_seconds"] > began)
    running.stop()
    assert values(tmp_path) == list(range(40))
    assert read_checkpoint(tmp_path / "state" / "checkpoint.db").position
    assert not damaged_files(tmp_path / "state")
