"""The manual's links, its names and its worked example."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from monitor.config.meters import read_meters
from monitor.network import open_linear_estimator
from monitor.spatial import bounded_estimate
from tests.setup.commands import ROOT, mainswatch

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_resolves():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
    for unit in ROOT.glob("systemd/*.service"):
        assert (ROOT / re.search(r"Documentation=file:/opt/mainswatch/(.*)", unit.read_text())[1]).exists()


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_runbooks_stand_alone_as_init_copies_them():
    runbooks = ROOT / "docs/runbooks.md"
    assert {target for target, _ in links(runbooks)} == {runbooks}


def test_the_reference_names_every_command_and_config_key():
    text = " ".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/reference/*.md"))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)`+(.+?)`+", text))))
    schema = json.loads((ROOT / "config/config.schema.json").read_text(encoding="utf-8"))
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    commands = re.findall(r"(?m)^  ([a-z]+)  ", mainswatch("--help") + mainswatch("events", "--help"))
    assert {*keys, *commands} - named == set()


def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/method/example.md").read_text(encoding="utf-8")
    rows = [[tag, *cells.split(" | ")] for tag, cells in re.findall(r"(?m)^\| `(\w+)` \| (.*) \|$", page)]
    given, weighed = (np.array([row[1:] for row in part], float) for part in (rows[:4], rows[4:]))
    matrix, readings, sigma = given[:, :2], given[:, 2], float(re.search(r"σ = ([\d.]+)", page)[1])
    Path("matrix.csv").write_text("row,north,south\n" + "".join(",".join(row[:3]) + "\n" for row in rows[:4]))
    Path("meters.csv").write_text(
        "tag,element,sigma\n" + "".join(f"{row[0]},{row[0]},{sigma}\n" for row in rows[:4])
    )

    def estimate(values):
        return open_linear_estimator(Path("matrix.csv"), read_meters(Path("meters.csv"))).estimate(0, values)

    # A tenth of the readings has a tenth of the errors, which sets no meter aside.
    first, mild = bounded_estimate(matrix, readings, np.full(4, sigma**2)).estimate, estimate(readings / 10)
    evidence, error = (10 * mild.meters.residual) ** 2, readings - 10 * mild.meters.expected.estimate
    table = np.column_stack([readings - matrix @ first, evidence / error**2, evidence, error])
    assert table == pytest.approx(weighed, abs=0.05)

    last = estimate(readings)
    assert last.meters.set_aside.tolist() == [False, False, True, False]
    states, expected = last.states, last.meters.expected
    assert states.margin[0] == pytest.approx(states.margin[1])
    found = [*first, 100 * mild.chi2, last.meters.residual[2], *states.estimate, states.margin[0]]
    bold = [float(each) for each in re.findall(r"\*\*([\d.]+)\*\*", page)]
    assert [*found, expected.estimate[2], expected.margin[2]] == pytest.approx(bold, abs=0.005)
