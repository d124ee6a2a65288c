import json
from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.times import HOUR, MILLISECOND
from monitor.network import open_estimator
from monitor.setup.plausibility import compare
from simulators.town import generate_town
from tests.setup.commands import init, mainswatch

pytest_plugins = ["tests.servers"]


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Its model, its meters, an instant, and the readings then by tag."""
    town, inp = generate_town(), tmp_path_factory.mktemp("town") / "town.inp"
    town.write_inp(inp)
    batch = town.simulation(step=HOUR).run(9 * HOUR).batch()
    last = batch.time == batch.time.max()
    readings = {
        town.meters[at].tag: value for at, value in zip(batch.meter[last], batch.value[last], strict=True)
    }
    return inp, town.meters, int(batch.time.max()), readings


def suspects(town, **changed):
    inp, meters, time, readings = town
    values = np.array([(readings | changed)[meter.tag] for meter in meters])
    verdict = compare(open_estimator(inp, meters), meters, values, time)
    assert verdict.compared == 27
    return {meters[at].tag: why for at, why in verdict.suspects.items()}


def test_a_sound_site_has_no_suspects(town):
    assert suspects(town) == {}


@pytest.mark.parametrize(
    ("tag", "factor", "offset", "cause"),
    [
        ("PARK_FLOW", 3.6, 0, "it is in m3/h"),
        ("HILL_FLOW", 1 / 3.6, 0, "it is in L/s"),
        ("QUAY_FLOW", -1, 0, "its sign is the opposite"),
        ("QUAY_FLOW", -3.6, 0, "it is in m3/h and its sign is the opposite"),
        ("HIGH_TANK_LEVEL", 100, 0, "it is in cm"),
        ("STATION_PRESSURE", 1, -5, "m above the elevation of STATION, 8.0 m"),
        ("STATION_PRESSURE", 1, 8, "it is a head"),
    ],
)
def test_one_mistake_is_named(town, tag, factor, offset, cause):
    found = suspects(town, **{tag: town[3][tag] * factor + offset})
    assert list(found) == [tag]
    assert cause in found[tag]


def test_a_meters_own_elevation_is_used_and_checked(town):
    inp, meters, time, readings = town
    meters = [replace(each, elevation=13.0) if each.tag == "STATION_PRESSURE" else each for each in meters]
    raised = inp, meters, time, readings
    assert suspects(raised, STATION_PRESSURE=readings["STATION_PRESSURE"] - 5) == {}
    assert "m below its `elevation`, 13.0 m" in suspects(raised)["STATION_PRESSURE"]


def test_a_mistake_in_most_of_the_meters_is_not_believed(town):
    in_bar = {m.tag: town[3][m.tag] / 10.197 for m in town[1] if m.quantity == "pressure"}
    in_metres = {m.tag for m in town[1] if m.tag in in_bar and m.unit == "m"}
    found = suspects(town, **in_bar)
    assert found.keys() == in_bar.keys()
    assert in_metres
    assert all("Perhaps it is in bar" in found[tag] for tag in in_metres)


def test_from_a_broker_and_a_model_to_a_named_mistake(town, mosquitto, tmp_path):
    inp, _, time, readings = town
    sent = {
        "HIGH_TANK_LEVEL": readings["HIGH_TANK_LEVEL"],
        "STATION_PRESSURE": readings["STATION_PRESSURE"] / 10.197,
    }
    bodies = {
        tag: {"value": value, "unit": "m", "timestamp": time // MILLISECOND} for tag, value in sent.items()
    }
    mosquitto.publish(*((f"scada/{tag}", json.dumps(body)) for tag, body in bodies.items()), retain=True)
    site, _ = init(tmp_path / "north", "--mqtt", mosquitto.url, "--wait", "200ms", "--network", inp)
    assert [meter.element for meter in site.meters] == ["HIGH_TANK", "STATION"]
    site.path.write_text(site.path.read_text().replace("  learn:", "  clock: data\n  learn:"))
    said = mainswatch("check", site.path, "--connect", status=1)
    assert said.count("Problem: ") == 1
    assert "Problem: STATION_PRESSURE reads 7" in said
    assert "Perhaps it is in bar" in said
