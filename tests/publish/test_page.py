"""The status page in a browser: on a real daemon, and on a daemon status that the test fills."""

import csv
import io
import json
import re
from dataclasses import replace
from math import nan

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.domain.actions import Window
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import NetworkView, Snapshot
from monitor.domain.settings import Settings
from monitor.domain.state import Bounded, Direction, Estimate, Layout, MeterChecks, Observability
from monitor.domain.times import DAY, MINUTE
from monitor.ingest.inbox import Inbox
from monitor.ingest.source import Feed
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.page.headline import verdict
from monitor.publish.web import listen, serving, url_of
from monitor.store.journal import Journal
from monitor.store.keys import kept_token
from monitor.store.ledger import Ledger
from tests.browser import HOSTILE
from tests.runtime import district
from tests.servers import get, until

pytest_plugins = ["tests.servers", "tests.browser"]

METERS = [Meter(f"P{number}", Quantity.PRESSURE, "m", element="B") for number in range(30)]
LAYOUT = Layout(
    nodes=("R", HOSTILE, "B", "C", "UNPLACED"),
    node_kinds=("reservoir", *["junction"] * 4),
    coordinates=np.array([[0, 0], [100, 50], [200, 0], [300, 100], [nan, nan]]),
    links=("1", "2", "3", "4"),
    link_ends=np.array([[0, 1], [1, 2], [2, 3], [3, 4]]),
)
ESTIMATE = Estimate(
    DAY,
    MeterChecks.unknown(30),
    pressure=Bounded(np.array([0, 42.5, 40, nan, 1]), np.array([0, 0.5, 0.1, nan, 1])),
    island=np.array([0, 0, 0, -1, 0]),
    observability=Observability(DAY, (), (Direction(0.3, (HOSTILE,), (1.0,)),)),
)
READ = np.full(30, 40.0)
WELL = Snapshot(
    DAY, 9, 1.0, READ, READ, READ - 1, READ + 1, (), (), {}, network=NetworkView(LAYOUT, ESTIMATE, "")
)
BIAS = Event("1", Finding(Kind.BIAS, 0, "It reads high.", ("P25",)), MINUTE)
LEAK = Event("2", Finding(Kind.LEAK, 0, f"Near {HOSTILE}.", ("P0",), (HOSTILE, "2", "UNPLACED")), MINUTE)


@pytest.fixture
def status(tmp_path):
    journal, feed = Journal(tmp_path), Feed(HOSTILE, Inbox())
    feed.up = True
    status = DaemonStatus(HOSTILE, [feed], Ledger(journal.notes), Health(journal), stale_after=3600)
    status.recent.add(METERS, Settings(MINUTE, DAY, timezone="Asia/Kolkata"), ())
    status.succeeded(WELL, b"")
    yield status
    journal.close()


@pytest.fixture
def url(status, loop):
    listener = listen("127.0.0.1", 0)
    server = serving(listener, status)
    loop.run(server.__aenter__())
    yield url_of(listener)
    loop.run(server.__aexit__(None, None, None))


def act(page, button, **fields):
    page.get_by_role("button", name=button, exact=True).click()
    for name, text in fields.items():
        page.locator(f"dialog [name={name}]").fill(text)
    page.locator("dialog button.main").click()
    expect(page.locator("dialog")).to_have_count(0)


def test_a_fault_is_shown_with_its_evidence_and_handled_from_the_page(tab, daemon, mosquitto, tmp_path):
    meters = io.StringIO()
    rows = ([HOSTILE if tag == "F2" else tag, "loggers", f"scada/{tag}"] for tag in district.TAGS)
    csv.writer(meters).writerows([["tag", "source", "address"], *rows])
    running = daemon(meters.getvalue(), state_dir="state", **district.config(mosquitto.url))
    running.wait_for_sources()
    address = f"http://127.0.0.1:{running.port}/"
    page = tab.open(f"{address}#token={kept_token(tmp_path / 'state')}")
    headline, badge = page.locator("#headline"), page.locator("#event-text .badge")
    expect(headline).to_have_text("Waiting for the first readings")
    assert page.url == address

    mosquitto.publish(*district.messages(0, district.LEARNED))
    expect(headline).to_have_text("No open events")
    mosquitto.publish(*district.messages(district.LEARNED, district.LEARNED + 12, bias=5))
    expect(page.locator("#status.alarm #headline")).to_have_text("1 open event")
    expect(page.locator("#event h3")).to_contain_text(HOSTILE)
    expect(page.locator("#meters b").first).to_have_text(HOSTILE)
    assert all(tab.pixels("#evidence", name) for name in ("line", "band", "alarm"))
    assert tab.pixels("#spectra", "accent")

    act(page, "Acknowledge", by="night shift", note=HOSTILE)
    expect(badge).to_have_text("acknowledged")
    expect(page.locator("#status.warning")).to_be_visible()
    assert json.loads(running.get("/api/events")[1])[0]["state"] == "acknowledged"
    audit = json.loads(running.get("/api/audit")[1])[0]
    assert (audit["action"], audit["by"], audit["note"]) == ("ack", "night shift", HOSTILE)
    act(page, "Shelve")
    expect(badge).to_have_text("shelved")
    act(page, "Unshelve")
    act(page, "Maintenance")
    expect(page.locator("#windows")).to_contain_text(HOSTILE)
    act(page, "End")
    expect(page.locator("#windows")).to_be_hidden()
    assert tab.errors == []

    page.evaluate("sessionStorage.clear()")
    page.get_by_role("button", name="Accept as normal").click()
    page.locator("[name=token]").fill("mistyped")
    page.locator("dialog button.main").click()
    expect(page.get_by_role("alert")).to_contain_text("needs the token")
    page.locator("[name=token]").fill(kept_token(tmp_path / "state"))
    page.locator("dialog button.main").click()
    expect(badge).to_have_text("accepted")

    running.stop()
    expect(page.locator("#status.stalled #headline")).to_have_text("No contact with the daemon")
    page.goto("about:blank")
    assert all(error.startswith("Failed to load resource") for error in tab.errors)  # the 401, and the stop
    tab.errors.clear()


