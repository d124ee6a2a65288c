"""An event's own page, the history and the audit trail."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from monitor.domain.findings import Kind, Severity
from monitor.domain.times import DAY, HOUR, MILLISECOND, MINUTE
from monitor.publish.page.headline import verdict
from monitor.store.folder import RECORDS, damaged_files
from tests.browser import HOSTILE
from tests.publish.page.control_room import TAGS, TOKEN, act, begin, confirm, refresh, refusal
from tests.publish.test_access import request
from tests.servers import get

pytest_plugins = ["tests.servers", "tests.browser", "tests.publish.page.control_room"]


def ask(room, path):
    return json.loads(get(room.url + path)[1])


def charted(room, name):
    """The first meter's points, as (instant, deviation)."""
    chart = ask(room, f"page/event?id={name}")["evidence"][0]["chart"]
    times = [(chart["start"] + at * chart["width"]) * MILLISECOND for at in chart["at"]]
    return list(zip(times, chart["away"]["low"], strict=True))


def test_a_record_has_its_own_link_prints_and_is_the_same_after_a_restart(tab, room):
    room.wait(DAY)
    room.wait(HOUR, P0=-1)
    leak = room.leak()
    name = room.report(leak=leak)
    page = tab.open(f"{room.url}#token={TOKEN}")
    act(page, "Acknowledge", by="night shift", note=HOSTILE)
    expect(page.locator("#event-log")).to_contain_text("Acknowledged, by night shift")
    page.get_by_role("link", name="Full record").click()
    expect(page).to_have_url(f"{room.url}events/{name}")

    room.wait(9 * HOUR, P0=-1)
    room.report(leak=replace(leak, size=10.0, summary="It has doubled."))
    room.wait(5 * HOUR, P0=-2)
    room.report(leak=None)
    refresh(page)
    expect(page.locator("#event-title .badge")).to_have_text("cleared")
    begin(page, "Record what was found", by="crew 4", note="Split collar")
    page.get_by_label("Repaired").check()
    confirm(page)
    expect(page.locator(".facts")).to_contain_text(re.compile("Water lostabout 360 m³.*Outcomerepaired"))
    expect(page.locator("#event-log q")).to_have_text([HOSTILE, "Split collar"])
    expect(page.locator("#revisions b")).to_have_text(["Raised", "Acknowledged", "Revised", "Cleared"])
    assert ask(room, "api/events")[0]["outcome"] == "repaired"

    def shown():
        drawn = page.locator("#evidence canvas").first.evaluate("(canvas) => canvas.toDataURL()")
        return page.locator("#event").text_content(), page.locator("#revisions").text_content(), drawn

    before = shown()
    page.goto("about:blank")
    room.wait(8 * DAY)
    room.restart()
    tab.open(f"{room.url}events/{name}").locator("#revisions li").first.wait_for()
    assert shown() == before

    page.emulate_media(media="print")
    expect(page.locator("button:visible, nav:visible, #status:visible")).to_have_count(0)
    for part in ("#event h3", "#evidence canvas", "#event-log q", "#map canvas", "#revisions li"):
        expect(page.locator(part).last).to_be_visible()
    expect(page.locator("#map .keys")).to_have_css("print-color-adjust", "exact")
    assert all(tab.pixels("#evidence", name) for name in ("line", "band"))
    assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 2

    page.emulate_media(media="screen")
    page.get_by_role("link", name="Audit").click()
    expect(page.locator("li").first).to_contain_text("4 Mar 2025 20:30 IST")
    expect(page.locator("li b")).to_have_text(["Recorded: repaired", "Acknowledged"])
    expect(page.locator("li q")).to_have_text(["Split collar", HOSTILE])


