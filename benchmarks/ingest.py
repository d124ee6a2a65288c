"""CPU time a reading of the whole daemon, with its journal and a learned baseline, beside its peers.

Run as `python -m benchmarks.ingest [targets|formats|links]`. It needs Linux, Mosquitto, the `peers` extra
and tests/peers.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.ingest_messages import FORMATS
from tests.ingest.issuing import Issued
from tests.needs import free_port
from tests.peers import Peer
from tests.servers import Cable, LoopThread, Mosquitto, RunningDaemon, get, listening, parse_metrics, until

TAGS = [f"F{number}" for number in range(100)]
ANALYSIS = {"step": "1s", "learn": "30m"}
WARM_SECONDS = 3  # of load, before the measuring begins
MIXED = [float] * 7 + [int] * 2 + [bool]  # the types of each ten tags, in a mixed plant


def plant(rows, mixed):
    """Readings that follow five hidden demands."""
    mixing = np.random.default_rng(0).normal(0, 1, (5, len(TAGS)))
    noise = np.random.default_rng(rows).normal
    values = (50 + noise(0, 1, (rows, 5)) @ mixing + noise(0, 0.1, (rows, len(TAGS)))).round(3).tolist()
    if not mixed:
        return values
    return [[kind(1000 * value) for kind, value in zip(itertools.cycle(MIXED), row)] for row in values]


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for that process's CPU clock


def table(addresses):
    return "tag,source,address\n" + "".join(f"{t},plant,{a}\n" for t, a in zip(TAGS, addresses, strict=True))


def learn(folder, mixed):
    """Leaves a checkpoint in folder/state, for each daemon to start from."""
    rows = 2400
    frame = pl.DataFrame(np.array(plant(rows, mixed)), TAGS)
    frame.insert_column(0, pl.Series("time", int(time.time()) - rows + np.arange(rows)))
    folder.mkdir()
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


def over_mqtt(stack, folder, mixed, form, size=1, qos=0, tls=False, peer=False):
    """`size` readings go in a message. If `mixed`, their order and ages vary, and one in 1,000 is bad."""
    owner, keys, write = FORMATS[form]
    broker, settings = Mosquitto(folder), "max_queued_messages 0\n"
    link = {"url": broker.url, "topics": ["scada/#"]} | keys
    if tls:
        shown, port = Issued(folder, "broker"), free_port()
        settings += f"listener {port} 127.0.0.1\ncertfile {shown.certificate}\nkeyfile {shown.key}\n"
        link |= {"url": f"mqtts://127.0.0.1:{port}", "trust": str(shown.certificate)}
    broker.start(more=settings)
    stack.callback(broker.stop)
    numbers, ids, draw = itertools.count(), itertools.cycle(range(1, 2**16)), random.Random(0)
    # paho cannot publish at these rates on a share of a core.
    wire = stack.enter_context(socket.create_connection(("127.0.0.1", broker.port)))
    wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    wire.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\0"))  # CONNECT, with no keep-alive and no id
    unborn = form == "sparkplug"

    def publish(readings):
        topic, payload = write(readings, next(numbers))
        head = len(topic).to_bytes(2) + topic.encode() + (next(ids).to_bytes(2) if qos else b"")
        wire.sendall(packet(0x30 | qos << 1, head + payload))

    def play(rows, rate):
        nonlocal unborn
        if unborn:
            publish(
                [
                    (tag, value, round(1000 * time.time()) - 1, True)
                    for tag, value in zip(TAGS, rows[0], strict=True)
                ]
            )
            unborn = False
        began, lags = time.time(), [0] * len(TAGS)
        if mixed and form not in ("bare", "neuron"):  # the others have a stamp for each reading
            lags = [at % min(10, 1 + int(rate) // 10) for at in range(len(TAGS))]
        for number in range(len(rows) + max(lags)):
            time.sleep(max(began + number / rate - time.time(), 0))
            readings = [
                (tag, rows[row][at], round(1000 * (began + row / rate)), True)
                for at, tag in enumerate(TAGS)
                if 0 <= (row := number - lags[at]) < len(rows)
            ]
            if mixed:
                draw.shuffle(readings)
                if draw.random() < 0.1:
                    readings[0] = (*readings[0][:3], False)
            for first in range(0, len(readings), size):
                publish(readings[first : first + size])
            with contextlib.suppress(BlockingIOError):
                wire.recv(2**16, socket.MSG_DONTWAIT)  # acknowledgements

    return {"mqtt": link}, [owner + tag for tag in TAGS], play, exporter(stack, broker) if peer else None


def packet(first, body):
    head, length = [first], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


def subscriber(stack, url):
    """Its process, and how to count what it has taken."""
    pipe = subprocess.PIPE
    process = start(stack, "-m", "benchmarks.ingest_asyncua", url, *TAGS, stdin=pipe, stdout=pipe, bufsize=0)

    def taken():
        process.stdin.write(b"\n")
        return int(process.stdout.readline())

    until(taken)
    return process, taken


def over_opcua(stack, folder, mixed, secure=False, poll=None, history=False, peer=False):
    """With `history`, the session is lost while the readings are made, and they are fetched afterwards."""
    server, port = Peer("opcua.js"), free_port()
    stack.callback(server.kill)
    types = {float: "Double", int: "Int32", bool: "Boolean"}
    nodes = [
        [tag, value, time.time(), "urn:plant", history, types[type(value)]]
        for tag, value in zip(TAGS, plant(1, mixed)[0], strict=True)
    ]
    shown, ours = Issued(folder, "server"), Issued(folder, "ours")
    files = {"folder": folder / "server", "certificate": shown.certificate, "key": shown.key}
    server.start({"port": port, "nodes": nodes, "secure": secure, "open": True, **files})
    server.reportEveryChange()
    link = {"security": "none"} | ({"poll": poll} if poll else {})
    if secure:
        server.trust("client", ours.certificate)
        link = {"trust": str(shown.certificate), "certificate": str(ours.certificate)}
        link["key"] = {"file": str(ours.key)}
    if history:
        cable = Cable(stack.enter_context(contextlib.closing(LoopThread())), port)
        port = cable.port

    def play(rows, rate):
        if history:
            cable.frozen = True
            server.dropSessions()
        server.play(TAGS, rows, rate)
        if history:
            cable.cut()
            cable.mend()

    url, addresses = f"opc.tcp://127.0.0.1:{port}", [f"nsu=urn:plant;s={tag}" for tag in TAGS]
    return {"opcua": {"url": url} | link}, addresses, play, subscriber(stack, url) if peer else None


def measure(learned, seconds, mixed, rate, connect, how):
    """Readings a second, then µs a reading in the main process, in the worker and in the peer."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        shutil.copytree(learned, folder / "state")
        link, addresses, play, peer = connect(stack, folder, mixed, **how)
        meters, sources = table(addresses), [{"name": "plant", **link}]
        daemon = RunningDaemon(folder, meters, state_dir="state", analysis=ANALYSIS, sources=sources)
        stack.callback(daemon.stop)
        daemon.wait_for_sources()
        counters = [lambda: daemon.metrics()["mainswatch_analysis_readings_total"], *(peer or ())[1:]]
        processes = [daemon.process.pid, daemon.worker(), *([peer[0].pid] if peer else [])]
        due = 0.8 if "poll" in how else 0.99  # of the readings; a poll that comes late misses some

        def load(seconds):
            """Gives the rate and CPU time. Scrapes are left out of it, unless a consumer is behind."""
            rows, first = plant(seconds * rate // len(TAGS), mixed), [taken() for taken in counters]
            before, began = np.array([cpu_seconds(pid) for pid in processes]), time.monotonic()
            play(rows, rate / len(TAGS))
            sent, elapsed = len(rows) * len(TAGS), max(time.monotonic() - began, seconds)
            time.sleep(1.5)
            for _ in range(20):
                used = np.array([cpu_seconds(pid) for pid in processes]) - before
                counts = [taken() - start for taken, start in zip(counters, first, strict=True)]
                if min(counts) >= due * sent:
                    return sent / elapsed, *(1e6 * used / [counts[0], *counts]), np.nan
                time.sleep(1)
            raise RuntimeError(f"of {sent} readings, only {counts} were taken")

        load(min(WARM_SECONDS, seconds // 2))
        figures = load(seconds)
        assert daemon.metrics()["mainswatch_learned_ratio"] == 1, daemon.log
        return figures[:4]


# Seconds of load, whether the plant is mixed, and each case's readings a second and way in.
GROUPS = {
    "targets": (15, False, {
        "qos0": (5000, over_mqtt, {"form": "plain", "peer": True}),
        "qos1": (5000, over_mqtt, {"form": "plain", "qos": 1, "peer": True}),
        "json": (100_000, over_mqtt, {"form": "kepware", "size": 100}),
        "sparkplug": (100_000, over_mqtt, {"form": "sparkplug", "size": 100}),
        "opcua": (10_000, over_opcua, {"peer": True}),
    }),
    "formats": (4, True, {
        f"{form}-{size}": (rate, over_mqtt, {"form": form, "size": size})
        for form in FORMATS
        for size, rate in ((1, 5000), (100, 100_000))
        if size == 1 or form not in ("plain", "bare")
    }),
    "links": (6, True, {
        "mqtt-quiet": (100, over_mqtt, {"form": "plain", "qos": 1}),
        "tls-1": (5000, over_mqtt, {"form": "plain", "tls": True}),
        "tls-100": (100_000, over_mqtt, {"form": "kepware", "size": 100, "tls": True}),
        "opcua-quiet": (100, over_opcua, {"secure": True}),
        "opcua-open": (10_000, over_opcua, {}),
        "opcua-encrypted": (10_000, over_opcua, {"secure": True}),
        "poll-1s": (100, over_opcua, {"poll": "1s"}),
        "poll-100ms": (1000, over_opcua, {"poll": "100ms"}),
        "history": (10_000, over_opcua, {"history": True}),
    }),
}  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", nargs="?", choices=GROUPS, default="targets")
    parser.add_argument("--seconds", type=int, help="of load for each case")
    parser.add_argument("--only", nargs="+", metavar="CASE")
    options, single = parser.parse_args(), np.nan
    seconds, mixed, cases = GROUPS[options.group]
    print("| case | readings a second | µs a reading | of which the worker | peer | ratio |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory() as name:
        learn(folder := Path(name) / "learned", mixed)
        for case in options.only or cases:
            rate, daemon, worker, peer = measure(
                folder / "state", options.seconds or seconds, mixed, *cases[case]
            )
            ours, peer = daemon + worker, single if np.isnan(peer) else peer
            single = ours if case == "qos0" else single
            beside = "|" if np.isnan(peer) else f"{peer:.1f} | {ours / peer:.3f}"
            print(f"| {case} | {rate:,.0f} | {ours:.2f} | {worker:.2f} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
