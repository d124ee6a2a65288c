"""CPU time a reading of the whole daemon, worker included, fed over MQTT and over OPC UA.

Run as `python -m benchmarks.ingest`. It needs Linux and Mosquitto.
"""

import argparse
import contextlib
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.servers import Mosquitto, OpcUaServer, RunningDaemon, until

TAGS = [f"F{number}" for number in range(100)]
RATE = 5000  # readings a second


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def over_mqtt(stack, folder, qos):
    broker = Mosquitto(folder)
    broker.start()
    stack.callback(broker.stop)
    client = broker.client()

    def send(values, stamp):
        for tag, value in zip(TAGS, values, strict=True):
            sent = client.publish(f"scada/{tag}", json.dumps({"value": value, "timestamp": stamp}), qos)
        sent.wait_for_publish()

    return {"mqtt": {"url": broker.url, "topics": ["scada/#"]}}, [f"scada/{tag}" for tag in TAGS], send


def over_opcua(stack, _folder, _qos):
    server = OpcUaServer()
    stack.callback(server.stop)

    def send(values, stamp):
        server.write(*((tag, value, stamp) for tag, value in zip(TAGS, values, strict=True)))

    return {"opcua": {"url": server.url, "security": "none"}}, [server.add(tag) for tag in TAGS], send


def measure(connect, qos, seconds):
    """Readings a second as achieved, then µs a reading in the main process and in the worker."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        link, addresses, send = connect(stack, folder, qos)
        meters = "tag,source,address\n" + "".join(
            f"{t},plant,{a}\n" for t, a in zip(TAGS, addresses, strict=True)
        )
        analysis = {"step": "1s", "learn": "1h"}
        daemon = RunningDaemon(folder, meters, analysis=analysis, sources=[{"name": "plant", **link}])
        stack.callback(daemon.stop)
        daemon.wait_for_sources()
        time.sleep(2)  # for the values given on subscribing

        def analysed():
            return daemon.metrics()["mainswatch_analysis_readings_total"]

        processes, first, rounds = (
            [daemon.process.pid, daemon.worker()],
            analysed(),
            seconds * RATE // len(TAGS),
        )
        before, began = np.array([cpu_seconds(pid) for pid in processes]), time.monotonic()
        for number, values in enumerate(np.random.default_rng(0).normal(50, 1, (rounds, len(TAGS))).round(3)):
            time.sleep(max(began + number * len(TAGS) / RATE - time.monotonic(), 0))
            send(values.tolist(), round(time.time(), 3))
        total, elapsed = rounds * len(TAGS), time.monotonic() - began
        until(lambda: time.sleep(0.5) or analysed() - first >= total)
        used = np.array([cpu_seconds(pid) for pid in processes]) - before
        return total / elapsed, *(1e6 * used / total)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=15, help="of load for each protocol")
    seconds = parser.parse_args().seconds
    print("| source | readings a second | µs a reading | of which the worker |\n|---|---|---|---|")
    for name, connect, qos in (
        ("MQTT, QoS 0", over_mqtt, 0),
        ("MQTT, QoS 1", over_mqtt, 1),
        ("OPC UA", over_opcua, 0),
    ):
        rate, daemon, worker = measure(connect, qos, seconds)
        print(f"| {name} | {rate:,.0f} | {daemon + worker:.0f} | {worker:.1f} |", flush=True)


if __name__ == "__main__":
    main()
