"""A generated town's replay: with a real burst, and with 200 events on a desk, a phone and paper."""

import csv
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import expect
from pyproj import Transformer

from monitor.domain.findings import Area, Event, Finding, Kind, Severity
from monitor.domain.times import DAY, HOUR
from monitor.publish.reports.replay import write_report
from monitor.runtime import replay
from simulators.files import write_meters, write_readings
from simulators.leaks import Leak
from simulators.town import generate_town
from tests.browser import HOSTILE
from tests.publish.reports.test_commands import data_of, run
from tests.servers import until

pytest_plugins = ["tests.browser"]

EAST, NORTH = 530_000, 180_000  # of the British grid: in London


def write_town(folder):
    """Every pipe has a bend and a valve. It gives the burst's node, and each pipe's course."""
    town = generate_town(nodes=120, meters=24)
    head, rest = town.inp.split("[COORDINATES]")
    lines, _, tail = rest.partition("[")
    places = {
        name: np.array([float(x) + EAST, float(y) + NORTH])
        for name, x, y in re.findall(r"(?m)^\s*(\w+)\s+(\S+)\s+(\S+)", lines)
    }
    courses = {
        link: np.array([places[start], (places[start] + places[end]) / 2 + 9, places[end]])
        for link, (start, end) in town.links.items()
    }
    text = [head, "[COORDINATES]", *(f"{name} {x} {y}" for name, (x, y) in places.items())]
    text += [
        "[VERTICES]",
        *(f"{link} {x} {y}" for link, (_, (x, y), _) in courses.items()),
        tail and f"[{tail}",
    ]
    (folder / "town.inp").write_text("\n".join(text))
    (folder / "valves.csv").write_text("valve,pipe\n" + "".join(f"V-{link},{link}\n" for link in courses))
    network = {"inp": "town.inp", "valves": "valves.csv", "crs": "EPSG:27700"}
    (folder / "config.yaml").write_text(
        json.dumps({"site": "town", "meters": "meters.csv", "network": network})
    )
    write_meters(folder / "meters.csv", town.meters)
    simulation = town.simulation(step=HOUR)
    node = [meter.element for meter in town.meters if meter.quantity == "pressure"][-1]
    simulation.add(Leak(node, 8.0, simulation.time + 4 * DAY))
    write_readings(folder / "readings.csv", [meter.tag for meter in town.meters], [simulation.run(5 * DAY)])
    return node, courses


@pytest.fixture(scope="module")
def burst(tmp_path_factory):
    """The replay's results, and what its report was made from."""
    folder, kept = tmp_path_factory.mktemp("burst"), SimpleNamespace()
    kept.node, kept.courses = write_town(folder)
    with pytest.MonkeyPatch.context() as patch:

        def keep(story, spool, drafts):
            write_report(story, spool, drafts)
            (folder / "busy").mkdir()
            kept.events = many_events(story, spool)
            write_report(replace(story, events=kept.events), spool, folder / "busy")

        patch.setattr(replay, "write_report", keep)
        kept.report = run(
            "replay", folder / "readings.csv", "--config", folder / "config.yaml", out=folder / "out"
        )
    kept.busy = folder / "busy" / "report.html"
    return kept


def many_events(story, spool):
    """Only the first, a meter's fault that a leak would also fit, and the next are still open."""
    tags, layout = tuple(meter.tag for meter in story.meters), story.snapshot.network.layout
    events = []
    for at in range(200):
        kind = (Kind.INCONSISTENT, Kind.BIAS, Kind.LEAK, Kind.FROZEN)[at % 4]
        start, nodes = (
            spool.first + at * (spool.last - spool.first) // 200,
            layout.nodes[at % 90 : at % 90 + 9],
        )
        finding = Finding(
            kind,
            start,
            f"Number {at} has a summary of the usual length, with what is wrong and what to check. {HOSTILE}",
            meters=tags if at == 0 else (tags[1 + at % 23],),
            elements=nodes if kind in (Kind.LEAK, Kind.INCONSISTENT) else (),
            severity=list(Severity)[2 - at % 3],
            confidence=(37 * at + 99) % 100 / 100,
            area=Area(nodes, layout.links[at % 90 : at % 90 + 9]) if kind is Kind.LEAK else Area(),
        )
        events.append(
            Event(f"20250106T000000-{at:03}", finding, start + HOUR, start + 2 * HOUR if at > 1 else None)
        )
    return events


def test_a_burst_has_its_whole_area_and_its_valves_in_wgs_84(burst):
    features = json.loads((burst.report.parent / "events.geojson").read_text())["features"]
    with (burst.report.parent / "events.csv").open() as file:
        name = next(row["id"] for row in csv.DictReader(file) if row["kind"] == "leak" and row["element"])
    event, *parts = (each for each in features if each["properties"]["id"] == name)
    area, isolation = event["properties"]["area"], event["properties"]["isolation"]

    def named(role):
        return {
            each["properties"]["element"]: each["geometry"]
            for each in parts
            if each["properties"]["role"] == role
        }

    assert burst.node in area["nodes"]
    assert [list(named(role)) for role in ("node", "pipe", "valve")] == [
        area["nodes"],
        area["pipes"],
        isolation["valves"],
    ]
    assert event["geometry"] == named("node")[area["nodes"][0]]
    assert event["geometry"]["coordinates"] == pytest.approx([-0.13, 51.5], abs=0.05)
    back = Transformer.from_crs(4326, 27700, always_xy=True)
    for pipe, line in named("pipe").items():
        assert np.array([back.transform(*point) for point in line["coordinates"]]) == pytest.approx(
            burst.courses[pipe], abs=0.05
        )
    assert isolation["pipe"] == area["pipes"][0]
    assert 0 <= isolation["demand"] < 4, "the burst's own 8 L/s is no customer's demand"


