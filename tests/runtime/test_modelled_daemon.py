import json
import signal
import time
from pathlib import Path

import pytest

from tests.servers import PATIENCE, promtool_complaints, until

pytest_plugins = ["tests.servers"]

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
