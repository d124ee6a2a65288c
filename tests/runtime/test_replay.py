import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.domain.times import HOUR, format_instant
from tests.feeding import START

POWER = Path(__file__).parents[2] / "config" / "power"
ROWS, FAULT = 400, range(330, 360)
PIPE = """[JUNCTIONS]
A 10 0
B 10 10
[RESERVOIRS]
R 60
[PIPES]
IN R A 500 200 120
OUT A B 500 200 120
[OPTIONS]
UNITS LPS
"""


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def read(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def replayed(folder, lines, *options):
    folder.mkdir(exist_ok=True)
    (folder / "data.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    result = run("replay", folder / "data.csv", "--out", folder, "--learn", "10d", *options)
    assert result.exit_code == 0, result.output
    return result.output


def hour(row):
    return format_instant(START + row * HOUR)


@pytest.fixture(scope="module")
def lines():
    """Three flows that follow one demand, with holes, and a bias in B."""
    random = np.random.default_rng(0)
    demand = 20 + 5 * np.sin(np.arange(ROWS) * np.pi / 12) + random.normal(size=ROWS)
    values = demand[:, None] * [1, 2, 3] + 0.1 * random.normal(size=(ROWS, 3))
    values[FAULT, 1] += 4
    values[[5, 300, 301], 2] = np.nan
    cells = (",".join("" if np.isnan(value) else f"{value:.3f}" for value in row) for row in values)
    return ["time,A (L/s),B (L/s),C (m3/h)", *(f"{hour(row)},{each}" for row, each in enumerate(cells))]


@pytest.fixture(scope="module")
def whole(lines, tmp_path_factory):
    replayed(folder := tmp_path_factory.mktemp("whole"), lines)
    return folder


def test_the_console_and_summaries_give_the_sites_time_and_files_utc(tmp_path, lines):
    silent = [line if row < 20 else line.rpartition(",")[0] + "," for row, line in enumerate(lines[:40], -1)]
    said = replayed(tmp_path, silent, "--timezone", "Asia/Kolkata")
    (event,) = read(tmp_path, "events")
    assert (event["start"], list(event)[14:16]) == ("2025-03-03T20:00:00Z", ["outcome", "lost_m3"])
    assert "since 4 Mar 2025 01:30 IST" in event["summary"]
    assert re.search(r"^  4 Mar 2025 \d\d:30 IST  No usable", said, re.MULTILINE)


def test_the_files_tell_of_the_fault(whole, lines):
    (event,) = read(whole, "events")
    assert list(event)[:10] == "id kind start raised cleared meters element size unit summary".split()  # noqa: SIM905
    assert (event["meters"], event["start"], event["unit"]) == ("B", hour(FAULT[0]), "L/s")
    scores, estimates = read(whole, "scores"), read(whole, "estimates")
    assert [row["time"] for row in scores] == [hour(row) for row in range(ROWS)]
    assert [row["alarm"] == "1" for row in scores] == [
        event["raised"] <= row["time"] < event["cleared"] for row in scores
    ]
    assert [row["score"] == "" for row in scores] == [row < 240 for row in range(ROWS)]
    given = [cell and float(cell) for line in lines[1:] for cell in line.split(",")[1:]]
    assert [row["measured"] and float(row["measured"]) for row in estimates] == given
    assert {row["estimate"] + row["lower"] + row["upper"] for row in estimates[: 3 * 240]} == {""}
    faulty, missing = estimates[3 * 340 + 1], estimates[3 * 300 + 2]
    assert float(faulty["measured"]) - float(faulty["estimate"]) == pytest.approx(4, abs=0.5)
    assert float(missing["estimate"]) == pytest.approx(3 * float(estimates[3 * 300]["measured"]), abs=1)


@pytest.mark.parametrize("rows", [2, 100, 241, 301, 331, 345, 365])
def test_cutting_a_file_short_changes_no_earlier_line(whole, lines, tmp_path, rows):
    said = replayed(tmp_path, lines[: rows + 1])
    assert read(tmp_path, "scores") == read(whole, "scores")[:rows]
    assert ("too short to judge" in said) == (rows <= 240)


@pytest.mark.parametrize("cells", [("Running", "Stopped"), ("", ""), ("Bad", "I/O Timeout")])
def test_a_column_with_no_number_changes_nothing(whole, lines, tmp_path, cells):
    said = replayed(
        tmp_path, [f"{line},{cells[row % 2] if row else 'Note'}" for row, line in enumerate(lines)]
    )
    assert "Note" in said.removeprefix("Note:")
    for name in ("events", "scores", "estimates"):
        assert read(tmp_path, name) == read(whole, name)


def test_a_column_whose_first_number_comes_late_changes_no_earlier_score(whole, lines, tmp_path):
    """It has its share of the false events from the start, as a meter in the table would."""
    scores = []
    for first in (390, ROWS):
        cells = ["D", *["Bad"] * (first - 1), *[1.5] * (ROWS + 1 - first)]
        replayed(tmp_path / str(first), [f"{line},{cell}" for line, cell in zip(lines, cells, strict=True)])
        scores.append(read(tmp_path / str(first), "scores")[:389])
    assert scores[0] == scores[1]
    assert [row["alarm"] for row in scores[0]] == [row["alarm"] for row in read(whole, "scores")[:389]]


@pytest.mark.parametrize("listed", [True, False])
def test_a_tag_like_a_formula_stays_text_and_is_found_as_exported(tmp_path, listed):
    (tmp_path / "meters.csv").write_text("tag\n-P1\n")
    lines = ["time,tag,value,quality", *(f"{hour(row)},'-P1,{row},Good" for row in range(3))]
    replayed(tmp_path, lines, *(["--meters", tmp_path / "meters.csv"] if listed else []))
    assert [(row["tag"], row["measured"]) for row in read(tmp_path, "estimates")][-1] == ("'-P1", "2.0")


def test_tags_that_differ_only_by_an_apostrophe_stay_apart(tmp_path):
    replayed(tmp_path, ["time,=A,'=A", f"{hour(0)},1,2"])
    found = {row["tag"]: row["measured"] for row in read(tmp_path, "estimates")}
    assert found == {"'=A": "1.0", "''=A": "2.0"}


def test_a_tag_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "in.csv").write_text(f"time,A,水位\n{hour(0)},1,\n", "utf-8")
    arguments = ["replay", str(tmp_path / "in.csv"), "--out", str(tmp_path)]
    result = CliRunner(charset="latin-1").invoke(main, arguments, catch_exceptions=False)
    assert r"holding no number: \u6c34\u4f4d" in result.output


def test_a_network_gives_states_from_the_first_row(tmp_path):
    (tmp_path / "net.inp").write_text(PIPE)
    (tmp_path / "meters.csv").write_text(
        "tag,quantity,unit,element,sigma\nF,flow,m3/h,IN,0.72\nG,flow,L/s,OUT,0.2\n"
    )
    options = "--meters", tmp_path / "meters.csv", "--network", tmp_path / "net.inp", "--states"
    replayed(tmp_path, ["time,F,G", f"{hour(0)},36,10.4", f"{hour(1)},36,10.4"], *options)
    states = {
        (row["element"], row["quantity"]): row for row in read(tmp_path, "states") if row["time"] == hour(0)
    }
    assert len(states) == 3 + 3 + 2
    flow = {role: float(states["OUT", "flow"][role]) for role in ("estimate", "lower", "upper")}
    assert flow == pytest.approx({"estimate": 10.2, "lower": 10.2 - 0.277, "upper": 10.2 + 0.277}, abs=0.01)
    assert float(states["B", "pressure"]["estimate"]) == pytest.approx(49.2, abs=0.1)
    assert {row["estimate"] for row in read(tmp_path, "estimates")} == {""}


def test_the_power_example_finds_its_faulty_meter(tmp_path):
    result = run(
        "replay", POWER / "readings.csv", "--config", POWER / "mainswatch.yaml", "--states", "--out", tmp_path
    )
    assert result.exit_code == 0
    (event,) = read(tmp_path, "events")
    assert (event["meters"].split(";")[0], event["start"]) == ("P_ES", "2025-03-03T09:00:00Z")
    last = read(tmp_path, "states")[-1]
    assert (last["element"], last["quantity"]) == ("mill", "state")
    assert float(last["estimate"]) == pytest.approx(-0.11 * 1.23, abs=0.004)


def test_the_narrow_bounds_of_a_large_state_survive_rounding(tmp_path):
    (tmp_path / "matrix.csv").write_text("row,x\nr,1\n")
    (tmp_path / "meters.csv").write_text("tag,element,sigma\nA,r,0.1\n")
    options = "--meters", tmp_path / "meters.csv", "--network", tmp_path / "matrix.csv", "--states"
    replayed(tmp_path, ["time,A", f"{hour(0)},12345678.9"], *options)
    (state,) = read(tmp_path, "states")
    band = [state[role] for role in ("lower", "estimate", "upper")]
    assert band == ["12345678.704", "12345678.9", "12345679.096"]


def test_states_need_a_model(tmp_path):
    result = run("replay", POWER / "readings.csv", "--states", "--out", tmp_path)
    assert (result.exit_code, "--network" in result.output) == (2, True)


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("meters.csv", "east-south", "east-soutj", "meters.csv:4: the meter 'P_ES'"),
        (
            "mainswatch.yaml",
            "  linear",
            "  nodes: [mil]\n  linear",
            "mainswatch.yaml:8: matrix.csv has no state 'mil'",
        ),
        ("mainswatch.yaml", "  linear", "  priors: {demand: -1}\n  linear", "mainswatch.yaml:8: "),
        ("mainswatch.yaml", "linear: {matrix: matrix.csv}", "inp: net.inp", "Z"),
    ],
)
def test_a_bad_model_is_refused_at_start(tmp_path, monkeypatch, command, name, old, new, complaint):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    shutil.copytree(POWER, tmp_path, dirs_exist_ok=True)
    (tmp_path / "net.inp").write_text(PIPE.replace("OUT A B", "OUT A Z"))
    (tmp_path / name).write_text((POWER / name).read_text().replace(old, new))
    result = run(command, tmp_path / "mainswatch.yaml")
    assert result.exit_code == 78
    assert complaint in result.output


