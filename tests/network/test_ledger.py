"""Weeks of the hill town through the whole engine, with leaks that creep, overlap and are repaired."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.detection.runs import Table, new_engine, run
from monitor.domain.actions import Action, Verb
from monitor.domain.findings import Kind, Resolution
from monitor.domain.times import DAY, HOUR
from monitor.network import open_estimator
from monitor.network.residuals.source import ModelSource
from simulators.leaks import Leak
from simulators.simulation import START, Simulation
from tests.feeding import stored
from tests.network.towns import METERS, vary

STEP, CLEAN = 2 * HOUR, 10


def day(number):
    return START + int(number * DAY)


class Town:
    def __init__(self, inp, meters=METERS):
        self.inp, self.meters = inp, meters
        clean = self.table(CLEAN)
        self.engine = new_engine(clean, model=inp)
        assert not run(clean, self.engine).changes
        self._learned = self.engine.save()

    def table(self, days, *leaks):
        block = Simulation(self.inp, self.meters, seed=1, step=STEP, leaks=leaks).run(days * DAY)
        return Table(self.meters, block.time, block.readings, STEP)

    def begin(self, *leaks):
        self._table, self._day, self.events = self.table(70, *leaks), CLEAN, {}
        return self.restart(self._learned)

    def restart(self, saved=None, inp=None):
        self.engine = new_engine(
            self._table, model=inp or self.inp, saved=stored(saved or self.engine.save())
        )
        return self

    def until(self, number):
        rows = slice(*np.searchsorted(self._table.time, [day(self._day), day(number)]))
        self._day = number
        changes = run(self._table.rows(rows), self.engine).changes
        self.events |= {each.id: each for each in changes if each.finding.kind is Kind.LEAK}
        return list(self.events.values())


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return Town(vary(tmp_path_factory.mktemp("hill"), {"lift 6 30": "lift 12 45"}))


def test_a_creeping_leak_is_one_event_that_blinds_nothing_and_ends_with_its_repair(town):
    creeping, burst = Leak("B", 4.0, day(10), day(28.4), 14 * DAY), Leak("C", 9.0, day(25.5))
    (slow,) = town.begin(creeping, burst).until(24)
    assert (slow.finding.area.nodes[0], slow.finding.size) == ("B", pytest.approx(3.7, rel=0.3))
    assert 0.5 < slow.finding.growth / (4 / 14) < 2
    mended, second = town.restart().until(32)
    assert (second.finding.area.nodes[0], second.cleared) == ("C", None)
    assert (second.raised - burst.start <= 2 * DAY, second.finding.size) == (True, pytest.approx(9, rel=0.2))
    assert (mended.id, mended.outcome) == (slow.id, Resolution.ENDED)
    assert mended.finding.end == pytest.approx(creeping.end, abs=DAY)


@pytest.mark.parametrize(
    ("node", "size", "start", "end", "most"),
    [
        ("B", 8, 17.6, 18.85, 1),
        ("B", 8, 18.1, 18.85, 0),
        ("V2", 8, 17.6, 18.85, 1),
        ("V3", 12, 17.7, 18.4, 1),
    ],
)
def test_a_leak_of_a_day_or_so_is_not_raised_once_it_is_over(town, node, size, start, end, most):
    leaks = town.begin(Leak(node, size, day(start), day(end))).until(23)
    assert (len(leaks) <= most, town.engine.snapshot().events) == (True, ())


def test_a_faint_leak_that_lasts_is_not_held_back_by_the_chance_of_its_end(town):
    (leak,) = town.begin(Leak("V1", 2.5, day(16.2))).until(19.5)
    assert leak.cleared is None


def test_a_burst_soon_after_a_repair_is_raised_within_hours(town):
    _, second = town.begin(Leak("C", 20.0, day(12.3), day(17.1)), Leak("C", 15.0, day(17.55))).until(18.3)
    assert second.raised < day(18.1)


def test_a_faint_leak_is_not_left_open_for_want_of_a_plain_end(town):
    (leak,) = town.begin(Leak("F", 3.0, day(17.4), day(19.2))).until(28.5)
    assert leak.outcome is Resolution.ENDED


def test_a_restart_or_an_edited_model_keeps_the_open_leak(town, tmp_path):
    leak = Leak("E", 8.0, day(11.5))
    town.begin(leak).until(13.5)
    saved = town.engine.save()
    (whole,), town._day = town.until(16), 13.5
    (again,) = town.restart(saved).until(16)
    # The solver's round-off chooses among nodes that look exactly alike, and that moves the size a little.
    assert (again.id, {*again.finding.area.nodes}) == (whole.id, {*whole.finding.area.nodes})
    assert again.finding.size == pytest.approx(whole.finding.size, rel=0.1)
    edited = vary(tmp_path, {"lift 6 30": "lift 12 45", "900 250 120": "900 250 118"})
    (event,) = town.restart(inp=edited).until(19)
    assert (event.id, event.cleared, "E" in event.finding.area.nodes) == (whole.id, None, True)


def test_a_clock_that_is_put_back_two_days_loses_no_slow_leak(town):
    table, to_si = town.table(25, Leak("B", 4.0, day(10), growth=14 * DAY)), [each.to_si for each in METERS]
    estimator = open_estimator(town.inp, METERS)
    for first, last in ((0, 24), (22, 25)):
        rows = np.flatnonzero((table.time >= day(first)) & (table.time < day(last)))
        estimates = [estimator.estimate(table.time[row], table.values[row] * to_si) for row in rows]
    *_, leak = (report.finding for each in estimates for report in each.reports if not report.clears)
    assert (leak.area.nodes[0], leak.size) == ("B", pytest.approx(4, rel=0.3))
    assert leak.start < day(16)


def test_a_booked_leak_takes_nothing_off_a_meter_that_it_does_not_move(town):
    table, estimator = town.table(14, Leak("V2", 3.0, day(10.5))), open_estimator(town.inp, METERS)
    for time, values in zip(table.time, table.values * [each.to_si for each in METERS], strict=True):
        estimator.estimate(time, values)
    tags = [METERS[column].tag for column in estimator.source.columns]
    taken = dict(zip(tags, estimator.source.books.effect(table.time[-1:])[0], strict=True))
    assert (taken["flow_RA"] > 1.5e-3, taken["flow_PU"]) == (True, pytest.approx(0, abs=2e-5))


def test_a_failure_in_judging_the_model_is_an_event_and_the_next_leak_is_still_found(town, monkeypatch):
    def failing(*_):
        raise np.linalg.LinAlgError("Singular matrix")

    town.begin(Leak("E", 8.0, day(12)))
    rows = town._table.rows(slice(*np.searchsorted(town._table.time, [day(10), day(10.2)])))
    with monkeypatch.context() as patch:
        patch.setattr(ModelSource, "residuals", failing)
        failure, *_ = run(rows, town.engine).changes
    assert failure.finding.summary.startswith("The analysis of the model failed")
    town._day = 10.2
    (leak,) = town.until(13)
    assert [event.id for event in town.engine.snapshot().events if not event.cleared] == [leak.id]
    assert "E" in leak.finding.area.nodes


def test_an_accepted_leak_is_silent_until_more_water_is_lost_there(town):
    (event,) = town.begin(Leak("E", 6.0, day(11.5)), Leak("E", 6.0, day(17), growth=8 * DAY)).until(15)
    town.engine.step([Action(Verb.ACCEPT, event.id)])
    assert len(town.until(18)) == 1
    assert [each.cleared for each in town.until(28)[1:]] == [None]


def test_a_district_with_no_loggers_has_its_slow_leak_raised_from_the_night_flow(tmp_path):
    flows = [each for each in METERS if each.quantity != "pressure"]
    town = Town(vary(tmp_path, {"lift 6 30": "lift 12 45"}), flows)
    events = town.begin(Leak("H2", 2.0, day(12), growth=48 * DAY)).until(60)
    assert {(each.finding.district, each.finding.meters[0]) for each in events} == {("H1", "flow_PU")}
    assert sum(each.finding.size for each in events if not each.cleared) == pytest.approx(1.8, rel=0.35)


def test_a_placed_leak_is_in_the_district_that_the_meters_table_names(tmp_path):
    meters = [replace(each, into="Heights") if each.tag == "flow_PU" else each for each in METERS]
    town = Town(vary(tmp_path, {"lift 6 30": "lift 12 45"}), meters)
    (event,) = town.begin(Leak("H2", 3.0, day(11))).until(15)
    assert (event.finding.district, bool(event.finding.area.nodes)) == ("Heights", True)
