import random
from dataclasses import replace

import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.events.maintenance import Maintenance
from monitor.events.register import Register
from monitor.events.tracker import Tracker
from tests.feeding import stored

TAGS = [f"F{number}" for number in range(40)]


def found(tag, kind=Kind.BIAS, also=()):
    return Finding(kind, 0, f"{tag} is wrong.", (tag, *also))


def leak(size, unit="L/s"):
    return replace(found("F1", Kind.LEAK), size=size, unit=unit)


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
        self.register.settle(self.time, lambda cause: self.accepted.append(cause) or [])
        return self.register.take_changes()

    def act(self, verb, target="", **details):
        self._restart()
        action = Action(verb, target, **details)
        self.outcome = self.register.act(action, self.time)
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


@pytest.mark.parametrize("order", [1, -1], ids=["ends first", "starts first"])
@pytest.mark.parametrize("verb", [Verb.ACK, Verb.SHELVE])
def test_a_fault_that_starts_as_an_acknowledged_one_ends_inherits_nothing(room, verb, order):
    (first,) = room.report(x=found("F1"))
    room.act(verb, first.id, duration=DAY)
    room.wait(HOUR)
    changes = room.report(**dict([("x", None), ("y", found("F1"))][::order]))
    (second,) = room.register.open
    assert {event.id: event.state for event in changes} == {first.id: "cleared", second.id: "open"}
    assert (second.acknowledged, second.shelved_until, second.raised) == (False, None, HOUR)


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
    [
        (found("F1"), found("F1", Kind.LEAK)),
        (found("F1"), found("F1", Kind.OUT_OF_RANGE)),
        (found("F1", Kind.NO_DATA), found("F1", Kind.NO_DATA, ["F2"])),
    ],
)
def test_what_becomes_a_leak_a_dead_meter_or_a_wider_outage_is_announced_again(room, verb, before, after):
    (event,) = room.report(x=before)
    room.act(verb, event.id, duration=HOUR)
    assert room.report(x=after) == (replace(event, finding=after),)


def test_unshelving_keeps_an_acknowledgement(room):
    (event,) = room.report(x=found("F1"))
    room.act(Verb.ACK, event.id)
    room.act(Verb.SHELVE, event.id, duration=HOUR)
    assert states(room.act(Verb.UNSHELVE, event.id)) == ["acknowledged"]


def test_accepting_clears_at_once_and_reaches_the_analysis_after_a_day(room):
    (event,) = room.report(x=found("F1"))
    accepted = replace(event, cleared=0, accepted=True, outcome="accepted", undo_until=DAY)
    assert room.act(Verb.ACCEPT, event.id) == (accepted,)
    assert not room.wait(DAY - 1)
    assert (room.accepted, room.register.open, room.register.alarm) == ([], (), False)
    assert not room.wait(1)
    assert (room.accepted, room.register.findings) == (["a/x"], {})
    assert not room.act(Verb.UNACCEPT, event.id)
    assert "only within 1d" in room.outcome.problem


def test_an_accept_is_undone_to_the_event_as_it_now_stands(room):
    (event,) = room.report(x=leak(4))
    room.act(Verb.ACCEPT, event.id)
    room.wait(HOUR)
    assert not room.report(x=leak(5))
    (back,) = room.act(Verb.UNACCEPT, event.id)
    assert (back, back.lost) == (replace(event, finding=leak(5)), pytest.approx(14.4))
    room.wait(DAY)
    assert (room.accepted, room.register.open, room.register.alarm) == ([], (back,), True)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (leak(4), leak(6.1)),
        (found("F1"), leak(1)),
        (found("F1"), found("F2")),
        (found("F1", Kind.NO_DATA), found("F1", Kind.NO_DATA, ["F2"])),
    ],
)
def test_no_more_is_accepted_than_was_shown_whether_it_grows_before_or_after(room, before, after):
    shown = {"kind": before.kind, "meters": before.meters, "size": before.size}
    (event,) = room.report(x=before)
    assert states(room.act(Verb.ACCEPT, event.id, **shown)) == ["cleared"]
    assert room.report(x=after) == (replace(event, finding=after),)
    assert not room.act(Verb.ACCEPT, event.id, **shown)
    assert "nothing was accepted" in room.outcome.problem
    room.wait(DAY)
    assert (room.accepted, states(room.register.open)) == ([], ["open"])


def test_an_accepted_odd_reading_stays_hidden_when_it_proves_a_bias_of_that_size(room):
    (event,) = room.report(x=replace(found("F1", Kind.INCONSISTENT), size=3.0))
    room.act(Verb.ACCEPT, event.id)
    assert not room.report(x=replace(found("F1"), size=3.1))
    assert states(room.report(x=replace(found("F1"), size=6.0))) == ["open"]


def test_an_accepted_cause_that_ends_is_not_heard_of_again(room):
    (event,) = room.report(x=found("F1"))
    room.act(Verb.ACCEPT, event.id)
    assert not room.report(x=None)
    assert not room.wait(DAY)
    assert not room.accepted


def test_what_was_found_is_the_outcome_and_does_not_clear_the_event(room):
    (event,) = room.report(x=found("F1"))
    assert room.act(Verb.FOUND, event.id, found=Resolution.REPAIRED) == (replace(event, outcome="repaired"),)
    assert [(each.state, each.outcome) for each in room.report(x=None)] == [("cleared", "repaired")]


def test_the_water_lost_follows_each_size_from_the_start_to_the_end(room):
    room.wait(2 * HOUR)
    assert room.report(x=leak(5))[0].lost == pytest.approx(36)
    room.wait(HOUR)
    assert room.report(x=leak(72, "m3/h"))[0].lost == pytest.approx(54)
    room.wait(3 * HOUR)
    assert room.register.open_as_of(room.time)[0].lost == pytest.approx(54 + 3 * 72)
    room.report(x=replace(leak(20), start=HOUR, end=4 * HOUR))
    assert room.report(x=None)[0].lost == pytest.approx(36 + 72)
    assert [event.lost for event in room.report(y=found("F9"), z=leak(2, "m"))] == [None, None]
    assert not room.register.save()["losses/steps"]


def test_a_leak_of_many_sizes_keeps_its_volume_in_bounded_space(room):
    for hour in range(300):
        room.report(x=leak(5 + hour % 2 * 10))
        room.wait(HOUR)
    assert len(room.register.save()["losses/steps"][0][1]) == 100
    assert room.report(x=None)[0].lost == pytest.approx(300 * 36)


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
    assert not room.report(F0=None)
    assert states(room.act(Verb.UNACCEPT, flood.id)) == ["open"]
    room.act(Verb.ACCEPT, flood.id)
    assert not room.wait(DAY)
    assert (len(room.accepted) + 1, room.register.open) == (len(TAGS), ())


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
