"""Real servers on loopback, and the daemon as a process. Use with `pytest_plugins = ["tests.servers"]`.

PYTEST_DONT_REWRITE: tests import this before pytest loads it as a plugin.
"""

import asyncio
import contextlib
import functools
import getpass
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from prometheus_client.parser import text_string_to_metric_families

from tests.needs import free_port, program

PATIENCE = 60  # seconds; only a failing test waits this long


def until(condition, patience=PATIENCE):
    """Wait for a condition to hold, and return its value."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < patience, "waited in vain"
        time.sleep(min(0.02 + waited / 20, 0.1))  # most conditions cost a scrape, which slows what is awaited
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def get(url):
    """The status and text of a page."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=PATIENCE) as reply:
            return reply.status, reply.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def parse_metrics(text):
    """Values by name, or by (name, label values in order of label name)."""
    lines = (line.rpartition(" ") for line in text.split("\n") if line and not line.startswith("#"))
    return {_key(series): float(value) for series, _, value in lines}


@functools.cache
def _key(series):
    """Parsing is slow, and a waiting test sees the same series ten times a second."""
    (sample,) = next(text_string_to_metric_families(f"{series} 0")).samples
    return (
        (sample.name, *(value for _, value in sorted(sample.labels.items())))
        if sample.labels
        else sample.name
    )


def promtool_complaints(text):
    done = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    return (done.stdout + done.stderr).strip() or done.returncode or None


class Mosquitto:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._folder, self._clients, self._process = folder, [], None

    def start(self, anonymous=True, more="max_queued_messages 0\n"):
        config = self._folder / "mosquitto.conf"
        config.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous {str(anonymous).lower()}\n"
            f"user {getpass.getuser()}\nset_tcp_nodelay true\nlog_dest none\n{more}"
        )
        self._process = subprocess.Popen([program("mosquitto"), "-c", config])
        until(lambda: listening(self.port))

    def stop(self, gently=False):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()
        self._clients.clear()
        self._process.send_signal(signal.SIGTERM if gently else signal.SIGKILL)
        self._process.wait()

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def client(self):
        client = Client(CallbackAPIVersion.VERSION2)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        return client

    def publish(self, *messages, retain=False, qos=1):
        """Send (topic, payload) pairs in order."""
        client = self.client()
        for topic, payload in messages:
            client.publish(topic, payload, qos=qos, retain=retain).wait_for_publish(PATIENCE)

    def subscribe(self, topic):
        """A list that fills with the messages received."""
        client, messages, subscribed = self.client(), [], threading.Event()
        client.on_message = lambda _client, _data, message: messages.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.subscribe(topic, qos=1)
        assert subscribed.wait(PATIENCE)
        return messages


class LoopThread:
    """An event loop beside the test."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def run(self, coroutine):
        return self.start(coroutine).result(PATIENCE)

    def call(self, function, *arguments):
        async def called():
            return function(*arguments)

        return self.run(called())

    def close(self):
        async def cancel_all():
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        self.run(cancel_all())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class OpcUaServer:
    """asyncua's server. Nodes are addressed as `ns=2;s=NAME`, in the namespace `urn:plant`."""

    def __init__(self):
        from asyncua import Server, ua

        self.port = free_port()
        self.url = f"opc.tcp://127.0.0.1:{self.port}"
        self._ua, self._loop = ua, LoopThread()
        self.server = self._loop.call(Server)
        self._loop.run(self.server.init())
        self.server.set_endpoint(self.url)
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self._loop.run(self.server.register_namespace("urn:plant"))
        self._loop.run(self.server.start())

    def add(self, name, value=0.0, stamp=1):
        self._loop.run(self.server.nodes.objects.add_variable(f"ns=2;s={name}", f"2:{name}", value))
        self.write((name, value, stamp))
        return f"ns=2;s={name}"

    def remove(self, name):
        self._loop.run(self.server.delete_nodes([self.server.get_node(f"ns=2;s={name}")]))

    def write(self, *changes, status="Good"):
        """Set (name, value, Unix time) triples."""
        ua = self._ua

        async def write_all():
            for name, value, stamp in changes:
                data = ua.DataValue(
                    ua.Variant(value),
                    ua.StatusCode(getattr(ua.StatusCodes, status)),
                    SourceTimestamp=stamp and datetime.fromtimestamp(stamp, UTC),
                )
                await self.server.write_attribute_value(ua.NodeId(name, 2), data)

        self._loop.run(write_all())

    def drop_subscriptions(self):
        """Forget every subscription, and leave the connections open."""
        service = self.server.iserver.subscription_service
        self._loop.run(service.delete_subscriptions(list(service.subscriptions)))

    def stop(self):
        self._loop.run(self.server.stop())
        self._loop.close()


