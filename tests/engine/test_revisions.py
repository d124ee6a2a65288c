"""Two judges' opinions as events. F is a district's inflow, and G another's."""

import pytest

from monitor.domain.findings import Finding, Kind, Report, Resolution
from monitor.domain.times import DAY, HOUR
from monitor.engine.revisions import Revisions
from monitor.events.tracker import Tracker
from tests.feeding import stored


class Story:
    """Times are in hours. It restarts after everything that happens."""

    def __init__(self):
        self.revisions, self.tracker, self.events, self.accepted = Revisions({}), Tracker(), {}, []

    def live(self, *given, **more):
        return self._apply(self.revisions.take_first(report("live", *given, **more)))

    def hindsight(self, *given, **more):
        self.revisions.take_second(report("hindsight", *given, **more))
        return self

    def upload(self, hour, awaited=True):
        self.revisions.reached, self.revisions.awaited = hour * HOUR, awaited
        reports, self.accepted = self.revisions.review(hour * HOUR)
        return self._apply(reports)

    def _apply(self, reports):
        self.events |= {event.id: event for event in filter(None, map(self.tracker.apply, reports))}
        before, self.revisions = self.revisions, Revisions(stored(self.revisions.save()))
        self.revisions.reached, self.revisions.awaited = before.reached, before.awaited
        return self

    @property
    def told(self):
        """Each event's speaker, and how it has cleared."""
        return [(event.finding.summary.split()[0], event.outcome) for event in self.events.values()]


def report(speaker, hour, name="a", size=6.0, meter="F", kind=Kind.LEAK, start=None, outcome=None):
    end = hour * HOUR if outcome else None
    finding = Finding(kind, (start or hour) * HOUR, speaker, (meter,), size=size, end=end)
    return Report(hour * HOUR, f"{speaker} {name}", finding, outcome, {meter: size} if size else {})


ENDED, WITHDRAWN = Resolution.ENDED, Resolution.WITHDRAWN


def test_one_cause_is_one_event_whichever_judge_finds_it_first():
    assert Story().live(3).hindsight(2).upload(24).told == [("hindsight", None)]
    assert Story().hindsight(2).upload(24).live(30).told == [("hindsight", None)]


@pytest.mark.parametrize(
    "other", [{"meter": "G"}, {"size": 1.0}, {"size": -6.0}, {"size": 0.0, "kind": Kind.FROZEN}]
)
def test_time_alone_joins_nothing(other):
    assert Story().live(3).hindsight(3, **other).upload(24).told == [("live", None), ("hindsight", None)]


def test_a_known_leak_hides_no_second_burst():
    def known():
        return Story().live(3).hindsight(3).upload(24)

    story = known().live(30, "b")
    assert story.told == [("hindsight", None), ("live", None)]
    assert story.hindsight(30, "b").upload(48).told == [("hindsight", None)] * 2
    assert known().live(30, size=12.0, start=3).told == [("live", None)]
    week = 7 * DAY // HOUR
    assert len(Story().hindsight(3).upload(week).live(week + 5).told) == 2


def test_what_hindsight_takes_back_before_it_has_caught_up_is_never_told():
    assert not Story().hindsight(3, kind=Kind.BIAS).hindsight(5, outcome=WITHDRAWN).upload(24).told
    assert Story().hindsight(3).hindsight(5, outcome=ENDED).upload(24).told == [("hindsight", ENDED)]


def test_a_burst_that_ends_between_uploads_waits_for_its_place_unless_no_upload_comes():
    def brief():
        return Story().live(3).live(9, start=3, outcome=ENDED).upload(0)

    (event,) = brief().events.values()
    assert (event.cleared, "seems to have stopped" in event.finding.summary) == (None, True)
    assert brief().hindsight(3).hindsight(9, start=3, outcome=ENDED).upload(24).told == [("hindsight", ENDED)]
    assert brief().hindsight(3).upload(24).told == [("hindsight", None)]
    assert brief().upload(24).told == brief().upload(0, awaited=False).told == [("live", ENDED)]


def test_a_live_meter_that_is_mended_clears_at_once_and_is_raised_again_only_if_it_was_not():
    def mended():
        story = Story().live(3, kind=Kind.BIAS).hindsight(3, kind=Kind.BIAS).upload(24)
        return story.live(30, kind=Kind.BIAS, start=3, outcome=ENDED)

    cleared = [("hindsight", ENDED)]
    assert mended().told == cleared
    assert mended().hindsight(30, kind=Kind.BIAS, start=3, outcome=ENDED).upload(48).told == cleared
    assert mended().upload(48).told == [*cleared, ("hindsight", None)]


def test_an_event_stands_while_the_live_judge_still_holds_it():
    story = Story().live(3).hindsight(3).upload(24).hindsight(30, start=3, outcome=WITHDRAWN).upload(48)
    assert story.told == [("live", None)]
    assert story.live(50, start=3, outcome=WITHDRAWN).told == [("live", WITHDRAWN)]


def test_what_was_accepted_before_the_upload_is_not_raised_by_it():
    story = Story().live(3)
    assert [each.cause for each in story.revisions.accept("live a", 4 * HOUR)] == ["live a"]
    assert len(story.hindsight(3).upload(24).told) == 1
    assert story.accepted == ["hindsight a"]
