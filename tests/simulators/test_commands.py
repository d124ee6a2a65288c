import asyncio
import json
from dataclasses import replace

import numpy as np
import pytest
from asyncua import Client
from click.testing import CliRunner

from monitor.config import read_meters
from monitor.domain.times import DAY, HOUR
from monitor.ingest.historian import open_history
from simulators.cli import main
from simulators.faults import Fault
from simulators.leaks import Leak
from simulators.simulation import START
from simulators.town import generate_town
from tests.needs import free_port
from tests.servers import listening, until

pytest_plugins = ["tests.servers"]


def run(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


def test_the_towns_files_read_back_as_the_simulation(tmp_path):
    fault, leak = "kind=dropout,tag=HILL_FLOW,start=1h,end=2h", "node=PJ4, size=3, start=5h, growth=2h"
    done = run("town", "--out", tmp_path, "--days", 2, "--seed", 5, "--fault", fault, "--leak", leak)
    assert done.exit_code == 0, done.output
    town = generate_town(5)
    expected = town.simulation(
        faults=[Fault("dropout", "HILL_FLOW", START + HOUR, START + 2 * HOUR)],
        leaks=[Leak("PJ4", 3, START + 5 * HOUR, growth=2 * HOUR)],
    ).run(2 * DAY)
    assert (tmp_path / "town.inp").read_text() == town.inp
    for read, made in zip(read_meters(tmp_path / "meters.csv"), town.meters, strict=True):
        assert replace(read, line=None) == replace(made, to_si=pytest.approx(made.to_si))
    found = np.full_like(expected.readings, np.nan)
    for batch in open_history([tmp_path / "readings.csv"]).batches():
        found[np.searchsorted(expected.time, batch.time), batch.meter] = batch.value
    np.testing.assert_array_equal(found, expected.readings)
    assert np.isnan(found).sum() == 12


def test_the_town_is_served_at_the_addresses_in_its_table(tmp_path, mosquitto):
    messages = mosquitto.subscribe("north/#")
    serving = ["--mqtt", mosquitto.url, "--topic", "north", "--speed", "max"]
    done = run("town", "--out", tmp_path, "--days", 0.125, *serving)
    assert "Played 1080 readings" in done.output
    until(lambda: len(messages) == 1080)
    assert {message.topic for message in messages} == {
        m.address for m in read_meters(tmp_path / "meters.csv")
    }


def test_files_are_played_half_over_each_protocol(tmp_path, mosquitto):
    files, table, port = [tmp_path / "late.csv", tmp_path / "early.csv"], tmp_path / "meters.csv", free_port()
    files[0].write_text("time,Flow (L/s),P 1,label\n2024-03-01T02:00,3,30,0\n2024-03-01T03:00,4,40,1\n")
    files[1].write_text("time,Flow (L/s),P 1,label\n2024-03-01T00:00,1,10,0\n2024-03-01T01:00,2,20,0\n")
    messages, values = mosquitto.subscribe("scada/#"), []
    words = ["--opcua", port, "--mqtt", mosquitto.url, "--speed", "max", "--ignore", "label"]

    class Handler:
        def datachange_notification(self, _node, value, _data):
            values.append(value)

    async def scenario():
        playing = asyncio.create_task(asyncio.to_thread(run, "play", *files, *words, "--write-meters", table))
        await asyncio.to_thread(until, lambda: listening(port))
        client = Client(f"opc.tcp://127.0.0.1:{port}")
        await client.connect()
        subscription = await client.create_subscription(10, Handler())
        await subscription.subscribe_data_change(client.get_node(read_meters(table)[0].address), queuesize=1)
        done = await playing
        client.disconnect_socket()
        return done

    assert "Played 8 readings" in asyncio.run(scenario()).output
    assert values == [None, 1, 2, 3, 4]
    until(lambda: len(messages) == 4)
    assert [json.loads(message.payload)["value"] for message in messages] == [10, 20, 30, 40]
    flow, pressure = read_meters(table)
    assert (flow.tag, flow.unit, flow.source) == ("Flow", "L/s", "opcua")
    assert (pressure.tag, pressure.source, pressure.address) == ("P 1", "mqtt", messages[0].topic)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("town", "give --out and --days"),
        ("town --out o --days 1 --fault kind=bias,tag=HILL_FLOW", "give start too"),
        ("town --out o --days 1 --fault kind=frozen,tag=HILL,start=1h", "no meter is called 'HILL'"),
        ("town --out o --days 1 --leak node=PJ1,size=1,start=3", "'3' is not a duration"),
        ("town --out o --days 1 --leak node=PJ1,size=1,from=3h", "'from' is repeated, or is not one of"),
        ("town --out a.csv/o --days 1", "Not a directory"),
        ("play a.csv", "say where to send"),
        ("play a.csv --opcua 0 --speed 0", "above 0"),
        ("play a.csv --opcua 0 --write-meters a.csv", "would overwrite"),
        ("play b.csv --opcua 0", "b.csv"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("time,F\n2024-03-01T00:00,1\n2024-03-01T01:00,2\n")
    done = run(*words.split())
    assert done.exit_code == 2
    assert message in done.output
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
