import random
from dataclasses import replace

import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.findings import Finding, Kind, Report
from monitor.domain.times import HOUR, MINUTE, SECOND
from monitor.events.maintenance import Maintenance
from monitor.events.register import Register
from monitor.events.tracker import Tracker
from tests.feeding import stored

TAGS = [f"F{number}" for number in range(40)]


def found(tag, kind=Kind.BIAS, also=()):
    return Finding(kind, 0, f"{tag} is wrong.", (tag, *also))


class Room:
    """It restarts from its saved state before everything that it does."""

    def __init__(self):
        self.time, self.accepted = 0, []
        self.maintenance = Maintenance(TAGS, {})
        self.register = Register(self.maintenance, {})

    def _restart(self):
        before = set(self.register.open)
        self.maintenance = Maintenance(TAGS, stored(self.maintenance.save()))
        self.register = Register(self.maintenance, stored(self.register.save()))
        assert set(self.register.open) == before

    def report(self, **findings):
        self._restart()
        self.register.report(self.time, [Report(self.time, f"a/{c}", f) for c, f in findings.items()])
        return self.register.take_changes()

    def wait(self, duration, wall=None):
        self._restart()
        self.time += duration
        self.register.advance(self.time, wall)
        return self.register.take_changes()

    def act(self, verb, target="", **details):
        self._restart()
        action = Action(verb, target, **details)
        self.outcome = self.register.act(action, self.time, lambda cause: self.accepted.append(cause) or [])
        return self.register.take_changes()


def states(changes):
    return [event.state for event in changes]


@pytest.fixture
def room():
    return Room()


def test_raise_acknowledge_clear_raise_gives_a_new_unacknowledged_event(room):
    (first,) = room.report(x=found("F1"))
    assert states(room.act(Verb.ACK, first.id)) == ["acknowledged"]
    assert (room.act(Verb.ACK, first.id), room.outcome.problem) == ((), "")
    assert states(room.report(x=found("F1", Kind.DRIFT))) == ["acknowledged"]
    assert [(event.state, event.acknowledged) for event in room.report(x=None)] == [("cleared", True)]
    (second,) = room.report(x=found("F1"))
    assert second.id != first.id
    assert (second.state, second.acknowledged) == ("open", False)
    assert not room.act(Verb.ACK, first.id)
    assert "is open" in room.outcome.problem


def test_shelved_for_an_hour_it_is_announced_again_when_the_hour_ends(room):
    (event,) = room.report(x=found("F1"))
    room.act(Verb.ACK, event.id)
    (shelved,) = room.act(Verb.SHELVE, event.id, duration=HOUR)
    assert (shelved.state, shelved.shelved_until, room.register.alarm) == ("shelved", HOUR, True)
    assert not room.wait(HOUR - 1)
    assert room.wait(1) == (event,)


def test_a_shelf_also_ends_by_hand_and_by_the_wall_clock(room):
    (event,) = room.report(x=found("F1"))
    room.act(Verb.SHELVE, event.id, duration=HOUR, time=7 * HOUR)
    assert not room.wait(0, wall=8 * HOUR - 1)
    assert room.wait(0, wall=8 * HOUR) == (event,)
    room.act(Verb.SHELVE, event.id, duration=HOUR)
    assert room.act(Verb.UNSHELVE, event.id) == (event,)
    room.act(Verb.UNSHELVE, event.id)
    assert "not shelved" in room.outcome.problem


@pytest.mark.parametrize("verb", [Verb.ACK, Verb.SHELVE])
@pytest.mark.parametrize(
    ("before", "after"),
    [(found("F1"), found("F1", Kind.LEAK)), (found("F1", Kind.NO_DATA), found("F1", Kind.NO_DATA, ["F2"]))],
)
def test_what_becomes_a_leak_or_a_wider_outage_is_announced_again(room, verb, before, after):
    (event,) = room.report(x=before)
    room.act(verb, event.id, duration=HOUR)
    assert room.report(x=after) == (replace(event, finding=after),)


def test_accepting_reaches_every_cause_and_clears_the_event_once(room):
    (event,) = room.report(x=found("F1"), y=found("F1", Kind.DRIFT))
    assert room.act(Verb.ACCEPT, event.id) == (replace(event, cleared=0, accepted=True, outcome="accepted"),)
    assert (room.accepted, room.register.open, room.register.alarm) == (["a/x", "a/y"], (), False)


