"""The status page in a browser: on a real daemon, and in a control room that the test drives."""

import csv
import io
import json
import re
import signal
import time
from dataclasses import replace
from math import nan

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.domain.actions import Statement, Window
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.findings import Area, Event, Finding, Kind, Severity
from monitor.domain.results import NetworkView
from monitor.domain.state import Bounded, Isolation, Layout
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.publish.page.headline import verdict
from monitor.store.keys import kept_token
from tests.browser import HOSTILE
from tests.publish.page.control_room import (
    ESTIMATE,
    LAYOUT,
    LONG_TAG,
    READ,
    TAGS,
    TOKEN,
    act,
    begin,
    confirm,
    refresh,
    refusal,
)
from tests.runtime import district
from tests.servers import get, until

pytest_plugins = ["tests.servers", "tests.browser", "tests.publish.page.control_room"]

BIAS = Event("1", Finding(Kind.BIAS, 0, "It reads high.", ("P25",)), MINUTE)


def top(page, selector):
    return page.locator(selector).bounding_box()["y"]


def test_a_fault_is_shown_with_its_evidence_and_handled_from_the_page(tab, daemon, mosquitto, tmp_path):
    meters = io.StringIO()
    rows = ([HOSTILE if tag == "F2" else tag, "loggers", f"scada/{tag}"] for tag in district.TAGS)
    csv.writer(meters).writerows([["tag", "source", "address"], *rows])
    running = daemon(meters.getvalue(), state_dir="state", **district.config(mosquitto.url))
    running.wait_for_sources()
    address = f"http://127.0.0.1:{running.port}/"
    page = tab.open(f"{address}#token={kept_token(tmp_path / 'state')}")
    headline, badge = page.locator("#headline"), page.locator("#event-title .badge")
    expect(headline).to_have_text("Waiting for the first readings")
    assert page.url == address

    mosquitto.publish(*district.messages(0, district.LEARNED))
    expect(headline).to_have_text("No open events")
    mosquitto.publish(*district.messages(district.LEARNED, district.LEARNED + 12, bias=5))
    expect(page.locator("#status.alarm #headline")).to_contain_text(HOSTILE)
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

    # The record and the charts are the same after a kill, though healthy hours have followed.
    mosquitto.publish(*district.messages(district.LEARNED + 12, district.LEARNED + 60))
    expect(badge).to_have_text("cleared")
    name = json.loads(running.get("/api/events")[1])[0]["id"]
    last = (district.START + (district.LEARNED + 59) * HOUR) / SECOND
    until(lambda: running.metrics()["mainswatch_row_timestamp_seconds"] == last)

    def shown():
        return [json.loads(running.get(path)[1]) for path in (f"/page/event?id={name}", "/page/meters")]

    before = shown()
    assert [entry["action"] for entry in before[0]["actions"]] == ["ack", "shelve", "unshelve"]
    assert max(filter(None, before[0]["evidence"][0]["chart"]["away"]["high"])) > 2
    assert [each["start"] for each in before[1]["meters"][1]["events"]] == [before[0]["marks"]["start"]]
    running.stop()
    expect(page.locator("#status.stalled #headline")).to_have_text("No contact with the daemon")
    page.goto("about:blank")
    assert all(error.startswith("Failed to load resource") for error in tab.errors)
    tab.errors.clear()
    for stop in (signal.SIGTERM, signal.SIGKILL):  # the second start has only the checkpoint to go by
        running = daemon(meters.getvalue(), state_dir="state", **district.config(mosquitto.url))
        running.wait_for_sources()
        assert shown() == before
        running.process.send_signal(stop)
        running.process.wait()


def test_a_new_alarm_is_named_takes_the_panel_and_can_be_handled_without_scrolling(tab, room):
    room.wait(3 * HOUR)
    room.report(**{tag: room.finding(Kind.BIAS, tag) for tag in TAGS[20:26]})
    tab.page.set_viewport_size({"width": 1280, "height": 800})
    page = tab.open(room.url)
    page.get_by_role("button", name="Bias P22").click()
    expect(page.locator("#event h3")).to_have_text("Bias: P22")
    room.wait(HOUR, P0=-1)
    room.report(leak=replace(room.leak(), summary="A long summary. " * 60))
    refresh(page)
    expect(page.locator("#status.alarm #headline")).to_contain_text(f"Likely leak: near {HOSTILE}")
    expect(page.locator("#detail")).to_contain_text("7 open events, 7 not acknowledged")
    expect(page.locator("#event h3")).to_contain_text("Likely leak")
    expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_be_in_viewport(ratio=1)
    expect(page.locator("#event .facts")).to_contain_text("Water lost so farabout 18 m³Began3 Mar 08:30")

    assert top(page, "#events") < top(page, "#districts") < top(page, "#spectra")
    rows = page.locator("#districts tr:has(td)")
    expect(rows).to_have_text(
        [
            re.compile("^hillLikely leak.*10 of 100.4$"),
            re.compile("^quayBias: P20.*and 3 more20 of 20unknown$"),
            re.compile("^RLikely leak.*at B 40 ± 0.1 m$"),
            "Cnoneunknown",
        ]
    )

    begin(page, "Acknowledge", token="mistyped")
    assert refusal(tab).startswith("That token is wrong")
    page.locator("[name=token]").fill(TOKEN)
    confirm(page)
    expect(page.locator("#headline")).to_have_text("Bias: P20")
    act(page, "Shelve")
    expect(page.locator("#event .facts")).to_contain_text("Shelved until3 Mar 17:30")
    act(page, "Unshelve")
    expect(page.locator("#event-title .badge")).to_have_text("acknowledged")

    for typed, shown in [
        ("now", "until 3 Mar 11:30"),
        ("08:00", "until 3 Mar 10:00"),
        ("07:00", "4 Mar 07:00 to 4 Mar 09:00"),
        ("2025-03-09 22:15", "9 Mar 22:15 to 10 Mar 00:15"),
    ]:
        act(page, "Maintenance", meters="P1", **{"from": typed})
        expect(page.locator("#windows > *").last).to_contain_text(f"P1, {shown}")
    begin(page, "Maintenance", meters="P1", **{"from": "2025-03-01 08:00"})
    assert "ended at 1 Mar 2025 10:00 IST" in refusal(tab)


