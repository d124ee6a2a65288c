"""Operators at the command line and the API of a real daemon."""

import json
import signal
import stat

import pytest
from click.testing import CliRunner

from monitor.cli import main
from tests.publish.test_access import request
from tests.servers import promtool_complaints, until

pytest_plugins = ["tests.servers"]

AWKWARD = '=<b>"F2" #+\x1b[31m'
METERS = 'tag,source,address\nF1,loggers,scada/F1\n"=<b>""F2"" #+",loggers,scada/F2\n'
SILENT = '=<b>"F2" #+'


def minutes(first, last):
    rows = ({"value": row, "timestamp": 1_700_000_000 + 60 * row} for row in range(first, last))
    return [("scada/F1", json.dumps(row)) for row in rows]


@pytest.fixture
def events(tmp_path):
    def run(*words, code=0):
        result = CliRunner().invoke(main, ["events", str(tmp_path / "config.yaml"), *words])
        assert result.exit_code == code, result.output
        return result.output

    return run


def test_actions_are_announced_audited_and_outlast_a_kill(daemon, mosquitto, events, tmp_path):
    state = tmp_path / ("deep" * 30)  # too long for a socket's address
    config = {
        "state_dir": state.name,
        "analysis": {"step": "1m", "clock": "data"},
        "sources": [{"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}],
        "alerts": {"mqtt": {"url": mosquitto.url}},
    }
    heard = mosquitto.subscribe("mainswatch/north/events")
    running = daemon(METERS, **config)
    running.wait_for_sources()
    mosquitto.publish(*minutes(0, 40))
    event = json.loads(until(lambda: heard)[0].payload)
    name = event["id"]
    assert event.pop("news")
    assert f"{name}  open  no_data  since 14 Nov 2023 22:14 UTC  {SILENT}" in events("list")
    assert {stat.S_IMODE((state / each).stat().st_mode) for each in ("token", "control")} == {0o600}

    assert "acknowledged" in events("ack", name, "--by", AWKWARD, "--note", "rang\nthe depot")
    assert running.metrics()["mainswatch_events", "no_data", "acknowledged"] == 1
    assert "M1  maintenance" in events("maintain", "F1", "--for", "2d")
    until(lambda: len(heard) == 2 and running.metrics()["mainswatch_alerts_backlog"] == 0)
    token, log = events("token").strip(), running.log
    running.stop()
    assert "the daemon is stopped" in events("list")
    assert f"{name}  acknowledged" in events("list")
    assert "no daemon is running" in events("ack", name, code=2)

    running = daemon(METERS, **config)
    running.wait_for_sources()
    assert json.loads(events("list", "--json")) == [event | {"state": "acknowledged", "acknowledged": True}]
    assert running.metrics()["mainswatch_maintenance_meters"] == 1
    status, answer = request(running.port, f"/api/events/{name}/shelve", {"for": "1h"}, token=token)
    assert (status, answer["event"]["state"], answer["stored"]) == (200, "shelved", True)
    assert running.metrics()["mainswatch_events", "no_data", "shelved"] == 1
    assert promtool_complaints(running.get("/metrics")[1]) is None
    mosquitto.publish(*minutes(40, 105))
    until(lambda: json.loads(heard[-1].payload) == event | {"news": True})

    assert "has no 'F3'" in events("maintain", "F3", "--for", "1h", code=2)
    assert "not a duration" in events("shelve", name, "--for", "8", code=2)
    assert "there is no event" in events("ack", "../{x}?#", code=2)
    events("end", "M1")
    assert "accepted" in events("accept", name)
    assert "already cleared" in events("accept", name, code=2)
    assert f"{name}  open" in events("unaccept", name)
    assert "nothing to undo" in events("unaccept", name, code=2)
    events("accept", name)
    assert "accepted, meter_replaced" in events("found", name, "meter_replaced")
    assert events("list") == "No event is open.\n"
    until(
        lambda: (
            running.metrics()["mainswatch_alerts_backlog"] == 0 and json.loads(heard[-1].payload)["accepted"]
        )
    )
    told = [json.loads(message.payload) for message in heard]
    assert {each["id"] for each in told} == {name}
    changes = [each["state"] for before, each in zip([None, *told], told, strict=False) if each != before]
    assert changes == ["open", "acknowledged", "shelved", "open", "cleared", "open", "cleared"]

    audit = json.loads(events("audit", "--json"))[::-1]
    assert [(entry["action"], entry["via"], bool(entry["problem"])) for entry in audit] == [
        ("ack", "command line", False),
        ("maintain", "command line", False),
        ("shelve", "http 127.0.0.1", False),
        ("maintain", "command line", True),
        ("end", "command line", False),
        ("accept", "command line", False),
        ("unaccept", "command line", False),
        ("unaccept", "command line", True),
        ("accept", "command line", False),
        ("found", "command line", False),
    ]
    assert (audit[0]["by"], audit[0]["note"]) == (AWKWARD, "rang\nthe depot")
    assert "Note: rang\\nthe depot" in events("audit")
    assert "#+\\x1b[31m" in events("audit")
    assert "#+\\x1b[31m" in log
    assert token not in log + running.log


def test_an_action_does_not_wait_for_a_slow_cadence_and_a_reload_changes_the_token(
    daemon, mosquitto, events, tmp_path
):
    source = {"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}
    running = daemon(
        METERS, analysis={"step": "1m", "every": "1h"}, sources=[source], timezone="Europe/London"
    )
    running.wait_for_sources()
    coming = events("maintain", "--site", "--for", "2h", "--from", "2100-07-01T08:00")
    assert coming == "M1  maintenance  1 Jul 2100 08:00 BST to 1 Jul 2100 10:00 BST  the whole site\n"
    assert coming in events("list")
    assert "clocks change" in events("maintain", "F1", "--for", "1h", "--from", "2030-10-27T01:30", code=2)
    assert "--site" in events("maintain", "--for", "1h", code=2)

    old = events("token").strip()
    (tmp_path / "state" / "token").write_text("")
    running.process.send_signal(signal.SIGHUP)
    until(lambda: "was reloaded" in running.log)
    tokens = (old, events("token").strip())
    assert [request(running.port, "/api/maintenance/M1/end", {}, token=t)[0] for t in tokens] == [401, 200]
    assert json.loads(running.get("/api/maintenance")[1]) == []
