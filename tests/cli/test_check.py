import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from monitor.cli import main

EXAMPLE = Path(__file__).parents[2] / "config" / "example" / "mainswatch.yaml"


def test_the_example_is_valid_and_checked_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "check", EXAMPLE]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "plant, opc.tcp://127.0.0.1:4840, 5 meters" in done.stdout
    assert "topic mainswatch/north" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"scipy", "asyncua", "numba"}


def test_a_missing_config_exits_78(tmp_path):
    result = CliRunner().invoke(main, ["check", str(tmp_path / "none.yaml")])
    assert result.exit_code == 78
    assert "none.yaml: cannot be read" in result.stderr


def test_a_listener_with_tls_is_shown_as_https(tmp_path):
    (tmp_path / "meters.csv").write_text("tag,source\nF1,drops\n")
    (tmp_path / "own.pem").touch()
    (tmp_path / "config.yaml").write_text(
        "site: north\nmeters: meters.csv\nsources: [{name: drops, folder: {path: .}}]\n"
        "http: {tls: {certificate: own.pem, key: {file: own.pem}}}\n"
    )
    assert (
        "https://127.0.0.1:9810/" in CliRunner().invoke(main, ["check", str(tmp_path / "config.yaml")]).output
    )
