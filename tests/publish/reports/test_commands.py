"""Each command's report, opened from its file in a browser."""

import csv
import json
import re

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from monitor.cli import main
from monitor.domain.times import format_instant
from simulators.town import generate_town
from tests.browser import HOSTILE
from tests.runtime import district
from tests.servers import until

pytest_plugins = ["tests.browser"]

TAGS = [HOSTILE if tag == "F2" else tag for tag in district.TAGS]
FAULT = district.LEARNED


def run(*arguments, out, code=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--out", str(out)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output if code else out / "report.html"


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def export(path, *readings):
    return write(
        path, [["time", *TAGS], *([format_instant(at), *row] for each in readings for at, row in each)]
    )


def data_of(report):
    return json.loads(re.search(r'id="data">(.*?)</script>', report.read_text(encoding="utf-8"))[1])


def test_a_replay_tells_of_its_fault_and_of_its_data(tab, tmp_path):
    faulty = list(district.readings(FAULT, FAULT + 12, bias=5))
    after = [(at, [*row[:5], ""]) for at, row in district.readings(FAULT + 12, FAULT + 16)]
    data = export(
        tmp_path / "<b>.csv", district.readings(0, FAULT), faulty, after, district.readings(FAULT + 16, 500)
    )
    report = run("replay", data, "--timezone", "Asia/Kolkata", out=tmp_path / "out")
    page = tab.open(report.as_uri())
    expect(page.locator("h1")).to_have_text("Replay of <b>.csv")
    expect(page.locator(".event h3")).to_have_text([re.compile(re.escape(HOSTILE))])
    expect(page.locator(".event dd").first).to_have_text("20 Oct 2024 05:30")
    expect(page.locator("#health tr").nth(1)).to_contain_text(re.compile(r"F6\s*99\.2%"))
    until(lambda: all(tab.pixels(".event", name) for name in ("line", "band", "alarm")))
    until(lambda: tab.pixels("#score", "line"))

    chart = data_of(report)["charts"][0]["chart"]
    onset = round((faulty[0][0] / 1000 - chart["start"]) / chart["width"])
    assert chart["low"][onset : onset + 12] == [row[1] for _, row in faulty]
    assert min(chart["away"]["low"][onset : onset + 12]) > 1
    assert {path.suffix for path in report.parent.iterdir()} == {".csv", ".html"}


def test_a_replay_too_short_to_judge_claims_nothing(tab, tmp_path):
    page = tab.open(run("replay", export(tmp_path / "a.csv", district.readings(0, 3)), out=tmp_path).as_uri())
    expect(page.locator(".lead")).to_have_text(
        "The data was too short to judge: all of it went to learning. Give more, or a shorter --learn."
    )


def test_a_report_does_not_grow_with_the_rows(tmp_path):
    short, long = (
        run("replay", export(tmp_path / "a.csv", district.readings(0, rows)), out=tmp_path).stat().st_size
        for rows in (6000, 12_000)
    )
    assert long < 1.1 * short < 500_000


@pytest.mark.parametrize("command", ["replay", "outliers"])
def test_a_report_that_cannot_be_written_is_a_clear_error(tmp_path, command):
    (tmp_path / "report.html").mkdir()
    data = export(tmp_path / "a.csv", district.readings(0, 30))
    assert re.search("cannot (be )?writ", run(command, data, out=tmp_path, code=2))


def test_placement_compares_the_rules_and_maps_the_better(tab, tmp_path):
    town = generate_town(nodes=60, meters=14)
    town.write_inp(tmp_path / "town.inp")
    page = tab.open(run("place", "--network", tmp_path / "town.inp", "--add", 3, out=tmp_path).as_uri())
    with (tmp_path / "placement.csv").open() as file:
        elements = [line["element"] for line in csv.DictReader(file)]
    expect(page.locator("table")).to_have_count(2)
    expect(page.locator("table").first.locator("td:nth-child(2)")).to_have_text(elements)
    until(lambda: tab.pixels("#map", "accent") and tab.pixels("#curves", "accent"))
    expect(page.locator("section").first.locator("li")).to_contain_text(elements)

    page = tab.open(
        run("place", "--network", tmp_path / "town.inp", "--add", 1, "--only", "flow", out=tmp_path).as_uri()
    )
    with (tmp_path / "placement.csv").open() as file:
        (line,) = csv.DictReader(file)
    assert (line["from"], line["to"]) == town.links[line["element"]]
    gain = 1 - float(line["rms_after"]) / float(line["rms_before"])
    expect(page.locator("#advice")).to_contain_text(
        f"A flow meter on {line['element']}, between {line['from']} and {line['to']},"
        f" narrows the typical bound on a pressure by {gain:.0%}"
    )


def test_outliers_are_ringed_and_listed(tab, tmp_path):
    rows = [row for _, row in district.readings(0, 200)]
    true, rows[7][1] = rows[7][1], 70.25
    named = ([("tap", "tank")[at % 2], f"=S{at}", *row] for at, row in enumerate(rows))
    table = write(tmp_path / "t.csv", [["Samples of May"], [], ["kind", "sample", *TAGS], *named])
    report = run("outliers", table, out=tmp_path)
    with (tmp_path / "outliers.csv").open() as file:
        line = list(csv.DictReader(file))[7]
    assert [line[key] for key in ("row", "line", "label", "value")] == ["8", "11", "'=S7", "70.25"]
    assert float(line["expected"]) == pytest.approx(true, abs=0.3)
    page, data = tab.open(report.as_uri()), data_of(report)
    assert [row for row, far in zip(data["row"], data["outlier"], strict=True) if far] == [8]
    expect(page.locator("#outliers tr").nth(1)).to_contain_text(
        f"{HOSTILE} is 70.25, where {float(line['expected']):.5g} was"
    )
    expect(page.locator("#outliers td").locator("nth=2")).to_have_text("=S7")
    until(lambda: tab.pixels("#plane", "alarm") and tab.pixels("#scores", "alarm"))
