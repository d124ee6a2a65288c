"""`mainswatch calibrate`, as a user runs it."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from benchmarks.network_truth import Truth
from monitor.cli import main
from monitor.config.meters import read_meters, with_heights
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.state import Layout
from monitor.domain.times import HOUR, format_instant
from monitor.network.validation.comparison import Comparison
from monitor.network.validation.outcome import Calibration, Score, Trial
from monitor.network.validation.reasons import lasting_faults
from monitor.publish.reports.calibration import verdict
from tests.browser import HOSTILE
from tests.network.towns import METERS, vary

pytest_plugins = ["tests.browser"]

DRAWN = {"lift 6 30": "lift 12 45", "[END]": "[COORDINATES]\nA 0 0\nB 5 1\nC 9 3\nE 4 7\nV1 5 9\n[END]"}
WRONG = DRAWN | {"BE B E 400 150 100": "BE B E 400 150 100 0 Closed", "PRV 30": "PRV 28.5"}
TABLE = (
    "tag;quantity;unit;element;sigma;site\n"
    + "".join(
        f"{each.tag};{each.quantity};{each.unit};{each.element};{each.sigma or ''};=hill\n".replace(".", ",")
        for each in METERS
    )
    + "Total;;;;0,7;\n"
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def calibrate(hours, truth=DRAWN, spoil=None, options=(), late=0, until=None):
    """`spoil` has gains and offsets by tag, for meters that stop at `until`. Readings come back in SI."""
    plant = Truth(vary(Path(), truth, "truth.inp"))
    gain, offset = np.array([(spoil or {}).get(each.tag, (1, 0)) for each in METERS]).T
    moments = list(plant.run(hours))
    values = np.array([plant.read(METERS, moment) for moment in moments])
    shown = values / [each.to_si for each in METERS] * gain + offset
    if until:
        shown[until:, [each.tag in spoil for each in METERS]] = np.nan
    with Path("rows.csv").open("w") as file:
        csv.writer(file).writerows(
            [
                ["time", *(each.tag for each in METERS)],
                *([format_instant(each.time + late), *row] for each, row in zip(moments, shown, strict=True)),
            ]
        )
    Path("table.csv").write_text(TABLE)
    command = ["calibrate", "rows.csv", "--meters", "table.csv", "--network", vary(Path(), DRAWN).name]
    return CliRunner().invoke(main, [*command, "--out", "out", *options], catch_exceptions=False), values


def test_a_shut_pipe_a_setting_and_a_height_are_mended_and_epanet_agrees(tab):
    done, values = calibrate(72, WRONG, {"pressure_C": (1, -0.8)}, ["--ignore", "flow_FT"])
    found = {
        (each["kind"], each["tag"] or each["element"].split(";")[0]): each
        for each in rows_of("out/corrections.csv")
    }
    assert found.keys() == {("status", "BE"), ("setting", "PRV"), ("elevation", "pressure_C")}, done.output
    assert float(found["setting", "PRV"]["now"]) == pytest.approx(28.5, abs=0.4)
    assert found["setting", "PRV"]["confidence"] == "0.99"
    heights = {each.tag: each.elevation for each in read_meters(Path("out/meters.csv")) if each.elevation}
    assert heights == {"pressure_C": pytest.approx(17.8, abs=0.25)}
    first = rows_of("out/meters.csv")[0]
    assert (first["sigma"], first["site"]) == ("0.05", "'=hill")
    before, after = (Path(name).read_text().splitlines() for name in ("town.inp", "out/calibrated.inp"))
    assert [old.split()[0] for old, new in zip(before, after, strict=True) if old != new] == ["BE", "PRV"]

    def error(name):
        """Of EPANET's own run, at the pressure meters."""
        model = Truth(Path(name))
        return np.abs([model.read(METERS, each, noisy=False) for each in model.run(72)] - values)[
            :, :8
        ].mean()

    assert error("out/calibrated.inp") < error("town.inp") / 3
    page = tab.open(Path("out/report.html").resolve().as_uri())
    expect(page.locator("#corrections td:nth-child(2)")).to_have_text(["status", "setting", "elevation"])
    expect(page.locator("#edits tr").nth(1)).to_contain_text("BE B E 400 150 100 0 Closed")
    for name in ("Pressures, on held-out days", "Held-out loggers"):
        was, now = map(
            float, page.locator("#summary tr", has_text=name).locator("td").all_text_contents()[3:5]
        )
        assert now < was
    assert tab.pixels("#charts", "warning")
    assert tab.pixels("#map", "accent")

    replay = ["replay", "rows.csv", "--out", "replayed"]
    CliRunner().invoke(main, [*replay, "--network", "town.inp", "--meters", "table.csv"])
    assert "BE is shut" in Path("replayed/report.html").read_text()
    CliRunner().invoke(main, [*replay, "--network", "out/calibrated.inp", "--meters", "out/meters.csv"])
    assert "Model health" not in Path("replayed/report.html").read_text()
    assert rows_of("replayed/events.csv") == []


@pytest.mark.parametrize(
    ("hours", "truth", "said"),
    [
        (8, WRONG, "too little data for a correction, so nothing is changed: 8 rows covering 8h"),
        (24, DRAWN, "support no correction"),
    ],
)
def test_with_no_evidence_nothing_is_changed(hours, truth, said):
    done, _ = calibrate(hours, truth)
    assert (done.exit_code, said in done.output, rows_of("out/corrections.csv")) == (0, True, []), done.output
    assert Path("out/calibrated.inp").read_bytes() == Path("town.inp").read_bytes()


