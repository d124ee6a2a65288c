"""What a broker keeps for us, what it fails to, and what that means for a held value."""

import json
import socket

import pytest

from monitor.broker.client import made_id
from monitor.broker.packets import MAX_PAYLOAD_BYTES, Splitter
from monitor.ingest.inbox import now
from monitor.ingest.payloads.sparkplug_wire import Payload
from tests.servers import PATIENCE, until

pytest_plugins = ["tests.servers"]

SPARKPLUG = {"format": "sparkplug", "topics": ["spBv1.0/#"]}


def stamped(value, stamp):
    return json.dumps({"value": value, "timestamp": stamp})


@pytest.fixture
def visit(watch_mqtt, mosquitto):
    """A run that takes a reading from each of these messages, and stops."""

    def run(*messages, addresses=(), **keys):
        watch = watch_mqtt(mosquitto.port, *addresses, **keys)
        watch.first(1)
        mosquitto.publish(*messages)
        watch.first(1 + len(messages))
        watch.stop()

    return run


def test_unstamped_values_that_queued_through_a_restart_are_taken(watch_mqtt, mosquitto, visit, monkeypatch):
    visit()
    mosquitto.publish(*(("scada/a", str(n)) for n in range(63)))
    monkeypatch.setattr("monitor.ingest.mqtt.source.now", lambda: now() + 63 * 10**6)
    watch = watch_mqtt(
        mosquitto.port, journalled=now() - 900 * 10**6
    )  # the stop counts, not the last reading
    until(lambda: watch.values() == list(range(63)))
    assert watch.rejected() == {}


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_queue_that_the_broker_cut_short_is_counted_and_holds_no_value(
    watch_mqtt, mosquitto, visit, version
):
    mosquitto.stop()
    mosquitto.start(more="")
    visit(version=version)
    mosquitto.publish(*(("scada/a", stamped(n, n)) for n in range(1100)))
    watch = watch_mqtt(mosquitto.port, version=version)
    until(lambda: watch.values() == [*range(1000), None])
    assert watch.rejected() == {"overflow": 1}


def test_a_session_that_the_broker_forgot_is_counted(watch_mqtt, mosquitto, visit):
    visit()
    mosquitto.stop()
    mosquitto.start()
    watch = watch_mqtt(mosquitto.port)
    watch.first(1)
    assert watch.rejected() == {"overflow": 1}


def test_the_queue_is_found_after_an_upgrade_and_then_a_move(
    watch_mqtt, mosquitto, visit, tmp_path, monkeypatch
):
    visit(client_id=made_id("test"))  # as a version that kept no id would have
    assert not (tmp_path / "state/mqtt/plant.id").exists()
    for number, identity in enumerate(["test", "another path"]):
        mosquitto.publish(("scada/a", stamped(number, 1)))
        watch = watch_mqtt(mosquitto.port, identity=identity)
        until(lambda watch=watch, number=number: number in watch.values())
        watch.stop()
        monkeypatch.setattr("socket.gethostname", lambda: "another host")


@pytest.mark.parametrize(("retained", "values"), [("1", [9]), ("0", [None, 9])])
def test_a_retained_value_ends_a_hold_that_it_contradicts(watch_mqtt, mosquitto, visit, retained, values):
    visit(("scada/a", "1"))
    mosquitto.publish(("scada/a", retained), retain=True, qos=0)
    until(mosquitto.subscribe("scada/a").__len__)
    watch = watch_mqtt(mosquitto.port, journalled=now())
    until(watch.rejected)
    mosquitto.publish(("scada/a", "9"))
    until(lambda: 9 in watch.values())
    assert watch.values() == values


