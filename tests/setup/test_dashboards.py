"""The dashboards and the rules, against the demo, Prometheus and Alertmanager."""

import contextlib
import json
import re
import signal
import subprocess
import sys

import pytest

from config.grafana.build import FOLDER, dashboards
from tests.needs import free_port, program
from tests.servers import PATIENCE, get, listening, parse_metrics, until
from tests.setup.commands import ROOT

pytest_plugins = ["tests.servers"]

RULES = ROOT / "config" / "prometheus" / "rules.yml"


def test_the_committed_dashboards_are_current():
    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == dashboards(), "run: python -m config.grafana.build"


def test_a_redundant_pair_counts_once(tmp_path):
    readings = {
        'events_open{kind="leak",': 2,
        'meter_set_aside{tag="F1",': 1,
        'meter_cross_checkable{tag="F1",': 0,
        "learned_ratio{": 1,
    }
    series = [
        {"series": f'mainswatch_{name}job="j",instance="north",replica="{replica}"}}', "values": str(value)}
        for name, value in readings.items()
        for replica in "ab"
    ]
    wanted = {"Leaks": 2, "Set aside": 1, "Not cross-checked": 1, "Learned": 1}
    panels = {panel["title"]: panel for text in dashboards().values() for panel in json.loads(text)["panels"]}
    cases = []
    for title, value in wanted.items():
        query = panels[title]["targets"][0]["expr"].replace("$job", "j").replace("${instance:raw}", "north")
        cases.append({"expr": f"sum({query})", "exp_samples": [{"value": value}]})
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (tmp_path / "pair.yml").write_text(json.dumps({"tests": [test]}))
    subprocess.run([program("promtool"), "test", "rules", tmp_path / "pair.yml"], check=True)


@pytest.fixture
def start(tmp_path):
    """Call with a command, and get its process and the file that it writes to."""
    with contextlib.ExitStack() as stack:

        def begin(name, *command):
            log = tmp_path / f"{name}.log"
            out = stack.enter_context(log.open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=out, stderr=out))
            stack.callback(process.terminate)
            return process, log

        yield begin


def unanswered(server, dashboard):
    """The queries that give no number, with each variable at its first value, as Grafana opens it."""
    values = {"__rate_interval": "1m"}

    def ask(expression):
        return server.query(re.sub(r"\$\{(\w+):raw\}|\$(\w+)", lambda m: values[m[1] or m[2]], expression))

    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        if not (found := ask(series)):
            return [series]
        values[variable["name"]] = min(labels[label] for labels, _ in found)
    lacking = []
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        named = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])) - {"replica"}
        found = [labels for labels, value in ask(target["expr"]) if abs(value) < float("inf")]
        if not found or (named and not all(named & labels.keys() for labels in found)):
            lacking.append(target["expr"])
    return lacking


def test_the_demos_fault_reaches_alertmanager_and_every_panel_has_data(start, prometheus, tmp_path):
    demo_port, manager_port = free_port(), free_port()
    demo, shown = start("demo", sys.executable, "-m", "monitor", "demo", "--listen", f"127.0.0.1:{demo_port}")
    (tmp_path / "alertmanager.yml").write_text("route: {receiver: desk}\nreceivers: [{name: desk}]\n")
    start(
        "alertmanager",
        program("prometheus-alertmanager"),
        f"--config.file={tmp_path / 'alertmanager.yml'}",
        f"--storage.path={tmp_path / 'alerts'}",
        f"--web.listen-address=127.0.0.1:{manager_port}",
        "--cluster.listen-address=",
    )
    until(lambda: listening(manager_port))
    managers = [{"static_configs": [{"targets": [f"127.0.0.1:{manager_port}"]}]}]
    server = prometheus(demo_port, rule_files=[str(RULES)], alerting={"alertmanagers": managers})
    until(lambda: "\nALERT" in shown.read_text() or demo.poll() is not None, 4 * PATIENCE)
    text = shown.read_text()
    assert re.search(r"FAULT +\S+ +(\w+) .*\nALERT +\S+ +\w+ on \1", text), text
    url = re.search(r"Open (\S+)", text)[1]
    until(lambda: json.loads(get(url + "api/events")[1]))  # an alert goes before the page is drawn
    metrics = parse_metrics(get(url + "metrics")[1])
    assert all(metrics["mainswatch_readings_total", source] for source in ("plant", "loggers"))
    districts = json.loads(get(url + "api/districts")[1])["districts"]
    assert {each["name"] for each in districts if each["leakage"]} >= {"Centre", "Hill", "Park", "Quay"}

    def meter_faults():
        alerts = json.loads(get(f"http://127.0.0.1:{manager_port}/api/v2/alerts")[1])
        return [alert for alert in alerts if alert["labels"]["alertname"] == "MainswatchMeterFault"]

    alert = until(meter_faults)[0]
    assert alert["receivers"] == [{"name": "desk"}]
    assert alert["annotations"]["link"] == f"http://127.0.0.1:{demo_port}/events/{alert['labels']['id']}"

    # The tests of the districts cover their dashboard.
    for path in set(FOLDER.iterdir()) - {FOLDER / "districts.json"}:
        dashboard = json.loads(path.read_text())
        with contextlib.suppress(AssertionError):  # the next line says which
            until(lambda dashboard=dashboard: not unanswered(server, dashboard), PATIENCE / 4)
            continue
        assert unanswered(server, dashboard) == []

    # The demo has no TLS and sends no notices. The tests of those cover their series.
    exported = {labels["__name__"] for labels, _ in server.query('{__name__=~"mainswatch_.+"}')}
    lacking = set(re.findall(r"mainswatch_\w+", RULES.read_text())) - exported
    assert lacking == {
        "mainswatch_certificate_expiry_timestamp_seconds",
        "mainswatch_notices_failing",
        "mainswatch_notices_dropped_total",
    }

    demo.send_signal(signal.SIGINT)
    assert demo.wait(PATIENCE) == 0
    assert "Traceback" not in shown.read_text()