class Cable:
    """A TCP relay that can be cut, or frozen so that it swallows everything and closes nothing."""

    def __init__(self, loop, target):
        self.frozen = self._cut = False
        self._loop, self._target, self._writers = loop, target, []
        self._server = loop.run(asyncio.start_server(self._relay, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]

    def cut(self):
        self._cut = True
        self._loop.call(lambda: [writer.transport.abort() for writer in self._writers])

    def mend(self):
        self.frozen = self._cut = False

    async def _relay(self, reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        except OSError:
            writer.close()
            return
        self._writers += [writer, far_writer]
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while not self._cut and (data := await reader.read(65536)):
                if not self.frozen:
                    writer.write(data)


class Prometheus:
    def __init__(self, folder, target_port, **more):
        self._port = free_port()
        job = {"job_name": "mainswatch", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
        config = folder / "prometheus.yml"
        every = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config.write_text(json.dumps({"global": every, "scrape_configs": [job], **more}))
        options = [f"--config.file={config}", f"--storage.tsdb.path={folder / 'tsdb'}", "--log.level=error"]
        self._process = subprocess.Popen(
            [program("prometheus"), *options, f"--web.listen-address=127.0.0.1:{self._port}"]
        )

    def get(self, path):
        until(lambda: listening(self._port))
        return get(f"http://127.0.0.1:{self._port}{path}")[1]

    def query(self, expression):
        """(labels, value) pairs; none until Prometheus has started and scraped."""
        until(lambda: listening(self._port))
        status, text = get(f"http://127.0.0.1:{self._port}/api/v1/query?{urlencode({'query': expression})}")
        assert status in (200, 503), (expression, text)
        found = json.loads(text)["data"]["result"] if status != 503 else []
        return [(series["metric"], float(series["value"][1])) for series in found]

    def stop(self):
        self._process.kill()
        self._process.wait()


class RunningDaemon:
    """`mainswatch run`, on a port of its own choosing."""

    def __init__(self, folder, meters, environment=None, **config):
        (folder / "meters.csv").write_text(meters, encoding="utf-8")
        self.config, self._log = folder / "config.yaml", folder / "daemon.log"
        defaults = {"site": "north", "meters": "meters.csv", "http": {"listen": "127.0.0.1:0"}}
        self.config.write_text(json.dumps(defaults | config))
        command = [sys.executable, "-m", "monitor", "run", self.config]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | (environment or {}))
        self.port = None

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        until(lambda: "http://" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r"http://127.0.0.1:(\d+)", self.log)[1])
        return get(f"http://127.0.0.1:{self.port}{path}")

    def metrics(self):
        return parse_metrics(self.get("/metrics")[1])

    def worker(self):
        pid = self.process.pid
        return int(until(Path(f"/proc/{pid}/task/{pid}/children").read_text))

    def wait_for_sources(self):
        until(lambda: self.get("/readyz")[0] == 200)
        until(lambda: all(up for key, up in self.metrics().items() if key[0] == "mainswatch_source_up"))

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def mosquitto(tmp_path):
    broker = Mosquitto(tmp_path)
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture(scope="session")
def opcua():
    """Shared, since it is slow to start: give each test's nodes their own names."""
    server = OpcUaServer()
    yield server
    server.stop()


@pytest.fixture
def loop():
    thread = LoopThread()
    yield thread
    thread.close()


@pytest.fixture
def prometheus(tmp_path):
    """Call with the port to scrape, and any other keys of its config."""
    with contextlib.ExitStack() as stack:

        def start(port, **more):
            server = Prometheus(tmp_path, port, **more)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def daemon(tmp_path):
    """Call with the text of a meters table, and the config's keys."""
    with contextlib.ExitStack() as stack:

        def start(meters, **config):
            running = RunningDaemon(tmp_path, meters, **config)
            stack.callback(lambda: print(running.log))
            stack.callback(running.stop)
            return running

        yield start
