import asyncio
import json
import socket
from collections import defaultdict
from contextlib import asynccontextmanager
from datetime import datetime

import numpy as np
import pytest
from asyncua import Client, ua

from monitor.domain.errors import InputError
from monitor.domain.inputs import Readings
from monitor.domain.times import MINUTE, SECOND, to_instant
from simulators.player import play
from simulators.simulation import START
from simulators.sinks.mqtt import MqttSink
from simulators.sinks.opcua import OpcUaSink
from tests.needs import free_port
from tests.servers import until

pytest_plugins = ["tests.servers"]

TAGS = ["F1", "odd #+/;=é"]


def table(rows):
    """Every value differs, and one is missing."""
    values = np.arange(2 * rows) / 7
    values[5] = np.nan
    return Readings("test", np.tile([0, 1], rows), np.repeat(START + 1 + np.arange(rows) * MINUTE, 2), values)


def series(readings, meter):
    pairs = zip(readings.time[meter::2].tolist(), readings.value[meter::2].tolist(), strict=True)
    return [(time, None if np.isnan(value) else value) for time, value in pairs]


@asynccontextmanager
async def subscriber(sink, queue_size):
    received = defaultdict(list)

    class Handler:
        def datachange_notification(self, node, value, data):
            sample = data.monitored_item.Value
            if sample.StatusCode.name != "BadWaitingForInitialData":
                assert sample.StatusCode.is_good() == (value is not None)
                received[node.nodeid.to_string()].append((to_instant(sample.SourceTimestamp), value))

    async with Client(sink.url) as client:
        subscription = await client.create_subscription(10, Handler())
        nodes = [client.get_node(sink.address(tag)) for tag in sink.tags]
        await subscription.subscribe_data_change(nodes, queuesize=queue_size)
        yield client, received


def test_opcua_serves_read_only_nodes_and_loses_nothing_through_a_short_queue():
    readings = table(600)

    async def scenario():
        async with OpcUaSink(0, TAGS) as sink:
            waiting = asyncio.create_task(sink.subscribed())
            await asyncio.sleep(0)
            assert not waiting.done()
            async with subscriber(sink, queue_size=20) as (client, received):
                await waiting
                await sink.send(readings)
                await sink.drain()
                await asyncio.to_thread(until, lambda: len(received[sink.address(TAGS[1])]) == 600)
                with pytest.raises(ua.UaStatusCodeError, match=r"BadUserAccessDenied|BadNotWritable"):
                    await client.get_node(sink.address("F1")).write_value(1.0)
            return [received[sink.address(tag)] for tag in TAGS]

    assert asyncio.run(scenario()) == [series(readings, 0), series(readings, 1)]


def test_a_stalled_opcua_client_is_left_behind_with_a_warning(caplog):
    async def scenario():
        async with OpcUaSink(0, TAGS, patience=0.1) as sink, Client(sink.url) as client:
            subscription = await client.create_subscription(10, object())
            await subscription.set_publishing_mode(False)
            node = client.get_node(sink.address("F1"))
            await subscription.subscribe_data_change(node, queuesize=2)
            await play([table(500)], TAGS, [sink])
            return await node.read_value()

    assert asyncio.run(scenario()) == 998 / 7
    assert caplog.text.count("may lose values") == 1


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another port"):
        asyncio.run(OpcUaSink(taken.getsockname()[1], TAGS).__aenter__())


def test_mqtt_delivers_every_reading_in_order_with_its_stamp(mosquitto):
    readings, messages = table(1500), mosquitto.subscribe("scada/+")
    sink = MqttSink(mosquitto.url, TAGS)

    async def scenario():
        async with sink:
            await sink.send(readings)

    asyncio.run(scenario())
    until(lambda: len(messages) == 3000)
    assert {(message.qos, message.retain) for message in messages} == {(1, False)}
    for meter, tag in enumerate(TAGS):
        bodies = [json.loads(message.payload) for message in messages if message.topic == sink.address(tag)]
        got = [(to_instant(datetime.fromisoformat(body["timestamp"])), body["value"]) for body in bodies]
        assert got == series(readings, meter)


def test_mqtt_waits_for_a_broker_that_went_away(mosquitto):
    async def scenario():
        async with MqttSink(mosquitto.url, TAGS) as sink:
            mosquitto.stop()
            sending = asyncio.create_task(sink.send(table(1000)))
            await asyncio.sleep(0.05)
            held = not sending.done()
            mosquitto.start()
            await sending
        return held

    assert asyncio.run(asyncio.wait_for(scenario(), 60))


def test_a_broker_that_is_absent_or_refuses_is_named(mosquitto):
    mosquitto.stop()
    mosquitto.start(anonymous=False)
    absent = f"mqtt://127.0.0.1:{free_port()}"
    for url, message in [(mosquitto.url, "Not authorized"), (absent, "refused"), ("broker", "not a broker")]:
        with pytest.raises(InputError, match=message):
            asyncio.run(MqttSink(url, TAGS).__aenter__())


class Recorder:
    name = "recorder"

    def __init__(self, tags):
        self.tags, self.bursts, self.arrivals = tags, [], []

    async def send(self, readings):
        self.bursts.append(list(zip(readings.meter.tolist(), readings.time.tolist(), strict=True)))
        self.arrivals.append((asyncio.get_running_loop().time(), readings.time.max()))

    async def drain(self):
        pass


def test_the_player_sorts_routes_and_keeps_sinks_in_step():
    batch = Readings("test", np.array([0, 0, 0, 1, 1, 1, 2]), np.array([3, 1, 2, 1, 2, 3, 3]), np.zeros(7))
    left, right = Recorder(["b"]), Recorder(["c", "a"])
    assert asyncio.run(play([batch], ["a", "b", "c"], [left, right], lead=2)) == 7
    assert left.bursts == [[(0, 1), (0, 2)], [(0, 3)]]
    assert right.bursts == [[(1, 1), (1, 2)], [(1, 3), (0, 3)]]


def test_the_player_sends_nothing_before_it_is_due():
    sink = Recorder(TAGS)

    async def scenario():
        began = asyncio.get_running_loop().time()
        await play([table(10)], TAGS, [sink], speed=6000)
        return began

    began = asyncio.run(scenario())
    assert sum(map(len, sink.bursts)) == 20
    assert all(at - began > (time - START) / SECOND / 6000 - 1e-3 for at, time in sink.arrivals)
