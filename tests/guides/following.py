"""Follows a guide as its reader would, block by block.

An `sh` block is typed. A `text` block is what the reader sees: each of its lines must appear, in order.
There, `…` stands for anything, and a number with decimals may be out by a quarter. `console` is not run.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import main
from simulators.cli import main as simulators
from tests.setup.commands import ROOT

EVENT_ID = r"\d{8}T\d{6}-\d+"
_DECIMAL = r"(\d+\.\d+)"
_PROGRAMS = {"mainswatch ": main, "python -m simulators ": simulators}


def run(line):
    """Our own commands run in this process, which saves importing them again."""
    for start, program in _PROGRAMS.items():
        if line.startswith(start):
            done = CliRunner().invoke(program, shlex.split(line.removeprefix(start)), catch_exceptions=False)
            assert done.exit_code == 0, done.output
            return done.output
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def appears(shown, seen):
    rest = re.sub(r"[^\S\n]+", " ", seen)
    for line in shown.splitlines():
        parts = re.split(_DECIMAL, " ".join(line.split()))
        pattern = r"(\d+(?:\.\d+)?)".join(re.escape(part).replace("…", ".*?") for part in parts[::2])
        found = re.search(pattern, rest)
        assert found, f"{line!r} is not in:\n{seen}"
        numbers = [float(each) for each in parts[1::2]]
        assert [float(each) for each in found.groups()] == pytest.approx(numbers, rel=0.25), seen
        rest = rest[found.end() :]


class Guide:
    def __init__(self, name):
        page = (ROOT / "docs" / "guides" / f"{name}.md").read_text(encoding="utf-8")
        blocks = re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", page.replace("\\\n", ""))
        self.left = [block for block in blocks if block[1] != "console"]
        self.ours = {}  # by pattern, what differs here: paths, ports and ids
        self.systemctl = None  # is given the verb

    def take(self, language):
        _, found, text = self.left.pop(0)
        assert found == language, text
        for theirs, ours in self.ours.items():
            text = re.sub(theirs, str(ours), text)
        return text

    def type(self):
        """The next block of commands. Gives what they print."""
        return "".join(
            self.systemctl(line.split()[1]) or "" if line.startswith("systemctl ") else run(line)
            for line in self.take("sh").splitlines()
        )

    def see(self, seen):
        appears(self.take("text"), seen)

    def type_and_see(self):
        self.see(self.type())

    def save(self):
        name = re.search(r"Save\s+this\s+as\s+`(.+?)`", self.left[0][0])[1]
        Path(name).write_text(self.take("csv"), encoding="utf-8")
