import subprocess
import sys
from pathlib import Path

from tests.needs import program

UNIT = Path(__file__).parents[2] / "systemd" / "mainswatch.service"


def analyze(*arguments):
    return subprocess.run([program("systemd-analyze"), *arguments], text=True, capture_output=True)


def test_the_unit_is_valid(tmp_path):
    installed = tmp_path / UNIT.name
    installed.write_text(
        UNIT.read_text().replace("/opt/mainswatch/.venv/bin", str(Path(sys.executable).parent))
    )
    done = analyze("verify", installed)
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr


def test_its_exposure_is_at_most_two():
    done = analyze("security", "--offline=true", "--threshold=20", UNIT)
    assert done.returncode == 0, done.stdout
