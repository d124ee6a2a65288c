import json
import socket

import pytest

from monitor.ingest.inbox import now
from monitor.ingest.mqtt import MqttSource
from tests.ingest.watching import DATA, WALL, Watch
from tests.servers import PATIENCE, Cable, until

pytest_plugins = ["tests.servers"]


def source(port, settings=WALL):
    return MqttSource(f"mqtt://127.0.0.1:{port}", "test", ["scada/#"], {"scada/a": 0, "scada/b": 1}, settings)


def stamped(value, stamp):
    return json.dumps({"value": value, "timestamp": stamp})


def test_bad_messages_are_counted_and_stop_nothing(loop, mosquitto):
    watch = Watch(loop, source(mosquitto.port, DATA))
    watch.first(1)
    mosquitto.publish(
        ("scada/a", stamped(3.1, 10)),
        ("scada/a", b"\xff{"),
        ("scada/other", "1"),
        ("scada/b", stamped(float("nan"), 11)),
        ("scada/a", stamped(3.2, 12)),
    )
    assert watch.first(4) == ["up", (0, 10, 3.1), (1, 11, None), (0, 12, 3.2)]
    assert watch.rejected() == {"malformed": 1, "unknown_topic": 1, "not_a_number": 1}


def test_unstamped_values_take_their_time_of_arrival_and_a_fault_word_is_a_gap(loop, mosquitto):
    watch = Watch(loop, source(mosquitto.port))
    watch.first(1)
    before = now() / 1e6
    mosquitto.publish(("scada/a", "3.1"), ("scada/a", '{"Name":"Comm Fail","Value":250}'), ("scada/a", "3.2"))
    readings = watch.first(4)[1:]
    assert [value for _, _, value in readings] == [3.1, None, 3.2]
    assert all(before <= stamp <= now() / 1e6 for _, stamp, _ in readings)


def test_a_retained_value_counts_only_with_its_stamp_and_an_empty_one_is_not_zero(loop, mosquitto):
    mosquitto.publish(("scada/a", "17.5"), ("scada/b", stamped(2, 10)), retain=True)
    watch = Watch(loop, source(mosquitto.port))
    watch.first(2)
    mosquitto.publish(("scada/a", ""), ("scada/b", stamped(3, 11)), retain=True)
    assert watch.first(3) == ["up", (1, 10, 2), (1, 11, 3)]
    assert watch.rejected()["retained"] == 1


def test_it_waits_for_a_broker_and_subscribes_again_after_a_restart(loop, mosquitto):
    mosquitto.stop()
    watch = Watch(loop, source(mosquitto.port))
    until(lambda: "refused" in watch.feed.problem)
    for visit in range(2):
        mosquitto.start()
        until(lambda: watch.feed.up)
        mosquitto.publish(("scada/a", stamped(visit, 10)))
        watch.first(3 * visit + 2)
        mosquitto.stop()
        until(lambda: not watch.feed.up)
    assert watch.seen() == ["up", (0, 10, 0), "down", "up", (0, 10, 1), "down"]


def test_a_frozen_link_is_down_and_heals(loop, mosquitto, monkeypatch):
    monkeypatch.setattr("monitor.broker.KEEPALIVE_SECONDS", 1)
    cable = Cable(loop, mosquitto.port)
    watch = Watch(loop, source(cable.port))
    watch.first(1)
    cable.frozen = True
    assert watch.first(2) == ["up", "down"]
    cable.mend()
    assert watch.first(3)[-1] == "up"


def test_a_refused_connection_is_named(loop, mosquitto):
    mosquitto.stop()
    mosquitto.start(anonymous=False)
    watch = Watch(loop, source(mosquitto.port))
    until(lambda: "Not authorized" in watch.feed.problem)
    assert watch.seen() == []


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server


def test_a_refused_subscription_is_never_up(loop, listener):
    """Mosquitto's ACL file grants every subscription, so the broker's two answers are written out."""
    watch = Watch(loop, source(listener.getsockname()[1]))
    with listener.accept()[0] as link:
        link.recv(1000)
        link.sendall(b"\x20\x02\x00\x00")
        packet_id = link.recv(1000)[2:4]
        link.sendall(b"\x90\x03" + packet_id + b"\x80")
        until(lambda: "refused the subscription to scada/#" in watch.feed.problem)
    assert watch.seen() == []


def test_a_full_inbox_slows_the_broker_and_loses_nothing(loop, mosquitto):
    watch = Watch(loop, source(mosquitto.port), capacity=100)
    until(lambda: watch.feed.up)
    mosquitto.publish(*(("scada/a", stamped(n, n)) for n in range(1500)))
    assert watch.inbox.readings < 700
    assert watch.first(1501)[1:] == [(0, n, n) for n in range(1500)]
