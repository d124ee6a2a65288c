import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from monitor.domain.inputs import Flush, Readings, SourceStatus, Tick
from monitor.domain.meters import Meter, Quantity, Reporting
from monitor.domain.results import Rows
from monitor.domain.settings import Settings
from monitor.domain.times import DAY, HOUR, MINUTE, SECOND
from monitor.window.builder import RowBuilder
from tests.feeding import START, connected, on_the_wall, readings, stored

BY_DATA = Settings(MINUTE, DAY, lateness=2 * MINUTE)
PERIODIC, ON_CHANGE = Reporting.PERIODIC, Reporting.ON_CHANGE
NAN = np.nan


def meters(*reporting):
    return [Meter(f"M{at}", source="s", reporting=each) for at, each in enumerate(reporting)]


class Run:
    def __init__(self, site, settings):
        self.site, self.settings, self.builder = site, settings, RowBuilder(site, settings)
        self.closed = []
        self.step(*connected())

    def step(self, *inputs):
        self.closed.append(self.builder.step(inputs))

    def minutes(self, first, last, samples=lambda minute: [], offset=0):
        """`samples` gives (meter, value), or (meter, value, stamp). The wall clock is off by `offset`."""
        for minute in range(first, last):
            time = START + minute * MINUTE
            batch = [(meter, *(stamp or [time]), value) for meter, value, *stamp in samples(minute)]
            self.step(Tick(time + offset), *([readings(batch)] if batch else []))

    def restart(self, site=None):
        self.builder = RowBuilder(site or self.site, self.settings, stored(self.builder.save()))

    @property
    def rows(self):
        return Rows.join([each.rows for each in self.closed], len(self.site))

    @property
    def times(self):
        return ((self.rows.time - START) // MINUTE).tolist()

    @property
    def reports(self):
        return [report for each in self.closed for report in each.reports]

    @property
    def rejected(self):
        return {reason: count for (_, reason), count in self.builder.rejected.items()}


def mixed_site(random, rows=240):
    """Meters of every habit, with gaps, bad values and stamps off the grid; oldest first."""
    site = [
        *meters(PERIODIC, ON_CHANGE, Reporting.AUTO, Reporting.AUTO),
        Meter("V", Quantity.VOLUME, source="s"),
    ]
    minute = np.arange(rows)
    whole = random.random() < 0.5
    present = [
        (random.random(rows) < 0.9) | whole,
        random.random(rows) < random.choice([0.01, 0.3]),
        (minute < 60) | (minute > random.integers(60, 200)),
        (minute % random.choice([1, 5]) == 0),
        np.ones(rows, bool),
    ]
    row, meter = np.nonzero(np.column_stack(present))
    time = START + row * MINUTE + random.integers(-50, 5, len(row)) * SECOND * random.integers(2)
    value = np.where(meter == 4, 100 + 3.0 * row, random.normal(size=len(row)).round(1))
    value[random.random(len(row)) < 0.02 * (not whole)] = NAN
    order = np.argsort(time, kind="stable")
    return site, meter[order], time[order], value[order]


def in_batches(site, meter, time, value, cuts, restart=False):
    run = Run(site, BY_DATA)
    for batch in np.split(np.arange(len(meter)), cuts):
        run.step(Readings("s", meter[batch], time[batch], value[batch]))
        if restart:
            run.restart()
    run.step(Flush())
    return run


@pytest.mark.parametrize("seed", range(25))
def test_batches_order_within_lateness_and_restarts_change_nothing(seed):
    random = np.random.default_rng(seed)
    site, meter, time, value = mixed_site(random)
    expected = in_batches(site, meter, time, value, [])
    order = np.argsort(time + random.integers(0, BY_DATA.lateness, len(time)))
    cuts = np.sort(random.integers(0, len(time), random.choice([3, 30, 300])))
    run = in_batches(site, meter[order], time[order], value[order], cuts, restart=len(cuts) < 300)
    assert_array_equal(run.rows.time, expected.rows.time)
    assert_array_equal(run.rows.values, expected.rows.values)
    assert run.reports == expected.reports
    assert not run.rejected


@pytest.mark.parametrize("seed", range(5))
def test_a_meter_that_never_has_a_number_changes_no_other_column(seed):
    site, meter, time, value = mixed_site(np.random.default_rng(seed))
    alone = in_batches(site, meter, time, value, [])
    stamps = np.unique(time)
    more = np.append(meter, np.full(len(stamps), 5)), np.append(time, stamps), np.append(value, stamps * NAN)
    beside = in_batches([*site, Meter("text", source="s")], *more, [])
    assert_array_equal(beside.rows.values[:, :5], alone.rows.values)


def test_a_complete_row_closes_at_once_and_another_after_lateness():
    run = Run(meters(PERIODIC, PERIODIC), on_the_wall())
    run.minutes(0, 5, lambda minute: [(0, 1.0), (1, 2.0)])
    assert run.times == [0, 1, 2, 3, 4]
    run.minutes(5, 7, lambda minute: [(0, 1.0)])
    assert run.times[-1] == 4
    run.minutes(7, 8)
    assert run.times[-1] == 5
    assert_array_equal(run.rows.values[-1], [1.0, NAN])


def test_a_fast_meter_gives_its_sample_nearest_to_the_row_in_si():
    run = Run([Meter("P", Quantity.PRESSURE, "bar", 1e5, source="s")], BY_DATA)
    run.step(readings([(0, START + second * SECOND, second) for second in range(1, 130, 7)]), Flush())
    assert_array_equal(run.rows.values[:, 0], [1e5, 57e5, 120e5, 127e5])


def test_a_value_sent_once_is_held_while_its_source_lives_and_no_longer():
    run = Run(meters(ON_CHANGE), on_the_wall())
    run.step(readings([(0, START - 90 * DAY, 3.10)]))
    run.minutes(1, 363)
    assert run.times == list(range(361))
    assert (run.rows.values == 3.10).all()
    assert not run.reports
    run.step(SourceStatus("s", False, START + 362 * MINUTE + SECOND))
    run.minutes(363, 380)
    assert np.isnan(run.rows.values[363:]).all()
    assert [report.finding.summary[:21] for report in run.reports] == ["No data from source s"]


def test_a_bad_quality_leaves_the_meter_out_from_then_on():
    run = Run(meters(ON_CHANGE, ON_CHANGE), on_the_wall())
    run.minutes(0, 30, lambda minute: {0: [(0, 5.0), (1, 1.0)], 10: [(0, NAN)]}.get(minute, []))
    assert_array_equal(run.rows.values[:, 0], [5.0] * 10 + [NAN] * 18)
    (report,) = run.reports
    assert (report.finding.kind, report.finding.meters) == ("no_data", ("M0",))
    assert report.finding.start == START + 10 * MINUTE


@pytest.mark.parametrize("together", [True, False])
def test_a_redelivered_sample_counts_once_and_does_not_become_the_latest(together):
    run = Run(meters(ON_CHANGE), on_the_wall())
    sent = (
        {5: [(0, 7, START), (0, 8), (0, 7, START)]}
        if together
        else {0: [(0, 7)], 5: [(0, 8)], 9: [(0, 7, START)]}
    )
    run.minutes(5 * together, 15, lambda minute: sent.get(minute, []))
    assert run.rows.values[-1] == 8
    assert not any(len(each.late) for each in run.closed[-8:])


@pytest.mark.parametrize("settings", [BY_DATA, on_the_wall()])
@pytest.mark.parametrize("years", [-9, 9])
def test_a_lone_wild_stamp_is_counted_and_moves_nothing(settings, years):
    run = Run(meters(PERIODIC), settings)
    run.minutes(0, 30, lambda minute: [(0, 1.0), *[(0, 99.0, START + years * 365 * DAY)] * (minute == 10)])
    assert run.times == list(range(30))
    assert (run.rows.values == 1).all()
    assert run.rejected == {"wild_stamp": 1}


@pytest.mark.parametrize("days", [-400, 400])
def test_the_data_clock_follows_a_lasting_jump(days):
    run = Run(meters(PERIODIC), BY_DATA)
    stamps = [minute + days * 1440 * (minute >= 20) for minute in range(40)]
    run.minutes(0, 40, lambda minute: [(0, minute, START + stamps[minute] * MINUTE)])
    assert run.times == stamps
    assert not run.reports
    assert not run.rejected


def test_meters_get_a_grace_period_and_those_that_stop_together_are_one_finding():
    run = Run(meters(PERIODIC, PERIODIC, PERIODIC), on_the_wall())
    run.minutes(0, 90, lambda minute: [(0, 1.0)] + [(1, 1.0), (2, 1.0)] * (10 <= minute < 40 or minute >= 70))
    raised, cleared = run.reports
    assert (raised.finding.meters, raised.finding.start) == (("M1", "M2"), START + 40 * MINUTE)
    assert (cleared.cause, cleared.finding, cleared.time) == (raised.cause, None, START + 71 * MINUTE)


def test_a_slow_meter_is_neither_held_nor_missed_between_its_reports():
    run = Run(meters(Reporting.AUTO, Reporting.AUTO), on_the_wall())
    run.minutes(0, 600, lambda minute: [(0, minute)] + [(1, minute)] * (minute % 60 == 0 and minute <= 300))
    assert np.isnan(run.rows.values[181:240, 1]).all()
    (report,) = run.reports
    assert (report.finding.meters, report.time) == (("M1",), START + 480 * MINUTE)


@pytest.mark.parametrize("reporting", list(Reporting))
def test_a_totaliser_that_reports_slowly_gives_the_mean_flow(reporting):
    run = Run([Meter("V", Quantity.VOLUME, "m3", source="s", reporting=reporting)], on_the_wall())
    counts = {0: 99988, 15: 99997, 30: 6, 45: 15}
    run.minutes(0, 120, lambda minute: [(0, counts[minute])] if minute in counts else [])
    flow = run.rows.values[:, 0]
    assert_allclose(flow[:90][np.isfinite(flow[:90])], [0.010] * 3)
    assert_array_equal(flow[-1], 0 if reporting is ON_CHANGE else NAN)


@pytest.mark.parametrize("reporting", [PERIODIC, ON_CHANGE])
@pytest.mark.parametrize("ahead", [10 * MINUTE, 5 * HOUR, 400 * DAY])
def test_a_clock_that_is_steadily_ahead_is_counted_and_its_readings_are_used(reporting, ahead):
    run = Run(meters(reporting, reporting), on_the_wall())
    run.minutes(0, 30, lambda minute: [(at, minute, START + minute * MINUTE + ahead) for at in (0, 1)])
    assert_array_equal(run.rows.values[:, 0], range(30))
    assert run.builder.restamped == {"s": 60}
    assert not run.reports


def test_changes_from_a_clock_that_is_behind_stand_as_they_come():
    run = Run(meters(ON_CHANGE), on_the_wall())
    run.minutes(0, 30, lambda minute: [(0, minute, START + minute * MINUTE - HOUR)])
    assert_array_equal(run.rows.values[:, 0], range(2, 30))
    assert not run.builder.arrivals.late.any()


@pytest.mark.parametrize("by", [-3 * HOUR, 3 * HOUR])
def test_a_step_of_the_host_clock_invents_no_rows_and_no_outage(by):
    run = Run(meters(PERIODIC, ON_CHANGE), on_the_wall())
    run.minutes(
        0,
        30,
        lambda minute: [(0, minute, START + minute * MINUTE + by)] + [(1, 5.0, START + by)] * (minute == 0),
        by,
    )
    run.minutes(30, 60, lambda minute: [(0, minute)])
    assert 54 <= len(run.times) <= 58
    assert_array_equal(run.rows.values[-28:, 0], range(30, 58))
    assert not run.reports


def test_a_backlog_after_a_restart_fills_its_own_rows_and_nothing_is_held_through_them():
    run = Run(meters(PERIODIC, ON_CHANGE), on_the_wall())
    run.minutes(0, 30, lambda minute: [(0, minute)] + [(1, 5.0)] * (minute == 0))
    run.restart()
    run.step(Tick(START + 90 * MINUTE))
    run.step(readings([(0, START + minute * MINUTE, minute) for minute in range(30, 90)]))
    run.minutes(90, 100, lambda minute: [(0, minute)])
    assert_array_equal(run.rows.values[:, 0], range(98))
    assert np.isnan(run.rows.values[30:90, 1]).all()


def test_a_changed_meters_table_keeps_what_is_known_of_each_tag():
    site = meters(ON_CHANGE, ON_CHANGE, ON_CHANGE)
    run = Run(site, on_the_wall())
    run.minutes(0, 10, lambda minute: {0: [(0, 1.0), (1, 2.0)], 9: [(2, 3.0)]}.get(minute, []))
    run.restart([site[2], Meter("new", source="s"), site[0]])
    run.minutes(10, 12)
    assert_array_equal(run.rows.values[-1], [3.0, NAN, 1.0])
