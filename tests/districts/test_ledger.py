"""Events from the daily figures. Unless a test has a baseline learn, the ledger is alone."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.domain.actions import Action, Verb
from monitor.domain.districts import Figure
from monitor.domain.findings import Kind, Resolution
from monitor.domain.inputs import Readings, SourceStatus
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from tests.districts.flows import SETTINGS, between, flow, use
from tests.feeding import START, stored


class Site:
    def __init__(self, *columns, learn=1000):
        self.values, self.row, self.changes = np.column_stack(columns), 0, []
        self.meters = [flow(tag, f"District {tag}") for tag in "AB"[: len(columns)]]
        self.settings = replace(SETTINGS, learn=learn * DAY, holidays="IT")
        self.engine = Engine(self.meters, self.settings)
        self.engine.step([SourceStatus("s", True, 0)])

    def run(self, rows=10**6):
        part = self.values[self.row : self.row + rows]
        row, meter = np.nonzero(np.isfinite(part))
        read = Readings("s", meter, START + (self.row + row) * HOUR, part[row, meter])
        self.changes += self.engine.step([read]).changes
        self.row += len(part)
        return self

    @property
    def events(self):
        return list({event.id: event for event in self.changes}.values())


def day(time):
    return (time - START) / DAY


@pytest.mark.parametrize("learn", [1000, 14])
def test_a_step_is_one_event_until_its_repair_whoever_sees_it_first(learn):
    (event,) = Site(use(85) + 3 + 1.5 * between(30, 75, 85), learn=learn).run().events
    found = event.finding
    assert (found.kind, found.district, event.outcome) == (Kind.LEAK, "District A", Resolution.ENDED)
    assert day(event.raised) < (30.5 if learn == 14 else 32)
    assert (day(found.start), day(found.end), day(event.cleared)) == pytest.approx((30, 75, 77), abs=0.1)
    assert (found.size, event.lost) == pytest.approx((1.5, 1.5 * 86.4 * 45), rel=0.1)


def test_a_creeping_leak_is_raised_and_stays_open_with_its_growth_and_its_loss():
    site = Site(use(273) + 3 + 3 * np.clip(np.linspace(-30 / 243, 1, 273 * 24), 0, 1)).run()
    ((event,), (standing,)) = site.events, site.engine.snapshot().events
    assert day(event.raised) < 30 + 243 * 2 / 3
    assert (event.finding.size, event.finding.growth) == pytest.approx((3, 3 / 243), rel=0.2)
    assert standing.lost == pytest.approx(1.5 * 86.4 * 243, rel=0.2)


def test_an_open_leak_hides_no_other_and_a_repair_clears_the_right_one():
    first, second = Site(use(90) + 3 + 3 * between(25, 70, 90) + between(45, 90, 90)).run().events
    assert (first.finding.size, second.finding.size) == pytest.approx((3, 1), rel=0.1)
    assert (day(first.finding.end), second.cleared) == (70, None)


def test_demand_a_short_burst_and_the_end_of_a_shutdown_are_no_leaks():
    demand = 1 + 0.4 * between(90, 120, 120)
    steady = 3 + 3 * between(30, 31, 120) - 2 * between(60, 68, 120)
    assert Site(use(120) * demand + steady).run().events == []


@pytest.mark.parametrize(("learn", "hours"), [(1000, 28 * 24), (14, 25 * 24 + 6)])
def test_an_accepted_leak_is_not_raised_again_but_the_next_is(learn, hours):
    site = Site(use(110) + 3 + 2 * between(25, 110, 110) + 2 * between(100, 110, 110), learn=learn).run(hours)
    site.changes += site.engine.step([Action(Verb.ACCEPT, site.events[0].id)]).changes
    first, second = site.run(12).run(24).run().events
    assert (first.outcome, day(second.finding.start), second.cleared) == (Resolution.ACCEPTED, 100, None)


@pytest.mark.parametrize("learn", [1000, 14])
def test_water_moved_between_districts_is_a_transfer_and_no_leakage(learn):
    giver, taker = use(60, 1) + 3, use(60, 2) + 3
    moved = 0.3 * giver * between(35, 60, 60)
    site = Site(giver - moved, taker + moved, learn=learn).run()
    (event,) = (each for each in site.events if each.finding.kind is not Kind.INCONSISTENT)
    assert day(event.finding.start) == 35
    assert (event.finding.kind, event.finding.meters) == (Kind.TRANSFER, ("B", "A"))
    assert (event.finding.size, event.outcome) == (pytest.approx(3.9, rel=0.1), Resolution.NEW_NORMAL)


def test_any_batches_and_restarts_give_the_same_events():
    values = use(50) + 3 + 1.5 * between(20, 40, 50)
    values[24 * 22 - 5 : 24 * 22 + 1] = np.nan
    whole, site = Site(values, learn=14).run(), Site(values, learn=14)
    while site.run(41).row < len(values):
        site.engine = Engine(site.meters, site.settings, stored(site.engine.save()))
    leaks = [[each for each in run.changes if each.finding.kind is Kind.LEAK] for run in (whole, site)]
    assert leaks[0] == leaks[1]
    assert leaks[0][-1].outcome is Resolution.ENDED


def test_a_leak_soon_after_a_repair_elsewhere_is_no_transfer():
    site = Site(use(50, 1) + 6 - 3 * between(35, 50, 50), use(50, 2) + 3 + 3 * between(38, 50, 50)).run()
    assert [(each.finding.kind, each.finding.meters) for each in site.events] == [(Kind.LEAK, ("B",))]


def test_a_burst_names_its_district_before_the_daily_figures_show_it():
    (event,) = Site(use(21) + 3 + 3 * between(20, 21, 21), learn=14).run(20 * 24 + 12).events
    assert (event.finding.kind, event.finding.district) == (Kind.LEAK, "District A")


def test_the_baseline_gives_the_hours_of_a_leak_that_the_ledger_has_taken_over():
    hour = np.arange(40 * 24)
    (event,) = Site(use(40) + 3 + 3 * ((hour >= 20 * 24 + 14) & (hour < 30 * 24 + 10)), learn=14).run().events
    assert (24 * day(event.finding.start), 24 * day(event.finding.end)) == pytest.approx((494, 730), abs=1)
    assert day(event.cleared) > 31


def test_a_leak_of_a_few_days_clears_as_soon_as_the_baseline_sees_it_stop():
    (event,) = Site(use(35) + 3 + 3 * between(20, 24, 35), learn=14).run().events
    assert day(event.cleared) < 24.5


@pytest.mark.parametrize("hours", [44, 52, 60])
def test_a_burst_that_the_baseline_saw_end_is_not_raised_again_from_the_daily_figures(hours):
    hour = np.arange(35 * 24) - 20 * 24 - 4
    (event,) = Site(use(35) + 3 + 3 * ((hour >= 0) & (hour < hours)), learn=14).run().events
    assert event.finding.start <= event.raised < event.cleared < START + 24 * DAY


@pytest.mark.parametrize("seed", range(3))
def test_a_leak_that_grows_quickly_is_one_event_with_a_growth_and_hides_no_step(seed):
    grown = 3 * np.clip(np.arange(70 * 24) / 24 - 20, 0, 20) / 20
    first, second = Site(use(70, seed, 0.04) + 1 + grown + 2 * between(60, 70, 70)).run().events
    assert (first.finding.size, second.finding.size) == pytest.approx((3, 2), rel=0.25)
    assert (first.finding.growth > 0.05, first.cleared, day(second.finding.start)) == (True, None, 60)


def neighbours(days):
    """Homes and shops, whose patterns differ."""
    return use(days, 1) + 1, 0.5 * use(days, 2) + 0.2 * np.roll(use(days, 3), 3) + 1


@pytest.mark.parametrize(("share", "steady"), [(0.18, 0), (0.3, 0), (0.55, 0), (0, 1.5)])
def test_a_transfer_is_one_event_within_hours_and_a_later_burst_is_another(share, steady):
    (giver, taker), hour = neighbours(30), np.arange(30 * 24)
    moved = (share * giver + steady) * (hour > 25 * 24 + 10)
    site = Site(giver - moved, taker + moved + 4 * (hour > 29 * 24), learn=14).run(26 * 24)
    assert [each.finding.kind for each in site.events] == [Kind.TRANSFER]
    site.engine = Engine(site.meters, site.settings, stored(site.engine.save()))
    transfer, burst = site.run().events
    assert (transfer.finding.meters, transfer.outcome) == (("B", "A"), Resolution.NEW_NORMAL)
    assert transfer.finding.size == pytest.approx(11 * share + steady, rel=0.15)
    assert (burst.finding.kind, day(burst.raised)) == (Kind.LEAK, pytest.approx(29, abs=0.1))
    assert site.engine.snapshot().accounts.days.figures[28, Figure.RISE].max() < 0.3 / 1000
    assert site.changes == Site(*site.values.T, learn=14).run().changes


def test_two_inlets_that_are_truly_swapped_are_no_transfer():
    flows = np.array(neighbours(30))
    flows[:, 25 * 24 + 10 :] = flows[::-1, 25 * 24 + 10 :]
    events = Site(*flows, learn=14).run().events
    assert [each.finding.kind for each in events if each.cleared is None] == [Kind.SWAPPED]
    assert Kind.TRANSFER not in [each.finding.kind for each in events]


def test_a_burst_that_begins_with_a_brief_fall_next_door_is_a_leak():
    (giver, taker), hour = neighbours(30), np.arange(30 * 24) - 25 * 24 - 10
    events = Site(giver - 3 * ((hour > 0) & (hour < 7)), taker + 3 * (hour > 0), learn=14).run().events
    (event,) = (each for each in events if each.cleared is None)
    assert (event.finding.kind, event.finding.meters[0]) == (Kind.LEAK, "B")
    assert day(event.raised) < 26