def test_the_map_draws_the_area_and_the_valves_and_names_a_pipe_at_its_bend(burst, tab):
    page, data = tab.open(burst.report.as_uri()), data_of(burst.report)
    pipe = next(event for event in data["events"] if event["leaks"])["leaks"][0]["pipes"][0]
    article = page.locator(".event", has_text=f"To isolate pipe {pipe}, shut V-")
    article.get_by_text("Show on map").click()
    expect(page.locator("#map")).to_be_in_viewport()
    expect(page.locator("#map .keys")).to_contain_text("Likely leak areaValve to shut")
    until(lambda: page.evaluate("map.surface.paint() ?? map.view.zoom > 1"))
    x, y = page.evaluate("(pipe) => map.view.seen(map.network.course(pipe).slice(1, 2))[0]", pipe)
    page.locator("#map canvas").hover(position={"x": x, "y": y})
    expect(page.locator("#map .tip")).to_have_text(
        re.compile(rf"{pipe}: pipe from \w+ to \w+\s+1 of \d+ in the search area")
    )


def test_while_there_is_no_baseline_the_report_has_the_models_band_and_the_file_has_none(burst):
    chart = data_of(burst.report)["charts"][0]["chart"]
    low, lower, upper = (np.array(chart[name][:24], float) for name in ("low", "lower", "upper"))
    assert np.mean((lower < low) & (low < upper)) > 0.7
    with (burst.report.parent / "estimates.csv").open() as file:
        assert next(csv.DictReader(file))["lower"] == ""


def test_200_events_are_ranked_named_in_full_and_zoomed_in_on(burst, tab):
    page = tab.open(burst.busy.as_uri())
    order = sorted(
        burst.events, key=lambda e: (-list(Severity).index(e.finding.severity), -e.finding.confidence)
    )
    assert page.locator(".event").evaluate_all("(all) => all.map((each) => each.id)") == [
        f"event-{e.id}" for e in order
    ]
    first = burst.events[0]
    expect(page.locator(".event").first).to_contain_text(", ".join(first.finding.meters))
    expect(page.locator(".event").first).to_contain_text(first.id)
    counts = page.locator("#health td:last-child").all_inner_texts()
    assert sum(map(int, counts)) == sum(len(event.finding.meters) for event in burst.events)

    expect(page.locator("#map .keys")).to_contain_text("Suspect meterCleared")
    assert page.evaluate("map.searched") == []
    red = until(lambda: tab.pixels("#map", "alarm"))
    page.evaluate(
        "map.show({events: report.events.filter((event) => event.cleared === null)}), map.surface.paint()"
    )
    assert tab.pixels("#map", "alarm") == pytest.approx(red, rel=0.1), "what has cleared adds no red"

    meter = page.locator(".zoomable canvas").nth(1)
    whole = meter.evaluate("(canvas) => canvas.toDataURL()")
    score = page.locator("#score canvas")
    meter.drag_to(meter, source_position={"x": 100, "y": 50}, target_position={"x": 130, "y": 50})
    expect(page.locator("#shown")).to_contain_text("of 200 events")
    assert 15 < page.locator(".event:visible").count() < 40
    assert meter.evaluate("(canvas) => canvas.toDataURL()") != whole
    page.get_by_label("Show all the time").click()
    expect(page.locator(".event:visible")).to_have_count(200)
    page.locator(f"#event-{burst.events[100].id}").get_by_text("Zoom to its time").click()
    expect(score).to_be_in_viewport()
    assert page.locator(".event:visible").count() < 30
    expect(page.locator(f"#event-{burst.events[100].id}")).to_be_visible()


def test_200_events_fit_a_phone_and_print_whole_with_no_chart_split(burst, tab):
    tab.page.set_viewport_size({"width": 390, "height": 844})
    page = tab.open(burst.busy.as_uri())
    widths = page.locator(".event .stack > p").evaluate_all("(all) => all.map((each) => each.clientWidth)")
    assert (page.locator(".event:has(.stack > p)").count(), min(widths) > 320) == (200, True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert (
        page.locator("button").evaluate_all("(all) => Math.min(...all.map((each) => each.offsetHeight))")
        >= 44
    )

    sheets = list(pypdfium2.PdfDocument(page.pdf(format="A4")))
    text = " ".join(" ".join(sheet.get_textpage().get_text_bounded() for sheet in sheets).split())
    assert [event.id for event in burst.events if event.id not in text] == []
    assert len(re.findall(r"Number \d+ has a summary", text)) == 200
    assert " ".join(page.locator("#health tr").last.inner_text().split()) in text
    assert text.count("Deviation, where") == page.locator(".strip").count() > 20
    for sheet in sheets:  # a chart that is split is drawn whole on both sheets, past their margins
        width, height = sheet.get_size()
        drawn = np.array([each.get_bounds() for each in sheet.get_objects(max_depth=1)])
        assert (drawn[:, :2] > 35).all()
        assert (drawn[:, 2:] < (width - 35, height - 35)).all()
