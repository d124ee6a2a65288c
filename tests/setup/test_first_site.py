"""A new user's first hour, against node-opcua."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.ingest.issuing import Issued
from tests.needs import free_port, program
from tests.peers import Peer
from tests.servers import get, parse_metrics, until
from tests.setup.commands import ROOT, described, init, mainswatch

STATION = [
    ("PS1", "Flow", 41.7, "cubic_metre_per_hour"),
    ("PS1", "Pressure", 4.2, "bar"),
    ("PS1", "Running", True),
    ("PS1", "Operator", "Text is no meter"),
    ("T1", "Level", 3.1, "metre"),
    ("T1", '=1+1;"<b>', 7.0),
    ("_System", "Uptime", 5.0),
]
METERS = {
    "PS1.Flow": ("flow", "m³/h"),
    "PS1.Pressure": ("pressure", "bar"),
    "PS1.Running": ("status", ""),
    "T1.Level": ("level", "m"),
    'T1.=1+1_"<b>': ("other", ""),
}


@pytest.fixture(scope="module")
def process():
    peer = Peer("opcua.js")
    yield peer
    peer.kill()


@pytest.fixture
def plant(process, tmp_path):
    def start(items=STATION, **options):
        port, shown = free_port(), Issued(tmp_path, "server")
        files = {"folder": tmp_path / "server", "certificate": shown.certificate, "key": shown.key}
        process.start({"port": port, **files, **options})
        process.addStation(items)
        return f"opc.tcp://127.0.0.1:{port}"

    yield start
    process.stop()


def install_wheel(folder):
    """Into an environment that has our dependencies, and cannot see the checkout."""
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


def test_the_tutorial(plant, process, tmp_path):
    for name in ("curl", "prometheus", "promtool"):
        program(name)
    scripts, home = install_wheel(tmp_path / "an env"), tmp_path / "home"
    home.mkdir()
    (home / "plant.password").write_text("swordfish\n")
    port = free_port()
    page = (ROOT / "docs" / "guides" / "first-site.md").read_text()
    for theirs, ours in {
        "/etc/": f"{tmp_path}/etc/",
        "/var/lib": f"{tmp_path}/var/lib",
        "opc.tcp://plant:4840": f"{plant(secure=True)} --listen 127.0.0.1:9810 --step 1s",
        ":9810": f":{port}",
        ":9090": f":{free_port()}",
    }.items():
        page = page.replace(theirs, ours)
    blocks = re.findall(r"(?s)```sh\n(.*?)```", page)
    first, trusting, again, check, run, scrape, query, service = blocks
    environment = os.environ | {"PATH": f"{scripts}:{os.environ['PATH']}", "no_proxy": "*"}
    shells = []

    def typed(block, status=0):
        script, log = f"{first.splitlines()[0]}\n{block}", tmp_path / f"{len(shells)}.log"
        with log.open("w") as out:
            options = {"cwd": home, "env": environment, "stdout": out, "stderr": out, "process_group": 0}
            shells.append(subprocess.Popen(["bash", "-ec", script], **options))
        assert shells[-1].wait() == status, log.read_text()
        return log.read_text()

    try:
        assert "run this again with --trust north/state/pki/untrusted/" in typed(first, status=2)
        assert "have it trust north/state/pki/client.der" in typed(trusting, status=2)
        process.trust("client", home / "north/state/pki/client.der")
        assert "with 5 meters" in typed(again)
        assert re.search(r"PS1.Flow +41.7 +m³/h +\w+ +good", typed(check))
        typed(run)
        daemon = shells[-1]
        config = home / "north/prometheus/prometheus.yml"
        config.write_text(config.read_text().replace("15s", "1s"))  # only to save waiting
        typed(scrape)
        until(
            lambda: (
                'instance="north", job="mainswatch", source="plant"} => 1' in typed(f"{query[:-1]} || true")
            )
        )
        gauge = ("mainswatch_pressure_reading_pascals", "PS1.Pressure")
        assert until(lambda: parse_metrics(get(f"http://127.0.0.1:{port}/metrics")[1]).get(gauge)) == 420_000
        os.killpg(daemon.pid, signal.SIGKILL)
        assert "5 of 5 meters" in typed(service)
    finally:
        for shell in shells:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

    installed = tmp_path / "etc/mainswatch/north"
    assert (
        (installed / "state/pki/client.der").resolve().is_relative_to(tmp_path / "var/lib/mainswatch-north")
    )
    assert (installed / "state").stat().st_mode & 0o777 == 0o700
    assert len(list(installed.glob("grafana/dashboards/*.json"))) == 5
    assert not any(
        b"swordfish" in path.read_bytes() for path in (home / "north").rglob("*") if path.is_file()
    )
    unit = tmp_path / "etc/systemd/system/mainswatch@.service"
    assert f'ExecStart="{scripts}/mainswatch" run' in unit.read_text()
    subprocess.run(
        [program("systemd-analyze"), "verify", Path(unit.parent, "mainswatch@north.service")], check=True
    )


def test_an_open_server_is_browsed_within_its_limits(plant, tmp_path):
    many = [("Many", f"V{at}", 1.0) for at in range(1200)]
    url = plant(STATION + many, limit=100)
    site, said = init(tmp_path / "north", "--opcua", url)
    assert described(site) == METERS | {f"Many.{name}": ("other", "") for _, name, _ in many}
    assert site.config.sources[0].link.security == "none"
    assert "offers no secure link" in said
    assert "1,205 of 1,205 meters gave a good reading" in mainswatch("check", site.path, "--connect")

    site.config.meters.write_text("tag,source,address\nA,plant,nsu=urn:plant;s=No\nB,plant,nsu=urn:no;i=1\n")
    said = mainswatch("check", site.path, "--connect", status=1)
    assert "Problem: A: bad node: BadNodeIdUnknown" in said
    assert "Problem: B: bad node: the server has no such namespace" in said
    assert "no numeric variable under" in mainswatch(
        "init", tmp_path / "b", "--opcua", url, "--under", "i=9", status=2
    )

    (tmp_path / "password").write_text("swordfish")
    login = ("--username", "reader", "--password-file", tmp_path / "password")
    assert "offers only None" in mainswatch("init", tmp_path / "b", "--opcua", url, *login, status=2)


def test_a_server_that_offers_both_is_used_securely(plant, process, tmp_path):
    site, said = init(tmp_path / "north", "--opcua", plant(secure=True, open=True))
    assert described(site) == METERS
    assert site.config.sources[0].link.security == "sign_and_encrypt"
    assert "set `trust: plant.der`" in said
    assert "not trusted yet" in mainswatch("check", site.path, "--connect", status=1)
    site.path.write_text(site.path.read_text().replace("# trust:", "trust:"))
    process.trust("client", site.config.state_dir / "pki/client.der")
    assert "5 of 5 meters" in mainswatch("check", site.path, "--connect")
