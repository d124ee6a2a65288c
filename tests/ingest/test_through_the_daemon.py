"""What sources say of their values, as far as the operator's events."""

import json
import time

from monitor.ingest.payloads.sparkplug_wire import Payload
from tests.servers import until

pytest_plugins = ["tests.servers"]

ANALYSIS = {"step": "100ms", "learn": "1h", "lateness": "1s"}


def raised(messages):
    events = {event["id"]: event for event in (json.loads(message.payload) for message in messages)}
    return sorted(
        (event["kind"], sorted(event["meters"])) for event in events.values() if event["state"] == "open"
    )


def cycles_pass(running, count):
    first = running.metrics()["mainswatch_analysis_cycles_total"]
    until(lambda: running.metrics()["mainswatch_analysis_cycles_total"] >= first + count)


def test_values_sent_once_stand_until_a_death_or_a_bad_status_and_each_is_one_event(
    daemon, mosquitto, opcua, tmp_path
):
    def send(kind, *names):
        metrics = [{"name": name, "datatype": 10, "double_value": 3.1} for name in names]
        payload = Payload(timestamp=int(time.time() * 1000), metrics=metrics)
        mosquitto.publish((f"spBv1.0/g/{kind}/n", payload.SerializeToString()))

    (tmp_path / "password").write_text("swordfish")
    login = {"url": mosquitto.url, "username": "reader", "password": {"file": "password"}}
    events = mosquitto.subscribe("mainswatch/north/events")
    level = opcua.add("once", 3.1, time.time() - 6 * 3600)
    running = daemon(
        f"tag,source,address\nA,edge,g/n#A\nB,edge,g/n#B\nLevel,plant,{level}\n",
        analysis=ANALYSIS,
        alerts={"mqtt": login},
        sources=[
            {"name": "edge", "mqtt": login | {"format": "sparkplug", "topics": ["spBv1.0/#"]}},
            {"name": "plant", "opcua": {"url": opcua.url, "security": "none"}},
        ],
    )
    running.wait_for_sources()
    send("NBIRTH", b"A", b"B")
    cycles_pass(running, 70)
    until(lambda: raised(events) == [])
    assert not any(b"Level" in message.payload for message in events)
    send("NDEATH")
    opcua.write(("once", 3.1, time.time()), status="BadSensorFailure")
    until(lambda: raised(events) == [("no_data", ["A", "B"]), ("no_data", ["Level"])])
    metrics = running.metrics()
    assert (metrics["mainswatch_source_up", "edge"], metrics["mainswatch_source_up", "plant"]) == (1, 1)
    pages = [running.get(path)[1] for path in ("/", "/metrics", "/api/state")]
    assert not any("swordfish" in text for text in [*pages, running.log])
