import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.times import HOUR
from tests.engine.hill import Hill
from tests.network.towns import VARIANTS


def test_planned_work_that_is_stated_raises_nothing_and_outlasts_a_restart(tmp_path):
    hill = Hill(tmp_path)
    hill.run(48)
    start = hill.moment.time + 3 * HOUR
    assert hill.act(Action(Verb.SHUT, "AD", start=start)).summary.startswith("Link AD is shut from ")
    hill.act(Action(Verb.RELEASE, "AD", start=start + 12 * HOUR))
    hill.restart()
    hill.run(2)
    assert hill.flow("AD") > 0.005
    hill.set("AD", opened=False)
    hill.run(12)
    assert hill.flow("AD") == 0
    hill.set("AD", opened=True)
    hill.run(6)
    assert hill.flow("AD") > 0.005
    assert (hill.events, hill.engine.snapshot().network.stated) == ({}, ())


def test_stating_a_link_that_was_found_shut_ends_its_event(tmp_path):
    hill = Hill(tmp_path)
    hill.run(48)
    hill.set("AD", opened=False)
    hill.run(6)
    found = set(hill.events)
    assert found
    hill.act(Action(Verb.SHUT, "AD"))
    hill.run(12)
    assert (set(hill.events), hill.engine.snapshot().events) == (found, ())


def test_stating_a_link_that_was_always_shut_raises_nothing(tmp_path):
    hill = Hill(tmp_path)
    hill.run(1)
    hill.set("BE", opened=False)
    hill.engine = None
    hill.restart()
    hill.run(96)
    before = set(hill.events)
    hill.act(Action(Verb.SHUT, "BE"))
    hill.run(24)
    assert (hill.flow("BE"), set(hill.events)) == (0, before)


@pytest.mark.parametrize(
    ("verb", "link", "said"),
    [
        (Verb.SHUT, "ab", "no link 'ab': did you mean 'AB'?"),
        (Verb.OPEN, "BE", "BE has a check valve"),
        (Verb.RELEASE, "AB", "nothing has been stated of AB"),
    ],
)
def test_what_cannot_be_stated_is_refused(verb, link, said, tmp_path):
    hill = Hill(tmp_path, VARIANTS["check valve"])
    assert said in hill.act(Action(verb, link)).problem
    assert hill.engine.snapshot().network.stated == ()
