from dataclasses import replace

import pytest

from monitor.domain.findings import Area, Kind, Resolution, Severity
from monitor.domain.news import News
from monitor.events.floods import Floods
from monitor.publish.notices.wording import notice_of
from monitor.store.audience import Audience
from monitor.store.ledger import Ledger
from monitor.store.notes import Notes
from tests.notices.leaks import BURST, SMALL, cleared, revised

BIAS = revised(SMALL, kind=Kind.BIAS, meters=("F1", "F2"), elements=())
UNPLACED = revised(SMALL, meters=("F1", "F2"), elements=(), area=Area())
SILENT = revised(BIAS, kind=Kind.NO_DATA)
FLOOD = replace(SMALL, includes=(SMALL.finding, BIAS.finding))


def heard(*changes, least=Severity.INFO):
    audience = Audience(Notes({}), "desk")
    return [audience.hear(change, least) for change in changes]


@pytest.mark.parametrize(
    ("before", "after", "is_news"),
    [
        (SMALL, revised(SMALL, size=9.0, summary="More.", confidence=0.9), False),
        (SMALL, replace(SMALL, acknowledged=True), False),
        (SMALL, revised(SMALL, elements=("n1a",), meters=("F9",)), False),
        (SMALL, revised(SMALL, elements=("n8",), area=Area(("n8", "n9"))), True),
        (SMALL, revised(SMALL, severity=Severity.CRITICAL), True),
        (SMALL, UNPLACED, False),
        (UNPLACED, SMALL, True),
        (UNPLACED, revised(UNPLACED, meters=("F2", "F1")), False),
        (revised(UNPLACED, district="east"), revised(UNPLACED, district="west"), True),
        (BIAS, revised(BIAS, kind=Kind.DRIFT), True),
        (BIAS, revised(BIAS, meters=("F2", "F1")), True),
        (SILENT, revised(SILENT, meters=("F0", "F1", "F2")), False),
        (SILENT, revised(SILENT, meters=tuple("ABCDE")), True),
        (FLOOD, replace(FLOOD, includes=(*FLOOD.includes, BIAS.finding)), False),
        (FLOOD, replace(FLOOD, includes=(*FLOOD.includes, BURST.finding)), True),
    ],
)
def test_only_a_change_of_kind_severity_or_place_is_news(before, after, is_news):
    assert heard(before, after) == [News.RAISED, News.CHANGED if is_news else None]


def test_a_place_that_creeps_is_news_once_it_has_left_what_was_said():
    steps = [revised(SMALL, elements=(f"n{at}",), area=Area((f"n{at}", f"n{at - 1}"))) for at in (2, 3)]
    assert heard(SMALL, *steps) == [News.RAISED, None, News.CHANGED]


def test_a_shelf_is_silent_and_its_end_is_news():
    shelved = replace(SMALL, shelved_until=1)
    assert heard(SMALL, shelved, SMALL, SMALL) == [News.RAISED, None, News.BACK, None]
    assert heard(shelved, cleared(SMALL)) == [None, None]
    assert heard(shelved, SMALL) == [None, News.RAISED]


def test_whoever_heard_of_an_event_hears_its_end():
    grown = revised(SMALL, severity=Severity.CRITICAL)
    told = heard(SMALL, grown, SMALL, cleared(SMALL), least=Severity.CRITICAL)
    assert told == [None, News.RAISED, News.CHANGED, News.CLEARED]
    assert heard(SMALL, cleared(SMALL), least=Severity.CRITICAL) == [None, None]


def test_the_broker_gets_every_change_with_the_news_marked_across_a_restart():
    notes = Notes({})
    Ledger(notes).record(1, [SMALL, revised(SMALL, size=4.0), BURST], True)
    Ledger(notes).record(2, [revised(BURST, size=25.0), cleared(SMALL)], True)
    assert [change.news for change in Ledger(notes).outbox] == [True, False, True, False, True]


def test_a_flood_is_as_severe_as_the_worst_within_it():
    many = [replace(BIAS, id=str(number)) for number in range(12)]
    (flood,) = Floods({}, []).take(0, [*many, BURST])
    assert heard(flood, least=Severity.CRITICAL) == [News.RAISED]


def test_a_title_is_one_line_whatever_the_tag():
    event = revised(BIAS, meters=("F1\r\nBcc: x@example.org",))
    notice = notice_of(event, News.RAISED, "north", "Asia/Kolkata", "http://desk/")
    assert notice.title == "north: Bias of 3 L/s at F1 Bcc: x@example.org (warning)"
    assert "raised at 4 Oct 2024 06:30 IST" in notice.body


def test_a_withdrawal_does_not_read_as_an_all_clear():
    ended, withdrawn = (
        notice_of(replace(cleared(BIAS), outcome=outcome), News.CLEARED, "north", "UTC", "http://desk/")
        for outcome in (Resolution.ENDED, Resolution.WITHDRAWN)
    )
    assert (ended.title.split(". ")[0], ended.tone) == ("north: Cleared", "success")
    assert (withdrawn.title.split(". ")[0], withdrawn.tone) == (
        "north: Withdrawn, not known to be mended",
        "info",
    )
