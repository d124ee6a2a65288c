"""BATADAL, by Taormina, Galelli, Tippenhauer, Salomons, Ostfeld and Eliades, through real servers."""

import asyncio
import csv
import json
import subprocess
import sys

import numpy as np

from monitor.domain.inputs import Readings
from monitor.domain.times import SECOND
from monitor.ingest.historian import open_history
from simulators.player import play
from simulators.sinks.mqtt import MqttSink
from simulators.sinks.opcua import OpcUaSink
from tests.needs import shared
from tests.servers import promtool_complaints, until

pytest_plugins = ["tests.servers"]

ROWS_AHEAD = 500  # of what the daemon has analysed


def pieces(history):
    size = ROWS_AHEAD * len(history.tags)
    for batch in history.batches():
        order = np.argsort(batch.time, kind="stable")
        for start in range(0, len(order), size):
            part = order[start : start + size]
            yield Readings(batch.source, batch.meter[part], batch.time[part], batch.value[part])


async def stream(history, broker, start_daemon):
    async with (
        OpcUaSink(0, history.tags[::2], name="plant") as plant,
        MqttSink(broker, history.tags[1::2], name="loggers") as loggers,
    ):
        sinks = [plant, loggers]
        running = start_daemon(
            "tag,source,address\n" + "".join(f"{t},{s.name},{s.address(t)}\n" for s in sinks for t in s.tags),
            analysis={"step": "1h", "learn": "21d", "clock": "data"},
            sources=[
                {"name": "plant", "opcua": {"url": plant.url, "security": "none"}},
                {"name": "loggers", "mqtt": {"url": broker, "topics": ["scada/#"]}},
            ],
            alerts={"mqtt": {"url": broker}},
        )

        def wait_for(count):
            until(lambda: running.metrics()["mainswatch_analysis_readings_total"] >= count)

        await asyncio.to_thread(running.wait_for_sources)
        sent = 0
        for piece in pieces(history):
            before, sent = sent, sent + await play([piece], history.tags, sinks, lead=ROWS_AHEAD)
            await asyncio.to_thread(wait_for, before)
        await asyncio.to_thread(wait_for, sent)
        end = piece.time[-1] / SECOND
        await asyncio.to_thread(until, lambda: running.metrics()["mainswatch_row_timestamp_seconds"] == end)
        # Read while both sources are still there: losing one is an event too.
        return running, sent, json.loads(running.get("/api/events")[1])


def as_row(event, columns):
    cells = event | {"meters": ";".join(event["meters"])}
    return {column: "" if cells[column] is None else str(cells[column]) for column in columns}


def test_batadal_live_gives_the_events_of_its_replay(tmp_path, mosquitto, daemon, prometheus):
    header, *rows = shared("batadal/BATADAL_dataset04.csv").read_text().splitlines()
    files = [tmp_path / "autumn.csv"]  # three weeks to learn from, and then three attacks
    files[0].write_text("\n".join([header, *rows[49 * 24 : 102 * 24]]))
    heard = mosquitto.subscribe("mainswatch/north/events")
    history = open_history(files, ignore=["ATT_FLAG"])
    scrapers = []

    def start_daemon(meters, **config):
        running = daemon(meters, **config)
        running.get("/healthz")
        scrapers.append(prometheus(running.port))
        return running

    running, sent, live = asyncio.run(stream(history, mosquitto.url, start_daemon))

    options = ["--config", running.config, "--ignore", "ATT_FLAG", "--out", tmp_path / "replay"]
    subprocess.run([sys.executable, "-m", "monitor", "replay", *files, *options], check=True)
    with (tmp_path / "replay" / "events.csv").open(encoding="utf-8") as file:
        replayed = {row["id"]: row for row in csv.DictReader(file)}
    assert len(replayed) >= 3
    columns = next(iter(replayed.values())).keys()
    assert {event["id"]: as_row(event, columns) for event in live} == replayed

    def last_alerts():
        alerts = (json.loads(message.payload) for message in list(heard))
        return {alert["id"]: {key: alert[key] for key in alert.keys() - {"news"}} for alert in alerts}

    until(lambda: all(last_alerts().get(event["id"]) == event for event in live))
    assert promtool_complaints(running.get("/metrics")[1]) is None
    until(lambda: scrapers[0].query("sum(mainswatch_readings_total)") == [({}, sent)])
    assert scrapers[0].query("mainswatch_smallest_eigenvalue")
