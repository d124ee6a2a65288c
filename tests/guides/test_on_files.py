"""The guides that need no daemon."""

import csv
import html
import re
from pathlib import Path

import pytest


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def words_of(path):
    return html.unescape(re.sub(r"<[^>]+>", "", Path(path).read_text(encoding="utf-8")))


def test_a_trial_on_an_export(follow):
    guide = follow("trial")
    guide.type()
    guide.type_and_see()
    assert "leak" not in {each["kind"] for each in rows_of("results/events.csv")}
    guide.type_and_see()
    stuck, leak = rows_of("results/events.csv")
    assert (stuck["kind"], leak["kind"], leak["start"]) == ("frozen", "leak", "2024-01-17T02:00:00Z")
    report = words_of("results/report.html")
    assert report.index(leak["summary"]) < report.index(stuck["summary"])


def test_calibrating_a_model(follow):
    guide = follow("calibrating")
    guide.type()
    guide.type_and_see()
    found = {
        (each["kind"], each["element"]): float(each["now"]) for each in rows_of("calibrated/corrections.csv")
    }
    assert found["setting", "PRV"] == pytest.approx(38, abs=0.2)
    assert found["demand", ""] > 1.15
    assert "PRV holds" in words_of("calibrated/report.html")
    guide.type_and_see()
    assert rows_of("after/events.csv") == []
    assert "checked only against the model. No event was raised." in words_of("after/report.html")


def test_the_weekly_leakage_review(follow):
    guide = follow("weekly-review")
    guide.type()
    guide.save()
    guide.save()
    guide.type_and_see()
    report = words_of("review/weekly.html")
    guide.see(report)
    assert "Above its best" in report
    assert "lower bound of leakage for each km of main" in report
    last = rows_of("review/balance.csv")[-4:]
    assert [each["district"] for each in last if float(each["lower"]) > 0] == ["Park"]
