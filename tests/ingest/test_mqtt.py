import contextlib
import itertools
import json
import socket
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.broker.packets import MAX_PAYLOAD_BYTES, PINGREQ, Splitter
from monitor.ingest.inbox import now
from monitor.runtime.demo.broker import embedded_broker
from tests.ingest.watching import DATA
from tests.servers import PATIENCE, Cable, until

pytest_plugins = ["tests.servers"]


def stamped(value, stamp):
    return json.dumps({"value": value, "timestamp": stamp})


def test_bad_messages_are_counted_and_stop_nothing(watch_mqtt, mosquitto):
    watch = watch_mqtt(mosquitto.port, settings=DATA)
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


def test_unstamped_values_take_their_time_of_arrival_and_a_fault_word_is_a_gap(watch_mqtt, mosquitto):
    watch = watch_mqtt(mosquitto.port)
    watch.first(1)
    before = now() / 1e6
    mosquitto.publish(("scada/a", "3.1"), ("scada/a", '{"Name":"Comm Fail","Value":250}'), ("scada/a", "3.2"))
    readings = watch.first(4)[1:]
    assert [value for _, _, value in readings] == [3.1, None, 3.2]
    assert all(before <= stamp <= now() / 1e6 for _, stamp, _ in readings)


def test_a_retained_value_counts_only_with_its_stamp_and_an_empty_one_is_not_zero(watch_mqtt, mosquitto):
    mosquitto.publish(("scada/a", "17.5"), ("scada/b", stamped(2, 10)), retain=True)
    watch = watch_mqtt(mosquitto.port)
    watch.first(2)
    mosquitto.publish(("scada/a", ""), ("scada/b", stamped(3, 11)), retain=True)
    assert watch.first(3) == ["up", (1, 10, 2), (1, 11, 3)]
    assert watch.rejected()["retained"] == 1


def test_it_waits_for_a_broker_and_subscribes_again_after_a_restart(watch_mqtt, mosquitto):
    mosquitto.stop()
    watch = watch_mqtt(mosquitto.port)
    until(lambda: "refused" in watch.feed.problem)
    for visit in range(2):
        mosquitto.start()
        until(lambda: watch.feed.up)
        mosquitto.publish(("scada/a", stamped(visit, 10)))
        watch.first(3 * visit + 2)
        mosquitto.stop()
        until(lambda: not watch.feed.up)
    assert watch.seen() == ["up", (0, 10, 0), "down", "up", (0, 10, 1), "down"]


def test_a_frozen_link_is_down_and_heals(watch_mqtt, loop, mosquitto, monkeypatch):
    monkeypatch.setattr("monitor.broker.client.KEEPALIVE_SECONDS", 1)
    cable = Cable(loop, mosquitto.port)
    watch = watch_mqtt(cable.port)
    watch.first(1)
    cable.frozen = True
    assert watch.first(2) == ["up", "down"]
    cable.mend()
    assert watch.first(3)[-1] == "up"


def test_a_refused_connection_is_named(watch_mqtt, mosquitto):
    mosquitto.stop()
    mosquitto.start(anonymous=False)
    watch = watch_mqtt(mosquitto.port)
    until(lambda: "Not authorized" in watch.feed.problem)
    assert watch.seen() == []


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server


def test_a_refused_subscription_is_never_up(watch_mqtt, listener):
    """Mosquitto's ACL file grants every subscription, so the broker's two answers are written out."""
    watch = watch_mqtt(listener.getsockname()[1], version="3.1.1")
    with listener.accept()[0] as link:
        link.recv(1000)
        link.sendall(b"\x20\x02\x00\x00")
        request = link.recv(1000).removeprefix(PINGREQ) or link.recv(1000)
        link.sendall(b"\x90\x03" + request[2:4] + b"\x80")
        until(lambda: "refused the subscription to scada/#" in watch.feed.problem)
    assert watch.seen() == []


def test_a_full_inbox_slows_the_broker_and_loses_nothing(watch_mqtt, mosquitto):
    watch = watch_mqtt(mosquitto.port, version="3.1.1", watch={"capacity": 100})
    until(lambda: watch.feed.up)
    mosquitto.publish(*(("scada/a", stamped(n, n)) for n in range(1500)))
    assert watch.inbox.readings < 700
    assert watch.first(1501)[1:] == [(0, n, n) for n in range(1500)]


VERSIONS = pytest.mark.parametrize("version", ["5", "3.1.1"])


@VERSIONS
def test_what_was_not_stored_comes_again_and_what_was_does_not(watch_mqtt, mosquitto, version):
    first = watch_mqtt(mosquitto.port, version=version)
    first.first(1)
    mosquitto.publish(("scada/a", stamped(1, 1)))
    first.first(2)
    mosquitto.publish(("scada/a", stamped(2, 2)))
    until(lambda: len(first.seen(store=False)) == 3)
    first.stop()
    mosquitto.publish(("scada/a", stamped(3, 3)))
    assert watch_mqtt(mosquitto.port, version=version).first(3) == ["up", (0, 2, 2), (0, 3, 3)]