def test_maintenance_shelves_only_new_events_that_lie_wholly_within_it(room):
    room.report(old=found("F0"))
    room.act(Verb.MAINTAIN, duration=HOUR, meters=("F0", "F1", "F2"))
    room.act(Verb.MAINTAIN, start=HOUR, duration=HOUR, meters=("F1",))
    changes = room.report(x=found("F1", Kind.NO_DATA), y=found("F2", Kind.NO_DATA, ["F3"]))
    assert states(room.register.open) == ["open", "shelved", "open"]
    assert room.wait(HOUR) == (replace(changes[0], shelved_until=2 * HOUR),)
    assert states(room.act(Verb.END, "M2")) == ["open"]
    assert not room.maintenance.standing(room.time)


@pytest.mark.parametrize(
    ("verb", "details", "words"),
    [
        (Verb.MAINTAIN, {"meters": ("F1", "f2")}, "has no 'f2'"),
        (Verb.MAINTAIN, {"start": -HOUR}, "ended at"),
        (Verb.END, {"target": "M1"}, "no window 'M1'"),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(room, verb, details, words):
    room.act(verb, duration=HOUR, **details)
    assert words in room.outcome.problem
    assert not room.maintenance.standing(0)


def test_a_flood_is_one_event_that_names_every_meter_and_leads_with_a_leak(room):
    (flood,) = room.report(**{tag: found(tag, Kind.NO_DATA) for tag in TAGS[:30]})
    assert (flood.finding.kind, flood.finding.meters) == ("no_data", tuple(TAGS[:30]))
    assert (len(flood.includes), room.register.alarm) == (30, False)
    room.act(Verb.SHELVE, flood.id, duration=HOUR)
    assert states(room.report(F0=None)) == ["shelved"]
    (grown,) = room.report(leak=found("F39", Kind.LEAK))
    assert (grown.id, grown.state, grown.finding.kind, room.register.alarm) == (
        flood.id,
        "open",
        "leak",
        True,
    )
    assert grown.finding.meters == ("F39", *TAGS[1:30], "F0")
    assert grown.finding.summary.endswith("F39 is wrong.")

    room.wait(10 * MINUTE)
    (later,) = room.report(later=found("F35"))
    assert (later.finding, later.includes) == (found("F35"), ())
    (cleared,) = room.report(leak=None, **dict.fromkeys(TAGS[1:30]))
    assert (cleared.id, cleared.state) == (flood.id, "cleared")
    assert set(cleared.finding.meters) == {"F39", *TAGS[:30]}


def test_accepting_a_flood_accepts_all_of_it(room):
    (flood,) = room.report(**{tag: found(tag) for tag in TAGS})
    assert states(room.act(Verb.ACCEPT, flood.id)) == ["cleared"]
    assert (len(room.accepted), room.register.open) == (len(TAGS), ())


@pytest.mark.parametrize("seed", range(12))
def test_no_upset_makes_ten_alarms_in_ten_minutes_hides_a_meter_or_changes_the_alarm(room, seed):
    chance, plain, raised, shown = random.Random(seed), Tracker(), {}, {}
    for _ in range(120):
        changes = room.wait(chance.choice([SECOND, 20 * SECOND, 20 * SECOND, 3 * MINUTE]))
        kinds = [None, None, Kind.NO_DATA, Kind.BIAS, Kind.LEAK]
        tags = chance.sample(TAGS[: 1 + seed * 3], min(1 + seed * 3, chance.choice([1, 1, 2, 12])))
        findings = {tag: (kind := chance.choice(kinds)) and found(tag, kind) for tag in tags}
        for event in changes + room.report(**findings):
            assert event.id in raised or event.cleared is None
            raised.setdefault(event.id, room.time)
            shown[event.id] = event
        for tag, finding in findings.items():
            plain.apply(Report(room.time, f"a/{tag}", finding))
        standing = {event for event in shown.values() if event.cleared is None}
        assert standing == set(room.register.open)
        assert room.register.alarm == plain.alarm
        assert {e.finding.meters[0] for e in plain.open} <= {
            tag for e in standing for tag in e.finding.meters
        }
        assert sum(room.time - time < 10 * MINUTE for time in raised.values()) < 10
    room.report(**dict.fromkeys(TAGS))
    room.wait(10 * MINUTE)
    assert not room.register.open