def test_a_stated_link_is_taken_as_so_and_written_in():
    calibrate(
        24,
        DRAWN | {"BE B E 400 150 100": "BE B E 400 150 100 0 Closed"},
        options=["--shut", "BE", "--open", "AB"],
    )
    assert [each["summary"] for each in rows_of("out/corrections.csv")] == ["BE is shut, as was stated."]
    assert "BE B E 400 150 100 0 Closed" in Path("out/calibrated.inp").read_text()


def test_slips_in_the_meters_table_are_named_and_not_calibrated_away():
    spoil = {"pressure_A": (0.0981, 0), "pressure_H3": (1, 55), "pressure_E": (0, 0), "flow_PU": (-1, 0)}
    done, _ = calibrate(24, spoil=spoil | {"pressure_C": (1, -14)})
    for said in (
        "pressure_A reads as if the unit were bar",
        "pressure_H3 reads as a head would",
        "pressure_E reads about zero",
        "flow_PU reads as if it faced the other way",
        "pressure_C reads over 5 m below the model",
    ):
        assert said in done.output
    assert rows_of("out/corrections.csv") == []


def test_a_warning_that_is_open_at_the_end_is_passed_on():
    done, _ = calibrate(22, spoil={"status_PU": (0, 0)})
    assert "not written into the model: status_PU says that PU is off" in done.output


def test_a_level_that_its_tank_cannot_hold_and_a_column_that_is_not_used_are_named():
    said = calibrate(4, spoil={"level_T": (20, 0)})[0].output
    assert re.search(r"level_T reads a level of \S+ m, where the model's tank holds 6.0 m", said)
    assert re.search("table.csv: columns not used: .*site", said)


@pytest.mark.parametrize("level", [0, 3])
def test_a_level_that_is_stuck_is_named_and_its_neighbours_are_not(level):
    said = calibrate(12, spoil={"level_T": (0, level)})[0].output
    assert re.findall("Not reconciled: (.*): check", said) == [
        f"level_T reads a level of {level}.0 m throughout"
    ]


def test_a_source_that_would_have_to_move_far_is_refused():
    done, _ = calibrate(21, DRAWN | {"R 70": "R 84", "RA R A 900 250": "RA R A 900 200"})
    assert (done.exit_code, "at R, where the model has 70" in done.output) == (2, True), done.output


def test_a_slip_in_a_meter_that_stopped_before_the_held_out_days_is_named(monkeypatch):
    monkeypatch.setattr("monitor.runtime.calibration._Run._learn", lambda *_: None)
    done, _ = calibrate(48, spoil={"pressure_A": (0.0981, 0)}, until=20)
    assert "pressure_A reads as if the unit were bar" in done.output


def test_a_meter_that_shows_water_where_the_model_has_none_is_named():
    measured, modelled = np.tile([30.0, 30.0, 0.1], (4, 1)), np.tile([30.0, np.nan, np.nan], (4, 1))
    seen = Comparison(METERS[:3], np.arange(4), measured, modelled, np.zeros(3, dtype=bool), np.zeros(3))
    ((tag, reason),) = lasting_faults(seen).items()
    assert (tag, "no supply" in reason) == ("pressure_B", True)


def test_the_users_own_columns_keep_their_numbers_and_hold_no_formula():
    Path("table.csv").write_text("tag,longitude,=note\nP,-2.59,-2+3\n")
    assert with_heights(Path("table.csv"), {}) == [
        ["tag", "longitude", "'=note", "elevation"],
        ["P", "-2.59", "'-2+3", ""],
    ]


def test_corrections_that_the_held_out_days_could_not_test_say_so():
    shut = Correction(Corrected.STATUS, ("BE",), 1, 0, 0, 0, "", 0.9, "")
    found = Calibration(Layout(), METERS, 0, 0, 72, HOUR, (shut,), trial=Trial(None, None, (), ()))
    assert verdict(found)[-1].startswith("They are untested")


def test_a_model_and_meters_that_cannot_be_reconciled_are_refused():
    done, _ = calibrate(24, spoil={each.tag: (1.422, 0) for each in METERS[:8]})
    assert done.exit_code == 2
    assert re.search(
        r"8 of 11 meters cannot be reconciled.*pressure_A, .* as if the unit were psi", done.output
    )
    assert not any(Path("out").iterdir())


def test_a_clock_that_is_hours_out_is_named():
    assert "runs about 6 h behind the model's: check --timezone" in calibrate(24, late=6 * HOUR)[0].output


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--meters", "out/meters.csv"], "would overwrite this file"),
        (["--meters", "bare.csv"], "nothing checks the model"),
        (["--network", "table.csv"], "only an EPANET model"),
        (["--shut", HOSTILE], "the model has no link"),
        (["--shut", "BE@2034-01-01"], "the time given for BE is after the last reading"),
    ],
)
def test_a_mistake_is_a_message(options, said):
    Path("out").mkdir()
    Path("out/meters.csv").write_text(TABLE)
    Path("bare.csv").write_text("tag\npressure_A\n")
    done, _ = calibrate(3, options=options)
    assert (done.exit_code, said in done.output) == (2, True), done.output


def test_a_meter_that_the_corrections_leave_further_out_is_named():
    sound, spoiled = (
        Score(METERS[at], False, 24, 1.0, after, 0, 0, 0, 0) for at, after in enumerate((0.1, 2.5))
    )
    shut = Correction(Corrected.STATUS, ("BE",), 1, 0, 0, 0, "", 0.9, "")
    found = Calibration(
        Layout(), METERS, 0, 0, 72, HOUR, (shut,), trial=Trial(None, None, (sound, spoiled), ())
    )
    assert verdict(found)[-1].startswith("The model is now further from pressure_B:")