def test_the_map_shows_pressures_suspects_and_a_leak(tab, status, url):
    page = tab.open(url)
    expect(page).to_have_title(f"No open events · {HOSTILE} · mainswatch")
    expect(page.locator("#tiles")).to_contain_text("2 Jan 1970 05:30")
    until(lambda: tab.pixels("#map", "stalled"))  # the weakest direction
    assert not tab.pixels("#map", "alarm")
    expect(page.locator("#map .keys")).to_contain_text("unobservable")
    page.get_by_role("button", name="Uncertainty").click()
    expect(page.locator("#map .keys")).to_contain_text("≥ 1.1 m")

    page.get_by_label("Find on the map").fill(HOSTILE)
    page.keyboard.press("Enter")
    page.locator("#map canvas").hover()
    expect(page.locator("#map .tip")).to_have_text(f"{HOSTILE}: 42.5 ± 0.5 m")

    status.succeeded(replace(WELL, events=(BIAS, LEAK)), b"")
    page.get_by_role("button", name="Likely leak").click()
    expect(page.locator("#event")).to_contain_text(f"Near {HOSTILE}.")
    expect(page.locator("#map .keys")).to_contain_text(re.compile("Suspect meter.*Likely leak area"))
    until(lambda: tab.pixels("#map", "alarm"))
    expect(page.locator("#meters b").first).to_have_text("P25")
    page.get_by_label("Next page").click()
    expect(page.locator("#page")).to_have_text("30 meters, page 2 of 3")
    page.get_by_label("Find meters").fill("p29")
    expect(page.locator("#meters b")).to_have_text(["P29"])

    linear = replace(
        ESTIMATE, states=Bounded(np.array([1.5, nan]), np.array([0.25, nan])), island=np.array([0, -1])
    )
    status.succeeded(replace(WELL, network=NetworkView(Layout(states=("x", "y")), linear, "")), b"")
    expect(page.locator("#network td")).to_have_text(["x", "1.5", "± 0.25", "y", "unobservable", ""])
    expect(page.locator("#map")).to_be_hidden()


def test_a_failed_analysis_and_a_silent_daemon_both_show(tab, status, url):
    tab.page.clock.install()
    page = tab.open(url)
    expect(page.locator("#status.normal")).to_be_visible()
    status.failed("it broke")
    page.clock.fast_forward(2000)
    expect(page.locator("#status.stalled #detail")).to_contain_text("it broke")
    status.succeeded(WELL, b"")
    page.clock.fast_forward(2000)
    expect(page.locator("#status.normal")).to_be_visible()
    page.evaluate("() => { window.fetch = () => new Promise(() => {}); }")  # no answer, and no failure either
    page.wait_for_function("() => news.busy")
    page.clock.fast_forward(12_000)
    expect(page.locator("#status.stalled #headline")).to_have_text("No contact with the daemon")


@pytest.mark.parametrize(
    ("change", "level"),
    [
        ({}, "normal"),
        ({"time": None}, "waiting"),
        ({"learned": 0.5}, "waiting"),
        ({"estimate": READ * nan}, "waiting"),
        ({"measured": READ * nan}, "stalled"),
        ({"network": NetworkView(LAYOUT, None, "it did not converge")}, "warning"),
        ({"now": DAY, "maintenance": (Window("1", 0, 2 * DAY),)}, "warning"),
        ({"events": (replace(BIAS, shelved_until=2 * DAY),)}, "warning"),
        ({"events": (BIAS,), "learned": 0.5}, "alarm"),
    ],
)
def test_the_verdict_is_normal_only_when_all_is_known_to_be_well(status, change, level):
    status.succeeded(replace(WELL, **change), b"")
    assert verdict(status).level == level


def test_a_source_down_or_rows_that_have_stopped_are_not_normal(status):
    status.sources[0].up = False
    assert verdict(status).level == "warning"
    status.recent.added_at -= 300
    assert (verdict(status).level, verdict(status).headline) == ("stalled", "No new readings")


def test_odd_queries_get_plain_answers(url):
    assert get(f"{url}page/meters?page=x")[0] == 400
    assert json.loads(get(f"{url}page/meters?page=99999999999999999999")[1])["page"] == 2
    assert json.loads(get(f"{url}page/meters?find=%00(")[1])["meters"] == []
    assert get(f"{url}page/evidence?id=gone") == (200, "[]")
