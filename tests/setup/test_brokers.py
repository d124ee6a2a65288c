"""`init --mqtt` and `check --connect`, against Mosquitto."""

import json
import re
import time

from monitor.ingest.payloads.sparkplug_wire import Payload
from monitor.setup.formats import Format
from monitor.setup.topics import filters_of
from tests.servers import until
from tests.setup.commands import described, init, mainswatch

pytest_plugins = ["tests.servers"]

BAR = {"keys": [b"engUnit"], "values": [{"string_value": b"bar"}]}
BIRTH = Payload(
    timestamp=1,
    metrics=[
        {"name": b"bdSeq", "datatype": 4, "long_value": 1},
        {"name": b"Node Control/Rebirth", "datatype": 11, "boolean_value": False},
        {"name": b"Outlet", "alias": 1, "datatype": 10, "double_value": 9.5, "properties": BAR},
        {"name": b"Model", "datatype": 12, "string_value": b"7"},
    ],
).SerializeToString()


def listing(said):
    """The cells after each tag."""
    rows = (re.split(r"  +", line) for line in said.partition("\ntag ")[2].split("\n\n")[0].splitlines()[1:])
    return {row[0]: row[1:] for row in rows}


def test_each_format_is_recognised_and_then_read(mosquitto, tmp_path):
    stamp = int(time.time() * 1000)
    bodies = {
        "scada/ps1/flow": {"value": 1.5, "timestamp": stamp, "unit": "m3/h"},
        "scada/ps1/=1-1": {"value": 2.5, "timestamp": stamp},
        "scada/ps1/running": True,
        "scada/gate": {
            "timestamp": stamp,
            "values": [{"id": "A", "v": 3.5, "q": True}, {"id": "S", "v": "x"}],
        },
        "neuron/n": {"timestamp": stamp, "node": "ps2", "values": {"B": 4.5}, "errors": {"C": 3002}},
        "ua/x": {"Messages": [{"Payload": {"D": {"Value": 5.5, "SourceTimestamp": "2025-01-01T00:00:00Z"}}}]},
        "flat/x": {"ts": stamp, "seq": 4, "E": 6.5, "site": "north"},
        "lora/x": {"time": stamp, "deviceInfo": {"deviceName": "x"}, "fCnt": 3, "object": {"F": 7.5}},
        "edge/x": {"timestamp": stamp, "tagName": "G", "value": 8.5, "quality": 192},
        "chat/status": "online",
        "mainswatch/north/active": 1,
    }
    messages = [(topic, json.dumps(body)) for topic, body in bodies.items()]
    mosquitto.publish(*messages, ("spBv1.0/water/NBIRTH/ps3", BIRTH), retain=True)
    site, said = init(tmp_path / "north", "--mqtt", mosquitto.url, "--wait", "500ms")
    assert "no number was found in them: the topics chat/status" in said
    links = {source.name: source.link for source in site.config.sources}
    assert {meter.address: links[meter.source].format for meter in site.meters} == {
        **dict.fromkeys(list(bodies)[:3], "plain"),
        "scada/gate#A": "kepware",
        "neuron/n#ps2/B": "neuron",
        "neuron/n#ps2/C": "neuron",
        "ua/x#D": "opcua-json",
        **dict.fromkeys(["flat/x#E", "lora/x#F", "edge/x#G"], "json"),
        "water/ps3#Outlet": "sparkplug",
    }
    assert {("flow", "m3/h"), ("status", ""), ("pressure", "bar")} < set(described(site).values())

    shown = listing(mainswatch("check", site.path, "--connect", "--wait", "500ms"))
    assert sorted(row[0] for row in shown.values() if row[-1] == "good") == [f"{n}.5" for n in range(1, 10)]
    assert shown["running"] == ["1", "-", "retained with no timestamp, so `run` skips it"]
    assert shown["C"][-1].startswith("bad quality")


def test_every_value_of_a_long_message_is_found(mosquitto, tmp_path):
    values = [
        {"id": f"T{number}", "v": 0.5 + number, "q": True, "t": 1_700_000_000_000} for number in range(40)
    ]
    mosquitto.publish(
        ("scada/gate", json.dumps({"timestamp": 1_700_000_000_000, "values": values})), retain=True
    )
    site, _ = init(tmp_path / "north", "--mqtt", mosquitto.url, "--wait", "300ms")
    assert {meter.address for meter in site.meters} == {f"scada/gate#{value['id']}" for value in values}


