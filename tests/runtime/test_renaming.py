"""The daemon's account of meters whose rows in the table change."""

import json

import pytest

from tests.runtime.district import TAGS
from tests.runtime.test_reloads import METERS, Site
from tests.servers import until

pytest_plugins = ["tests.servers"]


def test_a_renamed_meter_keeps_its_event_and_one_that_must_learn_anew_is_not_counted(
    tmp_path, daemon, mosquitto
):
    heard = mosquitto.subscribe("mainswatch/north/events")
    site, renamed = Site(tmp_path, daemon, mosquitto, from_file=True), METERS.replace("F2,flow", "G2,flow")
    site.send(8, bias=8)
    ((event, _),) = site.open_events()
    site.reload(renamed)
    site.send(4, bias=8)
    assert (site.checked(), site.open_events()) == (["F1", "G2", *TAGS[2:]], [(event, "G2")])
    until(lambda: json.loads(heard[-1].payload)["meters"][0] == "G2")
    assert {json.loads(message.payload)["state"] for message in heard} == {"open"}
    assert json.loads(heard[-1].payload)["summary"].startswith("G2 ")

    site.reload(renamed.replace("L/s", "m3/h", 1))  # the files are not in the journal
    site.send(6, bias=8, f1_times=3.6)
    assert site.running.metrics()["mainswatch_learned_ratio"] == pytest.approx(
        len(site.checked()) / 6, abs=0.02
    )
