import subprocess

from tests.needs import program
from tests.setup.commands import ROOT

ZONES = ROOT / "config" / "zones"


def test_prometheus_and_alertmanager_take_the_configs_for_zones():
    subprocess.run([program("promtool"), "check", "config", ZONES / "prometheus.yml"], check=True)
    subprocess.run([program("amtool"), "check-config", *ROOT.glob("config/*/alertmanager.yml")], check=True)