def test_a_sparkplug_node_is_asked_for_its_birth_only_if_allowed(mosquitto, tmp_path):
    data = Payload(metrics=[{"alias": 1, "double_value": 9.5}]).SerializeToString()
    mosquitto.publish(("spBv1.0/water/NDATA/ps3", data), retain=True)
    asked, node = mosquitto.subscribe("spBv1.0/water/NCMD/ps3"), mosquitto.client()
    node.on_message = lambda *_: node.publish("spBv1.0/water/NBIRTH/ps3", BIRTH)
    node.subscribe("spBv1.0/water/NCMD/ps3")
    options = (tmp_path / "north", "--mqtt", mosquitto.url, "--wait")
    assert "--rebirth asks for one" in mainswatch("init", *options, "200ms", status=2)
    assert not asked
    site, _ = init(*options, "2s", "--rebirth")
    assert described(site) == {"Outlet": ("pressure", "bar")}


def test_a_dead_node_s_last_value_is_not_called_good(mosquitto, tmp_path):
    mosquitto.publish(("spBv1.0/water/NBIRTH/ps3", BIRTH), retain=True)
    site, _ = init(tmp_path / "north", "--mqtt", mosquitto.url, "--wait", "200ms")
    births = "topics: [spBv1.0/water/NBIRTH/+, spBv1.0/water/NDEATH/+, "  # retained ones come in this order
    others = ", ".join(f"spBv1.0/water/{kind}/#" for kind in ("NDATA", "DBIRTH", "DDATA", "DDEATH"))
    site.path.write_text(re.sub("topics: .*", f"{births}{others}]", site.path.read_text()))
    with site.config.meters.open("a") as table:
        table.write("Absent,,,,,,loggers,water/ps3#Absent,\n")
    mosquitto.publish(("spBv1.0/water/NDEATH/ps3", Payload(timestamp=1).SerializeToString()), retain=True)
    shown = listing(mainswatch("check", site.path, "--connect", "--wait", "300ms"))
    assert (shown["Outlet"][0], shown["Outlet"][-1]) == ("-", "withdrawn by its node")
    assert shown["Absent"][-1] == "no Sparkplug birth or change came"


def test_filters_stay_within_what_was_asked_for():
    plain, heard = Format("plain"), ["a/b/c", "a/b/d", "e"]
    assert filters_of(dict.fromkeys(heard, plain), ["#"]) == {plain: ["a/#", "e"]}
    assert filters_of(dict.fromkeys(heard, plain), ["a/b/#", "e"]) == {plain: ["a/b/#", "e"]}
    assert filters_of(dict.fromkeys(heard, plain), ["a/b/+", "e"]) == {plain: heard}


def test_a_check_names_what_is_wrong_and_leaves_a_running_daemon_alone(mosquitto, daemon):
    link = {"url": mosquitto.url, "topics": ["scada/#"], "client_id": "ours"}
    table = "tag,source,address\nA,field,scada/a\nB,field,scada/b\nC,field,scada/c\n"
    running = daemon(
        table, sources=[{"name": "field", "mqtt": link}], alerts={"mqtt": {"url": mosquitto.url}}
    )
    running.wait_for_sources()
    status = mosquitto.subscribe("mainswatch/north/status")
    until(lambda: status)
    stamped = {"value": 1, "timestamp": time.time() + 7230}
    mosquitto.publish(("scada/a", json.dumps(stamped)), ("scada/b", "\x1b[2J\nProblem"), retain=True)
    said = mainswatch("check", running.config, "--connect", "--wait", "300ms", status=1)
    assert re.search(r"\nA +1 +2h\w* ahead +good\n", said)
    assert said.endswith("Problem: B: malformed: \\x1b[2J\\nProblem\n")
    assert listing(said)["C"][-1] == "nothing came"
    assert "is down" not in running.log
    assert {message.payload for message in status} == {b"online"}

    mosquitto.stop()
    said = mainswatch("check", running.config, "--connect", status=1)
    assert "Problem: source field: " in said
    assert "Problem: source (alerts): " in said