@pytest.mark.parametrize("days", [5, 15])
def test_a_site_whose_meters_all_upload_is_too_short_to_judge_only_while_it_learns(tmp_path, lines, days):
    said = replayed(tmp_path, lines[: 24 * days + 1], "--upload", "*@06:00")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ["too short to judge" in text for text in (said, report)] == [days < 10] * 2


def test_a_meter_that_uploads_daily_is_judged_at_its_local_hour(tmp_path, lines):
    spoiled = [*lines[: FAULT[0] + 1], *(f"{hour(row)},20,40,900" for row in FAULT[:8])]
    said = replayed(tmp_path, spoiled, "--upload", "C*@06:00", "--timezone", "Europe/Rome")
    assert "Uploading at 06:00: C." in said
    (fault,) = (
        each for each in read(tmp_path, "events") if each["meters"] == "C" and each["kind"] != "no_data"
    )
    assert (fault["start"], fault["raised"]) == (hour(FAULT[0]), hour(14 * 24 + 5))


@pytest.mark.parametrize(
    ("option", "said"),
    [("A", "not METERS@TIME"), ("A@25:00", "not METERS@TIME"), ("Z@06:00", "no meter's tag")],
)
def test_a_bad_upload_is_explained(tmp_path, lines, option, said):
    (tmp_path / "data.csv").write_text("\n".join(lines[:9]))
    result = run("replay", tmp_path / "data.csv", "--out", tmp_path, "--upload", option)
    assert (result.exit_code, said in result.output) == (2, True)
