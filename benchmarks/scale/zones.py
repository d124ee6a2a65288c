"""Two zones, one with a redundant pair, on one Mosquitto, with two Prometheus servers and an Alertmanager.

It runs the files in config/zones, with other ports and shorter intervals: python -m benchmarks.scale.zones
"""

import contextlib
import json
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale.usage import total
from tests.needs import free_port, program
from tests.runtime.district import LEARNED, METERS, TAGS, messages
from tests.servers import Mosquitto, RunningDaemon, listening, until

CONFIG = Path(__file__).resolve().parents[2] / "config"
QUIET = 8  # seconds in which a second notification would have come


class Desk(HTTPServer):
    """The webhook. It keeps each notification's status, alert and zone."""

    def __init__(self):
        self.heard = heard = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                told = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                heard.append(
                    (told["status"], *(told["groupLabels"][key] for key in ("alertname", "instance")))
                )
                self.send_response_only(200)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, what, *wanted):
        until(lambda: len(self.heard) >= len(wanted), 180)
        time.sleep(QUIET)
        print(f"| {what} | {'; '.join(map(' '.join, self.heard)) or 'none'} |", flush=True)
        assert self.heard == list(wanted)
        self.heard.clear()


def start_daemon(stack, folder, broker, zone):
    folder.mkdir()
    daemon = RunningDaemon(
        folder,
        METERS.replace("scada/", f"{zone}/scada/"),
        site=zone,
        analysis={"step": "1h", "learn": "14d", "clock": "data"},
        sources=[{"name": "loggers", "mqtt": {"url": broker.url, "topics": [f"{zone}/#"]}}],
    )
    stack.callback(daemon.stop)
    daemon.wait_for_sources()
    return daemon


def start_alerting(stack, folder, daemons, desk):
    manager = free_port()
    ports = {"9093": manager, "9099": desk.server_port}
    ports |= {str(9810 + at): daemon.port for at, daemon in enumerate(daemons)}
    for name in ("prometheus.yml", "alertmanager.yml"):
        text = (CONFIG / "zones" / name).read_text().replace("../", f"{CONFIG}/")
        text = re.sub(r"(?<=127.0.0.1:)\d+", lambda port: str(ports[port[0]]), text)
        (folder / name).write_text(re.sub(r": (15s|30s|5m)\n", ": 1s\n", text))

    def serve(name, config, port, *options):
        common = [f"--config.file={folder / config}", f"--web.listen-address=127.0.0.1:{port}"]
        process = stack.enter_context(
            subprocess.Popen([program(name), *common, "--log.level=error", *options])
        )
        stack.callback(process.kill)
        until(lambda: listening(port))

    alone = "--cluster.listen-address="
    serve(
        "prometheus-alertmanager", "alertmanager.yml", manager, f"--storage.path={folder / 'alerts'}", alone
    )
    for name in ("first", "second"):
        serve("prometheus", "prometheus.yml", free_port(), f"--storage.tsdb.path={folder / name}")


def run(stack):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    broker, desk = Mosquitto(folder), stack.enter_context(Desk())
    broker.start()
    stack.callback(broker.stop)
    names = ("north-a", "north-b", "south")
    daemons = [start_daemon(stack, folder / name, broker, name.partition("-")[0]) for name in names]
    start_alerting(stack, folder, daemons, desk)
    reached = {"north": 0, "south": 0}

    def send(zone, hours, bias=0.0):
        first, reached[zone] = reached[zone], reached[zone] + hours
        broker.publish(*((f"{zone}/{topic}", text) for topic, text in messages(first, reached[zone], bias)))

    print("| what happens | notifications |\n|---|---|")
    for zone in reached:
        send(zone, LEARNED)
    until(lambda: all(daemon.metrics().get("mainswatch_learned_ratio") == 1 for daemon in daemons))
    desk.expect("both zones learn")
    send("north", 12, bias=5)
    desk.expect("a meter in north goes wrong", ("firing", "MainswatchMeterFault", "north"))
    assert all(daemon.metrics()["mainswatch_events_open", "bias"] == 1 for daemon in daemons[:2])
    send("south", 12, bias=5)
    desk.expect("a meter in south goes wrong", ("firing", "MainswatchMeterFault", "south"))
    daemons[0].stop()
    desk.expect("one of north's pair is killed")
    send("north", 72)
    desk.expect("north's meter is mended", ("resolved", "MainswatchMeterFault", "north"))
    send("north", 12, bias=-5)
    desk.expect("it goes wrong again", ("firing", "MainswatchMeterFault", "north"))
    desk.expect("two minutes have passed since the kill", ("firing", "MainswatchDown", "north"))
    for daemon, (zone, hours) in zip(daemons[1:], reached.items(), strict=True):
        taken = total(daemon.get("/metrics")[1], "readings_total")
        print(f"{zone} took {taken:,.0f} readings, of {hours * len(TAGS):,} sent to it")


if __name__ == "__main__":
    with contextlib.ExitStack() as held:
        run(held)
