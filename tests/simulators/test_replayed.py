"""The town's files, replayed as a user would."""

import csv
import shlex
from datetime import datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import main as mainswatch
from monitor.domain.times import DAY, HOUR, MINUTE, to_instant
from simulators.cli import main as simulators
from simulators.simulation import START

MANUAL = Path(__file__).resolve().parents[2] / "docs/simulators.md"
# A model costs a solve for each row, so it is given fewer.
WAYS = pytest.mark.parametrize(
    ("minutes", "options"), [(5, ""), (30, "--network town/town.inp")], ids=["no_model", "model"]
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replayed(command, minutes, options):
    for program, words in (
        (simulators, f"{command} --step {minutes}m"),
        (mainswatch, f"replay town/readings.csv --meters town/meters.csv --out out {options}"),
    ):
        done = CliRunner().invoke(program, shlex.split(words), catch_exceptions=False)
        assert done.exit_code == 0, done.output
    return list(csv.DictReader(Path("out/events.csv").read_text(encoding="utf-8-sig").splitlines()))


def after_start(text):
    return to_instant(datetime.fromisoformat(text)) - START


@WAYS
def test_the_manuals_first_command_gives_an_event_for_each_cause_and_blames_no_sound_meter(minutes, options):
    text = MANUAL.read_text(encoding="utf-8").replace("\\\n", "")
    events = replayed(text.partition("python -m simulators ")[2].partition("\n")[0], minutes, options)
    assert [each["meters"].split(";")[0] for each in events] == ["HILL_FLOW", "PARK_FLOW"], events
    bias, leak = events
    assert after_start(bias["start"]) == pytest.approx(20 * DAY, abs=3 * minutes * MINUTE)
    assert after_start(bias["cleared"]) < 25 * DAY
    assert (leak["kind"], leak["cleared"]) == ("leak", "")
    assert 25 * DAY < after_start(leak["raised"]) < 28 * DAY
    assert float(leak["size"]) == pytest.approx(4, rel=0.3)


@WAYS
def test_a_larger_leak_in_another_district_six_hours_later_is_an_event_of_its_own(minutes, options):
    leaks = "--leak node=HJ10,size=3,start=15d --leak node=PJ40,size=8,start=366h"
    events = replayed(f"town --out town --days 16 {leaks}", minutes, options)
    assert [each["meters"].split(";")[0] for each in events] == ["HILL_FLOW", "PARK_FLOW"], events
    # Without a model, no other meter tells the small leak from an error in its inlet's.
    assert events[0]["kind"] in (("leak",) if options else ("leak", "inconsistent"))
    assert events[1]["kind"] == "leak"
    for event, size, start in zip(events, (3, 8), (15 * DAY, 15 * DAY + 6 * HOUR), strict=True):
        assert (event["cleared"], "leak" in event["summary"]) == ("", True)
        assert float(event["size"]) / {"L/s": 1, "m3/h": 3.6}[event["unit"]] == pytest.approx(size, rel=0.3)
        assert after_start(event["start"]) == pytest.approx(start, abs=3 * minutes * MINUTE)
