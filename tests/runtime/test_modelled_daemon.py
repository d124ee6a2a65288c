import json
import signal
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.store.keys import kept_token
from tests.network.towns import HILL
from tests.publish.page.control_room import begin, confirm
from tests.servers import PATIENCE, promtool_complaints, until

pytest_plugins = ["tests.servers", "tests.browser"]

MATRIX = Path(__file__).parents[2] / "config" / "power" / "matrix.csv"
METERS = """tag,element,sigma,source,address,reporting
NE,north-east,1,rtu,grid/NE,on_change
LOG,,,rtu,grid/LOG,
"""


def test_a_model_and_a_late_logger_from_the_broker_to_the_api_and_through_a_restart(mosquitto, daemon):
    def start():
        sources = [{"name": "rtu", "mqtt": {"url": mosquitto.url, "topics": ["grid/#"]}}]
        network = {"linear": {"matrix": str(MATRIX)}}
        running = daemon(METERS, analysis={"step": "200ms"}, network=network, sources=sources)
        running.wait_for_sources()
        return running

    running, now = start(), int(time.time())
    upload = [json.dumps({"value": at, "timestamp": now - 900 * (96 - at)}) for at in range(96)]
    mosquitto.publish(("grid/NE", "80"), *(("grid/LOG", sample) for sample in upload))
    until(lambda: running.metrics().get(("mainswatch_other_reading", "LOG")) == 95)
    until(lambda: ("mainswatch_state_estimate", "east") in running.metrics())
    assert promtool_complaints(running.get("/metrics")[1]) is None
    state = json.loads(running.get("/api/state")[1])
    assert [meter["late"] for meter in state["meters"]] == [False, True]
    east, south, *_ = (each["value"] for each in state["network"]["states"])
    assert east == pytest.approx({"estimate": -0.05, "lower": -0.051225, "upper": -0.048775}, abs=1e-6)
    assert south["estimate"] is None

    running.process.send_signal(signal.SIGTERM)
    assert running.process.wait(PATIENCE) == 0
    running = start()
    until(lambda: running.metrics().get(("mainswatch_other_reading", "LOG")) == 95)
    assert running.metrics()["mainswatch_analysis_failures_total"] == 0


def test_a_link_is_stated_from_the_command_line_and_the_page_and_outlasts_a_crash(
    tab, mosquitto, daemon, tmp_path
):
    def start():
        sources = [{"name": "rtu", "mqtt": {"url": mosquitto.url, "topics": ["town/#"]}}]
        meters = "tag,quantity,unit,element,source,address,reporting\nT,level,m,T,rtu,town/T,on_change\n"
        running = daemon(
            meters, state_dir="state", analysis={"step": "200ms"}, network={"inp": str(HILL)}, sources=sources
        )
        running.wait_for_sources()
        mosquitto.publish(("town/T", "3"))
        return running

    def shut():
        links = (json.loads(running.get("/api/state")[1]).get("network") or {}).get("links", [])
        return {link["id"] for link in links if link["flow"]["estimate"] == 0} if links else None

    def events(*arguments):
        return CliRunner().invoke(main, ["events", str(tmp_path / "config.yaml"), *arguments])

    running = start()
    until(lambda: shut() == set())
    assert "Link BE is shut from" in events("link", "BE", "shut", "--note", "valve 12").output
    refused = events("link", "XX", "open")
    assert (refused.exit_code, "the model has no link 'XX'" in refused.output) == (2, True)
    page = tab.open(f"http://127.0.0.1:{running.port}/#token={kept_token(tmp_path / 'state')}")
    begin(page, "State a link", link="BC")
    page.get_by_label("Shut", exact=True).check()
    confirm(page)
    until(lambda: shut() == {"BE", "BC"})
    page.locator("#stated [name=BC]").click()
    confirm(page)
    page.goto("about:blank")

    running.process.kill()
    running.process.wait()
    running = start()
    until(lambda: shut() == {"BE"})
    assert "BE  link  shut from" in events("list").output
    trail = [(each["action"], each["target"]) for each in json.loads(events("audit", "--json").output)]
    assert trail == [("release", "BC"), ("shut", "BC"), ("open", "XX"), ("shut", "BE")]
    assert "Stated as shut" in running.get("/audit")[1]
    assert running.metrics()["mainswatch_model_corrections", "status"] == 0