@pytest.mark.parametrize(
    ("payload", "regular"),
    [(b'{"values": [', [1, None]), (b" " * (MAX_PAYLOAD_BYTES + 1), [1, None]), (b'{"alive": true}', [1])],
    ids=["cut", "too large", "another shape"],
)
def test_a_message_that_cannot_be_read_ends_its_topics_holds(watch_mqtt, mosquitto, payload, regular):
    watch = watch_mqtt(mosquitto.port, "scada/x#a", "scada/x#b", "scada/y#a", format="kepware", on_change=[0])
    watch.first(1)
    good = json.dumps({"timestamp": 5, "values": [{"id": name, "v": 1} for name in "ab"]})
    mosquitto.publish(("scada/x", good), ("scada/y", good), ("scada/x", payload))
    until(lambda: watch.values(0) == [1, None])
    assert (watch.values(1), watch.values(2)) == (regular, [1])


def test_a_grant_of_qos_0_is_reported(watch_mqtt, mosquitto, caplog):
    mosquitto.stop()
    mosquitto.start(more="max_qos 0\n")
    watch = watch_mqtt(mosquitto.port)
    watch.first(1)
    assert watch.feed.limits.keys() == {"qos"}
    assert "grants only QoS 0 for scada/#" in caplog.text


def test_filters_go_eight_to_a_packet_and_a_shortened_session_is_reported(watch_mqtt):
    """Mosquitto has neither limit, so the broker's answers are written out."""
    topics, asked, splitter = [f"t/{n:02}" for n in range(20)], [], Splitter()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        watch = watch_mqtt(listener.getsockname()[1], "t/00", topics=topics, version="5")
        with listener.accept()[0] as link:
            link.recv(1000)
            link.sendall(b"\x20\x08\x00\x00\x05\x11" + (3600).to_bytes(4))
            while sum(asked) < len(topics):
                for body in (body for first, body, _ in splitter.split(link.recv(1000)) if first == 0x82):
                    assert not watch.feed.up
                    asked.append(count := body.count(b"t/"))
                    link.sendall(bytes([0x90, 3 + count]) + body[:2] + b"\x00" + b"\x01" * count)
            assert watch.first(1) == ["up"]
            assert asked == [8, 8, 4]
            assert watch.feed.limits == {
                "session": "the broker keeps our messages through an outage of only 1h"
            }


def sparkplug(kind, seq, value=None, **more):
    metrics = [] if value is None else [{"alias": 1, "double_value": value, **more}]
    return f"spBv1.0/g/{kind}/n", Payload(
        timestamp=now() // 1000, seq=seq, metrics=metrics
    ).SerializeToString()


@pytest.mark.parametrize("meanwhile", ["nothing", "a death", "a new broker", "a long time"])
def test_aliases_outlive_our_restart_unless_the_node_may_have_changed(
    watch_mqtt, mosquitto, visit, monkeypatch, meanwhile
):
    visit(sparkplug("NBIRTH", 0, 3.1, name=b"Level", datatype=10), addresses=["g/n#Level"], **SPARKPLUG)
    if meanwhile == "a death":
        monkeypatch.setattr("monitor.ingest.payloads.sparkplug_order.REORDER_SECONDS", 0)
        mosquitto.publish(sparkplug("NDEATH", None))
    elif meanwhile == "a new broker":
        mosquitto.stop()
        mosquitto.start()
    elif meanwhile == "a long time":
        monkeypatch.setattr("monitor.ingest.mqtt.source.now", lambda: now() + 7200 * 10**6)
    watch = watch_mqtt(mosquitto.port, "g/n#Level", **SPARKPLUG)
    watch.first(1)
    mosquitto.publish(sparkplug("NDATA", 40, 3.2), qos=0)
    until(lambda: watch.values() or "no_birth" in watch.rejected())
    assert watch.values() == ([3.2] if meanwhile == "nothing" else [])


def test_a_message_that_waits_for_a_lost_one_is_read_in_the_end(watch_mqtt, mosquitto, monkeypatch):
    monkeypatch.setattr("monitor.ingest.payloads.sparkplug_order.REORDER_SECONDS", 0.2)
    watch = watch_mqtt(mosquitto.port, "g/n#Level", **SPARKPLUG)
    watch.first(1)
    mosquitto.publish(sparkplug("NBIRTH", 0, 3.1, name=b"Level", datatype=10), sparkplug("NDATA", 2, 3.2))
    until(lambda: watch.values() == [3.1, 3.2])
    assert watch.rejected() == {"overflow": 1}
