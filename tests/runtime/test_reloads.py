"""What the daemon has learned outlasts a change of its site."""

import csv
import json
import signal
import time

import pytest

from monitor.domain.times import HOUR, SECOND, format_instant
from tests.runtime import district
from tests.runtime.district import LEARNED, TAGS
from tests.runtime.test_learning import mainswatch
from tests.runtime.test_restarts import events
from tests.servers import until

pytest_plugins = ["tests.servers"]

METERS = "tag,quantity,unit,source,address\n" + "".join(
    f"{tag},flow,L/s,loggers,scada/{tag}\n" for tag in TAGS
)
CUT = "".join(METERS.splitlines(keepends=True)[:2])
ESTIMATE = "mainswatch_flow_estimate_cubic_meters_per_second"


class Site:
    def __init__(self, folder, daemon, broker, from_file):
        self.folder, self.broker, self.client, self.hour = folder, broker, broker.client(), 0
        if from_file:
            config = district.write_site(folder, broker.url)
            (folder / "meters.csv").write_text(METERS)
            mainswatch("learn", config, district.write_export(folder / "history.csv", 0, LEARNED))
            self.hour = LEARNED
        self.running = daemon(METERS, **district.config(broker.url))
        self.running.wait_for_sources()

    def send(self, hours, bias=0.0, f1_times=1.0):
        for instant, values in district.readings(self.hour, self.hour + hours, bias):
            for tag, value in zip(TAGS, [values[0] * f1_times, *values[1:]], strict=True):
                payload = json.dumps({"value": value, "timestamp": format_instant(instant)})
                self.client.publish(f"scada/{tag}", payload, qos=1)
        self.hour += hours
        end = (district.START + (self.hour - 2) * HOUR) / SECOND
        until(lambda: self.running.metrics().get("mainswatch_row_timestamp_seconds", 0) >= end)

    def reload(self, meters=METERS, **analysis):
        (self.folder / "meters.csv").write_text(meters)
        config = json.loads(self.running.config.read_text()) | district.config(self.broker.url, **analysis)
        self.running.config.write_text(json.dumps(config))
        began = time.time()
        self.running.process.send_signal(signal.SIGHUP)
        until(
            lambda: self.running.metrics()["mainswatch_config_last_reload_success_timestamp_seconds"] > began
        )
        self.running.wait_for_sources()

    def checked(self):
        """The meters that have an estimate, once no relearning is left to do."""
        until(lambda: not self.running.metrics().get("mainswatch_relearning_meters"))
        return [key[1] for key in self.running.metrics() if key[0] == ESTIMATE]

    def open_events(self):
        return [(event["id"], event["meters"][0]) for event in events(self.running) if not event["cleared"]]


def test_a_cut_table_and_another_step_cost_nothing_once_they_are_undone(tmp_path, daemon, mosquitto):
    site = Site(tmp_path, daemon, mosquitto, from_file=True)
    site.send(8, bias=8)
    (fault,) = site.open_events()
    site.reload(CUT)
    site.send(3, bias=8)
    site.reload(CUT, step="30m")
    site.reload()
    site.send(3, bias=8)
    assert (site.checked(), site.open_events()) == (TAGS, [fault])


def test_a_corrected_unit_and_a_new_step_are_relearned_from_the_journal(tmp_path, daemon, mosquitto):
    site, corrected = Site(tmp_path, daemon, mosquitto, from_file=False), METERS.replace("L/s", "m3/h", 1)
    site.send(LEARNED)
    site.send(8, f1_times=3.6)
    assert [tag for _, tag in site.open_events()] == ["F1"]
    site.reload(corrected)
    site.send(4, f1_times=3.6)
    assert (site.checked(), site.open_events()) == (TAGS, [])

    site.reload(corrected, step="2h")
    site.send(4, f1_times=3.6)
    assert (site.checked(), site.open_events()) == (TAGS, [])

    assert (
        "F1 changed its unit"
        in mainswatch("export", site.running.config, "--out", tmp_path / "all.csv").output
    )
    with (tmp_path / "all.csv").open() as file:
        exported = [float(row["value"]) for row in csv.DictReader(file) if row["tag"] == "F1"]
    true = [3.6 * values[0] for _, values in district.readings(0, LEARNED + 12)]
    assert exported[: len(true)] == pytest.approx(true)
