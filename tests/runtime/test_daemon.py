import json
import os
import signal
import socket
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.needs import free_port
from tests.servers import PATIENCE, promtool_complaints, until

pytest_plugins = ["tests.servers"]

HEADER = "tag,quantity,unit,source,address\n"
LOGGER = HEADER + "F1,flow,L/s,loggers,scada/F1\n"
FAST = {"step": "200ms"}
PRESSURE = ("mainswatch_pressure_reading_pascals", "P1")


def loggers(url):
    return {"name": "loggers", "mqtt": {"url": url, "topics": ["scada/#"]}}


def plant(url):
    return {"name": "plant", "opcua": {"url": url, "security": "none"}}


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_site_on_the_wall_clock_from_readings_to_alerts_and_a_clean_stop(daemon, mosquitto, opcua):
    node = opcua.add("wall", 3.5, stamp=time.time() - 3 * 86400)
    heard = mosquitto.subscribe("mainswatch/north/#")
    running = daemon(
        LOGGER + f"P1,pressure,bar,plant,{node}\n",
        analysis=FAST,
        sources=[plant(opcua.url), loggers(mosquitto.url)],
        alerts={"mqtt": {"url": mosquitto.url}},
    )
    running.wait_for_sources()
    publisher = mosquitto.client()
    publisher.publish("scada/F1", '{"value": 1, "timestamp": "2999-01-01T00:00:00Z"}')

    def flowing():
        publisher.publish("scada/F1", "20")
        return running.metrics().get(("mainswatch_flow_reading_cubic_meters_per_second", "F1")) == 0.02

    until(flowing)
    assert until(lambda: running.metrics().get(PRESSURE)) == 350_000
    assert running.metrics()["mainswatch_readings_rejected_total", "wild_stamp", "loggers"] == 1
    assert promtool_complaints(running.get("/metrics")[1]) is None

    alert = json.loads(until(lambda: [m for m in heard if m.topic.endswith("/events")])[0].payload)
    assert (alert["kind"], alert["meters"], alert["state"]) == ("no_data", ["F1"], "open")
    assert until(lambda: json.loads(running.get("/api/events")[1]))[0]["id"] == alert["id"]

    worker = running.worker()
    running.process.terminate()
    assert running.process.wait(PATIENCE) == 0
    until(lambda: heard[-1].payload == b"offline")
    assert has_ended(worker)
    assert "Traceback" not in running.log


def test_systemd_hears_ready_and_progress_with_no_server_up(daemon):
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(PATIENCE)
        absent = f"mqtt://127.0.0.1:{free_port()}"
        running = daemon(
            LOGGER,
            environment={"NOTIFY_SOCKET": f"{folder}/notify"},
            analysis={"step": "1s", "every": "1h"},
            sources=[loggers(absent)],
            alerts={"mqtt": {"url": absent}},
        )
        assert [systemd.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        assert running.metrics()["mainswatch_source_up", "loggers"] == 0
        running.process.send_signal(signal.SIGINT)
        until(lambda: systemd.recv(100) == b"STOPPING=1")
        assert running.process.wait(PATIENCE) == 0


def test_a_dead_worker_is_replaced_and_a_killed_daemon_leaves_none(daemon, opcua):
    node = opcua.add("steady", 2.0, stamp=time.time())
    running = daemon(HEADER + f"P1,pressure,bar,plant,{node}\n", analysis=FAST, sources=[plant(opcua.url)])
    until(lambda: running.metrics().get(PRESSURE))
    os.kill(running.worker(), signal.SIGKILL)
    until(lambda: running.metrics()["mainswatch_analysis_restarts_total"] == 1)
    assert "ended with code -9" in running.log
    # The server never sends this value again.
    assert until(lambda: running.metrics().get(PRESSURE)) == 200_000
    assert running.get("/healthz") == (200, "ok\n")

    worker = running.worker()
    running.process.kill()
    until(lambda: has_ended(worker))


@pytest.mark.parametrize(
    ("analysis", "code", "words"), [({}, 2, "port is in use"), ({"step": "x"}, 78, "duration")]
)
def test_a_mistake_at_start_up_is_a_message(daemon, analysis, code, words):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        running = daemon(
            LOGGER, http={"listen": address}, analysis=analysis, sources=[loggers(f"mqtt://{address}")]
        )
        assert running.process.wait(PATIENCE) == code
    assert words in running.log
    assert "Traceback" not in running.log
