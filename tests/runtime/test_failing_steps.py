"""Readings that break the engine, by a fault that is planted in the worker alone."""

import os

import numpy as np
import pytest

from monitor.domain.inputs import Readings, Tick
from monitor.runtime.worker.remedies import TRIES, remedied
from monitor.runtime.worker.wire import Forget
from tests.runtime.killing import values
from tests.servers import PATIENCE, until

pytest_plugins = ["tests.servers"]

FAULT = """
import os, sys, time
if "monitor.runtime.worker" in sys.orig_argv:
    from monitor.engine import Engine
    step = Engine.step

    def faulty(engine, inputs):
        values = [value for item in inputs for value in getattr(item, "value", ())]
        if 2 in values:
            time.sleep(3600)
        if 3 in values:
            os.kill(os.getppid(), 9)
            os._exit(1)
        results = step(engine, inputs)
        if 4 in results.rows.values:
            raise ValueError("planted in a row")
        return results

    Engine.step = faulty
"""


@pytest.fixture
def start(tmp_path, daemon, mosquitto):
    (tmp_path / "sitecustomize.py").write_text(FAULT)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    return lambda **analysis: daemon(
        "tag,source,address,reporting\nF1,loggers,scada/F1,on_change\nF2,loggers,scada/F2,periodic\n",
        environment={"PYTHONPATH": path},
        analysis={"step": "100ms", **analysis},
        sources=[{"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}],
    )


def reading(running):
    return running.metrics().get(("mainswatch_other_reading", "F1"))


def recovers(running, mosquitto):
    until(
        lambda: running.metrics()["mainswatch_analysis_remedies_total"] and running.get("/readyz")[0] == 200
    )
    mosquitto.publish(("scada/F1", 20))
    until(lambda: reading(running) == 20)


def test_a_worker_that_hangs_is_replaced_and_its_step_passed(start, mosquitto):
    running = start(timeout="1s")
    running.wait_for_sources()
    mosquitto.publish(("scada/F1", 2))
    until(lambda: "hung for 1 s" in running.get("/healthz")[1])
    recovers(running, mosquitto)
    assert running.metrics()["mainswatch_readings_rejected_total", "analysis_failed", "loggers"] == 1
    assert running.metrics()["mainswatch_analysis_restarts_total"] >= TRIES


def test_a_step_that_ends_the_whole_daemon_does_not_do_so_for_ever(tmp_path, start, mosquitto):
    running = start()
    running.wait_for_sources()
    mosquitto.publish(("scada/F1", 3))
    for _ in range(1 + TRIES):
        assert running.process.wait(PATIENCE) == -9
        running = start()
    recovers(running, mosquitto)
    assert values(tmp_path) == [3, 20]


def test_a_reading_that_breaks_its_row_in_a_later_step_costs_only_the_open_rows(start, mosquitto):
    running = start(lateness="1s")
    running.wait_for_sources()
    mosquitto.publish(("scada/F1", 4))
    until(lambda: "planted in a row" in running.get("/healthz")[1])
    assert running.metrics()["mainswatch_analysis_up"] == 0
    until(lambda: "the rows that were still open" in running.log)
    recovers(running, mosquitto)
    assert "all that was learned" not in running.log


def test_more_is_given_up_with_each_failure():
    inputs = [Readings("plant", np.array([0]), np.array([5]), np.array([1.0])), Tick(6)]
    steps = [remedied(inputs, failures)[0] for failures in range(TRIES - 1, TRIES + 4)]
    assert steps[0].inputs is inputs
    assert np.isnan(steps[1].inputs[0].value).all()
    assert [(step.inputs, step.forget) for step in steps[2:]] == [
        ([Tick(6)], Forget.OPEN_ROWS),
        ([Tick(6)], Forget.EVERYTHING),
        ([], Forget.EVERYTHING),
    ]