def test_accept_takes_only_what_its_dialog_named_and_history_finds_any_event(tab, room):
    for day in range(120):
        critical = {"severity": Severity.CRITICAL, "summary": HOSTILE} if day == 3 else {}
        room.report(old=room.finding(Kind.DRIFT if day % 2 else Kind.BIAS, TAGS[day % 12], **critical))
        room.report(old=None)
        room.now += DAY
    silent = room.finding(Kind.NO_DATA, "P1")
    room.report(silent=silent)
    page = tab.open(f"{room.url}#token={TOKEN}")
    badge = page.locator("#event-title .badge")
    begin(page, "Accept as normal")
    expect(page.locator("dialog")).to_contain_text("1 meter: P1")
    room.report(silent=replace(silent, meters=tuple(TAGS[1:10])))
    assert "also takes in P2, P3, P4 and 5 more" in refusal(tab)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#event h3")).to_contain_text("and 8 more")
    begin(page, "Accept as normal")
    expect(page.locator("dialog")).to_contain_text(f"9 meters: {', '.join(TAGS[1:10])}")
    confirm(page)
    expect(badge).to_have_text("accepted")
    act(page, "Undo accept", note="wrong event")
    expect(badge).to_have_text("open")
    assert [event["state"] for event in ask(room, "api/events") if event["kind"] == "no_data"] == ["open"]

    page.locator("#meters").get_by_role("link", name="P3", exact=True).click()
    found, span = page.locator("li"), page.locator(".paging .note")
    expect(span).to_have_text("1 to 11 of 11")
    page.get_by_label("Severity").select_option("critical")
    page.get_by_role("button", name="Search").click()
    expect(found).to_contain_text([HOSTILE])
    expect(span).to_have_text("1 to 1 of 1")
    page.get_by_role("link", name="Events").click()
    page.get_by_role("link", name="Older").click()
    expect(span).to_have_text("101 to 121 of 121")
    page.get_by_label("Words").fill("WRONG event")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="No data: P1").click()
    log = ["Tried to accept", "Accepted as normal", "Undid the accept"]
    expect(page.locator("#event-log b")).to_have_text(log)
    page.get_by_role("link", name="Audit").click()
    expect(page.locator("li b")).to_have_text(log[::-1])
    queries = {"kind=drift": 60, "from=2025-03-04&to=2025-03-06": 3, "outcome=repaired": 0, "meter=P11": 10}
    assert {query: ask(room, f"api/history?{query}")["count"] for query in queries} == queries


def test_a_long_event_keeps_its_onset_in_bounded_space_and_no_hour_after_its_end(room):
    room.wait(DAY)
    start = room.now
    room.wait(HOUR, P3=1)
    name = room.report(bias=room.finding(Kind.BIAS, "P3"))
    for _ in range(2):
        room.wait(4 * DAY, P3=1)
        room.restart()
    room.report(bias=None)
    points, end = charted(room, name), room.now
    assert 200 <= len(points) <= 400
    assert points[0][0] < start < end - HOUR < points[-1][0] <= end
    assert {away for time, away in points if time > start} == {5}
    assert points[0][1] == 0
    room.wait(3 * DAY)
    assert charted(room, name) == points


def test_evidence_reaches_back_to_a_start_that_is_put_earlier(room):
    room.wait(HOUR)
    room.wait(DAY, P3=1)
    name = room.report(bias=room.finding(Kind.BIAS, "P3"))
    room.wait(MINUTE, P3=1)
    assert {away for _, away in charted(room, name)} == {5}
    room.report(bias=room.finding(Kind.BIAS, "P3", since=DAY))
    assert {away for _, away in charted(room, name)} == {0, 5}


def test_a_reload_keeps_the_charts_of_the_meters_that_stay(room):
    room.wait(HOUR, P3=1)
    recent = room.status.recent
    before = recent.rows.chart(3)
    recent.adopt([replace(recent.meters[0], tag="new"), recent.meters[3]], recent.settings)
    assert recent.rows.chart(1) == before
    assert "lower" not in recent.rows.chart(0)


@pytest.mark.parametrize("harm", ["damaged", "blocked"])
def test_records_that_fail_are_said_to_and_lose_no_event(room, harm, monkeypatch):
    monkeypatch.setattr("monitor.publish.history.archive._RETRY_SECONDS", 0)
    first, path = room.report(one=room.finding(Kind.BIAS, "P3")), room.folder / RECORDS
    assert request(room.port, f"/api/events/{first}/ack", {"by": "day shift"}, token=TOKEN)[0] == 200
    if harm == "damaged":
        path.write_bytes(b"garbage" * 999)
    else:
        path.rename(path.with_name("aside"))
        path.mkdir()
    second = room.report(two=room.finding(Kind.BIAS, "P4"))
    assert any("History is not being stored" in warning for warning in verdict(room.status).warnings)
    assert ask(room, f"api/events/{second}")["state"] == "open"
    if harm == "blocked":
        assert get(f"{room.url}api/history")[0] == 503
        path.rmdir()
        path.with_name("aside").rename(path)
    room.wait(MINUTE)
    assert [event["id"] for event in ask(room, "api/history")["events"]] == [second, first]
    assert [action["by"] for action in ask(room, f"api/events/{first}")["actions"]] == ["day shift"]
    assert (room.status.archive.problems, len(damaged_files(room.folder))) == ({}, harm == "damaged")