def test_on_a_phone_the_event_comes_first_whole_and_with_buttons_for_a_finger(tab, room):
    room.wait(3 * HOUR)
    room.report(leak=room.leak())
    room.wait(HOUR)
    name = room.report(frozen=room.finding(Kind.FROZEN, LONG_TAG))
    tab.page.set_viewport_size({"width": 390, "height": 700})
    page = tab.open(room.url)
    expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_be_in_viewport(ratio=1)
    expect(page.locator("#event-list .what").first).to_have_text(f"Frozen {LONG_TAG}")
    expect(page.locator("#map")).not_to_be_in_viewport()
    assert top(page, "#event") < top(page, "#map")
    page.get_by_role("button", name="Show on map").click()
    expect(page.locator("#map canvas")).to_be_in_viewport(ratio=0.99)

    for path, ready in [
        ("", "#event h3"),
        (f"events/{name}", "#event h3"),
        ("events", "li"),
        ("audit", "h2"),
    ]:
        tab.open(room.url + path).locator(ready).first.wait_for()
        faults = page.evaluate("""() => {
          const named = (selector, wrong) => [...document.querySelectorAll(selector)]
            .filter((each) => each.offsetHeight && wrong(each)).map((each) => each.outerHTML.slice(0, 99));
          return [
            ...named("button,select,input,nav a", (it) => Math.min(it.offsetWidth, it.offsetHeight) < 44),
            ...named("html, .what, h3, figcaption, p, li", (it) => it.scrollWidth > it.clientWidth),
          ];
        }""")
        assert faults == []


def test_the_map_shows_pressures_suspects_and_a_leak(tab, room):
    page = tab.open(room.url)
    expect(page).to_have_title(f"No open events · {HOSTILE} · mainswatch")
    expect(page.locator("#tiles")).to_contain_text("3 Mar 2025 05:30")
    until(lambda: tab.pixels("#map", "stalled"))  # the weakest direction
    assert not tab.pixels("#map", "alarm")
    expect(page.locator("#map .keys")).to_contain_text("unobservable")
    page.get_by_role("button", name="Uncertainty").click()
    expect(page.locator("#map .keys")).to_contain_text("≥ 1.1 m")

    page.get_by_label("Find on the map").fill("P7")
    page.keyboard.press("Enter")
    page.locator("#map canvas").hover()
    expect(page.locator("#map .tip")).to_contain_text("Meter P7")
    box = page.locator("#map canvas").bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 40, box["y"] + box["height"] / 2, steps=4)
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
    page.mouse.up()
    expect(page.get_by_label("Find meters")).to_have_value("")
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_label("Find meters")).to_have_value("P7")
    page.get_by_label("Find meters").fill("")

    page.get_by_label("Find on the map").fill(HOSTILE)
    page.keyboard.press("Enter")
    page.locator("#map canvas").hover()
    expect(page.locator("#map .tip")).to_have_text(f"{HOSTILE}: 42.5 ± 0.5 m")

    room.report(bias=room.finding(Kind.BIAS, "P25"), leak=room.leak())
    refresh(page)
    page.get_by_role("button", name="Likely leak").click()
    expect(page.locator("#event")).to_contain_text(f"Near {HOSTILE}.")
    expect(page.locator("#map .keys")).to_contain_text(re.compile("Suspect meter.*Likely leak area"))
    until(lambda: tab.pixels("#map", "alarm"))
    expect(page.locator("#meters b").first).to_have_text("P25")
    page.get_by_label("Next page").click()
    expect(page.locator("#page")).to_have_text("30 meters, page 2 of 3")
    page.get_by_label("Find meters").fill("p28")
    expect(page.locator("#meters b")).to_have_text(["P28"])

    linear = replace(
        ESTIMATE, states=Bounded(np.array([1.5, nan]), np.array([0.25, nan])), island=np.array([0, -1])
    )
    room.show(network=NetworkView(Layout(states=("x", "y")), linear, ""))
    refresh(page)
    expect(page.locator("#network td")).to_have_text(["x", "1.5", "± 0.25", "y", "unobservable", ""])
    expect(page.locator("#map")).to_be_hidden()


