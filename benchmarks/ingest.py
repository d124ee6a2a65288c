"""CPU time a reading of the whole daemon, with its journal and a learned baseline, beside its peers.

Run as `python -m benchmarks.ingest`. It needs Linux, Mosquitto, the `peers` extra and tests/peers.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from monitor.ingest.payloads.sparkplug_wire import Payload
from tests.needs import free_port
from tests.peers import Peer
from tests.servers import Mosquitto, RunningDaemon, get, listening, parse_metrics, until

TAGS = [f"F{number}" for number in range(100)]
ANALYSIS = {"step": "1s", "learn": "30m"}
WARM_SECONDS = 3  # of load, before the measuring begins


def plant(rows):
    """Readings that follow five hidden demands."""
    mixing = np.random.default_rng(0).normal(0, 1, (5, len(TAGS)))
    random = np.random.default_rng(rows)
    return (50 + random.normal(0, 1, (rows, 5)) @ mixing + random.normal(0, 0.1, (rows, len(TAGS)))).round(3)


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for that process's CPU clock


def table(addresses):
    return "tag,source,address\n" + "".join(f"{t},plant,{a}\n" for t, a in zip(TAGS, addresses, strict=True))


def learn(folder):
    """Leaves a checkpoint in folder/state, for each daemon to start from."""
    rows = 2400
    frame = pl.DataFrame(plant(rows), TAGS).insert_column(
        0, pl.Series("time", int(time.time()) - rows + np.arange(rows))
    )
    frame.write_csv(folder / "history.csv")
    (folder / "meters.csv").write_text(table(TAGS))
    source = {"name": "plant", "mqtt": {"url": "mqtt://127.0.0.1", "topics": ["#"]}}
    config = {"site": "north", "meters": "meters.csv", "state_dir": "state", "analysis": ANALYSIS}
    (folder / "config.yaml").write_text(json.dumps(config | {"sources": [source]}))
    command = [sys.executable, "-m", "monitor", "learn", "config.yaml", "history.csv"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def start(stack, *command, **keys):
    process = stack.enter_context(subprocess.Popen([sys.executable, *command], **keys))
    stack.callback(process.kill)
    return process


def exporter(stack, broker):
    """Its process, and how to count what it has taken."""
    port = free_port()
    settings = {"MQTT_ADDRESS": "127.0.0.1", "MQTT_PORT": str(broker.port), "MQTT_TOPIC": "scada/#"}
    settings |= {"PROMETHEUS_ADDRESS": "127.0.0.1", "PROMETHEUS_PORT": str(port), "LOG_LEVEL": "ERROR"}
    process = start(stack, "-m", "mqtt_exporter", env=os.environ | settings)
    until(lambda: listening(port))

    def taken():
        metrics = parse_metrics(get(f"http://127.0.0.1:{port}/metrics")[1])
        return sum(count for key, count in metrics.items() if key[0] == "mqtt_message_total")

    return process, taken


def over_mqtt(stack, folder, form, qos):
    broker = Mosquitto(folder)
    broker.start()
    stack.callback(broker.stop)
    sent_rows, ids = 0, itertools.cycle(range(1, 2**16))
    # paho cannot publish at these rates on a share of a core.
    wire = stack.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    wire.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))  # CONNECT, with no keep-alive and no id
    owner, messages = FORMATS[form]

    def play(rows, rate):
        nonlocal sent_rows
        began = time.time()
        for number, row in enumerate(rows):
            due = began + number / rate
            time.sleep(max(due - time.time(), 0))
            for topic, payload in messages(row, round(1000 * due), sent_rows):
                head = len(topic).to_bytes(2) + topic.encode() + (next(ids).to_bytes(2) if qos else b"")
                wire.sendall(packet(0x30 | qos << 1, head + payload))
            sent_rows += 1
            with contextlib.suppress(BlockingIOError):
                wire.recv(2**16, socket.MSG_DONTWAIT)  # acknowledgements

    link = {"url": broker.url, "topics": ["spBv1.0/#" if form == "sparkplug" else "scada/#"], "format": form}
    peer = exporter(stack, broker) if form == "plain" else None
    return {"mqtt": link}, [owner + tag for tag in TAGS], play, peer


def packet(first, body):
    head, length = [first], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


def plain(row, stamp, _number):
    for tag, value in zip(TAGS, row, strict=True):
        yield f"scada/{tag}", json.dumps({"value": value, "timestamp": stamp}).encode()


def kepware(row, stamp, _number):
    values = [{"id": tag, "v": value, "q": True, "t": stamp} for tag, value in zip(TAGS, row, strict=True)]
    yield "scada/all", json.dumps({"timestamp": stamp, "values": values}, separators=(",", ":")).encode()


def sparkplug(row, stamp, number):
    message = Payload(timestamp=stamp, seq=number % 256)
    for alias, (tag, value) in enumerate(zip(TAGS, row, strict=True)):
        metric = message.metrics.add(alias=alias, timestamp=stamp, datatype=10, double_value=value)
        if not number:
            metric.name = tag.encode()
    yield f"spBv1.0/town/{'NDATA' if number else 'NBIRTH'}/works", message.SerializeToString()


FORMATS = {
    "plain": ("scada/", plain),
    "kepware": ("scada/all#", kepware),
    "sparkplug": ("town/works#", sparkplug),
}


def over_opcua(stack, folder):
    server, port = Peer("opcua.js"), free_port()
    stack.callback(server.kill)
    nodes = [[tag, 50.0, time.time(), "urn:plant", False] for tag in TAGS]
    server.start({"port": port, "folder": folder / "server", "nodes": nodes})
    server.reportEveryChange()
    url, pipe = f"opc.tcp://127.0.0.1:{port}", subprocess.PIPE
    process = start(stack, "-m", "benchmarks.ingest_asyncua", url, *TAGS, stdin=pipe, stdout=pipe, bufsize=0)

    def taken():
        process.stdin.write(b"\n")
        return int(process.stdout.readline())

    until(taken)
    addresses = [f"nsu=urn:plant;s={tag}" for tag in TAGS]
    link = {"opcua": {"url": url, "security": "none"}}
    return link, addresses, lambda rows, rate: server.play(TAGS, rows, rate), (process, taken)


def measure(learned, seconds, rate, connect, *how):
    """Readings a second, then µs a reading in the main process, in the worker and in the peer."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        shutil.copytree(learned, folder / "state")
        link, addresses, play, peer = connect(stack, folder, *how)
        meters, sources = table(addresses), [{"name": "plant", **link}]
        daemon = RunningDaemon(folder, meters, state_dir="state", analysis=ANALYSIS, sources=sources)
        stack.callback(daemon.stop)
        daemon.wait_for_sources()
        counters = [lambda: daemon.metrics()["mainswatch_analysis_readings_total"], *(peer or ())[1:]]
        processes = [daemon.process.pid, daemon.worker(), *([peer[0].pid] if peer else [])]

        def load(seconds):
            """Gives the rate and CPU time. Scrapes are left out of it, unless a consumer is behind."""
            rows, first = plant(seconds * rate // len(TAGS)), [taken() for taken in counters]
            before, began = np.array([cpu_seconds(pid) for pid in processes]), time.monotonic()
            play(rows.tolist(), rate / len(TAGS))
            elapsed = time.monotonic() - began
            time.sleep(1.5)
            for _ in range(20):
                used = np.array([cpu_seconds(pid) for pid in processes]) - before
                counts = [taken() - start for taken, start in zip(counters, first, strict=True)]
                if min(counts) >= 0.99 * rows.size:
                    return rows.size / elapsed, *(1e6 * used / [counts[0], *counts]), np.nan
                time.sleep(1)
            raise RuntimeError(f"of {rows.size} readings, only {counts} were taken")

        load(WARM_SECONDS)
        figures = load(seconds)
        assert daemon.metrics()["mainswatch_learned_ratio"] == 1, daemon.log
        return figures[:4]


CASES = {
    "qos0": ("MQTT, QoS 0", 5000, over_mqtt, "plain", 0),
    "qos1": ("MQTT, QoS 1", 5000, over_mqtt, "plain", 1),
    "json": ("MQTT, 100 a message, JSON", 100_000, over_mqtt, "kepware", 0),
    "sparkplug": ("MQTT, 100 a message, Sparkplug", 100_000, over_mqtt, "sparkplug", 0),
    "opcua": ("OPC UA", 10_000, over_opcua),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15, help="of load for each case")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    options, single = parser.parse_args(), np.nan
    print("| work | readings a second | µs a reading | of which the worker | peer | ratio |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        learn(Path(folder))
        for case in options.only:
            name, *how = CASES[case]
            rate, daemon, worker, peer = measure(Path(folder) / "state", options.seconds, *how)
            ours, peer = daemon + worker, single if np.isnan(peer) else peer
            single = ours if case == "qos0" else single
            figures = f"{rate:,.0f} | {ours:.2f} | {worker:.2f} | {peer:.1f} | {ours / peer:.2f}"
            print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
