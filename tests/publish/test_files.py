"""A folder of results holds those of one whole run."""

import errno
import os

import pytest

from monitor.publish.charts.document import Document
from tests.runtime.test_replay import PIPE, POWER, run

REPLAY = ("replay", POWER / "readings.csv", "--config", POWER / "mainswatch.yaml")


def in_a_compiled_loop(error):
    """As numba hands it on."""
    inner, outer = SystemError(), SystemError()
    inner.__cause__, outer.__cause__ = error, inner
    return outer


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", ["replay", "outliers", "place"])
@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (KeyboardInterrupt(), "Aborted"),
        (in_a_compiled_loop(KeyboardInterrupt()), "Aborted"),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "cannot write the results (No space"),
    ],
)
def test_a_run_that_is_cut_short_leaves_the_earlier_results(tmp_path, monkeypatch, command, failure, said):
    def fail(*_, **__):
        raise failure

    (tmp_path / "net.inp").write_text(PIPE)
    arguments = {
        "replay": (*REPLAY, "--states"),
        "outliers": ("outliers", POWER / "readings.csv"),
        "place": ("place", "--network", tmp_path / "net.inp", "--add", 1),
    }[command]
    out = tmp_path / "out"
    assert run(*arguments, "--out", out).exit_code == 0
    for path in out.iterdir():
        path.write_bytes(path.read_bytes() + b"earlier")
    before = contents(out)
    monkeypatch.setattr(Document, "render", fail)
    result = run(*arguments, "--out", out)
    assert result.exit_code
    assert said in result.output
    assert contents(out) == before


def test_an_earlier_runs_states_go_but_not_another_file_of_that_name(tmp_path):
    run(*REPLAY, "--states", "--out", tmp_path)
    run(*REPLAY, "--out", tmp_path)
    assert set(contents(tmp_path)) == {
        "events.csv",
        "scores.csv",
        "estimates.csv",
        "balance.csv",
        "report.html",
    }
    (tmp_path / "states.csv").write_text("Ohio\n")
    assert run(*REPLAY, "--out", tmp_path).exit_code == 0
    assert (tmp_path / "states.csv").read_text() == "Ohio\n"
