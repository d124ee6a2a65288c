import re
import subprocess

import yaml

from monitor.domain.findings import Kind
from tests.needs import program
from tests.setup.commands import ROOT

RULES = ROOT / "config" / "prometheus" / "rules.yml"
CASES = ROOT / "tests" / "setup" / "rule_cases.yml"
GROUPS = yaml.safe_load(RULES.read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"] if "alert" in rule]


def test_each_alert_fires_when_it_should_and_only_then():
    subprocess.run([program("promtool"), "test", "rules", CASES], check=True)
    assert set(re.findall(r'alertname="(\w+)"', CASES.read_text())) == {rule["alert"] for rule in ALERTS}


def test_each_kind_of_event_has_one_alert():
    patterns = [found for rule in ALERTS for found in re.findall(r'kind=~?"(.*?)"', rule["expr"])]
    named, (rest,) = "|".join(patterns).split("|"), re.findall(r'kind!~"(.*?)"', RULES.read_text())
    assert sorted(named) == sorted(set(rest.split("|")))
    assert set(named) <= set(Kind)


def test_each_alert_and_kind_of_event_has_a_runbook():
    text = (ROOT / "docs" / "runbooks.md").read_text()
    entries = dict(re.findall(r"(?ms)^####? (\w+)\n(.*?)(?=^#|\Z)", text))
    assert entries.keys() == {*Kind, *(rule["alert"] for rule in ALERTS)}
    sections = dict(re.findall(r"(?ms)^### (\w+)\n(.*?)(?=^###? |\Z)", text))
    kinds_under = {alert: re.findall(r"(?m)^#### (\w+)", section) for alert, section in sections.items()}
    for name, entry in entries.items():
        if not kinds_under.get(name):
            assert re.findall(r"\*\*(\w+):\*\*", entry) == ["Means", "Check", "Do"]
    assert set(re.findall(r"\]\(#(\w+)\)", text)) <= {name.lower() for name in entries}
    for rule in ALERTS:
        for kinds in re.findall(r'kind=~?"(.*?)"', rule["expr"]):
            assert set(kinds.split("|")) == set(kinds_under[rule["alert"]])
        assert rule["annotations"]["runbook_url"] == f"runbooks.md#{rule['alert'].lower()}"
        assert ("Critical." in entries[rule["alert"]]) == (rule.get("labels") == {"severity": "critical"})
