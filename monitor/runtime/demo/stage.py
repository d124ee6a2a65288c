"""Sets up the demo's servers and site, and runs the daemon on them."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.config import Site, load_config
from monitor.domain.meters import Meter, Quantity
from monitor.domain.times import format_duration
from monitor.runtime.daemon import Daemon, stop_on_signal
from monitor.runtime.demo import story
from monitor.runtime.demo.broker import embedded_broker, subscriber
from simulators.files import write_meters
from simulators.player import addressed
from simulators.sinks.mqtt import MqttSink
from simulators.sinks.opcua import OpcUaSink
from simulators.town import Town, generate_town

_TOPIC = "mainswatch/demo"


async def run_demo(listen: str, seconds: float | None, say: Callable[[str], None]) -> None:
    stop = stop_on_signal()
    if seconds is not None:
        asyncio.get_running_loop().call_later(seconds, stop.set)
    town = generate_town()
    loggers = [meter.tag for meter in town.meters if meter.tag[:-1].endswith("PRESSURE")]
    wired = [meter.tag for meter in town.meters if meter.tag not in loggers]
    async with contextlib.AsyncExitStack() as stack:
        broker = await stack.enter_async_context(embedded_broker())
        plant = await stack.enter_async_context(OpcUaSink(0, wired, name="plant", patience=2))
        field = await stack.enter_async_context(MqttSink(broker, loggers, name="loggers"))
        await stack.enter_async_context(subscriber(broker, f"{_TOPIC}/events", _Printer(say).heard))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="mainswatch-demo-")))
        daemon = Daemon(_write_site(folder, listen, town, plant, field))
        say(f"A simulated town of {len(town.nodes)} nodes and {len(town.meters)} meters.")
        say(f"  {len(wired)} meters over OPC UA   {plant.url}")
        say(f"  {len(loggers)} loggers over MQTT    {broker}, with alerts on {_TOPIC}/events")
        say(f"Open {daemon.url} for the status page, or {daemon.url}metrics. Ctrl-C stops the demo.")
        say(f"The districts' weekly report is at {daemon.url}weekly")
        say(f"To acknowledge or shelve events, use {daemon.url}#token={daemon.token}\n")
        async with asyncio.TaskGroup() as tasks:
            simulation = town.simulation(step=story.STEP)
            telling = tasks.create_task(story.tell(simulation, [plant, field], daemon.status, say))
            tasks.create_task(daemon.run(stop))
            await stop.wait()
            telling.cancel()


def _in_districts(town: Town) -> list[Meter]:
    """Each inlet names its district, which the model would call after a node."""
    return [
        replace(meter, into=town.nodes[town.links[meter.element][1]].district.title())
        if meter.quantity is Quantity.FLOW
        else meter
        for meter in town.meters
    ]


def _write_site(folder: Path, listen: str, town: Town, plant: OpcUaSink, field: MqttSink) -> Site:
    write_meters(folder / "meters.csv", addressed(_in_districts(town), [plant, field]))
    town.write_inp(folder / "town.inp")
    config = {
        "site": "demo",
        "http": {"listen": listen},
        "analysis": {
            "step": format_duration(story.STEP),
            "learn": format_duration(story.LEARN),
            "clock": "data",
        },
        "meters": "meters.csv",
        "network": {"inp": "town.inp"},
        "sources": [
            {"name": plant.name, "opcua": {"url": plant.url, "security": "none"}},
            {"name": field.name, "mqtt": {"url": field.url, "topics": ["scada/#"]}},
        ],
        "alerts": {"mqtt": {"url": field.url, "topic": _TOPIC}},
    }
    (folder / "config.yaml").write_text(json.dumps(config), encoding="utf-8")
    return load_config(folder / "config.yaml")


class _Printer:
    """Shows alerts as the subscriber receives them, but not a revision that only refines a size."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._shown: dict[str, str] = {}

    def heard(self, payload: bytes) -> None:
        event = json.loads(payload)
        kind, place = event["kind"], event["element"].partition(";")[0]
        if kind == "valve":
            what = f"valve on {place}"
        elif kind == "leak" and ";" in event["element"]:
            what = f"leak near {place}"
        else:
            what = f"{kind} on {', '.join(event['meters'][:3])}"
        before = self._shown.pop(event["id"], None)
        if event["state"] == "cleared":
            self._say(f"CLEARED {event['cleared']}  {what}")
            return
        self._shown[event["id"]] = what
        if before is None:
            self._say(f"ALERT   {event['raised']}  {what}, received over MQTT: {event['summary']}")
        elif before != what:
            self._say(f"REVISED to {what}: {event['summary']}")
