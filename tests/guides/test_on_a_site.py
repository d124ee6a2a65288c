"""The guides for a running site."""

import csv
import json
import re
import shutil
import signal
from pathlib import Path

from monitor.domain.times import HOUR, SECOND
from simulators.simulation import START
from tests.guides.following import EVENT_ID, run
from tests.runtime import district
from tests.runtime.make_stored_state import STATES
from tests.servers import RunningDaemon, until

pytest_plugins = ["tests.servers", "tests.notices.inboxes"]


class Town:
    """The generated town, whose readings reach the daemon through a watched folder."""

    def __init__(self, options, minutes):
        run(f"python -m simulators town --out town --step {minutes}m {options}")
        shutil.copy("town/town.inp", "north.inp")
        Path("drop").mkdir()
        self.meters = Path("town/meters.csv").read_text().replace(",,,auto", ",loggers,,auto")
        self.config = {
            "analysis": {"step": f"{minutes}m", "clock": "data"},
            "network": {"inp": "north.inp"},
            "sources": [{"name": "loggers", "folder": {"path": "drop", "settle": "100ms"}}],
        }
        self._header, *self._rows = Path("town/readings.csv").read_text().splitlines()
        self._hourly, self._sent = 60 // minutes, 0

    def send(self, running, hour):
        """The readings up to that hour of the run."""
        stop = int(hour * self._hourly) + 1
        rows, self._sent = self._rows[self._sent : stop], stop
        Path("sent").write_text("\n".join([self._header, *rows, ""]))
        Path("sent").rename(f"drop/{hour}.csv")
        last = (START + hour * HOUR) / SECOND
        until(lambda: running.metrics().get("mainswatch_row_timestamp_seconds") == last)


def events(running):
    return json.loads(running.get("/api/events")[1])


def reload(running):
    def read_at():
        return running.metrics()["mainswatch_config_last_reload_success_timestamp_seconds"]

    before = read_at()
    running.process.send_signal(signal.SIGHUP)
    until(lambda: read_at() > before)
    running.wait_for_sources()


def test_a_burst_at_night(follow, daemon, webhook):
    guide = follow("burst")
    town = Town("--days 3 --leak node=PJ40,size=6,start=50h,end=63h", 30)
    pipes = re.findall(r"(?m)^(P\d+) PJ\d+ PJ\d+", Path("north.inp").read_text())
    Path("valves.csv").write_text("\n".join(["pipe", *pipes]))
    town.config["network"]["valves"] = "valves.csv"
    running = daemon(town.meters, **town.config, alerts={"notify": [{"url": webhook.url}]})
    town.send(running, 50.5)
    (leak,) = until(lambda: events(running))
    guide.ours[EVENT_ID] = leak["id"]

    guide.see(until(webhook.titles)[-1])
    assert f"/events/{leak['id']}" in webhook.heard[-1]["message"]
    guide.type_and_see()
    guide.type_and_see()
    guide.see(until(lambda: events(running)[0]["isolation"])["summary"])
    guide.type_and_see()
    guide.type()
    assert events(running)[0]["state"] == "acknowledged"
    town.send(running, 70)
    guide.type_and_see()
    (record,) = events(running)
    assert record["lost_m3"] > 0
    assert "night shift" in running.get(f"/api/events/{leak['id']}")[1]


def test_replacing_a_meter_rezoning_and_updating_the_model(follow, daemon):
    guide = follow("changes")
    town = Town("--days 4 --fault kind=bias,tag=HILL_PRESSURE1,size=2,start=75h", 60)
    running = daemon(town.meters, **town.config)
    town.send(running, 72)
    guide.ours[":9810"], guide.systemctl = f":{running.port}", lambda _: reload(running)

    guide.type_and_see()
    town.send(running, 75)
    assert events(running) == []
    guide.type()
    town.send(running, 84)
    guide.ours[EVENT_ID] = events(running)[0]["id"]
    guide.type_and_see()
    guide.type_and_see()

    moved = dict(csv.reader(guide.take("csv").splitlines()))
    rows = [f"{row},{moved.get(row.split(',')[0], '')}\n" for row in town.meters.splitlines()]
    Path("meters.csv").write_text("".join(rows))
    guide.type()
    guide.type_and_see()

    model = Path("north.inp").read_text()
    Path("revised.inp").write_text(re.sub(r"\bCJ2\b", "HIGH_STREET", model))
    guide.type()
    guide.type()
    town.send(running, 86)
    assert "HIGH_STREET" in running.get("/api/state")[1]
    assert [each["state"] for each in events(running)] == ["cleared"]


def test_upgrading(follow, mosquitto, tmp_path):
    guide, site = follow("upgrading"), tmp_path / "etc/mainswatch/north"
    state = shutil.copytree(STATES / "format-1", tmp_path / "var/lib/mainswatch-north")
    stored = (state / "checkpoint.db").read_bytes()
    for folder in (site / "prometheus", tmp_path / "var/backups"):
        folder.mkdir(parents=True)
    (site / "state").symlink_to(state)
    district.write_site(site, mosquitto.url)
    guide.ours = {"/etc/": f"{tmp_path}/etc/", "/var/": f"{tmp_path}/var/"}
    guide.systemctl = lambda _: None  # the first version left its state when it stopped

    for _ in range(4):
        guide.type()
    running = RunningDaemon(site, district.METERS, **district.config(mosquitto.url))
    try:
        running.wait_for_sources()
        guide.see(running.log)
        guide.type_and_see()
    finally:
        running.stop()
    assert (tmp_path / "var/backups/mainswatch-north/checkpoint.db").read_bytes() == stored
    assert "MainswatchOperation" in (site / "prometheus/rules.yml").read_text()
    assert (site / "grafana/dashboards/districts.json").exists()