@VERSIONS
def test_a_message_stored_but_never_acknowledged_is_known_by_its_mark(watch_mqtt, mosquitto, version):
    first = watch_mqtt(mosquitto.port, version=version)
    first.first(1)
    mosquitto.publish(("scada/a", "7"))
    until(lambda: len(first.seen(store=False)) == 2)
    first.stop()
    mosquitto.publish(("scada/a", "7"), ("scada/a", "8"))
    second = watch_mqtt(mosquitto.port, version=version, journalled=now(), watch={"marks": first.marks})
    until(lambda: 8 in second.values())
    assert second.values() == [7, 8]


@VERSIONS
def test_after_a_long_outage_queued_values_count_only_with_their_stamps(
    watch_mqtt, mosquitto, monkeypatch, version
):
    first = watch_mqtt(mosquitto.port, version=version)
    first.first(1)
    mosquitto.publish(("scada/a", stamped(1, 1)))
    first.first(2)
    first.stop()
    mosquitto.publish(*[("scada/a", "17.5")] * 50, ("scada/a", stamped(3, 3)))
    monkeypatch.setattr("monitor.ingest.mqtt.source.now", lambda: now() + 3600 * 10**6)
    second = watch_mqtt(mosquitto.port, version=version, journalled=10**6)
    assert second.first(3) == ["up", (0, 1.000001, None), (0, 3, 3)]
    assert second.rejected() == {"undated": 50}
    until(lambda: time.sleep(0.7) or mosquitto.publish(("scada/b", "1")) or second.values(1))


def test_a_filter_taken_out_of_the_config_is_taken_out_of_the_session(watch_mqtt, mosquitto):
    first = watch_mqtt(mosquitto.port, topics=["scada/#", "old/#"])
    first.first(1)
    first.stop()
    second = watch_mqtt(mosquitto.port)
    second.first(1)
    mosquitto.publish(("old/a", "1"), ("scada/a", "2"))
    second.first(2)
    assert second.rejected() == {}


def test_the_shipped_settings_keep_a_burst_through_a_restart_of_both_ends(watch_mqtt, mosquitto, tmp_path):
    shipped = (Path(__file__).parents[2] / "config" / "mosquitto.conf").read_text()
    settings = f"{shipped}persistence_location {tmp_path}/\n"
    mosquitto.stop()
    mosquitto.start(more=settings)
    first = watch_mqtt(mosquitto.port)
    first.first(1)
    first.stop()
    mosquitto.publish(*(("scada/a", stamped(n, n)) for n in range(1500)))
    mosquitto.stop(gently=True)
    mosquitto.start(more=settings)
    assert watch_mqtt(mosquitto.port).first(1501)[1:] == [(0, n, n) for n in range(1500)]


def test_a_broker_without_version_5_gets_3_1_1(watch_mqtt, loop):
    stack = contextlib.AsyncExitStack()
    watch = watch_mqtt(loop.run(stack.enter_async_context(embedded_broker())).rpartition(":")[2])
    assert watch.first(1) == ["up"]
    watch.stop()
    loop.run(stack.aclose())


@VERSIONS
def test_a_message_past_the_limit_is_counted_and_stops_nothing(watch_mqtt, mosquitto, version):
    watch = watch_mqtt(mosquitto.port, version=version)
    watch.first(1)
    mosquitto.publish(("scada/a", b" " * MAX_PAYLOAD_BYTES + b"1"), ("scada/a", stamped(2, 2)))
    assert watch.first(2) == ["up", (0, 2, 2)]
    assert watch.rejected() == {"too_large": 1}


def test_in_a_long_overload_qos_0_is_dropped_where_it_can_be_counted(watch_mqtt, mosquitto, monkeypatch):
    monkeypatch.setattr("monitor.ingest.mqtt.link.STALL_SECONDS", 0.05)
    watch = watch_mqtt(mosquitto.port, watch={"capacity": 30})
    until(lambda: watch.feed.up)
    mosquitto.publish(("scada/a", "1"), qos=0)
    until(lambda: watch.inbox.full)
    mosquitto.publish(*[("scada/a", "2")] * 40, qos=0)
    until(lambda: watch.rejected() == {"overload": 40})
    assert watch.values() == [1, None]
    mosquitto.publish(("scada/a", "3"), qos=0)
    until(lambda: watch.values() == [1, None, 3])


@given(st.lists(st.integers(0, 400)), st.lists(st.integers(1, 300), min_size=1))
def test_packets_are_the_same_however_the_bytes_arrive(lengths, cuts):
    bodies = [bytes([at % 256]) * length for at, length in enumerate(lengths)]
    sizes = [bytes([n % 128 + 128, n // 128] if n > 127 else [n]) for n in lengths]
    stream = b"".join(b"\x30" + size + body for size, body in zip(sizes, bodies, strict=True))
    splitter, found = Splitter(), []
    with patch.multiple("monitor.broker.packets", MAX_PAYLOAD_BYTES=200, _HEAD_BYTES=9):
        for cut in itertools.cycle(cuts):
            if not stream:
                break
            found += splitter.split(stream[:cut])
            stream = stream[cut:]
    assert found == [(0x30, body, True) if len(body) <= 200 else (0x30, body[:9], False) for body in bodies]