def test_the_models_corrections_and_stated_links_are_listed(tab, room):
    page = tab.open(room.url)
    expect(page.locator("#corrections")).to_contain_text("support no correction")
    shut = Correction(Corrected.STATUS, (HOSTILE, "2"), 1, 0, 0, 0, "", 0.97, "It is shut.")
    height = Correction(Corrected.ELEVATION, ("B",), 18, 18.5, 18.25, 18.75, "m", 0.99, "It is higher.", "P1")
    stated = (Statement(HOSTILE, False, room.now, "night shift"),)
    room.show(network=NetworkView(LAYOUT, ESTIMATE, "", (shut, height), stated))
    refresh(page)
    expect(page.locator("#corrections td")).to_have_text(
        [
            *("status", f"{HOSTILE} and 2", "open", "shut", "", "97%", "It is shut."),
            *(
                "elevation",
                "P1",
                re.compile("^18"),
                re.compile("^18.50* m"),
                "18.25 to 18.75",
                "99%",
                "It is higher.",
            ),
        ]
    )
    expect(page.locator("#stated")).to_contain_text(f"{HOSTILE}, from 3 Mar")


def test_a_failed_analysis_and_a_silent_daemon_both_show(tab, room):
    tab.page.clock.install()
    page = tab.open(room.url)
    expect(page.locator("#status.normal")).to_be_visible()
    room.status.failed("it broke")
    page.clock.fast_forward(2000)
    expect(page.locator("#status.stalled #detail")).to_contain_text("it broke")
    room.show()
    room.feed.last_reading -= 7 * MINUTE
    page.clock.fast_forward(2000)
    expect(page.locator("#status.waiting #headline")).to_contain_text("the feed is silent")
    expect(page.locator("#tiles")).to_contain_text(re.compile(r"Last reading\d+ min ago.*reporting0 of 30"))
    room.show()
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
        ({"events": (replace(BIAS, finding=replace(BIAS.finding, severity=Severity.INFO)),)}, "warning"),
        ({"events": (BIAS,), "learned": 0.5}, "alarm"),
    ],
)
def test_the_verdict_is_normal_only_when_all_is_known_to_be_well(room, change, level):
    room.show(**change)
    assert verdict(room.status).level == level


def test_a_source_down_or_rows_that_have_stopped_are_not_normal(room):
    room.status.sources[0].up = False
    assert verdict(room.status).level == "warning"
    room.status.recent.added_at -= 300
    assert (verdict(room.status).level, verdict(room.status).headline) == ("stalled", "No new readings")


def test_a_feed_that_is_slower_than_the_step_is_silent_only_beyond_its_usual_pause(room):
    def silent_after(pause):
        room.feed.last_reading = int(time.time() * SECOND) - pause
        return room.status.feed_is_silent

    pauses = [15 * MINUTE, 15 * MINUTE, 15 * MINUTE, DAY, 25 * MINUTE]
    assert list(map(silent_after, pauses)) == [True, True, False, True, True]


def test_odd_queries_get_plain_answers(room):
    assert get(f"{room.url}page/meters?page=x")[0] == 400
    assert json.loads(get(f"{room.url}page/meters?page=99999999999999999999")[1])["page"] == 2
    assert json.loads(get(f"{room.url}page/meters?find=%00(")[1])["meters"] == []
    assert get(f"{room.url}page/event?id=gone") == (200, "null")
    for path, code in [("events/gone", 404), ("api/events/%00", 404), ("audit?page=x", 400)]:
        assert get(room.url + path)[0] == code
    for query in ("kind=x", "from=3/4/25", "to=9999-12-31", "page=x", f"find={'a+' * 200}"):
        assert get(f"{room.url}api/history?{query}")[0] == 400
        assert 'role="alert"' in get(f"{room.url}events?{query}")[1]
    assert get(f"{room.url}api/history?find=%00'%25&page=99999999999999999999") == (
        200,
        '{"count": 0, "events": []}',
    )


def test_a_leaks_own_page_has_its_whole_area_and_the_valves_to_shut(tab, room):
    name = room.report(leak=replace(room.leak(), area=Area((HOSTILE, "B", "C"), ("2", "3"))))
    isolation = Isolation("2", room.now, ("SV7",), ("1",), ("B",), 0.002, "C", 21.0, 30.0)
    room.show(network=NetworkView(LAYOUT, replace(ESTIMATE, isolations=(isolation,)), ""))
    page = tab.open(f"{room.url}events/{name}")
    expect(page.locator("#event")).to_contain_text(f"Nodes to search{HOSTILE}, B")
    expect(page.locator("#event")).to_contain_text("To isolate pipe 2, shut SV7. That cuts off 2 L/s")
