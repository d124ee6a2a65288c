"""Windows, as far as another system can stand in for it: by its name, and without what it lacks."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from monitor.cli import main

WITHOUT_UNIX = """
import importlib, signal, socket, sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
del signal.SIGHUP, socket.AF_UNIX
from monitor.cli import main
for words in sys.argv[1:]:
    assert not main(words.split(), standalone_mode=False), words
"""


@pytest.mark.parametrize("command", ["run", "demo", "export", "learn", "events"])
def test_a_command_that_needs_linux_says_so(monkeypatch, command):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    result = CliRunner().invoke(main, [command, "config.yaml"])
    assert result.exit_code == 2
    assert f"`{command}` does not work on Windows: use Linux" in result.output
    assert "replay" in result.output


def test_the_others_need_nothing_of_unix(tmp_path):
    rows = (f"2025-01-01T00:{n:02}:00Z,{n % 7},{n % 5}" for n in range(40))
    (tmp_path / "rows.csv").write_text("\n".join(["time,A,B", *rows]))
    commands = [
        "--help",
        "init site",
        "check site/config.yaml",
        "replay rows.csv --out out",
        "outliers rows.csv --ignore time --out odd",
    ]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_UNIX, *commands], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out" / "report.html").exists()


def test_init_writes_a_site_from_an_export_and_leaves_the_learning_to_linux(monkeypatch, tmp_path):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    monkeypatch.setitem(sys.modules, "monitor.cli._learn", None)  # it needs fcntl
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("time,A\n2025-01-01T00:00:00Z,1.5\n2025-01-01T00:01:00Z,2.5\n")
    result = CliRunner().invoke(main, ["init", "site", "--from", "rows.csv"])
    assert result.exit_code == 0
    assert "nothing is learned on Windows" in result.output
    assert "mainswatch learn site/config.yaml rows.csv" in result.output
