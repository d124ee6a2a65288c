"""One site's files through `replay`, and through `learn` into a daemon."""

import csv
import json
from datetime import timedelta

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from config.grafana.build import FOLDER
from monitor.cli import main
from monitor.domain.times import DAY, HOUR, to_datetime
from monitor.tables.formulas import as_text
from tests.browser import HOSTILE
from tests.districts.flows import Kept, between, flow, use
from tests.feeding import START
from tests.publish.page.control_room import refresh
from tests.servers import until
from tests.setup.test_dashboards import unanswered

pytest_plugins = ["tests.browser", "tests.servers", "tests.publish.page.control_room"]

DAYS, NAME = 36, "=" + HOSTILE
FLOWS = np.column_stack([use(DAYS, 1) + 4, use(DAYS, 2) + 1 + 2 * between(33, DAYS, DAYS), -use(DAYS, 3)])


def mainswatch(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def write(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def files(tmp_path):
    """The tenth day has no rows."""
    rows = [
        (to_datetime(START) + timedelta(hours=at), *each) for at, each in enumerate(FLOWS) if at // 24 != 9
    ]
    meters = [
        (tag, "flow", "L/s", name, "s", tag) for tag, name in zip("ABC", ("Long", NAME, "Back"), strict=True)
    ]
    particulars = [
        ("district", "properties", "mains_km", "night_use"),
        ("Long", 2000, 40, 2),
        (NAME, 1000, 10, 2),
    ]
    return (
        write(tmp_path / "flows.csv", ("time", "A (L/s)", "B (L/s)", "C (L/s)"), *rows),
        write(tmp_path / "meters.csv", ("tag", "quantity", "unit", "into", "source", "address"), *meters),
        write(tmp_path / "districts.csv", *particulars),
    )


def test_a_replay_writes_the_balance_and_the_weekly_report(files, tmp_path, tab):
    out = tmp_path / "out"
    said = mainswatch("replay", files[0], "--meters", files[1], "--districts", files[2], "--out", out)
    assert "The leakage of Back is unknown. Its balance has been negative for 35 days. C reads -" in said
    lines = list(csv.DictReader((out / "balance.csv").open()))
    assert list(lines[0])[:8] == [
        "date",
        "district",
        "inflow",
        "night_flow",
        "leakage",
        "lower",
        "upper",
        "lost_m3",
    ]
    assert len(lines) == 3 * DAYS
    assert list(lines[27].values()) == ["2025-03-12", "Long", *[""] * 8]
    assert (lines[-2]["date"], lines[-2]["district"], lines[-1]["leakage"]) == (
        "2025-04-07",
        as_text(NAME),
        "",
    )
    figures = [float(lines[-2][name]) for name in ("inflow", "night_flow", "leakage", "lost_m3", "rise")]
    assert figures == pytest.approx([13, 5, 3, 3 * 86.4, 2], rel=0.06)

    page = tab.open((out / "weekly.html").as_uri())
    expect(page.locator(".lead")).to_contain_text(f"Survey {NAME} first")
    assert page.locator("#ranking td:nth-child(2) b").all_inner_texts() == [NAME, "Long", "Back"]
    *_, per_km, per_property, leaks = page.locator("#ranking tbody tr").first.locator("td").all_inner_texts()
    assert [float(per_km), float(per_property), int(leaks)] == pytest.approx([26, 259, 1], rel=0.06)
    expect(page.locator("#leaks tbody td").first).to_have_text(NAME)
    assert "Where to survey" in (out / "report.html").read_text()

    mainswatch(
        "replay",
        write(tmp_path / "other.csv", ("time", "X"), ("2025-01-01", 1), ("2025-01-02", 2)),
        "--out",
        out,
    )
    assert not (out / "weekly.html").exists()


def test_what_learn_was_given_is_in_the_daemons_api_metrics_and_dashboard(
    files, tmp_path, daemon, mosquitto, prometheus
):
    table = files[1].read_text()
    settings = {
        "analysis": {"step": "1h", "every": "100ms", "clock": "data"},
        "districts": "districts.csv",
        "sources": [{"name": "s", "mqtt": {"url": mosquitto.url, "topics": ["A", "B", "C"]}}],
    }
    files[1].write_text(table.replace("Long", "Earlier name"))
    config = tmp_path / "learning.yaml"
    config.write_text(json.dumps({"site": "north", "meters": "meters.csv", **settings}))
    mainswatch("learn", config, files[0])
    running = daemon(table, **settings)
    running.wait_for_sources()
    for hour, values in enumerate(FLOWS[-24:].tolist()):
        stamp = (START + DAYS * DAY + hour * HOUR) // 1000
        mosquitto.publish(
            *(
                (tag, json.dumps({"value": each, "timestamp": stamp}))
                for tag, each in zip("ABC", values, strict=True)
            )
        )
    until(lambda: running.metrics().get("mainswatch_districts_timestamp_seconds") == (START + 37 * DAY) / 1e6)

    week = json.loads(running.get("/api/districts")[1])
    first, second, last = week["districts"]
    assert (week["until"], first["name"], first["rank"], len(first["leaks"])) == ("2025-04-08", NAME, 1, 1)
    assert (first["rise"], second["leakage"]) == pytest.approx((2, 4), rel=0.06)
    assert (last["rank"], last["leakage"], "C reads" in last["problem"]) == (None, None, True)
    assert len(running.get("/api/balance.csv")[1].splitlines()) == 1 + 3 * 37
    assert "The week to 8 April 2025" in running.get("/weekly")[1]
    metrics, leakage = running.metrics(), "mainswatch_district_leakage_estimate_cubic_meters_per_second"
    assert metrics[leakage, "Long"] == pytest.approx(0.004, rel=0.06)
    assert ((leakage, "Back") in metrics, metrics["mainswatch_district_known", "Back"]) == (False, 0)
    server, dashboard = prometheus(running.port), json.loads((FOLDER / "districts.json").read_text())
    until(lambda: not unanswered(server, dashboard))


def test_the_status_page_shows_each_balance_and_why_one_is_unknown(room, tab):
    kept = Kept([flow("A", HOSTILE), flow("B", "Dead")]).add(FLOWS[:72, 0], np.zeros(72))
    page = tab.open(room.url)
    room.show(accounts=kept.book.accounts)
    refresh(page)
    rows = page.locator("#districts table", has_text="Water balance").locator("tr:has(td)")
    expect(rows.first).to_contain_text("unknownB read zero all day.")
    expect(rows.last.locator("td").first).to_have_text(HOSTILE)
    expect(rows.last).to_contain_text("L/s 0 to ")


def test_a_replay_says_what_it_skipped_in_the_meters_table(files, tmp_path):
    table = write(tmp_path / "own.csv", ("tag", "quantity", "unit", "colour"), ("A", "flow", "L/s", "red"))
    said = mainswatch("replay", files[0], "--meters", table, "--learn", "99d", "--out", tmp_path / "out")
    assert said.count("Note: own.csv: columns not used:") == 1
