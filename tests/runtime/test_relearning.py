"""What relearning begins from, what it is fed, and when its result is refused."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from monitor.domain.actions import Statement, Window
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter, Reporting
from monitor.domain.settings import Clock
from monitor.domain.times import DAY, SECOND
from monitor.runtime.relearning.past import PastSteps
from monitor.runtime.relearning.understudy import Understudy
from monitor.store.ages import Ages
from monitor.store.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from monitor.store.earlier import MOST_KEPT, Earlier
from monitor.store.folder import CHECKPOINT
from tests.store.test_journal import batch, meters, opened


def change(journal, tags, step=1):
    """Run on a table. Gives how many meters lack their past, and the tags of the best checkpoint."""
    site = meters(*tags)
    earlier = Earlier(journal, site, step)
    earlier.begin(earlier.keep(journal.last) if earlier.forgets() else None)
    journal.begin(site)
    journal.append([batch(1)], 0, True, {})
    write_checkpoint(journal.folder / CHECKPOINT, Checkpoint(journal.last, {"tags": tags}))
    return earlier.lacking, earlier.best() and read_checkpoint(earlier.best()).saved["tags"]


def test_the_fullest_checkpoints_are_kept_for_a_time_and_then_the_journal_serves(tmp_path):
    with opened(tmp_path) as journal:
        assert [change(journal, tags) for tags in ("abcde", "abcdef", "abcd", "abc", "ab", "a")] == [
            (0, None)
        ] * 6
        assert len(list(tmp_path.glob("earlier-*"))) == MOST_KEPT
        assert change(journal, "abcdefg") == (5, "abcdef")
        assert change(journal, "a") == (0, None)
        assert change(journal, "abcdef", step=2) == (6, None)
        assert change(journal, "abcdef") == (6, "abcdef")
        Ages(journal.notes).advance(DAY, journal.last, DAY)
        Earlier(journal, [], 1).expire(DAY)
        assert (change(journal, "abcdef"), list(tmp_path.glob("earlier-*"))) == ((6, None), [])


def test_no_value_is_held_while_its_meter_was_not_listed(tmp_path):
    whole = [Meter(tag, source="plant", reporting=Reporting.ON_CHANGE) for tag in "ab"]
    with opened(tmp_path) as journal:
        for time, table in ((10, whole), (20, whole[:1]), (30, whole)):
            journal.begin(table)
            at = np.array([len(table) - 1])
            journal.append([Readings("plant", at, np.array([5]), np.array([7.0]))], time, True, {})
        steps = PastSteps(journal, whole, 0, [], Clock.WALL)
        batches = [asyncio.run(steps.next(3))[1][0] for _ in range(3)]
    seen = [(each.time[each.meter == 1].item(), str(each.value[each.meter == 1].item())) for each in batches]
    assert seen == [(5, "7.0"), (20, "nan"), (21, "7.0")]


LEAK = Event("1", Finding(Kind.LEAK, 0, "", ("a", "b")), 0)
WORK = Window("M1", 10, 30, ("a",))


@pytest.mark.parametrize(
    ("differences", "why", "declared"),
    [
        ({}, "", 0),
        ({"events": [replace(LEAK, id="2")], "maintenance": []}, "", 1),
        ({"learned": 0.7}, "the journal holds too little", 0),
        ({"groups": []}, "the journal holds too little", 0),
        ({"events": []}, "event 1 would be learned as normal", 0),
    ],
)
def test_the_journal_alone_replaces_the_running_analysis_only_if_nothing_is_lost(differences, why, declared):
    live, actions = {"learned": 0.8, "groups": ["all"], "events": [LEAK], "maintenance": [WORK]}, []
    live["network"] = None

    async def ask(request):
        actions.extend(getattr(request, "inputs", []))
        return SimpleNamespace(snapshot=SimpleNamespace(**live | differences))

    site = SimpleNamespace(config=SimpleNamespace(analysis=SimpleNamespace(timeout=SECOND)))
    understudy = Understudy(site, None, None)
    understudy.analyzer.ask = ask
    assert asyncio.run(understudy.shortcoming(SimpleNamespace(**live))) == why
    assert [(each.start, each.duration, each.meters) for each in actions] == [(10, 20, ("a",))] * declared


def test_links_that_the_journal_no_longer_states_are_stated_again():
    both = (Statement("p1", False, 5, "night shift"), Statement("p2", True, 9))
    live, own = (
        SimpleNamespace(
            learned=1, groups=[], events=[], maintenance=[], network=SimpleNamespace(stated=stated)
        )
        for stated in (both, both[1:])
    )
    actions = []

    async def ask(request):
        actions.extend(getattr(request, "inputs", []))
        return SimpleNamespace(snapshot=own)

    understudy = Understudy(
        SimpleNamespace(config=SimpleNamespace(analysis=SimpleNamespace(timeout=SECOND))), None, None
    )
    understudy.analyzer.ask = ask
    assert asyncio.run(understudy.shortcoming(live)) == ""
    assert [(each.verb, each.target, each.start, each.by) for each in actions] == [
        ("shut", "p1", 5, "night shift")
    ]
